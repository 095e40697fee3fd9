"""An errand's work, in its own process, and how that is told."""

from typing import NamedTuple

from sqlalchemy import Connection

from thresher.api import dead_letters, decisions, running
from thresher.api.errands import redoing
from thresher.home import Home
from thresher.model.errors import AlreadyRunning, UsageError
from thresher.model.summary import Summary
from thresher.runtime import definitions, processes
from thresher.runtime.calls import describe
from thresher.source.source import Source
from thresher.store import properties, sources
from thresher.store.pages import dead_letters as letters
from thresher.store.runtime import errands
from thresher.store.runtime.errands import Kind, State, StoredErrand

_LONGEST_OUTCOME = 1500


class Ending(NamedTuple):
    state: State
    outcome: str
    run: int | None = None


def perform(home: Home, errand: StoredErrand) -> Ending | None:
    """In a process of its own. None if another run of the source got in first."""
    with home.open() as database, database.read() as conn:
        ids = errands.subjects(conn, errand.id)
        extracts = errand.kind not in ("publish", "rollback")
        source = _definition(conn, errand.source_id) if extracts else None
    try:
        if source is None:
            return _decide(home, errand.kind, ids[0])
        processes.prepare(may_fork=True)
        if errand.kind in ("requeue", "retry_flow"):
            again = redoing.job_again if errand.kind == "requeue" else redoing.flow_again
            done = again(home, source, ids[0])
            return _ending(done.summary, done.account, is_whole=done.is_whole)
        if errand.kind == "retry":
            return _retry(home, source, ids)
        if errand.kind == "run":  # afresh, as an interrupted run followed the old links
            summary = running.run(source, resume=False, home=home.folder)
        else:
            summary = running.replay(source, home=home.folder)
        return _ending(summary, _account(summary))
    except AlreadyRunning:
        return None
    except Exception as error:
        said = describe(error)
        return Ending("failed", source.secrets.mask(said) if source else said)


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


def _decide(home: Home, kind: Kind, run: int) -> Ending:
    if kind == "publish":
        return _ending(summary := decisions.publish(run, home=home.folder), _account(summary))
    records = decisions.rollback(run, home=home.folder)["records"]
    counts = ", ".join(f"{n:,} {change}" for change, n in records.items())
    return Ending("done", f"Records: {counts}. The source is now in quarantine.", run)


def _retry(home: Home, source: Source, ids: list[int]) -> Ending:
    summary = dead_letters.retry(source, ids, home=home.folder)
    if summary is None:
        return Ending("failed", "Nothing was tried, as no kind of page fits those URLs any more.")
    with home.open() as database, database.read() as conn:
        left = sum(one.state != "resolved" for one in letters.by_id(conn, ids))
    said = f"{len(ids) - left:,} mended, {left:,} still failing."
    return _ending(summary, said, is_whole=not left)


def _account(summary: Summary) -> str:
    counts = (f"{n:,} {name}" for name, n in vars(summary.records).items() if n)
    fate = "It is published. " if summary.published else ""
    withheld = f" Withheld as suspect: {summary.withheld:,}." if summary.withheld else ""
    return f"{fate}Records: {', '.join(counts) or 'none'}.{withheld}"


def _ending(summary: Summary, said: str, *, is_whole: bool = True) -> Ending:
    state: State = "done" if is_whole and summary.succeeded else "partial"
    held = ["Its run is held, so nothing is published yet."] if summary.held else []
    outcome = " ".join([said, *held, *summary.notes])[:_LONGEST_OUTCOME]
    return Ending("failed" if summary.status == "failed" else state, outcome, summary.run)
