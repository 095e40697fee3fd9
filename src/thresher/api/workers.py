"""Run a fleet's worker, and cancel a source's runs."""

import threading
from collections.abc import Sequence
from typing import NamedTuple, get_args

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.crawl import archive_location
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.job import JobKind
from thresher.runtime.lifecycle import source_state
from thresher.runtime.lifecycle.start import abort_run
from thresher.runtime.periodic_tasks import PeriodicTask
from thresher.runtime.status import ServiceStatus
from thresher.runtime.worker_service import WorkerOptions, WorkerService
from thresher.settings import settings
from thresher.source.values import parse_duration
from thresher.store import runs, sources
from thresher.store.runtime import schedules, tasks
from thresher.store.runtime.tasks import RUN_KINDS

KINDS: tuple[JobKind, ...] = get_args(JobKind)


class Cancelled(NamedTuple):
    """The run that `cancel` stopped, if any, and whether another was queued."""

    source: str
    run: int | None
    was_queued: bool


def worker(
    *,
    kinds: str | Sequence[str] = KINDS,
    allow_parsers: bool = False,
    concurrency: int = 64,
    drain: str | float = 15,
    periodic: Sequence[PeriodicTask] = (),
    stop: threading.Event | None = None,
    status: ServiceStatus | None = None,
    home: Folder = None,
) -> None:
    """Work on queued and scheduled runs until `stop` is set. It logs to `thresher.worker`."""
    if concurrency < 1:
        raise UsageError("--concurrency is the most runs at a time. Give 1 or more.")
    try:
        drain_seconds = parse_duration(drain)
    except ValueError as error:
        raise UsageError(f"--drain: {error}") from None
    options = WorkerOptions(_kinds(kinds), allow_parsers, concurrency, drain_seconds)
    settings.check()
    place = Home.find(home)
    with place.open() as database:
        archive_location.prepare_archive(database, place.archive)
        service = WorkerService(place, database, options, periodic, status)
        with service.running():
            service.wait(stop or threading.Event())


def _kinds(given: str | Sequence[str]) -> tuple[JobKind, ...]:
    words = given.split(",") if isinstance(given, str) else given
    named = {word.strip().lower() for word in words}
    if (named := named - {""}) - set(KINDS) or not named:
        raise UsageError(f"--kinds takes one or more of {', '.join(KINDS)}, with commas between.")
    return tuple(kind for kind in KINDS if kind in named)


def cancel(source: SourceName, *, home: Folder = None) -> Cancelled:
    """Stop a source's run, wherever it is, and drop its queued run. A full run can be resumed."""
    with lookup.stored(source, home) as (database, found), database.write() as conn:
        sources.lock(conn, found.name)
        schedules.lock(conn, found.id)
        for task in (asked := tasks.unended(conn, RUN_KINDS, found.id)):
            tasks.remove(conn, task)
        runs.lock_unended(conn, found.id)
        stopped = None
        for run in runs.unended(conn, found.id):
            if not run.ended and run.summary is None:
                abort_run(conn, found.name, run)
                source_state.announce_health(conn, found.id, stopped := run.id)
        return Cancelled(found.name, stopped, any(task.state == "waiting" for task in asked))
