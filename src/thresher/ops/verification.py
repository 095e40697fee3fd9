"""Read and check each part of the archive that the database names, while work goes on."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from sqlalchemy import Connection

from thresher.archive import audit, files, objects, temporary
from thresher.archive.captures import Archive
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.table import Row
from thresher.store.database import Database
from thresher.store.notebook import Notebook, no_room, notebook
from thresher.store.upkeep import dump, inventory

_MOST_LOOKS = 6


class ArchiveFile(NamedTuple):
    """A segment or a download."""

    name: str
    size: int | None = None  # a segment's committed bytes
    is_spooled: bool = False  # it may still be on the disk of the machine that wrote it

    @property
    def is_download(self) -> bool:
        return self.name.startswith(files.FOLDER)

    @property
    def key(self) -> str:
        """Segments only grow, so this stands for their very bytes."""
        return self.name if self.is_download else f"{self.name} {self.size}"


class Problem(NamedTuple):
    part: str
    state: Literal["missing", "unreadable", "damaged"]
    detail: str
    url: str | None = None

    def __str__(self) -> str:
        return f"{self.part} is {self.state}: {self.detail}" + (f" ({self.url})" * bool(self.url))


class Copy(NamedTuple):
    sha256: str
    size: int


class Verification:
    """What one snapshot of the database expects. It outlasts the snapshot."""

    def __init__(self, archive: Archive, stack: ExitStack) -> None:
        self._archive = archive
        self._parts: Notebook[ArchiveFile] = stack.enter_context(notebook(ArchiveFile))
        self._records: Notebook[tuple[ArchiveRange, Capture | None]] = stack.enter_context(
            notebook(tuple[ArchiveRange, Capture | None])
        )
        # For each download, the URL and segment of each capture that names it.
        self._uses: Notebook[tuple[str, str | None]] = stack.enter_context(
            notebook(tuple[str, str | None])
        )
        self.captures = 0
        self.elsewhere: set[str] = set()

    def take(self, conn: Connection, source_id: int | None = None) -> None:
        for number, capture in enumerate(inventory.archived(conn, source_id)):
            record, body = capture.record, capture.body
            assert record and body
            self.captures += 1
            self._records.put(record.segment, (record, capture), record.offset)
            self._add(record.segment)
            if audit.is_download(body):
                self._uses.put(body.segment, (capture.url, record.segment), number)
            elif body != record:
                self._records.put(body.segment, (body, None), body.offset, replace=False)
            if body.segment != record.segment:
                self._add(body.segment)
        in_rows = inventory.files_in_rows(conn, source_id)
        for number, (sha256, url, segment) in enumerate(in_rows, self.captures):
            self._uses.put(files.name_for(sha256), (url, segment), number)
            self._add(files.name_for(sha256))
        for name, size, state in inventory.every_segment(conn, source_id):
            if self._parts.get(name):
                is_spooled = self._archive.bucket is not None and state in ("open", "sealed")
                self._parts.put(name, ArchiveFile(name, size, is_spooled))

    def _add(self, name: str) -> None:
        self._parts.put(name, ArchiveFile(name), replace=False)

    def parts(self) -> Iterator[ArchiveFile]:
        """Segments come first, as their names start with a digit. `_is_needed` relies on that."""
        return self._parts.values()

    def examine(self, part: ArchiveFile, path: Path) -> tuple[Copy | None, list[Problem]]:
        """Copy it to that path, and check the copy. Neither, if another machine still has it."""
        with temporary_errors(), path.open("w+b") as file:
            copy = self._copy(part, file)
            if isinstance(copy, Copy):
                file.flush()
                return copy, list(self._damage(part, copy, file.fileno()))
        is_missing = isinstance(copy, FileNotFoundError)
        if is_missing and not self._is_needed(part):
            self.elsewhere.update([part.name] * part.is_spooled)
            return None, []
        detail = f"cannot read {self._archive.locate(part.name)}: {copy.strerror}"
        state: Literal["missing", "unreadable"] = "missing" if is_missing else "unreadable"
        return None, [Problem(part.name, state, detail, self._url_of(part))]

    def _copy(self, part: ArchiveFile, file: BinaryIO) -> Copy | OSError:
        chunks = objects.first_bytes(objects.chunks_in(self._archive, part.name), part.size)
        hashed = hashlib.sha256()
        while True:
            try:
                chunk = next(chunks, None)
            except OSError as error:  # unlike one in writing, it is the part's own fault
                return error
            if chunk is None:
                return Copy(hashed.hexdigest(), file.tell())
            hashed.update(chunk)
            file.write(chunk)

    def _damage(self, part: ArchiveFile, copy: Copy, file: int) -> Iterator[Problem]:
        if part.is_download:
            if files.name_for(copy.sha256) != part.name:
                yield Problem(part.name, "damaged", "its SHA-256 is wrong", self._url_of(part))
            return

        def read(offset: int, length: int) -> bytes:
            return os.pread(file, min(length, copy.size), offset)

        for place, capture in self._records.under(part.name):
            try:
                audit.checked(self._archive, read, place, capture)
            except ValueError as error:
                detail = f"at byte {place.offset:,}, {error}"
                yield Problem(part.name, "damaged", detail, capture.url if capture else None)

    def _is_needed(self, part: ArchiveFile) -> bool:
        """A download is not, if its captures are all still spooled, or were lost with a spool."""
        if not part.is_download:
            return not part.is_spooled
        segments = (segment for _, segment in self._uses.under(part.name))
        return any(segment and segment not in self.elsewhere for segment in segments)

    def _url_of(self, part: ArchiveFile) -> str | None:
        use = self._uses.get(part.name)
        return use[0] if use else None


def until_steady(archive: Archive, look: Callable[[Verification], list[Problem]]) -> list[Problem]:
    """gc may take a part after a snapshot. So one is missing only if the next names it too."""
    missed: set[str] = set()
    for _ in range(_MOST_LOOKS):
        with ExitStack() as stack:
            problems = look(Verification(archive, stack))
        missed, before = {one.part for one in problems if one.state == "missing"}, missed
        if missed <= before:
            break
    return problems


def verify(database: Database, archive: Archive, source_id: int | None) -> Row:
    report: Row = {}

    def look(expected: Verification) -> list[Problem]:
        with dump.snapshot(database) as conn:
            expected.take(conn, source_id)
        problems, downloads = [], 0
        for part in expected.parts():
            downloads += part.is_download
            if not sound.get(part.key):
                copy, found = expected.examine(part, scratch / "part")
                sound.put(part.key, bool(copy and not found))
                problems += found
        report.update(captures=expected.captures, downloads=downloads)
        report.update(spooled=len(expected.elsewhere))
        return problems

    with scratch_folder() as scratch, notebook(bool) as sound:
        problems = until_steady(archive, look)
    return report | {"problems": [one._asdict() for one in problems]}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder."""
    with ExitStack() as stack:
        with temporary_errors():
            folder = stack.enter_context(temporary.folder())
        yield folder


@contextmanager
def temporary_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_room(error.strerror) from error
