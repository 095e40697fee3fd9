"""Brings a page's further rows by `scroll` and `click`, and says if it missed the last.

A virtual list draws only the rows in sight, so it is read screen by screen. A sweep scrolls through
such a list. A walk moves one that only the wheel or keys can move.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, NamedTuple

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser.completeness import (
    BUSY_SECONDS,
    QUIET_SECONDS,
    MissingCheck,
    Unfinished,
    unanswered_reason,
    wait_until_complete,
)
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.visit import Visit
from thresher.source.levels import Repeat
from thresher.source.spec import PageKind

if TYPE_CHECKING:
    from playwright.async_api import Frame

MAX_STEPS = 200  # clicks or scrolls, where the source sets no `times`
MAX_SCREENS = 2_000
_ROOM_FOR_ROWS = 0.9  # of max_size
_TICK = 0.03
QUIET_AT_THE_END = 1.5
_LOST_TEXTS = 5  # fewer are a spinner, a counter and the button itself
_BUTTON_STATES = ("usable", "disabled", "hidden", "absent")
_LEADS_AWAY = "a click or a scroll leads to another page. Use `paginate`"


def _still_grows(key: str) -> Unfinished:
    """Return the error for a page that needs more than MAX_STEPS of `scroll` or of `click`."""
    return Unfinished(f"the page still grows at the limit of `{key}`. Set its `times`")


class VirtualLists:
    """The virtual lists of one page, and the limits on how far they are followed."""

    def __init__(
        self, frames: Frames, visit: Visit, missing: MissingCheck, scroll: Repeat | None
    ) -> None:
        self._frames, self._visit, self._missing, self._scroll = frames, visit, missing, scroll
        self._screens = 0
        self._bytes: dict[Frame, int] = {}
        taken = len(frames.latest.html.encode(errors="replace"))
        self._room = visit.ask.max_size * _ROOM_FOR_ROWS - taken
        self._times = scroll.times if scroll else None
        self._growths = 0  # how often a list grew longer as it was scrolled
        self.page_scrolls = 0  # how often the page itself was scrolled to its end
        self.has_swept = self.has_walked = False

    @property
    def may_grow(self) -> bool:
        """Whether the limit of `scroll` allows more. Each growth of a list counts as a scroll."""
        limit = MAX_STEPS + 1 if self._times is None else self._times
        return self._growths + self.page_scrolls < limit

    async def unswept_frames(self) -> list[Frame]:
        """Return the frames that have a list with rows that a sweep has yet to see."""
        by_frame = await self._frames.call_in_each("hasListsToSweep", **self._arguments())
        return [frame for frame, has_lists in by_frame.items() if has_lists]

    async def sweep(self) -> None:
        """Scroll through every list, for as long as it `may_grow`. Raises Unfinished."""
        for frame in await self.unswept_frames():
            async for move in self._moves(frame, "sweepLists"):
                self.has_swept |= move.get("isSwept", False)
        self._check_growths()

    async def walk(self) -> str | None:
        """Walk through every list. Return a reason if one states more rows than it gave."""
        shortfall = None
        for frame in self._frames.documents:
            last = await self._frames.call(frame, "findWalks", **self._arguments()) or {}
            if last.get("hasWalks"):
                async for last in self._moves(frame, "walkLists"):
                    self.has_walked |= last["isSwept"]
            shortfall = shortfall or last.get("shortfall")
        self._check_growths()
        return shortfall

    def _check_growths(self) -> None:
        if self._times is None and not self.may_grow:
            raise _still_grows("scroll")

    def _arguments(self) -> dict[str, Any]:
        return {
            "scrolls": bool(self._scroll),
            "hasSteps": self.may_grow,
            "readsPartOfList": self._visit.reads_part_of_list,
        }

    async def _moves(self, frame: Frame, script: str) -> AsyncIterator[dict[str, Any]]:
        frames, visit, network = self._frames, self._visit, self._visit.network
        await frames.reveal(frame)
        is_busy, answered = False, len(network.calls)
        while True:
            began = time.monotonic()
            visit.pace_next_request = True
            visit.reset_deadline()
            move = await frames.call(frame, script, isBusy=is_busy, **self._arguments())
            if move is None:
                raise Unfinished("a frame went to another page as its list was scrolled")
            yield move
            if why := move.get("why") or self._limit(frame, move):
                raise Unfinished(why)
            self._growths += bool(move.get("grew"))
            if move["state"] == "done":
                return
            if move["state"] == "scrolled":
                network.step_began = began
            else:
                await asyncio.sleep(_TICK)
            await frames.call(frames.main, "paint")
            await self._missing()
            if is_busy := any(call.is_required for call in network.calls[answered:]):
                why = await wait_until_complete(visit, self._missing)
                # Until an input is known to bring rows, its requests may be for anything else.
                if why and not move.get("isOnTrial"):
                    raise Unfinished(why)
                if why and time.monotonic() >= visit.deadline:
                    return
            elif time.monotonic() - network.step_began < BUSY_SECONDS:
                is_busy = any(not call.ended for call in network.latest_calls)
            answered = len(network.calls)

    def _limit(self, frame: Frame, move: dict[str, Any]) -> str | None:
        self._screens += move["state"] == "scrolled"
        self._bytes[frame] = move.get("bytes", self._bytes.get(frame, 0))
        if self._screens > MAX_SCREENS:
            return f"a list goes on after {MAX_SCREENS:,} screens. Read it with `response`"
        if sum(self._bytes.values()) > self._room:
            return "the rows of a list do not fit in max_size. Raise it"
        return None


class _Change(NamedTuple):
    grew: bool
    has_new_rows: bool
    drops_rows: bool


class ScrollAndClick:
    """The steps on one page, each of which is a scroll or a click."""

    def __init__(self, frames: Frames, visit: Visit, kind: PageKind) -> None:
        self._frames, self._visit, self._kind = frames, visit, kind
        self._network = visit.network
        self.lists = VirtualLists(frames, visit, self._check_still_here, kind.scroll)
        self._responses = self._clicks = 0
        self._rows: dict[Frame, int] = {}  # at the mark
        self._button_css = kind.click.css if kind.click else None

    async def are_needed(self) -> bool:
        """Return True if the source asks for steps, or the page has a virtual list."""
        kind = self._kind
        return bool(kind.scroll or kind.click or await self.lists.unswept_frames())

    async def take(self) -> str | None:
        """Take steps until no more rows come. Return why the page is unfinished, or None."""
        try:
            await self._repeat()
        except Unfinished as reason:
            return str(reason)
        return None

    async def walk(self) -> str | None:
        """Read the lists that only the wheel or keys move. Return why rows lack, or None.

        No step may follow it.
        """
        kind = self._kind
        try:
            shortfall = await self.lists.walk()
        except Unfinished as reason:
            return str(reason)
        # A list may count the rows of its other pages too.
        reads_elsewhere = kind.paginate or kind.follow or kind.responses
        return None if self.are_limited or reads_elsewhere else shortfall

    @property
    def are_limited(self) -> bool:
        """Whether the source sets `times`, and so accepts fewer rows than there are."""
        kind = self._kind
        return any(step and step.times is not None for step in (kind.scroll, kind.click))

    async def _repeat(self) -> None:
        click, scroll, lists = self._kind.click, self._kind.scroll, self.lists
        while True:
            await lists.sweep()
            if click and self._clicks != click.times and await self._button() == "usable":
                self._clicks = _one_more(self._clicks, click, "click")
                await self._prepare()
                await self._button(click=True)
                await self._grows(self._missing_after_click)
            elif scroll and (scroll.times is None or lists.may_grow):
                lists.page_scrolls = _one_more(lists.page_scrolls, scroll, "scroll")
                await self._prepare()
                await self._scroll()
                if not await self._grows(self._check_still_here):
                    scroll = None
                    continue
            else:
                # The last rows may be yet to come, and a button may be hidden until they do.
                await self._mark()
                if scroll or click or (lists.has_swept and not self._kind.scroll):
                    await self._wait(self._check_still_here, QUIET_AT_THE_END)
                if await lists.unswept_frames():
                    continue
                if not click or self._clicks == click.times:
                    return
                if (button := await self._button()) == "absent" and not self._clicks:
                    self._network.note(f"`click` matches nothing: {click.css}", first=True)
                if button != "usable":
                    return
            scroll = self._kind.scroll if click else scroll

    async def _scroll(self) -> None:
        """Scroll over the last few screens, as what loads rows may be above a tall footer."""
        frames = self._frames
        for frame in reversed(frames.documents):
            await frames.reveal(frame)
            height = await frames.call(frame, "scrollNearTheEnd", screens=0)
            for screens in range(5, 0, -1):
                await frames.call(frame, "scrollNearTheEnd", screens=screens)
                await frames.call(frames.main, "paint")
                if (await frames.call(frame, "scrollNearTheEnd", screens=0) or 0) > (height or 0):
                    break

    async def _button(self, *, click: bool = False) -> str:
        """Return the button's best state in any frame, and click it if asked to."""
        frames, states = self._frames, ["absent"]
        for frame in frames.documents:
            state = await frames.call(frame, "button", css=self._button_css, click=click)
            if state is None and frame is frames.main:
                raise FetchError("the browser cannot read the selector of `click`", may_pass=False)
            states.append(state or "absent")
            if state == "usable":
                break
        return min(states, key=_BUTTON_STATES.index)

    async def _prepare(self) -> None:
        self._visit.pace_next_request = False
        await self._visit.ask.take_turn()
        await self._mark()
        self._network.step_began = time.monotonic()

    async def _mark(self) -> None:
        self._visit.reset_deadline()
        self._responses = len(self._network.responses)
        self._rows = await self._frames.call_in_each("mark", buttonCss=self._button_css)

    async def _grows(self, missing: MissingCheck) -> bool:
        """Wait for a step's effects, and longer if it seems to have none. Return if it had."""
        grew = await self._wait(missing, QUIET_SECONDS)
        return grew or await self._wait(missing, QUIET_AT_THE_END)

    async def _wait(self, missing: MissingCheck, quiet: float) -> bool:
        """Wait until the page is complete. Return True if it has grown since its mark."""
        if why := await wait_until_complete(self._visit, missing, quiet):
            raise Unfinished(why)
        if self._frames.main.child_frames:
            await self._frames.read()  # a step may have added one
        await self.lists.sweep()  # rows that it has just dropped may be drawn again
        change = await self._change(is_settled=True)
        if change.drops_rows and not self._kind.responses:
            raise Unfinished("the page drops rows as it adds more. Read them with `response`")
        return any(change)

    async def _check_still_here(self) -> None:
        if self._visit.tried_to_leave:
            raise Unfinished(_LEADS_AWAY)

    async def _missing_after_click(self) -> str | None:
        await self._check_still_here()
        change, button = await self._change(), await self._button()
        if change.has_new_rows or change.drops_rows or (change.grew and button == "usable"):
            return None
        if button in ("usable", "disabled"):
            return "the `click` button is still there, but adds nothing"
        # If the click asked the site for nothing, its rows were to come from elsewhere.
        calls = self._network.latest_calls
        return unanswered_reason([call for call in calls if call.is_required] or calls)

    async def _change(self, *, is_settled: bool = False) -> _Change:
        compared = await self._frames.call_in_each(
            "compare", buttonCss=self._button_css, isSettled=is_settled
        )
        if any(rows and not compared.get(frame) for frame, rows in self._rows.items()):
            raise Unfinished(_LEADS_AWAY)

        def total(name: str) -> int:
            return sum(change[name] for change in compared.values() if change)

        has_more = len(self._network.responses) > self._responses or compared.keys() - self._rows
        return _Change(
            bool(total("grew") or has_more),
            bool(total("hasNewRows" if any(self._rows.values()) else "hasNewText")),
            total("lostTexts") >= _LOST_TEXTS or bool(total("hasLostItsPlace")),
        )


def _one_more(taken: int, repeat: Repeat, key: str) -> int:
    if repeat.times is None and taken >= MAX_STEPS:
        raise _still_grows(key)
    return taken + 1
