"""Copy records into a new segment, byte for byte, and delete what is no longer needed."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from thresher.archive import disk, downloads, warc
from thresher.archive.bucket import Bucket, ObjectInfo
from thresher.archive.captures import MissingCapture
from thresher.archive.storage import SCRATCH, Storage
from thresher.model.capture import ArchiveRange

_CHUNK = 1 << 20
_SHA256 = "[0-9a-f]" * 64


def successor_name(segment: str) -> str:
    return f"{segment.rpartition('-')[0]}-{secrets.token_hex(6)}.warc"


def compacted_size(archive: Storage, segment: str, places: Iterable[ArchiveRange]) -> int:
    """The size of a segment with only these answers and their requests. Raises MissingCapture."""
    with open_segment(archive, segment) as file:
        return len(warc.info()) + sum(_extent(file, place) for place in places)


def copy(
    archive: Storage, old: BinaryIO, places: list[ArchiveRange], name: str
) -> tuple[dict[ArchiveRange, ArchiveRange], int]:
    """From one segment. Returns where each place now is, and the size, once all is durable."""
    moved = {}
    with _new_segment(archive, name) as new:
        new.write(warc.info())
        for place in places:
            moved[place] = ArchiveRange(name, new.tell(), place.length)
            end = place.offset + _extent(old, place)
            for start in range(place.offset, end, _CHUNK):
                old.seek(start)
                new.write(old.read(min(_CHUNK, end - start)))
        return moved, new.tell()


def delete(archive: Storage, segment: str) -> None:
    if archive.bucket:
        with suppress(FileNotFoundError):
            archive.bucket.delete(segment)
    with disk.explain_errors(archive.folder / segment):
        while path := archive.on_disk(segment):
            path.unlink(missing_ok=True)


@contextmanager
def _new_segment(archive: Storage, name: str) -> Iterator[BinaryIO]:
    """Under its own name a segment is always whole."""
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
    try:
        with archive.local_copy(segment) as path, path.open("rb") as file:
            yield file
    except OSError as error:
        raise MissingCapture(f"cannot read {segment} in the archive: {error.strerror}") from error


def _extent(file: BinaryIO, place: ArchiveRange) -> int:
    """The length of an answer together with the request that follows it, if one does."""
    file.seek(place.offset + place.length)
    head = b"".join(iter(lambda: file.readline(_CHUNK).removeprefix(b"\r\n"), b""))
    length = re.search(rb"\r\nContent-Length: (\d+)\r\n\Z", head)
    if length and head.startswith(b"WARC/1.1\r\nWARC-Type: request\r\n"):
        file.seek(int(length[1]), os.SEEK_CUR)
        if file.read(len(warc.END)) == warc.END:
            return file.tell() - place.offset
    file.seek(place.offset)
    with suppress(ValueError):
        if place.length <= _CHUNK and warc.parse(file.read(place.length)).is_brief:
            return place.length
    raise MissingCapture(f"{place.segment} is damaged near byte {place.offset:,}")


def downloads_older_than(folder: Path, before: float) -> Iterator[Path]:
    return _older((folder / downloads.FOLDER).glob(f"??/{_SHA256}"), before)


def uploads_older_than(bucket: Bucket, before: float) -> Iterator[tuple[str, ObjectInfo]]:
    """The downloads in a bucket, each with its SHA-256."""
    for entry in bucket.entries(downloads.FOLDER):
        sha256 = entry.name.rpartition("/")[2]
        is_ours = re.fullmatch(_SHA256, sha256) and entry.name == downloads.name_for(sha256)
        if is_ours and entry.modified_at < before:
            yield sha256, entry


def sweep_temporaries(archive: Storage, source_id: int) -> None:
    """Delete the drafts and copies that killed processes left."""
    for name in (str(source_id), SCRATCH):
        disk.sweep_temporaries(archive.folder / name)


def partials_older_than(folder: Path, source_id: int, before: float) -> Iterator[Path]:
    return _older((folder / downloads.FOLDER / "partial").glob(f"{source_id}-*"), before)


def _older(paths: Iterable[Path], before: float) -> Iterator[Path]:
    for path in paths:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < before:
                yield path


def delete_download(path: Path, before: float) -> bool:
    """Any run may store the same content at any moment, so it is judged once it is out of reach."""
    doomed = path.with_suffix(".doomed")
    with disk.explain_errors(path):
        path.rename(doomed)
        if doomed.stat().st_mtime >= before:
            doomed.replace(path)
            return False
        doomed.unlink()
    return True


def restore_downloads(folder: Path) -> None:
    """Put back those that a killed `delete_download` had yet to judge."""
    for doomed in (folder / downloads.FOLDER).glob(f"??/{_SHA256}.doomed"):
        with disk.explain_errors(doomed):
            if doomed.with_suffix("").exists():
                doomed.unlink()
            else:
                doomed.rename(doomed.with_suffix(""))
