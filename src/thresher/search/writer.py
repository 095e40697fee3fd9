"""Write to the index. A page's text there is always that of the digest in its row."""

import sqlite3
import time
from collections.abc import Collection, Sequence

import msgspec

from thresher.search.findable import Findable, Origin
from thresher.search.query import place_of, tags_of, to_display, to_indexed

_FIRST_WAIT, _LONGEST_WAIT = 2, 3600


class IndexWriter:
    """The statements that change an index. The caller commits."""

    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index

    def add_pages(self, origin: Origin, found: Sequence[Findable]) -> None:
        """Record a source's pages. New and changed ones become due, and lose their text at once."""
        query = "SELECT * FROM pages WHERE account = ? AND page = ?"
        for page in found:
            old = self._index.execute(query, (origin.account, page.page)).fetchone()
            is_of_another_source = old and old["source"] != origin.name
            if is_of_another_source and old["fetched_at"] >= page.fetched_at:
                continue
            if old is None or (old["digest"], old["url"]) != (page.digest, page.url):
                self.drop([old["id"]] if old else [])
                self._add(origin, page)
            elif old["fetched_at"] != page.fetched_at:
                self._index.execute(
                    "UPDATE pages SET source = ?, fetched_at = ? WHERE id = ?",
                    (origin.name, page.fetched_at, old["id"]),
                )

    def _add(self, origin: Origin, page: Findable) -> None:
        key, place = (origin.account, page.page, origin.name), place_of(page.url)
        self._index.execute(
            "INSERT INTO pages (account, page, source, url, place, digest, fetched_at, state,"
            " due_at) VALUES (?, ?, ?, ?, ?, ?, ?, 'due', 0)",
            (*key, page.url, place, page.digest, page.fetched_at),
        )

    def drop_missing(self, name: str, after: bytes, last: bytes, kept: Collection[bytes]) -> None:
        """Drop the source's pages in that range of ids, except those in `kept`."""
        query = "SELECT id, page FROM pages WHERE source = ? AND page > ? AND page <= ?"
        held = self._index.execute(query, (name, after, last))
        self.drop([id for id, page in held if page not in kept])

    def sources(self) -> list[str]:
        """Return the names of the sources that have pages in the index."""
        return [name for (name,) in self._index.execute("SELECT DISTINCT source FROM pages")]

    def drop(self, ids: Sequence[int]) -> None:
        """Delete pages and their texts, by their ids in the index."""
        for table in ("pages", "texts"):
            self._index.executemany(f"DELETE FROM {table} WHERE rowid = ?", [(id,) for id in ids])

    def next_due(self) -> sqlite3.Row | None:
        """Return the next page to read. Saved pages come first, as somebody is waiting for them."""
        query = "SELECT * FROM pages WHERE due_at <= ? ORDER BY account DESC, id LIMIT 1"
        found: sqlite3.Row | None = self._index.execute(query, (time.time(),)).fetchone()
        return found

    def set_tries(self, page: sqlite3.Row, tries: int) -> None:
        """Record how often reading a page has been started."""
        self._index.execute("UPDATE pages SET tries = ? WHERE id = ?", (tries, page["id"]))

    def store_text(self, page: sqlite3.Row, title: str, text: str) -> None:
        """Index a page's title and text."""
        title, tags = to_indexed(title), tags_of(page["place"], page["account"])
        self._index.execute(
            "INSERT OR REPLACE INTO texts (rowid, title, body, tags) VALUES (?, ?, ?, ?)",
            (page["id"], title, to_indexed(text), tags),
        )
        self._finish(page, "indexed", title=to_display(title))

    def skip(self, page: sqlite3.Row, why: str, *, is_a_fault: bool = True) -> None:
        """Give up on a page, as unreadable or as having no text."""
        self._finish(page, "unreadable" if is_a_fault else "textless", problem=why)

    def postpone(self, page: sqlite3.Row, why: str | None) -> None:
        """Try a page again once it is twice as old. With no reason, it counts as merely waiting."""
        at = time.time()
        wait = min(max(at - page["fetched_at"], _FIRST_WAIT), _LONGEST_WAIT)
        self._finish(page, "unreadable" if why else "due", problem=why, due_at=at + wait)

    def retry_postponed(self, source: str) -> None:
        """Make a source's postponed pages due now."""
        self._index.execute("UPDATE pages SET due_at = 0 WHERE source = ? AND due_at", (source,))

    def reindex_all(self) -> None:
        """Make every page due. Each keeps its text meanwhile."""
        self._index.execute("UPDATE pages SET due_at = 0, tries = 0")

    def store_state(self, state: object) -> None:
        """Store, as JSON, how far the index has followed the outbox."""
        query = "INSERT OR REPLACE INTO facts VALUES ('mark', ?)"
        self._index.execute(query, (msgspec.json.encode(state),))

    def _finish(
        self,
        page: sqlite3.Row,
        state: str,
        *,
        title: str | None = None,
        problem: str | None = None,
        due_at: float | None = None,
    ) -> None:
        if state != "indexed":
            self._index.execute("DELETE FROM texts WHERE rowid = ?", (page["id"],))
        self._index.execute(
            "UPDATE pages SET state = ?, title = ?, problem = ?, due_at = ?, tries = 0"
            " WHERE id = ?",
            (state, title, problem, due_at, page["id"]),
        )
