"""What each kind of database does with views."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Protocol
from uuid import uuid4

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError, OperationalError

from thresher.model.table import Column, FieldType, Table
from thresher.store.database import run_as_written
from thresher.store.postgres import catalog, grants


class ViewInUse(Exception):
    """A change would break what the user has built on a view. The caller must roll it back."""

    def __init__(self, views: list[str], cause: str = "") -> None:
        theirs = f"your view {' or '.join(views)} depends on it"
        super().__init__(theirs if views else f"the database refuses ({cause})")


class ViewDialect(Protocol):
    def own(self) -> set[str]:
        """The names of thresher's views that still stand."""

    def taken(self) -> list[str]:
        """The names that a new view cannot have."""

    def columns(self, name: str, table: Table) -> list[Column]:
        """Those that a view has now. Each is the table's own, if that could take its place."""

    def create(self, name: str, definition: str) -> None: ...

    def replace(self, name: str, definition: str) -> None:
        """Give it any columns, and keep what is attached to it. May raise InUse."""

    def extend(self, name: str, definition: str) -> None:
        """The same for a definition that starts with its present columns, which breaks nothing."""

    def drop(self, name: str) -> None:
        """May raise InUse."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


_VIEWS = "SELECT name, sql FROM sqlite_master WHERE type = 'view'"
_IS_OWN = "instr(sql, 'thresher_versions') AND name IN (SELECT name FROM thresher_views)"
_TRIGGERS = text(
    "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = :name COLLATE NOCASE"
)
_COLUMNS = text("SELECT name FROM pragma_table_info(:name) ORDER BY cid")


class SqliteViews:
    def __init__(self, conn: Connection) -> None:
        self._conn = conn

    def own(self) -> set[str]:
        return set(self._conn.scalars(text(f"{_VIEWS} AND {_IS_OWN}")))

    def taken(self) -> list[str]:
        return list(self._conn.scalars(text("SELECT name FROM sqlite_master")))

    def columns(self, name: str, table: Table) -> list[Column]:
        wanted = {one.name: one for one in table.columns}
        return [wanted.get(one, Column(one)) for one in self._column_names(name)]

    def create(self, name: str, definition: str) -> None:
        run_as_written(self._conn, f"CREATE VIEW {identifier(name)} AS {definition}")

    def replace(self, name: str, definition: str) -> None:
        with self._breaking_nothing(name):
            self.extend(name, definition)

    def extend(self, name: str, definition: str) -> None:
        triggers = self._conn.scalars(_TRIGGERS, {"name": name}).all()
        run_as_written(self._conn, f"DROP VIEW {identifier(name)}")
        self.create(name, definition)
        run_as_written(self._conn, *triggers)

    def drop(self, name: str) -> None:
        with self._breaking_nothing(name):
            run_as_written(self._conn, f"DROP VIEW {identifier(name)}")

    def _column_names(self, name: str) -> list[str]:
        return list(self._conn.scalars(_COLUMNS, {"name": name}))

    @contextmanager
    def _breaking_nothing(self, name: str) -> Iterator[None]:
        theirs = self._conn.execute(text(f"{_VIEWS} AND NOT ({_IS_OWN})")).all()
        working = {view: sql.lower() for view, sql in theirs if self._works(view)}
        before = self._column_names(name)
        yield
        gone = {*map(str.lower, before)} - {*map(str.lower, self._column_names(name))}

        def quotes_one(sql: str) -> bool:
            # SQLite would take the name of a missing column in double quotes for a string.
            return name.lower() in sql and any(identifier(column) in sql for column in gone)

        if broken := [
            one for one, sql in working.items() if quotes_one(sql) or not self._works(one)
        ]:
            raise ViewInUse(broken)

    def _works(self, name: str) -> bool:
        with suppress(OperationalError):
            run_as_written(self._conn, f"SELECT * FROM {identifier(name)} LIMIT 0")
            return True
        return False


# A reader's open transaction must not hold up a publication for ever.
_PATIENCE = "30s"
_FIELD_TYPES: dict[str, FieldType] = {
    "int8": "integer",
    "numeric": "decimal",
    "bool": "boolean",
    "date": "date",
    "timestamptz": "datetime",
    "jsonb": "json",
}


class PostgresViews:
    def __init__(self, conn: Connection) -> None:
        self._conn = conn

    def own(self) -> set[str]:
        return catalog.own_views(self._conn)

    def taken(self) -> list[str]:
        return catalog.taken_names(self._conn)

    def columns(self, name: str, table: Table) -> list[Column]:
        wanted = {one.name: one for one in table.columns}
        return [
            _as_type(wanted.get(one, Column(one)), _FIELD_TYPES.get(type_, "text"))
            for one, type_ in catalog.column_types(self._conn, name).items()
        ]

    def create(self, name: str, definition: str) -> None:
        run_as_written(self._conn, f"CREATE VIEW {identifier(name)} AS {definition}")
        grants.revoke_all(self._conn, name)

    def replace(self, name: str, definition: str) -> None:
        """A new view takes its name, and the user's views are pointed at that."""
        conn, old = self._conn, f"thresher_{uuid4().hex}"
        with self._changing(name) as theirs:
            if by_place := [one.name for one in theirs if one.goes_by_place]:
                raise ViewInUse(by_place)  # they would come to read other columns
            triggers = catalog.triggers_and_rules(conn, name)
            run_as_written(conn, f"ALTER VIEW {identifier(name)} RENAME TO {old}")
            self.create(name, definition)
            run_as_written(conn, *catalog.copy_statements(conn, old, name), *triggers)
            for one in theirs:
                self._redefine(one.name, one.definition)
            run_as_written(conn, f"DROP VIEW {old}")

    def extend(self, name: str, definition: str) -> None:
        with self._patiently():
            self._redefine(identifier(name), definition)

    def drop(self, name: str) -> None:
        with self._changing(name):
            run_as_written(self._conn, f"DROP VIEW {identifier(name)}")

    def _redefine(self, quoted: str, definition: str) -> None:
        options = catalog.options(self._conn, quoted)
        clause = f"WITH ({options})" if options else ""
        run_as_written(self._conn, f"CREATE OR REPLACE VIEW {quoted} {clause} AS {definition}")

    @contextmanager
    def _changing(self, name: str) -> Iterator[list[catalog.Dependent]]:
        """Yields the views that read it. Where the change is refused, they are the likely cause."""
        with self._patiently():
            theirs = catalog.dependents(self._conn, name)
            try:
                yield theirs
            except OperationalError:
                raise
            except DBAPIError as error:
                cause = " ".join(str(error.orig).splitlines()[:2])
                raise ViewInUse([one.name for one in theirs], cause) from error

    @contextmanager
    def _patiently(self) -> Iterator[None]:
        """After an error, the caller's rollback undoes the setting."""
        run_as_written(self._conn, f"SET LOCAL lock_timeout = '{_PATIENCE}'")
        yield
        run_as_written(self._conn, "SET LOCAL lock_timeout = DEFAULT")


def _as_type(column: Column, type_: FieldType) -> Column:
    """The column itself, if the view shows it as that type."""
    shown = column.type if column.type in _FIELD_TYPES.values() else "text"
    fits = type_ == ("json" if column.many else shown)
    return column if fits else replace(column, type=type_, many=False)
