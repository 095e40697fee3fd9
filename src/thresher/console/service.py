"""The console with what works beside it: on an embedded home, a whole service."""

import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address

from thresher.api import scheduling
from thresher.console import background, server
from thresher.console.app import create_app
from thresher.console.context import Served
from thresher.console.security.policy import Policy
from thresher.runtime.periodic_tasks import PeriodicTask
from thresher.runtime.status import ServiceStatus
from thresher.store import properties

LOGGER = logging.getLogger("thresher.console")


@contextmanager
def running(
    served: Served, listener: socket.socket, policy: Policy, pulse: ServiceStatus | None
) -> Iterator[str]:
    """Gives the URL at which browsers find it."""
    url = policy.public_url or server.url_of(listener)
    with served.database.write() as conn:
        properties.put(conn, properties.CONSOLE_URL, url)
    with ExitStack() as stack:
        stack.enter_context(background.running(served, LOGGER))
        stack.enter_context(server.serving(create_app(served, policy, pulse), listener))
        LOGGER.info("the console is at %s", url)
        if not ip_address(listener.getsockname()[0]).is_loopback and url.startswith("http:"):
            LOGGER.warning("it listens beyond loopback, without TLS. Put a proxy in front: --url")
        yield url


def work(served: Served, chores: Sequence[PeriodicTask], pulse: ServiceStatus | None) -> None:
    """Until it is interrupted. With a `pulse`, that of the scheduler which this then runs.

    The scheduler does its own runs, each in a process. A fleet's worker would turn the home into a
    fleet's for good, in which sources no longer follow their files.
    """
    if pulse:
        scheduling.scheduler(chores=chores, pulse=pulse, home=served.home.folder)
    else:
        LOGGER.info("runs and schedules are left to workers: thresher worker")
        threading.Event().wait()
