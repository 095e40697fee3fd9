"""A webhook's URL and secret, kept as a ${VARIABLE} or sealed under a key outside the database."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from thresher.model import keyfile
from thresher.model.errors import UsageError
from thresher.source.environment import read_environment

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_KEY_FILE = "webhooks.key"
_SHARE = (
    f"Set {keyfile.VARIABLE} as where the webhook was added, or copy {_KEY_FILE} from there. "
    f"Or set one {keyfile.VARIABLE} on every machine, and add the webhook again."
)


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
            f"it was sealed under a key that this machine lacks, so its events wait. {_SHARE}"
        ) from None


def expand(value: str) -> str:
    environment = read_environment(None)

    def look_up(use: re.Match[str]) -> str:
        if not (found := environment.get(use[1], "").strip()):
            raise UsageError(f"{use[0]} is not set. Export it, or put {use[1]}=… in a .env file.")
        return found

    return _VARIABLE.sub(look_up, value)


def _cipher(key_file: Path, *, create: bool) -> "MultiFernet":
    try:
        return keyfile.cipher(key_file, create=create)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise UsageError(f"cannot use the key {key_file}: {cause}. {_SHARE}") from None
