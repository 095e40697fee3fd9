"""From saved URLs to the jobs of an ordinary run, and from those jobs to each URL's state.

All that it knows is in the database, so any number of consoles may do this, and any may die.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection

from thresher.crawl.planner import CrawlPlan, Planner
from thresher.home import Home
from thresher.model import limits
from thresher.model.errors import AlreadyRunning, Away, ThresherError
from thresher.model.reasons import is_private_address
from thresher.model.request import Request
from thresher.model.run import Options, Run
from thresher.runtime.calls import ProcessCall
from thresher.runtime.lifecycle.start import start_run
from thresher.runtime.local_run import Caller, execute
from thresher.source.load import load_stored
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.accounts import saved, saved_copies
from thresher.store.accounts.saved import Saved, Step
from thresher.store.database import Database, now
from thresher.store.queue import blocklist, host_leases
from thresher.store.runs import StoredRun
from thresher.store.runtime import nodes, shared_runs, wakeups

NOT_ALLOWED = (
    "address guard: the host has a private address. "
    "The operator can allow it: thresher serve --allow-host HOST"
)
_KIND = "page"
_OPTIONS = Options("url")
_REFUSALS = {
    "disallowed": "the site's robots.txt disallows it",
    "gone": "the page is gone",
    "redirected": "its redirects go round in a circle",
}
_PAST_PATIENCE = re.compile(r": [\d,]+ s more would pass fetch\.max_wait.*")
_MOST_PROCESSES = 4
_DEATHS = 3  # in a row, before the URLs of that run are given up


def source_for(name: str, allowed_hosts: Sequence[str]) -> Source:
    """No URL is in its text, so none is trusted, and nothing in one is expanded."""
    definition = {
        "start": "https://saved.invalid/",  # a source needs one; a run of given URLs skips it
        "hosts": ["*", *allowed_hosts],
        "mode": "append",
        "fetch": {"max_wait": "20s"},  # somebody is waiting
        "pages": {_KIND: {}},
    }
    return load_stored(name, json.dumps(definition), {})


def fetch(home: Home, name: str, allowed_hosts: Sequence[str]) -> None:
    """The queued URLs, in a run of this process's own."""
    with suppress(AlreadyRunning, Away, runs.LostRun):
        with home.open() as database, database.read() as conn:
            stored = sources.find(conn, name)
            waiting = saved.queued(conn, stored.id) if stored else []
        if waiting:
            source = source_for(name, allowed_hosts)
            execute(home, source, _OPTIONS, Caller(), partial(_seed, waiting))


def _seed(waiting: Sequence[Saved], planner: Planner, plan: CrawlPlan) -> None:
    for one in waiting:
        plan.add(planner.first_job(Request(one.url), _KIND))


class Saver:
    def __init__(self, home: Home, database: Database, allowed_hosts: Sequence[str]) -> None:
        self._home, self._database, self._allowed = home, database, tuple(allowed_hosts)
        self._children: dict[int, ProcessCall[None]] = {}  # by source
        self._deaths: dict[int, int] = {}

    def step(self) -> None:
        """It never waits for a run."""
        self._collect()
        with self._database.read() as conn:
            wanted = [sources.by_id(conn, id) for id in saved.sources_with_queued(conn)]
        for stored in wanted:
            with suppress(AlreadyRunning, runs.LostRun):
                self._serve(stored.id, stored.name)

    @property
    def children(self) -> list[ProcessCall[None]]:
        return list(self._children.values())

    def _collect(self) -> None:
        for source_id, child in list(self._children.items()):
            if (outcome := child.outcome()) is None:
                continue
            del self._children[source_id]
            deaths = self._deaths.pop(source_id, 0) + 1
            if outcome[1] and deaths < _DEATHS:
                self._deaths[source_id] = deaths
            elif outcome[1]:
                with self._database.write() as conn:
                    for one in saved.queued(conn, source_id):
                        saved.change(conn, one, state="failed", error=outcome[1])
                raise ThresherError(f"cannot fetch saved URLs: {outcome[1]}")

    def _serve(self, source_id: int, name: str) -> None:
        with self._database.read() as conn:
            run = next(iter(runs.newest_first(conn, source_id, 1)), None)
            queued = saved.queued(conn, source_id)
            steps = saved.steps(conn, run.id) if run else {}
            news = {one: _news(conn, one, run, steps) if run else {} for one in queued}
        if any(news.values()):
            with self._database.write() as conn:
                for one, values in news.items():
                    if values:
                        saved.change(conn, one, **values)
                saved_copies.restore_displaced(conn, source_id)
        waiting = [one for one in queued if "state" not in news[one]]
        if run and run.owner:
            if new := [one for one in waiting if one.page not in steps]:
                self._join(source_id, source_for(name, self._allowed), run, new)
        elif waiting and source_id not in self._children:
            self._begin(source_id, name, waiting)

    def _join(self, source_id: int, source: Source, run: StoredRun, new: Sequence[Saved]) -> None:
        """So that a slow host holds up no other. A job that comes too late is in the next run."""
        if run.revision != source.revision or run.owner is None:
            return
        live = Run(run.id, source_id, run.owner, run.options, run.started_at, run.fresh_since)
        planner, plan = Planner(source, live), CrawlPlan()
        _seed(new, planner, plan)
        with self._database.write() as conn:
            planner.save(conn, plan, runs.hold(conn, live))
            wakeups.send(conn)

    def _begin(self, source_id: int, name: str, waiting: Sequence[Saved]) -> None:
        with self._database.read() as conn:
            at, known = now(conn), nodes.every_one(conn)
        if any(one.is_alive(at) and "crawl" in one.kinds for one in known):
            source = source_for(name, self._allowed)
            run = start_run(self._database, source, _OPTIONS, partial(_seed, waiting), None)
            with self._database.write() as conn:
                shared_runs.share(conn, run)
        elif len(self._children) < _MOST_PROCESSES:
            self._children[source_id] = ProcessCall(partial(fetch, self._home, name, self._allowed))


def _news(
    conn: Connection, one: Saved, run: StoredRun, steps: Mapping[bytes, Step]
) -> dict[str, Any]:
    """What to change in its row, by what that run has done since it was asked for."""
    first = step = steps.get(page := one.page)
    # A job that ended at a time still to come is from before the clock went back.
    if first is None or (first.outcome and not one.asked_at <= (first.ended_at or 0) <= now(conn)):
        return {}
    if not (first.outcome or run.owner or one.job_id or run.started_at >= one.asked_at):
        return {}  # that job was left over before it was asked for
    for _ in range(2 * limits.REDIRECTS):
        if step is None or step.outcome != "redirected" or step.target_page is None:
            break
        step = steps.get(page := step.target_page)
    if step is None:
        error: str | None = "its redirect leads nowhere that can be fetched"
    elif step.outcome is None:
        if not (error := host_leases.given_up(conn, run.id).get(step.host)):
            return {} if one.job_id == first.id else {"job_id": first.id}
    elif step.outcome == "redirected" and run.owner:
        return {}  # a circle, which the run may yet untie
    else:
        error = _failure(conn, one.source_id, page, step)
    if error is None:
        return {"state": "saved", "job_id": first.id, "final_page": page}
    return {"state": "failed", "job_id": first.id, "error": _reworded(error)}


def _reworded(reason: str) -> str:
    """For somebody who wrote no source, and so has no `hosts` or `max_wait` to change."""
    if is_private_address(reason):
        return NOT_ALLOWED
    return _PAST_PATIENCE.sub("", reason).replace("a start page", "the page")


def _failure(conn: Connection, source_id: int, page: bytes, step: Step) -> str | None:
    if (outcome := step.outcome) == "failed":
        return saved.failure_of(conn, source_id, page) or "it could not be fetched"
    if outcome == "disallowed" and blocklist.covers(blocklist.names(conn), step.host):
        return "the operator has blocked its host"
    if outcome in _REFUSALS:
        return _REFUSALS[outcome]
    is_archived = saved.is_archived(conn, source_id, page)
    return None if is_archived else "the page says noarchive, so no copy is kept"
