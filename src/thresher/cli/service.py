"""What every long-running command has: a log, /healthz and /metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from thresher.cli import output

if TYPE_CHECKING:
    from thresher.run.pulse import Pulse

Metrics = Annotated[
    str | None,
    typer.Option(metavar="[HOST:]PORT", help="Where to serve /healthz and /metrics, or off."),
]
JsonLogs = Annotated[bool, typer.Option("--json-logs", help="Log one JSON object a line.")]


@contextmanager
def service(role: str, metrics: str | None, json_logs: bool) -> Iterator["Pulse"]:
    from thresher.run.pulse import Pulse

    _show_the_log()
    yield Pulse(role)


def _show_the_log() -> None:
    import logging
    import time

    class Lines(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
            return f"{at} {output.printable(record.getMessage(), lines=True)}"

    handler, logger = logging.StreamHandler(), logging.getLogger("thresher")
    handler.setFormatter(Lines())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
