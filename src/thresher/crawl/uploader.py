"""Close sealed segments: cut each to size and upload it, or give it up with its spool."""

import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from thresher.archive import disk
from thresher.archive.captures import Archive
from thresher.archive.storage import Spool
from thresher.model.errors import ThresherError
from thresher.settings import settings
from thresher.store import leases
from thresher.store.database import Database, now
from thresher.store.pages import lost_segments, segments
from thresher.store.pages.segments import SEALED, Segment
from thresher.store.runtime import nodes

_CHECK_SECONDS = 15


class Uploader:
    """Closes the sealed segments on this machine's disk. Any number may share a spool."""

    def __init__(
        self, database: Database, archive: Archive, source_id: int | None = None, owner: str = ""
    ) -> None:
        self._database, self._archive, self._source_id = database, archive, source_id
        self._owner = owner or leases.new_owner()
        self.spool = Spool(archive.folder, settings.spool_size) if archive.bucket else None
        self._next_check = time.monotonic() + _CHECK_SECONDS
        self._finished = 0

    def renew(self, conn: Connection, at: float) -> None:
        """Record that the sealed segments on this disk are not lost."""
        unfinished = segments.unfinished(conn, self._source_id)
        waiting = (segment for segment in unfinished if segment.state == SEALED)
        segments.renew(conn, [segment.name for segment in waiting if self._file_of(segment)], at)

    def work(self, *, may_give_up: bool = True) -> bool:
        """Close every segment that can be, and return True if any was. Raises Away.

        With `may_give_up`, a segment that no machine has vouched for in time is taken for lost.
        """
        finished = self._finished
        on_disk = list(self.spool.segments()) if self.spool else []
        with self._database.read() as conn:
            at, unfinished, busy = now(conn), segments.unfinished(conn), nodes.alive(conn, "worker")
        sealed = [
            segment
            for segment in unfinished
            if segment.state == SEALED and self._source_id in (None, segment.source_id)
        ]
        for segment in sealed:
            if not segment.size:
                self._close(segment)
            elif not self._file_of(segment):
                has_lapsed = may_give_up and (segment.lease_until or 0) < at
                if has_lapsed or self._database.is_sqlite:
                    self._give_up(segment, at)
        # Downloads go first, so that a closed segment names none that is missing.
        self._upload_downloads()
        for segment in sealed:
            if segment.size and segment.owner not in busy - {self._owner}:
                self._upload(segment)
        self._sweep(on_disk, {segment.name for segment in unfinished})
        if self._archive.bucket and time.monotonic() > self._next_check:
            self._archive.bucket.check()
            self._next_check = time.monotonic() + _CHECK_SECONDS
        return self._finished > finished

    def _file_of(self, segment: Segment) -> Path | None:
        with suppress(FileNotFoundError):
            if (
                path := self._archive.on_disk(segment.name)
            ) and path.stat().st_size >= segment.size:
                return path
        return None

    def _upload_downloads(self) -> None:
        if self.spool and self._archive.bucket:
            for path in self.spool.downloads():
                # Another uploader may have had it.
                with disk.explain_errors(path), suppress(FileNotFoundError):
                    self._put(path, self.spool.name_of(path))
                    path.unlink()

    def _upload(self, segment: Segment) -> None:
        if not (path := self._file_of(segment)):
            return
        self._archive.cut(segment.name, segment.size)
        if self._archive.bucket:
            with self._database.write() as conn:
                if not segments.claim(conn, segment, self._owner):
                    return
            try:
                self._put(path, segment.name)
            except FileNotFoundError:
                return
        self._close(segment)

    def _put(self, path: Path, name: str) -> None:
        assert self._archive.bucket is not None
        self._next_check = 0  # until it answers again
        try:
            self._archive.bucket.upload(path, name)
        except FileNotFoundError:
            raise
        except OSError as error:
            raise ThresherError(f"cannot read {path}: {error.strerror}. Mend that.") from error
        self._next_check = time.monotonic() + _CHECK_SECONDS

    def _close(self, segment: Segment) -> None:
        if not segment.size:
            self._archive.cut(segment.name, 0)
        with self._database.write() as conn:
            segments.close(conn, segment.name)
        self._finished += 1
        if self.spool:
            self._archive.cut(segment.name, 0)

    def _give_up(self, segment: Segment, at: float) -> None:
        with self._database.write() as conn:
            is_lost = lost_segments.forget_segment(conn, segment.name, at)
        if is_lost:
            self._finished += 1
            self._archive.cut(segment.name, 0)

    def _sweep(self, on_disk: list[Path], wanted: set[str]) -> None:
        """Delete the spooled files that have been uploaded or given up.

        A segment has its row before its file, so one with no unfinished row is not a new one.
        """
        if self.spool:
            for name in set(map(self.spool.name_of, on_disk)) - wanted:
                self._archive.cut(name, 0)
