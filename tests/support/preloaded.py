"""What the tests' fork server does once, so that its thousands of children need not.

It imports what commands would import late, and does two small runs, which compile the engine's SQL.
"""

import asyncio
import os
import pkgutil
import tempfile
from contextlib import chdir, closing
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import psutil

from thresher.crawl.watchdog import Watchdog
from thresher.crawl.worker.loop import Resources, Worker
from thresher.runtime import local_run, processes
from thresher.runtime.pool import Ended
from thresher.runtime.worker_process import Finished

from support.project import Project, wait_until
from support.site import Site, product

PACKAGES = ("api", "cli", "console", "events", "ops", "search")
LIBRARIES = ("alembic.command", "babel.dates", "babel.numbers", "pypdf", "trafilatura", "uvicorn")


def import_everything():
    for name in PACKAGES:
        package = import_module(f"thresher.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for name in LIBRARIES:
        import_module(name)


class InThisProcess:
    """In place of the pool. It has done an assignment by the time that it has been given it."""

    processes = running = ()

    def __init__(self, *_):
        self._ended = []

    def process_for(self, *_, **__):
        return self

    def assign(self, assignment):
        async def work(watchdog):
            await Worker(assignment, Resources(assignment.home, watchdog)).work()

        with tempfile.TemporaryFile() as file:
            asyncio.run(work(Watchdog(file.fileno())))
        self._ended.append(Ended(assignment, Finished(assignment.owner)))

    def collect(self, **_):
        ended, self._ended = self._ended, []
        return ended

    def stop(self):
        pass


def run_twice():
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        closing(Site()) as site,
        patch.dict(os.environ, clear=True),
        patch.object(local_run, "Pool", InThisProcess),
        patch.object(processes, "prepare"),
    ):
        project = Project(Path(folder))
        site.stock(8)
        project.cli("run", project.source(site))
        site["/p/1"], site["/p/2"], site["/p/3"] = product("S1", "2"), product("S2", "?"), 404
        project.cli("run", "shop")


import_everything()
run_twice()
wait_until(lambda: psutil.Process().num_threads() == 1)  # or it would not be safe to fork
