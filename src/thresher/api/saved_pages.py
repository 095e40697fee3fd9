"""Save a URL, and list the pages that an account has saved."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, cast

from thresher.api import lookup
from thresher.fetch import address_guard
from thresher.home import Home
from thresher.model import urls
from thresher.model.errors import UsageError
from thresher.model.request import Request
from thresher.queries import times
from thresher.queries.filters import Page
from thresher.queries.search import from_index, page_id
from thresher.runtime.saved_urls import NOT_ALLOWED
from thresher.search import reader
from thresher.source.scope import Scope
from thresher.store.accounts import saved
from thresher.store.accounts.saved import SavedUrl
from thresher.store.database import Database

State = Literal["queued", "saved", "failed"]
MOST_QUEUED = 1_000  # for one owner


@dataclass(frozen=True)
class SavedPage:
    """A saved URL, and how its fetch went."""

    id: int
    url: str
    state: State
    error: str | None
    asked_at: datetime
    title: str | None  # once it is indexed
    page: str | None  # the id of its reading view, once it has been saved
    flow: int | None


def save(
    home: Home, database: Database, owner: str, typed: str, allowed_hosts: Sequence[str]
) -> SavedPage:
    """Check a typed URL and queue it. `runtime/saved_urls.py` then fetches it."""
    url = _checked(typed, allowed_hosts)
    with database.write() as conn:
        entry = saved.enqueue(conn, owner, Request(url).identity(), url)
        if saved.count_queued(conn, entry.source_id) > MOST_QUEUED:
            raise UsageError(f"{MOST_QUEUED:,} of your URLs are queued already. Let them finish.")
    return describe_all(home, owner, [entry])[0]


def history(
    home: Home,
    database: Database,
    owner: str,
    state: State | None,
    after: str | None,
    limit: int,
) -> Page[SavedPage, str]:
    """List an account's saved URLs, newest first. `after` is the `next` of the page before."""
    at, _, id = (after or "").partition("_")
    with database.read() as conn:
        found = saved.newest_first(
            conn, owner, state, (float(at), int(id)) if id else None, limit + 1
        )
    last = found[limit - 1] if len(found) > limit else None
    return Page(describe_all(home, owner, found[:limit]), last and f"{last.asked_at!r}_{last.id}")


def describe_all(home: Home, owner: str, found: Sequence[SavedUrl]) -> list[SavedPage]:
    """Describe saved URLs, with their titles from the search index."""

    def describe(index: sqlite3.Connection, entry: SavedUrl) -> SavedPage:
        indexed = reader.find_page(index, owner, entry.final_page) if entry.final_page else None
        return SavedPage(
            entry.id,
            entry.url,
            cast(State, entry.state),
            entry.error,
            times.utc(entry.asked_at),
            (indexed["title"] or None) if indexed else None,
            page_id(entry.source_id, entry.page) if entry.final_page else None,
            entry.job_id,
        )

    return from_index(home, lambda index: [describe(index, entry) for entry in found])


def _checked(typed: str, allowed_hosts: Sequence[str]) -> str:
    typed = typed.strip()
    if not typed.replace(" ", "").isprintable():
        raise UsageError("this URL holds a control character. Copy it again.")
    url = lookup.web_url(typed)
    if urls.without_credentials(url) != url:
        raise UsageError(
            "this URL holds a user name or password, which is never stored. Leave it out."
        )
    # A name is checked when it is connected to. An address can be refused at once.
    with suppress(ValueError):
        is_public = address_guard.is_public(urls.host_of(url).rpartition(":")[0].strip("[]"))
        if not is_public and not Scope((), allowed_hosts).trusts(url):
            raise UsageError(NOT_ALLOWED)
    return url
