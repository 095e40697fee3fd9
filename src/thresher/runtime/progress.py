"""How a run is getting on, and which limit binds it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from thresher.model.summary import PageCounts
from thresher.source.spec import Fetch
from thresher.store.queue.host_leases import WaitingHost


@dataclass(frozen=True)
class Progress:
    pages: PageCounts
    limit: str | None = None
    """What holds the run back."""
    seconds_left: float | None = None
    """Under that limit, for the pages known so far."""
    notes: list[str] = field(default_factory=list)


def binding_limit(
    waiting: Sequence[WaitingHost], pending: int, settings: Fetch, at: float
) -> tuple[str | None, float | None]:
    if not waiting:
        return None, None
    deferred = [host for host in waiting if host.reason and host.next_send_at > at]
    if deferred:
        host = max(deferred, key=lambda host: host.next_send_at)
        return f"waiting for {host.host}: {host.reason}", host.next_send_at - at
    host = max(waiting, key=lambda host: (host.interval, host.next_send_at))
    wait = max(host.next_send_at - at, 0)
    left = wait + max(math.ceil(pending / len(waiting)) - 1, 0) * host.interval
    if host.interval > settings.interval:
        return f"{host.host} asks for Crawl-delay: {host.interval:g} in robots.txt", left
    if wait > host.interval + 1:
        return f"waiting for {host.host}, at the pace of another run", wait
    if not host.interval:
        return None, None
    rate = f"{1 / host.interval:.3g}/s" if host.interval <= 1 else f"{60 / host.interval:.3g}/min"
    return f"paced at {rate} for each host (fetch.rate)", left


def past_patience(host: WaitingHost, settings: Fetch, at: float) -> str | None:
    """Why to give up on a host, if its next request is further off than `max_wait`."""
    wait = host.next_send_at - at
    in_all = host.next_send_at - (host.deferred_since or at)
    if (
        wait <= 0
        or in_all <= settings.max_wait
        or (not host.reason and wait <= settings.interval + 1)
    ):
        return None
    is_own_delay = host.interval > settings.interval
    pace = f"Crawl-delay: {host.interval:g}" if is_own_delay else "an earlier Crawl-delay or rate"
    cause = host.reason or pace
    return f"{cause}: {wait:,.0f} s more would pass fetch.max_wait ({settings.max_wait:g} s)"
