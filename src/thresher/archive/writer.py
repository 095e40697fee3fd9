"""Append captures to a WARC segment, which has no other writer."""

import os

import msgspec

from thresher.archive import disk, warc
from thresher.archive.captures import Archive, capture_of
from thresher.model.capture import ArchiveRange, Capture, Exchange
from thresher.model.filesystem import sync, sync_folders


class SegmentWriter:
    """Appends to one segment, whose file is created on the first write."""

    def __init__(self, archive: Archive, name: str) -> None:
        self.name = name
        self.size = 0
        self._archive = archive
        self._path = archive.folder / name
        self._file: int | None = None

    def add(self, exchange: Exchange, previous: Capture | None = None) -> Capture:
        """Append an exchange, and return its capture. It is durable only after `sync`.

        A body that is the previous capture's is not stored again.
        """
        capture = capture_of(exchange)
        if exchange.file:
            previous, capture = (
                None,
                msgspec.structs.replace(capture, body_digest=exchange.file.segment.encode()),
            )
        same = previous and (capture.status == 304 or capture.body_digest == previous.body_digest)
        revisit = self._revisit(exchange, capture.id, previous) if previous and same else None
        answer, request = revisit or (
            warc.response(exchange, capture.id),
            warc.request(exchange, capture.id),
        )
        location = ArchiveRange(self.name, self._append(answer + request), len(answer))
        body = previous.body if previous and revisit else exchange.file or location
        return msgspec.structs.replace(capture, record=location, body=body)

    def _revisit(
        self, exchange: Exchange, id: bytes, previous: Capture
    ) -> tuple[bytes, bytes] | None:
        """Return a revisit record and its request, or None if the body to refer to is lost."""
        is_304 = exchange.response.status == 304
        if is_304 and previous.has_own_body:  # which was checked before its validators were sent
            return warc.unmodified(exchange, id, previous, warc.urn(previous.id)), b""
        if not (original := self._archive.original_of(previous)):
            return None
        if is_304:
            return warc.unmodified(exchange, id, previous, original.fields["WARC-Record-ID"]), b""
        return warc.revisit(exchange, id, original.fields), warc.request(exchange, id)

    def sync(self) -> None:
        """Wait until all that was appended is on the disk."""
        if self._file is not None:
            with disk.explain_errors(self._path):
                sync(self._file)

    def close(self) -> None:
        """Close the file, without syncing it."""
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _append(self, data: bytes) -> int:
        with disk.explain_errors(self._path):
            if self._file is None:
                self._file = self._create()
                self._append(warc.info())
            written = 0
            while written < len(data):
                written += os.pwrite(self._file, data[written:], self.size + written)
        self.size += written
        return self.size - written

    def _create(self) -> int:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        sync_folders(self._path.parent, self._archive.folder, self._archive.folder.parent)
        return file
