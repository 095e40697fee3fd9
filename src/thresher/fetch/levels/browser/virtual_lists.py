"""Moves through the lists that draw only the rows in sight, so that the capture has them all."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from thresher.fetch.levels.browser.completeness import (
    BUSY_SECONDS,
    Lack,
    Unfinished,
    wait_until_whole,
)
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.visit import Visit

if TYPE_CHECKING:
    from playwright.async_api import Frame

MOST_SCREENS = 2_000
_ROOM_FOR_ROWS = 0.9  # of max_size
_TICK = 0.03


class Sweeper:
    def __init__(self, frames: Frames, visit: Visit, lack: Lack, *, scrolls: bool) -> None:
        self._frames, self._visit, self._lack, self._scrolls = frames, visit, lack, scrolls
        self._screens = 0
        self._bytes: dict[Frame, int] = {}
        self._room = visit.ask.max_size * _ROOM_FOR_ROWS - len(
            frames.latest.html.encode(errors="replace")
        )
        self.growths = 0  # how often a list grew longer as it was scrolled
        self.has_swept = self.has_walked = False

    async def is_due(self, most_growths: int) -> bool:
        return bool(await self._due(most_growths))

    async def sweep(self, most_growths: int) -> None:
        """Raises Unfinished. After that many growths, it takes in no more."""
        for frame in await self._due(most_growths):
            async for move in self._moves(frame, "sweepLists", most_growths):
                self.has_swept |= move.get("isSwept", False)

    async def walk(self, most_growths: int) -> str | None:
        """The same by the wheel or by keys. Says if a list then states more rows than it gave."""
        shortfall = None
        for frame in self._frames.documents:
            last = await self._frames.call(frame, "findWalks", **self._terms(most_growths)) or {}
            if last.get("hasWalks"):
                async for last in self._moves(frame, "walkLists", most_growths):
                    self.has_walked |= last["isSwept"]
            shortfall = shortfall or last.get("shortfall")
        return shortfall

    async def _due(self, most_growths: int) -> list[Frame]:
        frames, terms = self._frames, self._terms(most_growths)
        return [
            frame
            for frame in frames.documents
            if await frames.call(frame, "hasListsToSweep", **terms)
        ]

    def _terms(self, most_growths: int) -> dict[str, Any]:
        return {
            "scrolls": self._scrolls,
            "hasSteps": self.growths < most_growths,
            "readsAPart": self._visit.reads_a_part,
        }

    async def _moves(
        self, frame: Frame, script: str, most_growths: int
    ) -> AsyncIterator[dict[str, Any]]:
        frames, visit, traffic = self._frames, self._visit, self._visit.traffic
        await frames.reveal(frame)
        is_busy, answered = False, len(traffic.calls)
        while True:
            began = time.monotonic()
            visit.owes_a_turn = True
            visit.renew()
            move = await frames.call(frame, script, isBusy=is_busy, **self._terms(most_growths))
            if move is None:
                raise Unfinished("a frame went to another page as its list was scrolled")
            yield move
            if why := move.get("why") or self._limit(frame, move):
                raise Unfinished(why)
            self.growths += bool(move.get("grew"))
            if move["state"] == "done":
                return
            if move["state"] == "scrolled":
                traffic.step_began = began
            else:
                await asyncio.sleep(_TICK)
            await frames.call(frames.main, "paint")
            await self._lack()
            if is_busy := any(call.counts for call in traffic.calls[answered:]):
                why = await wait_until_whole(visit, self._lack)
                # Until an input is known to bring rows, its requests may be for anything else.
                if why and not move.get("isOnTrial"):
                    raise Unfinished(why)
                if why and time.monotonic() >= visit.deadline:
                    return
            elif time.monotonic() - traffic.step_began < BUSY_SECONDS:
                is_busy = any(not call.ended for call in traffic.latest_calls)
            answered = len(traffic.calls)

    def _limit(self, frame: Frame, move: dict[str, Any]) -> str | None:
        self._screens += move["state"] == "scrolled"
        self._bytes[frame] = move.get("bytes", self._bytes.get(frame, 0))
        if self._screens > MOST_SCREENS:
            return f"a list goes on after {MOST_SCREENS:,} screens. Read it with `response`"
        if sum(self._bytes.values()) > self._room:
            return "the rows of a list do not fit in max_size. Raise it"
        return None
