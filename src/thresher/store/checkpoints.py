"""Copy SQLite's write-ahead log into its database, in place of its automatic checkpoints.

In SQLite before 3.51.3, a checkpoint during which another connection starts the log afresh
counts the new commits as copied, and they are lost. An open read rules that out: either it keeps
the log from being started afresh, or the log is all copied already and it keeps the checkpoint
from doing anything. Writers need not wait.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Connection

_LOG_BYTES = 32 * 2**20
_FIXED_IN = (3, 51, 3)
_BACKPORTS = {(3, 44): 6, (3, 50): 7}


def turn_off_automatic(connection: sqlite3.Connection) -> None:
    """Stop a new connection from running checkpoints of its own accord."""
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    # A log that starts afresh is cut back to this size, so a larger file means one is due.
    connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")


def log_of(database: str) -> Path:
    """Return the path of a database's log, which is beside the file that any link leads to."""
    return Path(f"{os.path.realpath(database)}-wal")


def run_if_due(conn: Connection, log: Path) -> None:
    """Run a checkpoint after a commit, if the log has grown past its limit."""
    # The commit stands whatever happens here, and the next one tries again.
    with suppress(OSError, sqlite3.Error):
        if log.stat().st_size <= _LOG_BYTES:
            return
        with closing(conn.engine.raw_connection()) as reader:
            reader.cursor().execute("BEGIN")
            reader.cursor().execute("SELECT count(*) FROM sqlite_master")
            conn.connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")


def are_safe_unguarded(version: tuple[int, int, int]) -> bool:
    """Return True if checkpoints lose no commits in that release of SQLite."""
    return version >= _FIXED_IN or version[2] >= _BACKPORTS.get(version[:2], version[2] + 1)
