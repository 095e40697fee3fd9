"""Set up what every long-running command has: a log, /healthz and /metrics."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from thresher.cli import output
from thresher.model.errors import ThresherError, UsageError

if TYPE_CHECKING:
    from logging import Handler, Logger

    from thresher.runtime.status import ServiceStatus

_M_ARENA_MAX = -8  # in malloc.h

Metrics = Annotated[
    str | None,
    typer.Option(metavar="[HOST:]PORT", help="Where to serve /healthz and /metrics, or off."),
]
JsonLogs = Annotated[bool, typer.Option("--json-logs", help="Log one JSON object a line.")]


@contextmanager
def service(role: str, metrics: str | None, json_logs: bool) -> Iterator["ServiceStatus"]:
    """Start a service's fork server, log and endpoints. Call it before any database is opened."""
    from thresher.home import Home
    from thresher.runtime import processes
    from thresher.runtime.status import ServiceStatus
    from thresher.settings import settings

    with suppress(ThresherError):  # which is met again, and logged, below
        Home.find(quiet=True)  # imports the database's driver, for the server to share
    processes.prepare(may_fork=True)  # while there is only one thread
    _share_one_arena()
    status = ServiceStatus(role)
    with (
        _json_log() if json_logs or settings.json_logs else _text_log(),
        _endpoints(status, metrics),
    ):
        yield status


def _share_one_arena() -> None:
    """Make glibc's threads share their free memory, or each keeps the most that it ever used."""
    import ctypes

    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def prepare_periodic_tasks() -> None:
    """Check the settings of periodic tasks, and subscribe the consumers of their events."""
    from thresher import events
    from thresher.home import Home
    from thresher.ops.retention import Retention

    Retention.find()  # a bad value is refused now, while someone is watching
    with suppress(UsageError):  # the chore that delivers logs it
        events.subscribe(Home.find())  # a chore may fail before any run has done so


@contextmanager
def _endpoints(status: "ServiceStatus", metrics: str | None) -> Iterator[None]:
    from thresher.home import Home
    from thresher.ops.monitoring.monitor import LOGGER, Monitor
    from thresher.ops.monitoring.server import serving
    from thresher.settings import parse_metrics_address, settings

    address = settings.metrics if metrics is None else parse_metrics_address("--metrics", metrics)
    with ExitStack() as stack:
        if address:
            url = stack.enter_context(serving(Monitor(Home.find(), status), address))
            LOGGER.info("serving /healthz and /metrics on %s", url)
        yield


@contextmanager
def _text_log() -> Iterator[None]:
    import logging
    import time

    class Lines(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
            return f"{at} {output.printable(super().format(record), lines=True)}"

    handler = logging.StreamHandler()
    handler.setFormatter(Lines())
    with _logging_to(handler):
        yield


@contextmanager
def _json_log() -> Iterator[None]:
    """Log JSON lines. That includes a fatal error, which `main` would print as plain text."""
    from thresher.ops.monitoring import json_logs

    with json_logs.handler() as handler, _logging_to(handler) as logger:
        try:
            yield
        except typer.Exit:
            raise
        except ThresherError as error:
            logger.error("%s", error)
            raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
        except Exception:
            logger.exception("it failed unexpectedly, which is a bug in thresher")
            raise typer.Exit(1) from None


@contextmanager
def _logging_to(handler: "Handler") -> Iterator["Logger"]:
    """Send all of thresher's log, and other libraries' warnings, to a handler."""
    import logging

    root, own = logging.getLogger(), logging.getLogger("thresher")
    root.addHandler(handler)
    own.setLevel(logging.INFO)
    try:
        yield own
    finally:
        root.removeHandler(handler)
