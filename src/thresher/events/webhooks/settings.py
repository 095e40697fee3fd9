"""What a webhook may be set to, and the one that the environment defines."""

import base64
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from thresher.model import events, keyfile
from thresher.model.errors import UsageError
from thresher.source.environment import read_environment
from thresher.source.suggestions import choices
from thresher.store.outbox.webhooks import Webhook

DEFAULT = "default"
RECORD_CHANGED = "record.changed"  # what a `records.changed` expands to
GAP_OPENED = "gap.opened"  # a `run.ended` whose run has a gap of a new cause
RECORDS_WITHHELD = "records.withheld"  # a `run.ended` whose run withholds values on new evidence
_STORED_AS = {
    RECORD_CHANGED: events.RECORDS_CHANGED,
    GAP_OPENED: events.RUN_ENDED,
    RECORDS_WITHHELD: events.RUN_ENDED,
}

_NEED_A_PERSON = (
    events.RUN_HELD,
    GAP_OPENED,
    RECORDS_WITHHELD,
    events.HEALTH_CHANGED,
    events.QUARANTINE_CHANGED,
    events.SNAPSHOT_REGRESSED,
    events.RUN_STUCK,
    events.CHORE_FAILED,
)
TYPES = (events.RUN_ENDED, events.RECORDS_CHANGED, RECORD_CHANGED, events.JOB_DEAD, *_NEED_A_PERSON)
_USUAL_EVENTS = {"json": ("*",), "slack": _NEED_A_PERSON}


def from_environment() -> Webhook | None:
    environment = read_environment(None)
    url, secret, format, wanted = (
        environment.get(f"THRESHER_WEBHOOK_{name}", "").strip()
        for name in ("URL", "SECRET", "FORMAT", "EVENTS")
    )
    if not url:
        return None
    try:
        signing_key(secret)
        format = checked_format(format, url)
        patterns = checked_events([wanted], format)
    except UsageError as error:
        raise UsageError(f"THRESHER_WEBHOOK_…: {error}") from None
    variable = "${THRESHER_WEBHOOK_URL}"
    signed_with = "${THRESHER_WEBHOOK_SECRET}" if secret else None
    return Webhook(DEFAULT, variable, signed_with, variable, format, patterns, ())


def origin(url: str) -> str:
    """The part that may be shown. The rest is often a secret, so no error repeats it."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not url.isprintable() or " " in url:
        raise UsageError("the URL is not understood. Write it like https://example.com/hook")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def signing_key(secret: str) -> bytes:
    if not secret.isprintable():
        raise UsageError("the secret has a character that cannot be printed. Copy it again.")
    if not secret.startswith("whsec_"):
        return secret.encode()
    written = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(written + "=" * (-len(written) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise UsageError("a secret that starts with whsec_ goes on in base64. Copy it again.")
    return key


def checked_format(format: str | None, url: str) -> str:
    usual = "slack" if origin(url) == "https://hooks.slack.com" else "json"
    if format and format not in _USUAL_EVENTS:
        raise UsageError(f'there is no format "{format}". {choices(format, _USUAL_EVENTS)}')
    return format or usual


def checked_events(given: Iterable[str], format: str) -> tuple[str, ...]:
    patterns = listed(given)
    for pattern in patterns:
        if not types_of([pattern]):
            raise UsageError(f'there is no event "{pattern}". {choices(pattern, TYPES)}')
    return patterns or _USUAL_EVENTS[format]


def listed(given: Iterable[str]) -> tuple[str, ...]:
    """An option may be repeated, or hold several values between commas."""
    return tuple(word.strip() for one in given for word in one.split(",") if word.strip())


def types_of(patterns: Iterable[str]) -> set[str]:
    return {type for pattern in patterns for type in TYPES if fnmatchcase(type, pattern)}


def stored_types(patterns: Iterable[str]) -> set[str]:
    """The rows of the outbox that those events come from."""
    return {_STORED_AS.get(one, one) for one in types_of(patterns)}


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
