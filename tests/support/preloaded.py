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
from thresher.runtime import processes, worker_process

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
    """In place of a worker's process. It has done its work by the time that it is made."""

    def __init__(self, work, socket_file, watchdog_file):
        [assignment] = work.args

        async def do():
            await Worker(assignment, Resources(assignment.home, Watchdog(watchdog_file))).work()

        asyncio.run(do())
        self.pid = os.getpid()

    def poll(self):
        return 0

    wait = poll


def run_twice():
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        closing(Site()) as site,
        patch.dict(os.environ, clear=True),
        patch.object(worker_process, "Process", InThisProcess),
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
