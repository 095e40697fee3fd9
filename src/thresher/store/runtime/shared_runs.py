"""Runs that a fleet shares. Any worker may work on one, and one of them takes it over to end it."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select, update

from thresher.model.run import FLEET, Options, Run
from thresher.store import runs, schema
from thresher.store.database import now, unlocked
from thresher.store.leases import LEASE_SECONDS
from thresher.store.runtime import wakeups

_runs, _sources = schema.runs, schema.sources


class SharedRun(NamedTuple):
    run: Run
    name: str  # of its source
    revision: bytes


def every_one(conn: Connection, since: float) -> list[SharedRun]:
    """Those that some worker has kept up since then."""
    query = select(_runs, _sources.c.name).join(_sources, _sources.c.id == _runs.c.source_id)
    owned = (_runs.c.owner.is_not(None), _runs.c.owner.startswith(FLEET))
    return [
        SharedRun(
            Run(
                row.id,
                row.source_id,
                row.owner,
                msgspec.json.decode(row.options, type=Options),
                row.started_at,
                row.fresh_since,
                bool(row.resumed),
            ),
            row.name,
            row.revision,
        )
        for row in conn.execute(query.where(*owned, _runs.c.lease_until > since))
    ]


def share(conn: Connection, run: Run) -> None:
    """Raises LostRun."""
    _pass_on(conn, run, f"{FLEET}{run.id} {secrets.token_hex(4)}")
    wakeups.send(conn)


def take_over(conn: Connection, run: Run, owner: str) -> Run:
    """Raises LostRun."""
    _pass_on(conn, run, owner)
    return msgspec.structs.replace(run, owner=owner)


def _pass_on(conn: Connection, run: Run, owner: str) -> None:
    runs.hold(conn, run)
    conn.execute(update(_runs).where(_runs.c.id == run.id).values(owner=owner))


def renew(conn: Connection, owners: Collection[str]) -> None:
    """A run that is locked is being written, which renews it too."""
    if owners:
        free = update(_runs).where(unlocked(_runs.c.id, _runs.c.owner.in_(owners)))
        conn.execute(free.values(lease_until=now(conn) + LEASE_SECONDS))


def was_dropped_since(conn: Connection, source_id: int, since: float) -> bool:
    """Whether the source has a run that was being worked until then, and that nobody stopped."""
    unended = (_runs.c.source_id == source_id, _runs.c.ended_at.is_(None))
    query = select(_runs.c.id).where(*unended, _runs.c.owner.is_not(None))
    return conn.execute(query.where(_runs.c.lease_until > since)).first() is not None
