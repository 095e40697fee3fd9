"""Delete the downloads that no source names. Sources share them, and any run may store one anew."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from thresher.archive import downloads
from thresher.archive.bucket import Bucket
from thresher.model.errors import ThresherError
from thresher.model.table import FILES
from thresher.source.load import load_stored
from thresher.store import sources
from thresher.store.database import Database, batches, now
from thresher.store.maintenance import archive_index
from thresher.store.maintenance.gc_roots import GcRoots
from thresher.store.maintenance.pruning import DownloadIdleGuard

T = TypeVar("T")

_CHECKED_AT_ONCE = 50_000
_DELETED_AT_ONCE = 20  # no run begins meanwhile


@dataclass
class DownloadPruner:
    """Deletes the downloads that are old enough and that no row names."""

    database: Database
    keep: float
    dry_run_roots: dict[int, GcRoots]  # what a dry run would have left
    check_lease: Callable[[], None] | None  # None only counts
    freed: Counter[str]

    def prune_folder(self, folder: Path) -> None:
        """Delete the spare downloads in a local folder, while runs go on."""
        if self.check_lease:
            downloads.undo_deletions(folder)
        before = time.time() - self._least_age()
        old = ((path.name, path) for path in downloads.stored_before(folder, before))
        for spare in self._unreferenced(old):
            for path in spare:
                size = path.stat().st_size
                if not self.check_lease or downloads.delete_if_older(path, before):
                    self.freed.update(files=1, bytes=size)

    def prune_bucket(self, bucket: Bucket) -> None:
        """Delete the spare downloads in a bucket, while no source that downloads is running.

        Unlike a file, an object cannot be moved out of a run's reach first. Raises AlreadyRunning.
        """
        guard = DownloadIdleGuard(self.database, self._may_download)
        with self.database.read() as conn:
            before = now(conn) - self._least_age()
        for spare in self._unreferenced(downloads.uploaded_before(bucket, before)):
            for batch in batches(spare, _DELETED_AT_ONCE):
                with guard.held() as check_hold:
                    for entry in batch:
                        if self.check_lease:
                            self.check_lease()
                            check_hold()
                            bucket.delete(entry.name)
                        self.freed.update(files=1, bytes=entry.size)

    def _least_age(self) -> float:
        with self.database.read() as conn:
            return max(self.keep, archive_index.oldest_live_run_age(conn))

    def _unreferenced(self, by_sha256: Iterator[tuple[str, T]]) -> Iterator[list[T]]:
        while spare := dict(islice(by_sha256, _CHECKED_AT_ONCE)):
            with self.database.read() as conn:
                for sha256 in archive_index.downloads(conn, self.dry_run_roots):
                    spare.pop(sha256, None)
            yield list(spare.values())

    def _may_download(self, name: str, revision: bytes) -> bool:
        with self.database.read() as conn:
            copy = sources.revision(conn, revision)
        try:
            return FILES.name in load_stored(name, *copy).published_tables
        except ThresherError:  # it needs a variable that only the workers have
            return True
