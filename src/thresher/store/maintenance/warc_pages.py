"""Read the pages that a WARC export describes, and give pages the captures of an import."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, exists, insert, select, update

from thresher.model.capture import GONE, Capture
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import stream
from thresher.store.published.history import is_published
from thresher.store.schema import captures, pages

_CAPTURE = select(*rows.CAPTURE_COLUMNS).where(captures.c.id == bindparam("the_capture"))
_THE_PAGE = (pages.c.source_id == bindparam("the_source"), pages.c.id == bindparam("the_page"))
_PAGE = (
    select(pages.c.capture_id, pages.c.checked_at, pages.c.page_kind, captures.c.fetched_at)
    .outerjoin(captures, captures.c.id == pages.c.capture_id)
    .where(*_THE_PAGE)
)


class ArchivedPage(msgspec.Struct, frozen=True, omit_defaults=True):
    """A page whose latest capture is exported. With a kind, a replay reads it even if no link leads
    there.
    """

    id: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
    request: Request
    kind: str = ""
    context: str = ""
    depth: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    checked_at: float = 0


class ImportedCapture(NamedTuple):
    """A capture from an import, and the page that it may become the latest of."""

    page: ArchivedPage
    capture: Capture
    is_new: bool


def archived_pages(conn: Connection, source_id: int) -> Iterator[tuple[bytes, ArchivedPage]]:
    """Yield each page that has a capture, after that capture's id.

    A request's headers may be credentials, so they are left out.
    """
    stands = exists().where(is_published(source_id, pages.c.id)).label("is_published")
    own = (pages.c.source_id == source_id, pages.c.capture_id.is_not(None))
    for row in stream(conn, select(pages, stands).where(*own)):
        request = msgspec.structs.replace(rows.to_request(row), headers=())
        kind, context = (row.page_kind, row.context or "") if row.is_published else ("", "")
        page = ArchivedPage(row.id, request, kind, context, row.depth, row.checked_at or 0)
        yield row.capture_id, page


def find_capture(conn: Connection, id: bytes) -> tuple[int, Capture] | None:
    """Return the id of a capture's source, and the capture, or None."""
    row = conn.execute(_CAPTURE, {"the_capture": id}).first()
    found = row and rows.to_capture(row)
    return (row.capture_source_id, found) if row and found else None


def captures_near(conn: Connection, source_id: int, url: str, at: float) -> list[Capture]:
    """Return a URL's captures within a second of that time, the nearest first.

    Every id starts with its time, so this needs no other index.
    """
    since, until = (max(int((at + step) * 1000), 0).to_bytes(6, "big") for step in (-1, 1))
    own = (captures.c.source_id == source_id, captures.c.url == url)
    query = select(*rows.CAPTURE_COLUMNS).where(captures.c.id.between(since, until), *own)
    found = filter(None, map(rows.to_capture, conn.execute(query)))
    return sorted(found, key=lambda capture: abs(capture.fetched_at - at))


def adopt(conn: Connection, run: Run, imported: ImportedCapture, at: float) -> bool:
    """Make this the page's capture, unless it has been seen since. Return True if it changed."""
    page, capture = imported.page, imported.capture
    this = {"the_source": run.source_id, "the_page": page.id}
    old = conn.execute(_PAGE, this).first()
    checked_at = min(max(page.checked_at, capture.fetched_at), at)
    unlinked = {"page_kind": page.kind, "context": page.context or None, "seen_run": run.id}
    fetched = _fetched(capture) | {"checked_at": checked_at, "read_run": run.id}
    if old is None:
        own = {"source_id": run.source_id, "id": page.id, "depth": page.depth}
        conn.execute(insert(pages), own | rows.request_columns(page.request) | unlinked | fetched)
        return True
    seen_at = max(old.checked_at or 0, old.fetched_at or 0)
    changes: dict[str, Any] = {}
    if old.capture_id == capture.id:
        changes |= {"checked_at": checked_at} if checked_at > seen_at else {}
    # Many tools write whole seconds, and then the later record is the newer.
    elif capture.fetched_at > seen_at or (imported.is_new and capture.fetched_at == seen_at):
        changes |= fetched
        changes |= {"seen_run": run.id} if page.kind else {}
    changes |= unlinked if page.kind and not old.page_kind else {}
    if changes:
        conn.execute(update(pages).where(*_THE_PAGE), this | changes)
    return bool(changes)


def _fetched(capture: Capture) -> dict[str, Any]:
    status = capture.status
    return {
        "capture_id": capture.id,
        "outcome": "gone" if status in GONE else "redirected" if status >= 300 else "fetched",
        "streak": 0,
        **dict.fromkeys(("extraction_id", "error", "lastmod", "set_aside")),
    }
