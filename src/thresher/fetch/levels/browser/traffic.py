"""A page's own requests: which are under way, which failed, and the responses to keep."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from thresher.fetch.failures import PRIVATE_ADDRESS, FetchError
from thresher.fetch.gate import Gate
from thresher.fetch.levels.base import Ask
from thresher.fetch.levels.browser import reasons
from thresher.model import limits
from thresher.model.request import Pairs
from thresher.source.source import url_matches

if TYPE_CHECKING:
    from playwright.async_api import Request, Response

DATA = ("xhr", "fetch")
BUSY_SECONDS = 5.0  # the longest wait for quiet, since some pages poll for ever
TICK = 0.05
_NOTES = 10


class Failure(NamedTuple):
    at: float
    reason: str


class Traffic:
    def __init__(self, ask: Ask, gate: Gate) -> None:
        self._ask, self._gate = ask, gate
        self._patterns = ask.page.responses if ask.page else []
        self._pending: dict[Request, float] = {}  # since when
        self._failures: dict[tuple[str, bytes | None], Failure] = {}
        self._disallowed: set[str] = set()
        self._kept: list[tuple[int, str, str]] = []
        self._kept_bytes = 0
        self._notes: dict[str, None] = {}
        self._last_change = 0.0
        self.unread = 0  # responses to keep whose bodies are yet to come

    def start_over(self) -> None:
        for gathered in (self._pending, self._failures, self._kept, self._notes):
            gathered.clear()
        self._kept_bytes = 0

    @property
    def responses(self) -> Pairs:
        return tuple((url, text) for _, url, text in sorted(self._kept))

    @property
    def notes(self) -> tuple[str, ...]:
        late = [f"no answer yet from {_shown(one.url)}" for one in self._pending]
        return tuple(dict.fromkeys([*self._notes, *late]))[:_NOTES]

    @property
    def owes_a_response(self) -> bool:
        waited_for = [one.url for one in self._pending if one.resource_type in DATA]
        return self.unread > 0 or any(map(self.is_wanted, waited_for))

    def is_wanted(self, url: str) -> bool:
        try:
            return any(url_matches(pattern, url) for pattern in self._patterns)
        except TimeoutError:
            reason = f"a regular expression took over {limits.REGEX_SECONDS:g} s. Simplify it"
            raise FetchError(reason, may_pass=False) from None

    def keep(self, order: int, url: str, text: str, size: int) -> None:
        self._kept_bytes += size
        if self._kept_bytes > self._ask.max_size:
            raise reasons.too_large(self._ask.max_size)
        self._kept.append((order, url, text))

    def disallow(self, url: str) -> None:
        self._disallowed.add(url)
        self._note(f"robots.txt disallows {_shown(url)}")

    def began(self, request: Request) -> None:
        if request.resource_type in (*DATA, "script"):
            self._pending[request] = self._last_change = time.monotonic()

    def answered(self, response: Response) -> None:
        request = response.request
        if request not in self._pending:
            return
        if response.status >= 400:
            self._fail(request, f"answered HTTP {response.status}")
        else:  # the page may have tried again
            self._failures.pop((request.url, request.post_data_buffer), None)

    def failed(self, request: Request) -> None:
        refusal = self._gate.failure(request.url)
        if request.url in self._disallowed:
            self._fail(request, "is disallowed by robots.txt")
        elif refusal and refusal.reason == PRIVATE_ADDRESS:
            self._note(f"the address guard refused {_shown(request.url)}")
            self._fail(request, "was refused by the address guard")
        elif request in self._pending and "ABORTED" not in (request.failure or ""):
            self._fail(request, "failed")
        self.finished(request)

    def finished(self, request: Request) -> None:
        if self._pending.pop(request, None):
            self._last_change = time.monotonic()

    def failure(self, steps_began: float) -> str | None:
        """Of a request that the source reads, or that the site got for a click or a scroll."""
        for (url, _), (at, reason) in self._failures.items():
            if self.is_wanted(url) or (at >= steps_began and self._is_the_sites(url)):
                return f"a request for its rows {reason}"
        return None

    def long_polls(self) -> set[str]:
        return {_shown(request.url) for request in self._pending}

    def awaits_the_site(self, ignoring: set[str]) -> bool:
        data = [one.url for one in self._pending if one.resource_type in DATA]
        own = [url for url in data if self._is_the_sites(url) and _shown(url) not in ignoring]
        return bool(own) or self.owes_a_response

    def is_quiet(self, seconds: float, since: float, ignoring: set[str]) -> bool:
        if any(_shown(request.url) not in ignoring for request in self._pending):
            return False
        return time.monotonic() - max(since, self._last_change) >= seconds

    async def settle(self, seconds: float, deadline: float) -> None:
        began = time.monotonic()
        while (now := time.monotonic()) < deadline:
            is_over = now > began + BUSY_SECONDS or self.is_quiet(seconds, began, set())
            if is_over and not self.owes_a_response:
                return
            await asyncio.sleep(TICK)

    def is_from_the_host(self, request: Request) -> bool:
        is_same = urlsplit(request.url).netloc == urlsplit(self._ask.url).netloc
        return is_same and request.resource_type in DATA

    def _is_the_sites(self, url: str) -> bool:
        return _site(url) == _site(self._ask.url)

    def _fail(self, request: Request, reason: str) -> None:
        if request in self._pending and request.resource_type in DATA:
            key = (request.url, request.post_data_buffer)
            self._failures.setdefault(key, Failure(self._pending[request], reason))
        if reason.startswith(("answered", "failed")) and self._is_the_sites(request.url):
            self._note(f"{_shown(request.url)} {reason}")

    def _note(self, note: str) -> None:
        if len(self._notes) < _NOTES:
            self._notes[note] = None


def _shown(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:200]


def _site(url: str) -> list[str]:
    """Roughly: api.example.com is part of www.example.com, and an address stands alone."""
    labels = (urlsplit(url).hostname or "").split(".")
    if labels[-1].isdigit():
        return labels
    is_like_co_uk = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in ("co", "com", "org")
    return labels[-3:] if is_like_co_uk else labels[-2:]
