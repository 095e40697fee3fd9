"""Which frames are part of a page, and the page as one HTML document with them in it."""

from __future__ import annotations

import re
import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from thresher.fetch import failures
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.network_log import Call, shown
from thresher.fetch.levels.browser.page_scripts import Scripts, may_miss_values
from thresher.fetch.levels.browser.visit import Visit
from thresher.model import urls

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle, Frame, Page

Timer = tuple[str, float]  # its name, and the seconds until it is due


@dataclass
class Reading:
    html: str = ""
    awaited: str | None = None  # which frame is yet to come
    missed: str | None = None  # which frame will not
    parts: dict[Frame, ElementHandle] = field(default_factory=dict)  # with the element of each
    amount: float = 0  # of what the source reads
    timers: list[Timer] = field(default_factory=list)


class Frames:
    def __init__(self, page: Page, visit: Visit, scripts: Scripts) -> None:
        self.main, self._visit, self._scripts = page.main_frame, visit, scripts
        self._woken: set[Frame] = set()
        self._token = secrets.token_hex(8)
        self.latest = Reading()

    @property
    def documents(self) -> list[Frame]:
        """The page, and the frames that were part of it at the latest reading."""
        return [self.main, *self.latest.parts]

    async def read(self) -> Reading:
        """Raises FetchError if the page is too large."""
        reading = Reading()
        host = await self._scripts.call(self.main, "describePage") if self.main.child_frames else {}
        made = await self._capture(self.main, host, reading)
        reading.html, reading.amount, reading.timers = made["html"], made["amount"], made["timers"]
        self.latest = reading
        return reading

    async def call(self, frame: Frame, name: str, **terms: Any) -> Any:
        """None if it is a frame that has just gone, or moved to another document."""
        try:
            return await self._scripts.call(frame, name, **terms)
        except Exception as error:
            if frame is self.main or not errors.is_of_a_lost_frame(error):
                raise
        return None

    async def reveal(self, frame: Frame) -> None:
        """A browser does not draw a frame of another origin that is out of sight."""
        if (parent := frame.parent_frame) and (element := self.latest.parts.get(frame)):
            await self.call(parent, "reveal", element=element)

    async def _capture(self, frame: Frame, host: dict[str, Any], reading: Reading) -> Any:
        ask = self._visit.ask
        inner: list[dict[str, Any]] = []
        for child in frame.child_frames:
            try:
                inner += filter(None, [await self._part(frame, child, host, reading)])
            except Exception as error:
                if not errors.is_of_a_lost_frame(error):
                    raise
                if not child.is_detached():
                    reading.awaited = f"the frame {shown(child.url)} did not finish loading"
        # The HTML of a frame is kept from its parent's scripts, which may be of another origin.
        contents = [part.pop("html") for part in inner]
        made = await self._scripts.call(
            frame,
            "capture",
            frames=[part | {"number": number} for number, part in enumerate(inner)],
            token=self._token,
            url=ask.url,
            most=ask.max_size,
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
        self, parent: Frame, frame: Frame, host: dict[str, Any], reading: Reading
    ) -> dict[str, Any] | None:
        """The capture of a frame, if it is part of the page and has come."""
        visit, traffic = self._visit, self._visit.traffic
        call = traffic.call_of(frame)
        if frame.is_detached() or not self._may_be_a_part(url := call.url if call else frame.url):
            return None
        element = await frame.frame_element()
        described = await self._scripts.call(parent, "describeFrame", element=element)
        url = call.url if call else described["address"]
        if described["isUnwanted"] or not self._may_be_a_part(url):
            return None
        is_in_scope = not urls.is_web(url) or traffic.is_in_scope(url)
        if described["isLazy"] and not call and frame not in self._woken and is_in_scope:
            self._woken.add(frame)
            if url:
                await visit.take_turn()
            await self._scripts.call(parent, "wakeFrame", element=element)
            reading.awaited = f"the frame {shown(url)} did not load"
            return None
        if call and (call.fault or call.refusal):
            is_needed = described["isShown"] and may_miss_values(visit.ask.page)
            if fault := call.fault or (is_needed and call.refusal):
                reading.missed = reading.missed or _blame(call, fault)
            return None
        if call and not call.ended:
            reading.awaited = _blame(call, "got no answer in time")
            return None
        if not frame.url or frame.url.startswith("chrome-error:"):  # it has no document
            return None
        parts = set(reading.parts)
        made = await self._capture(frame, host, reading)
        if call and made["isLoading"]:
            reading.awaited = _blame(call, "did not finish loading")
        if not is_in_scope:
            reading.parts = {part: reading.parts[part] for part in reading.parts if part in parts}
            if made.get("hasRows"):
                remedy = (
                    f"Add {urlsplit(url).netloc} to `hosts`, or list it in fetch.browser.ignore"
                )
                reading.missed = f"the frame {shown(url)} has rows, but is out of scope. {remedy}"
            return None
        if "finds" not in made:
            return None
        reading.parts[frame] = element
        return {**made, "element": element, "url": shown(url) if urls.is_web(url) else ""}

    def _may_be_a_part(self, url: str) -> bool:
        traffic = self._visit.traffic
        return not urls.is_web(url) or (traffic.is_the_sites(url) and not traffic.is_left_out(url))


def _blame(call: Call, fault: str) -> str:
    return f"the frame {call.blamed(fault)}"
