"""Captures a page as one HTML document, with the frames that are part of it."""

from __future__ import annotations

import asyncio
import re
import secrets
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from thresher.fetch import failures
from thresher.fetch.levels.browser import errors, page_scripts
from thresher.fetch.levels.browser.network_log import display_url
from thresher.fetch.levels.browser.visit import Visit
from thresher.model import urls

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle, Frame, Page

T = TypeVar("T")
Timer = tuple[str, float]  # its name, and the seconds until it is due
_LONGEST_POLL = 0.5
_LAST_LOOK_SECONDS = 3.0


@dataclass
class Snapshot:
    """A page's HTML at one moment, and what it was then still waiting for."""

    html: str = ""
    pending: str | None = None  # a sentence about a frame that is still loading
    missed: str | None = None  # a sentence about a frame that could not be read
    parts: dict[Frame, ElementHandle] = field(default_factory=dict)  # with the element of each
    amount: float = 0  # how much the source's selectors find, to tell whether it has grown
    timers: list[Timer] = field(default_factory=list)


class Frames:
    """A tab's main document and its frames."""

    def __init__(self, page: Page, visit: Visit) -> None:
        self.main, self._visit = page.main_frame, visit
        self._queries = page_scripts.selectors_of(visit.ask.page)
        self._injected: set[Frame] = set()
        self._woken: set[Frame] = set()
        self._token = secrets.token_hex(8)
        self.latest = Snapshot()

    @property
    def documents(self) -> list[Frame]:
        """The page, and the frames that were part of it at the latest snapshot."""
        return [self.main, *self.latest.parts]

    async def read(self) -> Snapshot:
        """Take a snapshot of the page. Raises FetchError if it is too large."""
        snapshot = Snapshot()
        host = await self._run(self.main, "describePage") if self.main.child_frames else {}
        made = await self._capture(self.main, host, snapshot)
        snapshot.html, snapshot.amount = made["html"], made["amount"]
        snapshot.timers = made["timers"]
        self.latest = snapshot
        return snapshot

    async def call(self, frame: Frame, name: str, **arguments: Any) -> Any:
        """Call a page script in a frame. Return None if the frame has just gone or navigated."""
        try:
            return await self._run(frame, name, **arguments)
        except Exception as error:
            if frame is self.main or not errors.is_lost_frame(error):
                raise
        return None

    async def call_in_each(self, name: str, **arguments: Any) -> dict[Frame, Any]:
        """Call a page script in each of `documents`, and return the results by frame."""
        return {frame: await self.call(frame, name, **arguments) for frame in self.documents}

    async def reveal(self, frame: Frame) -> None:
        """Scroll a frame into view, since one of another origin is not drawn out of sight."""
        if (parent := frame.parent_frame) and (element := self.latest.parts.get(frame)):
            await self.call(parent, "reveal", element=element)

    async def forget_rows(self) -> None:
        """Drop the rows that were gathered from lists which draw only those in sight."""
        for frame in self.documents:
            if not frame.is_detached():
                await self._evaluate(frame, page_scripts.FORGET, None)

    async def _run(self, frame: Frame, name: str, **arguments: Any) -> Any:
        """Call a page script, and inject them all at the first call in a document."""
        call = [name, arguments | {"queries": self._queries}]
        result = frame in self._injected and await self._evaluate(frame, page_scripts.CALL, call)
        self._injected.add(frame)
        return (result or await self._evaluate(frame, page_scripts.first_call(), call))[0]

    async def _evaluate(self, frame: Frame, script: str, argument: Any) -> Any:
        return await self.in_time(frame.evaluate(script, argument))

    async def in_time(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for something that needs the page. Raises FetchError at the deadline."""
        visit, at_least = self._visit, time.monotonic() + _LAST_LOOK_SECONDS
        running = asyncio.create_task(work)
        try:
            # The deadline moves while a request waits for its turn.
            while not running.done() and time.monotonic() < max(at_least, visit.deadline):
                await asyncio.wait([running], timeout=_LONGEST_POLL)
            if not running.done():
                raise errors.hung() if visit.document else failures.timed_out(visit.ask.timeout)
            return running.result()
        finally:
            running.cancel()

    async def _capture(self, frame: Frame, host: dict[str, Any], snapshot: Snapshot) -> Any:
        ask = self._visit.ask
        inner: list[dict[str, Any]] = []
        for child in frame.child_frames:
            try:
                inner += filter(None, [await self._part(frame, child, host, snapshot)])
            except Exception as error:
                if not errors.is_lost_frame(error):
                    raise
                if not child.is_detached():
                    snapshot.pending = f"the frame {display_url(child.url)} did not finish loading"
        # The HTML of a frame is kept from its parent's scripts, which may be of another origin.
        contents = [part.pop("html") for part in inner]
        made = await self._run(
            frame,
            "capture",
            frames=[part | {"number": number} for number, part in enumerate(inner)],
            token=self._token,
            url=ask.url,
            maxSize=ask.max_size,
            host=None if frame is self.main else host,
        )
        if made["html"] is None:
            raise failures.too_large(ask.max_size)
        for part in inner:
            made["amount"] += part["amount"]
            made["timers"] += part["timers"]
        if contents:
            place = rf"<!--{self._token} frame (\d+)-->"
            made["html"] = re.sub(place, lambda found: contents[int(found[1])], made["html"])
        return made

    async def _part(
        self, parent: Frame, frame: Frame, host: dict[str, Any], snapshot: Snapshot
    ) -> dict[str, Any] | None:
        """Capture a frame, if it is part of the page and has loaded."""
        visit, network = self._visit, self._visit.network
        call = network.call_of(frame)
        if frame.is_detached() or not self._may_belong(url := call.url if call else frame.url):
            return None
        element = await frame.frame_element()
        described = await self._run(parent, "describeFrame", element=element)
        url = call.url if call else described["address"]
        if described["isUnwanted"] or not self._may_belong(url):
            return None
        is_in_scope = not urls.is_web(url) or network.is_in_scope(url)
        if described["isLazy"] and not call and frame not in self._woken and is_in_scope:
            self._woken.add(frame)
            if url:
                await visit.take_turn()
            await self._run(parent, "wakeFrame", element=element)
            snapshot.pending = f"the frame {display_url(url)} did not load"
            return None
        if call and (call.fault or call.refusal):
            is_needed = described["isShown"] and page_scripts.may_miss_values(visit.ask.page)
            if fault := call.fault or (is_needed and call.refusal):
                snapshot.missed = snapshot.missed or call.describe(fault)
            return None
        if call and not call.ended:
            snapshot.pending = call.describe("got no answer in time")
            return None
        if not has_document(frame):
            return None
        earlier_parts = dict(snapshot.parts)
        made = await self._capture(frame, host, snapshot)
        if call and made["isLoading"]:
            snapshot.pending = call.describe("did not finish loading")
        if not is_in_scope:
            snapshot.parts = earlier_parts  # without the frames within this one
            if made.get("hasRows"):
                cause = f"the frame {display_url(url)} has rows, but is out of scope"
                remedy = "to `hosts`, or list it in fetch.browser.ignore"
                snapshot.missed = f"{cause}. Add {urlsplit(url).netloc} {remedy}"
            return None
        if "finds" not in made:
            return None
        snapshot.parts[frame] = element
        return {**made, "element": element, "url": display_url(url) if urls.is_web(url) else ""}

    def _may_belong(self, url: str) -> bool:
        network = self._visit.network
        return not urls.is_web(url) or (
            network.is_first_party(url) and not network.is_excluded(url)
        )


def has_document(frame: Frame) -> bool:
    """Return True if a script can run in a frame. In one that has yet to load, it would wait."""
    return bool(frame.url) and not frame.url.startswith("chrome-error:")
