"""Complete the half rows that lead to a joined page."""

from thresher.extract.document import Document
from thresher.extract.fields import FieldError, FieldsReader
from thresher.extract.finders import SearchScope
from thresher.extract.page_output import PageOutput
from thresher.extract.records import RecordReader
from thresher.model.context import HalfRow
from thresher.model.table import Row
from thresher.source.source import Source


class JoinReader:
    """Completes the half rows that lead to one kind of page."""

    def __init__(self, kind: str, source: Source) -> None:
        self._fields = FieldsReader(source.spec.pages[kind].fields, source)
        self._records: dict[str, list[RecordReader | None]] = {}
        for record in source.joiners_of(kind):
            reader = RecordReader(record, source) if source.is_finished_by_join(record) else None
            self._records.setdefault(source.table_of(record), []).append(reader)

    def find(self, document: Document) -> tuple[Row, list[FieldError]]:
        """Return the values that the page gives to a row, and an error for each that it lacks."""
        return self._fields.find(SearchScope(document))

    def without_page(self, half: HalfRow, document: Document) -> PageOutput:
        """Finish a half row whose page is gone, with blanks for that page's values."""
        blanks = self._fields.blank_row()
        if reader := self._reader_of(half):
            found = {name: blanks[name] for name in blanks if name not in self._fields.computed}
            return reader.complete(half, found, [], document)
        output = PageOutput()
        output.add_row(half.table, half.key, half.row | blanks, [], 1)
        return output

    def complete(
        self, half: HalfRow, row: Row, errors: list[FieldError], document: Document
    ) -> PageOutput:
        """Finish a half row with what `find` returned."""
        if reader := self._reader_of(half):
            return reader.complete(half, row, errors, document)
        output = PageOutput()
        self._fields.compute(row, errors, SearchScope(document), [])
        if not errors:
            row = self._fields.completed(row)
            output.add_downloads(self._fields.file_urls(row), document)
        output.add_row(half.table, half.key, half.row | row, errors, 1)
        return output

    def _reader_of(self, half: HalfRow) -> RecordReader | None:
        """Return the reader of a half row's record, unless its two halves are all that it needs."""
        readers = self._records.get(half.table)
        if not readers or half.record is None:
            return None
        return readers[min(half.record, len(readers) - 1)]
