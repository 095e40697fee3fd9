"""Counts of a run's pages, rows, failures and skipped links."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Select, case, exists, func, select

from thresher.model import jsontext, marks
from thresher.model.job import JobMeta
from thresher.model.run import Run
from thresher.model.summary import PageCounts
from thresher.model.table import FILES
from thresher.store.database import stream
from thresher.store.published.history import is_visible_in
from thresher.store.rows import to_request
from thresher.store.schema import (
    NO_LOOK,
    attempts,
    extractions,
    jobs,
    parts,
    published_pages,
    skips,
)


class RowCounts(NamedTuple):
    """How many rows of one table were valid, and how many rejected."""

    valid: int
    rejected: int

    @property
    def rejected_share(self) -> float:
        """The rejected rows as a fraction of all, or 0 if there are none."""
        return self.rejected / max(self.valid + self.rejected, 1)


# A page with several jobs counts once, as the first of these that any of them is.
_OUTCOMES = (
    "pending",
    "failed",
    "disallowed",
    "gone",
    "redirected",
    "fetched",
    "not_modified",
    "not_due",
    "from_archive",
    "carried",
)
_RANK = case({name: rank for rank, name in enumerate(_OUTCOMES)}, value=jobs.c.outcome, else_=0)


def _of_run(run_id: int) -> Any:
    return (jobs.c.run_id == run_id) & NO_LOOK


def pages(conn: Connection, run_id: int) -> PageCounts:
    """Count a run's pages by outcome."""
    by_page = (
        select(func.min(_RANK).label("rank"))
        .where(_of_run(run_id))
        .group_by(jobs.c.page)
        .subquery()
    )
    counts = conn.execute(select(by_page.c.rank, func.count()).group_by(by_page.c.rank))
    return PageCounts(**{_OUTCOMES[rank]: count for rank, count in counts})


def rows(conn: Connection, run_id: int) -> dict[str, RowCounts]:
    """Count the rows that a run read, by table."""
    return _rows(conn, select(jobs.c.extraction_id).where(_of_run(run_id)))


def rows_of_new_readings(conn: Connection, run: Run, publication: int) -> dict[str, RowCounts]:
    """Count, by table, the rows of pages that were due or differ from a publication."""
    return _rows(conn, select(jobs.c.extraction_id).where(*_is_new_reading(run, publication)))


def rows_before(conn: Connection, run: Run, publication: int) -> dict[str, RowCounts]:
    """Count, by table, the rows that those same pages had in that publication."""
    page = published_pages
    same = exists().where(jobs.c.page == page.c.page, *_is_new_reading(run, publication))
    return _rows(
        conn, select(page.c.extraction_id).where(*_was_published(page, run, publication), same)
    )


def _is_new_reading(run: Run, publication: int) -> tuple[Any, ...]:
    """Return the conditions that a page was due, or says what that publication does not."""
    page = published_pages.alias("stood")
    same = (page.c.page == jobs.c.page, page.c.extraction_id == jobs.c.extraction_id)
    is_published = exists().where(*_was_published(page, run, publication), *same).correlate(jobs)
    return _of_run(run.id), (jobs.c.outcome != "not_due") | ~is_published


def _was_published(page: Any, run: Run, publication: int) -> tuple[Any, ...]:
    return page.c.source_id == run.source_id, is_visible_in(page, publication)


def _rows(conn: Connection, read: Select[Any]) -> dict[str, RowCounts]:
    ids = read.subquery()
    query = select(parts.c.table_name, func.count(), func.count(parts.c.data)).select_from(ids)
    query = query.join(parts, parts.c.extraction_id == ids.c.extraction_id)
    found = conn.execute(query.where(parts.c.table_name != FILES.name).group_by(parts.c.table_name))
    own = (row for row in found if not marks.is_mark(row.table_name))
    return {table: RowCounts(valid, total - valid) for table, total, valid in own}


def rejections(conn: Connection, run_id: int, table: str) -> Iterator[tuple[str, str | None, str]]:
    """Yield the URL, field and reason of each row of a table that a run rejected."""
    read = select(extractions.c.url, extractions.c.dead).select_from(jobs)
    query = read.join(extractions, extractions.c.id == jobs.c.extraction_id)
    query = query.where(_of_run(run_id), extractions.c.dead.is_not(None))
    for url, letters in stream(conn, query.order_by(jobs.c.id)):
        for letter in jsontext.loads(letters):
            if letter["stage"] == "validate" and letter.get("table") == table:
                yield url, letter.get("field"), letter["reason"]


def has_failed_start(conn: Connection, run_id: int) -> bool:
    """Return True if a job that no other led to has failed."""
    failed = (_of_run(run_id), jobs.c.outcome == "failed", jobs.c.parent_id.is_(None))
    return bool(conn.scalar(select(exists().where(*failed))))


def pages_without_rows(conn: Connection, run_id: int, kinds: Collection[str], verdict: str) -> int:
    """Count a run's pages of these kinds that had this verdict and no rows."""
    return int(conn.scalar(_without_rows(func.count(), run_id, kinds, verdict)) or 0)


def pages_past_end(conn: Connection, run_id: int, kinds: Collection[str]) -> int:
    """Count the pages without rows that `paginate` led to, and that are in no doubt."""
    query = _without_rows(jobs.c.trail, run_id, kinds, "ok")
    trails = stream(conn, query.where(jobs.c.trail.is_not(None), jobs.c.gap.is_(None)))
    return sum(msgspec.json.decode(trail, type=JobMeta).turned > 0 for (trail,) in trails)


def _without_rows(column: Any, run_id: int, kinds: Collection[str], verdict: str) -> Select[Any]:
    query = select(column).select_from(jobs)
    query = query.join(extractions, extractions.c.id == jobs.c.extraction_id)
    rowless = (extractions.c.row_count == 0, extractions.c.verdict == verdict)
    return query.where(_of_run(run_id), jobs.c.page_kind.in_(kinds), *rowless)


def reasons(conn: Connection, run_id: int) -> Counter[str]:
    """Count the reasons of a run's failed pages and rejected rows."""
    found: Counter[str] = Counter()
    own = _of_run(run_id)
    last = select(attempts.c.errors).where(attempts.c.job_id == jobs.c.id)
    last_errors = last.order_by(attempts.c.id.desc()).limit(1).scalar_subquery()
    for (errors,) in stream(conn, select(last_errors).where(own, jobs.c.outcome == "failed")):
        found[jsontext.loads(errors)[0] if errors else "it failed when it was last fetched"] += 1
    dead = select(extractions.c.dead).join(jobs, jobs.c.extraction_id == extractions.c.id)
    for (letters,) in stream(conn, dead.where(own, extractions.c.dead.is_not(None))):
        found.update(letter["reason"] for letter in jsontext.loads(letters))
    return found


# A link that was too deep on one page may have been followed from another.
_NEVER_FOLLOWED = ~exists().where(
    jobs.c.run_id == skips.c.run_id, jobs.c.page == skips.c.page, NO_LOOK
)


def skipped(conn: Connection, run_id: int) -> dict[str, int]:
    """Count, by reason, the links that a run never followed."""
    query = select(skips.c.reason, func.count()).where(skips.c.run_id == run_id, _NEVER_FOLLOWED)
    return dict(conn.execute(query.group_by(skips.c.reason).order_by(skips.c.reason)).all())


def first_skipped(conn: Connection, run_id: int, reason: str) -> str | None:
    """Return the alphabetically first URL that was skipped for this reason."""
    own = (skips.c.run_id == run_id, skips.c.reason == reason, _NEVER_FOLLOWED)
    url: str | None = conn.scalar(select(func.min(skips.c.url)).where(*own))
    return url


def url_outcomes(conn: Connection, run_id: int) -> Iterator[dict[str, str | None]]:
    """Yield each URL that a run met, and what became of it."""
    own = select(jobs.c.url, jobs.c.request, jobs.c.page_kind, jobs.c.outcome)
    for job in stream(conn, own.where(_of_run(run_id)).order_by(jobs.c.id)):
        outcome = "pending" if job.outcome in (None, "unarchived") else job.outcome
        met = {"url": job.url, "outcome": outcome, "page": job.page_kind, "reason": None}
        yield met | {"request": sent} if (sent := to_request(job).summary()) else met
    left = select(skips.c.url, skips.c.reason).where(skips.c.run_id == run_id, _NEVER_FOLLOWED)
    for url, reason in stream(conn, left.order_by(skips.c.reason, skips.c.url)):
        yield {"url": url, "outcome": "skipped", "page": None, "reason": reason}
