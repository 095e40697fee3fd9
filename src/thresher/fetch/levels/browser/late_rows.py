"""Waits for rows that a quiet page still lacks, because a timer or a request is yet to bring them.

Most timers bring no rows, so a kind's first pages show which are worth waiting for.
"""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from urllib.parse import urlsplit

from thresher.fetch.levels.browser.completeness import QUIET_SECONDS, unanswered_reason
from thresher.fetch.levels.browser.frames import Frames, Timer
from thresher.fetch.levels.browser.network_log import NetworkCall, display_url
from thresher.fetch.levels.browser.visit import Visit

TIMER_SECONDS = 6.0  # a timer that is due later is not waited for
_PAGES_PER_TIMER = 2  # on which it must bring nothing, to be left alone
_PAGES_PER_KIND = 10  # after which that holds for any, since some pages name theirs anew each time
KEEPS_GROWING = "a timer still adds rows at the timeout. Raise that, or set `times` in `scroll`"
_FOR_SOMETHING_ELSE = re.compile(
    r"analytic|telemetr|beacon|pixel|advert|consent|recommend|widget|heartbeat|notif|sentry|socket"
    r"|(?<![a-z])(ads?|collect|track(er|ing)?|metrics?|stats|logs?|rum|ping|poll|status|chat|"
    r"config|flags|session|token|geo(ip)?|hit|event|updates|subscribe)(?![a-z])",
    re.IGNORECASE,
)
_A_QUERY = re.compile("graphql|gql|search|quer[yi]|list|items|rows|products", re.IGNORECASE)


class TimerStats:
    """What waiting for timers has brought on the pages of one kind."""

    def __init__(self) -> None:
        self.has_paid_off = False  # it has brought rows, or a request for them that failed
        self._in_vain: Counter[str] = Counter()  # by timer
        self._pages = 0
        self._least = math.inf  # the amount of the shortest page that was waited for in vain

    def is_worth_waiting(self, timer: str, amount: float) -> bool:
        is_known = self._in_vain[timer] >= _PAGES_PER_TIMER or self._pages >= _PAGES_PER_KIND
        return self.has_paid_off or amount < self._least or not is_known

    def waited_in_vain(self, timers: set[str], amount: float) -> None:
        if timers:
            self._in_vain.update(timers)
            self._pages += 1
            self._least = min(self._least, amount)


class LateRows:
    """The wait for one tab's late rows."""

    def __init__(self, frames: Frames, visit: Visit, timer_stats: TimerStats) -> None:
        self._frames, self._visit, self._timer_stats = frames, visit, timer_stats
        self._network = visit.network
        self.have_come = False  # in the latest wait

    async def wait(self) -> str | None:
        """Wait for as long as rows keep coming. Return why the page is unfinished, or None."""
        visit, limit = self._visit, math.inf
        self.have_come, self._network.is_past_quiet = False, True
        try:
            while await self._grows():
                if time.monotonic() > limit:
                    return KEEPS_GROWING
                self.have_come, limit = True, min(limit, visit.deadline)
            # Before the timeout, one that is under way is a poll that has only just been sent.
            is_late = time.monotonic() > visit.deadline
            calls = [call for call in await self._for_rows() if call.ended or is_late]
            why = unanswered_reason(calls)
            self._timer_stats.has_paid_off |= bool(why) or self.have_come
            return why
        finally:
            self._network.is_past_quiet = False
            visit.tried_to_leave = False  # by a timer, and not by a step

    async def _grows(self) -> bool:
        """Wait once, and return True if rows came. If not, the earlier snapshot stands."""
        frames, visit = self._frames, self._visit
        before, responses = frames.latest, self._responses()
        amount, end = before.amount + responses, time.monotonic() + TIMER_SECONDS
        timers = self._worth_waiting(before.timers, amount, end)
        visit.reset_deadline()
        if not (timers or self.have_come or await self._unanswered()):
            return False
        timers |= await self._let_timers_run(amount, end)
        await self._let_answers_come()
        while (await frames.read()).pending and time.monotonic() < visit.deadline:
            await asyncio.sleep(QUIET_SECONDS)
        if frames.latest.amount > before.amount or self._responses() > responses:
            return True
        self._timer_stats.waited_in_vain(timers, amount)
        frames.latest = before
        return False

    async def _let_timers_run(self, amount: float, end: float) -> set[str]:
        """Wait for the timers that are due by `end`, and their requests. Return their names."""
        seen: set[str] = set()
        known, quiet_looks = len(self._network.calls), 0
        while quiet_looks < 2 and time.monotonic() < end:
            await asyncio.sleep(QUIET_SECONDS)
            self._visit.reset_deadline()
            seen |= (pending := self._worth_waiting(await self._timers(), amount, end))
            is_busy = pending or any(not call.ended for call in self._network.calls[known:])
            quiet_looks = 0 if is_busy else quiet_looks + 1
        return seen

    async def _let_answers_come(self) -> None:
        """Wait for requests for rows, and those that they lead to. A poll counts once."""
        seen: set[str] = set()
        while calls := [
            call for call in await self._unanswered() if display_url(call.url) not in seen
        ]:
            seen.update(display_url(call.url) for call in calls)
            while not all(call.ended for call in calls):
                if time.monotonic() > self._visit.deadline:
                    return
                await asyncio.sleep(QUIET_SECONDS)
            await asyncio.sleep(QUIET_SECONDS)

    def _worth_waiting(self, timers: Iterable[Timer], amount: float, end: float) -> set[str]:
        left, is_worth_it = end - time.monotonic(), self._timer_stats.is_worth_waiting
        return {name for name, due in timers if due < left and is_worth_it(name, amount)}

    async def _timers(self) -> list[Timer]:
        by_frame = await self._frames.call_in_each("pendingTimers")
        return [timer for timers in by_frame.values() for timer in timers or ()]

    def _responses(self) -> int:
        """Count the kept responses, without polls, which repeat their URL or their answer."""
        kept = self._network.responses
        return min(len({url for url, _ in kept}), len({text for _, text in kept}))

    async def _unanswered(self) -> list[NetworkCall]:
        return [call for call in await self._for_rows() if not call.ended]

    async def _for_rows(self) -> list[NetworkCall]:
        """Return the tries of each request that seems to be for rows and is not answered well."""
        calls = self._network.calls
        doubted = [call for call in calls if call.fault or not call.ended]
        urls = {call.first_url for call in doubted if call.is_required}
        if others := [call.first_url for call in doubted if may_be_for_rows(call)]:
            by_frame = await self._frames.call_in_each("requestingScripts", urls=others)
            for url, scripts in chain.from_iterable(filter(None, by_frame.values())):
                if any(map(self._network.is_first_party, scripts)):
                    urls.add(url)
        return [call for call in calls if call.first_url in urls]


def may_be_for_rows(call: NetworkCall) -> bool:
    """Return True unless a request's address or method says that it is for something else."""
    address = "".join(urlsplit(call.first_url)[1:3])
    only_asks = call.body is None or _A_QUERY.search(address)
    return bool(only_asks) and not _FOR_SOMETHING_ELSE.search(address)
