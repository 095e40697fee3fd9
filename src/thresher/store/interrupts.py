"""Keeps Ctrl-C or a stop from being taken for a fault of the database.

One that lands inside the driver leaves the connection in mid-command. The clean-up then fails,
and logs that error or raises it in the interrupt's place.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def kept() -> Iterator[None]:
    """Raise an interrupt from inside the block again, if an error has taken its place."""
    earlier = sys.exception()  # the block may itself be cleaning up after one
    try:
        yield
    except Exception as error:
        if interrupt := _interrupt_behind(error, since=earlier):
            raise interrupt from None
        raise


def _interrupt_behind(
    error: BaseException | None, since: BaseException | None = None
) -> KeyboardInterrupt | None:
    while error is not None and error is not since:
        if isinstance(error, KeyboardInterrupt):
            return error
        error = error.__context__
    return None


for _name in ("sqlalchemy.pool.impl.QueuePool", "psycopg"):
    logging.getLogger(_name).addFilter(lambda _: not _interrupt_behind(sys.exception()))
