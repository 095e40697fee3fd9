"""A worker's stations: one at first, and one for each core once they are CPU-bound."""

import pickle
import socket
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import psutil

from thresher.crawl.watchdog import Watchdog
from thresher.crawl.worker.loop import Assignment
from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.runtime.fleet.messages import Load, ShiftOver, WindDown, messages_on
from thresher.runtime.fleet.station import serve
from thresher.runtime.processes import Process
from thresher.runtime.worker_process import Death
from thresher.settings import settings
from thresher.store.leases import LEASE_SECONDS

_IDLE_SECONDS = 120
_AFTER_A_DEATH_SECONDS = 1


class Team(NamedTuple):
    """Shifts share a process only within a team."""

    scrapes: bool = False
    only_for: str | None = None  # a source that is kept from other sources' pages


@dataclass
class Post:
    assignment: Assignment
    since: float = field(default_factory=time.monotonic)
    is_winding_down: bool = False


class Ending(NamedTuple):
    assignment: Assignment
    left: ShiftOver
    death: Death | None = None


class Station:
    def __init__(self, home: Home, team: Team, on_news: Callable[[], None]) -> None:
        self.team, self.is_strained = team, False
        self.posts: dict[str, Post] = {}
        self._heard_at = self._busy_at = time.monotonic()
        self._left: deque[ShiftOver] = deque()
        self._line, theirs = socket.socketpair()
        self._watchdog_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the station)
        self._watchdog = Watchdog(self._watchdog_file.fileno())
        with theirs:
            files = theirs.fileno(), self._watchdog_file.fileno()
            self._process = Process(partial(serve, home), *files)
        self._sender = ThreadPoolExecutor(1)  # a station that is busy must not hold up the rest
        self._listener = threading.Thread(target=self._listen, args=(on_news,), daemon=True)
        self._listener.start()

    def start(self, assignment: Assignment) -> None:
        self.posts[assignment.shift.owner] = Post(assignment)
        self._sender.submit(self._line.sendall, pickle.dumps(assignment))

    def wind_down(self, post: Post) -> None:
        if not post.is_winding_down:
            post.is_winding_down = True
            self._sender.submit(
                self._line.sendall, pickle.dumps(WindDown(post.assignment.shift.owner))
            )

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        self._process.kill()

    @property
    def is_extracting(self) -> bool:
        """It cannot renew its leases meanwhile."""
        with suppress(OSError, psutil.Error):
            is_stopped = psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED
            return bool(self._watchdog.job_id) and not is_stopped
        return False

    @property
    def is_silent(self) -> bool:
        if self.is_extracting:
            self._heard_at = time.monotonic()
        return time.monotonic() - self._heard_at > 2 * LEASE_SECONDS

    @property
    def is_unused(self) -> bool:
        return not self.posts and time.monotonic() - self._busy_at > _IDLE_SECONDS

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def endings(self) -> Iterator[Ending]:
        while self._left:
            left, self._busy_at = self._left.popleft(), time.monotonic()
            yield Ending(self.posts.pop(left.owner).assignment, left)

    def bury(self) -> Iterator[Ending]:
        self._listener.join(0.2)  # a parser's own child may keep the socket open
        yield from self.endings()
        death = Death(self._process.wait(), self._watchdog.job_id)
        for owner, post in self.posts.items():
            yield Ending(
                post.assignment, ShiftOver(owner), death if death.code or death.job_id else None
            )
        with self._line, self._watchdog_file, suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
        self._sender.shutdown(wait=False)

    def _listen(self, on_news: Callable[[], None]) -> None:
        for message in messages_on(self._line):
            self._heard_at = time.monotonic()
            if isinstance(message, Load):
                self.is_strained = message.is_strained
            elif isinstance(message, ShiftOver):
                self._left.append(message)
                on_news()
        on_news()


class Stations:
    def __init__(self, home: Home, ready: Team, on_news: Callable[[], None]) -> None:
        """A station of the `ready` team is always open, so that a run need not wait for one."""
        self._home, self._ready, self._on_news = home, ready, on_news
        self._most = settings.workers
        self._open: list[Station] = []
        self._leaving: list[Station] = []
        self._may_open_at = 0.0

    def __iter__(self) -> Iterator[Station]:
        return iter([*self._open, *self._leaving])

    @property
    def posts(self) -> list[tuple[Station, Post]]:
        return [(station, post) for station in self for post in list(station.posts.values())]

    def keep_one_ready(self) -> None:
        if not any(station.team == self._ready for station in self._open):
            self._open_one(self._ready)

    def find_room(self, team: Team, run_id: int, *, if_unstrained: bool) -> Station | None:
        """One that is not yet working on the run."""
        of_team = [one for one in self._open if one.team == team]
        free = [
            one
            for one in of_team
            if all(post.assignment.run.id != run_id for post in one.posts.values())
        ]
        best = min(free, key=lambda one: (one.is_strained, len(one.posts)), default=None)
        if best and not best.is_strained:
            return best
        opened = self._open_one(team) if len(of_team) < self._most else None
        return opened or (None if if_unstrained else best)

    def collect(self, *, may_judge_silence: bool) -> Iterator[Ending]:
        for station in self:
            yield from station.endings()
            if station.has_ended():
                yield from station.bury()
                if station in self._open:
                    self._may_open_at = time.monotonic() + _AFTER_A_DEATH_SECONDS
                (self._open if station in self._open else self._leaving).remove(station)
            elif station.is_silent and may_judge_silence:
                station.kill()
            elif station.is_unused and station in self._open and not self._is_the_ready(station):
                station.ask_to_stop()
                self._leaving.append(station)
                self._open.remove(station)

    def _is_the_ready(self, station: Station) -> bool:
        return station is next((one for one in self._open if one.team == self._ready), None)

    def _open_one(self, team: Team) -> Station | None:
        if time.monotonic() < self._may_open_at:
            return None
        try:
            self._open.append(Station(self._home, team, self._on_news))
        except OSError as error:
            raise ThresherError(f"cannot start a process: {error.strerror}") from error
        return self._open[-1]
