"""HTTP as a browser speaks it: its TLS handshake, its headers and HTTP/2. No script runs."""

import re
from typing import Any

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Ask, Level, LevelOff, Surroundings, target_headers
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.fetch.responses import body_timeout, decode_header, read_body
from thresher.model import compression, open_files, urls
from thresher.model.errors import UsageError, import_extra
from thresher.model.reasons import FailureKind
from thresher.source.tls import ClientCertificate

# wreq's errors differ only in their text. The first pattern that is found gives the kind, and a
# reason if the kind's own will not do.
_ERRORS = {
    "kind: Builder": (FailureKind.UNSENDABLE, None),
    "Too many open files|No file descriptors": (FailureKind.OUT_OF_FILES, None),
    "CERTIFICATE_VERIFY_FAILED": (
        FailureKind.BAD_CERTIFICATE,
        f"{FailureKind.BAD_CERTIFICATE.sentence} at this level. Add `http` to `fetch.levels`",
    ),
    r"code: (SSL|SYSCALL)\b": (FailureKind.NO_HANDSHAKE, None),
    "(?i)temporary failure in name|try again": (FailureKind.NO_NAME_SERVER, None),
    "(?i)dns (resolution )?error": (FailureKind.NO_SUCH_NAME, None),
    "ConnectionRefused": (FailureKind.REFUSED, None),
    "kind: (Proxy)?Connect,": (FailureKind.NO_CONNECTION, None),
    r"Parse\(TooLarge": (FailureKind.LONG_HEADERS, None),
    r"Parse\(": (FailureKind.IRREGULAR_HTTP, failures.irregular_http_reason("http")),
    "Invalid chunk": (FailureKind.IRREGULAR_HTTP, failures.irregular_http_reason("browser")),
    "kind: (Decode|Body)": (FailureKind.CUT_SHORT, None),
    "": (FailureKind.CLOSED, None),
}
_TOLERANCE = {
    "allow_spaces_after_header_name_in_responses": True,
    "allow_obsolete_multiline_headers_in_responses": True,
    "ignore_invalid_headers_in_responses": True,
    "max_headers": 1000,
}
# The URL may hold a secret, and the rest is noise.
_NOT_TO_SHOW = re.compile(r"uri: \S+ |, (connect_info|file): .*", re.DOTALL)


# Requests share a pool only if they agree in proxy, client certificate and added issuers.
_Pool = tuple[str | None, ClientCertificate | None, tuple[bytes, ...]]


class ImpersonateLevel(Level):
    """The `impersonate` level, through wreq."""

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        try:
            self._wreq = wreq = import_extra("wreq", "impersonate", "The impersonate level")
        except UsageError as error:
            raise LevelOff(str(error)) from None
        self._errors: tuple[type[Exception], ...] = (
            *(getattr(wreq.exceptions, name) for name in wreq.exceptions.__all__),
            compression.TooLarge,
            compression.BadCoding,
            TimeoutError,
        )
        self._guard_proxy = GuardProxy(surroundings)
        self._tls = surroundings.tls
        self._clients: dict[_Pool, Any] = {}
        self._issuers: dict[str, tuple[bytes, ...]] = {}  # by the origin that leaves them out

    def can_send(self, ask: Ask) -> bool:
        return hasattr(self._wreq.Method, ask.method)

    async def send(self, ask: Ask) -> Answer:
        origin = urls.origin_of(ask.url)
        try:
            answer = await self._send(ask, issuers := self._issuers.get(origin, ()))
        except FetchError as failure:
            if failure.kind is not FailureKind.BAD_CERTIFICATE:
                raise await self._tls.diagnose(ask.url, failure) from None
            # wreq neither says what is wrong with a certificate nor fetches an issuer.
            verified = await self._tls.verified_issuers(ask.url)
            if set(verified) <= set(issuers):
                raise
            self._issuers[origin] = (*issuers, *verified)
            return await self.send(ask)
        self._tls.answered.add(origin)
        return answer

    async def _send(self, ask: Ask, issuers: tuple[bytes, ...]) -> Answer:
        is_direct = self.surroundings.trusts(ask.url) and not self.surroundings.proxy
        proxy = None if is_direct else await self._guard_proxy.open()
        client = self._client((proxy, self._tls.client_certificate(ask.url), issuers))
        method = getattr(self._wreq.Method, ask.method)
        options = {"headers": target_headers(ask), **({"body": ask.body} if ask.body else {})}
        try:
            reply = await client.request(method, ask.url, **options)
        except (RuntimeError, ValueError):  # how wreq refuses a header
            raise FetchError.of(FailureKind.UNSENDABLE) from None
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

    def _client(self, pool: _Pool) -> Any:
        if pool not in self._clients:
            wreq, (proxy, certificate, issuers) = self._wreq, pool
            login = {"username": self._guard_proxy.username, "password": self._guard_proxy.password}
            self._clients[pool] = wreq.Client(
                emulation=_newest_profile(wreq.Profile, self.surroundings.spec.fetch.impersonate),
                redirect=wreq.redirect.Policy.none(),
                tls_verify=wreq.CertStore(
                    der_certs=[*dict.fromkeys((*self._tls.trusted, *issuers))]
                ),
                tls_identity=certificate
                and wreq.Identity.from_pkcs8_pem(certificate.chain, certificate.key),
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
        return self._clients[pool]

    async def _read(self, reply: Any, ask: Ask) -> bytes:
        status = reply.status.as_int()
        coding = b",".join(reply.headers.get_all("content-encoding")).decode("latin-1")
        try:
            async with body_timeout(status), reply.stream() as pieces:
                # The other pieces are trailers.
                chunks = (piece async for piece in pieces if isinstance(piece, memoryview))
                return (await read_body(chunks, coding, ask.max_size, ask.cut_at))[1]
        except self._errors:
            if status < 300:
                raise
            return b""  # the status says all that matters

    def _failure(self, error: Exception, ask: Ask) -> FetchError:
        if isinstance(error, compression.TooLarge | compression.BadCoding):
            return failures.from_exception(error, ask.timeout, ask.max_size)
        text = _NOT_TO_SHOW.sub("", str(error))
        kind, reason = next(_ERRORS[sign] for sign in _ERRORS if re.search(sign, text))
        lasting = failures.kind_of_tls_error(text)
        failure = FetchError.of(lasting) if lasting else FetchError.of(kind, reason)
        failure.chain = (text[:1000],)
        return failure


def _newest_profile(profiles: Any, browser: str) -> Any:
    """Return wreq's latest desktop profile of a browser: Safari26_4, but not SafariIos26."""
    names = [name for name in dir(profiles) if re.fullmatch(rf"{browser.title()}[\d_]+", name)]
    return getattr(profiles, max(names, key=lambda name: [*map(int, re.findall(r"\d+", name))]))
