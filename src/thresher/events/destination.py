"""The interface of a destination of events, and the one loop that feeds any of them.

A destination only sends. `feed` leases its consumer of the outbox, saves the cursor after each
thing sent, and backs off after a failure. So delivery is in order and at least once: a process
that dies between a send and its commit repeats that send.
"""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import NamedTuple, Protocol

from sqlalchemy import Connection

from thresher.model.errors import Away
from thresher.store.database import Database
from thresher.store.outbox import consumers
from thresher.store.outbox.consumers import Consumer, Cursor, LostLease


class Progress(NamedTuple):
    """A destination's report that it is done with everything up to `cursor`."""

    cursor: Cursor
    skipped: str | None = None  # why it gave up on the last message, if it did
    on_commit: Callable[[Connection], object] | None = None  # runs in the cursor's transaction


class DeliveryFailed(Away):
    """A destination did not take what was sent. The cursor stays, and it is sent again later.

    The message is `cause: detail`. With `steady`, the stored error keeps its first detail while
    the cause stays the same, so that one outage is logged once.
    """

    def __init__(
        self, message: str, *, refused: bool = False, retry_after: float = 0, steady: bool = False
    ) -> None:
        super().__init__(message)
        self.refused = refused  # the message itself was rejected, by a destination that is up
        self.retry_after, self.steady = retry_after, steady


class Destination(Protocol):
    """Somewhere that the outbox's events are sent to."""

    consumer: str  # its name in the outbox
    first_wait: float  # seconds after one failure, doubled with each further one
    longest_wait: float

    def send(self, state: Consumer) -> Generator[Progress, None, None]:
        """Send what follows `state.cursor`, and yield after each step. Raises DeliveryFailed."""


def feed(database: Database, destination: Destination) -> bool:
    """Let a destination send what waits for it. Return False if another process is feeding it.

    Raises DeliveryFailed, once the failure and the time of the next try are stored.
    """
    with database.write() as conn:
        state = consumers.take(conn, destination.consumer)
    if state is None:
        return False
    with suppress(LostLease):
        try:
            with closing(destination.send(state)) as steps:
                for progress in steps:
                    with database.write() as conn:
                        state = _save_progress(conn, state, progress)
            return True
        except DeliveryFailed as failure:
            with database.write() as conn:
                _save_failure(conn, state, destination, failure)
            raise
        finally:
            with database.write() as conn:
                consumers.release(conn, state)
    return False


def _save_progress(conn: Connection, state: Consumer, progress: Progress) -> Consumer:
    if progress.skipped:
        state = consumers.skip(conn, state, progress.cursor, progress.skipped)
    else:
        state = consumers.advance(conn, state, progress.cursor)
    if progress.on_commit:
        progress.on_commit(conn)
    return state


def _save_failure(
    conn: Connection, state: Consumer, destination: Destination, failure: DeliveryFailed
) -> None:
    error, last = str(failure), state.error if state.failures else None
    if failure.steady and last and last.partition(": ")[0] == error.partition(": ")[0]:
        error = last
    wait = max(destination.first_wait * 2 ** min(state.failures, 20), failure.retry_after)
    consumers.fail(conn, state, error, min(wait, destination.longest_wait), refused=failure.refused)
