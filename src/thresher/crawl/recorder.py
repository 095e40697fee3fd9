"""A worker's segments: it appends to one, and turns to the next when that is large or old."""

import secrets
import time
from typing import NamedTuple

from thresher.archive.captures import Archive
from thresher.archive.writer import SegmentWriter
from thresher.model.capture import Capture, Exchange
from thresher.model.run import Run

SEGMENT_BYTES = 32 << 20
# What a lost spool can cost a slow crawl.
_SPOOLED_SECONDS = 300


def new_segment(run: Run) -> str:
    return f"{run.source_id}/{run.id}-{secrets.token_hex(6)}.warc"


class Recording(NamedTuple):
    """What a commit stores of the segments."""

    name: str
    size: int
    is_complete: bool = False
    successor: str | None = None  # registered one commit ahead, so that no file lacks a row


class Recorder:
    def __init__(self, archive: Archive, run: Run, first: str, most_bytes: int) -> None:
        self._archive, self._run, self._most_bytes = archive, run, most_bytes
        self._writer = self._reported = SegmentWriter(archive, first)
        self._successor: str | None = None
        self._empty_at = time.monotonic()

    def add(self, exchange: Exchange, previous: Capture | None) -> Capture:
        return self._writer.add(exchange, previous)

    def report(self, *, hurry: bool) -> Recording:
        """The last report must have been committed."""
        if self._reported is not self._writer:
            self._reported.close()
        writer = self._reported = self._writer
        if self._successor:
            self._writer, self._successor = SegmentWriter(self._archive, self._successor), None
            self._empty_at = time.monotonic()
            return Recording(writer.name, writer.size, is_complete=True)
        is_old = self._archive.bucket and time.monotonic() - self._empty_at > _SPOOLED_SECONDS
        if not writer.size:
            self._empty_at = time.monotonic()
        elif hurry or is_old or writer.size >= self._most_bytes:
            self._successor = new_segment(self._run)
        return Recording(writer.name, writer.size, successor=self._successor)

    def sync(self) -> None:
        """Make durable what was last reported."""
        self._reported.sync()

    def close(self) -> None:
        self._reported.close()
        self._writer.close()
