"""All that the database expects of the archive. It also reads the schemas of earlier releases."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, true, union

from thresher.model import jsontext
from thresher.model.capture import Capture
from thresher.model.table import FILES
from thresher.store import rows
from thresher.store.database import stream
from thresher.store.schema import captures, extractions, parts, runs, segments


class Segment(NamedTuple):
    name: str
    size: int
    state: str


def _of(column: Any, source_id: int | None) -> Any:
    return true() if source_id is None else column == source_id


def every_segment(conn: Connection, source_id: int | None) -> Iterator[Segment]:
    query = select(segments.c.name, segments.c.size, segments.c.state)
    return map(Segment._make, stream(conn, query.where(_of(segments.c.source_id, source_id))))


def archived(conn: Connection, source_id: int | None) -> Iterator[Capture]:
    own = (_of(captures.c.source_id, source_id), captures.c.segment.is_not(None))
    return filter(
        None, map(rows.capture_in, stream(conn, select(*rows.CAPTURE_COLUMNS).where(*own)))
    )


def files_in_rows(conn: Connection, source_id: int | None) -> Iterator[tuple[str, str, str | None]]:
    """Each one's SHA-256 and URL, and its capture's segment. Some were first fetched as pages."""
    query = (
        select(parts.c.data, extractions.c.url, captures.c.segment)
        .join_from(runs, extractions, extractions.c.run_id == runs.c.id)
        .join(parts, parts.c.extraction_id == extractions.c.id)
        .outerjoin(captures, captures.c.id == extractions.c.capture_id)
        .where(_of(runs.c.source_id, source_id), parts.c.table_name == FILES.name)
        .where(parts.c.data.is_not(None))
    )
    for data, url, segment in stream(conn, query):
        yield jsontext.loads(data)["sha256"], url, segment


def names(conn: Connection) -> Iterator[str]:
    """Of every segment, and of every download that a capture names."""
    columns = (segments.c.name, captures.c.segment, captures.c.body_segment)
    query = union(*(select(column).where(column.is_not(None)) for column in columns))
    return (name for (name,) in stream(conn, query))
