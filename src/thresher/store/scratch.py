"""Group more values than memory holds, in a temporary file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from thresher.store.notebook import no_room


class Group(NamedTuple):
    size: int
    members: list[tuple[str, str]]  # the key and URL of the first few


class Groups:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql("CREATE TABLE seen (mark, key, url)")

    def add(self, mark: bytes, key: str, url: str) -> None:
        self._sql("INSERT INTO seen VALUES (?, ?, ?)", (mark, key, url))

    def repeated(self, most: int) -> tuple[int, int, list[Group]]:
        """How many marks were added more than once, how often in all, and the commonest."""
        self._sql("CREATE INDEX by_mark ON seen (mark)")
        sizes = "SELECT mark, count(*) AS size FROM seen GROUP BY mark HAVING size > 1"
        groups, members = self._sql(f"SELECT count(*), total(size) FROM ({sizes})").fetchone()
        first = "SELECT key, url FROM seen WHERE mark = ? ORDER BY rowid LIMIT ?"
        largest = [
            Group(size, self._sql(first, (mark, most)).fetchall())
            for mark, size in self._sql(f"{sizes} ORDER BY size DESC, mark LIMIT ?", (most,))
        ]
        return groups, int(members), largest


@contextmanager
def groups() -> Iterator[Groups]:
    try:
        with closing(sqlite3.connect("")) as connection:
            yield Groups(connection)
    except sqlite3.OperationalError as error:
        raise no_room(error) from error
