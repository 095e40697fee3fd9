"""The status of sources, their past runs, and what became of a run's URLs."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, NeverRun, SourceName
from thresher.model.errors import UsageError
from thresher.model.summary import Summary
from thresher.model.table import Row
from thresher.queries import dead_letters, runs
from thresher.queries.dead_letters import LetterFilter
from thresher.queries.sources import get_source
from thresher.store import sources
from thresher.store.pages import run_counts
from thresher.store.published import views
from thresher.store.sources import StoredSource


def status(source: SourceName, home: Folder = None) -> Row:
    """Return a source's health, its last run, and what of it is held, dead or in doubt."""
    try:
        with lookup.reading(source, home) as (conn, stored):
            return _status(conn, stored)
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


def statuses(home: Folder = None) -> list[Row]:
    """Return the status of every source, by name."""
    return lookup.query(
        home, lambda conn: [_status(conn, s) for s in sources.all_defined(conn)], []
    )


def source_names(home: Folder = None) -> list[str]:
    """Return the names of the sources that the home knows."""
    return lookup.query(home, sources.names, [])


def past_runs(source: SourceName, limit: int, home: Folder = None) -> list[Summary]:
    """Return the summaries of a source's latest runs, newest first."""
    with lookup.reading(source, home) as (conn, stored):
        return runs.list_runs(conn, stored, limit).items


def urls(source: SourceName, run: int | None = None, home: Folder = None) -> Iterator[Row]:
    """Yield every URL that a run met, and what became of it. The default is the last run."""
    with lookup.reading(source, home) as (conn, stored):
        if run is None:
            run = next((last.id for last in runs.newest_first(conn, stored.id, 1)), None)
        elif not (found := runs.find(conn, run)) or found.source.id != stored.id:
            raise UsageError(f"{stored.name} has no run {run}. See: thresher runs {stored.name}")
        outcomes = run_counts.url_outcomes(conn, run) if run else iter(())
        if (first := next(outcomes, None)) is None:
            raise UsageError(
                "there are no URLs: it has not run, or gc has dropped that run's jobs."
            )
        yield from chain([first], outcomes)


def _status(conn: Connection, stored: StoredSource) -> Row:
    source, last = get_source(conn, stored), runs.list_runs(conn, stored, 1).items
    return {
        "source": source.name,
        "health": source.health,
        "paused": source.paused,
        "quarantined": source.quarantine is not None,
        "quarantine": source.quarantine,
        "error": source.error,
        "held": [summary.run for summary in source.held],
        "last_run": last[0].to_dict() if last else None,  # even if it is under way
        "dead_letters": source.dead_letters,
        "in_doubt": source.doubts.rows,
        "gaps": list(map(asdict, source.doubts.gaps)),
        "withheld": dead_letters.count(conn, LetterFilter([stored.id], stage="suspect")),
        "views": views.names(conn, stored.id),
    }
