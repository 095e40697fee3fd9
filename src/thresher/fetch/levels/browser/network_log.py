"""A page's own requests: which are under way, which failed, and the responses to keep."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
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

DATA_REQUESTS = ("xhr", "fetch")
_NOTES = 10
_FAILED = "failed"
_WITHHELD = "was not asked for, since it would get `fetch.cookies`"
_REMEDY = ". If the page is whole without it, list it in fetch.browser.ignore"


@dataclass
class NetworkCall:
    """A request for data, for a script or for the document of a frame."""

    url: str
    body: bytes | None = None
    is_wanted: bool = False  # the source reads its response
    is_required: bool = False  # the page is not whole without it
    follows_step: bool = False  # a click or a scroll came before it
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None
    status: int | None = None
    json_reply: Response | None = None
    fault: str | None = None
    refusal: str | None = None  # a bad answer that a healthy page may get
    frame: Frame | None = None  # whose document it is
    redirected_from: NetworkCall | None = None

    @property
    def first_url(self) -> str:
        """The URL that the page asked for, before any redirect."""
        return self.redirected_from.first_url if self.redirected_from else self.url

    @property
    def address(self) -> str:
        """Its URL without the query, which is the same each time that a poll is sent."""
        return display_url(self.url)

    @property
    def may_pass(self) -> bool:
        """Whether it lacks a good answer for a reason that another try could mend."""
        return not self.ended or self.fault == _FAILED or _is_transient(self.status or 0)

    def describe(self, what: str) -> str:
        """Say what happened to this request, and how to ignore it if the source may."""
        subject = f"the frame {display_url(self.url)}" if self.frame else display_url(self.url)
        return f"{subject} {what}{'' if self.is_wanted else _REMEDY}"


class NetworkLog:
    """The requests of one visit, as Playwright's events report them."""

    def __init__(self, ask: Ask, surroundings: Surroundings, guard_proxy: GuardProxy) -> None:
        self._ask, self._surroundings, self._guard_proxy = ask, surroundings, guard_proxy
        self._calls: dict[Request | str, NetworkCall] = {}
        self._disallowed: dict[str, FetchError | None] = {}
        self._kept: list[tuple[int, str, str]] = []
        self._kept_bytes = 0
        self._notes: list[str] = []
        self.step_began = 0.0  # of the latest click or scroll
        self.is_past_quiet = False  # the data that the page now asks for may be for anything
        self.unread: list[str] = []  # the URLs of responses to keep whose bodies are yet to come

    def reset(self) -> None:
        """Forget the requests of a document that is being replaced."""
        for gathered in (self._calls, self._kept, self._notes):
            gathered.clear()
        self._kept_bytes, self.step_began = 0, 0.0  # what the next one asks for is its own load

    @property
    def calls(self) -> list[NetworkCall]:
        """The requests for data and for scripts."""
        return [call for call in self._calls.values() if not call.frame]

    def call_of(self, frame: Frame) -> NetworkCall | None:
        """Return the latest request for a frame's document."""
        return next((call for call in reversed(self._calls.values()) if call.frame is frame), None)

    @property
    def latest_calls(self) -> list[NetworkCall]:
        """The requests since the latest click or scroll, or else since the load."""
        return [call for call in self.calls if call.began >= self.step_began]

    @property
    def responses(self) -> Pairs:
        """The URL and text of each response that the source reads, in the order asked."""
        return tuple((url, text) for _, url, text in sorted(self._kept))

    @property
    def notes(self) -> tuple[str, ...]:
        """A few sentences that may explain a page that is not complete."""
        waiting = (call for call in self.calls if not call.ended)
        late = [f"no answer yet from {display_url(call.url)}" for call in waiting]
        return tuple(dict.fromkeys([*self._notes, *late]))[:_NOTES]

    def is_wanted(self, url: str) -> bool:
        """Return True if a `response` of the source reads this URL."""
        return _matches(self._ask.page.responses if self._ask.page else (), url)

    def is_ignored(self, url: str) -> bool:
        """Return True if `fetch.browser.ignore` lists this URL, and nothing reads it."""
        ignored = self._surroundings.spec.fetch.browser.ignore
        return _matches(ignored, url) and not self.is_wanted(url)

    def is_first_party(self, url: str) -> bool:
        """Return True for a URL of the page's site, or of a host that the source names."""
        return _site(url) == _site(self._ask.url) or self._surroundings.names(url)

    def is_own_data(self, url: str, resource: str) -> bool:
        """Return True for a first-party request for data that the source does not ignore."""
        return resource in DATA_REQUESTS and self.is_first_party(url) and not self.is_ignored(url)

    def is_in_scope(self, url: str) -> bool:
        """Return True for a URL of the page's origin, or of a host that the source names."""
        return urls.origin_of(url) == urls.origin_of(self._ask.url) or self._surroundings.names(url)

    def is_excluded(self, url: str) -> bool:
        """Return True if the source ignores or denies the frame at this URL."""
        return self.is_ignored(url) or _matches(self._surroundings.spec.deny, url)

    def keep_response(self, order: int, url: str, text: str, size: int) -> None:
        """Keep a response for the capture. Raises FetchError if they pass `max_size`."""
        self._kept_bytes += size
        if self._kept_bytes > self._ask.max_size:
            raise failures.too_large(self._ask.max_size)
        self._kept.append((order, url, text))

    @property
    def kept(self) -> set[int]:
        """The places of the responses that have been kept so far."""
        return {order for order, _, _ in self._kept}

    def drop_replaced(self, earlier: set[int]) -> None:
        """Drop those of the `earlier` responses for whose pattern a later one has come."""
        later = [url for order, url, _ in self._kept if order not in earlier]
        patterns = self._ask.page.responses if self._ask.page else ()
        renewed = [each for each in patterns if any(_matches([each], url) for url in later)]
        self._kept = [
            kept for kept in self._kept if not (kept[0] in earlier and _matches(renewed, kept[1]))
        ]

    def disallow(self, url: str, unread: FetchError | None = None) -> None:
        """Record that robots.txt forbids a request, or with `unread` that it is unreadable."""
        self._disallowed[url] = unread
        if not unread:
            self.note(f"robots.txt disallows {display_url(url)}")

    def withhold(self, url: str) -> None:
        """Record a request that was not sent, since it would have had the source's cookies."""
        if not self.is_ignored(url):
            call = NetworkCall(url, is_required=True, ended=time.monotonic(), fault=_WITHHELD)
            self._calls[url] = call

    def note(self, note: str, *, first: bool = False) -> None:
        """Add to `notes`, of which only the first few are kept."""
        if note not in self._notes:
            self._notes.insert(0 if first else _NOTES, note)
            del self._notes[_NOTES:]

    def on_request(self, request: Request) -> None:
        """Start to track a request, if it is for data, a script or a frame."""
        url, resource = request.url, request.resource_type
        if not url.startswith("http"):
            return
        if resource == "document" and request.frame.parent_frame:
            self._calls[request] = NetworkCall(url, frame=request.frame)
        elif resource in (*DATA_REQUESTS, "script") and not self.is_ignored(url):
            call = NetworkCall(url, request.post_data_buffer)
            call.is_wanted = resource in DATA_REQUESTS and self.is_wanted(url)
            call.follows_step = self.step_began > 0 and not self.is_past_quiet
            is_late = self.is_past_quiet and resource in DATA_REQUESTS
            call.is_required = call.is_wanted or (self.is_first_party(url) and not is_late)
            if request.redirected_from and (earlier := self._calls.get(request.redirected_from)):
                call.redirected_from = earlier
                call.is_required |= earlier.is_required  # it may lead off the site, as to a CDN
            self._calls[request] = call

    def on_response(self, response: Response) -> None:
        """Record a response's status."""
        request, status = response.request, response.status
        if not (call := self._calls.get(request)):
            return
        call.status = status
        if "json" in response.headers.get("content-type", ""):
            call.json_reply = response
        if status >= 400:
            self._fail(request, f"answered HTTP {status}", is_refusal=not _is_transient(status))
            if call.is_required:
                self.note(f"{display_url(call.url)} answered HTTP {status}")
        elif "event-stream" in response.headers.get("content-type", "") and not call.is_wanted:
            self.on_finished(request)

    def on_failed(self, request: Request) -> None:
        """Record why a request failed."""
        refusal, error = self._guard_proxy.failure(request.url), request.failure or ""
        if unread := self._disallowed.get(request.url):
            self._fail(request, f"has a robots.txt that cannot be read ({unread.reason})")
        elif request.url in self._disallowed:
            self._fail(request, "is disallowed by robots.txt", is_refusal=True)
        elif request.url in self._calls:  # only a withheld call is kept by its URL
            self._fail(request, _WITHHELD)
        elif refusal and refusal.kind is FailureKind.PRIVATE_ADDRESS:
            self.note(f"the address guard refused {display_url(request.url)}")
            self._fail(request, "was refused by the address guard")
        elif errors.is_network_failure(error):
            self._fail(request, _FAILED)
            if (call := self._calls.get(request)) and call.is_required:
                self.note(f"{display_url(call.url)} failed")
        self.on_finished(request)

    def on_finished(self, request: Request) -> None:
        """Record that a request has ended."""
        if call := self._calls.get(request):
            call.ended = call.ended or time.monotonic()

    def _fail(self, request: Request, fault: str, *, is_refusal: bool = False) -> None:
        if (call := self._calls.get(request)) and not call.ended:
            call.ended = time.monotonic()
            # A healthy page is refused as it loads: a guest's basket, a script that was removed.
            if not is_refusal or call.is_wanted or call.follows_step:
                call.fault = fault
            else:
                call.refusal = fault


def display_url(url: str) -> str:
    """Return a URL for a message, without its credentials or query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:200]


def _is_transient(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _matches(patterns: Iterable[str], url: str) -> bool:
    try:
        return any(url_matches(pattern, url) for pattern in patterns)
    except TimeoutError:
        reason = f"a regular expression took over {limits.REGEX_SECONDS:g} s. Simplify it"
        raise FetchError(reason, may_pass=False) from None


def _site(url: str) -> str:
    return urls.site_of(urlsplit(url).hostname or "")
