"""Jobs: a filtered list, and all that is known of one job."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, Select, exists, func, or_, select, text, union_all

from thresher.model import jsontext, urls
from thresher.model.job import ARCHIVE_HOST, JobKind, archive_host
from thresher.queries import job_scan, run_scope, times
from thresher.queries.filters import PAGE_SIZE, Id, PageSize, ShortText
from thresher.queries.job_scan import IndexRange, Scan
from thresher.queries.run_scope import RunFilter
from thresher.store import rows
from thresher.store.schema import attempts, extractions, hosts, jobs, log, queues, runs, sources
from thresher.store.schema.job_tables import RARE_OUTCOMES, UNUSUAL
from thresher.store.schema.report_tables import IN_HAND

JobState = Literal["pending", "claimed", "running", "success", "failed", "dead"]
JobOutcome = Literal[
    "fetched",
    "not_modified",
    "not_due",
    "from_archive",
    "carried",
    "redirected",
    "gone",
    "disallowed",
    "failed",
    "unarchived",
]

IS_WAITING = jobs.c.due_at.is_not(None)
AWAITS_RETRY = (text(UNUSUAL), jobs.c.outcome.is_(None), jobs.c.state == "failed")

_IDS = select(jobs.c.id)
_ARCHIVE_HOSTS = sorted({archive_host(bytes([first])) for first in range(256)})
_MOST_SHOWN = 100  # of attempts, rejected rows and log lines
_LOG_SLACK_SECONDS = 1  # an attempt is stamped when it commits


class JobFilter(RunFilter):
    """Which jobs to list."""

    state: JobState | None = None
    kind: JobKind | None = None
    outcome: JobOutcome | None = None
    flow: Id | None = None
    host: ShortText | None = None  # without a port, it stands for every port
    url: ShortText | None = None  # text within it, in any case
    after: Id | None = None
    limit: PageSize = PAGE_SIZE


@dataclass(frozen=True)
class Job:
    """One page to fetch or read, in one run."""

    id: int
    state: JobState
    kind: JobKind
    outcome: JobOutcome | None
    url: str
    host: str
    page_kind: str
    source: str
    run: int
    flow: int
    parent: int | None
    attempts: int
    error: str | None
    due_at: datetime | None
    ended_at: datetime | None
    look: bool
    """A second look: a further request for the page, taken as evidence."""


@dataclass(frozen=True)
class Payload:
    """A job's request as it is stored, with each ${VARIABLE} unexpanded."""

    url: str
    method: str
    headers: list[tuple[str, str]]
    form: list[tuple[str, str]] | None
    body: str | None
    context: str | None
    """What led to it, as JSON text: an input's row, a feed's entry or half a record."""
    priority: int
    depth: int
    level: str | None


@dataclass(frozen=True)
class Rejection:
    """Why a row of the page was not valid."""

    reason: str
    field: str | None
    value: str | None


@dataclass(frozen=True)
class JobResult:
    """What a job that has ended gave."""

    outcome: JobOutcome
    status: int | None
    capture: str | None
    verdict: str | None
    rows: int | None
    rejected: int
    rejections: list[Rejection]
    children: int


@dataclass(frozen=True)
class Attempt:
    """One try of a job."""

    at: datetime | None
    outcome: str
    status: int | None
    level: str | None
    credits: int
    errors: list[str]


@dataclass(frozen=True)
class TimedAttempt(Attempt):
    """An attempt with how long it took."""

    seconds: float


@dataclass(frozen=True)
class LogLine:
    """A line of a run's log."""

    at: datetime | None
    message: str


@dataclass(frozen=True)
class JobDetail(Job):
    """A job with its request, its result, its attempts and its part of the run's log."""

    payload: Payload
    result: JobResult | None
    history: list[TimedAttempt]
    log: list[LogLine]
    run_is_live: bool
    flow_is_kept: bool


def list_jobs(conn: Connection, account: str, wanted: JobFilter) -> Scan[Job]:
    """Return a page of the jobs that pass the filter, newest first."""
    job_scan.force_index_scans(conn)
    of_runs, narrow = wanted.run_conditions(), []
    conditions, is_in_scope = [], run_scope.jobs_in_window(account, *of_runs)
    for name in ("state", "kind", "outcome"):
        if value := getattr(wanted, name):
            conditions.append(jobs.c[name] == value)
    if wanted.url:
        conditions.append(url_contains(conn, wanted.url))
    if wanted.flow is not None:
        conditions.append(func.coalesce(jobs.c.flow_id, jobs.c.id) == wanted.flow)
        members = (_IDS.where(column == wanted.flow) for column in (jobs.c.id, jobs.c.flow_id))
        narrow.append(select(union_all(*members).subquery()))
        first = jobs.alias("first")
        its_run = select(first.c.run_id).where(first.c.id == wanted.flow)
        of_runs.append(runs.c.id == its_run.scalar_subquery())
    if host := (wanted.host or "").strip().lower():
        names = _with_ports(conn, host)
        conditions.append(or_(jobs.c.host.in_(names), _is_replayed_from(names)))
        of_runs.append(_may_have_visited(names))
    if wanted.state in ("pending", "failed", "claimed", "running"):
        is_so = IS_WAITING if wanted.state in ("pending", "failed") else text(IN_HAND)
        narrow.append(_IDS.where(is_so))
        has_any = select(1).select_from(jobs).where(jobs.c.run_id == runs.c.id, is_so).limit(1)
        of_runs.append(has_any.correlate(runs).scalar_subquery().is_not(None))
    if of_runs:
        narrow.append(_IDS.where(run_scope.jobs_by_index(conn, *of_runs)))
    ids, page = _IDS.where(*conditions, is_in_scope), (wanted.after, wanted.limit)
    found = job_scan.look_up_few(conn, ids, narrow, *page) or job_scan.scan(
        conn, ids, _index_for(wanted), of_runs, *page
    )
    chosen = select_jobs().where(jobs.c.id.in_(found.items)).order_by(jobs.c.id.desc())
    return Scan(list(map(job_from_row, conn.execute(chosen))), found.next, found.cut_short)


def get_job(conn: Connection, account: str, id: int) -> JobDetail | None:
    """Return all that is known of a job, or None if there is none that the account may see."""
    if (row := find_row(conn, account, id)) is None:
        return None
    job = job_from_row(row)
    newest_first = select(attempts).where(attempts.c.job_id == id).order_by(attempts.c.id.desc())
    tried = list(conn.execute(newest_first.limit(_MOST_SHOWN)))[::-1]
    run_log = conn.execute(select(log).where(log.c.run_id == job.run).order_by(log.c.id))
    lines = [line for line in run_log if _is_about(line, job, tried)]
    return JobDetail(
        **vars(job),
        payload=_payload(row),
        result=_result(conn, row, tried) if row.outcome else None,
        history=[
            TimedAttempt(**vars(_attempt(attempt)), seconds=round(attempt.seconds, 3))
            for attempt in tried
        ],
        log=[LogLine(times.utc(line.at), line.message) for line in lines[-_MOST_SHOWN:]],
        run_is_live=bool(run_scope.live_runs(conn, runs.c.id == job.run)),
        flow_is_kept=find_row(conn, account, job.flow) is not None,
    )


def attempts_of(conn: Connection, job_id: int) -> list[Attempt]:
    """Return every attempt of a job, oldest first."""
    query = select(attempts).where(attempts.c.job_id == job_id).order_by(attempts.c.id)
    return list(map(_attempt, conn.execute(query)))


def find_row(conn: Connection, account: str, id: int) -> Any:
    """Return a job's row with that of its extraction, or None if the account may not see it."""
    query = select_with_extractions().where(jobs.c.id == id, run_scope.jobs_in_window(account))
    return conn.execute(query).first()


def source_names(conn: Connection) -> list[str]:
    """Return the names of the sources that have run, to filter by."""
    has_run = exists().where(runs.c.source_id == sources.c.id) & sources.c.revision.is_not(None)
    return list(conn.scalars(select(sources.c.name).where(has_run).order_by(sources.c.name)))


def select_jobs(*more: Any) -> Select[Any]:
    """Select the rows that `job_from_row` reads, with any further columns."""
    source = select(sources.c.name).join(runs).where(runs.c.id == jobs.c.run_id).correlate(jobs)
    errors = select(attempts.c.errors).where(attempts.c.job_id == jobs.c.id)
    last_errors = errors.order_by(attempts.c.id.desc()).limit(1).scalar_subquery()
    return select(
        jobs, source.scalar_subquery().label("source"), last_errors.label("errors"), *more
    )


def select_with_extractions() -> Select[Any]:
    """Select jobs together with the verdict, rows, rejections and capture of what they read."""
    read = (extractions.c[name] for name in ("verdict", "row_count", "dead", "capture_id"))
    return select_jobs(*read).outerjoin(extractions, extractions.c.id == jobs.c.extraction_id)


def job_from_row(row: Any) -> Job:
    """Make a job from a row of `select_jobs`."""
    return Job(
        id=row.id,
        state=row.state,
        kind=row.kind,
        outcome=row.outcome,
        url=row.url,
        host=urls.host_of(row.url) if urls.is_web(row.url) else "",
        page_kind=row.page_kind,
        source=row.source or "",  # none, if a dry run is being erased
        run=row.run_id,
        flow=row.flow_id or row.id,
        parent=row.parent_id,
        attempts=row.attempts,
        error=jsontext.loads(row.errors)[0] if row.errors else None,
        due_at=times.utc(row.due_at),
        ended_at=times.utc(row.ended_at),
        look=row.look is not None,
    )


def url_contains(conn: Connection, part: str) -> Any:
    """Return the condition that a job's URL holds the text, in any case."""
    if conn.dialect.name == "sqlite":  # whose LIKE knows no case, and whose lower() is slow
        return jobs.c.url.contains(part, autoescape=True)
    return jobs.c.url.icontains(part, autoescape=True)


def _index_for(wanted: JobFilter) -> IndexRange:
    outcome = "failed" if wanted.state == "dead" else wanted.outcome
    if outcome in RARE_OUTCOMES:
        return IndexRange((text(UNUSUAL), jobs.c.outcome == outcome), [jobs.c.outcome])
    return IndexRange(AWAITS_RETRY, [jobs.c.outcome]) if wanted.state == "failed" else IndexRange()


def _with_ports(conn: Connection, host: str) -> list[str]:
    if host.rpartition(":")[2].isdigit():
        return [host]
    ports = select(hosts.c.name).where(hosts.c.name.startswith(f"{host}:", autoescape=True))
    return sorted({f"{host}:80", f"{host}:443", *conn.scalars(ports.limit(100))})


def _is_replayed_from(names: list[str]) -> Any:
    """Match by URL the jobs that read the archive, whose `host` is only a share of the archive."""
    origins = [f"http://{name.removesuffix(':80')}/" for name in names]
    origins += [f"https://{name.removesuffix(':443')}/" for name in names]
    is_there = or_(*(jobs.c.url.startswith(origin, autoescape=True) for origin in origins))
    return jobs.c.host.startswith(ARCHIVE_HOST) & is_there


def _may_have_visited(names: list[str]) -> Any:
    has_queue = exists().where(queues.c.run_id == runs.c.id)
    # gc takes a run's queues, though it leaves the jobs of open letters.
    return has_queue.where(queues.c.host.in_([*names, *_ARCHIVE_HOSTS])) | ~has_queue


def _payload(row: Any) -> Payload:
    request = rows.to_request(row)
    return Payload(
        url=request.url,
        method=request.method,
        headers=list(request.headers),
        form=None if request.form is None else list(request.form),
        body=request.json,
        context=row.context,
        priority=row.priority,
        depth=row.depth,
        level=row.level,
    )


def _result(conn: Connection, row: Any, tried: list[Any]) -> JobResult:
    rejections = [
        Rejection(letter["reason"], letter.get("field"), letter.get("value"))
        for letter in jsontext.loads(row.dead or "[]")
    ]
    # A job that was handed over got its answer before its last attempt, which only read it.
    statuses = [attempt.status for attempt in tried if attempt.status or not row.fetched_as]
    capture = row.capture_id or (tried[-1].capture_id if tried else None)
    children = _IDS.where(jobs.c.flow_id == (row.flow_id or row.id), jobs.c.parent_id == row.id)
    return JobResult(
        outcome=row.outcome,
        status=statuses[-1] if statuses else None,
        capture=capture and capture.hex(),
        verdict=row.verdict,
        rows=row.row_count,
        rejected=len(rejections),
        rejections=rejections[:_MOST_SHOWN],
        children=conn.scalar(select(job_scan.count_up_to(children, job_scan.MOST_COUNTED))) or 0,
    )


def _attempt(row: Any) -> Attempt:
    errors = jsontext.loads(row.errors or "[]")
    at, credits = times.utc(row.ended_at), row.credits or 0
    return Attempt(at, row.outcome, row.status, row.level, credits, errors)


def _is_about(line: Any, job: Job, tried: list[Any]) -> bool:
    """Return True if a line of the run's log names the job's page or host, or came as it ran."""
    if job.url in line.message or (job.host and job.host in line.message):
        return True
    return any(
        attempt.ended_at - attempt.seconds <= line.at <= attempt.ended_at + _LOG_SLACK_SECONDS
        for attempt in tried
    )
