"""Changes to the index. Its text of a page is always that of the digest in the page's row."""

import sqlite3
import time
from collections.abc import Collection, Sequence

import msgspec

from thresher.search.query import place_of, shown, stored, tags_of
from thresher.store.reporting.findable import Findable, Origin

_FIRST_WAIT, _LONGEST_WAIT = 2, 3600


class Writer:
    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index

    def note(self, origin: Origin, found: Sequence[Findable]) -> None:
        """Those that are new or changed become due, and lose their text at once."""
        query = "SELECT * FROM pages WHERE account = ? AND page = ?"
        for one in found:
            old = self._index.execute(query, (origin.account, one.page)).fetchone()
            is_anothers = old and old["source"] != origin.name
            if is_anothers and old["fetched_at"] >= one.fetched_at:
                continue
            if old is None or (old["digest"], old["url"]) != (one.digest, one.url):
                self.drop([old["id"]] if old else [])
                self._add(origin, one)
            elif old["fetched_at"] != one.fetched_at:
                self._index.execute(
                    "UPDATE pages SET source = ?, fetched_at = ? WHERE id = ?",
                    (origin.name, one.fetched_at, old["id"]),
                )

    def _add(self, origin: Origin, one: Findable) -> None:
        whose, place = (origin.account, one.page, origin.name), place_of(one.url)
        self._index.execute(
            "INSERT INTO pages (account, page, source, url, place, digest, fetched_at, state,"
            " due_at) VALUES (?, ?, ?, ?, ?, ?, ?, 'due', 0)",
            (*whose, one.url, place, one.digest, one.fetched_at),
        )

    def drop_others(self, name: str, after: bytes, last: bytes, kept: Collection[bytes]) -> None:
        """Of the source's pages in that range of ids."""
        query = "SELECT id, page FROM pages WHERE source = ? AND page > ? AND page <= ?"
        held = self._index.execute(query, (name, after, last))
        self.drop([id for id, page in held if page not in kept])

    def sources(self) -> list[str]:
        return [name for (name,) in self._index.execute("SELECT DISTINCT source FROM pages")]

    def drop(self, ids: Sequence[int]) -> None:
        for table in ("pages", "texts"):
            self._index.executemany(f"DELETE FROM {table} WHERE rowid = ?", [(id,) for id in ids])

    def next_due(self) -> sqlite3.Row | None:
        """Saved pages first, as somebody is waiting for them."""
        query = "SELECT * FROM pages WHERE due_at <= ? ORDER BY account DESC, id LIMIT 1"
        found: sqlite3.Row | None = self._index.execute(query, (time.time(),)).fetchone()
        return found

    def count_tries(self, page: sqlite3.Row, tries: int) -> None:
        self._index.execute("UPDATE pages SET tries = ? WHERE id = ?", (tries, page["id"]))

    def put(self, page: sqlite3.Row, title: str, text: str) -> None:
        title, tags = stored(title), tags_of(page["place"], page["account"])
        self._index.execute(
            "INSERT OR REPLACE INTO texts (rowid, title, body, tags) VALUES (?, ?, ?, ?)",
            (page["id"], title, stored(text), tags),
        )
        self._end(page, "indexed", title=shown(title))

    def pass_over(self, page: sqlite3.Row, why: str, *, is_a_fault: bool = True) -> None:
        self._end(page, "unreadable" if is_a_fault else "textless", problem=why)

    def put_off(self, page: sqlite3.Row, why: str | None) -> None:
        """For as long again as the page is old. With no reason, it counts as merely waiting."""
        at = time.time()
        wait = min(max(at - page["fetched_at"], _FIRST_WAIT), _LONGEST_WAIT)
        self._end(page, "unreadable" if why else "due", problem=why, due_at=at + wait)

    def try_again(self, source: str) -> None:
        self._index.execute("UPDATE pages SET due_at = 0 WHERE source = ? AND due_at", (source,))

    def read_all_again(self) -> None:
        self._index.execute("UPDATE pages SET due_at = 0, tries = 0")

    def remember(self, name: str, value: object) -> None:
        stored = (name, msgspec.json.encode(value))
        self._index.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", stored)

    def _end(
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
