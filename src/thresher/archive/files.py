"""Downloads, each stored once under its SHA-256. A broken one carries on where it stopped."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from thresher.model.capture import Place
from thresher.model.errors import ThresherError
from thresher.model.request import Pairs

FOLDER = "files/"


def name_for(sha256: str) -> str:
    return f"{FOLDER}{sha256[:2]}/{sha256}"


class Download:
    def __init__(self, archive: Path, name: str) -> None:
        self._archive = archive
        self._path = archive / FOLDER / "partial" / name
        self._validator = self._path.with_suffix(".validator")
        self._file: BinaryIO | None = None
        self.size = self._path.stat().st_size if self._path.exists() else 0
        self._whole_size: int | None = None

    def resumption(self) -> Pairs:
        """The headers that ask for the rest, but only of the very same file."""
        validator = self._validator.read_text() if self.size and self._validator.exists() else ""
        return (("Range", f"bytes={self.size}-"), ("If-Range", validator)) if validator else ()

    def begin(self, status: int, headers: Mapping[str, str]) -> bool:
        """False for a range that is not the one that was asked for."""
        etag = headers.get("ETag", "")
        validator = etag if etag.startswith('"') else headers.get("Last-Modified", "")
        with naming_errors(self._path):
            if status == 206:
                span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
                asked = dict(self.resumption()).get("If-Range")
                if (
                    not span
                    or int(span[1]) != self.size
                    or not asked
                    or validator not in ("", asked)
                ):
                    self.discard()
                    return False
                self._whole_size = int(span[2])
            else:
                self.discard()
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._validator.write_text(validator if validator.isascii() else "")
            self._file = self._path.open("ab")
        return True

    def write(self, chunk: bytes) -> None:
        assert self._file is not None
        with naming_errors(self._path):
            self.size += self._file.write(chunk)

    @property
    def has_begun(self) -> bool:
        return self._file is not None

    @property
    def is_whole(self) -> bool:
        return self._whole_size in (None, self.size)

    def close(self) -> None:
        if self._file:
            with naming_errors(self._path):
                self._file.close()

    def discard(self) -> None:
        self.close()
        self.size = 0
        self._path.unlink(missing_ok=True)
        self._validator.unlink(missing_ok=True)

    def keep(self) -> Place:
        """Slow for a large file, so call it in a thread."""
        self.close()
        with naming_errors(self._path):
            with self._path.open("rb") as file:
                name = name_for(hashlib.file_digest(file, "sha256").hexdigest())
                os.fsync(file.fileno())
            path = self._archive / name
            path.parent.mkdir(exist_ok=True)
            self._path.replace(path)
            self._validator.unlink(missing_ok=True)
            sync_folders(path.parent, path.parent.parent, self._archive)
        return Place(name, 0, self.size)


def store(archive: Path, body: bytes) -> Place:
    download = Download(archive, secrets.token_hex(16))
    download.begin(200, {})
    download.write(body)
    return download.keep()


def sync_folders(*folders: Path) -> None:
    """A new file outlasts a power cut only once the folders that lead to it are synced."""
    for folder in folders:
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ThresherError(
            f"cannot write the archive {path}: {error.strerror}. "
            "Mend that, then run the same command: nothing is lost."
        ) from error
