"""Files that outlast a power cut, whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from thresher.archive import temporary
from thresher.model import open_files
from thresher.model.errors import ThresherError
from thresher.model.filesystem import sync, sync_folders


@contextmanager
def replacing(target: Path, drafts: Path | None = None) -> Iterator[BinaryIO]:
    """What is written takes the target's place at the end. Until then it is in `drafts`."""
    with temporary.file(drafts or target.parent) as (draft, out):
        yield out
        out.flush()
        sync(out.fileno())
        draft.replace(target)
    sync_folders(target.parent)


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if open_files.is_shortage(error):
            raise open_files.OutOfFiles from error
        raise ThresherError(
            f"cannot write the archive {path}: {error.strerror}. "
            "Mend that, then run the same command: nothing is lost."
        ) from error
