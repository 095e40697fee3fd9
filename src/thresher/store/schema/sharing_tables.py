"""Tables that several sources feed. Each is also a row of `sources`, with no revision."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
)

from thresher.store.schema.base import id_column, required, table, where

# What each source shared, as of its last publication that was looked at.
feeders = table(
    "feeders",
    required("source_id", BigInteger),
    required("publication", BigInteger),
    required("revision", LargeBinary),
    required("feeds", Text),
    PrimaryKeyConstraint("source_id"),
)

shared_tables = table(
    "shared_tables",
    required("source_id", BigInteger),
    required("decisions", BigInteger, default=0),  # how many were ever made
    required("basis", Text, default="{}"),  # what it was last built from
    required("searched", Boolean, default=True),  # for near matches, since members last moved
    PrimaryKeyConstraint("source_id"),
)

# One row for each published record of a feeder.
members = table(
    "members",
    required("shared_id", BigInteger),
    required("source_id", BigInteger),
    required("record_id", LargeBinary),
    required("since", BigInteger),  # its version
    Column("value", Text),  # what it matches by; null where that is empty
    Column("value_id", LargeBinary),
    required("valued_at", BigInteger),  # the feeder's publication that gave it this value
    required("identity", Text),  # its value, unless it stands apart
    required("identity_id", LargeBinary),
    Column("merged_into", Text),  # another identity, after an accepted match
    required("group_id", LargeBinary),  # the shared record
    Column("forwards", LargeBinary),  # three orders in which similar values are neighbours
    Column("backwards", LargeBinary),
    Column("by_word", LargeBinary),
    PrimaryKeyConstraint("shared_id", "source_id", "record_id"),
    Index("thresher_members_value", "shared_id", "value_id"),
    Index("thresher_members_identity", "shared_id", "identity_id"),
    Index("thresher_members_merged", "shared_id", **where("merged_into IS NOT NULL")),
)

matches = table(
    "matches",
    id_column(),
    required("shared_id", BigInteger),
    required("pair", LargeBinary),
    required("one", Text),  # two identities, in order
    required("other", Text),
    required("similarity", Double),
    required("state", Text),  # waiting, accepted or refused
    required("search", Text),  # the last that found it
    Index("thresher_matches_pair", "shared_id", "pair", unique=True),
    sqlite_autoincrement=True,  # an id that someone has read never names another pair
)
