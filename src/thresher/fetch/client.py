"""The `http` level: one request, one whole response. It follows no redirect and keeps no pace."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import aiohttp
from yarl import URL

from thresher.fetch import address_guard, failures, proxies
from thresher.fetch.address_guard import SocketFactory
from thresher.fetch.connector import Connector, send_once
from thresher.fetch.cookies import Cookies
from thresher.fetch.request_builder import RequestBuilder, archived_body, user_agent
from thresher.fetch.responses import (
    body_timeout,
    decode_header,
    mark_spelled,
    mark_unframed,
    read_body,
    sanitize_for_archive,
)
from thresher.fetch.tls import TlsClient
from thresher.model import compression, urls
from thresher.model.capture import Exchange, Response
from thresher.model.errors import error_chain
from thresher.model.jsontext import storable
from thresher.model.request import Pairs, Request
from thresher.source.source import Source

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/\s@]+@")
_QUOTED_BYTES = re.compile(r"""(bytearray\()?\bb\\?['"].*""", re.DOTALL)
_BYTES_PER_TIMEOUT = 1_000_000

OnSent = Callable[[], None]
_Pool = tuple[SocketFactory | None, bool, bool]  # guard, traced, and relayed by an HTTP proxy


class Sink(Protocol):
    """Receives a download that is too large to hold in memory."""

    size: int

    def begin(self, status: int, headers: Mapping[str, str]) -> bool:
        """Prepare for a response's body. Return False if it is not the part that was asked for."""

    def write(self, chunk: bytes) -> None: ...


@dataclass(frozen=True)
class BodyOptions:
    """How to read a response's body, if not whole and within `max_size`."""

    cut_at: int | None = None  # a longer body is cut there rather than refused
    max_size: int | None = None
    sink: Sink | None = None

    def cap(self, usual: int) -> int:
        """Return the most bytes to read. Only a plain body can be cut, so others get room."""
        return max(usual, self.max_size or 0, 20 * (self.cut_at or 0))


WHOLE_BODY = BodyOptions()


class Sender(Protocol):
    """What sends a request: the HTTP client, or a level that is as plain."""

    async def send(
        self,
        request: Request,
        validators: Pairs = (),
        on_sent: OnSent | None = None,
        body: BodyOptions = WHOLE_BODY,
    ) -> Exchange:
        """Send a request and return what may be archived of it. Raises FetchError."""


class Client:
    """One source's HTTP client, with its connection pools."""

    def __init__(self, source: Source, cookies: Cookies, proxy: str | None) -> None:
        self._scope, self._settings = source.scope, source.spec.fetch
        self._cookies, self.builder = cookies, RequestBuilder(source, proxy)
        self.tls = TlsClient(
            source.certificates,
            source.scope.owns,
            source.scope.trusts,
            self.builder.proxy,
            self._settings.timeout,
            user_agent(source),
        )
        self._sessions: dict[_Pool, aiohttp.ClientSession] = {}

    async def close(self) -> None:
        """Close every connection."""
        for session in self._sessions.values():
            await session.close()

    async def send(
        self,
        request: Request,
        validators: Pairs = (),
        on_sent: OnSent | None = None,
        body: BodyOptions = WHOLE_BODY,
    ) -> Exchange:
        """Send a request and return what may be archived of it. Raises FetchError.

        `on_sent` is called as the request leaves, after any connecting.
        """
        try:
            async with asyncio.timeout(self._settings.timeout) as deadline:
                return await self._exchange(request, validators, on_sent, body, deadline)
        except failures.CLIENT_ERRORS as error:
            settings = self._settings
            failure = failures.from_exception(error, settings.timeout, body.cap(settings.max_size))
            cause = error.__cause__ if error is failure else error
            failure.chain = self._safe_chain(cause, request) if cause else ()
        raise await self.tls.diagnose(request.url, failure) from None

    def _safe_chain(self, error: BaseException, request: Request) -> tuple[str, ...]:
        """Describe an error and its causes with every secret taken out."""
        url, mask = self.builder.url(request), self.builder.all_secrets.mask
        chain = [
            _USER_AND_PASSWORD.sub("", text.replace(url, request.url))
            for text in error_chain(error)
        ]
        if isinstance(error, aiohttp.ClientResponseError):
            # It quotes a piece of the reply, which may hold a cookie or half of a secret.
            chain = [_QUOTED_BYTES.sub("…", text) for text in chain]
        return tuple(storable(mask(text)[:1000]) for text in chain)

    async def _exchange(
        self,
        request: Request,
        validators: Pairs,
        on_sent: OnSent | None,
        options: BodyOptions,
        deadline: asyncio.Timeout,
    ) -> Exchange:
        builder = self.builder
        url = URL(builder.url(request), encoded=True)
        is_trusted = self._scope.trusts(request.url)
        factory = await address_guard.socket_factory(url.raw_host or "", is_trusted, builder.proxy)
        sent, archived = builder.headers(request, validators, self._cookies.for_url(url))
        is_relayed = proxies.reads_requests(builder.proxy, request.url)
        async with self._session((factory, on_sent is not None, is_relayed)).request(
            request.method,
            url,
            headers=sent,
            data=builder.body(request) or None,
            allow_redirects=False,
            trace_request_ctx=on_sent,
        ) as reply:
            self.tls.answered.add(urls.origin_of(request.url))
            headers = tuple([decode_header(name, value) for name, value in reply.raw_headers])
            if is_relayed:
                proxies.raise_for_own_page(reply.status, map(": ".join, headers))
            if "Set-Cookie" in reply.headers:
                self._cookies.receive(url, [v for k, v in headers if k.lower() == "set-cookie"])
            authorization = sent.get("Authorization", "")
            builder.check_challenge(request, authorization, reply.status, headers)
            if options.sink and self._is_download(reply):
                wire = body = b""
                await self._stream(reply, options.sink, deadline)
            else:
                wire, body = await self._read(reply, options)
                if options.sink and reply.status == 200:
                    self._check_file_size(len(body))
        secrets = builder.secrets_in_response(authorization, reply.status)
        headers = mark_spelled(mark_unframed(headers), body, secrets)
        headers, wire, body = sanitize_for_archive(headers, wire, body, secrets)
        response = Response(request.url, reply.status, headers, body, time.time())
        status_line = storable(f"HTTP/1.1 {reply.status} {secrets.mask(reply.reason or '')}")
        return Exchange(
            request.method, archived, archived_body(request), response, status_line, wire
        )

    def _is_download(self, reply: aiohttp.ClientResponse) -> bool:
        is_plain = reply.headers.get("Content-Encoding", "identity") == "identity"
        # A web page may be a login form in place of the file, so it is taken as a page.
        is_small = (reply.content_length or 0) <= self._settings.max_size
        is_page = reply.status == 200 and reply.content_type == "text/html" and is_small
        return reply.status in (200, 206) and is_plain and not is_page

    async def _stream(
        self, reply: aiohttp.ClientResponse, sink: Sink, deadline: asyncio.Timeout
    ) -> None:
        """Write a download to its sink. It may take any time, if each megabyte comes in time."""
        if not sink.begin(reply.status, reply.headers):
            raise failures.FetchError("the site sent another part of the file", may_pass=True)
        renewed_at = sink.size
        self._check_file_size(sink.size + (reply.content_length or 0))
        async for chunk in reply.content.iter_any():
            sink.write(chunk)
            self._check_file_size(sink.size)
            if sink.size - renewed_at >= _BYTES_PER_TIMEOUT:
                renewed_at = sink.size
                deadline.reschedule(asyncio.get_running_loop().time() + self._settings.timeout)

    def _check_file_size(self, size: int) -> None:
        if size > (limit := self._settings.max_file_size):
            reason = f"the file is over max_file_size ({limit:,} bytes)"
            raise failures.FetchError(reason, may_pass=False)

    async def _read(
        self, reply: aiohttp.ClientResponse, options: BodyOptions
    ) -> tuple[bytes, bytes]:
        cap = options.cap(self._settings.max_size)
        coding = ",".join(reply.headers.getall("Content-Encoding", ()))
        try:
            if (reply.content_length or 0) > cap and not options.cut_at:
                raise compression.TooLarge
            async with body_timeout(reply.status):
                return await read_body(reply.content.iter_any(), coding, cap, options.cut_at)
        except failures.CLIENT_ERRORS:
            if reply.status < 300:
                raise
            return b"", b""  # the status says all that matters

    def _session(self, pool: _Pool) -> aiohttp.ClientSession:
        """Return the pool to use. Guarded hosts have their own, as do costly traced requests."""
        if pool not in self._sessions:
            factory, traced, is_relayed = pool
            tracing = aiohttp.TraceConfig()
            tracing.on_request_headers_sent.append(_report_sent)
            tracing.on_request_chunk_sent.append(_report_sent)
            # Tinyproxy hangs up after each response without saying so, which would fail the next.
            connector = Connector(
                self.tls.context,
                self.tls.connect,
                factory,
                self.builder.proxy,
                limit=0,
                ttl_dns_cache=60,
                force_close=is_relayed,
            )
            self._sessions[pool] = aiohttp.ClientSession(
                connector=connector,
                proxy=connector.http_proxy,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                trace_configs=[tracing] if traced else None,
                middlewares=(send_once,) if traced else (),
            )
        return self._sessions[pool]


async def _report_sent(session: object, context: Any, details: object) -> None:
    """Call `on_sent` after the write. aiohttp calls this before it, and may stall in between."""
    asyncio.get_running_loop().call_soon(context.trace_request_ctx)
