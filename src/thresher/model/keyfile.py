"""A key for what must be stored in the database, but never in the clear."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def cipher(key_file: Path, *, create: bool = True) -> "Fernet":
    """Raises OSError or ValueError."""
    from cryptography.fernet import Fernet

    if create and not key_file.exists():
        # Only its owner can read it, nobody sees it half written, and of two makers the first wins.
        with tempfile.NamedTemporaryFile(dir=key_file.parent, buffering=0) as draft:
            draft.write(Fernet.generate_key())
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, key_file)
    return Fernet(key_file.read_bytes())
