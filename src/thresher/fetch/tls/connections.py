"""One source's TLS connections: what each is made with, and what to do when one fails."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from thresher.fetch import address_guard, failures
from thresher.fetch.connector import Connector
from thresher.fetch.failures import FetchError
from thresher.fetch.responses import read_body
from thresher.fetch.tls import contexts, errors
from thresher.fetch.tls.contexts import Allowances, Unverified
from thresher.model import codings, trust_store, urls
from thresher.model.capture import REDIRECTS
from thresher.source.tls import Certificates, Identity

T = TypeVar("T")

_MOST_ATTEMPTS = 3
_ISSUER_BYTES = 100_000
_ISSUER_SECONDS = 15
_ISSUER_REDIRECTS = 3
_PROBE_SECONDS = 10
_REFUSAL_SECONDS = 4  # less than a server waits for a request
_CERTIFICATE_REQUEST, _HANDSHAKE = 13, 22  # as TLS numbers them
_UNCLEAR = (
    *(failures.CLOSED, failures.NO_CONNECTION, failures.NOT_HTTP),
    *(errors.NO_HANDSHAKE, errors.NO_CIPHER),
    *(errors.WANTS_CERTIFICATE, errors.REFUSES_CERTIFICATE),
)


def _never(url: str) -> bool:
    return False


@dataclass(eq=False)
class Handshakes:
    """All that it learns of a server stays with this source, and with that server's origin."""

    certificates: Certificates = field(default_factory=Certificates)
    owns: Callable[[str], bool] = _never  # whether a URL's host may see the client certificate
    trusts: Callable[[str], bool] = _never  # whether it may have a private address
    proxy: str | None = field(default=None, repr=False)
    timeout: float = 30
    user_agent: str = field(default="thresher", repr=False)

    def __post_init__(self) -> None:
        self.answered: set[str] = set()  # the origins that have sent a response
        self._allowances: dict[str, Allowances] = {}  # by origin
        self._downloads: dict[str, bytes | FetchError] = {}
        self._refusals: dict[str, str | None] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @cached_property
    def trusted(self) -> tuple[bytes, ...]:
        return (*trust_store.trusted(), *self.certificates.authorities)

    def identity(self, url: str) -> Identity | None:
        return self.certificates.identity if self.certificates.identity and self.owns(url) else None

    def has_settings_for(self, url: str) -> bool:
        """Whether `fetch.tls` bears on a connection to this URL."""
        return bool(self.certificates.authorities or self.identity(url))

    def context(self, url: str | None = None) -> ssl.SSLContext:
        """Return the context for a site, or with no URL for the proxy."""
        identity, allowed = (
            (self.identity(url), self._allowed(url)) if url else (None, Allowances())
        )
        return contexts.shared_context(self.trusted, identity, allowed)

    def _allowed(self, url: str) -> Allowances:
        return self._allowances.get(urls.origin_of(url), Allowances())

    async def connect(self, url: str, attempt: Callable[[], Awaitable[T]]) -> T:
        """Call `attempt`, which uses `context`, again for as long as a failure can be mended."""
        tried = set()
        while True:
            tried.add(self._allowed(url))
            try:
                return await attempt()
            except ssl.SSLError as error:  # or aiohttp's subclass, which has it as its cause
                needed = await self._needed(url, error)
                if needed in tried or len(tried) == _MOST_ATTEMPTS:
                    raise
                self._allowances[urls.origin_of(url)] = needed

    async def _needed(self, url: str, error: BaseException) -> Allowances:
        allowed, cause = self._allowed(url), error.__cause__ or error
        code = getattr(cause, "verify_code", None)
        if code in errors.SMALL_KEY or getattr(cause, "reason", None) == "DH_KEY_TOO_SMALL":
            return allowed._replace(small_keys=True)
        if not (isinstance(cause, Unverified) and code in errors.MAY_LACK_AN_ISSUER):
            return allowed
        from thresher.fetch.tls.issuers import links_for

        # Half of the request's time, so that the failure is told as this one and not as a timeout.
        until = asyncio.get_running_loop().time() + min(_ISSUER_SECONDS, self.timeout / 2)
        links, failure = await links_for(cause.sent, self.trusted, lambda at: self._get(at, until))
        if failure and (reason := errors.of_certificate(cause)).startswith(errors.UNKNOWN_ISSUER):
            lacks = f"it is not sent, and cannot be fetched from {failure.reason}"
            reason = errors.unknown_issuer(lacks)
            raise FetchError(reason, may_pass=failure.may_pass) from error
        # Servers behind one name may have different issuers, so earlier links are kept.
        return allowed._replace(issuers=allowed.issuers | links)

    async def _get(self, url: str, until: float) -> bytes:
        """Download an issuer's certificate once. Raises FetchError."""
        try:
            async with asyncio.timeout_at(until), self._locks[url]:
                if url not in self._downloads:
                    self._downloads[url] = await self._download(url)
        except TimeoutError:
            raise FetchError("no answer in time", may_pass=True) from None
        if isinstance(found := self._downloads[url], FetchError):
            if found.may_pass:
                del self._downloads[url]
            raise found
        return found

    async def _download(self, url: str) -> bytes | FetchError:
        try:
            for _ in range(_ISSUER_REDIRECTS + 1):
                async with (
                    aiohttp.ClientSession(connector=await self._connector(url)) as session,
                    session.get(
                        URL(url, encoded=True),
                        headers={"User-Agent": self.user_agent, "Accept-Encoding": "identity"},
                        proxy=self.proxy,
                        allow_redirects=False,
                        auto_decompress=False,
                    ) as reply,
                ):
                    if reply.status == 200:
                        coding, chunks = reply.headers.get("Content-Encoding"), reply.content
                        return (await read_body(chunks.iter_any(), coding, _ISSUER_BYTES))[1]
                    onward = urls.resolver(url)(reply.headers.get("Location", "")) or ""
                if reply.status not in REDIRECTS or not urls.is_web(onward):
                    break
                url = urls.without_credentials(onward)
            return failures.from_status(reply.status)
        except codings.TooLarge:
            return FetchError("too large for a certificate", may_pass=False)
        except failures.CLIENT_ERRORS as error:
            return failures.from_exception(error, self.timeout, _ISSUER_BYTES)

    async def _connector(self, url: str, **options: Any) -> Connector:
        """A connector for one URL, under the address guard."""
        is_trusted = self.trusts(url)
        if self.proxy and not is_trusted:
            await address_guard.check_host(URL(url, encoded=True).raw_host or "")
        factory = None if is_trusted or self.proxy else address_guard.public_socket
        options.setdefault("context", self.context)
        return Connector(socket_factory=factory, **options)

    async def links(self, url: str) -> tuple[bytes, ...]:
        """Shake hands for a level with its own TLS, and return the issuers that were verified.

        Raises FetchError, which says more about a certificate than that level can.
        """
        try:
            async with asyncio.timeout(self.timeout):
                connector = await self._connector(url, retrying=self.connect)
                async with connector.once(url, self.proxy) as connection:
                    secured = connection.transport and connection.transport.get_extra_info(
                        "ssl_object"
                    )
                    return tuple(secured.verified_chain()[1:]) if secured else ()
        except failures.CLIENT_ERRORS as error:
            raise failures.from_exception(error, self.timeout, 0) from None

    async def diagnose(self, url: str, failure: FetchError) -> FetchError:
        """Return the failure, or its true cause if a server that never answered has hung up."""
        if failure.reason not in _UNCLEAR or (origin := urls.origin_of(url)) in self.answered:
            return failure
        async with self._locks[origin]:
            if origin not in self._refusals:
                self._refusals[origin] = await self._cause_of_refusal(url)
        if not (reason := self._refusals[origin]):
            return failure
        # A server that only offers to take a certificate may have hung up for another reason.
        may_pass = failure.may_pass and reason != errors.ONLY_TLS
        return FetchError(reason, may_pass=may_pass, chain=failure.chain)

    async def _cause_of_refusal(self, url: str) -> str | None:
        """Find whether a server that hangs up wants TLS, or a client certificate.

        Many say neither in words. This shakes hands once more, and sends no request.
        """
        is_plain, parts = url.startswith("http:"), URL(url, encoded=True)
        if is_plain and parts.is_default_port():
            return None
        url = f"https:{urls.origin_of(url).partition(':')[2]}/"
        identity, came = None if is_plain else self.identity(url), set()

        def watch(_: object, way: str, version: int, kind: int, message: int, data: bytes) -> None:
            if way == "read" and kind == _HANDSHAKE:
                came.add(message)

        watched = contexts.new_context(self.trusted, identity, self._allowed(url))
        watched._msg_callback = watch  # type: ignore[attr-defined]

        def context(to: str) -> ssl.SSLContext:
            return watched if urls.host_of(to) == urls.host_of(url) else self.context(to)

        is_refused = False
        try:
            async with asyncio.timeout(min(_PROBE_SECONDS, self.timeout / 2)):
                connector = await self._connector(str(parts), context=context)
                async with connector.once(url, self.proxy) as connection:
                    # Under TLS 1.3 a certificate is refused only after the handshake.
                    if connection.protocol is not None and _CERTIFICATE_REQUEST in came:
                        await asyncio.wait_for(connection.protocol.read(), _REFUSAL_SECONDS)
        except failures.CLIENT_ERRORS as error:
            is_refused = not isinstance(error, TimeoutError)
        if is_plain:
            return errors.ONLY_TLS if came else None
        if is_refused and _CERTIFICATE_REQUEST in came:
            return errors.REFUSES_CERTIFICATE if identity else errors.WANTS_CERTIFICATE
        return None
