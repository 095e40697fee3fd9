"""A run's proposed repair for the console, which leaves the search to another process."""

import threading
import time
from dataclasses import dataclass
from functools import partial
from typing import Literal

from thresher.api import console_tasks, repairs
from thresher.assist.repair.proposal import Repair
from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.queries.tasks import Errand
from thresher.runtime.calls import ProcessCall, describe
from thresher.runtime.service import Service
from thresher.store.database import Database
from thresher.store.runs import StoredRun
from thresher.store.sources import StoredSource

KILLED_AFTER = repairs.SECONDS + 30  # the search watches the time itself, unless it hangs
_RETRY_SECONDS, _POLL_SECONDS = 600, 0.1

_Search = tuple[str, int, bytes | None]  # a home, a run, and the source's revision
_one_at_a_time = threading.Lock()
_failures: dict[_Search, tuple[float, str]] = {}  # until when it is left alone, and why


@dataclass(frozen=True)
class Proposal:
    """How the search for a run's repair stands, and what it found."""

    state: Literal["none", "working", "ready", "failed", "accepted"]
    repair: Repair | None = None
    problem: str | None = None


def get_proposal(home: Home, database: Database, source: StoredSource, run: StoredRun) -> Proposal:
    """Return a run's proposal at once. If there is none yet, start the search, unless one is on.

    The caller asks again while the state is `working`.
    """
    if accepted := repairs.accepted(source, run):
        return Proposal("accepted", accepted)
    with database.read() as conn:
        if not repairs.awaits_a_repair(conn, source, run):
            return Proposal("none")
    if kept := repairs.stored_proposal(run, source.revision):
        return Proposal("ready", kept)
    search = str(home.folder), run.id, source.revision
    until, problem = _failures.get(search, (0, None))
    if problem and time.monotonic() < until:
        return Proposal("failed", problem=problem)
    if _one_at_a_time.acquire(blocking=False):
        try:
            threading.Thread(target=_search_and_record, args=(home, search), daemon=True).start()
        except RuntimeError:  # no thread can be started
            _one_at_a_time.release()
    return Proposal("working")


def accept(service: Service, source: StoredSource, run: StoredRun, digest: str, by: str) -> Errand:
    """Write the proposal with that digest, and start the replay or the run that follows it."""
    try:
        found = repairs.accept(run.id, digest, home=service.home.folder)
    except UsageError as error:  # the request was sound when the proposal was shown
        raise ThresherError(str(error)) from None
    kind: Literal["run", "replay"] = "run" if found.needs_run else "replay"
    try:
        # With the run's id, so that a replay of the old rules does not pass for the same wish.
        return console_tasks.start(service, source, kind, [run.id], by)
    except ThresherError as error:
        raise ThresherError(f"it is written, but its {kind} has not begun: {error}") from None


def _search_and_record(home: Home, search: _Search) -> None:
    try:
        problem = _search_in_a_process(home, search[1])
    except Exception as error:
        problem = describe(error)
    try:
        for old in [failed for failed, (until, _) in _failures.items() if until < time.monotonic()]:
            del _failures[old]
        if problem:
            _failures[search] = time.monotonic() + _RETRY_SECONDS, problem
    finally:
        _one_at_a_time.release()


def _search_in_a_process(home: Home, run: int) -> str | None:
    """Run the search in a child process, and return why it failed, if it did."""
    child, deadline = ProcessCall(partial(_search, home, run)), time.monotonic() + KILLED_AFTER
    while (outcome := child.outcome()) is None:
        if time.monotonic() > deadline:
            child.kill()
            return f"the search was stopped after {KILLED_AFTER} s."
        time.sleep(_POLL_SECONDS)
    return outcome[1]


def _search(home: Home, run: int) -> None:
    repairs.proposal_for(home, run, repairs.SECONDS)  # which keeps it with the run
