"""Export downloaded files, under names that are safe and that never collide."""

import filecmp
import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from thresher.archive import disk, downloads
from thresher.archive.captures import Archive
from thresher.model.errors import ThresherError
from thresher.model.filenames import safe_name
from thresher.model.filesystem import make_folder
from thresher.model.table import Row


def write_files(rows: Iterable[Row], archive: Archive, folder: Path) -> int:
    """Copy each distinct file into the folder, replacing none. Return how many there are."""
    written: set[str] = set()
    try:
        make_folder(folder)
        # Drafts have a folder of their own, or each would look through all that is there.
        with disk.temporary_folder(folder) as drafts:
            taken = {path.name.casefold(): path for path in folder.iterdir()}
            for row in rows:
                if row["sha256"] in written:
                    continue
                written.add(row["sha256"])
                with archive.local_copy(downloads.name_for(row["sha256"])) as stored:
                    _write(row, stored, folder, drafts, taken)
    except OSError as error:
        raise ThresherError(
            f"cannot export the files: {error.filename or folder}: {error.strerror}"
        ) from error
    return len(written)


def _write(row: Row, stored: Path, folder: Path, drafts: Path, taken: dict[str, Path]) -> None:
    plain = folder / safe_name(row["name"] or "", row["mime_type"])
    for path in (plain, *(plain.with_stem(f"{plain.stem}-{row['sha256'][:n]}") for n in (8, 64))):
        there = taken.get(path.name.casefold())
        if there is None:
            with stored.open("rb") as old, disk.atomic_write(path, drafts) as new:
                if hashlib.file_digest(old, "sha256").hexdigest() != row["sha256"]:
                    raise ThresherError(
                        f"cannot export {row['url']}: its copy in the archive is damaged. "
                        "To fetch it again, run the source with --force."
                    )
                old.seek(0)
                shutil.copyfileobj(old, new)
            taken[path.name.casefold()] = path
        if there is None or (there.is_file() and filecmp.cmp(stored, there, shallow=False)):
            return
