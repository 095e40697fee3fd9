"""The members of a shared table: each feeder's record, and the shared record that it belongs to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    Connection,
    Text,
    bindparam,
    case,
    cast,
    delete,
    exists,
    func,
    select,
    update,
)

from thresher.model.ids import record_id
from thresher.store.database import batches, execute_many, insert_or_replace, stream
from thresher.store.published.history import Version
from thresher.store.schema import versions
from thresher.store.schema.sharing_tables import members

ORDERS = ("forwards", "backwards", "by_word")


class Member(NamedTuple):
    """A feeder's record, with the identity by which it is matched."""

    record_id: bytes
    since: int
    value: str | None
    value_id: bytes | None
    valued_at: int
    identity: str
    identity_id: bytes
    merged_into: str | None
    group_id: bytes
    forwards: bytes | None = None
    backwards: bytes | None = None
    by_word: bytes | None = None


class Contribution(NamedTuple):
    """One feeder's version of a shared record."""

    group_id: bytes
    group_key: str
    source_id: int
    version: Version


class Candidate(NamedTuple):
    """An identity that may have a near match."""

    identity: str
    value: str
    group_key: str
    sources: frozenset[int]


_MEMBER = [members.c[name] for name in Member._fields]
_GROUP_KEY = func.coalesce(members.c.merged_into, members.c.identity)


def of_feeder(conn: Connection, shared_id: int, source_id: int) -> Iterator[Member]:
    """Yield a feeder's members, in the order of its records."""
    query = select(*_MEMBER).where(*_of(shared_id, source_id)).order_by(members.c.record_id)
    return map(Member._make, stream(conn, query))


def feeder_ids(conn: Connection, shared_id: int) -> set[int]:
    """Return the ids of the sources that have members in the shared table."""
    query = select(members.c.source_id).where(members.c.shared_id == shared_id)
    return set(conn.scalars(query.distinct()))


def write(
    conn: Connection, shared_id: int, source_id: int, put: Sequence[Member], gone: Sequence[bytes]
) -> None:
    """Store some of a feeder's members, and delete those of the records that are `gone`."""
    statement = delete(members).where(
        *_of(shared_id, source_id), members.c.record_id == bindparam("id")
    )
    execute_many(conn, statement, [{"id": id} for id in gone])
    owners = {"shared_id": shared_id, "source_id": source_id}
    insert_or_replace(conn, members, [member._asdict() | owners for member in put])


def duplicates_in_source(
    conn: Connection, shared_id: int, source_id: int, table: str
) -> Iterator[tuple[Member, str]]:
    """Yield each member known by a value that another of its source had no later, with its key."""
    # Grouped, since a value that thousands share would make a search for each one quadratic.
    repeated = (
        select(members.c.value_id, func.min(members.c.valued_at).label("first"))
        .where(*_of(shared_id, source_id))
        .group_by(members.c.value_id)
        .having(func.count() > 1)
        .subquery()
    )
    other = members.alias("other")
    as_early = exists().where(
        *(other.c[name] == members.c[name] for name in ("shared_id", "value_id", "source_id")),
        other.c.valued_at == repeated.c.first,
        other.c.record_id != members.c.record_id,
    )
    query = (
        select(*_MEMBER, versions.c.key)
        .join_from(repeated, members, members.c.value_id == repeated.c.value_id)
        .join(versions, _its_version(table))
        .where(*_of(shared_id, source_id), members.c.identity == members.c.value)
        .where((members.c.valued_at > repeated.c.first) | as_early)
    )
    return ((Member(*row[:-1]), row.key) for row in stream(conn, query))


def sources_of(
    conn: Connection, shared_id: int, identities: Collection[str]
) -> dict[str, set[int]]:
    """Return, for each identity, the ids of the sources that have it."""
    found: dict[str, set[int]] = {identity: set() for identity in identities}
    query = select(members.c.identity, members.c.source_id).where(members.c.shared_id == shared_id)
    for ids in batches([record_id(identity) for identity in identities]):
        for row in conn.execute(query.where(members.c.identity_id.in_(ids))):
            found[row.identity].add(row.source_id)
    return found


def merge_identities(conn: Connection, shared_id: int, into: Mapping[str, str]) -> None:
    """Merge each identity into the one that it maps to, and undo all other merges."""
    own = update(members).where(members.c.shared_id == shared_id)
    merged = own.where(members.c.merged_into.is_not(None))
    conn.execute(merged.values(merged_into=None, group_id=members.c.identity_id))
    rows = [
        {"id": record_id(identity), "merged_into": root, "group_id": record_id(root)}
        for identity, root in into.items()
    ]
    execute_many(conn, own.where(members.c.identity_id == bindparam("id")), rows)


def contributions(
    conn: Connection, shared_id: int, tables: Mapping[int, str], identity: str | None = None
) -> Iterator[Contribution]:
    """Yield the feeders' versions in the order of the shared records.

    `tables` names each feeder's own table, by its id.
    """
    if not tables:
        return
    query = (
        select(members.c.group_id, _GROUP_KEY, members.c.source_id)
        .add_columns(*(versions.c[name] for name in Version._fields))
        .join_from(members, versions, _its_version(case(dict(tables), value=members.c.source_id)))
        .where(members.c.shared_id == shared_id)
        .order_by(members.c.group_id)
    )
    if identity is not None:
        query = query.where(members.c.identity_id == record_id(identity))
    for row in stream(conn, query):
        yield Contribution(row[0], row[1], row[2], Version(*row[3:]))


def candidates(conn: Connection, shared_id: int, order: str) -> Iterator[Candidate]:
    """Yield the identities in one of the ORDERS, in which similar values lie close together."""
    sort_key = members.c[order]
    source_ids = func.aggregate_strings(cast(members.c.source_id, Text), ",")
    columns = (members.c.identity, members.c.value, members.c.merged_into)
    query = (
        select(*columns, source_ids)
        .where(members.c.shared_id == shared_id, sort_key.is_not(None))
        .group_by(sort_key, members.c.identity_id, *columns)
        .order_by(sort_key, members.c.identity_id)
    )
    for identity, value, merged_into, ids in stream(conn, query):
        sources = frozenset(map(int, ids.split(",")))
        yield Candidate(identity, value, merged_into or identity, sources)


def _of(shared_id: int, source_id: int) -> tuple[Any, Any]:
    return members.c.shared_id == shared_id, members.c.source_id == source_id


def _its_version(table: Any) -> Any:
    same = [versions.c[name] == members.c[name] for name in ("source_id", "record_id", "since")]
    return same[0] & same[1] & same[2] & (versions.c.table_name == table)
