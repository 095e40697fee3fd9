"""Read a clean table. A reader keeps to one publication, whatever is published meanwhile."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from uuid import UUID

from thresher.model import jsontext
from thresher.model.errors import ThresherError, UsageError
from thresher.model.ids import shown_key
from thresher.model.table import FILES, Column, Row, Table
from thresher.source.suggestions import choices
from thresher.store.database import Database, batches
from thresher.store.pages import staging
from thresher.store.published import extractions, history
from thresher.store.sources import StoredSource

_PROVENANCE = (
    Column("_url", "url"),
    Column("_fetched_at", "datetime"),
    Column("_stale", "boolean"),
    Column("_conflicts"),
    Column("_capture"),
    Column("_run", "integer"),
)
_BATCH = 1_000


@dataclass(frozen=True)
class CleanTable:
    """One table of a source's publication. With `provenance`, rows say where they are from."""

    database: Database
    source: StoredSource
    table: Table
    provenance: bool = False

    @classmethod
    def find(
        cls, database: Database, source: StoredSource, name: str | None, *, provenance: bool = False
    ) -> "CleanTable":
        """Return the published table with this name, or the only one if no name is given."""
        if not source.publication:
            raise ThresherError(
                f"{source.name} has published nothing yet. See why: thresher status {source.name}"
            )
        with database.read() as conn:
            tables = history.tables_of(conn, source.publication)
        return cls(database, source, choose_table(source.name, tables, name), provenance)

    @classmethod
    def as_left_by(
        cls,
        publication: int,
        database: Database,
        source: StoredSource,
        name: str | None,
        *,
        provenance: bool = False,
    ) -> "CleanTable":
        """Return the table as an earlier publication left it.

        One that had not been published by then is empty, and has its present columns.
        """
        then = source._replace(publication=publication)
        with database.read() as conn:
            tables = history.tables_of(conn, publication)
        if tables and (name is None or name in (table.lstrip("_") for table in tables)):
            return cls.find(database, then, name, provenance=provenance)
        return cls(database, then, cls.find(database, source, name).table, provenance)

    @property
    def shape(self) -> Table:
        """The columns of `rows`, with those of provenance."""
        extra = _PROVENANCE if self.provenance else ()
        return Table(self.table.name, (*self.table.columns, *extra))

    def versions(self) -> Iterator[history.Version]:
        """Yield each record's stored version, in the order of their ids."""
        with self.database.read() as conn:
            yield from history.visible(
                conn, self.source.id, self.table.name, self.source.publication
            )

    def rows(self) -> Iterator[Row]:
        """Yield each record, with values of its columns' types."""
        if not self.provenance:
            yield from map(self._row, self.versions())
            return
        for batch in batches(self.versions(), _BATCH):
            with self.database.read() as conn:
                origins = extractions.origins(conn, {version.extraction_id for version in batch})
            for version in batch:
                yield self._row(version) | _provenance(version, origins.get(version.extraction_id))

    def _row(self, version: history.Version) -> Row:
        return self.table.typed_row(jsontext.loads(version.data))

    def conflicts(self) -> Iterator[Row]:
        """Yield each field of a record that its rows disagreed on, with the other values."""
        for version in self.versions():
            row = jsontext.loads(version.data)
            about = {"table": self.table.name, "key": shown_key(version.key)}
            for name, stored in jsontext.loads(version.provenance or "{}").items():
                giver, *others = self._origins(version, stored)
                if others:
                    yield about | {"field": name, "value": row.get(name), **giver, "others": others}

    def _origins(self, version: history.Version, stored: list[Row]) -> list[Row]:
        """Return who gave a field its value, and then who said otherwise."""
        return [{"url": version.url}, *stored]


@dataclass(frozen=True)
class StagedTable(CleanTable):
    """The valid rows of a run that has not published."""

    run_id: int = 0

    def versions(self) -> Iterator[history.Version]:
        with self.database.read() as conn:
            parts = staging.valid_parts(conn, self.run_id, self.table.name)
            for record_id, rivals in groupby(parts, attrgetter("record_id")):
                part = next(rivals)
                origin = (part.url, part.fetched_at, part.extraction_id)
                yield history.Version(record_id, 0, None, part.key, part.data, *origin, False, None)


class SharedCleanTable(CleanTable):
    """A shared table, whose provenance also says which source gave each field."""

    @property
    def shape(self) -> Table:
        extra = (Column("_sources", "json"),) if self.provenance else ()
        return Table(self.table.name, (*super().shape.columns, *extra))

    def rows(self) -> Iterator[Row]:
        for row in super().rows():
            if self.provenance:
                origins_by_field = jsontext.loads(row["_conflicts"])
                others = {name: rest for name, (_, *rest) in origins_by_field.items() if rest}
                row["_conflicts"] = jsontext.dumps(others) if others else None
                row["_sources"] = {name: giver for name, (giver, *_) in origins_by_field.items()}
            yield row

    def _origins(self, version: history.Version, stored: list[Row]) -> list[Row]:
        return stored


def _provenance(version: history.Version, origin: extractions.Origin | None) -> Row:
    return {
        "_url": version.url,
        "_fetched_at": datetime.fromtimestamp(version.fetched_at, UTC),
        "_stale": version.stale,
        "_conflicts": version.provenance,
        "_capture": origin and str(UUID(bytes=origin.capture_id)),
        "_run": origin and origin.run_id,
    }


def choose_table(source: str, tables: dict[str, Table], name: str | None) -> Table:
    """Return the table with this name, or the only one. Raise UsageError with the choices."""
    own = [table_name for table_name in tables if table_name != FILES.name]
    named = {table_name.lstrip("_"): table for table_name, table in tables.items()} | {
        table_name: tables[table_name] for table_name in own
    }
    if name is None and len(own) != 1:
        raise UsageError(f"{source} has several tables. Name one with --table: {', '.join(named)}")
    if name is not None and name not in named:
        raise UsageError(f'{source} has no table "{name}". {choices(name, [*named, "pages"])}')
    return named[name or own[0]]


def means_pages(tables: dict[str, Table], name: str | None) -> bool:
    """Return True if the name, or the lack of one, means the built-in table `pages`."""
    return (name == "pages" and name not in tables) or (name is None and not tables)
