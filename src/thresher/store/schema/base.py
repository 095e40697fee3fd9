"""Helpers that declare tables, columns and partial indexes."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Integer,
    MetaData,
    Table,
    text,
)

metadata = MetaData()
VERSION_TABLE = "thresher_schema"  # the migrations' own, which is not in `metadata`

# Only an INTEGER primary key is SQLite's rowid.
Id = BigInteger().with_variant(Integer, "sqlite")


def table(name: str, *columns: Any, **options: Any) -> Table:
    """Declare a table. Its prefix leaves names such as `jobs` to the users' clean tables."""
    return Table(f"thresher_{name}", metadata, *columns, **options)


def id_column() -> Column[int]:
    """Declare an integer primary key that the database assigns."""
    return Column("id", Id, primary_key=True)


def required(name: str, type_: Any, *more: Any, default: Any = None) -> Column[Any]:
    """Declare a NOT NULL column."""
    return Column(name, type_, *more, nullable=False, default=default)


def where(condition: str) -> dict[str, Any]:
    """Return the options that make an index partial."""
    return {"sqlite_where": text(condition)}


def prepare_for_postgres() -> None:
    """Copy the conditions of partial indexes to PostgreSQL's dialect.

    This is put off until needed, because naming that dialect imports it, which is slow.
    """
    for declared in metadata.tables.values():
        for index in declared.indexes:
            if (condition := index.dialect_options["sqlite"]["where"]) is not None:
                index.dialect_options["postgresql"]["where"] = condition
