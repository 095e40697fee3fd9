"""A page's own requests: which are under way, which failed, and the responses to keep."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Ask, Surroundings
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.model import limits, urls
from thresher.model.reasons import FailureKind
from thresher.model.request import Pairs
from thresher.source.source import url_matches

if TYPE_CHECKING:
    from playwright.async_api import Frame, Request, Response

DATA = ("xhr", "fetch")
_NOTES = 10
_WITHHELD = "was not asked for, since it would get `fetch.cookies`"
_REMEDY = ". If the page is whole without it, list it in fetch.browser.ignore"


@dataclass
class Call:
    """A request for data, for a script or for the document of a frame."""

    url: str
    body: bytes | None
    is_wanted: bool  # the source reads its response
    counts: bool  # the page is not whole without it
    is_of_a_step: bool
    began: float
    ended: float | None = None
    fault: str | None = None
    refusal: str | None = None  # a bad answer that a healthy page may get
    frame: Frame | None = None  # whose document it is
    led_by: Call | None = None  # which redirected to it

    @property
    def first_url(self) -> str:
        return self.led_by.first_url if self.led_by else self.url

    def blamed(self, what: str) -> str:
        return f"{shown(self.url)} {what}{'' if self.is_wanted else _REMEDY}"


class Traffic:
    def __init__(self, ask: Ask, surroundings: Surroundings, guard_proxy: GuardProxy) -> None:
        self._ask, self._surroundings, self._guard_proxy = ask, surroundings, guard_proxy
        self._calls: dict[Request | str, Call] = {}
        self._disallowed: dict[str, FetchError | None] = {}
        self._kept: list[tuple[int, str, str]] = []
        self._kept_bytes = 0
        self._notes: list[str] = []
        self.step_began = 0.0  # of the latest click or scroll
        self.is_past_quiet = False  # the data that the page now asks for may be for anything
        self.unread: list[str] = []  # the URLs of responses to keep whose bodies are yet to come

    def start_over(self) -> None:
        for gathered in (self._calls, self._kept, self._notes):
            gathered.clear()
        self._kept_bytes = 0

    @property
    def calls(self) -> list[Call]:
        """Those for data and for scripts."""
        return [call for call in self._calls.values() if not call.frame]

    def call_of(self, frame: Frame) -> Call | None:
        """The latest request for its document."""
        return next((call for call in reversed(self._calls.values()) if call.frame is frame), None)

    @property
    def latest_calls(self) -> list[Call]:
        """Those of the latest step, or else of the load."""
        return [call for call in self.calls if call.began >= self.step_began]

    @property
    def responses(self) -> Pairs:
        return tuple((url, text) for _, url, text in sorted(self._kept))

    @property
    def notes(self) -> tuple[str, ...]:
        late = [f"no answer yet from {shown(one.url)}" for one in self.calls if not one.ended]
        return tuple(dict.fromkeys([*self._notes, *late]))[:_NOTES]

    def is_wanted(self, url: str) -> bool:
        return _matches(self._ask.page.responses if self._ask.page else (), url)

    def is_ignored(self, url: str) -> bool:
        ignored = self._surroundings.spec.fetch.browser.ignore
        return _matches(ignored, url) and not self.is_wanted(url)

    def is_the_sites(self, url: str) -> bool:
        return _site(url) == _site(self._ask.url) or self._surroundings.names(url)

    def is_in_scope(self, url: str) -> bool:
        return urls.origin_of(url) == urls.origin_of(self._ask.url) or self._surroundings.names(url)

    def is_left_out(self, url: str) -> bool:
        """Whether the source does not want a frame."""
        return self.is_ignored(url) or _matches(self._surroundings.spec.deny, url)

    def keep(self, order: int, url: str, text: str, size: int) -> None:
        self._kept_bytes += size
        if self._kept_bytes > self._ask.max_size:
            raise failures.too_large(self._ask.max_size)
        self._kept.append((order, url, text))

    def disallow(self, url: str, unread: FetchError | None = None) -> None:
        """By robots.txt, or because that could not be read."""
        self._disallowed[url] = unread
        if not unread:
            self.note(f"robots.txt disallows {shown(url)}")

    def withhold(self, url: str) -> None:
        """A request was not sent, since it would have had the source's cookies."""
        if not self.is_ignored(url):
            now = time.monotonic()
            self._calls[url] = Call(url, None, False, True, False, now, now, _WITHHELD)

    def note(self, note: str, *, first: bool = False) -> None:
        if note not in self._notes:
            self._notes.insert(0 if first else _NOTES, note)
            del self._notes[_NOTES:]

    def began(self, request: Request) -> None:
        url, resource = request.url, request.resource_type
        if resource == "document" and request.frame.parent_frame and url.startswith("http"):
            call = Call(url, None, False, False, False, time.monotonic(), frame=request.frame)
            self._calls[request] = call
        elif resource in (*DATA, "script") and url.startswith("http") and not self.is_ignored(url):
            is_wanted = resource in DATA and self.is_wanted(url)
            # A redirect may lead off the site, as to a CDN.
            led_by = self._calls.get(request.redirected_from) if request.redirected_from else None
            is_needed = self.is_the_sites(url) and not (self.is_past_quiet and resource in DATA)
            counts = is_wanted or is_needed or bool(led_by and led_by.counts)
            self._calls[request] = Call(
                url,
                request.post_data_buffer,
                is_wanted,
                counts,
                self.step_began > 0 and not self.is_past_quiet,
                time.monotonic(),
                led_by=led_by,
            )

    def answered(self, response: Response) -> None:
        request, status = response.request, response.status
        if not (call := self._calls.get(request)):
            return
        if status >= 400:
            is_refusal = status < 500 and status not in (408, 429)
            self._fail(request, f"answered HTTP {status}", is_refusal=is_refusal)
            if call.counts:
                self.note(f"{shown(call.url)} answered HTTP {status}")
        elif "event-stream" in response.headers.get("content-type", "") and not call.is_wanted:
            self.finished(request)

    def failed(self, request: Request) -> None:
        refusal, error = self._guard_proxy.failure(request.url), request.failure or ""
        if unread := self._disallowed.get(request.url):
            self._fail(request, f"has a robots.txt that cannot be read ({unread.reason})")
        elif request.url in self._disallowed:
            self._fail(request, "is disallowed by robots.txt", is_refusal=True)
        elif request.url in self._calls:  # only a withheld one is kept by its URL
            self._fail(request, _WITHHELD)
        elif refusal and refusal.kind is FailureKind.PRIVATE_ADDRESS:
            self.note(f"the address guard refused {shown(request.url)}")
            self._fail(request, "was refused by the address guard")
        elif errors.is_of_the_network(error):
            self._fail(request, "failed")
            if (call := self._calls.get(request)) and call.counts:
                self.note(f"{shown(call.url)} failed")
        self.finished(request)

    def finished(self, request: Request) -> None:
        if call := self._calls.get(request):
            call.ended = call.ended or time.monotonic()

    def _fail(self, request: Request, fault: str, *, is_refusal: bool = False) -> None:
        if (call := self._calls.get(request)) and not call.ended:
            call.ended = time.monotonic()
            # A healthy page is refused as it loads: a guest's basket, a script that was removed.
            if not is_refusal or call.is_wanted or call.is_of_a_step:
                call.fault = fault
            else:
                call.refusal = fault


def shown(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:200]


def _matches(patterns: Iterable[str], url: str) -> bool:
    try:
        return any(url_matches(pattern, url) for pattern in patterns)
    except TimeoutError:
        reason = f"a regular expression took over {limits.REGEX_SECONDS:g} s. Simplify it"
        raise FetchError(reason, may_pass=False) from None


def _site(url: str) -> str:
    return urls.site_of(urlsplit(url).hostname or "")
