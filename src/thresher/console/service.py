"""The console as a service: its web server, and the background work that its pages ask for.

With a scheduler it is all that one machine needs. That scheduler does its own runs, since a worker
would turn the home into a fleet's for good, in which sources no longer follow their files.
"""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ipaddress import ip_address

from thresher.api.console_tasks import ConsoleTasks
from thresher.api.scheduling import CONCURRENCY
from thresher.console import server
from thresher.console.app import create_app
from thresher.console.context import Served
from thresher.console.security.policy import Policy
from thresher.home import Home
from thresher.runtime.periodic_tasks import PeriodicTask
from thresher.runtime.saved_urls import SavedUrls
from thresher.runtime.scheduler import Scheduler
from thresher.runtime.service import POLL_SECONDS, Service
from thresher.search.supervisor import IndexerSupervisor
from thresher.store import properties
from thresher.store.database import Database

LOGGER = logging.getLogger("thresher.console")

_INDEXER_LINGER_SECONDS = 60


def create(
    home: Home,
    database: Database,
    allowed_hosts: Sequence[str] = (),
    periodic: Sequence[PeriodicTask] | None = None,
) -> Served:
    """Make a console's service, not yet running. With `periodic` tasks it is a scheduler too."""
    service = Service(home, database, "console" if periodic is None else "scheduler")
    service.dispatcher.handlers.append(ConsoleTasks(home))
    if periodic is not None:
        Scheduler(service, periodic, CONCURRENCY).attach()
    return Served(service, tuple(allowed_hosts))


def add_library(served: Served) -> None:
    """Have the service fetch saved URLs and keep the search index up to date."""
    service = served.service
    SavedUrls(service, served.allowed_hosts).attach()
    indexer = IndexerSupervisor(served.home, served.database, linger=_INDEXER_LINGER_SECONDS)
    service.launchers.append(indexer)
    service.repeat(
        "search", lambda: service.log.problem("search index", indexer.step()), POLL_SECONDS
    )


@contextmanager
def running(served: Served, listener: socket.socket, policy: Policy) -> Iterator[str]:
    """Run the service and the web server for the length of a block. Yield the console's URL."""
    url, service = policy.public_url or server.url_of(listener), served.service
    with served.database.write() as conn:
        properties.put(conn, properties.CONSOLE_URL, url)
    add_library(served)
    is_scheduler = service.node.role == "scheduler"
    app = create_app(served, policy, service.status if is_scheduler else None)
    with service.running(), server.serving(app, listener):
        LOGGER.info("the console is at %s", url)
        if not ip_address(listener.getsockname()[0]).is_loopback and url.startswith("http:"):
            LOGGER.warning("it listens beyond loopback, without TLS. Put a proxy in front: --url")
        if not is_scheduler:
            LOGGER.info("runs and schedules are left to workers: thresher worker")
        yield url
