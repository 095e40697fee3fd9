"""Real workers, each on an event loop that runs only when a test says so, by the test's clock.

A worker that is not stepped is frozen. None has a socket: the test answers their requests.
"""

import asyncio
import time
from contextlib import nullcontext

from sqlalchemy import Double, bindparam, text

from thresher.crawl.worker.loop import Resources, Worker
from thresher.fetch.client import Client
from thresher.model.capture import Exchange, Response
from thresher.store import database


class Clock:
    """It is the time of day, the monotonic clock and PostgreSQL's clock."""

    def __init__(self, patch):
        self.now = 1_800_000_000.0
        patch.setattr(time, "time", lambda: self.now)
        patch.setattr(time, "monotonic", self._monotonic)
        at = bindparam("at", type_=Double, callable_=lambda: self.now)
        patch.setattr(database, "_POSTGRES_NOW", text("SELECT :at").bindparams(at))

    def _monotonic(self):
        self.now += 1e-6  # or a timer that fires a hair early would be set again for ever
        return self.now - 1_799_000_000


class _Loop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor, work, *arguments):
        (done := self.create_future()).set_result(work(*arguments))
        return done

    def run_until_idle(self):
        for _ in range(5000):
            self.call_soon(self.stop)
            self.run_forever()
            if not self._ready:
                return
        raise AssertionError("a worker spins without waiting")


class _NoWatchdog:
    def extracting(self, job_id, seconds):
        return nullcontext()


class SteppedWorker:
    """`await commit(worker, work)` does each of its transactions."""

    def __init__(self, assignment, commit):
        self.assignment, self._commit = assignment, commit
        self.loop = _Loop()
        self.loop.stepped = self
        self.worker = self.loop.run_until_complete(self._make_worker())
        self.task = self.loop.create_task(self.worker.work())

    async def _make_worker(self):
        resources = Resources(self.assignment.home, _NoWatchdog())
        resources.database = self
        return Worker(self.assignment, resources)

    async def transact(self, work):
        return await self._commit(self, work)

    def step(self):
        self.loop.run_until_idle()

    def kill(self):
        """It commits nothing more."""
        self.task.cancel()
        self.step()
        for task in asyncio.all_tasks(self.loop):
            task.cancel()
        self.step()
        self.loop.close()


def answer_requests(patch, answer):
    """`await answer(worker, url)` gives a status, headers and text, in place of the network."""

    async def send(client, request, validators=(), on_sent=None, body=None):
        reply = answer(asyncio.get_running_loop().stepped, request.url)
        if on_sent:
            on_sent()
        status, headers, page = await reply
        headers = (("Content-Type", "text/html"), *headers.items())
        response = Response(request.url, status, headers, page.encode(), time.time())
        return Exchange("GET", (), b"", response, f"HTTP/1.1 {status} Said", page.encode())

    patch.setattr(Client, "send", send)
