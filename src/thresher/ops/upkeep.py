"""The chores that the scheduler does."""

from thresher.archive.files import naming_errors
from thresher.ops import gc, metrics, orphans, quality, snapshots
from thresher.ops.retention import Retention
from thresher.run.chore import Chore
from thresher.run.home import Home
from thresher.store import reports, sources
from thresher.store.database import Database
from thresher.store.sources import StoredSource

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_PUT_OFF = "gc.busy"


def settle_orphans(home: Home) -> None:
    with home.open() as database:
        orphans.settle(database)


def roll_up_metrics(home: Home) -> int:
    with home.open() as database:
        return metrics.roll_up(database)


def report_quality(home: Home) -> None:
    with home.open() as database:
        for source in _published(database):
            with database.read() as conn:
                report = quality.report(conn, source)
            with database.write() as conn:
                reports.save_quality(conn, source.id, report)


def take_snapshots(home: Home) -> None:
    with home.open() as database:
        for source in _published(database):
            snapshots.take(database, source)


def collect_garbage(home: Home) -> None:
    _put_off(home, gc.collect(home, Retention.find())["busy"])


def collect_what_was_busy(home: Home) -> None:
    """A source that runs daily may be running at the time of every daily gc."""
    path = home.folder / _PUT_OFF
    if names := path.read_text("utf-8").splitlines() if path.exists() else ():
        _put_off(home, gc.collect(home, Retention.find(), names)["busy"])


def _put_off(home: Home, names: list[str]) -> None:
    path = home.folder / _PUT_OFF
    with naming_errors(path):
        if names:
            path.write_text("\n".join(names), "utf-8")
        else:
            path.unlink(missing_ok=True)


def _published(database: Database) -> list[StoredSource]:
    with database.read() as conn:
        return [source for source in sources.every_one(conn) if source.publication]


CHORES: tuple[Chore, ...] = (
    Chore("orphans", 30, settle_orphans),
    Chore("metrics", 5 * _MINUTE, roll_up_metrics),
    Chore("quality", 6 * _HOUR, report_quality),
    Chore("snapshot", _DAY, take_snapshots),
    Chore("gc", _DAY, collect_garbage),
    Chore("gc-retry", 47 * _MINUTE, collect_what_was_busy),  # in step with no usual schedule
)
