"""Find the page that shows a value which a link carried to its record, as one of its `vars`."""

from collections.abc import Callable, Iterator
from functools import cache

from sqlalchemy import Connection

from thresher.extract.document import Document
from thresher.extract.fields import FieldsReader
from thresher.extract.finders import SearchScope
from thresher.model import jsontext, urls
from thresher.model.capture import Response
from thresher.model.context import Context
from thresher.model.ids import key_of
from thresher.model.table import Row
from thresher.source.fields import Field
from thresher.source.records import Record
from thresher.source.source import Source
from thresher.store.published import extractions

_OF_THE_COLUMN = ("type", "many", "format", "nulls", "required", "default")


def carrying_records(source: Source, kind: str, table: str) -> list[Record]:
    """Return a record for each `follow` of a kind, of the table's fields that its `vars` fill."""
    fields = source.fields_in(table).items()
    carried = (
        (
            follow.each,
            {n: _as_found(follow.vars[f.var], f) for n, f in fields if f.var in follow.vars},
        )
        for follow in source.spec.pages[kind].follow
    )
    return [Record.model_construct(each=each, fields=found) for each, found in carried if found]


def _as_found(variable: Field, column: Field) -> Field:
    """Return a variable as a field of the column's type, which one of text gets only there."""
    if variable.type != "text":
        return variable
    return variable.model_copy(update={key: getattr(column, key) for key in _OF_THE_COLUMN})


class CarriedValues:
    """Indexes the links of one more listing at a time, so that a search can stop early."""

    def __init__(
        self, conn: Connection, source: Source, source_id: int, keep_alive: Callable[[], None]
    ) -> None:
        self._conn, self._source, self._source_id = conn, source, source_id
        self._keep_alive = keep_alive
        self._listing_by_link: dict[tuple[str, str, str], bytes] = {}
        self._unread = cache(self._listings)
        self._readers = cache(self._readers_of)

    def listing(self, table: str, url: str, row: Row, name: str) -> bytes | None:
        """Return the newest extraction with a link to this URL that carries the row's values."""
        groups = [names for names in self._readers(table) if name in names]
        keys = [_key(table, url, names, row) for names in groups]
        while not (found := next(filter(None, map(self._listing_by_link.get, keys)), None)):
            if not keys or next(self._unread(table), None) is None:
                return None
        return found

    def _kinds(self, table: str) -> list[str]:
        source = self._source
        return [kind for kind in source.spec.pages if carrying_records(source, kind, table)]

    def _readers_of(self, table: str) -> dict[tuple[str, ...], FieldsReader]:
        """Return a reader for each group of the table's fields that one link fills."""
        source, fields = self._source, self._source.fields_in(table)
        records = (r for kind in self._kinds(table) for r in carrying_records(source, kind, table))
        return {
            tuple(record.fields): FieldsReader({n: fields[n] for n in record.fields}, source)
            for record in records
        }

    def _listings(self, table: str) -> Iterator[bytes]:
        for id in extractions.listings(self._conn, self._source_id, self._kinds(table)):
            self._keep_alive()
            stored = extractions.find(self._conn, id)
            for link in stored.reading.links if stored else ():
                if stored and (context := Context.decode(link.context)).variables:
                    page = Response(link.url, 200, (), b"", stored.fetched_at)
                    scope = SearchScope(Document(page, context, self._source))
                    for names, reader in self._readers(table).items():
                        row = jsontext.loads(jsontext.dumps(reader.read(scope)[0]))
                        self._listing_by_link.setdefault(_key(table, link.url, names, row), id)
            yield id


def _key(table: str, url: str, names: tuple[str, ...], row: Row) -> tuple[str, str, str]:
    return table, urls.canonical(url), key_of([*names, *map(row.get, names)])
