"""One request, one whole response. It follows no redirect and knows nothing of pace."""

import asyncio
import re
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any
from urllib.parse import quote_plus

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from thresher.fetch import failures, guard
from thresher.fetch.cookies import Cookies
from thresher.model import codings, limits, urls
from thresher.model.capture import Exchange, Response
from thresher.model.errors import error_chain
from thresher.model.jsontext import storable
from thresher.model.request import Pairs, Request
from thresher.model.secrets import for_json, for_url
from thresher.source.source import Source

_ACCEPT = "text/html,application/xhtml+xml,application/json,application/xml;q=0.9,*/*;q=0.8"
_HARMLESS_HEADERS = ("user-agent", "accept", "if-", "content-type")
_UNARCHIVED_HEADERS = ("set-cookie", "set-cookie2", "authorization", "transfer-encoding")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")
_ERRORS = (aiohttp.ClientError, OSError, ValueError, codings.TooLarge, codings.BadCoding)

OnSent = Callable[[], None]


def user_agent(source: Source) -> str:
    fetch = source.spec.fetch
    in_headers = [value for name, value in fetch.headers.items() if name.lower() == "user-agent"]
    return fetch.user_agent or next(iter(in_headers), f"thresher/{version('thresher')} (bot)")


class Client:
    def __init__(self, source: Source, cookies: Cookies) -> None:
        self._source, self._settings, self._secrets = source, source.spec.fetch, source.secrets
        self._cookies = cookies
        self._proxy = self._settings.proxy and self._secrets.expand(self._settings.proxy, for_url)
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}
        self._public_headers = CIMultiDict({"Accept": _ACCEPT, "Accept-Encoding": codings.ACCEPTED})
        for name, value in self._settings.headers.items():
            if name.lower().startswith("accept"):
                self._public_headers[name] = value
        self._public_headers["User-Agent"] = user_agent(source)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def send(
        self,
        request: Request,
        validators: Pairs = (),
        on_sent: OnSent | None = None,
        cut_at: int | None = None,
    ) -> Exchange:
        """Raises FetchError. `on_sent` is called as the request leaves, after any connecting.

        With `cut_at`, a longer body is cut there rather than refused.
        """
        is_own = self._source.scope.owns(request.url)
        url = self._secrets.expand(request.url, for_url) if is_own else request.url
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._exchange(request, url, is_own, validators, on_sent, cut_at)
        except _ERRORS as error:
            reason, may_pass = failures.explain(error, self._settings)
            chain = [link.replace(url, request.url)[:1000] for link in error_chain(error)]
            masked = tuple(storable(self._secrets.mask(_CREDENTIALS.sub("", c))) for c in chain)
            raise failures.FetchError(reason, may_pass=may_pass, chain=masked) from None

    async def _exchange(
        self,
        request: Request,
        expanded_url: str,
        is_own: bool,
        validators: Pairs,
        on_sent: OnSent | None,
        cut_at: int | None,
    ) -> Exchange:
        url = URL(expanded_url, encoded=True)
        trusted = self._source.scope.trusts(request.url)
        if self._proxy and not trusted:
            await guard.check_name(url.raw_host or "")
        written = self._headers(request, url, is_own)
        written.update(validators)
        expand = self._secrets.expand if is_own else _as_written
        async with self._session(trusted or bool(self._proxy), on_sent is not None).request(
            request.method,
            url,
            headers=[(name, expand(value)) for name, value in written.items()],
            data=_body(request, expand) or None,
            proxy=self._proxy,
            allow_redirects=False,
            trace_request_ctx=on_sent,
        ) as reply:
            headers = tuple((_text(name), _text(value)) for name, value in reply.raw_headers)
            self._cookies.receive(url, [v for name, v in headers if name.lower() == "set-cookie"])
            wire, body = await self._read(reply, cut_at)
        sent = tuple(
            pair for pair in written.items() if pair[0].lower().startswith(_HARMLESS_HEADERS)
        )
        headers, wire, body = self._fit_to_archive(headers, wire, body)
        response = Response(request.url, reply.status, headers, body, time.time())
        status_line = storable(f"HTTP/1.1 {reply.status} {self._secrets.mask(reply.reason or '')}")
        return Exchange(
            request.method, sent, _body(request, _as_written), response, status_line, wire
        )

    def _headers(self, request: Request, url: URL, is_own: bool) -> CIMultiDict[str]:
        headers = self._public_headers.copy()
        if request.json is not None:
            headers["Content-Type"] = "application/json"
        elif request.form is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        cookies = self._cookies.for_url(url)
        if is_own:
            if authorization := self._source.authorizations.get(urls.host_of(request.url)):
                headers["Authorization"] = authorization
            headers.update(self._settings.headers)
            headers.update(request.headers)
            cookies = self._settings.cookies | cookies
        if cookies:
            pairs = [f"{name}={value}" for name, value in cookies.items()]
            headers["Cookie"] = "; ".join([*headers.getall("Cookie", ()), *pairs])
        return headers

    async def _read(self, reply: aiohttp.ClientResponse, cut_at: int | None) -> tuple[bytes, bytes]:
        cap = max(self._settings.max_size, 20 * cut_at) if cut_at else self._settings.max_size
        coding = ",".join(reply.headers.getall("Content-Encoding", ()))
        try:
            if (reply.content_length or 0) > cap and not cut_at:
                raise codings.TooLarge
            chunks, size = [], 0
            async for chunk in reply.content.iter_any():
                chunks.append(chunk)
                if (size := size + len(chunk)) > cap:
                    raise codings.TooLarge
                if cut_at and size >= cut_at and not coding:
                    break
            wire = b"".join(chunks)
            return wire, codings.decode(wire, coding, cap)
        except _ERRORS:
            if reply.status < 300:
                raise
            return b"", b""  # the status says all that matters

    def _fit_to_archive(
        self, headers: Pairs, wire: bytes, body: bytes
    ) -> tuple[Pairs, bytes, bytes]:
        left_out: tuple[str, ...] = (*_UNARCHIVED_HEADERS, "content-length")
        if self._secrets:
            headers = tuple((name, self._secrets.mask(value)) for name, value in headers)
            if (masked := self._secrets.mask_bytes(body)) != body:
                wire = body = masked
                left_out += ("content-encoding",)
        kept = [pair for pair in headers if pair[0].lower() not in left_out]
        return (*kept, ("Content-Length", str(len(wire)))), wire, body

    def _session(self, trusted: bool, traced: bool) -> aiohttp.ClientSession:
        """Trusted and guarded hosts never share a pool. Tracing has a cost, so it is apart too."""
        if (trusted, traced) not in self._sessions:
            tracing = aiohttp.TraceConfig()
            tracing.on_request_headers_sent.append(_report_sent)
            self._sessions[trusted, traced] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0,
                    ttl_dns_cache=60,
                    socket_factory=None if trusted else guard.public_socket,
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                max_line_size=limits.HEADER_BYTES,
                max_field_size=limits.HEADER_BYTES,
                trace_configs=[tracing] if traced else None,
            )
        return self._sessions[trusted, traced]


async def _report_sent(session: object, context: Any, details: object) -> None:
    context.trace_request_ctx()


def _as_written(text: str, escape: Callable[[str], str] = str) -> str:
    return text


def _body(request: Request, expand: Callable[..., str]) -> bytes:
    if request.json is not None:
        return expand(request.json, for_json).encode()
    pairs = request.form or ()
    return "&".join(f"{quote_plus(name)}={quote_plus(expand(v))}" for name, v in pairs).encode()


def _text(raw: bytes) -> str:
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    return text if text.isprintable() else re.sub(r"[\0\r\n]", " ", text)
