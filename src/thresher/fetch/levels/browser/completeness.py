"""The one rule for whether a page is complete, after its load and after each click or scroll.

It is complete once what was waited for is there, and every required request has been answered well.
Until the timeout, anything less is waited for. After it, the page is unfinished.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from thresher.fetch.levels.browser.network_log import NetworkCall, NetworkLog, display_url
from thresher.fetch.levels.browser.visit import Visit

QUIET_SECONDS = 0.25  # for a script to draw a response, or to ask for the next
BUSY_SECONDS = 5.0  # the longest wait for requests that do not count
_TICK, _LONGEST_PAUSE = 0.05, 0.5

# Says what the page still lacks, if anything.
MissingCheck = Callable[[], Awaitable[str | None]]


class Unfinished(Exception):
    """The page has more rows than it shows. The message says why."""


async def wait_until_complete(
    visit: Visit, missing: MissingCheck, quiet: float = QUIET_SECONDS
) -> str | None:
    """Wait until the page is complete and quiet. Return why it is not, or None."""
    network, pause = visit.network, _TICK
    while time.monotonic() < visit.deadline:
        if await missing():
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE) if visit.document else pause
            continue
        since, loads = time.monotonic(), visit.loads
        while time.monotonic() < visit.deadline and not _is_quiet(network, quiet, since):
            await asyncio.sleep(_TICK)
        # A busy page answers this only after it has sent what it was about to send.
        if not await missing() and visit.loads == loads and _is_quiet(network, quiet, since):
            return _failure(_counted(network))
    lacking = await missing()
    return unanswered_reason(_counted(network)) or _still_busy_reason(network) or lacking


def unanswered_reason(calls: list[NetworkCall]) -> str | None:
    """Return why these requests have not all been answered well, or None if they have."""
    late = (call.describe("got no answer in time") for call in calls if not call.ended)
    return _failure(calls) or next(late, None)


def _failure(calls: list[NetworkCall]) -> str | None:
    last_tries = {(call.url, call.body): call for call in calls}.values()
    return next((call.describe(call.fault) for call in last_tries if call.fault), None)


def _still_busy_reason(network: NetworkLog) -> str | None:
    if network.unread:
        return f"{display_url(network.unread[0])} got no answer in time"
    active = _active(_counted(network), QUIET_SECONDS)
    return active[-1].describe("was still being asked for at the timeout") if active else None


def _is_quiet(network: NetworkLog, seconds: float, since: float) -> bool:
    waited = time.monotonic() - since
    if waited < seconds or network.unread or _active(_counted(network), QUIET_SECONDS):
        return False
    return waited > BUSY_SECONDS or not _active(network.latest_calls, seconds)


def _counted(network: NetworkLog) -> list[NetworkCall]:
    return [call for call in network.calls if call.is_required]


def _active(calls: list[NetworkCall], within: float) -> list[NetworkCall]:
    return [call for call in calls if not call.ended or call.ended > time.monotonic() - within]
