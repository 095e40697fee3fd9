"""Reports on a source, or on every one, and garbage collection."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.ops.gc import collector
from thresher.ops.partial_failure import ErrorCollector
from thresher.ops.reports import gaps as gap_finder
from thresher.ops.reports import quality as inspector
from thresher.ops.reports import queries, snapshots
from thresher.ops.reports.throughput import roll_up
from thresher.ops.retention import Retention, Span
from thresher.source.load import load_stored
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.maintenance import rollups
from thresher.store.sources import StoredSource


def quality(source: SourceName | None = None, *, home: Folder = None) -> list[Row]:
    """Report the fill, outliers, duplicates and staleness of each source's published tables."""

    def report(database: Database, stored: StoredSource) -> Row:
        with database.read() as conn:
            return inspector.quality_report(conn, stored)

    return _for_each_source(source, home, report)


def quality_history(source: SourceName | None = None, *, home: Folder = None) -> Iterator[Row]:
    """Yield the quality reports that the scheduler stored, oldest first."""
    for database, stored in _each_source(source, home):
        with database.read() as conn:
            yield from queries.past_quality(conn, stored.id)


def snapshot(source: SourceName | None = None, *, home: Folder = None) -> list[Row]:
    """Store today's counts of each source. Each comes with its `regressions`."""
    return _for_each_source(source, home, snapshots.take_snapshot)


def snapshot_history(source: SourceName | None = None, *, home: Folder = None) -> Iterator[Row]:
    """Yield the stored snapshots, oldest first."""
    for database, stored in _each_source(source, home):
        with database.read() as conn:
            yield from queries.past_snapshots(conn, stored.id)


def gaps(source: SourceName | None = None, *, home: Folder = None) -> Iterator[Row]:
    """Yield the pages never collected, the pages overdue, and the records with missing fields."""
    for database, stored in _each_source(source, home):
        with database.read() as conn:
            last_run = load_stored(stored.name, *sources.revision(conn, stored.revision or b""))
            yield from gap_finder.find_gaps(conn, last_run, stored)


def throughput(
    source: SourceName | None = None,
    *,
    since: datetime | None = None,
    bucket: int = 3600,
    home: Folder = None,
) -> Iterator[Row]:
    """Yield attempts, seconds and credits by `bucket` seconds, level and outcome, oldest first."""
    step = rollups.BUCKET_SECONDS
    if type(bucket) is not int or not 0 < bucket < 2**31 or bucket % step:
        raise UsageError(f"`bucket` is {bucket!r}. Give seconds, as a multiple of {step}.")
    first = since.replace(tzinfo=since.tzinfo or UTC).timestamp() if since else 0
    for number, (database, stored) in enumerate(_each_source(source, home)):
        if number == 0:
            roll_up(database)
        with database.read() as conn:
            for total in rollups.read(conn, stored.id, first, bucket):
                row: Row = total._asdict() | {"level": total.level or None}
                yield {
                    "source": stored.name,
                    "at": datetime.fromtimestamp(row.pop("bucket"), UTC),
                } | row


def gc(
    source: SourceName | None = None,
    *,
    keep_jobs: Span = None,
    keep_archive: Span = None,
    dry_run: bool = False,
    home: Folder = None,
) -> Row:
    """Apply retention, and say what was freed. A time is seconds, "14d" or "forever"."""
    keep, names = Retention.of(Home.find(home), keep_jobs, keep_archive), []
    if source is not None:
        names.append(lookup.find_stored(source, home).name)
    return collector.collect_garbage(Home.find(home), keep, names, dry_run=dry_run)


def _for_each_source(
    source: SourceName | None, home: Folder, work: Callable[[Database, StoredSource], Row]
) -> list[Row]:
    """Do the work for every source. If any fails, raise PartlyDone once all have had their turn."""
    done, errors = [], ErrorCollector()
    for database, stored in _each_source(source, home):
        with errors.of(stored.name):
            done.append(work(database, stored))
    errors.raise_any(done)
    return done


def _each_source(
    source: SourceName | None, home: Folder
) -> Iterator[tuple[Database, StoredSource]]:
    if source is not None or Home.find(home).exists:
        with lookup.one_or_all(source, home) as (database, chosen):
            yield from ((database, stored) for stored in chosen)
