"""Delete the downloads that no source names. Sources share them, and any run may store one anew."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from thresher.archive import compaction
from thresher.archive.bucket import Bucket
from thresher.model.errors import ThresherError
from thresher.model.table import FILES
from thresher.source.load import load_stored
from thresher.store import sources
from thresher.store.database import Database, batches, now
from thresher.store.upkeep import places
from thresher.store.upkeep.needs import Needs
from thresher.store.upkeep.pruning import DownloadLull

T = TypeVar("T")

_JUDGED_AT_ONCE = 50_000
_DELETED_AT_ONCE = 20  # no run begins meanwhile


@dataclass
class Downloads:
    database: Database
    keep: float
    supposed: dict[int, Needs]  # what a dry run would have left
    check_turn: Callable[[], None] | None  # None only counts
    freed: Counter[str]

    def prune_folder(self, folder: Path) -> None:
        if self.check_turn:
            compaction.restore_downloads(folder)
        before = time.time() - self._least_age()
        old = ((path.name, path) for path in compaction.downloads_older_than(folder, before))
        for spare in self._unnamed(old):
            for path in spare:
                size = path.stat().st_size
                if not self.check_turn or compaction.delete_download(path, before):
                    self.freed.update(files=1, bytes=size)

    def prune_bucket(self, bucket: Bucket) -> None:
        """An object cannot be judged out of a run's reach, as a file is. Raises AlreadyRunning."""
        lull = DownloadLull(self.database, self._may_download)
        with self.database.read() as conn:
            before = now(conn) - self._least_age()
        for spare in self._unnamed(compaction.uploads_older_than(bucket, before)):
            for some in batches(spare, _DELETED_AT_ONCE):
                with lull.held() as check_hold:
                    for entry in some:
                        if self.check_turn:
                            self.check_turn()
                            check_hold()
                            bucket.delete(entry.name)
                        self.freed.update(files=1, bytes=entry.size)

    def _least_age(self) -> float:
        with self.database.read() as conn:
            return max(self.keep, places.age_of_work_in_hand(conn))

    def _unnamed(self, by_sha256: Iterator[tuple[str, T]]) -> Iterator[list[T]]:
        while spare := dict(islice(by_sha256, _JUDGED_AT_ONCE)):
            with self.database.read() as conn:
                for sha256 in places.downloads(conn, self.supposed):
                    spare.pop(sha256, None)
            yield list(spare.values())

    def _may_download(self, name: str, revision: bytes) -> bool:
        with self.database.read() as conn:
            copy = sources.revision(conn, revision)
        try:
            return FILES.name in load_stored(name, *copy).published_tables
        except ThresherError:  # it needs a variable that only the workers have
            return True
