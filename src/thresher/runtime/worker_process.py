"""The inside of a worker process: it runs a crawl loop for each assignment that it is sent.

It reads pickled messages from the socket of its `pool`, and stops when that socket closes.
"""

import asyncio
import gc
import os
import pickle
import signal
import socket
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import uvloop

from thresher.crawl.watchdog import Watchdog
from thresher.crawl.worker.loop import Assignment, Resources, Worker
from thresher.home import Home
from thresher.model import open_files
from thresher.model.errors import DatabaseAway, ThresherError, error_chain
from thresher.source.source import Source
from thresher.store.runs import LostRun
from thresher.store.runtime.assignments import LostAssignment
from thresher.store.runtime.eviction import QUICK

STOP_SECONDS = 3
_SATURATED_CPU_SHARE = 0.6
_THREADS = 32  # a bucket that is slow to answer must leave some for the disk
_LONGEST_MESSAGE = 7000


class WindDown(NamedTuple):
    """To a process: finish what this assignment has in flight, and end it."""

    owner: str


class Load(NamedTuple):
    """From a process, at a steady interval: whether it is using most of a core."""

    is_saturated: bool


class Finished(NamedTuple):
    """From a process: an assignment is over. At most one of the causes is given."""

    owner: str
    outage: DatabaseAway | None = None
    lost: str | None = None  # its lease or its run's went to another
    error: str | None = None


def messages_on(channel: socket.socket) -> Iterator[object]:
    """Yield the pickled messages that arrive on a socket, until it closes."""
    with channel.makefile("rb") as stream, suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)


def serve(home: Home, load_seconds: float, socket_file: int, watchdog_file: int) -> int:
    """Be a worker process until the socket closes, reporting the load every `load_seconds`."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # the watchdog relies on its being fatal
    gc.set_threshold(20_000)
    # Once a block of this size is freed, glibc keeps twice as much spare (see mallopt's
    # M_MMAP_THRESHOLD), and no longer returns each page's tree to the kernel to fault it in again.
    bytes(4_000_000)
    server = _AssignmentRunner(home, socket.socket(fileno=socket_file), Watchdog(watchdog_file))
    uvloop.run(server.serve(load_seconds))
    return 0


def explain_failure(error: BaseException, source: Source) -> str:
    """Return what to tell the user of an error that ended an assignment, with secrets masked."""
    if open_files.is_shortage_in(error_chain(error)) or open_files.are_used_up():
        error = open_files.OutOfFiles()
    if isinstance(error, ThresherError):
        text = str(error)
    else:  # not before, as formatting it may import modules, which takes files
        trace = "".join(traceback.format_exception(error))
        text = f"a worker failed, which is a bug in thresher:\n{trace}"
    text, half = source.secrets.mask(text), _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]}\n...\n{text[-half:]}"


class _AssignmentRunner:
    def __init__(self, home: Home, channel: socket.socket, watchdog: Watchdog) -> None:
        self._home, self._channel, self._watchdog = home, channel, watchdog
        self._workers: dict[str, Worker] = {}  # by assignment
        self._running: set[asyncio.Task[None]] = set()
        self._closed = asyncio.Event()

    @cached_property
    def _resources(self) -> Resources:
        """Made by the first assignment, so that a failure is reported as that one's."""
        return Resources(self._home, self._watchdog, QUICK)

    async def serve(self, load_seconds: float) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        while not self._closed.is_set():
            since, used = time.monotonic(), time.process_time()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), load_seconds)
            share = (time.process_time() - used) / (time.monotonic() - since)
            for worker in self._workers.values():
                worker.is_cpu_bound = share > _SATURATED_CPU_SHARE
            self._send(Load(share > _SATURATED_CPU_SHARE))
        for worker in self._workers.values():
            worker.stop()
        if self._running:
            await asyncio.wait(self._running, timeout=STOP_SECONDS)
        os._exit(0)  # without waiting for a thread that a slow server holds up

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            for message in messages_on(self._channel):
                loop.call_soon_threadsafe(self._receive, message)
        finally:
            loop.call_soon_threadsafe(self._closed.set)

    def _receive(self, message: object) -> None:
        if isinstance(message, Assignment):
            self._running.add(running := asyncio.create_task(self._work(message)))
            running.add_done_callback(self._running.discard)
        elif isinstance(message, WindDown):  # after an assignment that was just sent has begun
            asyncio.get_running_loop().call_soon(self._wind_down, message.owner)

    def _wind_down(self, owner: str) -> None:
        if worker := self._workers.get(owner):
            worker.wind_down()

    async def _work(self, assignment: Assignment) -> None:
        finished = Finished(owner := assignment.owner)
        try:
            worker = self._workers[owner] = Worker(assignment, self._resources)
            await worker.work()
        except DatabaseAway as error:
            finished = Finished(owner, outage=error)
        except (LostRun, LostAssignment) as error:
            finished = Finished(owner, lost=str(error))
        except BaseException as error:
            finished = Finished(owner, error=explain_failure(error, assignment.source))
        self._workers.pop(owner, None)
        self._send(finished)

    def _send(self, message: Finished | Load) -> None:
        with suppress(OSError):
            self._channel.sendall(pickle.dumps(message))
