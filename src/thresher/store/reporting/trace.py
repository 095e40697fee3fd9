"""All that is stored about one page. Its jobs, attempts and captures may have been pruned."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, select

from thresher.model import urls
from thresher.model.job import Job
from thresher.model.request import Request
from thresher.store import rows
from thresher.store.database import stream
from thresher.store.schema import (
    NO_LOOK,
    dead_letters,
    jobs,
    pages,
    publications,
    runs,
    skips,
    versions,
)

RUNS_TOLD = 10
_MOST_JOBS = 200


class Spelling(NamedTuple):
    """A URL, and what one source leaves out when it compares two."""

    url: str
    drop_params: Collection[str]

    @property
    def canonical(self) -> str:
        return urls.canonical(self.url, self.drop_params)

    def near(self, column: Any) -> Any:
        """True of every URL that fits, unless its path is escaped another way."""
        addresses = {one.partition("?")[0] for one in (self.url, self.canonical)}
        condition = column.in_(addresses)
        for address in addresses:
            condition |= column.startswith(f"{address}?", autoescape=True)
        return condition


class Visit(NamedTuple):
    """One job of the page."""

    run_id: int
    held: bool
    job: Job
    outcome: str | None
    extraction_id: bytes | None
    parent_url: str | None
    parent_kind: str | None
    parent_outcome: str | None


def _recent_runs(source_id: int, most: int | None = None) -> Any:
    own = select(runs.c.id).where(runs.c.source_id == source_id)
    return own.order_by(runs.c.id.desc()).limit(most)


def requests_at(conn: Connection, source_id: int, spelling: Spelling) -> dict[bytes, Request]:
    """The pages at that URL, whatever their method and body. Some may only be waiting as jobs."""
    plain, wanted = Request(spelling.url).identity(spelling.drop_params), spelling.canonical
    known = select(pages.c.id, pages.c.url, pages.c.request).where(
        pages.c.source_id == source_id, (pages.c.id == plain) | spelling.near(pages.c.url)
    )
    waiting = select(jobs.c.page.label("id"), jobs.c.url, jobs.c.request).where(
        jobs.c.run_id.in_(_recent_runs(source_id, 1)),
        (jobs.c.page == plain) | spelling.near(jobs.c.url),
    )
    return {
        row.id: rows.request_in(row)
        for query in (waiting, known)
        for row in stream(conn, query)
        if urls.canonical(row.url, spelling.drop_params) == wanted
    }


def skips_of(conn: Connection, source_id: int, spelling: Spelling) -> list[tuple[int, str]]:
    """Each recent run that did not follow a link to it, and why."""
    followed = exists().where(jobs.c.run_id == skips.c.run_id, jobs.c.page == skips.c.page, NO_LOOK)
    query = select(skips.c.run_id, skips.c.reason, skips.c.url).where(
        skips.c.run_id.in_(_recent_runs(source_id, RUNS_TOLD)),
        spelling.near(skips.c.url),
        ~followed,
    )
    wanted = spelling.canonical
    found = {
        (run_id, reason)
        for run_id, reason, url in stream(conn, query)
        if urls.canonical(url, spelling.drop_params) == wanted
    }
    return sorted(found)


def visits(conn: Connection, source_id: int, page: bytes) -> list[Visit]:
    """In the last runs that met the page, oldest first."""
    parent = jobs.alias("parent")
    query = (
        select(jobs, runs.c.held, parent.c.url.label("parent_url"))
        .add_columns(parent.c.page_kind.label("parent_kind"), parent.c.outcome.label("parent_end"))
        .join_from(jobs, runs, runs.c.id == jobs.c.run_id)
        .outerjoin(parent, (parent.c.id == jobs.c.parent_id) & (parent.c.run_id == jobs.c.run_id))
        .where(jobs.c.run_id.in_(_recent_runs(source_id)), jobs.c.page == page)
        .order_by(jobs.c.run_id.desc(), jobs.c.id)
    )
    found = conn.execute(query.limit(_MOST_JOBS)).all()
    told = sorted({row.run_id for row in found})[-RUNS_TOLD:]
    return [
        Visit(
            row.run_id, bool(row.held), rows.job_in(row), row.outcome, row.extraction_id, *row[-3:]
        )
        for row in sorted(found, key=lambda row: (row.run_id, row.id))
        if row.run_id in told
    ]


def letter_ids(conn: Connection, source_id: int, page: bytes, most: int) -> Sequence[int]:
    """The open ones first."""
    query = select(dead_letters.c.id).where(
        dead_letters.c.source_id == source_id, dead_letters.c.page == page
    )
    order = (dead_letters.c.state != "open", dead_letters.c.id)
    return conn.scalars(query.order_by(*order).limit(most)).all()


def records_from(conn: Connection, source_id: int, url: str, most: int) -> list[tuple[str, bytes]]:
    """The table and id of records that the URL has given, removed ones too."""
    query = (
        select(versions.c.table_name, versions.c.record_id)
        .join_from(versions, publications, publications.c.id == versions.c.since)
        .where(versions.c.source_id == source_id, versions.c.url == url)
        .where(publications.c.published_at.is_not(None))
    )
    return [(table, id) for table, id in conn.execute(query.distinct().limit(most))]
