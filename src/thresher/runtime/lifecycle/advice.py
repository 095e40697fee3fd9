"""Warn of what a new or edited source may misread or miss, from a sample of its pages."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from sqlalchemy import Connection

from thresher.archive.captures import Archive, MissingCapture
from thresher.extract import subresources
from thresher.extract.document import Document
from thresher.extract.tracing.ambiguity import AmbiguityChecker, first_match_fields
from thresher.extract.tracing.tracer import READ_ERRORS
from thresher.model.errors import ThresherError
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.publish.changes import stored_definition
from thresher.publish.comparison import archived_pages
from thresher.publish.coverage import frames_and_styles
from thresher.publish.publication import Draft
from thresher.source.levels import PLAIN
from thresher.source.source import Source
from thresher.store.pages import marked_rows, visits
from thresher.store.published import extractions
from thresher.store.published.extractions import ExtractionOutline

_ENOUGH_RECORDS = 10


def notes(
    conn: Connection, archive: Archive, source: Source, run: Run, draft: Draft | None
) -> list[str]:
    """Return notes on fields that find no value or several, and on frames that were not read."""
    last = frames_and_styles.last_published_revision(conn, run.source_id, but=["retry"])
    if last == source.revision:
        return []
    then = stored_definition(conn, source.name, last) if last else None
    tried, found = first_match_fields(then) if then else {}, list(_empty_fields(source, draft))
    found += _empty_children(conn, source, run, draft) if run.options.covers_the_site else ()
    untried = [id for id, field in first_match_fields(source).items() if tried.get(id) != field]
    for kind, rules in source.spec.pages.items():
        finder = AmbiguityChecker(source, kind, untried)
        frames: list[str] = []
        lists_rows = any(record.each for record in rules.record)
        for page, document in _sample(conn, archive, source, run, kind):
            with suppress(ThresherError, *READ_ERRORS):  # a note is worth no failed run
                finder.check(document, frames_and_styles.ROWS_PER_PAGE)
                if lists_rows and page.capture and page.capture.level in PLAIN:
                    frames += subresources.frame_urls(document, source)
        found += [ambiguity.note for ambiguity in finder.found()]
        unread = (url for url in frames if not _is_a_page(conn, source, run, url))
        found += [
            f"{kind}: the frame {frames_and_styles.shown_frame(url)} was not read. "
            "If it has rows, set `fetch.levels: [browser]`. "
            "If it has none, list it in `fetch.browser.ignore`."
            for url in islice(unread, 1)
        ]
    return found


def _empty_fields(source: Source, draft: Draft | None) -> Iterator[str]:
    """Yield a note for each field that no record has ever had a value in, as after a typo."""
    for table, stats in draft.stats.items() if draft else ():
        for name in source.fields_in(table) if stats.read >= _ENOUGH_RECORDS else ():
            if not (stats.filled[name] or stats.filled_when_published[name]):
                yield f"{name}: it is empty in all {stats.read:,} records. Check its finder."


def _empty_children(
    conn: Connection, source: Source, run: Run, draft: Draft | None
) -> Iterator[str]:
    """Yield a note for each child table that is empty, although its parents' table is not."""
    for parent in source.records:
        elsewhere = " Rows on the joined page need a `record` on its kind." if parent.join else ""
        for table in map(source.table_of, parent.children):
            is_empty = draft and draft.tables[source.table_of(parent)] and not draft.tables[table]
            if is_empty and not marked_rows.count(conn, run.id, [table]):  # else they were rejected
                yield f"{table}: no parent has any of its rows. Check its `each`.{elsewhere}"


def _is_a_page(conn: Connection, source: Source, run: Run, url: str) -> bool:
    return bool(visits.of_page(conn, run.id, Request(url).identity(source.spec.drop_params)))


def _sample(
    conn: Connection, archive: Archive, source: Source, run: Run, kind: str
) -> Iterator[tuple[ExtractionOutline, Document]]:
    size = 0
    for page in extractions.sample_with_rows(conn, run.id, kind, frames_and_styles.SAMPLE_PAGES):
        with suppress(MissingCapture, ThresherError):
            response = archived_pages.load(conn, archive, page)
            yield page, Document(response, source=source)
            size += len(response.body)
        if size > frames_and_styles.SAMPLE_BYTES:
            return
