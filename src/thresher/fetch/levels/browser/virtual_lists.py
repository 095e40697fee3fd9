"""Reads virtual lists, which draw only the rows in sight, so that the capture has every row.

A sweep scrolls through such a list. A walk moves one that only the wheel or keys can move.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from thresher.fetch.levels.browser.completeness import (
    BUSY_SECONDS,
    MissingCheck,
    Unfinished,
    wait_until_complete,
)
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.visit import Visit

if TYPE_CHECKING:
    from playwright.async_api import Frame

MAX_SCREENS = 2_000
_ROOM_FOR_ROWS = 0.9  # of max_size
_TICK = 0.03


class VirtualLists:
    """The virtual lists of one page, and the limits on how far they are followed."""

    def __init__(
        self, frames: Frames, visit: Visit, missing: MissingCheck, *, scrolls: bool
    ) -> None:
        self._frames, self._visit, self._missing, self._scrolls = frames, visit, missing, scrolls
        self._screens = 0
        self._bytes: dict[Frame, int] = {}
        self._room = visit.ask.max_size * _ROOM_FOR_ROWS - len(
            frames.latest.html.encode(errors="replace")
        )
        self.growths = 0  # how often a list grew longer as it was scrolled
        self.has_swept = self.has_walked = False

    async def is_due(self, max_growths: int) -> bool:
        """Return True if any list has rows that a sweep has yet to see."""
        return bool(await self._due(max_growths))

    async def sweep(self, max_growths: int) -> None:
        """Scroll through every list, while it grows up to that often. Raises Unfinished."""
        for frame in await self._due(max_growths):
            async for move in self._moves(frame, "sweepLists", max_growths):
                self.has_swept |= move.get("isSwept", False)

    async def walk(self, max_growths: int) -> str | None:
        """Walk through every list. Return a reason if one states more rows than it gave."""
        shortfall = None
        for frame in self._frames.documents:
            last = await self._frames.call(frame, "findWalks", **self._arguments(max_growths)) or {}
            if last.get("hasWalks"):
                async for last in self._moves(frame, "walkLists", max_growths):
                    self.has_walked |= last["isSwept"]
            shortfall = shortfall or last.get("shortfall")
        return shortfall

    async def _due(self, max_growths: int) -> list[Frame]:
        frames, arguments = self._frames, self._arguments(max_growths)
        return [
            frame
            for frame in frames.documents
            if await frames.call(frame, "hasListsToSweep", **arguments)
        ]

    def _arguments(self, max_growths: int) -> dict[str, Any]:
        return {
            "scrolls": self._scrolls,
            "hasSteps": self.growths < max_growths,
            "readsPartOfList": self._visit.reads_part_of_list,
        }

    async def _moves(
        self, frame: Frame, script: str, max_growths: int
    ) -> AsyncIterator[dict[str, Any]]:
        frames, visit, network = self._frames, self._visit, self._visit.network
        await frames.reveal(frame)
        is_busy, answered = False, len(network.calls)
        while True:
            began = time.monotonic()
            visit.pace_next_request = True
            visit.reset_deadline()
            move = await frames.call(frame, script, isBusy=is_busy, **self._arguments(max_growths))
            if move is None:
                raise Unfinished("a frame went to another page as its list was scrolled")
            yield move
            if why := move.get("why") or self._limit(frame, move):
                raise Unfinished(why)
            self.growths += bool(move.get("grew"))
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
