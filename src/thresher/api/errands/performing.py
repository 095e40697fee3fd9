"""An errand's work, in its own process, and how that is told."""

from functools import partial

from sqlalchemy import Connection

from thresher.api import dead_letters, decisions, running
from thresher.api.errands import redoing
from thresher.home import Home
from thresher.model.errors import AlreadyRunning, UsageError
from thresher.model.summary import Summary
from thresher.runtime import definitions, processes
from thresher.runtime.calls import ProcessCall, describe
from thresher.runtime.dispatcher import Handler, TaskResult
from thresher.source.source import Source
from thresher.store import properties, sources
from thresher.store.pages import dead_letters as letters
from thresher.store.runtime import tasks
from thresher.store.runtime.tasks import CONSOLE_KINDS, Kind, State, Task

_LONGEST_OUTCOME = 1500


class ConsoleTasks(Handler):
    """Does each console task in a process, by the same call as the command for it."""

    kinds = CONSOLE_KINDS

    def __init__(self, home: Home) -> None:
        self._home = home

    def start(self, task: Task) -> ProcessCall[TaskResult | None]:
        """Start the task's process."""
        return ProcessCall(partial(_perform, self._home, task))


def _perform(home: Home, task: Task) -> TaskResult | None:
    """Do a task in this process. Return None if another run of the source got in first."""
    with home.open() as database, database.read() as conn:
        ids = tasks.subjects(conn, task)
        extracts = task.kind not in ("publish", "rollback")
        source = _definition(conn, task.source_id) if extracts else None
    try:
        if source is None:
            return _decide(home, task.kind, ids[0])
        processes.prepare(may_fork=True)
        if task.kind in ("requeue", "retry_flow"):
            again = redoing.job_again if task.kind == "requeue" else redoing.flow_again
            done = again(home, source, ids[0])
            return _result(done.summary, done.account, is_whole=done.is_whole)
        if task.kind == "retry":
            return _retry(home, source, ids)
        if task.kind == "run":  # afresh, as an interrupted run followed the old links
            summary = running.run(source, resume=False, home=home.folder)
        else:
            summary = running.replay(source, home=home.folder)
        return _result(summary, _account(summary))
    except AlreadyRunning:
        return None
    except Exception as error:
        said = describe(error)
        return TaskResult("failed", source.secrets.mask(said) if source else said)


def _definition(conn: Connection, source_id: int) -> Source:
    """What the scheduler would run."""
    stored, has_workers = (
        sources.by_id(conn, source_id),
        properties.get(conn, properties.HAS_WORKERS),
    )
    source = definitions.current(conn, stored, from_file=not has_workers)
    if has_workers and definitions.is_stored_code(source, stored):
        raise UsageError(
            f"{stored.name} has a parser whose file the console lacks, and the console runs no "
            "code from the database. Run the source again, or use the command where its file is."
        )
    return source


def _decide(home: Home, kind: Kind, run: int) -> TaskResult:
    if kind == "publish":
        return _result(summary := decisions.publish(run, home=home.folder), _account(summary))
    records = decisions.rollback(run, home=home.folder)["records"]
    counts = ", ".join(f"{n:,} {change}" for change, n in records.items())
    return TaskResult("done", f"Records: {counts}. The source is now in quarantine.", run)


def _retry(home: Home, source: Source, ids: list[int]) -> TaskResult:
    summary = dead_letters.retry(source, ids, home=home.folder)
    if summary is None:
        return TaskResult(
            "failed", "Nothing was tried, as no kind of page fits those URLs any more."
        )
    with home.open() as database, database.read() as conn:
        left = sum(one.state != "resolved" for one in letters.by_id(conn, ids))
    said = f"{len(ids) - left:,} mended, {left:,} still failing."
    return _result(summary, said, is_whole=not left)


def _account(summary: Summary) -> str:
    counts = (f"{n:,} {name}" for name, n in vars(summary.records).items() if n)
    fate = "It is published. " if summary.published else ""
    withheld = f" Withheld as suspect: {summary.withheld:,}." if summary.withheld else ""
    return f"{fate}Records: {', '.join(counts) or 'none'}.{withheld}"


def _result(summary: Summary, said: str, *, is_whole: bool = True) -> TaskResult:
    state: State = "done" if is_whole and summary.succeeded else "partial"
    held = ["Its run is held, so nothing is published yet."] if summary.held else []
    outcome = " ".join([said, *held, *summary.notes])[:_LONGEST_OUTCOME]
    return TaskResult("failed" if summary.status == "failed" else state, outcome, summary.run)
