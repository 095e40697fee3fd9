"""What the paid levels share: their settings, a call to the API, and keeping the key secret."""

import asyncio
import json
import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote, quote_plus

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from thresher.fetch import failures
from thresher.fetch.connector import Connector, send_once
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Ask, Level, LevelOff, OverCeiling, Surroundings
from thresher.fetch.responses import read_body, single_line
from thresher.model import compression
from thresher.model.capture import Response
from thresher.model.errors import error_chain
from thresher.model.jsontext import storable
from thresher.model.reasons import FailureKind
from thresher.model.request import Pairs
from thresher.model.secrets import Secrets
from thresher.settings import level_variable, settings

_T = TypeVar("_T")
_ORIGIN = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_QUERY = re.compile(r"(\?|%3F)\S+", re.IGNORECASE)
_CODE = re.compile(r"[A-Z_:]{1,80}")
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, ValueError)
_CONNECT_SECONDS = 30
_ENVELOPE_BYTES = 5_000_000


class Provider(Level):
    """A paid level, which has a provider's API fetch the page."""

    renders = True
    name: ClassVar[str]
    default_origin: ClassVar[str]
    can_be_self_hosted: ClassVar[bool] = False
    # Seconds past the provider's own deadline. A call that is given up on is paid for all the same.
    grace: ClassVar[float]

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._key_name, url_name = (level_variable(self.name, x) for x in ("KEY", "URL"))
        self._key = settings.level_key(self.name)
        origin = settings.level_url(self.name)
        if not self._key and not (origin and self.can_be_self_hosted):
            raise LevelOff(f"{self.name} has no key. Set {self._key_name}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise LevelOff(f"{self._key_name} holds a character that no key has. Set it again.")
        try:
            self._origin = _as_origin(origin.removesuffix("/") if origin else self.default_origin)
        except ValueError:
            raise LevelOff(
                f"{url_name} must be a scheme and a host with no path, "
                f"such as {self.default_origin}. Correct it or unset it."
            ) from None
        self._secrets = Secrets({self._key_name: self._key})
        self._session: aiohttp.ClientSession | None = None

    async def send(self, ask: Ask) -> Answer:
        if ask.credits < 1:  # a provider might read a ceiling of 0 as none
            raise OverCeiling
        try:
            answer = await self._scrape(ask)
        except FetchError as error:
            kind = FailureKind.BLOCKED if error.blocked else FailureKind.OTHER
            failure = error.restated(f"{self.name}: {self._scrub(error.reason, ask)}", kind)
            failure.chain = tuple(self._scrub(link, ask) for link in error.chain if link)
            raise failure from None
        return replace(
            answer,
            headers=tuple((self._line(name), self._line(value)) for name, value in answer.headers),
            body=self._secrets.mask_bytes(answer.body),
            url=self._line(answer.url) if answer.url else None,
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    @abstractmethod
    async def _scrape(self, ask: Ask) -> Answer:
        """Fetch a page as `send` does. What it returns or raises may still hold the key."""

    def _billed(self, headers: Mapping[str, str]) -> int | None:
        """Return what a call cost, if its headers say."""
        return None

    @abstractmethod
    def _working_seconds(self, ask: Ask) -> float:
        """Return how long the provider may work on the page before it answers."""

    def _seconds(self, ask: Ask) -> float:
        return self._working_seconds(ask) + self.grace

    async def _call(
        self, ask: Ask, method: str, url: URL, headers: Pairs = (), body: bytes = b""
    ) -> Response:
        cap = 3 * ask.max_size + _ENVELOPE_BYTES  # escapes and base64 make a page longer
        credits = None
        try:
            async with (
                asyncio.timeout(self._seconds(ask)),
                self._open().request(
                    method, url, headers=headers, data=body or None, allow_redirects=False
                ) as reply,
            ):
                credits, coding = self._billed(reply.headers), reply.headers.get("Content-Encoding")
                _, content = await read_body(reply.content.iter_any(), coding, cap)
        except failures.CLIENT_ERRORS as error:
            credits = 0 if isinstance(error, _NEVER_SENT) else credits
            raise self._failure(error, ask, credits) from None
        return Response("", reply.status, tuple(reply.headers.items()), content, time.time())

    def _open(self) -> aiohttp.ClientSession:
        self._session = self._session or aiohttp.ClientSession(
            # On a kept connection that has gone stale, nobody could tell whether a call was billed.
            connector=Connector(limit=0, force_close=True),
            headers={"Accept": "application/json", "Accept-Encoding": compression.ACCEPTED},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            auto_decompress=False,
            middlewares=(send_once,),
        )
        return self._session

    def _failure(self, error: Exception, ask: Ask, credits: int | None) -> FetchError:
        failure = failures.from_exception(error, self._seconds(ask), ask.max_size)
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            failure = FetchError.of(FailureKind.NO_CONNECTION)
        # The others quote a piece of the reply, which may be half of the key.
        chain = error_chain(error) if isinstance(error, _NEVER_SENT) else [type(error).__name__]
        failure.chain, failure.credits = tuple(chain), credits
        return failure

    def _within_size(self, body: bytes, ask: Ask, credits: int | None) -> bytes:
        if len(body) > ask.max_size:
            raise self._failure(compression.TooLarge(), ask, credits)
        return body

    def _key_refused(self, status: int) -> LevelOff:
        return LevelOff(f"{self.name} refused the key (HTTP {status}). Check {self._key_name}.")

    def _line(self, text: str) -> str:
        return single_line(storable(self._secrets.mask(text)))

    def _scrub(self, text: str, ask: Ask) -> str:
        """Take the key, and the queries of URLs, out of a provider's message."""
        text = _QUERY.sub("", self._line(text))
        if len(query := ask.url.partition("?")[2]) > 3:
            for spelling in (query, quote(query, safe=""), quote_plus(query)):
                text = text.replace(spelling, "…")
        return text[:1000]


def _as_origin(text: str) -> URL:
    if not _ORIGIN.fullmatch(text):
        raise ValueError("not an origin")
    return URL(text)


def json_of(reply: Response) -> dict[str, Any] | None:
    """Return a reply's body as a JSON object, or None if it is not one."""
    try:
        return pick(dict, json.loads(reply.body))
    except (ValueError, RecursionError):
        return None


def pick(kind: type[_T], data: Any, *path: str) -> _T | None:
    """Return the value at this path, or the first of a list there, if it is of this type."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    value = data[0] if path and isinstance(data, list) and data else data
    return value if type(value) is kind else None


def pick_int(data: Any, *path: str) -> int | None:
    """Return the whole number at this path, whether it is written as a number or as text."""
    written = (pick(kind, data, *path) for kind in (int, float, str))
    text = str(next((value for value in written if value is not None), ""))
    found = re.fullmatch(r"\s*([0-9]{1,9})(\.0*)?\s*", text)
    return int(found[1]) if found else None


def first_error_code(*candidates: str | None) -> str | None:
    """Return the first text that is plainly a code. Other text would keep reasons apart."""
    return next((text for text in candidates if text and _CODE.fullmatch(text)), None)


def as_utf8(headers: Iterable[tuple[str, str]]) -> Pairs:
    """Set the charset to UTF-8, since the provider has decoded the page."""
    named = CIMultiDict(headers)
    media_type = named.get("Content-Type", "").partition(";")[0].strip() or "text/plain"
    named["Content-Type"] = f"{media_type}; charset=utf-8"
    return tuple((str(name), value) for name, value in named.items())


def malformed(what: str, credits: int | None) -> FetchError:
    """Return the error for a provider's reply that makes no sense."""
    return FetchError(f"the reply {what}", may_pass=True, credits=credits)
