"""What both traces tell of a capture and of a record."""

from uuid import UUID

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.model import jsontext
from thresher.model.ids import shown_key
from thresher.model.table import Row
from thresher.queries import times
from thresher.store.pages import staging
from thresher.store.published import changes
from thresher.store.published.history import Version
from thresher.store.reporting import doubt_lists


def capture(conn: Connection, archive: Archive, id: bytes | None) -> Row | None:
    """`file` is None for a page that says noarchive, and for a capture that is pruned."""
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


def record(conn: Connection, source_id: int, table: str, version: Version, stands: bool) -> Row:
    publication = changes.publication(conn, source_id, version.since)
    gone = None if stands else doubt_lists.removal(conn, source_id, table, version)
    return {
        "table": table.lstrip("_"),
        "key": shown_key(version.key),
        "state": ("stale" if version.stale else "published") if stands else "removed",
        "run": publication and publication.run_id,
        "at": publication and times.utc(publication.published_at),
        "removed": gone and {"run": gone.run, "at": times.utc(gone.at)},
        "why": gone.evidence.in_words if gone and gone.evidence else None,
        "url": version.url,
        "row": jsontext.loads(version.data),
    }
