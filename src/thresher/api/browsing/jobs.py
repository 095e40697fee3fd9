"""Jobs: a filtered list, and all that is known of one."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from thresher.api import times
from thresher.api.browsing.runs import Line
from thresher.model import jsontext, urls
from thresher.model.job import JobKind
from thresher.store import rows, runs
from thresher.store.database import Database
from thresher.store.reporting import flows, job_lists
from thresher.store.reporting.job_lists import Filter as Filter

State = Literal["pending", "claimed", "running", "success", "failed", "dead"]
Ending = Literal[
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

_MOST_SHOWN = 100  # of attempts, rejected rows and log lines
_LOG_SLACK_SECONDS = 1  # an attempt is stamped when it commits


@dataclass(frozen=True)
class Job:
    id: int
    state: State
    kind: JobKind
    outcome: Ending | None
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
class Jobs:
    items: list[Job]
    next: int | None
    cut_short: bool
    """The search ran out of time at `next`, and older jobs may match."""


@dataclass(frozen=True)
class Payload:
    """As it is stored, with each ${VARIABLE} unexpanded."""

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
    reason: str
    field: str | None
    value: str | None


@dataclass(frozen=True)
class Result:
    outcome: Ending
    status: int | None
    capture: str | None
    verdict: str | None
    rows: int | None
    rejected: int
    rejections: list[Rejection]
    children: int


@dataclass(frozen=True)
class Attempt:
    at: datetime | None
    outcome: str
    status: int | None
    level: str | None
    seconds: float
    credits: int
    errors: list[str]


@dataclass(frozen=True)
class WholeJob(Job):
    payload: Payload
    result: Result | None
    history: list[Attempt]
    log: list[Line]
    run_is_live: bool
    flow_is_kept: bool


def matching(
    database: Database, account: str, wanted: Filter, after: int | None, limit: int
) -> Jobs:
    """Newest first, with ids below `after`."""
    host = wanted.host and wanted.host.strip().lower()
    with database.read() as conn:
        found = job_lists.matching(conn, account, replace(wanted, host=host), after, limit)
    return Jobs([job_in(row) for row in found.rows], found.next, found.cut_short)


def describe(database: Database, account: str, id: int) -> WholeJob | None:
    with database.read() as conn:
        if (row := job_lists.find(conn, account, id)) is None:
            return None
        job, run = job_in(row), runs.find(conn, row.run_id)
        tried = job_lists.attempts_of(conn, id, _MOST_SHOWN)
        lines = [line for line in job_lists.log_of(conn, job.run) if _bears_on(line, job, tried)]
        children = flows.count_children(conn, job.flow, [id], 0, job_lists.MOST_COUNTED)
        flow_is_kept = flows.of_job(conn, account, job.flow) is not None
    return WholeJob(
        **vars(job),
        payload=_payload(row),
        result=_result(row, tried, children.get(id, 0)) if row.outcome else None,
        history=[_attempt(one) for one in tried],
        log=[Line(times.at(line.at), line.message) for line in lines[-_MOST_SHOWN:]],
        run_is_live=bool(run and run.owner),
        flow_is_kept=flow_is_kept,
    )


def source_names(database: Database) -> list[str]:
    with database.read() as conn:
        return job_lists.source_names(conn)


def job_in(row: Any) -> Job:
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
        due_at=times.at(row.due_at),
        ended_at=times.at(row.ended_at),
        look=row.look is not None,
    )


def rejections_in(row: Any) -> list[Rejection]:
    letters = jsontext.loads(row.dead or "[]")
    return [Rejection(one["reason"], one.get("field"), one.get("value")) for one in letters]


def _payload(row: Any) -> Payload:
    request = rows.request_in(row)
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


def _result(row: Any, tried: list[Any], children: int) -> Result:
    rejections = rejections_in(row)
    # One that was handed over got its answer before its last attempt, which only read it.
    statuses = [one.status for one in tried if one.status or not row.fetched_as]
    capture = row.capture_id or (tried[-1].capture_id if tried else None)
    return Result(
        outcome=row.outcome,
        status=statuses[-1] if statuses else None,
        capture=capture and capture.hex(),
        verdict=row.verdict,
        rows=row.row_count,
        rejected=len(rejections),
        rejections=rejections[:_MOST_SHOWN],
        children=children,
    )


def _attempt(row: Any) -> Attempt:
    errors = jsontext.loads(row.errors or "[]")
    about = (row.outcome, row.status, row.level, round(row.seconds, 3), row.credits or 0)
    return Attempt(times.at(row.ended_at), *about, errors)


def _bears_on(line: Any, job: Job, tried: list[Any]) -> bool:
    """A run has one log. A job's lines name its page or host, or came as it was tried."""
    if job.url in line.message or (job.host and job.host in line.message):
        return True
    return any(
        one.ended_at - one.seconds <= line.at <= one.ended_at + _LOG_SLACK_SECONDS for one in tried
    )
