"""The system's limit on the files and sockets that one process may have open."""

import errno
import os
import resource
from collections.abc import Iterable
from contextlib import suppress

from thresher.model.errors import ThresherError

MINIMUM = 64  # with which a worker can start, and still have some for requests
SHORTAGE = "this machine has run out of open files"
REMEDY = "Raise the limit on open files (`ulimit -n`, or `LimitNOFILE` for a service)"

# Some versions of macOS refuse more than the second, whatever their hard limit says.
_WANTED = (65_536, 10_240)
_SIGNS = tuple(f"[Errno {number}]" for number in (errno.EMFILE, errno.ENFILE))


class OutOfFiles(ThresherError):
    """Work stops for want of open files, and no page or host is to blame."""

    def __str__(self) -> str:
        return (
            f"{SHORTAGE}, of which a process may have {limit():,}. {REMEDY} or close other "
            "programs, then run the same command: nothing is lost."
        )


def limit() -> int:
    """Return how many files this process may have open now."""
    return _finite(resource.getrlimit(resource.RLIMIT_NOFILE)[0])


def hard_limit() -> int:
    """Return how far this process may raise its own limit."""
    return _finite(resource.getrlimit(resource.RLIMIT_NOFILE)[1])


def raise_limit() -> None:
    """Raise the limit as far as the system allows. Only thresher's own processes call this."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for wanted in _WANTED:
        if limit() < (allowed := min(wanted, hard_limit())):
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def is_shortage(error: BaseException) -> bool:
    """Return True if the error says that the system has run out of open files.

    It looks at the text, since one error may quote those of several addresses.
    """
    return isinstance(error, OSError) and any(sign in str(error) for sign in _SIGNS)


def is_shortage_in(chain: Iterable[str]) -> bool:
    """Return True if any error that `error_chain` described is a shortage of open files."""
    return any(link.startswith(f"OSError: {sign}") for link in chain for sign in _SIGNS)


def are_used_up() -> bool:
    """Return True if a few more files cannot be opened. It explains errors that give no cause."""
    opened: list[int] = []
    try:
        for _ in range(2):
            opened += os.pipe()
    except OSError:
        return True
    finally:
        for file in opened:
            os.close(file)
    return False


def _finite(number: int) -> int:
    return _WANTED[0] if number == resource.RLIM_INFINITY else number
