"""Store imported captures a segment at a time, under a run that keeps any other out.

A segment is in place before a transaction names it. gc deletes one that a kill leaves behind.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from thresher.archive import object_store, warc
from thresher.archive.captures import Archive, capture_of
from thresher.crawl import archive_location
from thresher.model.capture import ArchiveRange, Capture, Exchange
from thresher.model.errors import ThresherError
from thresher.model.run import Options, Run
from thresher.runtime.lifecycle import source_names
from thresher.runtime.lifecycle.start import abort_unfinished_runs
from thresher.runtime.lifecycle.summaries import summary_so_far
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.maintenance import warc_pages
from thresher.store.maintenance.warc_pages import ImportedCapture
from thresher.store.pages import segments, staging

_SEGMENT_BYTES = 32 << 20
_MOST_CAPTURES = 2_000
_LEASE_SECONDS = 120  # one record may be gigabytes
_RENEW_SECONDS = 5


class ImportWriter:
    """Buffers imported captures and their pages, and commits them a segment at a time."""

    def __init__(self, database: Database, archive: Archive, run: Run, scratch: Path) -> None:
        self._database, self._run, self._path = database, run, scratch / "segment"
        self._objects = object_store.store_of(archive)
        self._new: dict[bytes, Capture] = {}
        self._claims: list[ImportedCapture] = []
        self._name, self._renew_at = "", 0.0
        self.source_id = run.source_id
        self.added = self.changed_pages = 0

    def find(self, id: bytes) -> tuple[int, Capture] | None:
        """Return the id of a capture's source and the capture, if it is stored or buffered."""
        if id in self._new:
            return self.source_id, self._new[id]
        with self._database.read() as conn:
            return warc_pages.find_capture(conn, id)

    def add(
        self, exchange: Exchange, id: bytes, original: tuple[Capture, warc.Record] | None = None
    ) -> Capture:
        """Append an exchange to the segment, as a revisit of `original` if that is given."""
        capture, body = capture_of(exchange), exchange.file
        digest = body.segment.encode() if body else capture.body_digest
        if original:
            body = original[0].body
            digest = digest if capture.status == 304 else original[0].body_digest
        record = (
            warc.revisit(exchange, id, original[1].fields)
            if original
            else warc.response(exchange, id)
        )
        if not self._new:
            self._name = f"{self.source_id}/{self._run.id}-{secrets.token_hex(6)}.warc"
            self._path.write_bytes(warc.info())
        with self._path.open("ab") as file:
            place = ArchiveRange(self._name, file.tell(), len(record))
            file.write(record + warc.request(exchange, id))
        self._new[id] = msgspec.structs.replace(
            capture, id=id, body_digest=digest, record=place, body=body or place
        )
        return self._new[id]

    def add_download(self, path: Path, name: str) -> None:
        """Store a file in the archive under that name."""
        self._objects.upload(path, name)

    def claim(self, claim: ImportedCapture) -> None:
        """Offer a capture to a page at the next commit."""
        self._claims.append(claim)

    def step(self) -> None:
        """Commit if the buffer is full, or else renew the lease. Call it after each record."""
        is_large = self._new and self._path.stat().st_size >= _SEGMENT_BYTES
        if is_large or max(len(self._new), len(self._claims)) >= _MOST_CAPTURES:
            self.commit()
        elif time.monotonic() > self._renew_at:
            self._renew_at = time.monotonic() + _RENEW_SECONDS
            with self._database.write() as conn:
                runs.renew_lease(conn, self._run, _LEASE_SECONDS)

    def commit(self) -> None:
        """Upload the segment, and then save its captures and pages in one transaction."""
        if self._new:
            with self._database.write() as conn:
                runs.renew_lease(conn, self._run, _LEASE_SECONDS)
                segments.register(conn, self.source_id, self._name, segments.UNUSED)
            self._objects.upload(self._path, self._name)
        with self._database.write() as conn:
            at = runs.renew_lease(conn, self._run, _LEASE_SECONDS)
            if self._new and not segments.close_unused(conn, self._name, self._path.stat().st_size):
                self._objects.delete(self._name)
                raise ThresherError("gc took a segment that was being imported. Import again.")
            staging.save_captures(conn, self._run, list(self._new.values()))
            changed = sum(warc_pages.adopt(conn, self._run, claim, at) for claim in self._claims)
        self.added += len(self._new)
        self.changed_pages += changed
        self._new, self._claims = {}, []


@contextmanager
def open_import(
    database: Database, archive: Archive, source: Source, scratch: Path
) -> Iterator[ImportWriter]:
    """Begin an import, and yield its writer. Raises AlreadyRunning.

    To everything else it is a run of some given pages that published nothing.
    """
    archive_location.prepare_archive(database, archive)
    with database.write() as conn:
        source_id = sources.lock(conn, source.name)
        abort_unfinished_runs(conn, source.name, source_id)
        source_names.check_name(conn, source)
        is_first = sources.by_id(conn, source_id).revision is None
        sources.save_revision(conn, source_id, source, as_current=is_first)
        run = runs.create(conn, source_id, source.revision, Options("url"), None)
    writer = ImportWriter(database, archive, run, scratch)
    try:
        yield writer
        writer.commit()
    except BaseException:
        with suppress(ThresherError):
            _end_run(database, source, run, writer, is_whole=False)
        raise
    _end_run(database, source, run, writer, is_whole=True)


def _end_run(
    database: Database, source: Source, run: Run, writer: ImportWriter, *, is_whole: bool
) -> None:
    with database.write() as conn:
        at = runs.renew_lease(conn, run)
        if not (writer.added or writer.changed_pages):
            runs.erase(conn, run.id)
            return
        summary = summary_so_far(conn, source.name, run)
        summary.kind, summary.status = "import", "ok" if is_whole else "aborted"
        summary.seconds = round(at - run.started_at, 3)
        summary.notes.append(f"It imported {writer.added:,} captures, for a replay to read.")
        runs.end(conn, run.id, summary)
