"""A service: a long-running node, such as a scheduler or a console, and the threads it runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, Protocol

from thresher.home import Home
from thresher.model.errors import DatabaseAway, ThresherError
from thresher.runtime.calls import (
    STOP_SECONDS,
    ProcessCall,
    Repeater,
    ThreadCall,
    describe,
    stop_all,
)
from thresher.runtime.dispatcher import Dispatcher
from thresher.runtime.status import Log, Outage, ServiceStatus
from thresher.store import leases
from thresher.store.database import Database
from thresher.store.runtime import nodes
from thresher.store.runtime.nodes import Node, NodeRole

POLL_SECONDS = 0.5
_SQLITE_POLL_SECONDS = 0.1  # it has no NOTIFY
_HEARTBEAT_SECONDS, _LEAVE_SECONDS = 2.0, 2.0


class Launcher(Protocol):
    """A part of a service that starts processes, which the service stops when it ends."""

    @property
    def calls(self) -> list[ProcessCall[Any]]:
        """Its processes that have not been collected."""

    def collect(self, *, stopping: bool = False) -> object:
        """Store the outcomes of those that have ended."""


class Service:
    """A node with a heartbeat and a dispatcher. Its parts add handlers, and loops with `repeat`."""

    def __init__(
        self, home: Home, database: Database, role: NodeRole, status: ServiceStatus | None = None
    ) -> None:
        self.home, self.database, self.log = home, database, Log(role)
        self.node = Node(leases.new_owner(), role, time.time(), version("thresher"))
        self.status, self.outage = status or ServiceStatus(role), Outage("database", self.log.say)
        self.dispatcher = Dispatcher(database, self.node.owner, self.log)
        self.launchers: list[Launcher] = [self.dispatcher]
        self.purpose = ""  # if it is given, the log tells of its start and its end
        self._loops: list[Repeater] = []
        self._has_stopped, self.dispatched_at = False, time.monotonic()
        self._heartbeats = Repeater(self._heartbeat, _HEARTBEAT_SECONDS, self._after_heartbeat)
        poll = _SQLITE_POLL_SECONDS if database.is_sqlite else POLL_SECONDS
        self.dispatching = self.repeat("tasks", self.dispatch, poll)

    @property
    def trusts_leases(self) -> bool:
        """True if a lapsed lease means that its node died, which it does not after an outage."""
        return self.outage.is_absent_or_long_past

    def repeat(self, name: str, step: Callable[[], object], seconds: float) -> Repeater:
        """Add a loop, which runs in a thread while the service does. Its errors are logged."""
        self._loops.append(loop := Repeater(step, seconds, lambda e: self._report(name, e)))
        return loop

    def dispatch(self) -> None:
        """Settle and start tasks, once."""
        self.dispatched_at = time.monotonic()
        self.dispatcher.step(trust_leases=self.trusts_leases)

    @contextmanager
    def running(self, *, loops: bool = True) -> Iterator[None]:
        """Run the service for the length of a block. Without `loops`, only its heartbeat runs."""
        self._heartbeat()
        try:
            if self.purpose and loops:
                self.log.say(f"{self.node.role} started, {self.purpose}")
            for loop in (self._heartbeats, *(self._loops if loops else ())):
                loop.start()
            yield
        finally:
            try:
                self.status.draining = self.dispatcher.is_closed = True
                self._shut_down()
            finally:
                self._has_stopped = True
                self._heartbeats.stop()
            if self.purpose and loops:
                self.log.say(f"{self.node.role} stopped")

    def wait(self, stop: threading.Event) -> None:
        """Keep the status up to date until `stop` is set."""
        while not stop.is_set():
            time.sleep(0.1)
            self._update_status()

    def _update_status(self) -> None:
        self.status.database_error = str(error) if (error := self.outage.error) else None

    def _heartbeat(self) -> None:
        with self.database.write() as conn:
            nodes.heartbeat(conn, self.node)
        self.outage.answered()

    def _after_heartbeat(self, error: Exception | None) -> None:
        # A database that answers and cannot be written to is of no more use than one that is away.
        if isinstance(error, ThresherError) and not self._has_stopped:
            self.outage.failed(error)
        else:
            self._report("heartbeat", error)

    def _report(self, loop: str, error: Exception | None) -> None:
        if self._has_stopped:
            return
        if isinstance(error, DatabaseAway):
            self.outage.failed(error)
        else:
            self.log.problem(loop, describe(error) if error else None)

    def _calls(self) -> list[ProcessCall[Any]]:
        return [call for launcher in self.launchers for call in launcher.calls]

    def _shut_down(self) -> None:
        for loop in self._loops:
            loop.stop()
        deadline = time.monotonic() + 1
        for loop in self._loops:
            loop.stop(deadline - time.monotonic())
        stop_all(self._calls(), STOP_SECONDS)
        # The database may be locked or away. If so, the next node finds this one's lease dead.
        ThreadCall(self._leave).outcome(_LEAVE_SECONDS)

    def _leave(self) -> None:
        """Put back this node's unfinished tasks, and take it off the list of nodes."""
        for loop in (*self._loops, self._heartbeats):
            loop.stop(leases.LEASE_SECONDS)
        for launcher in self.launchers:
            launcher.collect(stopping=True)
        self.dispatcher.reclaim(trust_leases=False)
        with self.database.write() as conn:
            nodes.leave(conn, self.node.owner)
