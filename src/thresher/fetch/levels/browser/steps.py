"""Scrolls and clicks for more rows, and says so if it could not reach the last."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser.traffic import BUSY_SECONDS, TICK
from thresher.fetch.levels.browser.visit import Visit
from thresher.source.levels import Repeat
from thresher.source.spec import PageKind

MOST_STEPS = 200
_QUIET_AFTER_GROWTH = 0.2
_QUIET_AT_THE_END = 1.5
_LOST_TEXTS = 5  # fewer are a spinner, a counter and the button itself

# Remembers the page as it is, to compare with later.
_MARK = """() => {
    const texts = () => {
        const found = [], walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT)
        while (walker.nextNode()) {
            const {data, parentElement} = walker.currentNode
            if (data.trim() && !parentElement.matches('script, style')) {
                found.push([data, parentElement])
            }
        }
        return found
    }
    const elements = () => document.getElementsByTagName('*').length
    const before = texts(), count = elements()
    window[Symbol.for('thresher')] = () => {
        const now = texts(), present = new Set(now.map(([text]) => text))
        const lost = before.filter(([text, parent]) => !parent.isConnected && !present.has(text))
        return [elements() > count || now.length > before.length, lost.length]
    }
}"""
_COMPARE = "() => window[Symbol.for('thresher')]()"
# It passes over the last few screens, since what triggers loading may be above a tall footer.
_SCROLL = """async () => {
    const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)))
    const scrolls = box => box.scrollHeight > box.clientHeight && box.clientHeight > 100
        && /auto|scroll/.test(getComputedStyle(box).overflowY)
    const root = document.scrollingElement ?? document.documentElement
    const boxes = [...new Set([root, ...[...document.querySelectorAll('*')].filter(scrolls)])]
    const height = () => boxes.reduce((sum, box) => sum + box.scrollHeight, 0)
    const before = height()
    for (let screens = 5; screens >= 1 && height() <= before; screens--) {
        for (const box of boxes) {
            box.scrollTo({top: box.scrollHeight - screens * box.clientHeight, behavior: 'instant'})
        }
        await frame()
    }
    if (root.scrollHeight <= root.clientHeight) {
        document.dispatchEvent(new Event('scroll', {bubbles: true}))
    }
}"""
# A click by script is not caught by a banner that lies over the button.
_BUTTON = """([css, click]) => {
    let found
    try { found = [...document.querySelectorAll(css)] } catch { return null }
    const button = found.find(one => one.getClientRects().length
        && getComputedStyle(one).visibility == 'visible'
        && !one.matches(':disabled, [aria-disabled=true], .disabled'))
    if (click) button?.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true}))
    return Boolean(button)
}"""


class _Unfinished(Exception):
    pass


class Steps:
    def __init__(
        self, evaluate: Callable[..., Awaitable[Any]], visit: Visit, kind: PageKind
    ) -> None:
        self._evaluate, self._visit, self._kind = evaluate, visit, kind
        self._traffic = visit.traffic
        self._began = time.monotonic()
        self._long_polls = self._traffic.long_polls()
        self._responses = 0

    async def take(self) -> str | None:
        """Why the page has more rows than it shows, if it has."""
        try:
            await self._repeat()
        except _Unfinished as reason:
            return str(reason)
        return None

    async def _repeat(self) -> None:
        click, scroll = self._kind.click, self._kind.scroll
        clicks = scrolls = 0
        while True:
            if click and clicks != click.times and await self._button(click.css):
                clicks = _one_more(clicks, click, "click")
                await self._prepare()
                await self._button(click.css, click=True)
                if not await self._grows() and await self._button(click.css):
                    raise _Unfinished("the `click` button is still there, but adds nothing")
            elif scroll and scrolls != scroll.times:
                scrolls = _one_more(scrolls, scroll, "scroll")
                await self._prepare()
                await self._evaluate(_SCROLL)
                if not await self._grows():
                    scroll = None
                    continue
            else:
                # The last rows may be yet to come, and a button may be hidden until they do.
                await self._mark()
                if scroll or click:
                    await self._grows(patiently=True)
                if not (click and clicks != click.times and await self._button(click.css)):
                    return
            scroll = self._kind.scroll if click else scroll

    async def _button(self, css: str, *, click: bool = False) -> bool:
        if (is_there := await self._evaluate(_BUTTON, [css, click])) is None:
            raise FetchError("the browser cannot read the selector of `click`", may_pass=False)
        return bool(is_there)

    async def _prepare(self) -> None:
        await self._visit.ask.take_turn()
        await self._mark()

    async def _mark(self) -> None:
        self._visit.deadline = time.monotonic() + self._visit.ask.timeout
        self._responses = len(self._traffic.responses)
        await self._evaluate(_MARK)

    async def _grows(self, *, patiently: bool = False) -> bool:
        """Waits for what a step has set off."""
        traffic, began = self._traffic, time.monotonic()
        while True:
            await asyncio.sleep(TICK)
            if self._visit.tried_to_leave:
                raise _Unfinished("a click or a scroll leads to another page. Use `paginate`")
            is_late = time.monotonic() > self._visit.deadline
            if traffic.awaits_the_site(self._long_polls):
                if is_late:
                    raise _Unfinished("a request for its rows got no answer in time")
            elif is_late or time.monotonic() > began + BUSY_SECONDS:
                # Rows that have only just come are drawn a moment later.
                await asyncio.sleep(_QUIET_AFTER_GROWTH)
                break
            elif traffic.is_quiet(_QUIET_AT_THE_END, began, self._long_polls):
                break
            elif not patiently and traffic.is_quiet(_QUIET_AFTER_GROWTH, began, self._long_polls):
                if await self._has_grown():
                    break
                await asyncio.sleep(_QUIET_AFTER_GROWTH)
        if failure := traffic.failure(self._began):
            raise _Unfinished(failure)
        return await self._has_grown()

    async def _has_grown(self) -> bool:
        has_more, lost = await self._evaluate(_COMPARE)
        if lost >= _LOST_TEXTS and not self._kind.responses:
            raise _Unfinished("the page drops rows as it adds more. Read them with `response`")
        return has_more or lost >= _LOST_TEXTS or len(self._traffic.responses) > self._responses


def _one_more(taken: int, repeat: Repeat, key: str) -> int:
    if repeat.times is None and taken >= MOST_STEPS:
        raise _Unfinished(f"the page still grows at the limit of `{key}`. Set its `times`")
    return taken + 1
