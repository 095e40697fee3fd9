"""Errands. One that has not ended is alive only while its owner renews its lease."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from thresher.model import jsontext
from thresher.store import leases
from thresher.store.database import now
from thresher.store.schema import sources
from thresher.store.schema.runtime_tables import errands

Kind = Literal["retry", "replay", "run", "publish", "rollback", "requeue", "retry_flow"]
State = Literal["waiting", "running", "done", "partial", "failed", "interrupted"]

_KEPT = 200
_LEASE_SECONDS = 60


class StoredErrand(NamedTuple):
    id: int
    source_id: int
    source: str
    kind: Kind
    title: str
    asked_by: str
    asked_at: float
    state: State
    ended_at: float | None
    run: int | None
    outcome: str | None


def add(
    conn: Connection, source_id: int, kind: Kind, title: str, ids: Sequence[int], asked_by: str
) -> int:
    at = now(conn)
    row: dict[str, object] = {"source_id": source_id, "kind": kind, "title": title}
    row |= {
        "subjects": jsontext.dumps(ids),
        "asked_by": asked_by,
        "asked_at": at,
        "state": "waiting",
    }
    row |= {"owner": leases.new_owner(), "lease_until": at + _LEASE_SECONDS}
    id: int = conn.execute(insert(errands).returning(errands.c.id), row).scalar_one()
    conn.execute(delete(errands).where(errands.c.id <= id - _KEPT, errands.c.lease_until < at))
    return id


def renew(conn: Connection, id: int, state: State) -> None:
    _set(conn, id, state=state, lease_until=now(conn) + _LEASE_SECONDS)


def end(conn: Connection, id: int, state: State, outcome: str, run: int | None) -> None:
    _set(conn, id, state=state, outcome=jsontext.storable(outcome), run=run, ended_at=now(conn))


def subjects(conn: Connection, id: int) -> list[int]:
    stored = conn.execute(select(errands.c.subjects).where(errands.c.id == id)).scalar_one()
    return list(jsontext.loads(stored))


def find(conn: Connection, id: int) -> StoredErrand | None:
    return next(iter(_select(conn, errands.c.id == id)), None)


def newest_first(conn: Connection, source_id: int | None = None) -> list[StoredErrand]:
    return _select(conn, *([errands.c.source_id == source_id] if source_id else []))


def alive(conn: Connection) -> list[StoredErrand]:
    return [one for one in _select(conn, errands.c.ended_at.is_(None)) if one.ended_at is None]


def _select(conn: Connection, *which: Any) -> list[StoredErrand]:
    columns = (one for one in errands.c if one is not errands.c.subjects)
    query = select(*columns, sources.c.name.label("source"))
    query = query.join_from(errands, sources, sources.c.id == errands.c.source_id)
    rows, at = conn.execute(query.where(*which).order_by(errands.c.id.desc())).all(), now(conn)
    return [_stored(row, at) for row in rows]


def _stored(row: Any, at: float) -> StoredErrand:
    found = StoredErrand._make(getattr(row, name) for name in StoredErrand._fields)
    if row.ended_at is None and (row.lease_until < at or leases.is_dead(row.owner)):
        return found._replace(state="interrupted", ended_at=min(row.lease_until, at))
    return found


def _set(conn: Connection, id: int, **values: object) -> None:
    conn.execute(update(errands).where(errands.c.id == id).values(values))
