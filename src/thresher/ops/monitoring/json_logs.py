"""A log of one JSON object a line, which also takes in whatever else is written to stderr."""

import json
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

_STDERR = 2
_LONGEST_LINE = 65_536
_FLUSH_SECONDS = 2


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": at.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= {key: vars(record)[key] for key in ("source", "run") if hasattr(record, key)}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)  # in ASCII, so it holds no terminal code


@contextmanager
def handler() -> Iterator[logging.Handler]:
    """Yield a log handler that writes JSON lines to stderr.

    Meanwhile stderr is a pipe into it, so that child processes and C libraries are logged too.
    """
    sys.stderr.flush()
    stream = os.fdopen(os.dup(_STDERR), "w")  # never closed, as a child may go on writing
    writer = logging.StreamHandler(stream)
    writer.setFormatter(_JsonFormatter())
    reading, writing = os.pipe()
    relay = threading.Thread(target=_relay, args=(reading, writer), daemon=True)
    relay.start()
    os.dup2(writing, _STDERR)
    os.close(writing)
    try:
        yield writer
    finally:
        sys.stderr.flush()
        os.dup2(stream.fileno(), _STDERR)
        relay.join(_FLUSH_SECONDS)


def _relay(pipe: int, writer: logging.Handler) -> None:
    with os.fdopen(pipe, encoding="utf-8", errors="replace") as lines:
        while line := lines.readline(_LONGEST_LINE):
            if line.strip():
                message = line.rstrip("\n")
                writer.handle(logging.LogRecord("stderr", logging.INFO, "", 0, message, (), None))
