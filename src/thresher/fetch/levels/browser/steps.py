"""Takes a page's steps, or a login's, one after another, and says which one failed and why."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import TypeVar
from urllib.parse import parse_qsl, urlsplit

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer
from thresher.fetch.levels.browser import banners, errors
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.network_log import display_url
from thresher.fetch.levels.browser.screenshot import screenshot, without_secrets
from thresher.fetch.levels.browser.scroll_and_click import ScrollAndClick
from thresher.fetch.levels.browser.step_actions import (
    Actions,
    Covered,
    Missing,
    NotYet,
    Obstacle,
    Target,
    Unsteady,
)
from thresher.fetch.levels.browser.step_effects import SHORT_SECONDS, Effects
from thresher.fetch.levels.browser.visit import Visit
from thresher.fetch.levels.script import SIGNED_OUT, Script, StepFailed
from thresher.model import urls
from thresher.source.levels import Repeat
from thresher.source.spec import PageKind
from thresher.source.steps import ENTERING, SENDING, Step

T = TypeVar("T")
PageReader = Callable[[], Awaitable[Answer | None]]  # gives the page as it now is

IDLE_SECONDS = 10.0  # after which a page that asks for nothing is not expected to change
_TICK = 0.1
_VERDICT_SECONDS = 1.0
_WAITING = ("wait_for", "wait")
_LEAVES_THE_LIST = (
    "it leaves this page of the list. Follow the list's own link, with `paginate: {next: …}`"
)


class OtherPage(Exception):
    """The page is not one to take steps on: it is an error, a challenge or the like."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class StepRunner:
    """The steps of one visit."""

    def __init__(self, frames: Frames, visit: Visit, script: Script, snapshot: PageReader) -> None:
        self._page, self._frames, self._visit, self._script = (
            frames.main.page,
            frames,
            visit,
            script,
        )
        self._snapshot = snapshot
        self._actions = Actions(frames, visit, script)
        self._effects = Effects(frames, visit, self._actions)
        self._left = list(script.steps)  # with the present one
        self._skipped_clicks: list[Step] = []
        self._settled_at = 0.0
        self._has_entered = self._has_scrolled = False  # since the last click or key
        self._may_be_empty = False  # an action came since the page last showed its `empty_if`

    async def take(self) -> None:
        """Take every step. Raises StepFailed, OtherPage or another FetchError."""
        await self._open()
        for number, step in enumerate(self._script.steps, 1):
            self._visit.timeout = step.timeout or self._visit.ask.timeout
            self._visit.may_end_on_a_file = self._is_last
            async with self.reporting(f"step {number} ({step})"):
                await self._take(step, number)
            del self._left[0]
        self._visit.timeout = self._visit.ask.timeout
        self._visit.reset_deadline()

    async def finish(self) -> None:
        """Follow the page no further. Raises StepFailed if it has gone astray since its steps."""
        self._visit.follows_navigation = self._visit.pace_next_request = False
        async with self.reporting("after the last step"):
            self._effects.check_navigation()

    @asynccontextmanager
    async def reporting(self, subject: str) -> AsyncIterator[None]:
        """Turn an obstacle into StepFailed, with a screenshot."""
        try:
            yield
        except Obstacle as obstacle:
            raise await self._failure(subject, obstacle) from None
        except Exception as error:
            if not errors.is_browser_error(error) or self._page.is_closed():
                raise
            # Its text is left out, as that may quote what was typed.
            unknown = Obstacle("the browser could not do it", may_pass=not self._script.login)
            raise await self._failure(subject, unknown) from None

    @property
    def _is_last(self) -> bool:
        return all(step.action in _WAITING for step in self._left[1:])

    async def _open(self) -> None:
        async with self.reporting("before step 1"):
            await self._settle()
        document = self._visit.document
        is_refused = self._visit.is_signed_out or (document and document.status >= 300)
        if is_refused and (page := await self._snapshot()):
            raise OtherPage(page)
        self._visit.follows_navigation = True

    async def _settle(self) -> None:
        await self._effects.wait()
        self._settled_at = time.monotonic()

    async def _take(self, step: Step, number: int) -> None:
        if unknown := sorted(step.placeholders - self._script.values.keys()):
            raise Obstacle(f"nothing on the way to this page gives {{{unknown[0]}}}")
        if step.wait:
            await asyncio.sleep(step.wait)
            await self._settle()
        elif step.scroll and not step.css:
            await self._scroll(step.scroll)
        elif step.wait_for:
            await self._when_possible(step, lambda: self._actions.find(step))
        else:
            await self._act(step, number)

    async def _act(self, step: Step, number: int) -> None:
        """Do a step that may change the page, and wait until it has."""
        visit, effects = self._visit, self._effects
        if self._has_scrolled:  # the rows that were gathered may be about to be replaced
            await self._frames.forget_rows()
        kept, cookies, address = visit.network.kept, await self._cookie_names(), self._page.url
        was_empty = await self._shows_empty()
        if not (target := await self._when_possible(step, lambda: self._attempt(step))):
            return
        await self._settle()
        is_judged = self._page.url == address and not self._script.login and step.action != "fill"
        error = await effects.reported_error(self._script.error_in) if is_judged else None
        if error and not await self._shows_empty():
            raise error
        is_lone_click = step.click and not self._has_entered  # and so sends no form
        if is_lone_click and self._page.url == address:
            await self._note_any_banner(step, target, await self._cookie_names() - cookies)
        if not (step.scroll or (is_lone_click and effects.has_only_added)):
            visit.network.drop_replaced(kept)
        if self._is_last and step.action != "fill" and not effects.has_any:
            visit.network.note(f"step {number} ({step}) changed nothing on the page", first=True)
        self._has_entered = step.action in ENTERING or (
            self._has_entered and step.action not in SENDING
        )
        self._has_scrolled, self._may_be_empty = False, not was_empty
        if self._script.is_later_page and _has_left(visit.ask.url, self._page.url):
            await self._reopen()

    async def _attempt(self, step: Step) -> Target | None:
        """Try a step once. Return its target, or None if there was nothing to do."""
        target = await self._actions.find(step) if step.css else Target(self._frames.main, {})
        await self._effects.begin(is_last=self._is_last)
        if step.press:
            await self._actions.press(step.press)
            return target
        return target if await self._actions.act(step, target, is_last=self._is_last) else None

    async def _when_possible(self, step: Step, attempt: Callable[[], Awaitable[T]]) -> T | None:
        """Attempt a step until it works. Return None if it is skipped. Raises Obstacle."""
        visit = self._visit
        visit.reset_deadline()
        busy_at, judged_at = time.monotonic(), 0.0
        while True:
            self._effects.check_navigation()
            try:
                return await self._in_a_document(attempt)
            except NotYet as found:
                obstacle = found
            now = time.monotonic()
            if isinstance(obstacle, Unsteady) or not self._effects.is_idle:
                busy_at = now
            is_over = now > visit.deadline or self._is_hopeless(step, now - busy_at)
            if isinstance(obstacle, Missing) and await self._may_skip(step, is_over=is_over):
                self._skipped_clicks += [step] if step.click else []
                return None
            if is_over or now - judged_at > _VERDICT_SECONDS:
                await self._check_is_the_page(step, is_over=is_over)
                judged_at = time.monotonic()
            if isinstance(obstacle, Covered) and await self._close_late_banner():
                continue
            if is_over:
                raise obstacle
            await asyncio.sleep(_TICK)

    def _is_hopeless(self, step: Step, idle_seconds: float) -> bool:
        """Return True if a step is not worth waiting for until its timeout."""
        return idle_seconds > IDLE_SECONDS and not (step.wait_for or step.timeout)

    async def _in_a_document(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Do something that needs the page. Raises NotYet if that changes under it."""
        try:
            if self._visit.is_parsed:
                return await attempt()
        except Exception as error:
            if errors.is_replaced_element(error):
                raise Unsteady("the page keeps drawing it anew") from None
            if not errors.is_lost_frame(error):
                raise
        raise Unsteady("the page did not finish loading", may_pass=True)

    async def _may_skip(self, step: Step, *, is_over: bool) -> bool:
        """Return True if a step whose element is missing has waited long enough to be skipped."""
        is_optional = step.optional
        if is_optional is None:
            closed = banners.cookies_of_closing(self._visit.ask, step) if step.click else None
            if closed and closed <= await self._cookie_names():
                return True
            # A list's later pages need not have the form that led to its first.
            is_optional = closed is not None or (self._script.is_later_page and not step.wait_for)
        has_waited = not step.timeout and time.monotonic() - self._settled_at > SHORT_SECONDS
        return is_optional and (has_waited or is_over)

    async def _close_late_banner(self) -> bool:
        """Do a click that was skipped, if its element has come since. Return True if it has."""
        for step in self._skipped_clicks:
            with suppress(NotYet):
                await self._in_a_document(partial(self._attempt, step))
                self._skipped_clicks.remove(step)
                await self._settle()
                return True
        return False

    async def _check_is_the_page(self, step: Step, *, is_over: bool) -> None:
        """Raise OtherPage if the page rightly lacks the element, and is to be read as it is."""
        if self._script.login or not (page := await self._snapshot()):
            return
        verdict = SIGNED_OUT if self._visit.is_signed_out else self._script.verdict(page)
        # A page may say that it has no rows until something is searched for.
        is_searched = not any(later.fill for later in self._left)
        is_empty = is_searched and (self._may_be_empty or bool(step.wait_for and is_over))
        if (
            verdict in (SIGNED_OUT, "gone", "error")
            or (verdict == "blocked" and (is_over or self._visit.ask.is_ready(page)))
            or (verdict == "empty" and is_empty)
        ):
            raise OtherPage(page)

    async def _shows_empty(self) -> bool:
        kind = self._visit.ask.page
        page = await self._snapshot() if kind and kind.empty_if else None
        return bool(page and self._script.verdict(page) == "empty")

    async def _cookie_names(self) -> set[str]:
        return {cookie["name"] for cookie in await self._page.context.cookies()}

    async def _note_any_banner(self, step: Step, target: Target, new_cookies: set[str]) -> None:
        """Remember a click that has closed a banner: it is gone, and the site will remember."""
        with suppress(NotYet):
            is_kept = target.facts["isInConsentNotice"] or new_cookies
            if is_kept and await self._in_a_document(lambda: self._actions.is_gone(target)):
                banners.remember(self._visit.ask, step, new_cookies)

    async def _scroll(self, scroll: Repeat) -> None:
        visit = self._visit
        kind = (visit.ask.page or PageKind()).model_copy(update={"scroll": scroll, "click": None})
        await self._snapshot()  # which finds the frames that are part of the page
        visit.blocks_navigation, self._has_scrolled = True, True
        why = await ScrollAndClick(self._frames, visit, kind).take()
        visit.blocks_navigation = False
        if why:
            raise Obstacle(why)

    async def _reopen(self) -> None:
        """Go back to a list's later page, from which a step has led to the first."""
        ask = self._visit.ask
        if ask.method != "GET" or (ask.page and ask.page.paginate and ask.page.paginate.param):
            raise Obstacle(_LEAVES_THE_LIST)
        await self._effects.begin(is_last=False)
        await self._frames.in_time(self._page.evaluate("url => location.assign(url)", ask.url))
        await self._settle()

    async def _failure(self, subject: str, obstacle: Obstacle) -> StepFailed:
        secrets, details = self._script.secrets, list(obstacle.details)
        failure = StepFailed(f"{subject}: {obstacle.cause}", may_pass=obstacle.may_pass)
        self._visit.blocks_navigation = True
        self._visit.reset_deadline()
        if self._visit.is_parsed:
            with _as_far_as_it_goes():
                failure.page = None if self._script.login else await self._snapshot()
                failure.screenshot = await screenshot(self._page, self._frames, secrets)
                if said := await self._frames.call(self._frames.main, "alertText"):
                    details.append(f"the page says: {said}")
        if _has_left(self._visit.ask.url, url := self._page.url) and urls.is_web(url):
            details.append(f"the browser was at {display_url(url)}")
        failure.chain = tuple(" ".join(d.split())[:500] for d in without_secrets(details, secrets))
        return failure


@contextmanager
def _as_far_as_it_goes() -> Iterator[None]:
    """Suppress the errors of a page that cannot be read, which must not hide the step's own."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, FetchError) or errors.is_browser_error(error)):
            raise


def _has_left(asked: str, now: str) -> bool:
    """Return True if an address has another path than the one asked for, or lost a parameter."""
    before, after = urlsplit(asked), urlsplit(now)
    has_all = set(parse_qsl(before.query)) <= set(parse_qsl(after.query))
    return not has_all or (before.netloc, before.path) != (after.netloc, after.path)
