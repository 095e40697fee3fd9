"""Downloads, each stored once under its SHA-256. A broken one carries on where it stopped."""

import hashlib
import re
import struct
import zlib
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from thresher.archive import disk
from thresher.model.capture import ArchiveRange
from thresher.model.filesystem import sync, sync_folders
from thresher.model.request import Pairs

FOLDER = "files/"

_PROGRESS = struct.Struct(">QL")  # how many bytes have come, and their CRC-32


def name_for(sha256: str) -> str:
    return f"{FOLDER}{sha256[:2]}/{sha256}"


class Download:
    """Nothing of it is synced until it is whole, so a note beside it says what it should hold."""

    def __init__(self, archive: Path, name: str) -> None:
        self._archive = archive
        self._path = archive / FOLDER / "partial" / name
        self._note_path = self._path.with_suffix(".validator")
        self._open = ExitStack()
        self._files: tuple[BinaryIO, BinaryIO] | None = None
        self._whole_size: int | None = None  # known once it has carried on
        self.size, self._checksum, self._validator = 0, 0, ""
        with suppress(OSError, struct.error, UnicodeDecodeError):
            note = self._note_path.read_bytes()
            size, checksum = _PROGRESS.unpack_from(note)
            validator = note[_PROGRESS.size :].decode("ascii")
            if validator.isprintable() and 0 < size <= self._path.stat().st_size:
                self.size, self._checksum, self._validator = size, checksum, validator

    def resumption(self) -> Pairs:
        """The headers that ask for the rest, but only of the very same file."""
        asked = (("Range", f"bytes={self.size}-"), ("If-Range", self._validator))
        return asked if self.size and self._validator else ()

    def begin(self, status: int, headers: Mapping[str, str]) -> bool:
        """False for a range that is not the one that was asked for."""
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
            self._files = file, self._open.enter_context(self._note_path.open("wb"))
        self.write(b"")
        return True

    def write(self, chunk: bytes) -> None:
        assert self._files is not None
        file, note = self._files
        with disk.explain_errors(self._path):
            self.size += file.write(chunk)
            self._checksum = zlib.crc32(chunk, self._checksum)
            file.flush()
            note.write(_PROGRESS.pack(self.size, self._checksum) + self._validator.encode())
            note.seek(0)

    @property
    def has_begun(self) -> bool:
        return self._files is not None

    @property
    def is_whole(self) -> bool:
        return self._whole_size in (None, self.size)

    def close(self) -> None:
        with disk.explain_errors(self._path):
            self._open.close()

    def discard(self) -> None:
        self.close()
        self.size, self._checksum, self._whole_size = 0, 0, None
        with disk.explain_errors(self._path):
            self._note_path.unlink(missing_ok=True)
            self._path.unlink(missing_ok=True)

    def keep(self) -> ArchiveRange | None:
        """None if what it carried on from was spoilt, as by a power cut. Call it in a thread."""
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
                self._note_path.unlink(missing_ok=True)  # after a failed sync, it starts afresh
                sync(file.fileno())
            path = self._archive / (name := name_for(hashed.hexdigest()))
            path.parent.mkdir(exist_ok=True)
            self._path.replace(path)
            sync_folders(*path.parents[:4])
        return ArchiveRange(name, 0, self.size)


def store(archive: Path, body: bytes) -> ArchiveRange:
    path = archive / (name := name_for(hashlib.sha256(body).hexdigest()))
    with disk.explain_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with disk.atomic_write(path) as file:
            file.write(body)
        sync_folders(*path.parents[1:4])
    return ArchiveRange(name, 0, len(body))
