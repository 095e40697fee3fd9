"""Captures: which of them are still archived, where, and whose they are."""

from collections.abc import Iterable
from uuid import UUID

from sqlalchemy import Connection, select

from thresher.archive.captures import Archive
from thresher.model.capture import Capture
from thresher.model.table import Row
from thresher.publish.changes import stored_definition
from thresher.queries import times
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.accounts import privacy
from thresher.store.pages import staging
from thresher.store.schema import captures


def find(conn: Connection, account: str, id: bytes) -> Capture | None:
    """Return a capture, or None if gc has dropped it, or it is of another account's saved page."""
    return staging.capture(conn, id) if privacy.may_see_capture(conn, account, id) else None


def archived(conn: Connection, id: bytes | None) -> Capture | None:
    """Return a capture if its body was archived, and gc has not dropped it."""
    capture = staging.capture(conn, id) if id else None
    return capture if capture and capture.body else None


def archived_among(conn: Connection, ids: Iterable[str | None]) -> set[str]:
    """Return those of these ids, in hex, whose bodies are in the archive."""
    return {id for id in set(ids) if id and archived(conn, bytes.fromhex(id))}


def source_of(conn: Connection, capture_id: bytes) -> Source | None:
    """Return a capture's source as it is now. A saved page has none."""
    source_id = conn.scalar(select(captures.c.source_id).where(captures.c.id == capture_id))
    source = sources.by_id(conn, source_id) if source_id else None
    return stored_definition(conn, source.name, source.revision) if source else None


def describe(conn: Connection, archive: Archive, id: bytes | None) -> Row | None:
    """Describe a capture and its place in the archive, for a trace.

    `file` is None for a page that says noarchive, and for a capture that is pruned.
    """
    if id is None:
        return None
    found = staging.capture(conn, id)
    place = found.body if found else None
    return {
        "id": str(UUID(bytes=id)),
        "pruned": found is None,
        "status": found and found.status,
        "fetched_at": found and times.utc(found.fetched_at),
        "level": found and found.level,
        "file": place and archive.locate(place.segment),
        "offset": place and place.offset,
        "length": place and place.length,
    }
