"""A webhook's URL and secret, stored as a ${VARIABLE} or sealed under a key beside the database."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from thresher.model import keyfile
from thresher.model.errors import UsageError
from thresher.source.variables import read_environment

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_KEY_FILE = "webhooks.key"


def is_variable(value: str) -> bool:
    return _VARIABLE.fullmatch(value) is not None


def seal(value: str, folder: Path) -> str:
    if is_variable(value):
        return value
    return _cipher(folder / _KEY_FILE, create=True).encrypt(value.encode()).decode()


def unseal(stored: str, folder: Path) -> str:
    if is_variable(stored):
        return expand(stored)
    from cryptography.fernet import InvalidToken

    try:
        return expand(_cipher(folder / _KEY_FILE, create=False).decrypt(stored).decode())
    except InvalidToken:
        raise UsageError(
            f"it was sealed under another key than {folder / _KEY_FILE}. Add it again."
        ) from None


def expand(value: str) -> str:
    environment = read_environment(None)

    def look_up(use: re.Match[str]) -> str:
        if not (found := environment.get(use[1], "").strip()):
            raise UsageError(f"{use[0]} is not set. Export it, or put {use[1]}=… in a .env file.")
        return found

    return _VARIABLE.sub(look_up, value)


def _cipher(key_file: Path, *, create: bool) -> "Fernet":
    try:
        return keyfile.cipher(key_file, create=create)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise UsageError(
            f"cannot use the key {key_file}: {cause}. "
            "Copy it from where the webhook was added, or delete it and add the webhook again."
        ) from None
