"""The health of each proxy, as `hosts`, the console and the metrics all show it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import Connection, select

from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.queue.proxy_state import EVERY_HOST
from thresher.store.schema import proxies, sources

ProxyState = Literal["healthy", "blocked", "dead", "unused"]


@dataclass(frozen=True)
class ProxyHealth:
    """One proxy of one source."""

    proxy: str
    """Its URL, with no user or password."""
    source: str
    state: ProxyState
    """It stays `dead` or `blocked` after its rest, until a request through it works."""
    requests: int
    failures: int
    """The requests that failed by its fault."""
    resting_until: datetime | None
    reason: str | None
    blocked_by: list[str]
    """The hosts that refuse it. It still serves the others."""


def list_proxies(conn: Connection, account: str | None = None) -> list[ProxyHealth]:
    """Return the proxies of each source's last run, by source and name."""
    query = select(proxies, sources.c.name).join(sources, sources.c.id == proxies.c.source_id)
    query = query.where(privacy.visible_to(account, sources.c.id))
    found = defaultdict(list)
    for row in conn.execute(query):
        found[row.name, row.proxy].append(row)
    at, listed = now(conn), []
    for (source, proxy), rows in sorted(found.items()):
        struck = sorted((row for row in rows if row.strikes), key=lambda row: row.host)
        requests = sum(row.requests for row in rows)
        state: ProxyState = "healthy" if requests else "unused"
        if struck:
            state = "dead" if struck[0].host == EVERY_HOST else "blocked"
        until = max((row.resting_until for row in struck), default=0)
        listed.append(
            ProxyHealth(
                proxy=proxy,
                source=source,
                state=state,
                requests=requests,
                failures=sum(row.failures for row in rows),
                resting_until=datetime.fromtimestamp(round(until), UTC) if until > at else None,
                reason=struck[0].reason if struck else None,
                blocked_by=[row.host for row in struck if row.host != EVERY_HOST],
            )
        )
    return listed
