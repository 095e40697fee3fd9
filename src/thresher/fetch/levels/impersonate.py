"""HTTP as a browser speaks it: its TLS handshake, its headers and HTTP/2. No script runs."""

import asyncio
import re
import ssl
from typing import Any

from thresher.fetch import failures
from thresher.fetch.client import REFUSAL_SECONDS, read_header
from thresher.fetch.failures import FetchError
from thresher.fetch.gate import Gate
from thresher.fetch.levels.base import Answer, Ask, Level, LevelOff, Surroundings
from thresher.fetch.levels.provider import target_headers
from thresher.model import codings
from thresher.model.errors import UsageError, import_extra

_UNSENDABLE = "the URL or a header cannot be sent"
# wreq's errors differ only in their text. The first pattern that is found gives the reason.
_REASONS = {
    "kind: Builder": (_UNSENDABLE, False),
    "CERTIFICATE_VERIFY_FAILED": ("TLS: certificate verify failed", False),
    r"code: (SSL|SYSCALL)\b": ("TLS: handshake failed", True),
    "(?i)dns (resolution )?error": ("DNS: the host's name does not resolve", True),
    "ConnectionRefused": ("connection refused", True),
    "kind: (Proxy)?Connect,": ("cannot connect", True),
    r"Parse\(TooLarge": ("the headers are over the limit", True),
    r"Parse\(": ("the reply is not HTTP", True),
    "kind: (Decode|Body)": ("the response was cut short", True),
    "": ("the connection closed before a whole response", True),
}
# The URL may hold a secret, and the rest is noise.
_NOT_TO_SHOW = re.compile(r"uri: \S+ |, (connect_info|file): .*", re.DOTALL)


class ImpersonateLevel(Level):
    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        try:
            self._wreq = wreq = import_extra("wreq", "impersonate", "The impersonate level")
        except UsageError as error:
            raise LevelOff(str(error)) from None
        self._errors: tuple[type[Exception], ...] = (
            *(getattr(wreq.exceptions, name) for name in wreq.exceptions.__all__),
            codings.TooLarge,
            codings.BadCoding,
            TimeoutError,
        )
        self._gate = Gate(surroundings)
        self._clients: dict[str | None, Any] = {}  # by their proxy, so that they share no pool

    def can_send(self, ask: Ask) -> bool:
        return hasattr(self._wreq.Method, ask.method)

    async def send(self, ask: Ask) -> Answer:
        is_direct = self.surroundings.trusts(ask.url) and not self.surroundings.proxy
        client = self._client(None if is_direct else await self._gate.open())
        method = getattr(self._wreq.Method, ask.method)
        options = {"headers": target_headers(ask), **({"body": ask.body} if ask.body else {})}
        try:
            reply = await client.request(method, ask.url, **options)
        except (RuntimeError, ValueError):  # how wreq refuses a header
            raise FetchError(_UNSENDABLE, may_pass=False) from None
        except self._errors as error:
            at_the_gate = None if is_direct else self._gate.failure(ask.url)
            raise at_the_gate or self._failure(error, ask) from None
        try:
            async with reply:
                headers = tuple(
                    read_header(bytes(name), bytes(value)) for name, value in reply.headers
                )
                return Answer(reply.status.as_int(), headers, await self._read(reply, ask))
        except self._errors as error:
            raise self._failure(error, ask) from None

    async def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()
        await self._gate.close()

    def _client(self, proxy: str | None) -> Any:
        if proxy not in self._clients:
            wreq = self._wreq
            authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
            self._clients[proxy] = wreq.Client(
                emulation=_newest(wreq.Profile, self.surroundings.spec.fetch.impersonate),
                redirect=wreq.redirect.Policy.none(),
                tls_verify=wreq.CertStore(der_certs=authorities, default_paths=True),
                dns_options=wreq.DnsOptions(system_dns=True),
                # wreq would drop all but a gzip body's first member, so only zstd is left to it.
                gzip=False,
                deflate=False,
                brotli=False,
                **({"proxies": [wreq.Proxy.all(proxy)]} if proxy else {"no_proxy": True}),
            )
        return self._clients[proxy]

    async def _read(self, reply: Any, ask: Ask) -> bytes:
        if (status := reply.status.as_int()) < 300:
            return await _body(reply, ask.max_size)
        # The host is not deferred until this returns, so a slow refusal is not waited for.
        try:
            async with asyncio.timeout(REFUSAL_SECONDS if status in failures.DEFERRING else None):
                return await _body(reply, ask.max_size)
        except self._errors:
            return b""  # the status says all that matters

    def _failure(self, error: Exception, ask: Ask) -> FetchError:
        if isinstance(error, codings.TooLarge | codings.BadCoding):
            settings = self.surroundings.spec.fetch.model_copy(update={"max_size": ask.max_size})
            reason, may_pass = failures.explain(error, settings)
            return FetchError(reason, may_pass=may_pass)
        text = _NOT_TO_SHOW.sub("", str(error))
        reason, may_pass = next(why for sign, why in _REASONS.items() if re.search(sign, text))
        return FetchError(reason, may_pass=may_pass, chain=(text[:1000],))


async def _body(reply: Any, cap: int) -> bytes:
    wire = bytearray()
    async with reply.stream() as pieces:
        async for piece in pieces:
            wire += piece if isinstance(piece, memoryview) else b""  # or else, trailers
            if len(wire) > cap:
                raise codings.TooLarge
    coding = b",".join(reply.headers.get_all("content-encoding")).decode("latin-1")
    return codings.decode(bytes(wire), coding, cap)


def _newest(profiles: Any, browser: str) -> Any:
    """Of names such as Safari26_4. Those such as SafariIos26 are for other devices."""
    names = [name for name in dir(profiles) if re.fullmatch(rf"{browser.title()}[\d_]+", name)]
    return getattr(profiles, max(names, key=lambda name: [*map(int, re.findall(r"\d+", name))]))
