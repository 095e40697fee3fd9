"""A source's counts for each day, and how they fell since the day before."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import Connection

from thresher.model import events, jsontext
from thresher.model.table import Row, Table
from thresher.ops.reports import queries
from thresher.ops.reports.quality import FillCounter, shown_name
from thresher.store import sources
from thresher.store.database import Database, now
from thresher.store.outbox import producer
from thresher.store.pages import dead_letters
from thresher.store.published import history
from thresher.store.sources import StoredSource

_DAY = 86_400
# These are tighter than the checks that hold a run, since several runs may each lose a little.
_COUNT_DROP, _FILL_DROP, _LETTERS_RISE = 0.2, 0.1, 0.5
_LEAST_DIFFERENCE = 5


def take_snapshot(database: Database, source: StoredSource) -> Row:
    """Store today's counts in place of any earlier ones of today, and announce regressions."""
    with database.read() as conn:
        at, tables = now(conn), history.tables_of(conn, source.publication)
        day = int(at // _DAY)
        today: Row = {
            "source": source.name,
            "day": datetime.fromtimestamp(at, UTC).date().isoformat(),
            "pages": queries.count_pages(conn, source),
            "dead_letters": dead_letters.count_open(conn, source.id),
            "tables": {
                shown_name(name, tables): _count(conn, source, table)
                for name, table in tables.items()
            },
        }
        before = queries.snapshot_before(conn, source.id, day)
    today["compared_with"] = before and before["day"]
    today["regressions"] = list(regressions(before, today)) if before else []
    with database.write() as conn:
        sources.lock(conn, source.name)
        is_first_regression_today = queries.save_snapshot(conn, source.id, day, today)
        if is_first_regression_today:
            producer.emit(conn, source.id, None, events.SNAPSHOT_REGRESSED, today)
    return today


def _count(conn: Connection, source: StoredSource, table: Table) -> Row:
    fill = FillCounter(table)
    for version in history.visible(conn, source.id, table.name, source.publication):
        fill.add(jsontext.loads(version.data))
    return fill.report()


def regressions(before: Row, after: Row) -> Iterator[Row]:
    """Yield each count or fill that is markedly worse in the later snapshot."""
    for name, old in before["tables"].items():
        new = after["tables"].get(name, {"records": 0, "fill": {}})
        yield from _count_drop("records", old["records"], new["records"], name)
        for field, was in old["fill"].items():
            share = new["fill"].get(field, was)  # an edit may have taken the field out
            drop = round(was - share, 6)
            if drop > _FILL_DROP and round(drop * new["records"]) >= _LEAST_DIFFERENCE:
                message = f"The fill of {name}.{field} fell from {was:.0%} to {share:.0%}."
                yield _regression("fill", was, share, message, name, field)
    yield from _count_drop("pages", before["pages"], after["pages"])
    old, new = before["dead_letters"], after["dead_letters"]
    if new - old >= _LEAST_DIFFERENCE and new - old > old * _LETTERS_RISE:
        message = f"Open dead letters rose from {old:,} to {new:,}."
        yield _regression("dead_letters", old, new, message)


def _count_drop(what: str, old: int, new: int, table: str | None = None) -> Iterator[Row]:
    if old - new > old * _COUNT_DROP and (old - new >= _LEAST_DIFFERENCE or not new):
        message = (
            f"{what.capitalize()}{f' in {table}' if table else ''} fell from {old:,} to {new:,}."
        )
        yield _regression(what, old, new, message, table)


def _regression(
    check: str,
    before: float,
    after: float,
    message: str,
    table: str | None = None,
    field: str | None = None,
) -> Row:
    about = {"check": check, "table": table, "field": field}
    return about | {"before": before, "after": after, "message": message}
