"""Append a worker's captures to an archive segment, and start another when it is large or old."""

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
    """Return a name for a new segment of this run."""
    return f"{run.source_id}/{run.id}-{secrets.token_hex(6)}.warc"


class Recording(NamedTuple):
    """The state of a worker's segment, as a commit stores it."""

    name: str
    size: int
    is_complete: bool = False
    successor: str | None = None  # registered one commit ahead, so that no file lacks a row


class Recorder:
    """Writes one worker's captures to the archive."""

    def __init__(self, archive: Archive, run: Run, first: str, most_bytes: int) -> None:
        self._archive, self._run, self._most_bytes = archive, run, most_bytes
        self._writer = self._reported = SegmentWriter(archive, first)
        self._successor: str | None = None
        self._empty_at = time.monotonic()

    def add(self, exchange: Exchange, previous: Capture | None) -> Capture:
        """Append an exchange. A body that `previous` holds is not stored again."""
        return self._writer.add(exchange, previous)

    def report(self, *, hurry: bool) -> Recording:
        """Return what the next commit is to store, and rotate the segment when it is time.

        The last report must have been committed. `hurry` rotates a segment of any size.
        """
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
        """Flush the segment that was last reported to the disk."""
        self._reported.sync()

    def close(self) -> None:
        """Close the open segment files."""
        self._reported.close()
        self._writer.close()
