"""Every `THRESHER_*` setting: its name, its default, and how it is read.

`settings.workers` parses its variable each time that it is read, and raises UsageError if the value
is wrong. So a wrong setting stops only what uses it, and a change of the environment counts at
once. A group, such as `settings.oidc`, is handed to the code that knows how its values go together.
"""

import logging
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from thresher.model.errors import UsageError

T = TypeVar("T")

PREFIX = "THRESHER_"
METRICS_PORT = 9464
_MOST_WORKERS = 8
_SHORTEST_SECRET_KEY = 16
_PAID_LEVELS = ("scrapfly", "firecrawl")
_ORIGIN = r"(?a)(https?)://(\[[0-9a-f:.]+\]|[a-z0-9_.-]+)(:\d{1,5})?/?"
_LISTEN_ADDRESS = r"(?a)(?:(?:\[([0-9A-Fa-f:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*)):)?(\d{1,5})"


# A parser takes the name to blame, which may be a flag's, and the value as it was written.


def _as_written(_: str, written: str) -> str:
    return written


def _text(_: str, written: str) -> str:
    return written.strip()


def _workers(name: str, written: str) -> int:
    if not written:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MOST_WORKERS)
    if not written.strip().isdecimal() or not 1 <= int(written) <= 255:
        raise UsageError(f"{name} is the most worker processes. Set it from 1 to 255.")
    return int(written)


def _secret_key(name: str, written: str) -> str | None:
    if 0 < len(written := written.strip()) < _SHORTEST_SECRET_KEY:
        raise UsageError(
            f"{name} is too short. Give it {_SHORTEST_SECRET_KEY} characters or more, "
            "such as the output of: openssl rand -hex 24"
        )
    return written or None


def _spool_size(name: str, written: str) -> int:
    from thresher.source.values import parse_size

    return _parse_value(name, written.strip() or "2GB", parse_size)


def _outage_wait(name: str, written: str) -> float:
    from thresher.source.values import parse_duration

    return _parse_value(name, written.strip() or "60s", parse_duration)


def _parse_value(name: str, written: object, parse: Callable[[Any], T], hint: str = "") -> T:
    try:
        return parse(written)
    except ValueError as error:
        raise UsageError(f'{name} is "{written}": {error}{hint}') from None


class RetentionPeriod(NamedTuple):
    """How long gc keeps one kind of thing, and whether a variable says so or the default does."""

    seconds: float
    is_set: bool


class RetentionParser(msgspec.Struct, frozen=True):
    """Parses a retention period into seconds, which are infinite for `forever`."""

    default: str

    def __call__(self, name: str, written: str | float) -> float:
        from thresher.source.values import parse_duration

        if (text := str(written).strip().lower()) in ("forever", "inf"):
            return math.inf
        # 90 is more likely days than seconds, and the mistake cannot be undone.
        if isinstance(written, str) and text[-1:].isdigit() and text != "0":
            raise UsageError(
                f'{name} is "{written}", with no unit. Write it like {self.default}, or forever.'
            )
        return _parse_value(name, written, parse_duration, " Or write forever.")

    def or_default(self, name: str, written: str) -> RetentionPeriod:
        return RetentionPeriod(self(name, written or self.default), is_set=bool(written))


JOB_RETENTION, ARCHIVE_RETENTION = RetentionParser("14d"), RetentionParser("90d")


class ListenAddress(NamedTuple):
    """Where a service serves /healthz and /metrics."""

    host: str = "127.0.0.1"
    port: int | None = None  # None for the first that is free

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_metrics_address(name: str, written: str) -> ListenAddress | None:
    """Parse a port, or a host and a port. Return None for `off`."""
    if (written := written.strip()).lower() == "off":
        return None
    usual = ListenAddress()
    if not written:
        return usual
    found = re.fullmatch(_LISTEN_ADDRESS, written)
    if not found or int(found[3]) > 65_535:
        raise UsageError(
            f'{name} cannot be "{written}". Give a port such as {METRICS_PORT}, '
            f"an address such as 0.0.0.0:{METRICS_PORT}, or off."
        )
    return ListenAddress(found[1] or found[2] or usual.host, int(found[3]))


def _metrics_sources(name: str, written: str) -> int:
    if not re.fullmatch(r"[0-9]{0,6}", written := written.strip()):
        raise UsageError(
            f"{name} is the most sources that the metrics name. Give a whole number, such as 200."
        )
    return int(written or 200)


def _is_json(name: str, written: str) -> bool:
    if (written := written.strip()).lower() not in ("", "text", "json"):
        raise UsageError(f'{name} cannot be "{written}". Give json or text.')
    return written.lower() == "json"


def parse_console_url(name: str, written: str) -> str:
    """Parse the console's public URL into the origin that a browser would send, or ""."""
    if not (written := written.strip().lower()):
        return ""
    if not (found := re.fullmatch(_ORIGIN, written)):
        raise UsageError(
            f"{name} is where browsers find the console. "
            "Write it like https://thresher.example, with no path."
        )
    scheme, host, port = found.groups("")
    is_usual = (scheme, port) in (("http", ":80"), ("https", ":443"))
    return f"{scheme}://{host}{'' if is_usual else port}"


def _comma_separated(_: str, written: str) -> list[str]:
    return written.split(",")


class _GroupValues(msgspec.Struct, frozen=True):
    """Variables that share a prefix. Each further field is one of them, and is "" if unset."""

    prefix: str

    def __repr__(self) -> str:
        return f"<{self.prefix}_*>"  # the values may be secrets


class S3Settings(_GroupValues, frozen=True):
    """An S3 server, and the keys that open it."""

    endpoint: str
    region: str
    access_key: str
    secret_key: str
    profile: str

    @property
    def has_server_or_keys(self) -> bool:
        """Whether anything is set but the region."""
        return bool(self.endpoint or self.access_key or self.secret_key or self.profile)


class WebhookSettings(_GroupValues, frozen=True):
    """The webhook called `default`."""

    url: str
    secret: str
    format: str
    events: str


class ClickHouseSettings(_GroupValues, frozen=True):
    """The ClickHouse sink's server and login."""

    url: str
    user: str
    password: str
    database: str


class OidcSettings(_GroupValues, frozen=True):
    """The console's single sign-on."""

    issuer: str
    client_id: str
    client_secret: str
    admins: str
    readers: str
    scopes: str

    @property
    def is_set(self) -> bool:
        return any(msgspec.structs.astuple(self)[1:])


class _Setting(Generic[T]):
    """One variable, as an attribute of `Settings`. With `dotenv`, `./.env` may set it too."""

    def __init__(self, name: str, parse: Callable[[str, str], T], *, dotenv: bool = False) -> None:
        self.names, self.dotenv, self._parse = [name], dotenv, parse

    def __get__(self, *_: object) -> T:
        return self._values()[0]

    def _values(self) -> list[T]:
        if not self.dotenv:
            return [self._parse(name, os.environ.get(name, "")) for name in self.names]
        from thresher.source.environment import read_environment

        environment = read_environment(None)
        return [self._parse(name, environment.get(name, "")) for name in self.names]


class _Group(_Setting[Any], Generic[T]):
    """The variables that share a prefix, as one attribute of `Settings`."""

    def __init__(
        self, prefix: str, group: type[T], *, strip: bool = True, dotenv: bool = False
    ) -> None:
        super().__init__(prefix, _text if strip else _as_written, dotenv=dotenv)
        self._prefix = prefix
        self._group: Callable[..., T] = group
        self.names = [f"{prefix}_{field.upper()}" for field in group.__annotations__]

    def __get__(self, *_: object) -> T:
        return self._group(self._prefix, *self._values())


class Settings:
    """The settings of this process. The manual's page of settings says what each one means."""

    home = _Setting("THRESHER_HOME", _as_written)
    workers = _Setting("THRESHER_WORKERS", _workers)
    browser = _Setting("THRESHER_BROWSER", _as_written)

    database_url = _Setting("THRESHER_DATABASE_URL", _as_written)
    s3_bucket = _Setting("THRESHER_S3_BUCKET", _text)
    s3 = _Group("THRESHER_S3", S3Settings)
    backup_s3 = _Group("THRESHER_BACKUP_S3", S3Settings)
    secret_key = _Setting("THRESHER_SECRET_KEY", _secret_key)
    spool_size = _Setting("THRESHER_SPOOL_SIZE", _spool_size)
    outage_wait = _Setting("THRESHER_OUTAGE_WAIT", _outage_wait)

    keep_jobs = _Setting("THRESHER_KEEP_JOBS", JOB_RETENTION.or_default, dotenv=True)
    keep_archive = _Setting("THRESHER_KEEP_ARCHIVE", ARCHIVE_RETENTION.or_default, dotenv=True)

    webhook = _Group("THRESHER_WEBHOOK", WebhookSettings, dotenv=True)
    clickhouse = _Group("THRESHER_CLICKHOUSE", ClickHouseSettings, strip=False, dotenv=True)

    metrics = _Setting("THRESHER_METRICS", parse_metrics_address)
    metrics_sources = _Setting("THRESHER_METRICS_SOURCES", _metrics_sources)
    json_logs = _Setting("THRESHER_LOG_FORMAT", _is_json)

    console_url = _Setting("THRESHER_CONSOLE_URL", parse_console_url)
    server_names = _Setting("THRESHER_SERVER_NAMES", _comma_separated)
    oidc = _Group("THRESHER_OIDC", OidcSettings)

    def level_key(self, level: str) -> str:
        """Return a fetch level's API key, or ""."""
        return os.environ.get(level_variable(level, "KEY"), "").strip()

    def level_url(self, level: str) -> str:
        """Return the origin that replaces a paid level's own, or ""."""
        return os.environ.get(level_variable(level, "URL"), "").strip()

    def daily_budget(self, level: str) -> int | None:
        """Return the most credits that a paid level may spend in a day, if that is set."""
        written = os.environ.get(name := level_variable(level, "DAILY_BUDGET"), "").strip()
        if not re.fullmatch(r"[0-9]{0,12}", written):
            raise UsageError(
                f"{name} is a whole number of credits, such as 400. With 0 none is spent."
            )
        return int(written) if written else None

    def check(self) -> None:
        """Raise now, before a run begins, for a wrong setting that it would meet later."""
        _ = self.workers, self.spool_size, self.outage_wait, self.secret_key


settings = Settings()
_DECLARED = [setting for setting in vars(Settings).values() if isinstance(setting, _Setting)]


def level_variable(level: str, ending: str) -> str:
    """Return the name of a fetch level's setting. Other packages' levels have them too."""
    return f"{PREFIX}{re.sub(r'[^A-Z0-9]', '_', level.upper())}_{ending}"


def names() -> set[str]:
    """Return the name of every setting."""
    endings = ("KEY", "URL", "DAILY_BUDGET")
    of_levels = {level_variable(level, ending) for level in _PAID_LEVELS for ending in endings}
    return of_levels.union(*(setting.names for setting in _DECLARED))


def external(name: str) -> str:
    """Return a variable that belongs to another program, such as AWS_REGION, or ""."""
    return os.environ.get(name, "")


def external_with_prefix(*prefixes: str) -> dict[str, str]:
    """Return other programs' variables whose names start with any of these, in any case."""
    return {name: value for name, value in os.environ.items() if name.upper().startswith(prefixes)}


def ignored_in_dotenv(folder: Path | None = None) -> Iterator[tuple[str, str]]:
    """Yield what is wrong, and the remedy, for each setting in a `.env` that has no effect there.

    It looks in `./.env`, and in that of a source's folder. Most settings are not read from either,
    since the folder that a command starts in must not choose its database or its programs.
    """
    own = _settings_in(Path(".env"))
    readable = {name for setting in _DECLARED if setting.dotenv for name in setting.names}
    files = {".env": own}
    if folder and folder.resolve() != Path.cwd():
        files[str(folder / ".env")] = _settings_in(folder / ".env")
    for file, written in files.items():
        for name in sorted(written - os.environ.keys() - (own & readable)):
            remedy = "Export it, or move it to ./.env." if name in readable else "Export it."
            if name not in names():
                remedy = "Check its spelling, and export it."
            yield f"{name} in {file} is ignored", remedy


def warn_of_dotenv(folder: Path | None = None) -> None:
    """Log each setting that `ignored_in_dotenv` finds, once in each process."""
    for detail, remedy in ignored_in_dotenv(folder):
        _warn_once(f"{detail}. {remedy}")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("thresher").warning("%s", message)


def _settings_in(file: Path) -> set[str]:
    with suppress(OSError, UsageError):  # whatever needs an unreadable file says so
        if file.is_file():
            from thresher.source.environment import read_dotenv

            return {name for name, value in read_dotenv(file) if value and name.startswith(PREFIX)}
    return set()
