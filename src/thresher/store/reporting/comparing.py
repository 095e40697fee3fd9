"""A held run's pages, beside what is published from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, select

from thresher.model import jsontext
from thresher.model.table import Row
from thresher.store.schema import (
    NO_LOOK,
    extractions,
    jobs,
    pages,
    parts,
    published_pages,
    versions,
)

_MOST_READINGS = 20  # of one page, which has one for each of its contexts


class Page(NamedTuple):
    id: bytes
    url: str


class Side(NamedTuple):
    """What a page said."""

    capture_id: bytes | None
    parts: Sequence[Any]  # each with table_name, record_id, key and data
    dead: list[Row]


def at_urls(conn: Connection, source_id: int, urls: Sequence[str], limit: int) -> list[Page]:
    query = select(pages.c.id, pages.c.url).where(
        pages.c.source_id == source_id, pages.c.url.in_(urls)
    )
    found = [Page(*row) for row in conn.execute(query.limit(limit))] if urls else []
    return sorted(found, key=lambda page: urls.index(page.url))


def with_news(conn: Connection, source_id: int, run_id: int, limit: int) -> list[Page]:
    """Pages on which the run read a row that is not published as it stands."""
    is_published = exists().where(
        versions.c.source_id == source_id,
        *(versions.c[name] == parts.c[name] for name in ("table_name", "record_id", "data")),
        versions.c.until.is_(None),
    )
    was_read = exists().where(
        published_pages.c.source_id == source_id,
        *(published_pages.c[name] == jobs.c[name] for name in ("page", "extraction_id")),
        published_pages.c.until.is_(None),
    )
    has_news = exists().where(parts.c.extraction_id == jobs.c.extraction_id, ~is_published)
    query = select(jobs.c.page, jobs.c.url).where(
        jobs.c.run_id == run_id, NO_LOOK, ~was_read, has_news
    )
    return [Page(*row) for row in conn.execute(query.order_by(jobs.c.page).limit(limit))]


def published(conn: Connection, source_id: int, page: bytes) -> Side:
    """What is kept in doubt beside its newest reading comes first, as that is the last good."""
    own = published_pages.c
    stands = (own.source_id == source_id, own.page == page, own.until.is_(None))
    return _side(conn, own.extraction_id, *stands, own.is_look.is_(None))


def in_run(conn: Connection, run_id: int, page: bytes) -> tuple[str | None, Side]:
    """The outcome of its job, or None if the run never reached it, and what it read."""
    own = (jobs.c.run_id == run_id, jobs.c.page == page, NO_LOOK)
    job = conn.execute(select(jobs.c.outcome).where(*own).limit(1)).first()
    return (job.outcome or "pending") if job else None, _side(conn, jobs.c.extraction_id, *own)


def _side(conn: Connection, extraction_id: Any, *which: Any) -> Side:
    query = select(extractions.c.id, extractions.c.capture_id, extractions.c.dead)
    query = query.where(extractions.c.id == extraction_id, *which).limit(_MOST_READINGS)
    read = conn.execute(query.order_by(extractions.c.fetched_at)).all()
    rows = select(parts).where(parts.c.extraction_id.in_([one.id for one in read]))
    return Side(
        read[0].capture_id if read else None,
        conn.execute(rows.order_by(parts.c.extraction_id, parts.c.number)).all(),
        [letter for one in read for letter in jsontext.loads(one.dead or "[]")],
    )
