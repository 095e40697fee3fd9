"""A station: one process that works many shifts at once. It stops when its socket closes."""

import asyncio
import os
import pickle
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import uvloop

from thresher.crawl.watchdog import Watchdog
from thresher.crawl.worker.loop import Assignment, Resources, Worker
from thresher.home import Home
from thresher.model.errors import DatabaseAway
from thresher.runtime.fleet.messages import Load, ShiftOver, WindDown, messages_on
from thresher.runtime.supervising.workers import CPU_BOUND
from thresher.runtime.worker_process import last_words, settle_in
from thresher.store.runs import LostRun
from thresher.store.runtime.assignments import LostShift
from thresher.store.runtime.eviction import QUICK

_LOAD_SECONDS, _STOP_SECONDS = 1, 3
_THREADS = 32  # a bucket that is slow to answer must leave some for the disk


class _Station:
    def __init__(self, resources: Resources, line: socket.socket) -> None:
        self._resources, self._line = resources, line
        self._workers: dict[str, Worker] = {}
        self._shifts: set[asyncio.Task[None]] = set()
        self._closed = asyncio.Event()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        while not self._closed.is_set():
            self._say(Load(self._resources.is_strained))
            since, used = time.monotonic(), time.process_time()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), _LOAD_SECONDS)
            share = (time.process_time() - used) / (time.monotonic() - since)
            self._resources.is_strained = share > CPU_BOUND
        for worker in self._workers.values():
            worker.stop()
        if self._shifts:
            await asyncio.wait(self._shifts, timeout=_STOP_SECONDS)
        os._exit(0)  # without waiting for a thread that a server keeps

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            for message in messages_on(self._line):
                loop.call_soon_threadsafe(self._obey, message)
        finally:
            loop.call_soon_threadsafe(self._closed.set)

    def _obey(self, message: object) -> None:
        if isinstance(message, Assignment):
            self._shifts.add(shift := asyncio.create_task(self._work(message)))
            shift.add_done_callback(self._shifts.discard)
        elif isinstance(message, WindDown):  # after a shift that was just given has begun
            asyncio.get_running_loop().call_soon(self._wind_down, message.owner)

    def _wind_down(self, owner: str) -> None:
        if worker := self._workers.get(owner):
            worker.wind_down()

    async def _work(self, assignment: Assignment) -> None:
        owner = assignment.shift.owner
        left = ShiftOver(owner)
        try:
            worker = self._workers[owner] = Worker(assignment, self._resources)
            await worker.work()
        except DatabaseAway as error:
            left = ShiftOver(owner, away=error)
        except (LostRun, LostShift) as error:
            left = ShiftOver(owner, lost=str(error))
        except Exception as error:
            left = ShiftOver(owner, error=last_words(error, assignment.source))
        self._workers.pop(owner, None)
        self._say(left)

    def _say(self, message: ShiftOver | Load) -> None:
        with suppress(OSError):
            self._line.sendall(pickle.dumps(message))


def serve(home: Home, socket_file: int, watchdog_file: int) -> int:
    """Be a station: work the shifts that come on the socket, until it closes."""
    settle_in()
    resources = Resources(home, Watchdog(watchdog_file), QUICK)
    uvloop.run(_Station(resources, socket.socket(fileno=socket_file)).serve())
    return 0
