"""A source's `scroll` and `click`: takes steps for more rows, and says if it missed the last."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser.completeness import (
    QUIET_SECONDS,
    MissingCheck,
    Unfinished,
    unanswered_reason,
    wait_until_complete,
)
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.virtual_lists import VirtualLists
from thresher.fetch.levels.browser.visit import Visit
from thresher.source.levels import Repeat
from thresher.source.spec import PageKind

if TYPE_CHECKING:
    from playwright.async_api import Frame

MAX_STEPS = 200
QUIET_AT_THE_END = 1.5
_LOST_TEXTS = 5  # fewer are a spinner, a counter and the button itself
_BUTTON_STATES = ("usable", "disabled", "hidden", "absent")
_LEADS_AWAY = "a click or a scroll leads to another page. Use `paginate`"


class _Change(NamedTuple):
    grew: bool
    has_new_rows: bool
    drops_rows: bool


class ScrollAndClick:
    """The steps on one page, each of which is a scroll or a click."""

    def __init__(self, frames: Frames, visit: Visit, kind: PageKind) -> None:
        self._frames, self._visit, self._kind = frames, visit, kind
        self._network = visit.network
        self._lists = VirtualLists(frames, visit, self._check_still_here, scrolls=bool(kind.scroll))
        self._responses = self._scrolls = self._clicks = 0
        self._rows: dict[Frame, int] = {}  # at the mark
        self._button_css = kind.click.css if kind.click else None

    async def are_needed(self) -> bool:
        """Return True if the source asks for steps, or the page has a virtual list."""
        kind = self._kind
        return bool(kind.scroll or kind.click) or await self._lists.is_due(self._max_growths)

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
            shortfall = await self._lists.walk(self._max_growths)
            self._check_growths()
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

    @property
    def has_walked(self) -> bool:
        """Whether the walk found more rows."""
        return self._lists.has_walked

    @property
    def _max_growths(self) -> int:
        """How often a virtual list may yet grow. Each time counts as a scroll."""
        times = self._kind.scroll.times if self._kind.scroll else None
        return (MAX_STEPS + 1 if times is None else times) - self._scrolls

    async def _repeat(self) -> None:
        click, scroll, lists = self._kind.click, self._kind.scroll, self._lists
        while True:
            await self._sweep()
            if click and self._clicks != click.times and await self._button() == "usable":
                self._clicks = _one_more(self._clicks, click, "click")
                await self._prepare()
                await self._button(click=True)
                await self._grows(self._missing_after_click)
            elif scroll and (scroll.times is None or lists.growths < self._max_growths):
                self._scrolls = _one_more(self._scrolls, scroll, "scroll")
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
                if await lists.is_due(self._max_growths):
                    continue
                if not click or self._clicks == click.times:
                    return
                if (button := await self._button()) == "absent" and not self._clicks:
                    self._network.note(f"`click` matches nothing: {click.css}", first=True)
                if button != "usable":
                    return
            scroll = self._kind.scroll if click else scroll

    async def _sweep(self) -> None:
        await self._lists.sweep(self._max_growths)
        self._check_growths()

    def _check_growths(self) -> None:
        is_limited = self._kind.scroll and self._kind.scroll.times is not None
        if not is_limited and self._lists.growths >= self._max_growths:
            raise Unfinished("the page still grows at the limit of `scroll`. Set its `times`")

    async def _in_each(self, name: str, **arguments: Any) -> dict[Frame, Any]:
        frames = self._frames
        return {frame: await frames.call(frame, name, **arguments) for frame in frames.documents}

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
        self._rows = await self._in_each("mark", buttonCss=self._button_css)

    async def _grows(self, missing: MissingCheck) -> bool:
        """Wait for a step's effects, and longer if it seems to have none. Return if it had."""
        return await self._wait(missing, QUIET_SECONDS) or await self._wait(
            missing, QUIET_AT_THE_END
        )

    async def _wait(self, missing: MissingCheck, quiet: float) -> bool:
        """Wait until the page is complete. Return True if it has grown since its mark."""
        if why := await wait_until_complete(self._visit, missing, quiet):
            raise Unfinished(why)
        if self._frames.main.child_frames:
            await self._frames.read()  # a step may have added one
        await self._sweep()  # rows that it has just dropped may be drawn again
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
        compared = await self._in_each("compare", buttonCss=self._button_css, isSettled=is_settled)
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
        raise Unfinished(f"the page still grows at the limit of `{key}`. Set its `times`")
    return taken + 1
