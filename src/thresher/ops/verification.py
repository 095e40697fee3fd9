"""Check that the archive has every file that the database names, undamaged, while work goes on."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from sqlalchemy import Connection

from thresher.archive import disk, downloads, integrity, object_store
from thresher.archive.captures import Archive
from thresher.archive.downloads import is_download
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.table import Row
from thresher.ops.backup.manifest import Blob
from thresher.store.database import Database
from thresher.store.disk_collections import DiskDict, disk_dict, temporary_file_error
from thresher.store.maintenance import archive_index, dump

_MOST_PASSES = 6


class ArchiveFile(NamedTuple):
    """A segment or a download that the database names."""

    name: str
    size: int | None = None  # a segment's committed bytes
    is_spooled: bool = False  # it may still be on the disk of the machine that wrote it

    @property
    def is_download(self) -> bool:
        """Whether it is a downloaded file, rather than a segment."""
        return self.name.startswith(downloads.FOLDER)

    @property
    def key(self) -> str:
        """A name for the file's very bytes. Segments only grow, so name and size are enough."""
        return self.name if self.is_download else f"{self.name} {self.size}"


class Problem(NamedTuple):
    """What is wrong with one file of the archive."""

    part: str
    state: Literal["missing", "unreadable", "damaged"]
    detail: str
    url: str | None = None

    def __str__(self) -> str:
        return f"{self.part} is {self.state}: {self.detail}" + (f" ({self.url})" * bool(self.url))


class Verifier:
    """Checks the archive against one snapshot of the database, which it outlasts."""

    def __init__(self, archive: Archive, stack: ExitStack) -> None:
        self._archive = archive
        self._files: DiskDict[ArchiveFile] = stack.enter_context(disk_dict(ArchiveFile))
        self._records: DiskDict[tuple[ArchiveRange, Capture | None]] = stack.enter_context(
            disk_dict(tuple[ArchiveRange, Capture | None])
        )
        # For each download, the URL and segment of each capture that names it.
        self._uses: DiskDict[tuple[str, str | None]] = stack.enter_context(
            disk_dict(tuple[str, str | None])
        )
        self.captures = 0
        self.spooled: set[str] = set()

    def load(self, conn: Connection, source_id: int | None = None) -> None:
        """Note every file and record that the snapshot expects, of one source or of all."""
        for number, capture in enumerate(archive_index.archived_captures(conn, source_id)):
            record, body = capture.record, capture.body
            assert record and body
            self.captures += 1
            self._records.put(record.segment, (record, capture), record.offset)
            self._add(record.segment)
            if is_download(body):
                self._uses.put(body.segment, (capture.url, record.segment), number)
            elif body != record:
                self._records.put(body.segment, (body, None), body.offset, replace=False)
            if body.segment != record.segment:
                self._add(body.segment)
        in_rows = archive_index.files_in_rows(conn, source_id)
        for number, (sha256, url, segment) in enumerate(in_rows, self.captures):
            self._uses.put(downloads.name_for(sha256), (url, segment), number)
            self._add(downloads.name_for(sha256))
        for name, _, size, state, *_ in archive_index.all_segments(conn, source_id):
            if self._files.get(name):
                is_spooled = self._archive.bucket is not None and state in ("open", "sealed")
                self._files.put(name, ArchiveFile(name, size, is_spooled))

    def _add(self, name: str) -> None:
        self._files.put(name, ArchiveFile(name), replace=False)

    def files(self) -> Iterator[ArchiveFile]:
        """Yield the expected files. Segments come first, which `_is_needed` relies on."""
        return self._files.values()

    def copy_and_check(self, part: ArchiveFile, path: Path) -> tuple[Blob | None, list[Problem]]:
        """Copy a file to `path`, and return the copy's digest and problems.

        There is neither while the file is still in another machine's spool.
        """
        with temporary_errors(), path.open("w+b") as file:
            copy = self._copy(part, file)
            if isinstance(copy, Blob):
                file.flush()
                return copy, list(self._damage(part, copy, file.fileno()))
        is_missing = isinstance(copy, FileNotFoundError)
        if is_missing and not self._is_needed(part):
            self.spooled.update([part.name] * part.is_spooled)
            return None, []
        detail = f"cannot read {self._archive.locate(part.name)}: {copy.strerror}"
        state: Literal["missing", "unreadable"] = "missing" if is_missing else "unreadable"
        return None, [Problem(part.name, state, detail, self._url_of(part))]

    def _copy(self, part: ArchiveFile, file: BinaryIO) -> Blob | OSError:
        chunks = object_store.first_bytes(
            object_store.chunks_in(self._archive, part.name), part.size
        )
        hashed = hashlib.sha256()
        while True:
            try:
                chunk = next(chunks, None)
            except OSError as error:  # unlike one in writing, it is the archive's fault
                return error
            if chunk is None:
                return Blob(hashed.hexdigest(), file.tell())
            hashed.update(chunk)
            file.write(chunk)

    def _damage(self, part: ArchiveFile, copy: Blob, file: int) -> Iterator[Problem]:
        if part.is_download:
            if downloads.name_for(copy.sha256) != part.name:
                yield Problem(part.name, "damaged", "its SHA-256 is wrong", self._url_of(part))
            return

        def read(offset: int, length: int) -> bytes:
            return os.pread(file, min(length, copy.size), offset)

        for place, capture in self._records.get_all(part.name):
            try:
                integrity.read_verified(self._archive, read, place, capture)
            except ValueError as error:
                detail = f"at byte {place.offset:,}, {error}"
                yield Problem(part.name, "damaged", detail, capture.url if capture else None)

    def _is_needed(self, part: ArchiveFile) -> bool:
        """Return False for a file that may rightly be absent.

        That is a spooled segment, or a download whose captures are all spooled or were lost.
        """
        if not part.is_download:
            return not part.is_spooled
        segments = (segment for _, segment in self._uses.get_all(part.name))
        return any(segment and segment not in self.spooled for segment in segments)

    def _url_of(self, part: ArchiveFile) -> str | None:
        use = self._uses.get(part.name)
        return use[0] if use else None


def check_until_stable(
    archive: Archive, check: Callable[[Verifier], list[Problem]]
) -> list[Problem]:
    """Call `check` with a new verifier until no further file is missing. Return the last problems.

    gc may delete a file after a snapshot, so it is missing only if the next snapshot names it too.
    """
    missed: set[str] = set()
    for _ in range(_MOST_PASSES):
        with ExitStack() as stack:
            problems = check(Verifier(archive, stack))
        before = missed
        missed = {problem.part for problem in problems if problem.state == "missing"}
        if missed <= before:
            break
    return problems


def verify_archive(database: Database, archive: Archive, source_id: int | None) -> Row:
    """Check the archive of one source, or of all. Return the counts and the problems."""
    report: Row = {}

    def check(verifier: Verifier) -> list[Problem]:
        with dump.snapshot(database) as conn:
            verifier.load(conn, source_id)
        problems, download_count = [], 0
        for part in verifier.files():
            download_count += part.is_download
            if not verified.get(part.key):
                copy, found = verifier.copy_and_check(part, scratch / "part")
                verified.put(part.key, bool(copy and not found))
                problems += found
        report.update(captures=verifier.captures, downloads=download_count)
        report.update(spooled=len(verifier.spooled))
        return problems

    with scratch_folder() as scratch, disk_dict(bool) as verified:
        problems = check_until_stable(archive, check)
    return report | {"problems": [problem._asdict() for problem in problems]}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a temporary folder, or raise an error that says how to get room for one."""
    with ExitStack() as stack:
        with temporary_errors():
            folder = stack.enter_context(disk.temporary_folder())
        yield folder


@contextmanager
def temporary_errors() -> Iterator[None]:
    """Report an OSError as a lack of room for temporary files."""
    try:
        yield
    except OSError as error:
        raise temporary_file_error(error.strerror) from error
