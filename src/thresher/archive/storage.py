"""Where the archive's bytes lie: in a folder, or in a bucket with that folder as its spool."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from thresher.archive import disk, downloads
from thresher.archive.bucket import Bucket
from thresher.model.capture import ArchiveRange
from thresher.model.errors import BucketAway

SCRATCH = "scratch"
_CACHED_BYTES = 32 << 20
_CACHED_SIZES = 10_000


class Storage:
    """Reads raise OSError for what is not there, and BucketAway."""

    def __init__(self, folder: Path, bucket: Bucket | None = None, earlier: Path | None = None):
        """`earlier` holds what was archived before there was a bucket."""
        self.folder, self.bucket, self._earlier = folder, bucket, earlier
        self._sizes: dict[str, int] = {}
        self._cache: dict[ArchiveRange, bytes] = {}
        self._cached_bytes = 0

    def on_disk(self, name: str) -> Path | None:
        paths = (folder / name for folder in (self.folder, self._earlier) if folder)
        return next((path for path in paths if path.is_file()), None)

    def locate(self, name: str) -> str:
        """As a user would name it."""
        if self.bucket is None:
            return str(self.folder / name)
        return str(self.on_disk(name) or f"{self.bucket.address}/{name}")

    def size(self, name: str) -> int:
        if self.bucket is None:
            return (self.folder / name).stat().st_size
        with suppress(FileNotFoundError):  # it may be uploaded at any moment
            if path := self.on_disk(name):
                return path.stat().st_size
        if (size := self._sizes.get(name)) is None:
            if len(self._sizes) > _CACHED_SIZES:
                self._sizes.clear()
            size = self._sizes[name] = self.bucket.size(name)
        return size

    def read(self, place: ArchiveRange) -> bytes:
        if self.bucket is None:
            return _read(f"{self.folder}/{place.segment}", place)
        if cached := self._cache.get(place):
            return cached
        with suppress(FileNotFoundError):
            if path := self.on_disk(place.segment):
                return _read(path, place)
        if not self._is_within(place):
            return b""
        return self.bucket.read(place.segment, [(place.offset, place.length)])[0]

    def fetch(self, places: Iterable[ArchiveRange]) -> dict[ArchiveRange, bytes]:
        """Those that only the bucket has, in few requests. It is safe in a thread."""
        assert self.bucket is not None
        wanted, room = defaultdict(list), _CACHED_BYTES // 2
        for place in dict.fromkeys(places):
            if place not in self._cache and place.length <= room:
                wanted[place.segment].append(place)
                room -= place.length
        found: dict[ArchiveRange, bytes] = {}
        for name, some in wanted.items():
            with suppress(OSError, BucketAway):  # `read` meets it again
                if not self.on_disk(name) and (whole := list(filter(self._is_within, some))):
                    spans = [(place.offset, place.length) for place in whole]
                    found.update(zip(whole, self.bucket.read(name, spans), strict=True))
        return found

    def add_to_cache(self, fetched: dict[ArchiveRange, bytes]) -> None:
        for place in fetched.keys() - self._cache.keys():
            self._cache[place] = fetched[place]
            self._cached_bytes += len(fetched[place])
        while self._cached_bytes > _CACHED_BYTES:
            self._cached_bytes -= len(self._cache.pop(next(iter(self._cache))))

    @contextmanager
    def local_copy(self, name: str) -> Iterator[Path]:
        """A file to read, which lasts for the block."""
        if self.bucket is None:
            yield self.folder / name
            return
        with self.scratch() as folder:
            copy = folder / Path(name).name
            with suppress(OSError):  # a link outlasts the spool's own copy
                if path := self.on_disk(name):
                    copy.hardlink_to(path)
            if copy.exists():
                yield copy
            elif path := self.on_disk(name):
                yield path
            else:
                self.bucket.download(name, copy)
                yield copy

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the spool's disk."""
        parent = self.folder / SCRATCH
        with ExitStack() as stack:
            with disk.explain_errors(parent):
                parent.mkdir(parents=True, exist_ok=True)
                folder = stack.enter_context(disk.temporary_folder(parent))
            yield folder

    def _is_within(self, place: ArchiveRange) -> bool:
        return place.offset + place.length <= self.size(place.segment)


def _read(path: Path | str, place: ArchiveRange) -> bytes:
    file = os.open(path, os.O_RDONLY)
    try:
        return os.pread(file, place.length, place.offset)
    finally:
        os.close(file)


_MEASURED_EVERY_SECONDS = 0.2


class Spool:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._size, self._measured_at = 0, -_MEASURED_EVERY_SECONDS

    def segments(self) -> Iterator[Path]:
        return self.folder.glob("[0-9]*/*.warc")

    def downloads(self) -> Iterator[Path]:
        """Those that are whole."""
        return (self.folder / downloads.FOLDER).glob(f"??/{'[0-9a-f]' * 64}")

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
