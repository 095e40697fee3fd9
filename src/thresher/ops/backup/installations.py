"""Tell apart the backups of installations that share one place.

Two backups are of one installation if they agree on the instant at which a source was first
stored. That needs no id, so it also holds for the backups of earlier releases, and after a restore.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Column

from thresher.model.errors import UsageError
from thresher.ops.backup import contents
from thresher.ops.backup.repository import Damaged, Vault
from thresher.store.schema import revisions, sources

_NAMES_SHOWN = 3


class Origin(NamedTuple):
    instants: set[float]
    ids: list[str]  # oldest first


def origins(vault: Vault) -> list[Origin]:
    """Return each installation's backups, beginning with that of the newest.

    A backup that has no source, or cannot be read, goes with the next one after it.
    """
    found: list[Origin] = []
    origin = None
    for id in reversed(vault.ids()):
        if instants := set(_values(vault, id, revisions.c.created_at)):
            origin = next((one for one in found if one.instants & instants), None)
        if origin is None:
            found.append(origin := Origin(instants, []))
        origin.ids.insert(0, id)
    return found


def refuse_to_guess(vault: Vault) -> None:
    """Raise UsageError if "the newest backup" could be that of several installations."""
    if len(newest := [one.ids[-1] for one in origins(vault) if one.instants]) > 1:
        lines = [
            f"  --id {id}  ({', '.join(_values(vault, id, sources.c.name)[:_NAMES_SHOWN])})"
            for id in newest
        ]
        headline = f"{vault.name} has the backups of {len(newest)} installations. Choose one:"
        raise UsageError("\n".join([headline, *lines]))


def _values(vault: Vault, id: str, column: Column[Any]) -> list[Any]:
    with suppress(Damaged):
        for rows in vault.manifest(id).tables:
            if rows.name == column.table.name and column.name in rows.columns:
                at = rows.columns.index(column.name)
                return [row[at] for batch in contents.batches(vault, rows) for row in batch]
    return []
