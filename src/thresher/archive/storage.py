"""Read ranges of the archive's bytes, from a folder or from a bucket and its local spool."""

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
_MEASURED_EVERY_SECONDS = 0.2


class Storage:
    """The archive's files, wherever each now is. Reads raise OSError for a missing one, or
    BucketAway.
    """

    def __init__(self, folder: Path, bucket: Bucket | None = None, earlier: Path | None = None):
        """With a bucket, `folder` is its spool, and `earlier` the archive from before it."""
        self.folder, self.bucket, self._earlier = folder, bucket, earlier
        self._sizes: dict[str, int] = {}
        self._cache: dict[ArchiveRange, bytes] = {}
        self._cached_bytes = 0

    def on_disk(self, name: str) -> Path | None:
        """Return the file's path on this machine, or None if it is not here."""
        paths = (folder / name for folder in (self.folder, self._earlier) if folder)
        return next((path for path in paths if path.is_file()), None)

    def locate(self, name: str) -> str:
        """Return the path or the s3:// URL of a file, to show to a user."""
        if self.bucket is None:
            return str(self.folder / name)
        return str(self.on_disk(name) or f"{self.bucket.address}/{name}")

    def size(self, name: str) -> int:
        """Return a file's size in bytes. Sizes in the bucket are cached."""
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

    def read(self, location: ArchiveRange) -> bytes:
        """Read a range. The result is short or empty if the file ends too soon."""
        if self.bucket is None:
            return _read(f"{self.folder}/{location.segment}", location)
        if cached := self._cache.get(location):
            return cached
        with suppress(FileNotFoundError):
            if path := self.on_disk(location.segment):
                return _read(path, location)
        if not self._is_within(location):
            return b""
        return self.bucket.read(location.segment, [(location.offset, location.length)])[0]

    def fetch(self, locations: Iterable[ArchiveRange]) -> dict[ArchiveRange, bytes]:
        """Download those ranges that only the bucket has, in few requests. Safe in a thread."""
        assert self.bucket is not None
        wanted, room = defaultdict(list), _CACHED_BYTES // 2
        for location in dict.fromkeys(locations):
            if location not in self._cache and location.length <= room:
                wanted[location.segment].append(location)
                room -= location.length
        found: dict[ArchiveRange, bytes] = {}
        for name, some in wanted.items():
            with suppress(OSError, BucketAway):  # `read` meets it again
                if not self.on_disk(name) and (whole := list(filter(self._is_within, some))):
                    spans = [(location.offset, location.length) for location in whole]
                    found.update(zip(whole, self.bucket.read(name, spans), strict=True))
        return found

    def add_to_cache(self, fetched: dict[ArchiveRange, bytes]) -> None:
        """Keep fetched ranges for `read`, and drop the oldest once the cache is full."""
        for location in fetched.keys() - self._cache.keys():
            self._cache[location] = fetched[location]
            self._cached_bytes += len(fetched[location])
        while self._cached_bytes > _CACHED_BYTES:
            self._cached_bytes -= len(self._cache.pop(next(iter(self._cache))))

    @contextmanager
    def local_copy(self, name: str) -> Iterator[Path]:
        """Yield a path at which the file can be read for the length of the block."""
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
        """Yield a temporary folder on the spool's disk."""
        parent = self.folder / SCRATCH
        with ExitStack() as stack:
            with disk.explain_errors(parent):
                parent.mkdir(parents=True, exist_ok=True)
                folder = stack.enter_context(disk.temporary_folder(parent))
            yield folder

    def _is_within(self, location: ArchiveRange) -> bool:
        return location.offset + location.length <= self.size(location.segment)


def _read(path: Path | str, location: ArchiveRange) -> bytes:
    file = os.open(path, os.O_RDONLY)
    try:
        return os.pread(file, location.length, location.offset)
    finally:
        os.close(file)


class Spool:
    """The segments and downloads that wait on this machine's disk to be uploaded."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._size, self._measured_at = 0, -_MEASURED_EVERY_SECONDS

    def segments(self) -> Iterator[Path]:
        """Yield the path of each segment, open or sealed."""
        return self.folder.glob("[0-9]*/*.warc")

    def downloads(self) -> Iterator[Path]:
        """Yield the path of each finished download."""
        return downloads.in_folder(self.folder)

    def name_of(self, path: Path) -> str:
        """Return the name that a spooled file has in the archive."""
        return path.relative_to(self.folder).as_posix()

    @property
    def size(self) -> int:
        """The bytes that wait, as measured a moment ago at most."""
        if time.monotonic() - self._measured_at > _MEASURED_EVERY_SECONDS:
            self._size = sum(map(_size_of, (*self.segments(), *self.downloads())))
            self._measured_at = time.monotonic()
        return self._size

    @property
    def is_full(self) -> bool:
        """Whether fetching must wait for uploads."""
        return self.size >= self.limit


def _size_of(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
