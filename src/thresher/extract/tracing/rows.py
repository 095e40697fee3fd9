"""Find a stored row again in its page."""

from thresher.extract.document import Document
from thresher.extract.find import Spot
from thresher.extract.rows import RowReader
from thresher.extract.tracing import UNREADABLE, Tracer, tracers
from thresher.model.ids import key_of
from thresher.model.table import Row
from thresher.source.source import Source
from thresher.source.spec import Record


class Rows:
    """The rows of one `record`, or the one row that a joined page completes."""

    def __init__(self, source: Source, kind: str, record: Record | None) -> None:
        self.fields = record.fields if record else source.spec.pages[kind].fields
        self.tracers: dict[str, Tracer] = tracers(self.fields, source)
        self._reader = RowReader(record, source) if record and record.each else None
        key = source.key_of(record) if record else ()
        self._key = [name for name in key if name in self.tracers] or list(self.tracers)

    def by_key(self, document: Document) -> dict[str, list[Spot]]:
        """Return the page's rows, by those of their key's values that the page itself shows."""
        found: dict[str, list[Spot]] = {}
        for spot in self._reader.spots(document) if self._reader else [Spot(document)]:
            values = {name: self.tracers[name].value(spot) for name in self._key if self._reader}
            if UNREADABLE not in values.values():
                found.setdefault(self.key_of(values), []).append(spot)
        return found

    def key_of(self, row: Row) -> str:
        return key_of([row.get(name) for name in self._key]) if self._reader else ""
