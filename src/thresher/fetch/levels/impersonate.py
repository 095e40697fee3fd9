"""HTTP as a browser speaks it: its TLS handshake, its headers and HTTP/2. No script runs."""

import re
from collections.abc import AsyncIterator
from typing import Any

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Ask, Level, LevelOff, Surroundings, target_headers
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.fetch.responses import body_timeout, decode_header, read_body
from thresher.fetch.tls import errors as tls
from thresher.model import codings, open_files, urls
from thresher.model.errors import UsageError, import_extra
from thresher.source.tls import Identity

_UNVERIFIED = "CERTIFICATE_VERIFY_FAILED"
# wreq's errors differ only in their text. The first pattern that is found gives the reason.
_REASONS = {
    "kind: Builder": (failures.UNSENDABLE, False),
    "Too many open files|No file descriptors": (open_files.SHORTAGE, True),
    _UNVERIFIED: (f"{tls.INVALID} at this level. Add `http` to `fetch.levels`", False),
    r"code: (SSL|SYSCALL)\b": (tls.NO_HANDSHAKE, True),
    "(?i)temporary failure in name|try again": (failures.NO_NAME_SERVER, True),
    "(?i)dns (resolution )?error": (failures.NO_SUCH_NAME, True),
    "ConnectionRefused": (failures.REFUSED, True),
    "kind: (Proxy)?Connect,": (failures.NO_CONNECTION, True),
    r"Parse\(TooLarge": (failures.LONG_HEADERS, False),
    r"Parse\(": (failures.irregular("`http`").reason, True),
    "Invalid chunk": (failures.irregular("`browser`").reason, True),
    "kind: (Decode|Body)": (failures.CUT_SHORT, True),
    "": (failures.CLOSED, True),
}
_TOLERANCE = {
    "allow_spaces_after_header_name_in_responses": True,
    "allow_obsolete_multiline_headers_in_responses": True,
    "ignore_invalid_headers_in_responses": True,
    "max_headers": 1000,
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
        self._guard_proxy = GuardProxy(surroundings)
        self._handshakes = surroundings.handshakes
        # Requests share a pool only if they agree in proxy, client certificate and added issuers.
        self._clients: dict[tuple[str | None, Identity | None, tuple[bytes, ...]], Any] = {}
        self._issuers: dict[str, tuple[bytes, ...]] = {}  # by the origin that leaves them out

    def can_send(self, ask: Ask) -> bool:
        return hasattr(self._wreq.Method, ask.method)

    async def send(self, ask: Ask) -> Answer:
        origin = urls.origin_of(ask.url)
        try:
            answer = await self._send(ask, issuers := self._issuers.get(origin, ()))
        except FetchError as failure:
            if not any(_UNVERIFIED in one for one in failure.chain):
                raise await self._handshakes.diagnose(ask.url, failure) from None
            # wreq neither says what is wrong with a certificate nor fetches an issuer.
            links = await self._handshakes.links(ask.url)
            if set(links) <= set(issuers):
                raise
            self._issuers[origin] = (*issuers, *links)
            return await self.send(ask)
        self._handshakes.answered.add(origin)
        return answer

    async def _send(self, ask: Ask, issuers: tuple[bytes, ...]) -> Answer:
        is_direct = self.surroundings.trusts(ask.url) and not self.surroundings.proxy
        proxy = None if is_direct else await self._guard_proxy.open()
        client = self._client(proxy, self._handshakes.identity(ask.url), issuers)
        method = getattr(self._wreq.Method, ask.method)
        options = {"headers": target_headers(ask), **({"body": ask.body} if ask.body else {})}
        try:
            reply = await client.request(method, ask.url, **options)
        except (RuntimeError, ValueError):  # how wreq refuses a header
            raise FetchError(failures.UNSENDABLE, may_pass=False) from None
        except self._errors as error:
            at_the_proxy = None if is_direct else self._guard_proxy.failure(ask.url)
            raise at_the_proxy or self._failure(error, ask) from None
        try:
            async with reply:
                headers = tuple(
                    decode_header(bytes(name), bytes(value)) for name, value in reply.headers
                )
                return Answer(reply.status.as_int(), headers, await self._read(reply, ask))
        except self._errors as error:
            raise self._failure(error, ask) from None

    async def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()
        await self._guard_proxy.close()

    def _client(
        self, proxy: str | None, identity: Identity | None, issuers: tuple[bytes, ...]
    ) -> Any:
        if (key := (proxy, identity, issuers)) not in self._clients:
            wreq = self._wreq
            login = {"username": self._guard_proxy.username, "password": self._guard_proxy.password}
            self._clients[key] = wreq.Client(
                emulation=_newest(wreq.Profile, self.surroundings.spec.fetch.impersonate),
                redirect=wreq.redirect.Policy.none(),
                tls_verify=wreq.CertStore(
                    der_certs=[*dict.fromkeys((*self._handshakes.trusted, *issuers))]
                ),
                tls_identity=identity
                and wreq.Identity.from_pkcs8_pem(identity.chain, identity.key),
                http1_options=wreq.Http1Options(**_TOLERANCE),
                dns_options=wreq.DnsOptions(system_dns=True),
                # An idle connection takes three files, with the two of the guard's proxy.
                pool_max_size=max(open_files.limit() // 32, 1),
                # wreq would drop all but a gzip body's first member, so only zstd is left to it.
                gzip=False,
                deflate=False,
                brotli=False,
                **({"proxies": [wreq.Proxy.all(proxy, **login)]} if proxy else {"no_proxy": True}),
            )
        return self._clients[key]

    async def _read(self, reply: Any, ask: Ask) -> bytes:
        if (status := reply.status.as_int()) < 300:
            return await _body(reply, ask)
        try:
            async with body_timeout(status):
                return await _body(reply, ask)
        except self._errors:
            return b""  # the status says all that matters

    def _failure(self, error: Exception, ask: Ask) -> FetchError:
        if isinstance(error, codings.TooLarge | codings.BadCoding):
            return failures.from_exception(error, ask.timeout, ask.max_size)
        text = _NOT_TO_SHOW.sub("", str(error))
        reason, may_pass = next(why for sign, why in _REASONS.items() if re.search(sign, text))
        if lasting := tls.of_name(text):
            reason, may_pass = lasting, False
        return FetchError(reason, may_pass=may_pass, chain=(text[:1000],))


async def _body(reply: Any, ask: Ask) -> bytes:
    async def chunks(pieces: Any) -> AsyncIterator[memoryview]:
        async for piece in pieces:
            if isinstance(piece, memoryview):  # or else, trailers
                yield piece

    coding = b",".join(reply.headers.get_all("content-encoding")).decode("latin-1")
    async with reply.stream() as pieces:
        return (await read_body(chunks(pieces), coding, ask.max_size, ask.cut_at))[1]


def _newest(profiles: Any, browser: str) -> Any:
    """Of names such as Safari26_4. Those such as SafariIos26 are for other devices."""
    names = [name for name in dir(profiles) if re.fullmatch(rf"{browser.title()}[\d_]+", name)]
    return getattr(profiles, max(names, key=lambda name: [*map(int, re.findall(r"\d+", name))]))
