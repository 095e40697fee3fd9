"""How far a run has got, what holds it back, and when to give up waiting for a host."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from thresher.model.reasons import past_max_wait
from thresher.model.run import Run
from thresher.model.summary import PageCounts
from thresher.source.fetching import Fetch
from thresher.source.source import Source
from thresher.store import run_log
from thresher.store.database import Database, now
from thresher.store.pages import run_counts
from thresher.store.queue import host_leases
from thresher.store.queue.host_leases import WaitingHost

# Counting a large run takes a while, so it gets no more than this share of the time.
_COUNTING_SHARE = 0.01


@dataclass(frozen=True)
class Progress:
    """The state of a run under way, for its caller to show."""

    pages: PageCounts
    limit: str | None = None
    """What holds the run back."""
    seconds_left: float | None = None
    """Under that limit, for the pages known so far."""
    notes: list[str] = field(default_factory=list)


class ProgressReader:
    """Reads a run's progress from the database, giving each of its notes once."""

    def __init__(self, database: Database, source: Source, run: Run) -> None:
        self._database, self._fetch, self._run = database, source.spec.fetch, run
        self._pages, self._next_count = PageCounts(), 0.0
        self._notes: deque[str] = deque()
        self._last_stored_note = 0

    def add_note(self, line: str, _is_bad: bool) -> None:
        """Have the next reading carry a log line as a sentence. Any thread may call this."""
        self._notes.append(f"{line[0].upper()}{line[1:].rstrip('. ')}.")

    def last_known(self) -> Progress:
        """Return the progress as it was last read, for when the database is away."""
        return Progress(self._pages, notes=[self._notes.popleft() for _ in list(self._notes)])

    def read(self) -> Progress:
        """Return the run's progress now."""
        run = self._run
        with self._database.read() as conn:
            if (started := time.monotonic()) >= self._next_count:
                self._pages = run_counts.pages(conn, run.id)
                self._next_count = started + (time.monotonic() - started) / _COUNTING_SHARE
            at, waiting = now(conn), host_leases.waiting_hosts(conn, run.id)
            for note_id, note in run_log.lines_after(conn, run.id, self._last_stored_note):
                self._last_stored_note = note_id
                self._notes.append(note)
        pending, most = self._pages.pending, run.options.limit
        pending = min(pending, max(most - self._pages.done, 0)) if most else pending
        limit, seconds_left = _binding_limit(waiting, pending, self._fetch, at)
        return replace(self.last_known(), limit=limit, seconds_left=seconds_left)


def _binding_limit(
    waiting: Sequence[WaitingHost], pending: int, settings: Fetch, at: float
) -> tuple[str | None, float | None]:
    """Return what holds the run back, in words, and the seconds left under that limit."""
    if not waiting:
        return None, None
    deferred = [host for host in waiting if host.reason and host.next_send_at > at]
    if deferred:
        host = max(deferred, key=lambda host: host.next_send_at)
        return f"waiting for {host.host}: {host.reason}", host.next_send_at - at
    host = max(waiting, key=lambda host: (host.interval, host.next_send_at))
    wait = max(host.next_send_at - at, 0)
    left = wait + max(math.ceil(pending / len(waiting)) - 1, 0) * host.interval
    if host.interval > settings.interval:
        return f"{host.host} asks for Crawl-delay: {host.interval:g} in robots.txt", left
    if wait > host.interval + 1:
        return f"waiting for {host.host}, at the pace of another run", wait
    if not host.interval:
        return None, None
    rate = f"{1 / host.interval:.3g}/s" if host.interval <= 1 else f"{60 / host.interval:.3g}/min"
    return f"paced at {rate} for each host (fetch.rate)", left


def reason_to_give_up(host: WaitingHost, settings: Fetch, at: float) -> str | None:
    """Return why to give up on a host whose next request is further off than `max_wait`."""
    wait = host.next_send_at - at
    in_all = host.next_send_at - (host.deferred_since or at)
    if (
        wait <= 0
        or in_all <= settings.max_wait
        or (not host.reason and wait <= settings.interval + 1)
    ):
        return None
    is_own_delay = host.interval > settings.interval
    pace = f"Crawl-delay: {host.interval:g}" if is_own_delay else "an earlier Crawl-delay or rate"
    cause = host.reason or pace
    return past_max_wait(cause, wait, settings.max_wait)
