"""A dict for more than memory holds, in a temporary SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Generic, TypeVar

import msgspec

from thresher.model.errors import ThresherError

T = TypeVar("T")


class DiskDict(Generic[T]):
    """A disk-backed dict with text keys. A key may have several values, each under a number."""

    def __init__(self, connection: sqlite3.Connection, type_: Any) -> None:
        self._sql, self._decode = connection.execute, msgspec.msgpack.Decoder(type_).decode
        self._sql("CREATE TABLE items (key, number, value, PRIMARY KEY (key, number))")

    def put(self, key: str, value: T, number: int = 0, *, replace: bool = True) -> None:
        """Store a value. Without `replace`, one that has this key and number already stays."""
        statement = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO items VALUES (?, ?, ?)"
        self._sql(statement, (key, number, msgspec.msgpack.encode(value)))

    def get(self, key: str) -> T | None:
        """Return the key's value with the lowest number, or None."""
        return next(self.get_all(key), None)

    def get_all(self, key: str) -> Iterator[T]:
        """Yield the key's values, in the order of their numbers."""
        found = self._sql("SELECT value FROM items WHERE key = ? ORDER BY number", (key,))
        return (self._decode(value) for (value,) in found)

    def values(self) -> Iterator[T]:
        """Yield all values, in the order of their keys."""
        found = self._sql("SELECT value FROM items ORDER BY key, number")
        return (self._decode(value) for (value,) in found)

    def repeated_keys(self) -> Iterator[tuple[str, int]]:
        """Yield each key that has several values, and how many. Those with most come first."""
        sizes = "SELECT key, count(*) AS size FROM items GROUP BY key HAVING size > 1"
        return self._sql(f"{sizes} ORDER BY size DESC, key")

    def by_number(self) -> Iterator[T]:
        """Yield all values, in the order of their numbers."""
        found = self._sql("SELECT value FROM items ORDER BY number")
        return (self._decode(value) for (value,) in found)


@contextmanager
def disk_dict(type_: Any) -> Iterator[DiskDict[Any]]:
    """Open an empty DiskDict for values of that type, which lasts for the block."""
    try:
        with closing(sqlite3.connect("")) as connection:
            yield DiskDict(connection, type_)
    except sqlite3.OperationalError as error:
        raise temporary_file_error(error) from error


def temporary_file_error(cause: object) -> ThresherError:
    """Return the error for a temporary file that cannot be written."""
    return ThresherError(f"cannot use a temporary file: {cause}. Set TMPDIR to a folder with room.")
