"""The archive: WARC segments, each written in a folder by one worker."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha1
from pathlib import Path

import msgspec

from thresher.archive import files, warc
from thresher.archive.shelves import Shelves
from thresher.model import codings
from thresher.model.capture import Capture, Exchange, Place, Response
from thresher.model.errors import BucketAway, ThresherError
from thresher.model.ids import timed_id

_LARGEST_BODY = 2**40
_LARGEST_FILE_TO_READ = 200_000_000


class MissingCapture(ThresherError):
    """The archive does not hold the page, or its record is damaged."""


def body_digest(response: Response) -> bytes:
    return sha1(response.body, usedforsecurity=False).digest()


def describe(exchange: Exchange) -> Capture:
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


def _is_file(place: Place) -> bool:
    return place.segment.startswith(files.FOLDER)


def _missing(place: Place, error: Exception) -> MissingCapture:
    cause = getattr(error, "strerror", None) or error
    return MissingCapture(f"cannot read {place.segment} in the archive: {cause}")


@contextmanager
def _reading(place: Place) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise _missing(place, error) from error


class Archive(Shelves):
    """Reads raise MissingCapture, and BucketAway."""

    @contextmanager
    def file_of(self, capture: Capture) -> Iterator[tuple[Response, Path]]:
        """The response without its body, and a file that holds that."""
        if capture.body and _is_file(capture.body):
            place, headers = capture.body, self._records(capture)[0].headers
        else:  # it was first fetched as a page
            response = self.load(capture)
            place, headers = files.store(self.folder, response.body), response.headers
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
        body = codings.decode(original.payload, ",".join(codings_used), _LARGEST_BODY)
        return Response(capture.url, capture.status, record.headers, body, capture.fetched_at)

    async def read_ahead(self, captures: Iterable[Capture]) -> None:
        """So that reading them does not hold up the event loop for a request to the bucket."""
        if self.bucket is None:
            return
        places = [p for one in captures for p in (one.record, one.body) if p and not _is_file(p)]
        if places:
            self.keep_at_hand(await asyncio.to_thread(self.fetch, places))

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

    def record_at(self, place: Place) -> warc.Record:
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
        with files.naming_errors(path), suppress(FileNotFoundError):
            if size == 0:
                path.unlink()
            elif path.stat().st_size > size:
                os.truncate(path, size)


class SegmentWriter:
    def __init__(self, archive: Archive, name: str) -> None:
        self.name = name
        self.size = 0
        self._archive = archive
        self._path = archive.folder / name
        self._file: int | None = None

    def add(self, exchange: Exchange, previous: Capture | None = None) -> Capture:
        """Append it, without its body if that is the previous capture's. Durable after `sync`."""
        capture = describe(exchange)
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
        place = Place(self.name, self._append(answer + request), len(answer))
        body = previous.body if previous and revisit else exchange.file or place
        return msgspec.structs.replace(capture, record=place, body=body)

    def _revisit(
        self, exchange: Exchange, id: bytes, previous: Capture
    ) -> tuple[bytes, bytes] | None:
        """The answer and its request, unless the body that they would refer to is lost."""
        is_304 = exchange.response.status == 304
        if is_304 and previous.has_its_body:  # which was checked before its validators were sent
            return warc.unmodified(exchange, id, previous, warc.urn(previous.id)), b""
        if not (original := self._archive.original_of(previous)):
            return None
        if is_304:
            return warc.unmodified(exchange, id, previous, original.fields["WARC-Record-ID"]), b""
        return warc.revisit(exchange, id, original.fields), warc.request(exchange, id)

    def sync(self) -> None:
        if self._file is not None:
            with files.naming_errors(self._path):
                os.fsync(self._file)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _append(self, data: bytes) -> int:
        with files.naming_errors(self._path):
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
        files.sync_folders(self._path.parent, self._archive.folder, self._archive.folder.parent)
        return file
