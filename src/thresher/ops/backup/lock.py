"""Allow one writer at a time in a backup repository, or a prune could take what a backup needs.

The lock is a file in the repository and not a lease, since several databases may share one
repository, and pruning needs none.
"""

import re
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from thresher.model.errors import ThresherError
from thresher.ops.backup.repository import Repository
from thresher.store import leases

_RENEW_SECONDS = 60
_STALE_SECONDS = 600
_LOCK = re.compile(r"locks/[0-9a-f]{16}")


@contextmanager
def held(repository: Repository) -> Iterator[Callable[[], None]]:
    """Hold the lock for a block. Yield a function that raises if it was lost, as after a freeze."""
    key, owner = f"locks/{secrets.token_hex(8)}", leases.new_owner().encode()
    stop = threading.Event()

    def confirm() -> None:
        try:
            repository.objects.size(key)
        except OSError:
            raise ThresherError(
                f"this stalled, and another process took over {repository.name}. Run it again."
            ) from None

    def keep() -> None:
        while not stop.wait(_RENEW_SECONDS):
            with suppress(ThresherError):
                confirm()
                repository.write(key, owner)

    keeper = threading.Thread(target=keep, daemon=True)
    repository.write(key, owner)
    keeper.start()
    try:
        _refuse_rivals(repository, key)
        yield confirm
    finally:
        stop.set()
        keeper.join()
        with suppress(ThresherError):
            repository.objects.delete(key)


def _refuse_rivals(repository: Repository, own: str) -> None:
    """Raise if another live process has a lock. Each writes its own first, so one of two sees the
    other.
    """
    found = repository.objects.entries("locks")
    renewed = {lock.name: lock.modified_at for lock in found if _LOCK.fullmatch(lock.name)}
    now = renewed.pop(own, 0)  # by the place's own clock
    for key, at in renewed.items():
        if now - at < _STALE_SECONDS and not _has_died(repository, key):
            raise ThresherError(
                f"another backup or prune is at work in {repository.name}. Let it end. "
                f"If it was killed, wait {_STALE_SECONDS // 60} minutes or delete {key} there."
            )
        repository.objects.delete(key)


def _has_died(repository: Repository, key: str) -> bool:
    try:
        return leases.is_dead(b"".join(repository.objects.chunks(key)).decode())
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError)
