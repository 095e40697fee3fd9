"""Apply retention to every source: prune rows, compact segments and delete downloads."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from thresher.archive import compaction, disk, downloads
from thresher.crawl.archive_location import is_elsewhere
from thresher.home import Home
from thresher.model.errors import AlreadyRunning, ThresherError, plural
from thresher.model.table import Row
from thresher.ops import orphans
from thresher.ops.gc.compaction import Compactor, delete_unused
from thresher.ops.gc.downloads import DownloadPruner
from thresher.ops.partial_failure import ErrorCollector
from thresher.ops.reports import throughput
from thresher.ops.retention import Retention
from thresher.runtime.calls import Repeater
from thresher.store import leases, sources
from thresher.store.database import Database, now
from thresher.store.maintenance import archive_index, pruning, version_compaction
from thresher.store.maintenance.gc_roots import GcRoots
from thresher.store.maintenance.pruning import IdleGuard, Pruner
from thresher.store.outbox import consumers
from thresher.store.published import sharing
from thresher.store.sources import StoredSource

_LEASE_SECONDS = 60
_NOUNS = {
    "jobs": "job",
    "hosts": "idle host",
    "events": "event",
    "spending": "paid call",
    "reports": "quality report",
    "page_changes": "page change",
    "pages": "page",
    "extractions": "extraction",
    "captures": "capture",
    "versions": "quiet version",
    "segments": "segment",
    "files": "download",
}
_LEDGER_SECONDS = 400 * 86_400


def collect_garbage(
    home: Home,
    keep: Retention,
    names: Collection[str] = (),
    *,
    dry_run: bool = False,
    doubted: float = 0,
) -> Row:
    """Free what retention no longer keeps, of the named sources or of all. Return the counts.

    All is kept `doubted` seconds longer. Raises PartlyDone, once every source has been tried.
    """
    collector = _Collector(home, keep, dry_run, doubted)
    if home.exists:
        with (
            home.open() as database,
            nullcontext(lambda: None) if dry_run else gc_lease(database) as check_lease,
        ):
            collector.collect(database, names, check_lease)
    freed = {count: collector.freed[count] for count in (*_NOUNS, "bytes")}
    report = {"dry_run": dry_run, **freed, "busy": collector.busy, "notes": collector.notes}
    collector.errors.raise_any([report])
    return report


def describe_freed(freed: Row) -> str:
    """Return the counts of a gc as words, or "" if it freed nothing."""
    counts = ((freed[name], noun) for name, noun in _NOUNS.items())
    return ", ".join(plural(count, noun) for count, noun in counts if count)


@contextmanager
def gc_lease(database: Database) -> Iterator[Callable[[], None]]:
    """Hold the lease that keeps a second gc out. Yield a function that raises if it is lost."""
    with database.write() as conn:
        if not (lease := leases.acquire(conn, "gc", _LEASE_SECONDS)):
            raise ThresherError("another gc is at work on this database. Let it end.")

    def renew() -> None:
        with database.write() as conn:
            leases.renew(conn, lease, now(conn), _LEASE_SECONDS)

    def check() -> None:
        with database.read() as conn:
            if not leases.is_held(conn, lease):
                raise ThresherError("gc was stalled, and another took over. Run it again.")

    renewing = Repeater(renew, _LEASE_SECONDS / 10, lambda _: None)
    renewing.start()
    try:
        yield check
    finally:
        renewing.stop(_LEASE_SECONDS)
        with suppress(ThresherError), database.write() as conn:  # else it lapses
            leases.release(conn, *lease)


class _Collector:
    def __init__(self, home: Home, keep: Retention, dry_run: bool, doubted: float) -> None:
        self._archive, self._dry_run = home.archive, dry_run
        self._keep = Retention(*(seconds + doubted for seconds in keep))
        self._ledger_seconds = _LEDGER_SECONDS + doubted
        self._folders = _download_folders(home)
        is_shared = home.database_url.drivername != "sqlite"
        self._may_be_elsewhere = is_shared or (home.folder / "spool").is_dir()
        self._pruned_runs: set[int] = set()
        self._dry_run_roots: dict[int, GcRoots] = {}  # what a dry run would have left
        self.freed: Counter[str] = Counter()
        self.busy: list[str] = []
        self.notes: list[str] = []
        self.errors = ErrorCollector()

    def collect(
        self, database: Database, names: Collection[str], check_lease: Callable[[], None]
    ) -> None:
        with database.read() as conn:
            at = now(conn)
            known = sources.all_with_archive(conn)
            chosen = [source for source in known if not names or source.name in names]
            shared = [
                table
                for name, table in sharing.tables_by_name(conn).items()
                if not names or name in names
            ]
        jobs_since, archive_since = (max(at - seconds, 0) for seconds in self._keep)
        if not self._dry_run:
            with self.errors.of("orphans"):
                orphans.clean_up_orphans(database)
            with self.errors.of("metrics"):
                throughput.roll_up(database)
        pruner = Pruner(database, None if self._dry_run else database.write)
        has_archive = self._can_use_archive(database)
        for source in chosen:
            with self.errors.of(source.name):
                self._prune_runs(pruner, source, jobs_since)
                if not has_archive:
                    continue
                # What a compaction that was cut short left goes first, to make room for this one.
                self._delete_unused(database, source, check_lease)
                if not self._dry_run:
                    compaction.sweep_temporaries(self._archive, source.id)
                try:
                    self._prune_archive(database, source, archive_since, check_lease)
                except AlreadyRunning:
                    self.busy.append(source.name)
                # Not after an error: a commit that SQLite reported as failed may yet be recovered
                # from its log, and name a copy that seems unused. The next gc's lease settles that.
                self._delete_unused(database, source, check_lease)
        for table in shared:
            with self.errors.of(table.name):
                self.freed["versions"] += version_compaction.compact_versions(
                    pruner, table.id, archive_since
                )
        if has_archive:
            with self.errors.of("downloads"):
                self._prune_downloads(database, check_lease)
        if not names:
            self.freed["hosts"] = pruning.prune_hosts(pruner, jobs_since, self._pruned_runs)
            self.freed.update(pruning.prune_ledgers(pruner, at - self._ledger_seconds))
            with database.write() as conn:
                self.freed["events"] = consumers.prune(conn, jobs_since)
                if self._dry_run:
                    conn.rollback()

    def _delete_unused(
        self, database: Database, source: StoredSource, check_lease: Callable[[], None]
    ) -> None:
        """Delete the segments that a compaction has replaced, or made and never used."""
        if not self._dry_run:
            check_lease()
            delete_unused(database, self._archive, source.id)

    def _can_use_archive(self, database: Database) -> bool:
        with self.errors.of("the archive is left as it is"):
            if self._archive.bucket:
                self._archive.bucket.check()
            # From a machine that lacks the fleet's settings, gc would forget what it cannot delete.
            if self._may_be_elsewhere and is_elsewhere(database, self._archive.size):
                raise ThresherError(
                    f"this database's segments are not in {self._archive.locate('')}. "
                    "Set THRESHER_S3_BUCKET or THRESHER_HOME as its runs had them."
                )
            return True
        return False

    def _prune_runs(self, pruner: Pruner, source: StoredSource, since: float) -> None:
        with pruner.database.read() as conn:
            spare = pruning.prunable_runs(conn, source.id, since, rolled_up=not self._dry_run)
        self._pruned_runs.update(spare)
        self.freed["jobs"] += sum(pruning.prune_run(pruner, source.id, run) for run in spare)

    def _prune_archive(
        self,
        database: Database,
        source: StoredSource,
        since: float,
        check_lease: Callable[[], None],
    ) -> None:
        guard = IdleGuard(database, source, check_lease)
        write = None if self._dry_run else guard.write
        with database.read() as conn:
            roots = GcRoots.of(conn, source.id, since)
        if self._dry_run:
            self._dry_run_roots[source.id] = roots
        pruner = Pruner(database, write)
        self.freed.update(pruning.prune_archive(pruner, roots))
        self.freed["versions"] += version_compaction.compact_versions(pruner, source.id, since)
        Compactor(database, self._archive, roots, write, self.freed, self.notes).compact()
        before = time.time() - self._keep.archive
        with (write or database.read)(), disk.explain_errors(self._archive.folder):
            for path in downloads.partials_before(self._archive.folder, source.id, before):
                self.freed["bytes"] += path.stat().st_size
                if write:
                    path.unlink()

    def _prune_downloads(self, database: Database, check_lease: Callable[[], None]) -> None:
        check = None if self._dry_run else check_lease
        pruner = DownloadPruner(
            database, self._keep.archive, self._dry_run_roots, check, self.freed
        )
        with database.read() as conn:
            # If it has no segment, the downloads that are there are an earlier database's.
            is_new = not archive_index.sample_segments(conn)
        for folder in () if is_new else self._folders:
            pruner.prune_folder(folder)
        if (bucket := self._archive.bucket) is None:
            return
        if is_new or is_elsewhere(database, bucket.size):  # they may be another database's
            return
        try:
            pruner.prune_bucket(bucket)
        except AlreadyRunning as running:
            self.notes.append(f"Downloads are left until {running}, which may store one, is idle.")
            self.busy += {str(running)} - set(self.busy)


def _download_folders(home: Home) -> set[Path]:
    """Return the local folders whose downloads gc may delete.

    The embedded database's is spared while another database is in use, as it may still name them.
    """
    embedded = Home.embedded(home.folder)
    folders = {home.archive.folder, embedded.archive.folder}
    if embedded.exists and home.database_url.drivername != "sqlite":
        folders.remove(embedded.archive.folder)
    return folders
