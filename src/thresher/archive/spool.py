"""What waits on this machine's disk for the bucket."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from thresher.archive import files

_MEASURED_EVERY_SECONDS = 0.2


class Spool:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._size, self._measured_at = 0, -_MEASURED_EVERY_SECONDS

    def segments(self) -> Iterator[Path]:
        return self.folder.glob("[0-9]*/*.warc")

    def downloads(self) -> Iterator[Path]:
        """Those that are whole."""
        return (self.folder / files.FOLDER).glob(f"??/{'[0-9a-f]' * 64}")

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    @property
    def size(self) -> int:
        if time.monotonic() - self._measured_at > _MEASURED_EVERY_SECONDS:
            self._size = sum(map(_size_of, (*self.segments(), *self.downloads())))
            self._measured_at = time.monotonic()
        return self._size

    @property
    def is_full(self) -> bool:
        return self.size >= self.limit


def _size_of(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
