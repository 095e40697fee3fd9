"""Runs that a fleet shares. Any worker may work on one, and one takes it over to publish it."""

import secrets
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from thresher.model.run import FLEET, Options, Run
from thresher.store import leases, runs, schema
from thresher.store.runtime import wakeups

_runs, _sources = schema.runs, schema.sources
_UNENDED = _runs.c.ended_at.is_(None)


class SharedRun(NamedTuple):
    """A shared run, with the name and the revision of its source."""

    run: Run
    name: str
    revision: bytes


def leased_since(conn: Connection, since: float) -> list[SharedRun]:
    """List the shared runs whose lease lasted past that time."""
    query = select(_runs, runs.OWNER, _sources.c.name).join_from(_runs, _sources)
    query = query.where(_UNENDED, runs.OWNER.startswith(FLEET), since < runs.LEASE_UNTIL)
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
        for row in conn.execute(query)
    ]


def share(conn: Connection, run: Run) -> None:
    """Hand a run that this process owns to the fleet, and wake the workers. Raises LostRun."""
    hand_over(conn, run, f"{FLEET}{run.id} {secrets.token_hex(4)}")
    wakeups.send(conn)


def hand_over(conn: Connection, run: Run, owner: str) -> Run:
    """Give the run's lease to another owner, and return the run as theirs. Raises LostRun."""
    runs.renew_lease(conn, run)
    run = msgspec.structs.replace(run, owner=owner)
    leases.grant(conn, runs.lease_of(run))
    return run


def was_dropped_since(conn: Connection, source_id: int, since: float) -> bool:
    """Return True if the source has a run that nobody stopped, with a lease until then."""
    query = select(_runs.c.id).where(_runs.c.source_id == source_id, _UNENDED, runs.HAS_OWNER)
    return conn.execute(query.where(since < runs.LEASE_UNTIL)).first() is not None
