"""Connect to PostgreSQL: read a connection string as libpq does, and detect a pooler.

A pooler such as PgBouncer may give each transaction another session of the server. So nothing in
thresher may outlast a transaction: settings are local, advisory locks end with it, and no cursor is
held. Prepared statements and LISTEN do outlast it, and are used only on a direct connection.
"""

import re
from typing import Any
from urllib.parse import quote, unquote

from sqlalchemy import URL, Connection

from thresher.model.errors import UsageError, import_extra
from thresher.settings import external

# A server that vanishes without a word is given up within half a minute.
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_IS_POOLED = "is pooled"


_SCHEME = re.compile(r"(jdbc:)?postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_KEYWORD = re.compile(r"\w+\s*=")
_START_OF_QUERY = re.compile(r"\?(?=\w{3,}=)|\?$")
# Unlike libpq, this takes a password whose @, /, ? or % was not encoded.
_LOGIN = re.compile(r"(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?(?P<place>.*)", re.DOTALL)
# Hosted services add these for other clients.
_NOT_FOR_US = {"connection_limit", "pgbouncer", "pool_timeout", "supa", "workaround"}
_FORM = (
    "Write it like postgresql://user:password@host:5432/database, "
    "with any @, / or ? in the password as %40, %2F or %3F."
)


def is_postgres(written: str) -> bool:
    """Return True if this is meant as a PostgreSQL URL, or as libpq's `host=… dbname=…`."""
    return bool(_SCHEME.match(written) or _KEYWORD.match(written))


def parse_url(written: str) -> URL:
    """Parse a connection string, also as hosted services write it.

    The URL's `host` may list several, and its query has all other parameters.
    """
    import_extra("psycopg", "postgres", "PostgreSQL")
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        scheme = _SCHEME.match(written)
        found = conninfo_to_dict(_for_libpq(written[scheme.end() :]) if scheme else written)
        settings = {name: str(value) for name, value in found.items()}
        _check_place(settings)
    except (ProgrammingError, ValueError):
        # Their messages quote the string, and so the password.
        raise UsageError(f"THRESHER_DATABASE_URL is not understood. {_FORM}") from None
    return URL.create(
        "postgresql+psycopg",
        username=settings.pop("user", None),
        password=settings.pop("password", None),
        host=settings.pop("host", None),
        database=settings.pop("dbname", None),
        query=settings,
    )


def _for_libpq(after_scheme: str) -> str:
    start, *query = _START_OF_QUERY.split(after_scheme, maxsplit=1)
    parts = _LOGIN.fullmatch(start)
    if not parts or re.search("@.*/", parts["password"] or ""):
        raise ValueError("the password may end at either @")
    pairs = [(name, unquote(parts[name])) for name in ("user", "password") if parts[name]]
    pairs += _parameters("".join(query))
    encoded = "&".join(f"{name}={quote(value, safe='')}" for name, value in pairs)
    return f"postgresql://{parts['place']}?{encoded}"


def _parameters(query: str) -> list[tuple[str, str]]:
    from psycopg.pq import Conninfo

    known = {option.keyword.decode() for option in Conninfo.get_defaults()} | {"requiressl"}
    pairs = []
    for name, _, value in (pair.partition("=") for pair in query.split("&") if pair):
        if name == "ssl":
            pairs.append(("sslmode", {"true": "require", "false": "disable"}.get(value, value)))
        elif name in known:
            pairs.append((name, unquote(value.replace("+", " ") if name == "options" else value)))
        elif name in _NOT_FOR_US or (name, value) == ("schema", "public"):
            continue
        elif "@" in query or "password=" in query:
            raise ValueError("the name may be part of a password")
        else:
            raise UsageError(
                f'THRESHER_DATABASE_URL has "{name}", which is no parameter of a PostgreSQL '
                "connection. Take it out."
            )
    return pairs


def _check_place(settings: dict[str, str]) -> None:
    """Raise ValueError where a password may have been taken for a host or a port."""
    if not re.fullmatch(r"\d{0,5}(,\d{0,5})*", settings.get("port", "")):
        raise ValueError("a port is not a number")
    for host in settings.get("host", "").split(","):
        if not host.startswith(("/", "@")):
            host.encode("idna")


def driver_arguments(url: URL, name: str) -> dict[str, Any]:
    """Return the driver's arguments, but for the host, the database and the login."""
    defaults = dict(_DEFAULTS)
    if "," in (url.host or "") and not external("PGTARGETSESSIONATTRS"):
        defaults["target_session_attrs"] = "read-write"  # libpq would settle for a standby
    return {**defaults, **url.query, "application_name": name}


def detect_pooler(connection: Any, record: Any) -> None:
    """Find out whether a new connection goes through a pooler, and if so prepare no statement."""
    connection.autocommit = True
    (process,) = connection.execute("SELECT pg_backend_pid()").fetchone()
    connection.autocommit = False
    # A pooler makes up the process id that it greets with, as it has no one process to name.
    record.info[_IS_POOLED] = process != connection.info.backend_pid
    if record.info[_IS_POOLED]:
        connection.prepare_threshold = None


def is_pooled(conn: Connection) -> bool:
    """Return True if the connection goes through a pooler."""
    return bool(conn.info.get(_IS_POOLED))
