"""The one rule for whether a page is whole, after its load and after each click or scroll.

It is whole once what was waited for is there, and every request that counts has been answered
well. Until the timeout, anything less is waited for. After it, the page is unfinished.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from thresher.fetch.levels.browser.network_log import Call, Traffic, shown
from thresher.fetch.levels.browser.visit import Visit

QUIET = 0.25  # for a script to draw a response, or to ask for the next
BUSY_SECONDS = 5.0  # the longest wait for requests that do not count
_TICK, _LONGEST_PAUSE = 0.05, 0.5

# Says what the page still lacks, if anything.
Lack = Callable[[], Awaitable[str | None]]


class Unfinished(Exception):
    """Says why the page has more rows than it shows."""


async def wait_until_whole(visit: Visit, lack: Lack, quiet: float = QUIET) -> str | None:
    """Why the page is not whole, if it is not."""
    traffic, pause = visit.traffic, _TICK
    while time.monotonic() < visit.deadline:
        if await lack():
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE) if visit.document else pause
            continue
        since, loads = time.monotonic(), visit.loads
        while time.monotonic() < visit.deadline and not _is_quiet(traffic, quiet, since):
            await asyncio.sleep(_TICK)
        # A busy page answers this only after it has sent what it was about to send.
        if not await lack() and visit.loads == loads and _is_quiet(traffic, quiet, since):
            return _failure(_counted(traffic))
    lacking = await lack()
    return doubt(_counted(traffic)) or _restlessness(traffic) or lacking


def doubt(calls: list[Call]) -> str | None:
    """Why these requests have not all been answered well, if they have not."""
    late = (call.blamed("got no answer in time") for call in calls if not call.ended)
    return _failure(calls) or next(late, None)


def _failure(calls: list[Call]) -> str | None:
    last_tries = {(call.url, call.body): call for call in calls}.values()
    return next((call.blamed(call.fault) for call in last_tries if call.fault), None)


def _restlessness(traffic: Traffic) -> str | None:
    if traffic.unread:
        return f"{shown(traffic.unread[0])} got no answer in time"
    active = _active(_counted(traffic), QUIET)
    return active[-1].blamed("was still being asked for at the timeout") if active else None


def _is_quiet(traffic: Traffic, seconds: float, since: float) -> bool:
    waited = time.monotonic() - since
    if waited < seconds or traffic.unread or _active(_counted(traffic), QUIET):
        return False
    return waited > BUSY_SECONDS or not _active(traffic.latest_calls, seconds)


def _counted(traffic: Traffic) -> list[Call]:
    return [call for call in traffic.calls if call.counts]


def _active(calls: list[Call], within: float) -> list[Call]:
    return [call for call in calls if not call.ended or call.ended > time.monotonic() - within]
