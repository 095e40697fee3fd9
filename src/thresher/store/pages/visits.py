"""A run's jobs beside what was last published of their pages, for the review of its coverage."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Select, bindparam, exists, func, select, update

from thresher.model import marks
from thresher.model.coverage import Cause, Gap
from thresher.model.extraction import Flaw, Paging, Reading, Verdict
from thresher.model.job import Job, NewJob, Outcome
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches, execute_many, stream
from thresher.store.published.extractions import capture_of
from thresher.store.published.history import _IS_PUBLISHABLE, is_published
from thresher.store.schema import NO_LOOK, captures, extractions, jobs, parts, published_pages

Key = tuple[bytes, str, bytes]  # a page, its kind and its context


class Visit(msgspec.Struct, frozen=True, eq=False):
    """A job with its outcome, and an outline of what it read."""

    job: Job
    outcome: Outcome | None
    gap: Cause | None
    gap_detail: str
    target: Key | None  # of a redirect
    extraction_id: bytes | None
    verdict: Verdict | None
    status: int | None
    rows: int
    paging: Paging | None
    flaw: Flaw | None
    fingerprint: bytes | None

    @property
    def url(self) -> str:
        """The URL that its job asked for."""
        return self.job.request.url

    def as_gap(self, cause: Cause, detail: str = "") -> Gap:
        """Return a gap on this visit's page."""
        return Gap(cause, self.url, self.job.page, self.job.id, detail)


class Published(NamedTuple):
    """One extraction that the last publication stands on."""

    id: bytes
    page: bytes
    page_kind: str
    context_id: bytes
    is_look: bool | None
    url: str
    verdict: Verdict
    rows: int
    has_links: bool
    has_paging: bool
    flaw: str | None
    fingerprint: bytes | None
    run_id: int

    @property
    def key(self) -> Key:
        """The key of the job that would read the same page in the same way."""
        return self.page, self.page_kind, self.context_id


def key_of(job: NewJob) -> Key:
    """Return what identifies a job within its run."""
    return job.page, job.page_kind, job.context_id


_OUTLINE = ("verdict", "status", "row_count", "paging", "flaw", "fingerprint")
_VISITS = (
    select(jobs, *(extractions.c[name] for name in _OUTLINE))
    .outerjoin(extractions, extractions.c.id == jobs.c.extraction_id)
    .where(jobs.c.run_id == bindparam("run"))
)
_BY_ID = _VISITS.where(jobs.c.id == bindparam("the_id"))
_BY_KEY = _VISITS.where(
    *(jobs.c[name] == bindparam(f"the_{name}") for name in ("page", "page_kind", "context_id"))
)
_old = published_pages
_PUBLISHED = (
    select(_old.c.extraction_id, _old.c.page, _old.c.page_kind, _old.c.context_id, _old.c.is_look)
    .add_columns(extractions.c.url, extractions.c.verdict, extractions.c.row_count)
    .add_columns(extractions.c.links.is_not(None), extractions.c.paging.is_not(None))
    .add_columns(extractions.c.flaw, extractions.c.fingerprint, extractions.c.run_id)
    .join_from(_old, extractions, extractions.c.id == _old.c.extraction_id)
    .where(_old.c.source_id == bindparam("source"), _old.c.until.is_(None))
)
_OF_PAGE = _PUBLISHED.where(_old.c.page == bindparam("the_page")).order_by(_old.c.since.desc())
_READING = select(*rows.READING_COLUMNS).where(extractions.c.id == bindparam("id"))
_IS_OF_THE_TABLE = parts.c.table_name.in_([bindparam("of_table"), bindparam("or_dropped")])
_RECORD_IDS = (
    select(parts.c.record_id)
    .where(parts.c.extraction_id == bindparam("id"), _IS_OF_THE_TABLE)
    .order_by(parts.c.number)
)


def _visit(row: Any) -> Visit:
    return Visit(
        rows.to_job(row),
        row.outcome,
        row.gap and Cause(row.gap),
        row.gap_detail or "",
        row.target_page and (row.target_page, row.target_kind, row.context_id),
        row.extraction_id,
        row.verdict,
        row.status,
        row.row_count or 0,
        rows.to_paging(row.paging),
        rows.to_flaw(row.flaw),
        row.fingerprint,
    )


def _where(conn: Connection, run_id: int, *conditions: Any) -> Iterator[Visit]:
    query = _VISITS.where(*conditions).order_by(jobs.c.id).params(run=run_id)
    return map(_visit, stream(conn, query))


def by_key(conn: Connection, run_id: int, key: Key) -> Visit | None:
    """Return the run's visit with this key, or None."""
    named = dict(zip(("the_page", "the_page_kind", "the_context_id"), key, strict=True))
    row = conn.execute(_BY_KEY, {"run": run_id, **named}).first()
    return _visit(row) if row else None


def by_id(conn: Connection, run_id: int, id: int) -> Visit:
    """Return the visit of one of the run's jobs."""
    return _visit(conn.execute(_BY_ID, {"run": run_id, "the_id": id}).one())


def of_page(conn: Connection, run_id: int, page: bytes) -> list[Visit]:
    """Return the run's visits to a page, one for each kind and context, without looks."""
    return list(_where(conn, run_id, jobs.c.page == page, NO_LOOK))


def _of_kinds(run_id: int, kinds: Collection[str]) -> Select[Any]:
    query = _VISITS.where(jobs.c.page_kind.in_(kinds), NO_LOOK)
    return query.order_by(jobs.c.id).params(run=run_id)


def of_kinds(
    conn: Connection, run_id: int, kinds: Collection[str], most: int | None = None
) -> Iterator[Visit]:
    """Yield the run's visits to pages of these kinds, without looks."""
    return map(_visit, stream(conn, _of_kinds(run_id, kinds).limit(most)) if kinds else ())


def with_readings(
    conn: Connection, run_id: int, kinds: Collection[str]
) -> Iterator[tuple[Visit, Reading | None]]:
    """Yield the visits that `of_kinds` does, each with what it read."""
    query = _of_kinds(run_id, kinds).add_columns(*rows.READING_COLUMNS)
    for row in stream(conn, query, at_a_time=50) if kinds else ():  # links may be many
        yield _visit(row), rows.to_reading(row)


def first(conn: Connection, run_id: int) -> Visit:
    """Return the visit of the run's first job."""
    return _visit(conn.execute(_VISITS.order_by(jobs.c.id).limit(1), {"run": run_id}).one())


def first_by_host_and_level(
    conn: Connection, run_id: int, kinds: Collection[str]
) -> list[tuple[Visit, str]]:
    """Return, for each host and level, the first visit to give rows or links."""
    query = select(func.min(jobs.c.id), captures.c.level).select_from(jobs)
    query = query.join(extractions, extractions.c.id == jobs.c.extraction_id)
    query = query.outerjoin(captures, captures.c.id == extractions.c.capture_id)
    gave = (extractions.c.row_count > 0) | extractions.c.links.is_not(None)
    query = query.where(jobs.c.run_id == run_id, jobs.c.page_kind.in_(list(kinds)), NO_LOOK, gave)
    query = query.where(extractions.c.verdict == "ok").group_by(jobs.c.host, captures.c.level)
    found = conn.execute(query.order_by(func.min(jobs.c.id))).all()
    return [(by_id(conn, run_id, id), level or "http") for id, level in found]


def children(conn: Connection, run_id: int, job: Job) -> list[Visit]:
    """Return the visits of the jobs that this job led to, without looks."""
    own = (jobs.c.flow_id == (job.flow or job.id), jobs.c.parent_id == job.id)
    return list(_where(conn, run_id, *own, NO_LOOK))


def readers(conn: Connection, run_id: int, extraction_ids: Collection[bytes]) -> dict[bytes, Job]:
    """Return the run's jobs that read these extractions."""
    own = (jobs.c.extraction_id.in_(some) for some in batches(extraction_ids))
    found = (visit for condition in own for visit in _where(conn, run_id, condition))
    return {visit.extraction_id: visit.job for visit in found if visit.extraction_id}


def looks(conn: Connection, run_id: int) -> list[Visit]:
    """Return the run's looks: its further requests for pages, made as evidence."""
    return list(_where(conn, run_id, ~NO_LOOK))


def unusual(conn: Connection, run_id: int) -> list[Visit]:
    """Return the visits that have a gap or a flaw, are gone, or were fetched again or recalled."""
    has_flaw = extractions.c.flaw.is_not(None) & ~extractions.c.flaw.startswith(f'["{Cause.CUT}"')
    is_marked = jobs.c.trail.contains('"again"') | jobs.c.trail.contains('"recalled"')
    is_odd = jobs.c.gap.is_not(None) | (jobs.c.outcome == "gone") | has_flaw | is_marked
    ended = jobs.c.outcome.is_not(None) & (jobs.c.outcome != "unarchived")
    return list(_where(conn, run_id, NO_LOOK, ended, is_odd))


def open_ended(conn: Connection, run_id: int) -> Iterator[Visit]:
    """Yield the visits whose flaw says where their body stops, as an unframed body's does."""
    flaw, cut = extractions.c.flaw, f'["{Cause.CUT}","'
    return _where(conn, run_id, NO_LOOK, flaw.startswith(cut), ~flaw.startswith(f'{cut}"'))


def first_pending(conn: Connection, run_id: int) -> Visit | None:
    """Return the first visit that has not been done, or None."""
    is_pending = jobs.c.outcome.is_(None) | (jobs.c.outcome == "unarchived")
    query = _VISITS.where(NO_LOOK, is_pending).order_by(jobs.c.id).limit(1)
    row = conn.execute(query, {"run": run_id}).first()
    return _visit(row) if row else None


def shared_fingerprints(conn: Connection, run_id: int) -> dict[bytes, tuple[int, int]]:
    """Return each fingerprint that several pages have, with their first and last job."""
    query = select(extractions.c.fingerprint, func.min(jobs.c.id), func.max(jobs.c.id))
    query = query.join_from(jobs, extractions, extractions.c.id == jobs.c.extraction_id)
    query = query.where(jobs.c.run_id == run_id, NO_LOOK, extractions.c.fingerprint.is_not(None))
    shared = query.group_by(extractions.c.fingerprint).having(func.count() > 1)
    return {fingerprint: (first, last) for fingerprint, first, last in conn.execute(shared)}


def urls_with_rows(conn: Connection, run_id: int) -> Iterator[tuple[str, bytes]]:
    """Yield the URL and the extraction of each of the run's pages that gave rows."""
    query = select(jobs.c.url, jobs.c.extraction_id)
    query = query.join_from(jobs, extractions, extractions.c.id == jobs.c.extraction_id)
    return stream(conn, query.where(jobs.c.run_id == run_id, NO_LOOK, extractions.c.row_count > 0))


def sizes(conn: Connection, run_id: int) -> dict[str, tuple[int, int]]:
    """Return, by kind, how many pages links led to, and how many rows those had."""
    query = select(jobs.c.page_kind, func.count(), func.sum(extractions.c.row_count))
    query = query.join_from(jobs, extractions, extractions.c.id == jobs.c.extraction_id)
    query = query.where(jobs.c.run_id == run_id, NO_LOOK, jobs.c.parent_id.is_not(None))
    found = conn.execute(query.group_by(jobs.c.page_kind))
    return {kind: (pages, int(rows)) for kind, pages, rows in found}


def spared_hosts(conn: Connection, run_id: int, outcome: Outcome) -> list[str]:
    """Return the hosts that have pages which were spared a whole fetch with this outcome."""
    return list(conn.scalars(select(jobs.c.host).where(*_spared(run_id, outcome)).distinct()))


def spared(conn: Connection, run_id: int, outcome: Outcome, host: str) -> Iterator[Visit]:
    """Yield a host's visits that a validator, or else a `lastmod`, spared a whole fetch."""
    return _where(conn, run_id, *_spared(run_id, outcome), jobs.c.host == host)


def sample_of_spared(
    conn: Connection, run_id: int, outcome: Outcome, host: str, pivot: bytes, most: int
) -> list[Visit]:
    """Return a sample of `spared` that includes a page with links, if there is room.

    It takes the pages whose ids follow the pivot, which is as good as at random.
    """
    query = _VISITS.where(*_spared(run_id, outcome), jobs.c.host == host)
    query = query.where(extractions.c.fingerprint.is_not(None))
    query = query.order_by(jobs.c.page < pivot, jobs.c.page)
    leading = query.where(extractions.c.links.is_not(None)).limit(int(most > 1))
    found = [
        row for part in (leading, query.limit(most)) for row in conn.execute(part, {"run": run_id})
    ]
    return [*{row.page: _visit(row) for row in found}.values()][:most]


def _spared(run_id: int, outcome: Outcome) -> tuple[Any, ...]:
    is_read = (jobs.c.kind == "crawl", jobs.c.extraction_id.is_not(None), NO_LOOK)
    by_lastmod = [jobs.c.trail.contains('"lastmod"')] if outcome == "not_due" else []
    return jobs.c.run_id == run_id, jobs.c.outcome == outcome, *is_read, *by_lastmod


def mark_gaps(conn: Connection, gaps: Collection[Gap]) -> None:
    """Store each gap on its job."""
    found = [{"the_job": gap.job, "gap": gap.cause, "gap_detail": gap.detail} for gap in gaps]
    execute_many(conn, update(jobs).where(jobs.c.id == bindparam("the_job")), found)


def reading(conn: Connection, id: bytes) -> Reading:
    """Return a stored extraction, without its parts."""
    found = rows.to_reading(conn.execute(_READING, {"id": id}).one())
    assert found
    return found


def parts_of(conn: Connection, id: bytes, table: str) -> list[Any]:
    """Return an extraction's valid rows of one table, in the order of the page."""
    query = _RECORD_IDS.add_columns(parts.c.key, parts.c.data).where(parts.c.data.is_not(None))
    return list(conn.execute(query, _table_of(id, table)))


def records_in(conn: Connection, id: bytes) -> set[tuple[str, bytes]]:
    """Return the table and id of each record that an extraction has a part of."""
    query = select(parts.c.table_name, parts.c.record_id).where(parts.c.extraction_id == id)
    return {(table, record) for table, record in conn.execute(query)}


def record_ids(conn: Connection, id: bytes, table: str) -> list[bytes | None]:
    """Return an extraction's record ids in page order, with None for an unreadable key.

    Rows that a `transform` dropped are among them, as the site's list has those too.
    """
    return list(conn.scalars(_RECORD_IDS, _table_of(id, table)))


def _table_of(id: bytes, table: str) -> dict[str, object]:
    return {"id": id, "of_table": table, "or_dropped": marks.dropped(table)}


def from_the_archive(conn: Connection, look: NewJob, extraction_id: bytes) -> NewJob | None:
    """Return a look that reads an earlier extraction's capture in place of a request."""
    capture = capture_of(conn, extraction_id)
    if capture is None:
        return None
    kept = None if capture.record else reading(conn, extraction_id)
    kept = kept and msgspec.structs.replace(kept, links=tuple(kept.links))
    meta = msgspec.structs.replace(look.meta, capture=capture, reading=kept)
    return msgspec.structs.replace(look, kind="scrape", meta=meta)


def published(conn: Connection, source_id: int, page: bytes) -> list[Published]:
    """Return the extractions that are published for a page, newest first."""
    found = conn.execute(_OF_PAGE, {"source": source_id, "the_page": page})
    return list(map(Published._make, found))


def _is_superseded(run: Run, *, unreached_too: bool) -> list[Any]:
    same_page = (jobs.c.run_id == run.id, jobs.c.page == _old.c.page)
    stays = exists().where(
        *same_page, _IS_PUBLISHABLE, jobs.c.extraction_id == _old.c.extraction_id
    )
    return [~stays, *([] if unreached_too else [exists().where(*same_page)])]


def superseded(
    conn: Connection, run: Run, kinds: Collection[str], *, unreached_too: bool
) -> Iterator[tuple[Published, int | None]]:
    """Yield the published extractions that the run replaces, each with its new job, if any."""
    same_context = (jobs.c.context_id == _old.c.context_id) | _old.c.is_look.is_not(None)
    job = select(func.min(jobs.c.id)).where(
        jobs.c.run_id == run.id,
        jobs.c.page == _old.c.page,
        (jobs.c.page_kind == _old.c.page_kind) | _old.c.page_kind.not_in(kinds),  # it is renamed
        same_context,
        NO_LOOK,
    )
    query = _PUBLISHED.add_columns(job.scalar_subquery())
    query = query.where(*_is_superseded(run, unreached_too=unreached_too)).params(
        source=run.source_id
    )
    return ((Published._make(row[:-1]), row[-1]) for row in stream(conn, query))


def lost_records(conn: Connection, run: Run, *, unreached_too: bool) -> Iterator[Any]:
    """Yield the extraction, table and id of each superseded part whose record the run lacks."""
    record = (parts.c.table_name, parts.c.record_id)
    leaving = select(*record).join_from(_old, parts, parts.c.extraction_id == _old.c.extraction_id)
    leaving = leaving.where(
        is_published(run.source_id, _old.c.page), parts.c.record_id.is_not(None)
    )
    leaving = leaving.where(~parts.c.table_name.contains(marks.SEPARATOR))
    leaving = leaving.where(*_is_superseded(run, unreached_too=unreached_too))
    if conn.execute(leaving.limit(1)).first() is None:
        return
    read = select(*record).join_from(jobs, parts, parts.c.extraction_id == jobs.c.extraction_id)
    lost = leaving.except_(read.where(jobs.c.run_id == run.id, _IS_PUBLISHABLE))
    if ids := {(table, id) for table, id in stream(conn, lost)}:
        for table, id, extraction in stream(conn, leaving.add_columns(parts.c.extraction_id)):
            if (table, id) in ids:
                yield extraction, table, id
