"""Tell of the new and edited fields whose selectors find several values, from some of the pages."""

from contextlib import suppress

from sqlalchemy import Connection

from thresher.archive.captures import Archive, MissingCapture
from thresher.extract.document import Document
from thresher.extract.tracing.rivals import FieldId, RivalFinder, single_fields
from thresher.model.errors import ThresherError
from thresher.model.health import PARTIAL
from thresher.model.run import Run
from thresher.publish.changes import stored_definition
from thresher.publish.comparison import pages
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.published import extractions

_PAGES, _BYTES, _ROWS_A_PAGE = 12, 3_000_000, 20  # of each kind
_RUNS_SEARCHED = 50


def notes(conn: Connection, archive: Archive, source: Source, run: Run) -> list[str]:
    fields, found = _untried_fields(conn, source, run), []
    for kind in dict.fromkeys(field.kind for field in fields):
        finder, size = RivalFinder(source, kind, fields), 0
        for page in extractions.with_rows(conn, run.id, kind, _PAGES):
            with suppress(MissingCapture, ThresherError):  # a note is worth no failed run
                response = pages.load(conn, archive, page)
                finder.check(Document(response, source=source), _ROWS_A_PAGE)
                size += len(response.body)
            if size > _BYTES:
                break
        found += finder.found()
    return [rivalry.note for rivalry in found]


def _untried_fields(conn: Connection, source: Source, run: Run) -> list[FieldId]:
    """Return those that the last published run of the whole site did not have as they are now."""
    earlier = runs.newest_first(conn, run.source_id, _RUNS_SEARCHED, but=(*PARTIAL, "retry"))
    last = next((one for one in earlier if one.summary and one.summary.published), None)
    if last and last.revision == source.revision:
        return []
    then = stored_definition(conn, source.name, last.revision) if last else None
    tried = single_fields(then) if then else {}
    return [id for id, field in single_fields(source).items() if tried.get(id) != field]
