"""Find the sources that feed a shared table, and the schema that they agree on."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.model.errors import UsageError
from thresher.model.table import Column, Table
from thresher.source.load import load_stored
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.published import history, sharing
from thresher.store.published.sharing import Declaration, Feed

_TEXT_TYPES = ("text", "html")


class Feeder(NamedTuple):
    """A source's published table that feeds a shared table."""

    id: int
    name: str
    publication: int
    feed: Feed
    table: Table

    @property
    def matches_by(self) -> tuple[str, ...]:
        """The fields by which the feeder's records are matched with others."""
        return tuple(sorted(set(self.feed.match or self.table.key)))

    @property
    def rule(self) -> str:
        """How the feeder matches records, as a message says it."""
        return f"{'`match`' if self.feed.match else 'its key'} ({', '.join(self.matches_by)})"


@dataclass(frozen=True)
class SharedSchema:
    """A shared table's feeders, columns and key."""

    feeders: list[Feeder]  # highest priority first
    table: Table  # its key is what records match by
    is_text: tuple[bool, ...]  # for each field of the key, whether it is normalised
    untracked: frozenset[str]


def declare(database: Database, source_id: int) -> Declaration | None:
    """Store what the source's visible publication shares. Return None if it has never shared."""
    with database.read() as conn:
        source = sources.by_id(conn, source_id)
        known = next(iter(sharing.declarations(conn, source_id)), None)
        if not source.publication or (known and known.publication >= source.publication):
            return known
        revision = sharing.revision_behind(conn, source_id, source.publication) or source.revision
        if revision is None:
            return known
        if known and known.revision == revision:
            feeds = known.feeds
        else:
            feeds = _feeds(conn, source.name, revision) if sharing.may_share(conn, revision) else []
    if not (known or feeds):
        return None
    declared = Declaration(source_id, source.name, source.publication, revision, feeds)
    with database.write() as conn:
        sharing.declare(conn, declared)
    return declared


def _feeds(conn: Connection, name: str, revision: bytes) -> list[Feed]:
    source = load_stored(name, *sources.revision(conn, revision))
    shares = {source.table_of(record): record.shared for record in source.records if record.shared}
    feeds = []
    for table, share in shares.items():
        untracked = tuple(source.untracked_in(table))
        feeds.append(Feed(share.table, table, share.priority, share.match, untracked))
    return feeds


def feeders_of(conn: Connection, shared: str) -> list[Feeder]:
    """Return a shared table's feeders, the highest priority first."""
    found = [
        Feeder(declared.source_id, declared.source, declared.publication, feed, table)
        for declared in sharing.declarations(conn)
        for feed in declared.feeds
        if feed.shared == shared
        and (table := history.tables_of(conn, declared.publication).get(feed.table))
    ]
    return sorted(found, key=lambda feeder: (-feeder.feed.priority, feeder.name))


def merge_schemas(feeders: list[Feeder], before: Table) -> SharedSchema:
    """Combine the feeders' columns, or raise UsageError where they clash.

    With no feeder left, the table keeps the columns that it had `before`.
    """
    if not feeders:
        return SharedSchema([], before, (), frozenset())
    first = feeders[0]
    columns: dict[str, tuple[Feeder, Column]] = {}
    tracked = set()
    for feeder in feeders:
        if feeder.rule != first.rule:
            raise UsageError(
                f"{first.name} matches records by {first.rule}, and {feeder.name} by "
                f"{feeder.rule}. Give them the same `match`, and run or replay the one you edit."
            )
        for column in feeder.table.columns:
            giver, theirs = columns.setdefault(column.name.lower(), (feeder, column))
            if column != theirs:
                raise UsageError(
                    f"{giver.name} has {_described(theirs)}, and {feeder.name} has "
                    f"{_described(column)}. Make them agree or rename one, and run or replay it."
                )
            if column.name not in feeder.feed.untracked:
                tracked.add(column.name)
    table = Table(before.name, tuple(column for _, column in columns.values()), first.matches_by)
    types = {column.name: column.type for column in table.columns}
    is_text = tuple(bool(first.feed.match) and types[name] in _TEXT_TYPES for name in table.key)
    return SharedSchema(feeders, table, is_text, frozenset(types.keys() - tracked))


def _described(column: Column) -> str:
    type_ = f"{{{', '.join(map(_described, column.fields))}}}" if column.fields else column.type
    return f'"{column.name}" as {"a list of " if column.many else ""}{type_}'
