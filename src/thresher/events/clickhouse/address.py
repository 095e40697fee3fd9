"""Where the environment says that ClickHouse is."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from thresher.model.errors import UsageError
from thresher.source.environment import read_environment

VARIABLE = "THRESHER_CLICKHOUSE_URL"
_PORTS = {"http": 8123, "https": 8443}
_PARTS = {"user": "USER", "password": "PASSWORD", "database": "DATABASE"}
_NOT_UNDERSTOOD = (
    f"{VARIABLE} is not understood. Write it like http://user:password@host:8123/database, "
    "with any / ? # or % in the password escaped, or put that in THRESHER_CLICKHOUSE_PASSWORD."
)


@dataclass(frozen=True)
class Address:
    is_secure: bool
    host: str
    port: int
    database: str  # safe between quotes in SQL
    user: str
    password: str = field(repr=False)

    def __str__(self) -> str:
        return f"ClickHouse at {self.host}:{self.port}"


def is_set() -> bool:
    return bool(read_environment(None).get(VARIABLE, "").strip())


def find() -> Address:
    """No error repeats the URL, which may hold a password."""
    environment = read_environment(None)
    if not (url := environment.get(VARIABLE, "").strip()):
        raise UsageError(f"{VARIABLE} is not set. Set it like http://localhost:8123/thresher")
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        port, query = parts.port or _PORTS[parts.scheme], dict(parse_qsl(parts.query))
    except (KeyError, ValueError):
        raise UsageError(_NOT_UNDERSTOOD) from None
    is_whole = parts.scheme in _PORTS and not parts.fragment and "@" not in parts.path
    if not is_whole or not re.fullmatch(r"[\w.:-]+", host) or query.keys() - set(_PARTS):
        raise UsageError(_NOT_UNDERSTOOD)
    in_url = (parts.username, parts.password, parts.path.strip("/"))
    user, password, database = (
        environment.get(f"THRESHER_CLICKHOUSE_{_PARTS[name]}")
        or unquote(written or "")
        or query.get(name, "")
        for name, written in zip(_PARTS, in_url, strict=True)
    )
    if not re.fullmatch(r"[\w-]{0,100}", database, re.ASCII):
        raise UsageError("the name of ClickHouse's database has letters, digits, _ and - only.")
    is_secure = parts.scheme == "https"
    return Address(is_secure, host, port, database or "thresher", user or "default", password)
