"""The periodic tasks of upkeep: orphaned runs, metrics, reports, snapshots and gc."""

from collections.abc import Callable, Collection

from thresher.home import Home
from thresher.ops import orphans
from thresher.ops.gc import collector
from thresher.ops.partial_failure import ErrorCollector, PartlyDone
from thresher.ops.reports import quality, queries, snapshots, throughput
from thresher.ops.retention import Retention
from thresher.runtime.calls import describe
from thresher.runtime.periodic_tasks import PeriodicResult, PeriodicTask
from thresher.store import clock, sources
from thresher.store.database import Database
from thresher.store.runtime import periodic_tasks
from thresher.store.sources import StoredSource

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400


def clean_up_orphans(home: Home) -> None:
    with home.open() as database:
        orphans.clean_up_orphans(database)


def roll_up_metrics(home: Home) -> int:
    with home.open() as database:
        return throughput.roll_up(database)


def report_quality(home: Home) -> None:
    def store(database: Database, source: StoredSource) -> None:
        with database.read() as conn:
            report = quality.quality_report(conn, source)
        with database.write() as conn:
            queries.save_quality(conn, source.id, report)

    _for_each_published(home, store)


def take_snapshots(home: Home) -> None:
    _for_each_published(home, snapshots.take_snapshot)


def collect_garbage(home: Home, names: Collection[str] = ()) -> PeriodicResult:
    """Apply retention, and note the sources that were running, for `retry_gc`."""
    with home.open() as database:
        clock.handle_jumps(database)
        with database.read() as conn:
            doubted = clock.doubted_seconds(conn)
    error = None
    try:
        freed = collector.collect_garbage(home, Retention.of(home), names, doubted=doubted)
    except PartlyDone as partly:
        [freed], error = partly.done, describe(partly)
    with home.open() as database, database.write() as conn:
        periodic_tasks.set_sources_for_gc_retry(conn, freed["busy"])
    did = f"removed {collector.describe_freed(freed) or 'nothing'}; freed {freed['bytes']:,} bytes"
    busy = f"; left for later: {', '.join(freed['busy'])}" if freed["busy"] else ""
    return PeriodicResult(did + busy, error)


def retry_gc(home: Home) -> PeriodicResult:
    """Collect the sources that the last gc skipped. One that runs daily might always be skipped."""
    with home.open() as database, database.read() as conn:
        names = periodic_tasks.sources_for_gc_retry(conn)
    return collect_garbage(home, names) if names else PeriodicResult()


def _for_each_published(home: Home, work: Callable[[Database, StoredSource], object]) -> None:
    errors = ErrorCollector()
    with home.open() as database:
        with database.read() as conn:
            published = [source for source in sources.all_defined(conn) if source.publication]
        for source in published:
            with errors.of(source.name):
                work(database, source)
    errors.raise_any()


PERIODIC_TASKS: tuple[PeriodicTask, ...] = (
    PeriodicTask("orphans", 30, clean_up_orphans),
    PeriodicTask("metrics", 5 * _MINUTE, roll_up_metrics),
    PeriodicTask("quality", 6 * _HOUR, report_quality),
    PeriodicTask("snapshot", _DAY, take_snapshots),
    PeriodicTask("gc", _DAY, collect_garbage),
    PeriodicTask("gc-retry", 47 * _MINUTE, retry_gc),  # in step with no usual schedule
)
