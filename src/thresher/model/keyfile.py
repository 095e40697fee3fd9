"""The encryption key for secrets that are stored in the database, such as cookies."""

import base64
import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from thresher.model.filesystem import sync, sync_folders

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

_SALT = b"thresher key 1"  # fixed, since machines that share only the passphrase must agree


def cipher(key_file: Path, *passphrases: str | None, create: bool = True) -> "MultiFernet":
    """Return a cipher that encrypts with the first passphrase that is set, else the key file.

    It decrypts with any of them. Raises OSError or ValueError if it needs the file and cannot
    use it.
    """
    from cryptography.fernet import Fernet, MultiFernet

    keys = [Fernet(_derived(secret)) for secret in passphrases if secret]
    if not keys:
        if create and not key_file.exists():
            _create(key_file, Fernet.generate_key())
        return MultiFernet([Fernet(key_file.read_bytes())])
    with suppress(OSError, ValueError):
        keys.append(Fernet(key_file.read_bytes()))
    return MultiFernet(keys)


@cache
def _derived(secret: str) -> bytes:
    key = hashlib.scrypt(os.fsencode(secret), salt=_SALT, n=2**14, r=8, p=1, dklen=32)
    return base64.urlsafe_b64encode(key)


def _create(key_file: Path, key: bytes) -> None:
    """Write the key file atomically, for its owner alone. Of two processes the first wins."""
    with tempfile.NamedTemporaryFile(dir=key_file.parent, buffering=0) as draft:
        draft.write(key)
        sync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, key_file)
    sync_folders(key_file.parent)
