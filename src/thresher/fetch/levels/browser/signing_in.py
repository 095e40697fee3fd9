"""Takes a login's steps, checks that they have signed in, and reads what the browser then holds."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import jmespath
import msgspec

from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.late_rows import TIMER_SECONDS
from thresher.fetch.levels.browser.network_log import DATA_REQUESTS, NetworkCall
from thresher.fetch.levels.browser.step_actions import NotYet, Obstacle, Target
from thresher.fetch.levels.browser.step_effects import SHORT_SECONDS
from thresher.fetch.levels.browser.steps import PageReader, StepRunner
from thresher.fetch.levels.browser.visit import Visit
from thresher.fetch.levels.script import BrowserLogin, Script, StepFailed
from thresher.model import urls
from thresher.source.login import Login, StoredToken
from thresher.source.steps import SENDING, Step

if TYPE_CHECKING:
    from playwright.async_api import Request

MAX_STORAGE_BYTES = 10_000_000
_FAULTS_SHOWN = 3


class SigningIn(StepRunner):
    """The steps of a login. Only their outcome counts, and not each request on the way."""

    def __init__(self, frames: Frames, visit: Visit, script: Script, snapshot: PageReader) -> None:
        super().__init__(frames, visit, script, snapshot)
        self._boxes: dict[str, str] = {}  # the selectors that were filled, each with a closer one
        self._sent_at = 0.0  # of the last click or key that sent what was entered
        self._credential: str | None = None
        self._pages: list[str] = []

    async def sign_in(self, login: Login) -> BrowserLogin:
        """Sign in, and return the browser's state. Raises StepFailed or another FetchError."""
        self._page.on("request", lambda request: self._on_request(request, login.token))
        self._visit.follows_navigation = True
        await self.take()
        last = login.steps[-1]
        async with self.reporting(f"after step {len(login.steps)} ({last})"):
            await self._when_possible(last, lambda: self._check_outcome(login))
            await self._settle()
            state = await self._when_possible(last, lambda: self._state(login))
        assert state
        return state

    async def _open(self) -> None:
        async with self.reporting("before step 1"):
            await self._settle()

    async def _settle(self) -> None:
        """Wait a little for the page to settle. The next step waits for its own element."""
        with suppress(TimeoutError, Obstacle):
            async with asyncio.timeout(TIMER_SECONDS):
                await self._effects.wait()
        self._effects.check_navigation()
        self._settled_at = time.monotonic()

    async def _attempt(self, step: Step) -> Target | None:
        began = time.monotonic()
        target = await super()._attempt(step)
        if step.fill and target:
            self._boxes[step.fill] = f":is({step.fill}){target.facts['likeness']}"
            self._credential = None  # it was a guest's
            self._pages = [*dict.fromkeys([*self._pages, *self._visit.visited, self._page.url])]
        elif step.action in SENDING and self._has_entered:
            self._sent_at = began
        return target

    def _on_request(self, request: Request, token: StoredToken | None) -> None:
        """Note the token that the application sends to one of the source's own hosts."""
        if token and request.resource_type in DATA_REQUESTS and self._visit.owns(request.url):
            self._credential = request.headers.get(token.header.lower()) or self._credential

    @property
    def _submissions(self) -> list[NetworkCall]:
        """The requests with a body that the page has made since its form was last sent."""
        calls = self._visit.network.calls if self._sent_at else ()
        return [c for c in calls if c.is_required and c.body and c.began > self._sent_at]

    def _is_hopeless(self, step: Step, idle_seconds: float) -> bool:
        is_refused = (sent := self._submissions) and all(call.fault for call in sent)
        if is_refused and idle_seconds > SHORT_SECONDS:
            return True
        return super()._is_hopeless(step, idle_seconds)

    async def _check_outcome(self, login: Login) -> None:
        """Raise NotYet unless the page is one that a signed-in user sees."""
        shows, sent, document = self._actions.shows, self._submissions, self._visit.document
        if login.success:
            lack = None if await shows(login.success) else f"the page shows no `{login.success}`"
        elif any([await shows(box) for box in self._boxes.values()]):
            lack = "the page still shows the form"
        elif document and document.status >= 400:
            lack = f"the page is an error (HTTP {document.status})"
        else:
            is_accepted = not sent or any(call.ended and not call.fault for call in sent)
            lack = None if is_accepted else "the site has not accepted the form"
        if lack:
            raise NotYet(f"{lack}. Check the values in `login.steps`")

    async def _failure(self, subject: str, obstacle: Obstacle) -> StepFailed:
        """Allow another try only if the site cannot have judged a password."""
        sent = self._submissions
        calls = sent or [call for call in self._visit.network.calls if call.is_required]
        faults = [f"{call.address} {call.fault}" for call in calls if call.fault]
        if sent:
            obstacle.may_pass = all(call.may_pass for call in sent)
        elif not self._sent_at:
            obstacle.may_pass |= any(call.fault and call.may_pass for call in calls)
        if obstacle.may_pass and (faults or sent):
            obstacle.cause = faults[-1] if faults else f"{sent[-1].address} got no answer in time"
        else:
            obstacle.details += tuple(faults[-_FAULTS_SHOWN:])
        return await super()._failure(subject, obstacle)

    async def _state(self, login: Login) -> BrowserLogin:
        frames = self._frames
        session = {
            urls.origin_of(frame.url): await frames.call(frame, "storedForSession") or {}
            for frame in self._actions.own_frames
            if urls.is_web(frame.url)
        }
        boxes = list(self._boxes.values())
        remaining = await frames.call(frames.main, "hasAny", selectors=boxes)
        gone = [box for box, remains in zip(boxes, remaining, strict=True) if not remains]
        local = (await frames.in_time(self._page.context.storage_state(indexed_db=True)))["origins"]
        if len(msgspec.json.encode([local, session])) > MAX_STORAGE_BYTES:
            raise Obstacle(f"the site has stored over {MAX_STORAGE_BYTES:,} bytes in the browser")
        state = BrowserLogin(local, session, self._pages, self._page.url, gone, self._credential)
        if login.token and login.token.storage:
            state.credential = _stored_credential(login.token, state)
        return state


def _stored_credential(token: StoredToken, state: BrowserLogin) -> str:
    """Return the header's value for a token in the browser's storage. Raises Obstacle."""
    stored = {item["name"]: item["value"] for own in state.local for item in own["localStorage"]}
    stored |= {key: value for items in state.session.values() for key, value in items.items()}
    if token.storage not in stored:
        keys = ", ".join(sorted(stored)) or "none"
        raise NotYet(
            f'nothing is stored as "{token.storage}". Check `login.token`', f"keys: {keys}"
        )
    value: Any = stored[token.storage]
    with suppress(msgspec.DecodeError):
        decoded = msgspec.json.decode(value)
        value = jmespath.search(token.json_, decoded) if token.json_ else decoded
    if not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise Obstacle(
            f'"{token.storage}" holds no token there. Set `login.token.json` to its path'
        )
    needs_scheme = token.header.lower() == "authorization" and " " not in value
    return f"Bearer {value}" if needs_scheme else value
