"""Refuse to write a command's output over a file that thresher or one of its sources needs."""

import csv
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from thresher.api import lookup
from thresher.api.lookup import Folder, NeverRun, SourceName
from thresher.home import FILES, FOLDERS, Home
from thresher.model.errors import UsageError
from thresher.ops.backup import repository
from thresher.publish.pages_table import PAGES
from thresher.source.load import FileUse, files_read_by, read_name
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.published import changes
from thresher.store.sources import StoredSource

_SQLITE_ENDINGS = ("", "-wal", "-shm", "-journal")
_HEADER_BYTES = 100_000


def refuse_inside_home(path: Path, home: Folder = None) -> None:
    """Raise UsageError for one of thresher's own files. A home may hold others, such as exports."""
    place, target = Home.find(home), Path(os.path.realpath(path))
    homes = [place.folder, *(parent for parent in target.parents if _holds(parent, "thresher.db"))]
    files = [folder / name for folder in homes for name in (*FILES, ".gitignore")]
    folders = [folder / name for folder in homes for name in FOLDERS]
    for backups in (parent for parent in target.parents if _holds(parent, *repository.FOLDERS)):
        folders += [backups / name for name in repository.FOLDERS]
    if place.database_url.drivername == "sqlite":
        files.append(Path(place.database_url.database or ""))
    own = [Path(f"{file}{ending}") for file in files for ending in _SQLITE_ENDINGS]
    if any(_is_same(target, file) for file in own) or any(
        _is_same(above, folder) for folder in folders for above in (target, *target.parents)
    ):
        raise UsageError(f"{path} is thresher's own. Choose another place.")


def refuse_to_overwrite(
    path: Path | None,
    home: Folder = None,
    *,
    exported: SourceName | None = None,
    is_a_draft: bool = False,
) -> None:
    """Raise UsageError if the file is thresher's own, a source, or one that a source reads.

    An earlier export of `exported` may be replaced though it is another source's input. A draft
    may replace a source's YAML.
    """
    if path is None:
        return
    refuse_inside_home(path, home)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
        return
    files = _source_files(path, home, exported)
    folders = {Path(), path.parent, *(file.parent for file in files)}
    if any(_is_same(path, folder / ".env") for folder in folders):
        raise UsageError(f"{path} holds the sources' variables. Choose another file.")
    for what, file in _uses(path, files):
        if what is FileUse.DEFINITION and is_a_draft:
            continue
        remedy = "Choose another file."
        if what is FileUse.INPUT and exported and read_name(file) != lookup.name_of(exported):
            if _is_an_export(path, exported, home):
                continue
            remedy += " Or, if the export is to feed that source, delete the file first."
        raise UsageError(f"{path} is {what} of the source {file}. {remedy}")


def _source_files(path: Path, home: Folder, exported: SourceName | None) -> list[Path]:
    """Return the sources that the home knows, and those nearby, which may never have run."""
    found = [exported.path] if isinstance(exported, Source) and exported.path else []
    known: list[StoredSource] = lookup.query(home, sources.all_defined, [])
    found += [Path(source.path) for source in known if source.path]
    for folder in (Path.cwd(), path.resolve().parent):
        found += [*folder.glob("*.yaml"), *folder.glob("*.yml")]
    return [file for file in dict.fromkeys(found) if os.path.isfile(file)]  # noqa: PTH113


def _uses(path: Path, files: list[Path]) -> Iterator[tuple[FileUse, Path]]:
    """Yield what the path is to each of these sources that needs it, with that source."""
    for file in files:
        needed = [(file, FileUse.DEFINITION)]
        with suppress(UsageError):
            needed += files_read_by(file).items()
        yield from ((what, file) for other, what in needed if _is_same(path, other))


def _is_an_export(path: Path, source: SourceName, home: Folder) -> bool:
    """Return True if the file begins with a header that a CSV export of the source has had."""
    tables = [PAGES, *(source.tables.values() if isinstance(source, Source) else ())]
    with suppress(NeverRun), lookup.reading(source, home) as (conn, found):
        tables += changes.all_table_shapes(conn, found.id)
    with suppress(OSError, csv.Error), path.open("rb") as file:
        line = file.readline(_HEADER_BYTES).decode(errors="replace")
        # Provenance adds columns that begin with an underscore, as no field's name does.
        names = [name for row in csv.reader([line]) for name in row if not name.startswith("_")]
        headers = [[column.name for column in table.columns] for table in tables]
        return line.endswith("\r\n") and names in headers
    return False


def _holds(folder: Path, *names: str) -> bool:
    return all(os.path.lexists(folder / name) for name in names)


def _is_same(path: Path, other: Path) -> bool:
    """Compare two paths by identity where both exist, which sees through hard links and case."""
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return "\0" not in str(other) and os.path.realpath(path) == os.path.realpath(other)
