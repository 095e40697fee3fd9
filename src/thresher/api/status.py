"""How sources and their runs stand."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, NeverRun, SourceName
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.summary import Summary
from thresher.model.table import Row
from thresher.queries.gaps import Doubting
from thresher.runtime.lifecycle.source_state import health_of
from thresher.runtime.lifecycle.summaries import aborted_summary, summary_so_far
from thresher.store import runs, sources
from thresher.store.pages import dead_letters, run_counts
from thresher.store.published import views
from thresher.store.reporting import letter_lists
from thresher.store.reporting.letter_lists import Which
from thresher.store.runtime import schedules


def source_names(home: Folder = None) -> list[str]:
    place = Home.find(home)
    if not place.exists:
        return []
    with place.open() as database, database.read() as conn:
        return sources.names(conn)


def status(source: SourceName, home: Folder = None) -> Row:
    try:
        with lookup.stored(source, home) as (database, found), database.read() as conn:
            last, doubts = _summaries(conn, found, 1), Doubting(conn, found).in_all()
            return {
                "source": found.name,
                "health": health_of(conn, found),
                "paused": bool(found.paused),
                "quarantined": found.quarantine is not None,
                "quarantine": found.quarantine,
                "error": schedules.standing(conn, found.id).error,
                "held": [run.id for run in runs.held(conn, found.id)],
                "last_run": last[0].to_dict() if last else None,
                "dead_letters": dead_letters.count_open(conn, found.id),
                "in_doubt": doubts.rows,
                "gaps": list(map(asdict, doubts.gaps)),
                "withheld": letter_lists.count(conn, Which([found.id], "open", "suspect")),
                "views": views.names(conn, found.id),
            }
    except NeverRun:
        return {
            "source": lookup.definition(source, home).name,
            "health": "never_run",
            "paused": False,
            "quarantined": False,
            "quarantine": None,
            "error": None,
            "held": [],
            "last_run": None,
            "dead_letters": 0,
            "in_doubt": 0,
            "gaps": [],
            "withheld": 0,
            "views": {},
        }


def past_runs(source: SourceName, limit: int, home: Folder = None) -> list[Summary]:
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        return _summaries(conn, found, limit)


def urls(source: SourceName, run: int | None = None, home: Folder = None) -> Iterator[Row]:
    """Every URL that a run met, and what became of it. The default is the last run."""
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        ids = [one.id for one in runs.newest_first(conn, found.id) if not one.options.dry_run]
        if run is not None and run not in ids:
            raise UsageError(f"{found.name} has no run {run}. See: thresher runs {found.name}")
        found_urls = run_counts.url_outcomes(conn, run or ids[0]) if ids else iter(())
        if (first := next(found_urls, None)) is None:
            raise UsageError(
                "there are no URLs: it has not run, or gc has dropped that run's jobs."
            )
        yield from chain([first], found_urls)


def summary_of(conn: Connection, name: str, run: runs.StoredRun) -> Summary:
    return (summary_so_far if run.owner and not run.ended else aborted_summary)(conn, name, run)


def _summaries(conn: Connection, source: sources.StoredSource, limit: int) -> list[Summary]:
    return [
        summary_of(conn, source.name, run)
        for run in runs.newest_first(conn, source.id, limit + 1)
        if not run.options.dry_run
    ][:limit]
