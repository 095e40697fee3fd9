"""Which bytes of the archive the database names, and moving them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, false, func, select, true, union_all, update

from thresher.model import jsontext
from thresher.model.capture import ArchiveRange
from thresher.model.table import FILES
from thresher.store.database import execute_many, now, stream
from thresher.store.schema import captures, extractions, parts, runs, segments, sources
from thresher.store.upkeep.needs import Needs

_RECORD = (captures.c.segment, captures.c.start, captures.c.length)
_BODY = (captures.c.body_segment, captures.c.body_start, captures.c.body_length)


class Reference(NamedTuple):
    place: ArchiveRange
    capture_id: bytes
    is_body: bool


def references(conn: Connection, source_id: int, only: Needs | None) -> Iterator[Reference]:
    """In the order of their places. `only` leaves out the captures that are not needed."""
    own = [captures.c.source_id == source_id, captures.c.segment.is_not(None)]
    if only:
        own.append(captures.c.id.in_(only.captures()))
    both = union_all(
        select(*_RECORD, captures.c.id, false().label("is_body")).where(*own),
        select(*_BODY, captures.c.id, true()).where(*own),
    ).subquery()
    for row in stream(conn, select(both).order_by(both.c.segment, both.c.start)):
        yield Reference(ArchiveRange(*row[:3]), row.id, row.is_body)


def move(conn: Connection, moved: Sequence[Reference]) -> None:
    one = update(captures).where(captures.c.id == bindparam("the_capture"))
    for is_body, (segment, start, _) in enumerate((_RECORD, _BODY)):
        rows = [
            {"the_capture": id, segment.name: place.segment, start.name: place.offset}
            for place, id, of_body in moved
            if of_body == is_body
        ]
        execute_many(conn, one, rows)


def downloads(conn: Connection, only: dict[int, Needs]) -> Iterator[str]:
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


def some_segments(conn: Connection) -> list[str]:
    """Closed ones, of all sources and ages, by which to know the archive."""
    closed = select(segments.c.name).where(segments.c.state == "closed")
    return list(conn.scalars(closed.order_by(func.random()).limit(50)))


def age_of_work_in_hand(conn: Connection) -> float:
    """The seconds since the oldest live run began. What it stored may have no row yet."""
    live = (runs.c.ended_at.is_(None), runs.c.owner.is_not(None))
    began = conn.scalar(select(func.min(runs.c.started_at)).where(*live))
    return now(conn) - began if began else 0
