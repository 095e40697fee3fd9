"""Read captures from the archive, each checked against its row."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha1
from pathlib import Path

import msgspec

from thresher.archive import disk, downloads, warc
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
    return sha1(response.body, usedforsecurity=False).digest()


def capture_of(exchange: Exchange) -> Capture:
    """The capture of a response that is not, or not yet, stored."""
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


def _is_file(place: ArchiveRange) -> bool:
    return place.segment.startswith(downloads.FOLDER)


def _missing(place: ArchiveRange, error: Exception) -> ThresherError:
    if open_files.is_shortage(error):  # which says nothing of the capture
        return open_files.OutOfFiles()
    cause = getattr(error, "strerror", None) or error
    return MissingCapture(f"cannot read {place.segment} in the archive: {cause}")


@contextmanager
def _reading(place: ArchiveRange) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise _missing(place, error) from error


class Archive(Storage):
    """Reads raise MissingCapture, and BucketAway."""

    @contextmanager
    def file_of(self, capture: Capture) -> Iterator[tuple[Response, Path]]:
        """The response without its body, and a file that holds that."""
        if capture.body and _is_file(capture.body):
            place, headers = capture.body, self._records(capture)[0].headers
        else:  # it was first fetched as a page
            response = self.load(capture)
            place, headers = downloads.store(self.folder, response.body), response.headers
            if self.bucket:  # no segment names it, so no run would wait for it
                with suppress(FileNotFoundError):
                    self.bucket.upload(self.folder / place.segment, place.segment)
        bodiless = Response(capture.url, capture.status, headers, b"", capture.fetched_at)
        with ExitStack() as stack:
            with _reading(place):
                path = stack.enter_context(self.local_copy(place.segment))
            yield bodiless, path

    def load(self, capture: Capture) -> Response:
        if capture.body and _is_file(capture.body):
            if capture.body.length > _LARGEST_FILE_TO_READ:
                raise MissingCapture(f"a file over {_LARGEST_FILE_TO_READ:,} bytes is not read")
            with self.file_of(capture) as (response, path):
                return msgspec.structs.replace(response, body=path.read_bytes())
        record, original = self._records(capture)
        codings_used = [v for name, v in original.headers if name.lower() == "content-encoding"]
        body = compression.decompress(original.payload, ",".join(codings_used), _LARGEST_BODY)
        return Response(capture.url, capture.status, record.headers, body, capture.fetched_at)

    async def read_ahead(self, captures: Iterable[Capture]) -> None:
        """So that reading them does not hold up the event loop for a request to the bucket."""
        if self.bucket is None:
            return
        places = [p for one in captures for p in (one.record, one.body) if p and not _is_file(p)]
        if places:
            self.add_to_cache(await asyncio.to_thread(self.fetch, places))

    def _records(self, capture: Capture) -> tuple[warc.Record, warc.Record]:
        """Its own record, and the one that has its body."""
        if capture.record is None or capture.body is None:
            raise MissingCapture("the page was not archived, as it says noarchive")
        record = self.record_at(capture.record)
        if _is_file(capture.body):
            with _reading(capture.body):
                size = self.size(capture.body.segment)
            if not record.is_of(capture.id) or size != capture.body.length:
                raise MissingCapture(f"{capture.body.segment} is missing from the archive")
            return record, record
        original = record if capture.body == capture.record else self.record_at(capture.body)
        if not record.is_of(capture.id) or not original.is_original_of(record):
            raise MissingCapture(f"{capture.record.segment} holds another record in its place")
        return record, original

    def record_at(self, place: ArchiveRange) -> warc.Record:
        try:
            return warc.parse(self.read(place))
        except (OSError, ValueError) as error:
            raise _missing(place, error) from error

    def holds(self, capture: Capture) -> bool:
        """A bucket is asked only for each segment's size, and is trusted while it is away."""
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
        """The record with this capture's body, if it is at hand and whole."""
        try:
            return self._records(capture)[1] if capture else None
        except (MissingCapture, BucketAway):
            return None

    def cut(self, segment: str, size: int) -> None:
        """Drop what was never committed. Other tools return a torn record without a word."""
        path = (size and self.on_disk(segment)) or self.folder / segment
        with disk.explain_errors(path), suppress(FileNotFoundError):
            if size == 0:
                path.unlink()
            elif path.stat().st_size > size:
                os.truncate(path, size)
