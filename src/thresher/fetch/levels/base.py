"""The interface of a level. A level only fetches: robots.txt, pace and budgets are not its work."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

from multidict import CIMultiDict

from thresher.fetch.levels.script import BrowserLogin, Script
from thresher.fetch.tls import TlsClient
from thresher.model.request import Pairs
from thresher.source.spec import PageKind, Spec


async def _at_once() -> None:
    pass


async def _always(url: str) -> bool:
    return True


@dataclass(frozen=True)
class Surroundings:
    """The settings that a level is made with, which hold for all of a source's pages."""

    spec: Spec
    proxy: str | None = field(default=None, repr=False)  # `fetch.proxy`, with its password
    # Whether the source names a URL's host, which may then have a private address.
    trusts: Callable[[str], bool] = lambda url: False
    # The source's own headers for a URL. Credentials are among them only for its own hosts.
    headers_for: Callable[[str], Pairs] = lambda url: ()
    # Whether the source's credentials may go to a URL.
    owns: Callable[[str], bool] = field(default=lambda url: False, kw_only=True)
    # Whether the source names a URL's host, also by a pattern such as *.example.com.
    names: Callable[[str], bool] = lambda url: False
    # Whether the robots.txt of a URL's own origin allows it. Raises FetchError if that is unknown.
    robots_allow: Callable[[str], Awaitable[bool]] = _always
    _tls: TlsClient | None = field(default=None, repr=False)

    @cached_property
    def tls(self) -> TlsClient:
        """The source's authorities and client certificate, for thresher's own levels."""
        return self._tls or TlsClient(trusts=self.trusts, proxy=self.proxy)


@dataclass(frozen=True)
class Cookie:
    """A cookie with its attributes."""

    name: str
    value: str = field(repr=False)
    domain: str  # with a dot in front if it goes to subdomains too
    path: str = "/"
    secure: bool = False
    http_only: bool = False
    same_site: str = ""
    expires: float | None = None  # a time in the past deletes it


@dataclass(frozen=True)
class Ask:
    """A request to a level. A paid one gets no credential, unless the source shares them."""

    url: str = field(repr=False)
    method: str = "GET"
    headers: Pairs = field(default=(), repr=False)  # to go on top of the level's own
    cookies: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)
    timeout: float = 30
    max_size: int = 20_000_000
    page: PageKind | None = None  # for its `wait_for`, `scroll`, `click` and `responses`
    credits: int = 0  # reserved for this call, which must not cost more
    # To be called as the request leaves, if the level `reports_sending`.
    on_sent: Callable[[], None] = lambda: None
    # Waits for the host's pace, before a click or a scroll that may send a further request.
    take_turn: Callable[[], Awaitable[None]] = _at_once
    # Whether robots.txt allows a URL that the page asks for.
    allows: Callable[[str], bool] = lambda url: True
    # Whether the page as it now stands is worth no more waiting.
    is_ready: Callable[["Answer"], bool] = lambda answer: True
    # For a level that `keeps_cookies`: the run's cookies as they now are, and where changes go.
    jar: Callable[[], Sequence[Cookie]] = tuple
    keep_cookies: Callable[[Sequence[Cookie]], None] = lambda changed: None
    cut_at: int | None = None  # no more of the body is needed than this, as for robots.txt
    encoding: str | None = None  # `fetch.encoding`, for a level that decodes the page itself
    script: Script | None = field(default=None, repr=False)  # the page's `steps`, or a login's


def target_headers(ask: Ask) -> dict[str, str]:
    """Return the headers to send to the site, with the cookies, and each name once."""
    joined: CIMultiDict[str] = CIMultiDict()
    cookies = [("Cookie", f"{name}={value}") for name, value in ask.cookies.items()]
    for name, value in (*ask.headers, *cookies):
        separator = "; " if name.lower() == "cookie" else ", "
        joined[name] = joined[name] + separator + value if name in joined else value
    return {str(name): value for name, value in joined.items()}


@dataclass(frozen=True)
class Answer:
    """A level's result: the site's response, whatever its status."""

    status: int
    headers: Pairs = field(default=(), repr=False)
    body: bytes = field(default=b"", repr=False)  # with any Content-Encoding undone
    url: str | None = None  # where it ended, if redirects were followed
    credits: int | None = None  # None where the reply does not say: the reservation stands
    # Pairs of a URL and the JSON text that the page got from it, for `response`.
    responses: Pairs = field(default=(), repr=False)
    unfinished: str | None = None  # why the page has more rows than it shows
    notes: tuple[str, ...] = ()  # what may explain a page that is not whole
    login: BrowserLogin | None = field(default=None, repr=False)  # after a login's steps


class LevelOff(Exception):
    """The level is of no use in this run, as with no browser or a wrong key. Name the remedy."""


class QuotaSpent(Exception):
    """The provider's account has no credits left."""


class Throttled(Exception):
    """The provider, not the site, asks for fewer calls. Nothing was charged."""

    def __init__(self, wait: float | None = None) -> None:
        super().__init__("the provider asks to slow down")
        self.wait = wait


class OverCeiling(Exception):
    """The page costs more than `Ask.credits`. Nothing was charged."""


class Level(ABC):
    """A way to fetch pages. Each session makes one, which is cheap and may raise LevelOff."""

    renders: ClassVar[bool] = False  # it runs the page's scripts
    interacts: ClassVar[bool] = False  # it honours `steps`, `scroll`, `click` and `response`
    reports_sending: ClassVar[bool] = False
    keeps_cookies: ClassVar[bool] = False  # by `Ask.jar` and `Ask.keep_cookies`, not by headers
    # A paid level sets both: its default cap for a day, and what to reserve for a call.
    daily_budget: ClassVar[int | None] = None
    most_credits: int = 0

    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings

    def can_send(self, ask: Ask) -> bool:
        """Return True if this level can make the request. If not, another level is tried."""
        return ask.method == "GET"

    def patience(self, ask: Ask) -> float | None:
        """Return the seconds after which `send` is cancelled, or None to keep its own time."""
        return ask.timeout

    def share_with(self, first: Self) -> None:  # noqa: B027 (most hold nothing costly)
        """Use what is costly of the same level that was made for the source's first proxy."""

    def use_login(self, login: BrowserLogin) -> None:  # noqa: B027 (most have no storage)
        """Start each page with the storage of a browser that has signed in."""

    @abstractmethod
    async def send(self, ask: Ask) -> Answer:
        """Fetch a page. Raise FetchError if the site gave no answer, or an error of this module."""

    async def close(self) -> None:  # noqa: B027 (most levels hold nothing)
        """Release what the level holds. It is called once, also after a cancelled `send`."""
