"""Store the near matches of shared tables: those that wait, and those that were decided."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from thresher.model.ids import digest
from thresher.store.database import execute_many, insert_new, stream
from thresher.store.schema.sharing_tables import matches

State = Literal["waiting", "accepted", "refused"]


class Pair(NamedTuple):
    """Two identities that may be the same thing."""

    one: str
    other: str
    similarity: float


class Match(NamedTuple):
    """A stored pair, and what has been decided about it."""

    id: int
    shared_id: int
    one: str
    other: str
    similarity: float
    state: State


_MATCHES = select(*(matches.c[name] for name in Match._fields))


def find(conn: Connection, id: int) -> Match | None:
    """Return the match with that id, or None."""
    row = conn.execute(_MATCHES.where(matches.c.id == id)).first() if 0 < id < 2**63 else None
    return Match(*row) if row else None


def in_state(conn: Connection, shared_id: int, states: Collection[State]) -> Iterator[Match]:
    """Yield a shared table's matches in any of these states, the most similar first."""
    query = _MATCHES.where(matches.c.shared_id == shared_id, matches.c.state.in_(states))
    return map(Match._make, stream(conn, query.order_by(matches.c.similarity.desc(), matches.c.id)))


def page(
    conn: Connection, shared_ids: Collection[int], state: State, offset: int, limit: int
) -> list[Match]:
    """Return one page of these tables' matches in a state, the most similar first."""
    query = _MATCHES.where(matches.c.shared_id.in_(shared_ids), matches.c.state == state)
    query = query.order_by(matches.c.similarity.desc(), matches.c.id).offset(offset).limit(limit)
    return [Match(*row) for row in conn.execute(query)]


def count_waiting(conn: Connection, shared_id: int) -> int:
    """Count a shared table's matches that wait for a decision."""
    waiting = (matches.c.shared_id == shared_id, matches.c.state == "waiting")
    return int(conn.scalar(select(func.count()).where(*waiting)) or 0)


def decide(conn: Connection, id: int, state: State) -> None:
    """Set a match's state."""
    conn.execute(update(matches).where(matches.c.id == id).values(state=state))


def save_found(conn: Connection, shared_id: int, search: str, pairs: Iterable[Pair]) -> None:
    """Store the pairs that a search found. One that is known keeps its id and its state."""
    by_digest = {digest(pair.one, pair.other): pair for pair in pairs}
    own = matches.c.shared_id == shared_id
    known = set(conn.scalars(select(matches.c.pair).where(own, matches.c.pair.in_(by_digest))))
    again = update(matches).where(own, matches.c.pair == bindparam("known"))
    execute_many(conn, again, [{"known": pair_id, "search": search} for pair_id in known])
    common = {"shared_id": shared_id, "search": search, "state": "waiting"}
    new = [
        pair._asdict() | {"pair": pair_id}
        for pair_id, pair in by_digest.items()
        if pair_id not in known
    ]
    insert_new(conn, matches, [row | common for row in new])


def delete_unfound(conn: Connection, shared_id: int, search: str) -> None:
    """Delete the waiting matches that this search did not find again."""
    waiting = (matches.c.shared_id == shared_id, matches.c.state == "waiting")
    conn.execute(delete(matches).where(*waiting, matches.c.search != search))
