"""Waits until a step has had its effect, so that the page is not read as it was before.

The site's own requests are waited for as after any load. An effect may also come by a timer, by a
WebSocket or from another site. Those may never end, so they are given a limited time.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.completeness import wait_until_complete
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.late_rows import TIMER_SECONDS, may_be_for_rows
from thresher.fetch.levels.browser.step_actions import Actions, Obstacle
from thresher.fetch.levels.browser.visit import Visit

if TYPE_CHECKING:
    from playwright.async_api import Response, WebSocket

SHORT_SECONDS = 2.0  # once the rows have changed, or if nothing shows that they will
LONGEST_SECONDS = 15.0  # for the last step, while the rows are still as they were
_CHANGING_TEXTS = 2  # a click that only adds rows still changes its button and a counter


class Effects:
    """What the latest step, or else the load, has done to a tab."""

    def __init__(self, frames: Frames, visit: Visit, actions: Actions) -> None:
        self._frames, self._visit, self._actions = frames, visit, actions
        self._page, self._network = frames.main.page, visit.network
        self._seen: list[dict[str, Any]] = []  # by `stepEffects` in `steps.js`, for each frame
        self._began = time.monotonic()
        self._sent_at = self._received_at = 0.0  # through any WebSocket
        self._is_last = False
        self._page.on("websocket", lambda socket: self._watch(socket))

    async def begin(self, *, is_last: bool) -> None:
        """Note how the page is before a step, whose first request then waits for the pace."""
        for frame in self._actions.own_frames:
            await self._frames.call(frame, "beginStep")
        self._seen, self._is_last = [], is_last
        self._began = self._network.step_began = time.monotonic()
        self._visit.pace_next_request = True

    async def wait(self) -> None:
        """Wait until the page has settled. Raises Obstacle if one of its requests fails."""
        self._visit.reset_deadline()
        why = await wait_until_complete(self._visit, self._missing)
        if why and not self._visit.is_signed_out:
            calls = (call for call in self._network.calls if call.is_required)
            raise Obstacle(
                why, may_pass=not self._visit.is_parsed or any(c.may_pass for c in calls)
            )

    def check_navigation(self) -> None:
        """Raise Obstacle if the page tried to go where it may not, or found an error there."""
        if error := self._visit.navigation_error:
            raise Obstacle(error.reason, may_pass=error.may_pass)

    @property
    def is_idle(self) -> bool:
        """Whether the page has loaded, and waits for no answer."""
        return self._visit.is_parsed and all(call.ended for call in self._network.calls)

    @property
    def has_any(self) -> bool:
        """Whether the step has changed a text, or led to a request."""
        signs = ("isNew", "hasChanged", "lostTexts", "newTexts")
        return bool(self._network.latest_calls) or any(map(self._total, signs))

    async def reported_error(self, error_in: Callable[[bytes], str | None]) -> Obstacle | None:
        """Return the error in a 200 that the step got, if that has left the rows as they were."""
        calls = () if self._total("hasChanged") else self._network.latest_calls
        for call in calls:
            reply = call.json_reply if call.is_required and call.ended else None
            if reply and (said := error_in(await self._body_of(reply))):
                return Obstacle(call.describe("answered with an error"), said, may_pass=True)
        return None

    async def _body_of(self, reply: Response) -> bytes:
        try:
            return await self._frames.in_time(reply.body())
        except Exception as error:
            if errors.is_browser_error(error):  # it keeps no body of a beacon or a redirect
                return b""
            raise

    @property
    def has_only_added(self) -> bool:
        """Whether the page still shows what it did before the step, and more."""
        lost = self._total("lostTexts")
        return lost <= _CHANGING_TEXTS and self._total("newTexts") > lost

    def _total(self, name: str) -> int:
        return sum(effects.get(name, 0) for effects in self._seen)

    def _watch(self, socket: WebSocket) -> None:
        socket.on("framesent", lambda _: setattr(self, "_sent_at", time.monotonic()))
        socket.on("framereceived", lambda _: setattr(self, "_received_at", time.monotonic()))

    async def _missing(self) -> str | None:
        self.check_navigation()
        if not (self._visit.is_parsed and await self._look()):
            return "the page did not finish loading"
        if self._may_yet_come():
            self._visit.reset_deadline()
            return "the page did not settle"
        return None

    async def _look(self) -> bool:
        """Ask each frame what has happened. Return False between one document and the next."""
        try:
            seen = [await self._frames.call(f, "stepEffects") for f in self._actions.own_frames]
        except Exception as error:
            if errors.is_lost_frame(error):
                return False
            raise
        self._seen = list(filter(None, seen))
        return True

    def _may_yet_come(self) -> bool:
        """Return True if there is a sign of a further effect, and it is still worth waiting for."""
        calls = self._network.latest_calls
        # An answer may start a timer in turn. A poll counts once.
        first_answers = {call.address: call.ended or 0 for call in reversed(calls)}
        waited = time.monotonic() - max(
            [self._began, self._visit.loaded_at, *first_answers.values()]
        )
        has_changed = bool(self._total("hasChanged") or self._seen[0].get("isNew"))
        is_awaited = self._is_last and not has_changed
        patience = LONGEST_SECONDS if is_awaited and not calls else TIMER_SECONDS
        longest_timer = SHORT_SECONDS if has_changed else patience
        timers = (delay for effects in self._seen for delay in effects["timers"])
        loads = filter(None, map(self._network.call_of, self._page.frames))
        if not has_changed and any(not call.ended and may_be_for_rows(call) for call in calls):
            return waited < self._visit.timeout
        if waited < longest_timer + SHORT_SECONDS and any(t <= longest_timer for t in timers):
            return True
        if self._sent_at > self._began and (is_awaited or self._received_at < self._sent_at):
            return waited < longest_timer
        if self._total("isLoading") or self._total("isBusy") or any(not c.ended for c in loads):
            return waited < TIMER_SECONDS
        return is_awaited and not calls and waited < SHORT_SECONDS
