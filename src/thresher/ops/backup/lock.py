"""One writer at a time in a place of backups, or pruning would take what a backup relies on."""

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
    """It gives a function that raises if the lock was lost, as by a process that was frozen."""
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
    """Each writes its lock before it looks, so of two at least one sees the other."""
    found = repository.objects.entries("locks")
    renewed = {one.name: one.modified_at for one in found if _LOCK.fullmatch(one.name)}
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
