"""Runs: a source's list of them, and one run with its log. Dry runs are never shown."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.model.errors import ThresherError
from thresher.model.limits import LARGEST_ID
from thresher.model.summary import Summary
from thresher.publish.clean_table import StagedTable, choose_table
from thresher.queries import times
from thresher.queries.filters import Page
from thresher.queries.jobs import LogLine
from thresher.runtime.lifecycle.summaries import aborted_summary, summary_so_far
from thresher.source.load import load_stored
from thresher.store import run_log, runs, sources
from thresher.store.database import Database
from thresher.store.published import changes
from thresher.store.runs import StoredRun
from thresher.store.sources import StoredSource


class SourceRun(NamedTuple):
    """A run and its source."""

    source: StoredSource
    run: StoredRun


@dataclass(frozen=True)
class RunDetail:
    """A run's summary and its log."""

    summary: Summary
    log: list[LogLine]
    is_current: bool
    """Whether the table stands as this run left it, so that it can be rolled back."""


def find(conn: Connection, run_id: int) -> SourceRun | None:
    """Return a run with its source, unless it is a dry run or fetches someone's saved pages."""
    source_id = runs.source_of(conn, run_id) if 0 < run_id <= LARGEST_ID else None
    if source_id is None or (run := runs.find(conn, run_id)) is None or run.options.dry_run:
        return None
    source = sources.by_id(conn, source_id)
    return SourceRun(source, run) if source.revision else None


def newest_first(
    conn: Connection, source_id: int, limit: int, before: int | None = None
) -> list[StoredRun]:
    """Return up to `limit` of a source's runs, with ids below `before`. Dry runs do not count."""
    found: list[StoredRun] = []
    while missing := limit - len(found):
        batch = runs.newest_first(conn, source_id, missing, before=before)
        found += [run for run in batch if not run.options.dry_run]
        if len(batch) < missing:
            break
        before = batch[-1].id
    return found


def list_runs(
    conn: Connection, source: StoredSource, limit: int, before: int | None = None
) -> Page[Summary, int]:
    """Return the summaries of a page of a source's runs, newest first."""
    found = newest_first(conn, source.id, limit + 1, before)
    onward = found[limit - 1].id if found[limit:] else None
    return Page([_summary(conn, source, run) for run in found[:limit]], onward)


def get_run(conn: Connection, source: StoredSource, run: StoredRun) -> RunDetail:
    """Return a run's summary, so far if it has not ended, and its log."""
    log = [LogLine(times.utc(at), message) for at, message in run_log.lines(conn, run.id)]
    current = changes.publication(conn, source.id, source.publication)
    is_current = current is not None and current.run_id == run.id and not current.undoes
    return RunDetail(_summary(conn, source, run), log, is_current)


def require_held(run: StoredRun) -> Summary:
    """Return the summary of a held run. Raise ThresherError for any other run."""
    if not (run.summary and run.summary.held):
        raise ThresherError(f"run {run.id} is not held, so there is nothing to decide.")
    return run.summary


def staged_table(
    database: Database,
    source: StoredSource,
    run: StoredRun,
    table: str | None,
    *,
    provenance: bool = False,
    default_to_first: bool = False,
) -> StagedTable:
    """Return the valid rows that a run has read and not published, as a table to export."""
    with database.read() as conn:
        tables = load_stored(source.name, *sources.revision(conn, run.revision)).tables
    if default_to_first:
        table = table or next(iter(tables), None)
    shape = choose_table(source.name, tables, table)
    return StagedTable(database, source, shape, provenance, run.id)


def _summary(conn: Connection, source: StoredSource, run: StoredRun) -> Summary:
    is_live = run.owner and not run.ended
    return (summary_so_far if is_live else aborted_summary)(conn, source.name, run)
