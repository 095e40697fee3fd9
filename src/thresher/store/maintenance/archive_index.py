"""What the database says is in the archive, for gc, verification, backup and export."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, false, func, select, true, union, union_all, update

from thresher.model import jsontext
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.table import FILES
from thresher.store import rows
from thresher.store.database import execute_many, now, stream
from thresher.store.maintenance.gc_roots import GcRoots
from thresher.store.pages.segments import Segment
from thresher.store.runs import HAS_OWNER
from thresher.store.schema import captures, extractions, parts, runs, segments, sources

_RECORD = (captures.c.segment, captures.c.start, captures.c.length)
_BODY = (captures.c.body_segment, captures.c.body_start, captures.c.body_length)


class CaptureReference(NamedTuple):
    """A range of the archive that a capture names, as its own record or as its body."""

    location: ArchiveRange
    capture_id: bytes
    is_body: bool


def all_segments(conn: Connection, source_id: int | None) -> Iterator[Segment]:
    """Yield the segments of a source, or with None of all sources."""
    query = select(segments).where(_of(segments.c.source_id, source_id))
    return map(Segment._make, stream(conn, query))


def archived_captures(conn: Connection, source_id: int | None) -> Iterator[Capture]:
    """Yield the captures that have a record in the archive, of a source or of all."""
    own = (_of(captures.c.source_id, source_id), captures.c.segment.is_not(None))
    query = select(*rows.CAPTURE_COLUMNS).where(*own)
    return filter(None, map(rows.to_capture, stream(conn, query)))


def files_in_rows(conn: Connection, source_id: int | None) -> Iterator[tuple[str, str, str | None]]:
    """Yield the SHA-256, URL and capture's segment of each file that a row names.

    Some of these were first fetched as pages.
    """
    query = _file_rows(source_id).add_columns(extractions.c.url, captures.c.segment)
    query = query.outerjoin(captures, captures.c.id == extractions.c.capture_id)
    for data, url, segment in stream(conn, query):
        yield jsontext.loads(data)["sha256"], url, segment


def object_names(conn: Connection) -> Iterator[str]:
    """Yield the name of every segment, and of every download that a capture names."""
    columns = (segments.c.name, captures.c.segment, captures.c.body_segment)
    query = union(*(select(column).where(column.is_not(None)) for column in columns))
    return (name for (name,) in stream(conn, query))


def references(
    conn: Connection, source_id: int, only: GcRoots | None
) -> Iterator[CaptureReference]:
    """Yield a source's references in the archive's order. With `only`, just those that gc keeps."""
    own = [captures.c.source_id == source_id, captures.c.segment.is_not(None)]
    if only:
        own.append(captures.c.id.in_(only.captures()))
    both = union_all(
        select(*_RECORD, captures.c.id, false().label("is_body")).where(*own),
        select(*_BODY, captures.c.id, true()).where(*own),
    ).subquery()
    for row in stream(conn, select(both).order_by(both.c.segment, both.c.start)):
        yield CaptureReference(ArchiveRange(*row[:3]), row.id, row.is_body)


def move(conn: Connection, moved: Sequence[CaptureReference]) -> None:
    """Point captures at the new locations of their records and bodies."""
    statement = update(captures).where(captures.c.id == bindparam("the_capture"))
    for is_body, (segment, start, _) in enumerate((_RECORD, _BODY)):
        rows = [
            {"the_capture": id, segment.name: location.segment, start.name: location.offset}
            for location, id, of_body in moved
            if of_body == is_body
        ]
        execute_many(conn, statement, rows)


def downloads(conn: Connection, only: dict[int, GcRoots]) -> Iterator[str]:
    """Yield the SHA-256 of each download that any source names, some more than once.

    For a source in `only`, just what gc keeps of it counts.
    """
    for source_id in conn.scalars(select(sources.c.id)).all():
        bodies = select(captures.c.body_segment).where(
            captures.c.source_id == source_id, captures.c.body_segment.not_like("%.warc")
        )
        # A file that was first fetched as a page is named only by its row.
        data = _file_rows(source_id)
        if roots := only.get(source_id):
            bodies = bodies.where(captures.c.id.in_(roots.captures()))
            data = data.where(extractions.c.id.in_(roots.extractions()))
        yield from (name.rpartition("/")[2] for (name,) in stream(conn, bodies))
        yield from (jsontext.loads(text)["sha256"] for (text,) in stream(conn, data))


def sample_segments(conn: Connection) -> list[str]:
    """Return some closed segments, of any source and age, by which to recognise the archive."""
    closed = select(segments.c.name).where(segments.c.state == "closed")
    return list(conn.scalars(closed.order_by(func.random()).limit(50)))


def oldest_live_run_age(conn: Connection) -> float:
    """Return the seconds since the oldest live run began. What it stored may have no row yet."""
    live = (runs.c.ended_at.is_(None), HAS_OWNER)
    began = conn.scalar(select(func.min(runs.c.started_at)).where(*live))
    return now(conn) - began if began else 0


def _file_rows(source_id: int | None) -> Any:
    return (
        select(parts.c.data)
        .join_from(runs, extractions, extractions.c.run_id == runs.c.id)
        .join(parts, parts.c.extraction_id == extractions.c.id)
        .where(_of(runs.c.source_id, source_id), parts.c.table_name == FILES.name)
        .where(parts.c.data.is_not(None))
    )


def _of(column: Any, source_id: int | None) -> Any:
    return true() if source_id is None else column == source_id
