"""Scrolls and clicks for more rows, and says so if it could not reach the last."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser.completeness import (
    QUIET,
    Lack,
    Unfinished,
    doubt,
    wait_until_whole,
)
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.virtual_lists import Sweeper
from thresher.fetch.levels.browser.visit import Visit
from thresher.source.levels import Repeat
from thresher.source.spec import PageKind

if TYPE_CHECKING:
    from playwright.async_api import Frame

MOST_STEPS = 200
QUIET_AT_THE_END = 1.5
_LOST_TEXTS = 5  # fewer are a spinner, a counter and the button itself
_BUTTON_STATES = ("usable", "disabled", "hidden", "absent")
_LEADS_AWAY = "a click or a scroll leads to another page. Use `paginate`"


class _Change(NamedTuple):
    grew: bool
    has_new_rows: bool
    drops_rows: bool


class Steps:
    def __init__(self, frames: Frames, visit: Visit, kind: PageKind) -> None:
        self._frames, self._visit, self._kind = frames, visit, kind
        self._traffic = visit.traffic
        self._sweeper = Sweeper(frames, visit, self._no_lack, scrolls=bool(kind.scroll))
        self._responses = self._scrolls = self._clicks = 0
        self._rows: dict[Frame, int] = {}  # at the mark
        self._button_css = kind.click.css if kind.click else None

    async def are_needed(self) -> bool:
        kind = self._kind
        return bool(kind.scroll or kind.click) or await self._sweeper.is_due(self._most_growths)

    async def take(self) -> str | None:
        """Why the page has more rows than it shows, if it has."""
        try:
            await self._repeat()
        except Unfinished as reason:
            return str(reason)
        return None

    async def walk(self) -> str | None:
        """The same for lists that only the wheel or keys move. No step may follow it."""
        kind = self._kind
        try:
            shortfall = await self._sweeper.walk(self._most_growths)
            self._check_growths()
        except Unfinished as reason:
            return str(reason)
        # A list may count the rows of its other pages too.
        reads_elsewhere = kind.paginate or kind.follow or kind.responses
        return None if self.are_limited or reads_elsewhere else shortfall

    @property
    def are_limited(self) -> bool:
        kind = self._kind
        return any(step and step.times is not None for step in (kind.scroll, kind.click))

    @property
    def has_walked(self) -> bool:
        """Whether the walk found more rows."""
        return self._sweeper.has_walked

    @property
    def _most_growths(self) -> int:
        """Each time that a list grows as it is swept counts as a scroll."""
        times = self._kind.scroll.times if self._kind.scroll else None
        return (MOST_STEPS + 1 if times is None else times) - self._scrolls

    async def _repeat(self) -> None:
        click, scroll, sweeper = self._kind.click, self._kind.scroll, self._sweeper
        while True:
            await self._sweep()
            if click and self._clicks != click.times and await self._button() == "usable":
                self._clicks = _one_more(self._clicks, click, "click")
                await self._prepare()
                await self._button(click=True)
                await self._grows(self._lack_after_a_click)
            elif scroll and (scroll.times is None or sweeper.growths < self._most_growths):
                self._scrolls = _one_more(self._scrolls, scroll, "scroll")
                await self._prepare()
                await self._scroll()
                if not await self._grows(self._no_lack):
                    scroll = None
                    continue
            else:
                # The last rows may be yet to come, and a button may be hidden until they do.
                await self._mark()
                if scroll or click or (sweeper.has_swept and not self._kind.scroll):
                    await self._wait(self._no_lack, QUIET_AT_THE_END)
                if await sweeper.is_due(self._most_growths):
                    continue
                if not click or self._clicks == click.times:
                    return
                if (button := await self._button()) == "absent" and not self._clicks:
                    self._traffic.note(f"`click` matches nothing: {click.css}", first=True)
                if button != "usable":
                    return
            scroll = self._kind.scroll if click else scroll

    async def _sweep(self) -> None:
        await self._sweeper.sweep(self._most_growths)
        self._check_growths()

    def _check_growths(self) -> None:
        is_limited = self._kind.scroll and self._kind.scroll.times is not None
        if not is_limited and self._sweeper.growths >= self._most_growths:
            raise Unfinished("the page still grows at the limit of `scroll`. Set its `times`")

    async def _in_each(self, name: str, **terms: Any) -> dict[Frame, Any]:
        frames = self._frames
        return {frame: await frames.call(frame, name, **terms) for frame in frames.documents}

    async def _scroll(self) -> None:
        """Passes over the last few screens, since what loads rows may be above a tall footer."""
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
        """The best of `_BUTTON_STATES` in any frame."""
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
        self._visit.owes_a_turn = False
        await self._visit.ask.take_turn()
        await self._mark()
        self._traffic.step_began = time.monotonic()

    async def _mark(self) -> None:
        self._visit.renew()
        self._responses = len(self._traffic.responses)
        self._rows = await self._in_each("mark", buttonCss=self._button_css)

    async def _grows(self, lack: Lack) -> bool:
        """Waits for what a step has set off, and for longer if that seems to be nothing."""
        return await self._wait(lack, QUIET) or await self._wait(lack, QUIET_AT_THE_END)

    async def _wait(self, lack: Lack, quiet: float) -> bool:
        """Whether the page has grown since its mark."""
        if why := await wait_until_whole(self._visit, lack, quiet):
            raise Unfinished(why)
        if self._frames.main.child_frames:
            await self._frames.read()  # a step may have added one
        await self._sweep()  # rows that it has just dropped may be drawn again
        change = await self._change(is_settled=True)
        if change.drops_rows and not self._kind.responses:
            raise Unfinished("the page drops rows as it adds more. Read them with `response`")
        return any(change)

    async def _no_lack(self) -> None:
        if self._visit.tried_to_leave:
            raise Unfinished(_LEADS_AWAY)

    async def _lack_after_a_click(self) -> str | None:
        await self._no_lack()
        change, button = await self._change(), await self._button()
        if change.has_new_rows or change.drops_rows or (change.grew and button == "usable"):
            return None
        if button in ("usable", "disabled"):
            return "the `click` button is still there, but adds nothing"
        # If the click asked the site for nothing, its rows were to come from elsewhere.
        calls = self._traffic.latest_calls
        return doubt([call for call in calls if call.counts] or calls)

    async def _change(self, *, is_settled: bool = False) -> _Change:
        compared = await self._in_each("compare", buttonCss=self._button_css, isSettled=is_settled)
        if any(rows and not compared.get(frame) for frame, rows in self._rows.items()):
            raise Unfinished(_LEADS_AWAY)

        def total(name: str) -> int:
            return sum(change[name] for change in compared.values() if change)

        has_more = len(self._traffic.responses) > self._responses or compared.keys() - self._rows
        return _Change(
            bool(total("grew") or has_more),
            bool(total("hasNewRows" if any(self._rows.values()) else "hasNewText")),
            total("lostTexts") >= _LOST_TEXTS or bool(total("hasLostItsPlace")),
        )


def _one_more(taken: int, repeat: Repeat, key: str) -> int:
    if repeat.times is None and taken >= MOST_STEPS:
        raise Unfinished(f"the page still grows at the limit of `{key}`. Set its `times`")
    return taken + 1
