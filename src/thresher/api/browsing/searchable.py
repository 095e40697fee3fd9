"""What one owner can search, in figures."""

import sqlite3
from dataclasses import dataclass

from thresher.api import search
from thresher.api.search import Lag
from thresher.home import Home
from thresher.search import reader
from thresher.store.accounts import saved, searches
from thresher.store.database import Database

_LISTED = 20


@dataclass(frozen=True)
class Domain:
    name: str
    pages: int


@dataclass(frozen=True)
class Unreadable:
    url: str
    reason: str


@dataclass(frozen=True)
class Stats:
    pages: int
    domains: int
    top_domains: list[Domain]
    saved: dict[str, int]  # by state
    searches: int
    index: Lag
    some_unreadable: list[Unreadable]


def stats(home: Home, database: Database, owner: str) -> Stats:
    with database.read() as conn:
        by_state, recent = saved.counts(conn, owner), searches.recent(conn, owner)

    def read(index: sqlite3.Connection) -> Stats:
        domains = reader.count_by_domain(index, owner)
        unreadable = reader.unreadable_pages(index, owner, _LISTED)
        return Stats(
            domains.total(),
            len(domains),
            [Domain(*one) for one in domains.most_common(_LISTED)],
            by_state,
            len(recent),
            search.lag(database, index, owner),
            [Unreadable(one["url"], one["problem"]) for one in unreadable],
        )

    return search.from_index(home, read)
