"""Validate a webhook's settings, encrypt its secrets, and read the environment's own webhook.

A URL or secret is stored as a ${VARIABLE}, or encrypted under a key kept outside the database.
"""

import base64
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from thresher.model import events, keyfile
from thresher.model.errors import UsageError
from thresher.settings import settings
from thresher.source.environment import read_environment
from thresher.source.suggestions import choices
from thresher.store.outbox.webhooks import Webhook

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

DEFAULT = "default"
RECORD_CHANGED = "record.changed"  # what a `records.changed` expands to
GAP_OPENED = "gap.opened"  # a `run.ended` whose run has a gap of a new cause
RECORDS_WITHHELD = "records.withheld"  # a `run.ended` whose run withholds values on new evidence
_STORED_AS = {
    RECORD_CHANGED: events.RECORDS_CHANGED,
    GAP_OPENED: events.RUN_ENDED,
    RECORDS_WITHHELD: events.RUN_ENDED,
}

_ALERTS = (
    events.RUN_HELD,
    GAP_OPENED,
    RECORDS_WITHHELD,
    events.HEALTH_CHANGED,
    events.QUARANTINE_CHANGED,
    events.SNAPSHOT_REGRESSED,
    events.RUN_STUCK,
    events.CHORE_FAILED,
)
TYPES = (events.RUN_ENDED, events.RECORDS_CHANGED, RECORD_CHANGED, events.JOB_DEAD, *_ALERTS)
_DEFAULT_EVENTS = {"json": ("*",), "slack": _ALERTS}

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_KEY_FILE = "webhooks.key"
_KEY_REMEDY = (
    f"Set THRESHER_SECRET_KEY as where the webhook was added, or copy {_KEY_FILE} from there. "
    f"Or set one THRESHER_SECRET_KEY on every machine, and add the webhook again."
)


def from_environment() -> Webhook | None:
    """Return the webhook that the THRESHER_WEBHOOK_ variables define, if any."""
    given = settings.webhook
    url, secret, format, wanted = given.url, given.secret, given.format, given.events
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
    """Check a URL, and return its scheme and host, which may be shown.

    The rest is often a secret, so no error repeats it.
    """
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not url.isprintable() or " " in url:
        raise UsageError("the URL is not understood. Write it like https://example.com/hook")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def signing_key(secret: str) -> bytes:
    """Return the HMAC key of a secret, which is plain text or `whsec_` and base64."""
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
    """Check a format's name. Without one, return the format that suits the URL."""
    usual = "slack" if origin(url) == "https://hooks.slack.com" else "json"
    if format and format not in _DEFAULT_EVENTS:
        raise UsageError(f'there is no format "{format}". {choices(format, _DEFAULT_EVENTS)}')
    return format or usual


def checked_events(given: Iterable[str], format: str) -> tuple[str, ...]:
    """Check patterns of event types. Without any, return the format's default."""
    patterns = split_commas(given)
    for pattern in patterns:
        if not types_of([pattern]):
            raise UsageError(f'there is no event "{pattern}". {choices(pattern, TYPES)}')
    return patterns or _DEFAULT_EVENTS[format]


def split_commas(given: Iterable[str]) -> tuple[str, ...]:
    """Flatten an option that may be repeated, or hold several values between commas."""
    return tuple(word.strip() for value in given for word in value.split(",") if word.strip())


def types_of(patterns: Iterable[str]) -> set[str]:
    """Return the types of event that match any of the patterns."""
    return {type for pattern in patterns for type in TYPES if fnmatchcase(type, pattern)}


def stored_types(patterns: Iterable[str]) -> set[str]:
    """Return the types in the outbox that the matching events are made from."""
    return {_STORED_AS.get(type, type) for type in types_of(patterns)}


def is_variable(value: str) -> bool:
    """Return True if the whole value is a ${VARIABLE}."""
    return _VARIABLE.fullmatch(value) is not None


def encrypt(value: str, folder: Path) -> str:
    """Return a URL or secret in the form in which it is stored."""
    if is_variable(value):
        return value
    return _cipher(folder / _KEY_FILE, create=True).encrypt(value.encode()).decode()


def decrypt(stored: str, folder: Path) -> str:
    """Return the URL or secret behind a stored value. Raises UsageError if this machine cannot."""
    if is_variable(stored):
        return expand_variables(stored)
    from cryptography.fernet import InvalidToken

    try:
        return expand_variables(_cipher(folder / _KEY_FILE, create=False).decrypt(stored).decode())
    except InvalidToken:
        raise UsageError(
            f"it was sealed under a key that this machine lacks, so its events wait. {_KEY_REMEDY}"
        ) from None


def expand_variables(value: str) -> str:
    """Replace each ${VARIABLE}. Raises UsageError for one that is not set."""
    environment = read_environment(None)

    def look_up(use: re.Match[str]) -> str:
        if not (found := environment.get(use[1], "").strip()):
            raise UsageError(f"{use[0]} is not set. Export it, or put {use[1]}=… in a .env file.")
        return found

    return _VARIABLE.sub(look_up, value)


def _cipher(key_file: Path, *, create: bool) -> "MultiFernet":
    try:
        return keyfile.cipher(key_file, settings.secret_key, create=create)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise UsageError(f"cannot use the key {key_file}: {cause}. {_KEY_REMEDY}") from None
