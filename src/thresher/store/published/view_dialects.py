"""Change an SQL view without breaking what users have built on it, in each kind of database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from uuid import uuid4

from sqlalchemy import Connection, TextClause, text
from sqlalchemy.exc import DBAPIError, OperationalError

from thresher.model.table import Column, FieldType, Table
from thresher.store.database import run_as_written
from thresher.store.postgres import catalog, grants

_VIEWS = "SELECT name, sql FROM sqlite_master WHERE type = 'view'"
_IS_OWN = "instr(sql, 'thresher_versions') AND name IN (SELECT name FROM thresher_views)"
_TRIGGERS = text(
    "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = :name COLLATE NOCASE"
)
_COLUMNS = text("SELECT name FROM pragma_table_info(:name) ORDER BY cid")


# A reader's open transaction must not hold up a publication for ever.
_LOCK_TIMEOUT = "30s"
_FIELD_TYPES: dict[str, FieldType] = {
    "int8": "integer",
    "numeric": "decimal",
    "bool": "boolean",
    "date": "date",
    "timestamptz": "datetime",
    "jsonb": "json",
}


class ViewInUse(Exception):
    """A change would break what the user has built on a view. The caller must roll it back."""

    def __init__(self, views: list[str], cause: str = "") -> None:
        dependents = f"your view {' or '.join(views)} depends on it"
        super().__init__(dependents if views else f"the database refuses ({cause})")


class ViewDialect(ABC):
    """The operations on views that differ between SQLite and PostgreSQL."""

    _own_views: TextClause
    _taken_names: TextClause

    def __init__(self, conn: Connection) -> None:
        self._conn = conn

    def own(self) -> set[str]:
        """Return the names of thresher's views that still exist."""
        return set(self._conn.scalars(self._own_views))

    def taken(self) -> list[str]:
        """Return the names that a new view cannot have."""
        return list(self._conn.scalars(self._taken_names))

    def create(self, name: str, definition: str) -> None:
        """Create a view that only its owner may read."""
        run_as_written(self._conn, f"CREATE VIEW {identifier(name)} AS {definition}")

    def drop(self, name: str) -> None:
        """Drop a view. May raise ViewInUse."""
        with self._changing(name):
            run_as_written(self._conn, f"DROP VIEW {identifier(name)}")

    @abstractmethod
    def columns(self, name: str, table: Table) -> list[Column]:
        """Return a view's present columns. Each is the table's own, if that could replace it."""

    @abstractmethod
    def replace(self, name: str, definition: str) -> None:
        """Give a view any columns, and keep what is attached to it. May raise ViewInUse."""

    @abstractmethod
    def extend(self, name: str, definition: str) -> None:
        """Add columns at a view's end, which breaks nothing."""

    @abstractmethod
    def _changing(self, name: str) -> AbstractContextManager[object]:
        """Raise ViewInUse if the block breaks what the user has built on this view."""


def identifier(name: str) -> str:
    """Quote a name for SQL."""
    return '"' + name.replace('"', '""') + '"'


class SqliteViews(ViewDialect):
    """Views on SQLite, which would let a change break the user's own views without a word."""

    _own_views = text(f"{_VIEWS} AND {_IS_OWN}")
    _taken_names = text("SELECT name FROM sqlite_master")

    def columns(self, name: str, table: Table) -> list[Column]:
        wanted = {column.name: column for column in table.columns}
        return [wanted.get(field, Column(field)) for field in self._column_names(name)]

    def replace(self, name: str, definition: str) -> None:
        with self._changing(name):
            self.extend(name, definition)

    def extend(self, name: str, definition: str) -> None:
        triggers = self._conn.scalars(_TRIGGERS, {"name": name}).all()
        run_as_written(self._conn, f"DROP VIEW {identifier(name)}")
        self.create(name, definition)
        run_as_written(self._conn, *triggers)

    def _column_names(self, name: str) -> list[str]:
        return list(self._conn.scalars(_COLUMNS, {"name": name}))

    @contextmanager
    def _changing(self, name: str) -> Iterator[None]:
        dependents = self._conn.execute(text(f"{_VIEWS} AND NOT ({_IS_OWN})")).all()
        working = {view: sql.lower() for view, sql in dependents if self._works(view)}
        before = self._column_names(name)
        yield
        gone = {*map(str.lower, before)} - {*map(str.lower, self._column_names(name))}

        def quotes_a_lost_column(sql: str) -> bool:
            # SQLite would take the name of a missing column in double quotes for a string.
            return name.lower() in sql and any(identifier(column) in sql for column in gone)

        if broken := [
            view
            for view, sql in working.items()
            if quotes_a_lost_column(sql) or not self._works(view)
        ]:
            raise ViewInUse(broken)

    def _works(self, name: str) -> bool:
        with suppress(OperationalError):
            run_as_written(self._conn, f"SELECT * FROM {identifier(name)} LIMIT 0")
            return True
        return False


class PostgresViews(ViewDialect):
    """Views on PostgreSQL, where a view may gain columns at its end, and not change otherwise."""

    _own_views, _taken_names = catalog.OWN_VIEWS, catalog.TAKEN_NAMES

    def columns(self, name: str, table: Table) -> list[Column]:
        wanted = {column.name: column for column in table.columns}
        return [
            _as_type(wanted.get(field, Column(field)), _FIELD_TYPES.get(type_, "text"))
            for field, type_ in self._conn.execute(catalog.COLUMN_TYPES, {"name": name})
        ]

    def create(self, name: str, definition: str) -> None:
        super().create(name, definition)
        grants.revoke_all(self._conn, name)

    def replace(self, name: str, definition: str) -> None:
        """Create a new view under the same name, and point the user's views at it."""
        conn, old = self._conn, f"thresher_{uuid4().hex}"
        with self._changing(name) as dependents:
            if by_place := [view.name for view in dependents if view.goes_by_place]:
                raise ViewInUse(by_place)  # they would come to read other columns
            triggers = conn.scalars(catalog.TRIGGERS_AND_RULES, {"name": name}).all()
            run_as_written(conn, f"ALTER VIEW {identifier(name)} RENAME TO {old}")
            self.create(name, definition)
            copying = conn.scalars(catalog.COPY_STATEMENTS, {"old": old, "new": name})
            run_as_written(conn, *copying, *triggers)
            for view in dependents:
                self._redefine(view.name, view.definition)
            run_as_written(conn, f"DROP VIEW {old}")

    def extend(self, name: str, definition: str) -> None:
        with self._with_lock_timeout():
            self._redefine(identifier(name), definition)

    def _redefine(self, quoted: str, definition: str) -> None:
        options = self._conn.scalar(catalog.OPTIONS, {"name": quoted})
        clause = f"WITH ({options})" if options else ""
        run_as_written(self._conn, f"CREATE OR REPLACE VIEW {quoted} {clause} AS {definition}")

    @contextmanager
    def _changing(self, name: str) -> Iterator[list[catalog.Dependent]]:
        """Yield the views that read this one, and blame them if the change is refused."""
        with self._with_lock_timeout():
            found = self._conn.execute(catalog.DEPENDENTS, {"name": name})
            dependents = list(map(catalog.Dependent._make, found))
            try:
                yield dependents
            except OperationalError:
                raise
            except DBAPIError as error:
                cause = " ".join(str(error.orig).splitlines()[:2])
                raise ViewInUse([view.name for view in dependents], cause) from error

    @contextmanager
    def _with_lock_timeout(self) -> Iterator[None]:
        """Limit the block's wait for locks. After an error, the caller's rollback undoes that."""
        run_as_written(self._conn, f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT}'")
        yield
        run_as_written(self._conn, "SET LOCAL lock_timeout = DEFAULT")


def _as_type(column: Column, type_: FieldType) -> Column:
    """Return the column as the view shows it, which is the column itself if the types agree."""
    shown = column.type if column.type in _FIELD_TYPES.values() else "text"
    fits = type_ == ("json" if column.many else shown)
    return column if fits else replace(column, type=type_, many=False)
