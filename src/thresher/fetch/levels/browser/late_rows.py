"""Rows that a quiet page still lacks: a timer is yet to bring them, or their request has failed.

Most timers bring no rows, so a kind's first pages show which are worth waiting for.
"""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import Iterable
from urllib.parse import urlsplit

from thresher.fetch.levels.browser.completeness import QUIET, doubt
from thresher.fetch.levels.browser.frames import Frames, Timer
from thresher.fetch.levels.browser.network_log import Call, shown
from thresher.fetch.levels.browser.visit import Visit

TIMER_SECONDS = 6.0  # a timer that is due later is not waited for
_PAGES_A_TIMER = 2  # on which it must bring nothing, to be left alone
_PAGES_A_KIND = 10  # after which that holds for any, since some pages name theirs anew each time
KEEPS_GROWING = "a timer still adds rows at the timeout. Raise that, or set `times` in `scroll`"
_FOR_SOMETHING_ELSE = re.compile(
    r"analytic|telemetr|beacon|pixel|advert|consent|recommend|widget|heartbeat|notif|sentry|socket"
    r"|(?<![a-z])(ads?|collect|track(er|ing)?|metrics?|stats|logs?|rum|ping|poll|status|chat|"
    r"config|flags|session|token|geo(ip)?|hit|event|updates|subscribe)(?![a-z])",
    re.IGNORECASE,
)
_A_QUERY = re.compile("graphql|gql|search|quer[yi]|list|items|rows|products", re.IGNORECASE)


class Experience:
    """What waiting has brought on the pages of one kind."""

    def __init__(self) -> None:
        self.may_pay = False  # it has brought rows, or a request for them that failed
        self._in_vain: Counter[str] = Counter()  # by timer
        self._pages = 0
        self._least = math.inf  # the amount of the shortest page that was waited for in vain

    def is_worth_a_wait(self, timer: str, amount: float) -> bool:
        is_known = self._in_vain[timer] >= _PAGES_A_TIMER or self._pages >= _PAGES_A_KIND
        return self.may_pay or amount < self._least or not is_known

    def waited_in_vain(self, timers: set[str], amount: float) -> None:
        if timers:
            self._in_vain.update(timers)
            self._pages += 1
            self._least = min(self._least, amount)


class LateRows:
    def __init__(self, frames: Frames, visit: Visit, experience: Experience) -> None:
        self._frames, self._visit, self._experience = frames, visit, experience
        self._traffic = visit.traffic
        self.have_come = False  # in the latest wait

    async def wait(self) -> str | None:
        """Why the page is unfinished, if it is."""
        visit, limit = self._visit, math.inf
        self.have_come, self._traffic.is_past_quiet = False, True
        try:
            while await self._grows():
                if time.monotonic() > limit:
                    return KEEPS_GROWING
                self.have_come, limit = True, min(limit, visit.deadline)
            # Before the timeout, one that is under way is a poll that has only just been sent.
            is_late = time.monotonic() > visit.deadline
            why = doubt([call for call in await self._for_rows() if call.ended or is_late])
            self._experience.may_pay |= bool(why) or self.have_come
            return why
        finally:
            self._traffic.is_past_quiet = False
            visit.tried_to_leave = False  # by a timer, and not by a step

    async def _grows(self) -> bool:
        """If it does not, the page stands as it was read, whatever else its timers have done."""
        frames, visit = self._frames, self._visit
        before, responses = frames.latest, self._responses()
        amount, end = before.amount + responses, time.monotonic() + TIMER_SECONDS
        timers = self._worth_a_wait(before.timers, amount, end)
        visit.renew()
        if not (timers or self.have_come or await self._unanswered()):
            return False
        timers |= await self._let_timers_run(amount, end)
        await self._let_answers_come()
        while (await frames.read()).awaited and time.monotonic() < visit.deadline:
            await asyncio.sleep(QUIET)
        if frames.latest.amount > before.amount or self._responses() > responses:
            return True
        self._experience.waited_in_vain(timers, amount)
        frames.latest = before
        return False

    async def _let_timers_run(self, amount: float, end: float) -> set[str]:
        """Until none is due by the end, and what they asked for has come. Gives their names."""
        seen: set[str] = set()
        known, quiet_looks = len(self._traffic.calls), 0
        while quiet_looks < 2 and time.monotonic() < end:
            await asyncio.sleep(QUIET)
            self._visit.renew()
            seen |= (pending := self._worth_a_wait(await self._timers(), amount, end))
            is_busy = pending or any(not call.ended for call in self._traffic.calls[known:])
            quiet_looks = 0 if is_busy else quiet_looks + 1
        return seen

    async def _let_answers_come(self) -> None:
        """One may lead to another request. A poll is waited for once."""
        seen: set[str] = set()
        while calls := [call for call in await self._unanswered() if shown(call.url) not in seen]:
            seen.update(shown(call.url) for call in calls)
            while not all(call.ended for call in calls):
                if time.monotonic() > self._visit.deadline:
                    return
                await asyncio.sleep(QUIET)
            await asyncio.sleep(QUIET)

    def _worth_a_wait(self, timers: Iterable[Timer], amount: float, end: float) -> set[str]:
        left, is_worth_it = end - time.monotonic(), self._experience.is_worth_a_wait
        return {name for name, due in timers if due < left and is_worth_it(name, amount)}

    async def _timers(self) -> list[Timer]:
        frames = self._frames
        return [
            timer
            for frame in frames.documents
            for timer in await frames.call(frame, "pendingTimers") or ()
        ]

    def _responses(self) -> int:
        """A poll repeats its URL or its answer."""
        kept = self._traffic.responses
        return min(len({url for url, _ in kept}), len({text for _, text in kept}))

    async def _unanswered(self) -> list[Call]:
        return [call for call in await self._for_rows() if not call.ended]

    async def _for_rows(self) -> list[Call]:
        """The tries of each request that is not answered well, and that seems to be for rows."""
        calls, frames = self._traffic.calls, self._frames
        doubted = [call for call in calls if call.fault or not call.ended]
        urls = {call.first_url for call in doubted if call.counts}
        if others := [call.first_url for call in doubted if _may_be_for_rows(call)]:
            for frame in frames.documents:
                for url, scripts in await frames.call(frame, "askersOf", urls=others) or ():
                    if any(map(self._traffic.is_the_sites, scripts)):
                        urls.add(url)
        return [call for call in calls if call.first_url in urls]


def _may_be_for_rows(call: Call) -> bool:
    address = "".join(urlsplit(call.first_url)[1:3])
    only_asks = call.body is None or _A_QUERY.search(address)
    return bool(only_asks) and not _FOR_SOMETHING_ELSE.search(address)
