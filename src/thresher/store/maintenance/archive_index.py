"""Which bytes of the archive the database names, and moving them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, false, func, select, true, union, union_all, update

from thresher.model import jsontext
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.table import FILES
from thresher.store import rows
from thresher.store.database import execute_many, now, stream
from thresher.store.maintenance.gc_roots import GcRoots
from thresher.store.runs import HAS_OWNER
from thresher.store.schema import captures, extractions, parts, runs, segments, sources

_RECORD = (captures.c.segment, captures.c.start, captures.c.length)
_BODY = (captures.c.body_segment, captures.c.body_start, captures.c.body_length)


class CaptureReference(NamedTuple):
    place: ArchiveRange
    capture_id: bytes
    is_body: bool


def references(
    conn: Connection, source_id: int, only: GcRoots | None
) -> Iterator[CaptureReference]:
    """In the order of their places. `only` leaves out the captures that are not needed."""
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
    one = update(captures).where(captures.c.id == bindparam("the_capture"))
    for is_body, (segment, start, _) in enumerate((_RECORD, _BODY)):
        rows = [
            {"the_capture": id, segment.name: place.segment, start.name: place.offset}
            for place, id, of_body in moved
            if of_body == is_body
        ]
        execute_many(conn, one, rows)


def downloads(conn: Connection, only: dict[int, GcRoots]) -> Iterator[str]:
    """The SHA-256 of each file that any source names, some more than once."""
    for source_id in conn.scalars(select(sources.c.id)).all():
        bodies = select(captures.c.body_segment).where(
            captures.c.source_id == source_id, captures.c.body_segment.not_like("%.warc")
        )
        # A file that was first fetched as a page is named only by its row.
        rows = (
            select(parts.c.data)
            .join_from(runs, extractions, extractions.c.run_id == runs.c.id)
            .join(parts, parts.c.extraction_id == extractions.c.id)
            .where(runs.c.source_id == source_id, parts.c.table_name == FILES.name)
            .where(parts.c.data.is_not(None))
        )
        if needed := only.get(source_id):
            bodies = bodies.where(captures.c.id.in_(needed.captures()))
            rows = rows.where(extractions.c.id.in_(needed.extractions()))
        yield from (name.rpartition("/")[2] for (name,) in stream(conn, bodies))
        yield from (jsontext.loads(data)["sha256"] for (data,) in stream(conn, rows))


def sample_segments(conn: Connection) -> list[str]:
    """Closed ones, of all sources and ages, by which to know the archive."""
    closed = select(segments.c.name).where(segments.c.state == "closed")
    return list(conn.scalars(closed.order_by(func.random()).limit(50)))


def oldest_live_run_age(conn: Connection) -> float:
    """The seconds since the oldest live run began. What it stored may have no row yet."""
    live = (runs.c.ended_at.is_(None), HAS_OWNER)
    began = conn.scalar(select(func.min(runs.c.started_at)).where(*live))
    return now(conn) - began if began else 0


class SegmentRow(NamedTuple):
    name: str
    size: int
    state: str


def _of(column: Any, source_id: int | None) -> Any:
    return true() if source_id is None else column == source_id


def all_segments(conn: Connection, source_id: int | None) -> Iterator[SegmentRow]:
    query = select(segments.c.name, segments.c.size, segments.c.state)
    return map(SegmentRow._make, stream(conn, query.where(_of(segments.c.source_id, source_id))))


def archived_captures(conn: Connection, source_id: int | None) -> Iterator[Capture]:
    own = (_of(captures.c.source_id, source_id), captures.c.segment.is_not(None))
    return filter(
        None, map(rows.to_capture, stream(conn, select(*rows.CAPTURE_COLUMNS).where(*own)))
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


def object_names(conn: Connection) -> Iterator[str]:
    """Of every segment, and of every download that a capture names."""
    columns = (segments.c.name, captures.c.segment, captures.c.body_segment)
    query = union(*(select(column).where(column.is_not(None)) for column in columns))
    return (name for (name,) in stream(conn, query))
