"""Find a stored row again in its archived page, under the rules that read it."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

from sqlalchemy import Connection

from thresher.archive.captures import Archive, MissingCapture
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.tracing.trace import UNREADABLE, Trace
from thresher.extract.tracing.tracer import READ_ERRORS, RowLocator
from thresher.model.capture import Response
from thresher.model.context import NO_CONTEXT, Context
from thresher.model.ids import digest
from thresher.model.table import Row
from thresher.publish.changes import stored_definition
from thresher.publish.comparison.carried_values import CarriedValues, carrying_records
from thresher.source.records import Record
from thresher.source.source import Source
from thresher.store.pages import staging
from thresher.store.published import extractions
from thresher.store.published.extractions import ExtractionOutline, ReplacedPart

_BYTES_KEPT = 8_000_000  # of pages. Parsed, they take ten times as much
_ONLY_VALIDATES = {"required", "min", "max", "pattern", "one_of", "track"}
# A parsed page, and the rows that each locator has found in it, by their keys.
_OpenPage = tuple[Document, dict[RowLocator, dict[str, list[SearchScope]]]]


def load(conn: Connection, archive: Archive, page: ExtractionOutline) -> Response:
    """Return the response behind an extraction, a dry run's too. Raises MissingCapture."""
    response = (
        archive.load(page.capture) if page.capture else staging.dry_run_page(conn, page.capture_id)
    )
    if response is None:
        raise MissingCapture(f"{page.url} is not archived")
    return response


class ArchivedPages:
    """Traces values in the pages behind extractions, and keeps the last few pages parsed."""

    def __init__(
        self,
        conn: Connection,
        archive: Archive,
        source: Source,
        source_id: int,
        draft: int,
        keep_alive: Callable[[], None],
    ) -> None:
        self._conn, self._archive, self._source = conn, archive, source
        self._source_id, self._draft, self._keep_alive = source_id, draft, keep_alive
        self.extracted = lru_cache(maxsize=10_000)(partial(extractions.outline, conn))
        self._definition = cache(partial(stored_definition, conn, source.name))
        self._rows = cache(self._rows_of)
        self.reads_alike = cache(self._reads_alike)
        self._open: OrderedDict[bytes, _OpenPage] = OrderedDict()
        self._bytes = 0
        self._listing_by_context: dict[bytes, bytes] = {}
        self._carried = CarriedValues(conn, source, source_id, keep_alive)
        self._unread_listings = self._listings()

    def source_of(self, page: ExtractionOutline) -> Source | None:
        """Return the source as it was when it read this page."""
        is_current = page.revision == self._source.revision
        then = None if is_current else self._definition(page.revision)
        is_alike = page.version == self._source.extractor_versions.get(page.page_kind)
        return then or (self._source if is_current or is_alike else None)

    def page_showing(
        self, extraction_id: bytes, table: str, row: Row, name: str
    ) -> ExtractionOutline | None:
        """Return the page that shows a field: this extraction's, or the listing that led to it."""
        page = self.extracted(extraction_id)
        if page and (listing := self._carried.listing(table, page.url, row, name)):
            return self.extracted(listing)
        source = page and self.source_of(page)
        kind = page and source and source.spec.pages.get(page.page_kind)
        if (
            not (page and source and kind and kind.fields and page.context_id)
            or name in kind.fields
        ):
            return page
        if any(name in rows.fields for rows in self._rows(source, page.page_kind, table)):
            return page
        while page.context_id not in self._listing_by_context:
            if next(self._unread_listings, None) is None:
                return None
        return self.extracted(self._listing_by_context[page.context_id])

    def trace(
        self, page: ExtractionOutline, table: str, row: Row, name: str, *, as_now: bool = False
    ) -> Trace | None:
        """Return how a row's field is found, or None if the page is not archived or lacks it.

        The page is read by the rules that read it or, with `as_now`, by the source's present ones.
        """
        source = self._source if as_now else self.source_of(page)
        if not source:
            return None
        for rows in self._rows(source, page.page_kind, table):
            if (tracer := rows.tracers.get(name)) and (
                spots := self._spots(page, source, rows, row)
            ):
                own = (spot for spot in spots if tracer.value(spot) == row.get(name))
                if rows.is_transformed:
                    # The page explains only a value that the transform of the time left alone.
                    return None if as_now else next(map(tracer.trace, own), None)
                return tracer.trace(next(own, spots[0]) if spots[1:] else spots[0])
        return None

    def replaced_parts(self, table: str) -> Iterator[ReplacedPart]:
        """Yield the table's parts in the extractions that the draft replaces."""
        return extractions.replaced_parts(self._conn, self._source_id, table, self._draft)

    def is_outdated(self, page: ExtractionOutline) -> bool:
        """Return True if an earlier release read the page, and may have read it otherwise."""
        source = self.source_of(page)
        return not source or source.extractor_versions.get(page.page_kind) != page.version

    def is_read_otherwise(self, extraction_id: bytes, table: str, row: Row) -> bool:
        """Return True if today's reader would reject an earlier release's row, or key it anew."""
        page = self.extracted(extraction_id)
        source = page and self.source_of(page)
        if not (
            page and source and page.capture and page.capture.record and self.is_outdated(page)
        ):
            return False
        for rows in self._rows(source, page.page_kind, table):
            if rows.is_transformed:
                return False
            for spot in self._spots(page, source, rows, row)[:1]:
                now = {name: tracer.value(spot) for name, tracer in rows.tracers.items()}
                key = [name for name in source.tables[table].key if name in now]
                return UNREADABLE in now.values() or any(now[name] != row[name] for name in key)
        return bool(self._rows(source, page.page_kind, table))

    def _reads_alike(self, then: Source, table: str, name: str) -> bool:
        """Return True if nobody has edited the way that this field is read since `then`."""
        return self._rules_of(then, table, name) == self._rules_of(self._source, table, name)

    def _rules_of(self, source: Source, table: str, name: str) -> object:
        """Return all that a person can set of how this field's value is read."""
        spec, read = source.spec, []
        for kind_name, kind in spec.pages.items():
            for record in (
                declared for declared in kind.all_records if source.table_of(declared) == table
            ):
                if field := source.fields_of(record).get(name):
                    settings: Any = field.model_dump_json(exclude=_ONLY_VALIDATES)
                    inputs = source.extractor_versions if field.is_derived else None
                    settings += _variable_rules(source, field.var)
                    read.append((settings, source.parsers.get(kind_name), record.transform, inputs))
        return read, spec.locale, spec.timezone, spec.fetch.encoding

    def _rows_of(self, source: Source, kind: str, table: str) -> list[RowLocator]:
        rules = source.spec.pages.get(kind)
        if rules is None or rules.parser:
            return []
        records: list[Record | None] = [
            record for record in rules.all_records if source.table_of(record) == table
        ]
        joins = source.joiners_of(kind)
        records += carrying_records(source, kind, table)
        records += [None] * any(source.table_of(record) == table for record in joins)
        return [RowLocator(source, kind, record) for record in records]

    def _spots(
        self, page: ExtractionOutline, source: Source, rows: RowLocator, row: Row
    ) -> list[SearchScope]:
        """Return the page's rows that have this row's key."""
        with suppress(MissingCapture, *READ_ERRORS):
            document, found = self._document(page)
            if rows not in found:
                found[rows] = {}  # for a page that cannot be read
                found[rows] = rows.by_key(document)
            return found[rows].get(rows.key_of(row), [])
        return []

    def _document(self, page: ExtractionOutline) -> _OpenPage:
        if page.id not in self._open:
            self._keep_alive()
            response = load(self._conn, self._archive, page)
            self._bytes += len(response.body)
            self._open[page.id] = Document(response, NO_CONTEXT, self.source_of(page)), {}
            while self._bytes > _BYTES_KEPT and len(self._open) > 4:
                self._bytes -= len(self._open.popitem(last=False)[1][0].response.body)
        self._open.move_to_end(page.id)
        return self._open[page.id]

    def _listings(self) -> Iterator[bytes]:
        """Index the half rows of one more listing at each step, so that a search can stop early."""
        kinds = self._source.spec.pages.items()
        joining = [name for name, kind in kinds if any(record.join for record in kind.all_records)]
        for id in extractions.listings(self._conn, self._source_id, joining):
            self._keep_alive()
            stored = extractions.find(self._conn, id)
            for link in stored.reading.links if stored else ():
                if half := Context.decode(link.context).join:
                    # A job is told only the variables that its page reads.
                    for context in (link.context, Context(join=half).encode()):
                        self._listing_by_context.setdefault(digest(context), id)
            yield id


def _variable_rules(source: Source, name: str | None) -> str:
    """Return how the links that give a variable of this name read it."""
    follows = (follow for kind in source.spec.pages.values() for follow in kind.follow)
    fields = (follow.vars[name] for follow in follows if name in follow.vars)
    return "".join(field.model_dump_json(exclude=_ONLY_VALIDATES) for field in fields)
