"""Read captures from the archive, each checked against its row."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha1
from pathlib import Path

import msgspec

from thresher.archive import disk, downloads, warc
from thresher.archive.downloads import is_download
from thresher.archive.storage import Storage
from thresher.model import compression, open_files
from thresher.model.capture import ArchiveRange, Capture, Exchange, Response
from thresher.model.errors import BucketAway, ThresherError
from thresher.model.ids import timed_id

_LARGEST_BODY = 2**40
_LARGEST_FILE_TO_READ = 200_000_000


class MissingCapture(ThresherError):
    """The archive does not hold the page, or its record is damaged."""


def body_digest(response: Response) -> bytes:
    """Return the SHA-1 of a decoded body, by which an unchanged page is known."""
    return sha1(response.body, usedforsecurity=False).digest()


def capture_of(exchange: Exchange) -> Capture:
    """Return a new capture for an exchange, with no location in the archive yet."""
    response = exchange.response
    return Capture(
        timed_id(response.fetched_at),
        response.url,
        response.status,
        response.fetched_at,
        body_digest(response),
        response.header("etag"),
        response.header("last-modified"),
        level=exchange.level,
    )


def _missing(location: ArchiveRange, error: Exception) -> ThresherError:
    if open_files.is_shortage(error):  # which says nothing of the capture
        return open_files.OutOfFiles()
    cause = getattr(error, "strerror", None) or error
    return MissingCapture(f"cannot read {location.segment} in the archive: {cause}")


@contextmanager
def _reading(location: ArchiveRange) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise _missing(location, error) from error


class Archive(Storage):
    """The archive's captures. Reads raise MissingCapture, or BucketAway."""

    @contextmanager
    def file_of(self, capture: Capture) -> Iterator[tuple[Response, Path]]:
        """Yield a capture's response without its body, and a file that holds the body."""
        if capture.body and is_download(capture.body):
            location, headers = capture.body, self._records(capture)[0].headers
        else:  # it was first fetched as a page
            response = self.load(capture)
            location, headers = downloads.store(self.folder, response.body), response.headers
            if self.bucket:  # no segment names it, so no run would wait for it
                with suppress(FileNotFoundError):
                    self.bucket.upload(self.folder / location.segment, location.segment)
        bodiless = Response(capture.url, capture.status, headers, b"", capture.fetched_at)
        with ExitStack() as stack:
            with _reading(location):
                path = stack.enter_context(self.local_copy(location.segment))
            yield bodiless, path

    def load(self, capture: Capture) -> Response:
        """Return a capture's response, with its body decoded."""
        if capture.body and is_download(capture.body):
            if capture.body.length > _LARGEST_FILE_TO_READ:
                raise MissingCapture(f"a file over {_LARGEST_FILE_TO_READ:,} bytes is not read")
            with self.file_of(capture) as (response, path):
                return msgspec.structs.replace(response, body=path.read_bytes())
        record, original = self._records(capture)
        codings = [v for name, v in original.headers if name.lower() == "content-encoding"]
        body = compression.decompress(original.payload, ",".join(codings), _LARGEST_BODY)
        return Response(capture.url, capture.status, record.headers, body, capture.fetched_at)

    async def read_ahead(self, captures: Iterable[Capture]) -> None:
        """Cache these captures' records, so that `load` does not block the loop on the bucket."""
        if self.bucket is None:
            return
        locations = [
            location
            for capture in captures
            for location in (capture.record, capture.body)
            if location and not is_download(location)
        ]
        if locations:
            self.add_to_cache(await asyncio.to_thread(self.fetch, locations))

    def _records(self, capture: Capture) -> tuple[warc.Record, warc.Record]:
        """Return the capture's own record, and the one that has its body."""
        if capture.record is None or capture.body is None:
            raise MissingCapture("the page was not archived, as it says noarchive")
        record = self.record_at(capture.record)
        if is_download(capture.body):
            with _reading(capture.body):
                size = self.size(capture.body.segment)
            if not record.is_of(capture.id) or size != capture.body.length:
                raise MissingCapture(f"{capture.body.segment} is missing from the archive")
            return record, record
        original = record if capture.body == capture.record else self.record_at(capture.body)
        if not record.is_of(capture.id) or not original.is_original_of(record):
            raise MissingCapture(f"{capture.record.segment} holds another record in its place")
        return record, original

    def record_at(self, location: ArchiveRange) -> warc.Record:
        """Parse the record at a location, and check its length and digest."""
        try:
            return warc.parse(self.read(location))
        except (OSError, ValueError) as error:
            raise _missing(location, error) from error

    def holds(self, capture: Capture) -> bool:
        """Return True if the capture can be read.

        A bucket is asked only for each segment's size, and is trusted while it is away.
        """
        try:
            if self.bucket and capture.record and capture.body:
                return self._is_within(capture.record) and self._is_within(capture.body)
            self._records(capture)
        except (MissingCapture, OSError):
            return False
        except BucketAway:
            pass
        return True

    def original_of(self, capture: Capture | None) -> warc.Record | None:
        """Return the record with this capture's body, or None if it cannot be read now."""
        try:
            return self._records(capture)[1] if capture else None
        except (MissingCapture, BucketAway):
            return None

    def cut(self, segment: str, size: int) -> None:
        """Truncate a segment to its committed size. Other tools read a torn record as whole."""
        path = (size and self.on_disk(segment)) or self.folder / segment
        with disk.explain_errors(path), suppress(FileNotFoundError):
            if size == 0:
                path.unlink()
            elif path.stat().st_size > size:
                os.truncate(path, size)
