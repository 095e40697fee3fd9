"""Tell apart the backups of installations that share one repository.

Two backups are of one installation if they agree on the instant at which a source was first
stored. That needs no id, so it also holds for the backups of earlier releases, and after a restore.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Column

from thresher.model.errors import UsageError
from thresher.ops.backup.repository import BackupDamaged, Repository
from thresher.store.schema import revisions, sources

_NAMES_SHOWN = 3


class BackupSeries(NamedTuple):
    """The backups of one installation."""

    instants: set[float]
    ids: list[str]  # oldest first


def series_by_installation(repository: Repository) -> list[BackupSeries]:
    """Return each installation's backups, beginning with that of the newest.

    A backup that has no source, or cannot be read, goes with the next one after it.
    """
    found: list[BackupSeries] = []
    series = None
    for id in reversed(repository.ids()):
        if instants := set(_column_values(repository, id, revisions.c.created_at)):
            series = next((other for other in found if other.instants & instants), None)
        if series is None:
            found.append(series := BackupSeries(instants, []))
        series.ids.insert(0, id)
    return found


def require_one_installation(repository: Repository) -> None:
    """Raise UsageError if "the newest backup" could be that of several installations."""
    newest = [series.ids[-1] for series in series_by_installation(repository) if series.instants]
    if len(newest) > 1:
        lines = [f"{repository.name} has the backups of {len(newest)} installations. Choose one:"]
        for id in newest:
            names = _column_values(repository, id, sources.c.name)[:_NAMES_SHOWN]
            lines.append(f"  --id {id}  ({', '.join(names)})")
        raise UsageError("\n".join(lines))


def _column_values(repository: Repository, id: str, column: Column[Any]) -> list[Any]:
    with suppress(BackupDamaged):
        for table in repository.manifest(id).tables:
            if table.name == column.table.name and column.name in table.columns:
                at, batches = table.columns.index(column.name), repository.read_batches(table)
                return [row[at] for batch in batches for row in batch]
    return []
