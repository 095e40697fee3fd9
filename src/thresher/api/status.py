"""How sources and their runs stand."""

from collections.abc import Iterator

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, NeverRun, SourceName
from thresher.model.errors import UsageError
from thresher.model.summary import Summary
from thresher.model.table import Row
from thresher.ops.health import health
from thresher.run.beginning import aborted, summary_so_far
from thresher.run.home import Home
from thresher.store import letters, runs, sources, tally, views


def source_names(home: Folder = None) -> list[str]:
    place = Home.find(home)
    if not place.exists:
        return []
    with place.open() as database, database.read() as conn:
        return sources.names(conn)


def status(source: SourceName, home: Folder = None) -> Row:
    try:
        with lookup.stored(source, home) as (database, found), database.read() as conn:
            name, history = found.name, _summaries(conn, found, 10)
            open_letters, sql = letters.count_open(conn, found.id), views.names(conn, found.id)
    except NeverRun:
        name, history, open_letters, sql = lookup.definition(source, home).name, [], 0, {}
    return {
        "source": name,
        "health": health(history),
        "paused": False,
        "quarantined": False,
        "last_run": history[0].to_dict() if history else None,
        "dead_letters": open_letters,
        "views": sql,
    }


def past_runs(source: SourceName, limit: int, home: Folder = None) -> list[Summary]:
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        return _summaries(conn, found, limit)


def urls(source: SourceName, run: int | None = None, home: Folder = None) -> Iterator[Row]:
    """Every URL that a run met, and what became of it. The default is the last run."""
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        ids = [one.id for one in runs.newest_first(conn, found.id) if not one.options.rehearsal]
        if run is not None and run not in ids:
            raise UsageError(f"{found.name} has no run {run}. See: thresher runs {found.name}")
        yield from tally.every_url(conn, run or ids[0])


def _summaries(conn: Connection, source: sources.StoredSource, limit: int) -> list[Summary]:
    return [
        (summary_so_far if run.owner else aborted)(conn, source.name, run)
        for run in runs.newest_first(conn, source.id, limit + 1)
        if not run.options.rehearsal
    ][:limit]
