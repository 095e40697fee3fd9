"""Retry, replay, run, publish and roll back as tasks, for a console whose requests cannot wait."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from thresher.api import dead_letters, decisions, rerun, running
from thresher.home import Home
from thresher.model.errors import AlreadyRunning, ThresherError, UsageError
from thresher.model.summary import Summary
from thresher.queries.tasks import Errand
from thresher.runtime import definitions, processes
from thresher.runtime.calls import ProcessCall
from thresher.runtime.dispatcher import Handler, TaskResult, masking_secrets
from thresher.runtime.service import Service
from thresher.source.source import Source
from thresher.store import properties, sources
from thresher.store.pages import dead_letters as letters
from thresher.store.runtime import schedules, tasks
from thresher.store.runtime.tasks import CONSOLE_KINDS, ConsoleKind, Kind, State, Task
from thresher.store.sources import StoredSource

MOST_UNENDED = 20
_LONGEST_OUTCOME = 1500


def start(
    service: Service, source: StoredSource, kind: ConsoleKind, ids: Sequence[int], by: str
) -> Errand:
    """Queue a task for this console to do. A second click returns the task of the first.

    `ids` are those of the dead letters to retry, or of the one run, job or flow that it is about.
    The task holds nothing else, so a request cannot choose what code runs.
    """
    with service.database.write() as conn:
        schedules.lock(conn, source.id)
        unended = tasks.unended(conn, CONSOLE_KINDS)
        for task in unended:
            is_alike = (task.source_id, task.kind) == (source.id, kind)
            if is_alike and tasks.subjects(conn, task) == list(ids):
                return Errand.of(task)
        if len(unended) >= MOST_UNENDED:
            raise ThresherError(
                f"{MOST_UNENDED} errands are under way. Let some of them end first."
            )
        about = {"owner": service.node.owner, "asked_by": by, "title": _title(kind, ids)}
        added = tasks.find(conn, tasks.add(conn, source.id, kind, ids, **about))
    assert added
    service.dispatching.wake()
    return Errand.of(added)


def _title(kind: ConsoleKind, ids: Sequence[int]) -> str:
    if kind == "retry":
        return f"Retry {len(ids):,} dead letters" if ids[1:] else f"Retry dead letter {ids[0]}"
    if kind in ("requeue", "retry_flow"):
        return f"{'Requeue job' if kind == 'requeue' else 'Retry flow'} {ids[0]}"
    if kind in ("replay", "run"):
        return "Replay the archive" if kind == "replay" else "A new run"
    return f"{'Publish' if kind == 'publish' else 'Roll back'} run {ids[0]}"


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
    with suppress(AlreadyRunning):
        if source is None:
            return _decide(home, task.kind, ids[0])
        with masking_secrets(source):
            return _run(home, source, task.kind, ids)
    return None


def _run(home: Home, source: Source, kind: Kind, ids: list[int]) -> TaskResult:
    processes.prepare(may_fork=True)
    if kind in ("requeue", "retry_flow"):
        done = (rerun.job if kind == "requeue" else rerun.flow)(home, source, ids[0])
        return _result(done.summary, done.description, is_whole=done.is_whole)
    if kind == "retry":
        return _retry(home, source, ids)
    if kind == "run":  # afresh, as an interrupted run followed the old links
        summary = running.run(source, resume=False, home=home.folder)
    else:
        summary = running.replay(source, home=home.folder)
    return _result(summary, _describe(summary))


def _definition(conn: Connection, source_id: int) -> Source:
    """Load the source that the scheduler would run, refusing code from the database."""
    stored = sources.by_id(conn, source_id)
    has_workers = properties.get(conn, properties.HAS_WORKERS)
    source = definitions.current(conn, stored, from_file=not has_workers)
    if has_workers and definitions.is_stored_code(source, stored):
        raise UsageError(
            f"{stored.name} has a parser whose file the console lacks, and the console runs no "
            "code from the database. Run the source again, or use the command where its file is."
        )
    return source


def _decide(home: Home, kind: Kind, run: int) -> TaskResult:
    if kind == "publish":
        return _result(summary := decisions.publish(run, home=home.folder), _describe(summary))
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
        left = sum(letter.state != "resolved" for letter in letters.by_id(conn, ids))
    text = f"{len(ids) - left:,} mended, {left:,} still failing."
    return _result(summary, text, is_whole=not left)


def _describe(summary: Summary) -> str:
    counts = (f"{n:,} {name}" for name, n in vars(summary.records).items() if n)
    fate = "It is published. " if summary.published else ""
    withheld = f" Withheld as suspect: {summary.withheld:,}." if summary.withheld else ""
    return f"{fate}Records: {', '.join(counts) or 'none'}.{withheld}"


def _result(summary: Summary, text: str, *, is_whole: bool = True) -> TaskResult:
    state: State = "done" if is_whole and summary.succeeded else "partial"
    held = ["Its run is held, so nothing is published yet."] if summary.held else []
    outcome = " ".join([text, *held, *summary.notes])[:_LONGEST_OUTCOME]
    return TaskResult("failed" if summary.status == "failed" else state, outcome, summary.run)
