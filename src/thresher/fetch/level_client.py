"""Holds a level to the rules of every fetch: the address guard, the size cap and secrecy."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.client import responses as PHRASES

from yarl import URL

from thresher.fetch import address_guard, failures
from thresher.fetch.client import WHOLE_BODY, BodyOptions, OnSent
from thresher.fetch.cookies import Cookies
from thresher.fetch.failures import FetchError
from thresher.fetch.levels import base
from thresher.fetch.levels.base import Answer, Ask, Level
from thresher.fetch.request_builder import RequestBuilder, archived_body
from thresher.fetch.responses import mark_spelled, mark_unframed, sanitize_for_archive, single_line
from thresher.model import capture, reasons, urls
from thresher.model.capture import Exchange, Response
from thresher.model.compression import TooLarge
from thresher.model.errors import error_chain
from thresher.model.jsontext import storable
from thresher.model.reasons import FailureKind
from thresher.model.request import Pairs, Request
from thresher.model.secrets import PLACEHOLDER, Secrets
from thresher.settings import level_variable, settings
from thresher.source.source import Source

_LEVEL_ERRORS = (base.LevelOff, base.QuotaSpent, base.Throttled, base.OverCeiling)
# A script's data can change while the document that loads it answers 304.
_VALIDATORS = ("etag", "last-modified")


class LevelClient:
    """Turns a request into a level's Ask, and its Answer into what may be archived."""

    def __init__(
        self, name: str, level: Level, source: Source, builder: RequestBuilder, cookies: Cookies
    ) -> None:
        self.name, self.level = name, level
        self.is_paid = level.daily_budget is not None
        self._source, self._settings = source, source.spec.fetch
        self._builder, self._cookies = builder, cookies
        self._gets_credentials = not self.is_paid or name in self._settings.share_credentials
        key = settings.level_key(name)
        self._key = {level_variable(name, "KEY"): key} if key else {}

    @property
    def is_plain(self) -> bool:
        """Whether it is one free request for one response, as with HTTP."""
        return not (self.is_paid or self.level.renders)

    def needs_credentials(self, request: Request) -> bool:
        """Return True if the page needs credentials that this level may not have."""
        source, builder = self._source, self._builder
        if self._gets_credentials or not source.scope.owns(request.url):
            return False
        signs_in = source.spec.login or source.spec.oauth2 or source.authorizations
        written = (request.url, archived_body(request))
        return bool(signs_in) or (builder.url(request), builder.body(request)) != written

    def withholds(self, request: Request) -> bool:
        """Return True if the source has headers or cookies that this level is not sent."""
        has_some = request.headers or self._settings.cookies or self._settings.headers
        return bool(has_some) and not self._gets_credentials

    def ask(self, request: Request, validators: Pairs = ()) -> Ask:
        """Build the level's request, with credentials only if it may have them."""
        builder, url = self._builder, self._builder.url(request)
        jar = self._cookies.for_url(URL(url, encoded=True))
        sent, harmless = builder.headers(request, () if not self.is_plain else validators, jar)
        if self._gets_credentials:
            parts = (pair.strip().partition("=") for pair in sent.get("Cookie", "").split(";"))
            pairs = [(name, value) for name, _, value in parts if name]
            headers, cookies = builder.custom_headers(sent.items()), dict(pairs)
            if len(cookies) < len(pairs) and not self.level.keeps_cookies:
                # A name is there twice, which only the header can say.
                headers, cookies = (*headers, ("Cookie", sent["Cookie"])), {}
        else:
            headers = builder.custom_headers(
                pair for pair in harmless if not PLACEHOLDER.search(pair[1])
            )
            cookies = {}
        limits = (self._settings.timeout, self._settings.max_size)
        body, encoding = builder.body(request), self._settings.encoding
        ask = Ask(url, request.method, headers, cookies, body, *limits, encoding=encoding)
        if self._gets_credentials and self.level.keeps_cookies:
            own = {name: value for name, value in cookies.items() if name not in dict(jar)}
            return replace(
                ask, cookies=own, jar=self._cookies.all, keep_cookies=self._cookies.update
            )
        return ask

    async def send(
        self,
        request: Request,
        validators: Pairs = (),
        on_sent: OnSent | None = None,
        body: BodyOptions = WHOLE_BODY,
    ) -> Exchange:
        """Send a request as the HTTP client would. It is for a plain level. Raises FetchError."""
        ask = self.ask(request, validators)
        ask = replace(
            ask, max_size=body.cap(ask.max_size), cut_at=body.cut_at, on_sent=on_sent or ask.on_sent
        )
        try:
            await self.check_address(request)
            return self.exchange(request, ask, await self.answer(ask))
        except _LEVEL_ERRORS as signal:
            raise FetchError(f"{self.name}: {self.mask(str(signal))}", may_pass=False) from None

    async def check_address(self, request: Request) -> None:
        """Raise FetchError if the host's name resolves to a private address.

        thresher's own free levels guard their very sockets instead.
        """
        guards_itself = self.name in ("impersonate", "browser")
        if not (guards_itself or self._source.scope.trusts(request.url)):
            with self._as_fetch_errors():
                await address_guard.check_host(URL(request.url, encoded=True).raw_host or "")

    async def answer(self, ask: Ask) -> Answer:
        """Call the level within its time. Raises FetchError, or one of a level's own errors."""
        with self._as_fetch_errors():
            async with asyncio.timeout(self.level.patience(ask)):
                if not self.level.reports_sending:
                    ask.on_sent()
                answer = await self.level.send(ask)
            if not (isinstance(answer.status, int) and isinstance(answer.body, bytes)):
                raise TypeError("an Answer has a status that is a number, and a body of bytes")
            return answer

    def response(self, request: Request, answer: Answer) -> Response:
        """Return an answer as a response to judge. Its secrets are not masked yet."""
        dropped = ("content-encoding", *(() if self.is_plain else _VALIDATORS))
        given = mark_unframed(answer.headers) if self.is_plain else answer.headers
        headers = [pair for pair in given if pair[0].lower() not in dropped]
        headers += [(capture.NOTE, note) for note in answer.notes]
        headers += [(capture.UNFINISHED, answer.unfinished)] if answer.unfinished else []
        if self.level.renders and not (self.is_paid or self._settings.encoding):
            headers.append((capture.DECODED, "as the site declared"))
        lines = tuple((_one_line(name), _one_line(value)) for name, value in headers)
        body = capture.with_responses(answer.body, answer.responses)
        return Response(request.url, answer.status, lines, body, time.time())

    def exchange(self, request: Request, ask: Ask, answer: Answer) -> Exchange:
        """Return what may be archived of an answer, under the URL at which it ended."""
        raw = self.response(request, answer)
        if len(raw.body) > ask.max_size:
            raise failures.too_large(ask.max_size)
        if self._gets_credentials and not self.level.keeps_cookies:
            self._cookies.receive(URL(ask.url, encoded=True), raw.header_values("set-cookie"))
        authorization = next((v for k, v in ask.headers if k.lower() == "authorization"), "")
        if self._gets_credentials:
            self._builder.check_challenge(request, authorization, raw.status, raw.headers)
        secrets = self._with_key(self._builder.secrets_in_response(authorization, raw.status))
        headers = mark_spelled(raw.headers, raw.body, secrets)
        headers, wire, body = sanitize_for_archive(headers, raw.body, raw.body, secrets)
        url = self.mask(answer.url) if answer.url else request.url
        return Exchange(
            request.method,
            self._builder.custom_headers(self._builder.headers(request, (), ()).archived),
            archived_body(request),
            Response(url, raw.status, headers, body, raw.fetched_at),
            f"HTTP/1.1 {raw.status} {PHRASES.get(raw.status, '')}",
            wire,
            level=self.name,
        )

    def mask(self, text: str) -> str:
        """Take every secret, and this level's key, out of a message."""
        return storable(self._with_key(self._builder.all_secrets).mask(text))

    def _with_key(self, known: Secrets) -> Secrets:
        return known.with_values(self._key) if self._key else known

    @contextmanager
    def _as_fetch_errors(self) -> Iterator[None]:
        try:
            yield
        except _LEVEL_ERRORS:
            raise
        except FetchError as error:
            # The kind and the stored words must agree, whichever of them a level has given.
            if reasons.is_block(error.reason):
                error.kind = FailureKind.BLOCKED
            elif error.blocked:
                error.reason = reasons.BLOCKED + error.reason
            error.reason = self.mask(error.reason)
            error.chain = tuple(map(self.mask, error.chain))
            raise
        except Exception as error:
            if isinstance(error, OSError | TooLarge):
                failure = failures.from_exception(
                    error, self._settings.timeout, self._settings.max_size
                )
            else:
                failure = FetchError(f"{self.name} failed: {type(error).__name__}", may_pass=False)
            failure.chain = tuple(self.mask(text)[:1000] for text in error_chain(error))
            raise failure from None


def redirect_target(ask: Ask, answer: Answer) -> str | None:
    """Return the URL at which a level that follows redirects ended, if it is another page."""
    url = answer.url and urls.absolute(answer.url)
    if not url or not urls.is_web(url):
        return None
    url = urls.without_credentials(urls.without_fragment(url))
    return None if urls.canonical(url) == urls.canonical(ask.url) else url


def _one_line(text: str) -> str:
    return storable(single_line(text))
