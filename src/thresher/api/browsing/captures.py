"""What the console needs to know of captures before it shows them."""

from collections.abc import Iterable

from sqlalchemy import Connection

from thresher.publish.changes import stored_definition
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.pages import staging
from thresher.store.reporting import page_history


def archived_among(conn: Connection, ids: Iterable[str | None]) -> set[str]:
    """Return those, in hex, whose bodies were archived, and that gc has not dropped."""
    found = (staging.capture(conn, bytes.fromhex(id)) for id in set(ids) if id)
    return {capture.id.hex() for capture in found if capture and capture.body}


def source_of(conn: Connection, capture_id: bytes) -> Source | None:
    """Return its source as it is now. A saved page has none."""
    source_id = page_history.source_of_capture(conn, capture_id)
    source = sources.by_id(conn, source_id) if source_id else None
    return stored_definition(conn, source.name, source.revision) if source else None
