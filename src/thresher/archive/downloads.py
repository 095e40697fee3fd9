"""Downloaded files, each stored once under its SHA-256: resuming, storing and deleting them."""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from thresher.archive import disk
from thresher.archive.bucket import Bucket, ObjectInfo
from thresher.model.capture import ArchiveRange
from thresher.model.filesystem import sync, sync_folders
from thresher.model.request import Pairs

FOLDER = "files/"

_SHA256 = "[0-9a-f]" * 64  # as a glob, and as a regular expression
_PROGRESS = struct.Struct(">QL")  # how many bytes have come, and their CRC-32


def name_for(sha256: str) -> str:
    """Return the name in the archive of the download with this digest."""
    return f"{FOLDER}{sha256[:2]}/{sha256}"


def is_download(location: ArchiveRange | None) -> bool:
    """Return True if the range is a download's own file, and not part of a segment."""
    return location is not None and location.segment.startswith(FOLDER)


def in_folder(archive: Path) -> Iterator[Path]:
    """Yield the finished downloads in an archive's folder."""
    return (archive / FOLDER).glob(f"??/{_SHA256}")


class Download:
    """A download in progress, which resumes where an earlier attempt stopped.

    Nothing is synced until it is whole, so a file beside it records the size and checksum that it
    should have.
    """

    def __init__(self, archive: Path, name: str) -> None:
        self._archive = archive
        self._path = archive / FOLDER / "partial" / name
        self._progress_path = self._path.with_suffix(".validator")
        self._open = ExitStack()
        self._files: tuple[BinaryIO, BinaryIO] | None = None
        self._whole_size: int | None = None  # known once it has carried on
        self.size, self._checksum, self._validator = 0, 0, ""
        with suppress(OSError, struct.error, UnicodeDecodeError):
            progress = self._progress_path.read_bytes()
            size, checksum = _PROGRESS.unpack_from(progress)
            validator = progress[_PROGRESS.size :].decode("ascii")
            if validator.isprintable() and 0 < size <= self._path.stat().st_size:
                self.size, self._checksum, self._validator = size, checksum, validator

    def resumption(self) -> Pairs:
        """Return the headers that ask for the rest, but only of the very same file."""
        asked = (("Range", f"bytes={self.size}-"), ("If-Range", self._validator))
        return asked if self.size and self._validator else ()

    def begin(self, status: int, headers: Mapping[str, str]) -> bool:
        """Start or resume writing, given the response's head. Return False for a wrong range."""
        etag = headers.get("ETag", "")
        validator = etag if etag.startswith('"') else headers.get("Last-Modified", "")
        if status == 206:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
            is_same = self.resumption() and validator in ("", self._validator)
            if not (span and int(span[1]) == self.size and is_same):
                self.discard()
                return False
            self._whole_size = int(span[2])
        else:
            self.discard()
            self._validator = validator if validator.isascii() else ""
        with disk.explain_errors(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            file = self._open.enter_context(self._path.open("ab"))
            file.truncate(self.size)
            self._files = file, self._open.enter_context(self._progress_path.open("wb"))
        self.write(b"")
        return True

    def write(self, chunk: bytes) -> None:
        """Append a chunk, and record the progress."""
        assert self._files is not None
        file, progress = self._files
        with disk.explain_errors(self._path):
            self.size += file.write(chunk)
            self._checksum = zlib.crc32(chunk, self._checksum)
            file.flush()
            progress.write(_PROGRESS.pack(self.size, self._checksum) + self._validator.encode())
            progress.seek(0)

    @property
    def has_begun(self) -> bool:
        """Whether `begin` has accepted a response."""
        return self._files is not None

    @property
    def is_whole(self) -> bool:
        """Whether a resumed download has reached the size that the server gave."""
        return self._whole_size in (None, self.size)

    def close(self) -> None:
        """Close the files, and leave them for a later attempt to resume."""
        with disk.explain_errors(self._path):
            self._open.close()

    def discard(self) -> None:
        """Delete what has come so far."""
        self.close()
        self.size, self._checksum, self._whole_size = 0, 0, None
        with disk.explain_errors(self._path):
            self._progress_path.unlink(missing_ok=True)
            self._path.unlink(missing_ok=True)

    def keep(self) -> ArchiveRange | None:
        """Move the finished file into the archive, durably, and return where it is. Blocks.

        Return None if the part that it resumed from was spoilt, as by a power cut.
        """
        self.close()
        hashed, checksum = hashlib.sha256(), 0
        with disk.explain_errors(self._path):
            with self._path.open("rb") as file:
                while chunk := file.read(1 << 20):
                    hashed.update(chunk)
                    checksum = zlib.crc32(chunk, checksum)
                if checksum != self._checksum:
                    self.discard()
                    return None
                self._progress_path.unlink(missing_ok=True)  # after a failed sync, it starts afresh
                sync(file.fileno())
            path = self._archive / (name := name_for(hashed.hexdigest()))
            path.parent.mkdir(exist_ok=True)
            self._path.replace(path)
            sync_folders(*path.parents[:4])
        return ArchiveRange(name, 0, self.size)


def store(archive: Path, body: bytes) -> ArchiveRange:
    """Store a body as a download, durably, and return where it is."""
    path = archive / (name := name_for(hashlib.sha256(body).hexdigest()))
    with disk.explain_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with disk.atomic_write(path) as file:
            file.write(body)
        sync_folders(*path.parents[1:4])
    return ArchiveRange(name, 0, len(body))


def stored_before(folder: Path, before: float) -> Iterator[Path]:
    """Yield the downloads in a folder that were last written before that time."""
    return _older(in_folder(folder), before)


def uploaded_before(bucket: Bucket, before: float) -> Iterator[tuple[str, ObjectInfo]]:
    """Yield the downloads in a bucket from before that time, each with its SHA-256."""
    for entry in bucket.entries(FOLDER):
        sha256 = entry.name.rpartition("/")[2]
        is_ours = re.fullmatch(_SHA256, sha256) and entry.name == name_for(sha256)
        if is_ours and entry.modified_at < before:
            yield sha256, entry


def partials_before(folder: Path, source_id: int, before: float) -> Iterator[Path]:
    """Yield a source's unfinished downloads that were last written before that time."""
    return _older((folder / FOLDER / "partial").glob(f"{source_id}-*"), before)


def _older(paths: Iterable[Path], before: float) -> Iterator[Path]:
    for path in paths:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < before:
                yield path


def delete_if_older(path: Path, before: float) -> bool:
    """Delete a download unless it was written since that time. Return True if it is gone.

    Any run may store the same content at any moment, so it is renamed first and judged then.
    """
    doomed = path.with_suffix(".doomed")
    with disk.explain_errors(path):
        path.rename(doomed)
        if doomed.stat().st_mtime >= before:
            doomed.replace(path)
            return False
        doomed.unlink()
    return True


def undo_deletions(folder: Path) -> None:
    """Put back the downloads that a killed `delete_if_older` had renamed and not yet judged."""
    for doomed in (folder / FOLDER).glob(f"??/{_SHA256}.doomed"):
        with disk.explain_errors(doomed):
            if doomed.with_suffix("").exists():
                doomed.unlink()
            else:
                doomed.rename(doomed.with_suffix(""))
