"""Scrolls and clicks for more rows, and says so if it could not reach the last."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser.visit import Visit
from thresher.fetch.levels.browser.wholeness import QUIET, Lack, doubt, wait_until_whole
from thresher.source.levels import Repeat
from thresher.source.spec import PageKind

MOST_STEPS = 200
QUIET_AT_THE_END = 1.5
_LOST_TEXTS = 5  # fewer are a spinner, a counter and the button itself

# Remembers the page as it is, to compare with later. A spinner is growth, but it is no row.
_MARK = """([rowCss, buttonCss]) => {
    const all = css => { try { return [...document.querySelectorAll(css)] } catch { return [] } }
    const look = () => {
        const texts = [], walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT)
        const buttons = all(buttonCss)
        while (walker.nextNode()) {
            const {data, parentElement} = walker.currentNode
            if (data.trim() && !parentElement.matches('script, style')
                && !buttons.some(button => button.contains(parentElement))) {
                texts.push([data, parentElement])
            }
        }
        const links = all('a[href]').filter(link => !buttons.includes(link))
        return {
            texts, words: new Set(texts.map(([text]) => text)), links: links.length,
            rows: all(rowCss).length, elements: all(':not(script, style)').length,
        }
    }
    const before = look()
    window[Symbol.for('thresher')] = () => {
        const now = look()
        const lost = before.texts.filter(([text, at]) => !at.isConnected && !now.words.has(text))
        const added = [...now.words].filter(text => !before.words.has(text))
        return [
            now.elements > before.elements || now.texts.length > before.texts.length,
            before.rows ? now.rows > before.rows : added.length > 1 || now.links > before.links,
            lost.length,
        ]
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
    const shown = found.filter(one => one.getClientRects().length
        && getComputedStyle(one).visibility == 'visible')
    const button = shown.find(one => !one.matches(':disabled, [aria-disabled=true], .disabled'))
    if (click) button?.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true}))
    return button ? 'usable' : shown.length ? 'disabled' : found.length ? 'hidden' : 'absent'
}"""


class _Unfinished(Exception):
    pass


class _Change(NamedTuple):
    grew: bool
    has_new_rows: bool
    drops_rows: bool


class Steps:
    def __init__(
        self, evaluate: Callable[..., Awaitable[Any]], visit: Visit, kind: PageKind
    ) -> None:
        self._evaluate, self._visit, self._kind = evaluate, visit, kind
        self._traffic = visit.traffic
        self._responses = 0
        rows = [record.each for record in kind.record if record.each]
        self._row_css = ", ".join(each.css for each in rows if each.css and not each.json_)
        self._button_css = kind.click.css if kind.click else None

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
            if click and clicks != click.times and await self._button() == "usable":
                clicks = _one_more(clicks, click, "click")
                await self._prepare()
                await self._button(click=True)
                await self._grows(self._lack_after_a_click)
            elif scroll and scrolls != scroll.times:
                scrolls = _one_more(scrolls, scroll, "scroll")
                await self._prepare()
                await self._evaluate(_SCROLL)
                if not await self._grows(self._no_lack):
                    scroll = None
                    continue
            else:
                # The last rows may be yet to come, and a button may be hidden until they do.
                await self._mark()
                if scroll or click:
                    await self._wait(self._no_lack, QUIET_AT_THE_END)
                if not click or clicks == click.times:
                    return
                if (button := await self._button()) == "absent" and not clicks:
                    self._traffic.note(f"`click` matches nothing: {click.css}", first=True)
                if button != "usable":
                    return
            scroll = self._kind.scroll if click else scroll

    async def _button(self, *, click: bool = False) -> str:
        """usable, disabled, hidden or absent."""
        if (state := await self._evaluate(_BUTTON, [self._button_css, click])) is None:
            raise FetchError("the browser cannot read the selector of `click`", may_pass=False)
        return str(state)

    async def _prepare(self) -> None:
        await self._visit.ask.take_turn()
        await self._mark()
        self._traffic.step_began = time.monotonic()

    async def _mark(self) -> None:
        self._visit.deadline = time.monotonic() + self._visit.ask.timeout
        self._responses = len(self._traffic.responses)
        await self._evaluate(_MARK, [self._row_css, self._button_css])

    async def _grows(self, lack: Lack) -> bool:
        """Waits for what a step has set off, and for longer if that seems to be nothing."""
        return await self._wait(lack, QUIET) or await self._wait(lack, QUIET_AT_THE_END)

    async def _wait(self, lack: Lack, quiet: float) -> bool:
        """Whether the page has grown since its mark."""
        if why := await wait_until_whole(self._visit, lack, quiet):
            raise _Unfinished(why)
        change = await self._change()
        if change.drops_rows and not self._kind.responses:
            raise _Unfinished("the page drops rows as it adds more. Read them with `response`")
        return any(change)

    async def _no_lack(self) -> None:
        if self._visit.tried_to_leave:
            raise _Unfinished("a click or a scroll leads to another page. Use `paginate`")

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

    async def _change(self) -> _Change:
        grew, has_new_rows, lost = await self._evaluate(_COMPARE)
        has_responses = len(self._traffic.responses) > self._responses
        return _Change(grew or has_responses, has_new_rows, lost >= _LOST_TEXTS)


def _one_more(taken: int, repeat: Repeat, key: str) -> int:
    if repeat.times is None and taken >= MOST_STEPS:
        raise _Unfinished(f"the page still grows at the limit of `{key}`. Set its `times`")
    return taken + 1
