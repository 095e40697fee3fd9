"""Fetch saved URLs as the jobs of an ordinary run, and work out each URL's state from its job.

All the state is in the database, so any number of consoles may do this, and any may die.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection

from thresher.crawl.planner import CrawlPlan, Planner
from thresher.home import Home
from thresher.model import limits
from thresher.model.errors import AlreadyRunning, Away
from thresher.model.reasons import cause_of, is_gone, is_private_address
from thresher.model.request import Request
from thresher.model.run import Options, Run
from thresher.runtime.calls import ProcessCall
from thresher.runtime.dispatcher import Handler, TaskResult, hand_to_fleet
from thresher.runtime.lifecycle.start import Seeds
from thresher.runtime.local_run import Caller, execute
from thresher.runtime.service import Service
from thresher.source.load import load_stored
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.accounts import saved
from thresher.store.accounts.saved import PageJob, SavedUrl
from thresher.store.database import now
from thresher.store.queue import blocklist, host_leases
from thresher.store.runs import StoredRun
from thresher.store.runtime import nodes, schedules, tasks, wakeups
from thresher.store.runtime.tasks import Kind, Task

NOT_ALLOWED = (
    "address guard: the host has a private address. "
    "The operator can allow it: thresher serve --allow-host HOST"
)
_KINDS: list[Kind] = ["save"]
_PAGE_KIND = "page"
_OPTIONS = Options("url")
_REFUSALS = {
    "disallowed": "the site's robots.txt disallows it",
    "gone": "the page is gone",
    "redirected": "its redirects go round in a circle",
}

_POLL_SECONDS = 0.25
_MOST_FAILURES = 3


def source_for(name: str, allowed_hosts: Sequence[str]) -> Source:
    """Make the source that fetches an account's URLs. It holds none of them, so none is trusted."""
    definition = {
        "start": "https://saved.invalid/",  # a source needs one; a run of given URLs skips it
        "hosts": ["*", *allowed_hosts],
        "mode": "append",
        "fetch": {"max_wait": "20s"},  # somebody is waiting
        "pages": {_PAGE_KIND: {}},
    }
    return load_stored(name, json.dumps(definition), {})


class SavedUrls(Handler):
    """Makes a console's service fetch saved URLs: by the workers if any is alive, else itself."""

    kinds = _KINDS

    def __init__(self, service: Service, allowed_hosts: Sequence[str]) -> None:
        self._service, self._database, self._allowed = service, service.database, allowed_hosts
        self._failures: Counter[int] = Counter()  # in a row, by source

    def attach(self) -> None:
        """Add its loop and its handler to the service, before that runs."""
        self._service.dispatcher.handlers.append(self)
        self._service.repeat("saved pages", self._step, _POLL_SECONDS)

    def start(self, task: Task) -> ProcessCall[TaskResult | None] | None:
        """Start a run of all the URLs that the task's account has queued."""
        with self._database.read() as conn:
            at, workers = now(conn), nodes.recent(conn, "worker")
            queued = saved.queued(conn, task.source_id)
        if not queued:  # they were removed meanwhile, and the dispatcher drops the task
            return None
        source, seeds = source_for(task.source, self._allowed), partial(_seed, queued)
        if any(worker.is_alive(at) and "crawl" in worker.kinds for worker in workers):
            hand_to_fleet(self._database, task, source, _OPTIONS, seeds)
            return None
        return ProcessCall(partial(_fetch, self._service.home, source, seeds))

    def report(
        self, task: Task, result: TaskResult | None, error: str | None, backoff: float | None
    ) -> None:
        """Give up the queued URLs once their run has failed several times in a row."""
        failures = self._failures.pop(task.source_id, 0) + 1
        if error and failures < _MOST_FAILURES:
            self._failures[task.source_id] = failures
        elif error:
            with self._database.write() as conn:
                for url in saved.queued(conn, task.source_id):
                    saved.change(conn, url, state="failed", error=error)
            self._service.log.say(f"saved pages: cannot fetch saved URLs: {error}", bad=True)

    def _step(self) -> None:
        with self._database.read() as conn:
            accounts = [sources.by_id(conn, id) for id in saved.sources_with_queued(conn)]
        for stored in accounts:
            with suppress(runs.LostRun):
                self._update(stored.id, stored.name)

    def _update(self, source_id: int, name: str) -> None:
        """Store what the last run did with an account's queued URLs, and get the rest fetched."""
        with self._database.read() as conn:
            # Read first, so that a run cannot begin and end unseen between this and the next.
            has_task = bool(tasks.unended(conn, self.kinds, source_id))
            run = next(iter(runs.newest_first(conn, source_id, 1)), None)
            queued = saved.queued(conn, source_id)
            jobs_by_page = saved.page_jobs(conn, run.id) if run else {}
            changes = {url: _changes(conn, url, run, jobs_by_page) if run else {} for url in queued}
        if any(changes.values()):
            with self._database.write() as conn:
                for url, values in changes.items():
                    if values:
                        saved.change(conn, url, **values)
                saved.restore_displaced(conn, source_id)
        waiting = [url for url in queued if "state" not in changes[url]]
        if run and run.owner:
            if new := [url for url in waiting if url.page not in jobs_by_page]:
                self._add_to_run(source_id, source_for(name, self._allowed), run, new)
        elif waiting and not has_task:
            with self._database.write() as conn:
                schedules.lock(conn, source_id)
                if not tasks.unended(conn, self.kinds, source_id):
                    tasks.add(conn, source_id, "save")
            self._service.dispatching.wake()

    def _add_to_run(
        self, source_id: int, source: Source, run: StoredRun, new: Sequence[SavedUrl]
    ) -> None:
        """Add URLs to the run under way, so that a slow host holds up no other.

        A job that comes too late for that run is in the next.
        """
        if run.revision != source.revision or run.owner is None:
            return
        live = Run(run.id, source_id, run.owner, run.options, run.started_at, run.fresh_since)
        planner, plan = Planner(source, live), CrawlPlan()
        _seed(new, planner, plan)
        with self._database.write() as conn:
            planner.save(conn, plan, runs.renew_lease(conn, live))
            wakeups.send(conn)


def _fetch(home: Home, source: Source, seeds: Seeds) -> None:
    with suppress(AlreadyRunning, Away, runs.LostRun):
        execute(home, source, _OPTIONS, Caller(), seeds)


def _seed(urls: Sequence[SavedUrl], planner: Planner, plan: CrawlPlan) -> None:
    for url in urls:
        plan.add(planner.first_job(Request(url.url), _PAGE_KIND))


def _changes(
    conn: Connection, url: SavedUrl, run: StoredRun, jobs_by_page: Mapping[bytes, PageJob]
) -> dict[str, Any]:
    """Return the columns to change in a saved URL's row, by what this run has done with it."""
    first = job = jobs_by_page.get(page := url.page)
    # A job that ended at a time still to come is from before the clock went back.
    if first is None or (first.outcome and not url.asked_at <= (first.ended_at or 0) <= now(conn)):
        return {}
    if not (first.outcome or run.owner or url.job_id or run.started_at >= url.asked_at):
        return {}  # that job was left over before it was asked for
    for _ in range(2 * limits.REDIRECTS):
        if job is None or job.outcome != "redirected" or job.target_page is None:
            break
        job = jobs_by_page.get(page := job.target_page)
    if job is None:
        error: str | None = "its redirect leads nowhere that can be fetched"
    elif job.outcome is None:
        if not (error := host_leases.given_up(conn, run.id).get(job.host)):
            return {} if url.job_id == first.id else {"job_id": first.id}
    elif job.outcome == "redirected" and run.owner:
        return {}  # a circle, which the run may yet break
    else:
        error = _failure(conn, url.source_id, page, job)
    if error is None:
        return {"state": "saved", "job_id": first.id, "final_page": page}
    return {"state": "failed", "job_id": first.id, "error": _reworded(error)}


def _reworded(reason: str) -> str:
    """Reword a reason for somebody who wrote no source, and so has no `hosts` or `max_wait`."""
    if is_private_address(reason):
        return NOT_ALLOWED
    outcome = _REFUSALS["gone"] if is_gone(reason) else None
    return ": ".join(filter(None, [cause_of(reason), outcome]))


def _failure(conn: Connection, source_id: int, page: bytes, job: PageJob) -> str | None:
    if (outcome := job.outcome) == "failed":
        return saved.failure_of(conn, source_id, page) or "it could not be fetched"
    if outcome == "disallowed" and blocklist.covers(blocklist.names(conn), job.host):
        return "the operator has blocked its host"
    if outcome in _REFUSALS:
        return _REFUSALS[outcome]
    is_archived = saved.is_archived(conn, source_id, page)
    return None if is_archived else "the page says noarchive, so no copy is kept"
