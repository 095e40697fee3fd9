"""Turn a database driver's error into one that names the database, the cause and a remedy."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL
from sqlalchemy.exc import InterfaceError, OperationalError

from thresher.model.errors import DatabaseAway, ThresherError

# SQLSTATEs: connection, resources, shutdown, deadlock, lock timeout, idle timeout, read-only.
_TRANSIENT = ("08", "53", "57", "40", "55P03", "25P03", "25006")
# A pooler reports these as it does a lost connection, but waiting does not help.
_REFUSALS = {
    "statement pooling": "Set PgBouncer's pool_mode to transaction or session.",
    "unsupported startup parameter": (
        "PgBouncer does not pass it on: take it out of THRESHER_DATABASE_URL and PGOPTIONS, "
        "and set it with ALTER ROLE … SET."
    ),
}
_REMEDIES = _REFUSALS | {
    "query_wait_timeout": "Check that the server is up, or raise PgBouncer's default_pool_size.",
    "max_client_conn": "Raise PgBouncer's max_client_conn, or run fewer workers.",
    "permission denied for": "Connect as the role that owns the tables, or as a member of it.",
    "full": "Free some disk space, then run the same command: nothing is lost.",
    "i/o error": "Check the disk and its free space, then run the same command.",
    "malformed": "Restore it from a backup.",
    "not a database": "Restore it from a backup, or set THRESHER_HOME to another folder.",
    "readonly": "Make it writable, or set THRESHER_HOME to another folder.",
    "unable to open": "Make it writable, or set THRESHER_HOME to another folder.",
    "connection": "Check that the server is up, and THRESHER_DATABASE_URL.",
    "resolve host": "Check the host's name in THRESHER_DATABASE_URL.",
}
_ONE_OF_SEVERAL_HOSTS = re.compile(r"^- host: .*?, hostaddr: \S+: (.*)", re.MULTILINE)


def database_name(url: URL) -> str:
    """Return what messages call a database. It never holds a password."""
    if url.drivername == "sqlite":
        return url.database or ""
    return f"{url.database or '(default)'} on {url.host or 'a socket'}"


def explain(error: Exception, url: URL) -> ThresherError:
    """Return the error to raise for a driver's, which is DatabaseAway where waiting may help."""
    said = str(getattr(error, "orig", error)).strip()
    cause = "; ".join(_ONE_OF_SEVERAL_HOSTS.findall(said)) or said.partition("\n")[0]
    words = next((words for words in _REMEDIES if words in cause.lower()), "")
    is_away = url.drivername != "sqlite" and words not in _REFUSALS and _is_transient(error)
    message = f"cannot use the database {database_name(url)}: {cause}. {_REMEDIES.get(words, '')}"
    return (DatabaseAway if is_away else ThresherError)(message.rstrip())


def _is_transient(error: Exception) -> bool:
    state = getattr(getattr(error, "orig", None), "sqlstate", None)
    return (
        state.startswith(_TRANSIENT)
        if state
        else isinstance(error, OperationalError | InterfaceError)
    )


@contextmanager
def preserving_interrupts() -> Iterator[None]:
    """Raise Ctrl-C or a stop from inside the block again, if an error has taken its place.

    One that lands inside the driver leaves the connection in mid-command. The clean-up then fails,
    and logs that error or raises it instead.
    """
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
