"""Where the archive's bytes lie: in a folder, or in a bucket with that folder as its spool."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from thresher.archive import disk, temporary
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

    def keep_at_hand(self, fetched: dict[ArchiveRange, bytes]) -> None:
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
            with disk.naming_errors(parent):
                parent.mkdir(parents=True, exist_ok=True)
                folder = stack.enter_context(temporary.folder(parent))
            yield folder

    def _is_within(self, place: ArchiveRange) -> bool:
        return place.offset + place.length <= self.size(place.segment)


def _read(path: Path | str, place: ArchiveRange) -> bytes:
    file = os.open(path, os.O_RDONLY)
    try:
        return os.pread(file, place.length, place.offset)
    finally:
        os.close(file)
