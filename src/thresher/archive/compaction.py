"""Compact segments: copy the records that are still needed into a new one, and delete the old."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from thresher.archive import disk, warc
from thresher.archive.captures import MissingCapture
from thresher.archive.storage import SCRATCH, Storage
from thresher.model.capture import ArchiveRange

_CHUNK = 1 << 20


def successor_name(segment: str) -> str:
    """Return a new name for a segment's compacted copy."""
    return f"{segment.rpartition('-')[0]}-{secrets.token_hex(6)}.warc"


def compacted_size(archive: Storage, segment: str, locations: Iterable[ArchiveRange]) -> int:
    """Return the size of a segment with only these responses and their requests."""
    with open_segment(archive, segment) as file:
        return len(warc.info()) + sum(_extent(file, location) for location in locations)


def copy(
    archive: Storage, old: BinaryIO, locations: list[ArchiveRange], name: str
) -> tuple[dict[ArchiveRange, ArchiveRange], int]:
    """Copy records as they are into a new segment, durably. Return their locations and its size."""
    moved = {}
    with _new_segment(archive, name) as new:
        new.write(warc.info())
        for location in locations:
            moved[location] = ArchiveRange(name, new.tell(), location.length)
            end = location.offset + _extent(old, location)
            for start in range(location.offset, end, _CHUNK):
                old.seek(start)
                new.write(old.read(min(_CHUNK, end - start)))
        return moved, new.tell()


def delete(archive: Storage, segment: str) -> None:
    """Delete a segment from the bucket and from this machine."""
    if archive.bucket:
        with suppress(FileNotFoundError):
            archive.bucket.delete(segment)
    with disk.explain_errors(archive.folder / segment):
        while path := archive.on_disk(segment):
            path.unlink(missing_ok=True)


@contextmanager
def _new_segment(archive: Storage, name: str) -> Iterator[BinaryIO]:
    """Yield a file that gets the segment's name only once it is whole."""
    with disk.explain_errors(archive.folder / name):
        if archive.bucket:
            with archive.scratch() as folder:
                with (draft := folder / "segment").open("xb") as file:
                    yield file
                archive.bucket.upload(draft, name)
        else:
            with disk.atomic_write(archive.folder / name) as out:
                yield out


@contextmanager
def open_segment(archive: Storage, segment: str) -> Iterator[BinaryIO]:
    """Open a segment for reading, downloading it if need be. Raises MissingCapture."""
    try:
        with archive.local_copy(segment) as path, path.open("rb") as file:
            yield file
    except OSError as error:
        raise MissingCapture(f"cannot read {segment} in the archive: {error.strerror}") from error


def _extent(file: BinaryIO, location: ArchiveRange) -> int:
    """Return the length of a response together with the request that follows it, if one does."""
    file.seek(location.offset + location.length)
    head = b"".join(iter(lambda: file.readline(_CHUNK).removeprefix(b"\r\n"), b""))
    length = re.search(rb"\r\nContent-Length: (\d+)\r\n\Z", head)
    if length and head.startswith(b"WARC/1.1\r\nWARC-Type: request\r\n"):
        file.seek(int(length[1]), os.SEEK_CUR)
        if file.read(len(warc.END)) == warc.END:
            return file.tell() - location.offset
    file.seek(location.offset)
    with suppress(ValueError):
        if location.length <= _CHUNK and warc.parse(file.read(location.length)).is_brief:
            return location.length
    raise MissingCapture(f"{location.segment} is damaged near byte {location.offset:,}")


def sweep_temporaries(archive: Storage, source_id: int) -> None:
    """Delete the drafts of a source's segments, and the copies, that killed processes left."""
    for name in (str(source_id), SCRATCH):
        disk.sweep_temporaries(archive.folder / name)
