"""TLS as in a browser: every certificate is verified, and a missing issuer is downloaded.

Every use of a private part of `ssl` is in `_VerifyingSSLObject` or `_recording_context`.
"""

import asyncio
import secrets
import ssl
import tempfile
from base64 import b64encode
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

import aiohttp
from yarl import URL

from thresher.fetch import address_guard, failures
from thresher.fetch.connector import Connector
from thresher.fetch.failures import FetchError
from thresher.fetch.responses import read_body, redirect_url
from thresher.model import compression, trust_store, urls
from thresher.model.reasons import FailureKind
from thresher.source.tls import Certificates, ClientCertificate

T = TypeVar("T")

_MAX_ATTEMPTS = 3
_ISSUER_BYTES = 100_000
_ISSUER_SECONDS = 15
_ISSUER_REDIRECTS = 3
_PROBE_SECONDS = 10
_REFUSAL_SECONDS = 4  # less than a server waits for a request
_CERTIFICATE_REQUEST, _HANDSHAKE = 13, 22  # as TLS numbers them
# Browsers offer no DHE, and take a key of 1,024 bits, which only a private authority would sign.
_SMALL_KEY_CIPHERS = f"@SECLEVEL=1:{trust_store.CIPHERS}:!DHE"
# An issuer that the server sent may be outdated, and a current one be had elsewhere.
_MAY_LACK_AN_ISSUER = (*failures.X509_NO_ISSUER, failures.X509_NOT_YET_VALID, failures.X509_EXPIRED)
_WORTH_A_PROBE = {
    FailureKind.CLOSED,
    FailureKind.NO_CONNECTION,
    FailureKind.NOT_HTTP,
    FailureKind.NO_HANDSHAKE,
    FailureKind.NO_CIPHER,
    FailureKind.WANTS_CLIENT_CERTIFICATE,
    FailureKind.REFUSES_CLIENT_CERTIFICATE,
}


class _Quirks(NamedTuple):
    """What one server needs beyond the usual settings."""

    intermediates: frozenset[bytes] = frozenset()  # they complete its chain, but are not trusted
    small_keys: bool = False


@dataclass(eq=False)
class TlsClient:
    """Makes one source's TLS connections, mends those that fail, and explains the others.

    All that it learns of a server stays with this source, and with that server's origin.
    """

    certificates: Certificates = field(default_factory=Certificates)
    owns: Callable[[str], bool] = lambda url: False  # may its host see the client certificate?
    trusts: Callable[[str], bool] = lambda url: False  # may its host have a private address?
    proxy: str | None = field(default=None, repr=False)
    timeout: float = 30
    user_agent: str = field(default="thresher", repr=False)

    def __post_init__(self) -> None:
        self.answered: set[str] = set()  # the origins that have sent a response
        self._quirks: dict[str, _Quirks] = {}  # by origin
        self._downloads: dict[str, bytes | FetchError] = {}
        self._probed: dict[str, FailureKind | None] = {}  # by origin
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @cached_property
    def trusted(self) -> tuple[bytes, ...]:
        """The usual authorities and those of `fetch.tls.ca`, in DER."""
        return (*trust_store.trusted(), *self.certificates.authorities)

    def client_certificate(self, url: str) -> ClientCertificate | None:
        """Return the certificate to offer to this URL's host, if there is one and it may."""
        return self.certificates.client if self.certificates.client and self.owns(url) else None

    def has_settings_for(self, url: str) -> bool:
        """Return True if `fetch.tls` bears on a connection to this URL."""
        return bool(self.certificates.authorities or self.client_certificate(url))

    def context(self, url: str | None = None) -> ssl.SSLContext:
        """Return the context for a site, or with no URL for the proxy."""
        if url is None:
            return _shared_context(self.trusted, None, _Quirks())
        return _shared_context(self.trusted, self.client_certificate(url), self._quirks_of(url))

    async def connect(self, url: str, attempt: Callable[[], Awaitable[T]]) -> T:
        """Call `attempt`, which uses `context`, and again while its failure can be mended."""
        tried = set()
        while True:
            tried.add(self._quirks_of(url))
            try:
                return await attempt()
            except ssl.SSLError as error:  # or aiohttp's subclass, which has it as its cause
                quirks = await self._quirks_to_try(url, error)
                if quirks in tried or len(tried) == _MAX_ATTEMPTS:
                    raise
                self._quirks[urls.origin_of(url)] = quirks

    async def verified_issuers(self, url: str) -> tuple[bytes, ...]:
        """Shake hands for a level that has its own TLS, and return the issuers that were verified.

        Raises FetchError, which says more about a certificate than that level can.
        """
        try:
            async with asyncio.timeout(self.timeout):
                connector = await self._connector(url, retrying=self.connect)
                async with connector.connect_once(url) as connection:
                    transport = connection.transport
                    secured = transport and transport.get_extra_info("ssl_object")
                    return tuple(secured.verified_chain()[1:]) if secured else ()
        except failures.CLIENT_ERRORS as error:
            raise failures.from_exception(error, self.timeout, 0) from None

    async def diagnose(self, url: str, failure: FetchError) -> FetchError:
        """Return the failure, or a more exact one if a server that never answered has hung up."""
        if failure.kind not in _WORTH_A_PROBE or (origin := urls.origin_of(url)) in self.answered:
            return failure
        async with self._locks[origin]:
            if origin not in self._probed:
                self._probed[origin] = await self._probe(url)
        if not (kind := self._probed[origin]):
            return failure
        # A server that only offers to take a certificate may have hung up for another reason.
        may_pass = failure.may_pass and kind is not FailureKind.ONLY_TLS
        return FetchError(kind.sentence, may_pass=may_pass, chain=failure.chain, kind=kind)

    def _quirks_of(self, url: str) -> _Quirks:
        return self._quirks.get(urls.origin_of(url), _Quirks())

    async def _quirks_to_try(self, url: str, error: BaseException) -> _Quirks:
        """Return the settings that may mend this error, which are the same ones if none can."""
        quirks, cause = self._quirks_of(url), error.__cause__ or error
        code = getattr(cause, "verify_code", None)
        if code in failures.X509_SMALL_KEY or getattr(cause, "reason", None) == "DH_KEY_TOO_SMALL":
            return quirks._replace(small_keys=True)
        if not (isinstance(cause, _ChainRejected) and code in _MAY_LACK_AN_ISSUER):
            return quirks
        from thresher.fetch.tls_issuers import find_intermediates

        # Half of the request's time, so that the failure is told as this one and not as a timeout.
        until = asyncio.get_running_loop().time() + min(_ISSUER_SECONDS, self.timeout / 2)
        found, failure = await find_intermediates(
            cause.sent, self.trusted, lambda issuer_url: self._issuer_at(issuer_url, until)
        )
        if failure and code in failures.X509_NO_ISSUER:
            detail = f"it is not sent, and cannot be fetched from {failure.reason}"
            reason = failures.unknown_issuer_reason(detail)
            raise failure.restated(reason, FailureKind.BAD_CERTIFICATE) from error
        # Servers behind one name may have different issuers, so earlier ones are kept.
        return quirks._replace(intermediates=quirks.intermediates | found)

    async def _issuer_at(self, url: str, until: float) -> bytes:
        """Return an issuer's certificate, which is downloaded only once. Raises FetchError."""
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
                connector = await self._connector(url)
                async with (
                    aiohttp.ClientSession(connector=connector) as session,
                    session.get(
                        URL(url, encoded=True),
                        headers={"User-Agent": self.user_agent, "Accept-Encoding": "identity"},
                        proxy=connector.http_proxy,
                        allow_redirects=False,
                        auto_decompress=False,
                    ) as reply,
                ):
                    if reply.status == 200:
                        coding, chunks = reply.headers.get("Content-Encoding"), reply.content
                        return (await read_body(chunks.iter_any(), coding, _ISSUER_BYTES))[1]
                if not (target := redirect_url(url, reply.status, reply.headers.get("Location"))):
                    break
                url = target
            return failures.from_status(reply.status)
        except compression.TooLarge:
            return FetchError("too large for a certificate", may_pass=False)
        except failures.CLIENT_ERRORS as error:
            return failures.from_exception(error, self.timeout, _ISSUER_BYTES)

    async def _connector(self, url: str, **options: Any) -> Connector:
        """Make a connector for one URL, under the address guard."""
        host = URL(url, encoded=True).raw_host or ""
        factory = await address_guard.socket_factory(host, self.trusts(url), self.proxy)
        return Connector(
            socket_factory=factory, proxy=self.proxy, **{"context": self.context, **options}
        )

    async def _probe(self, url: str) -> FailureKind | None:
        """Find whether a server that hangs up wants TLS, or a client certificate.

        Many say neither in words. This shakes hands once more, and sends no request.
        """
        is_plain = url.startswith("http:")
        if is_plain and URL(url, encoded=True).is_default_port():
            return None
        secure_url = f"https:{urls.origin_of(url).partition(':')[2]}/"
        certificate = None if is_plain else self.client_certificate(secure_url)
        probe = _ProbeContext(ssl.PROTOCOL_TLS_CLIENT)
        probe.shared = _recording_context(self.trusted, certificate, self._quirks_of(secure_url))
        probe.received = received = set[int]()

        def context(to: str) -> ssl.SSLContext:
            return probe if urls.host_of(to) == urls.host_of(secure_url) else self.context(to)

        is_refused = False
        try:
            async with asyncio.timeout(min(_PROBE_SECONDS, self.timeout / 2)):
                connector = await self._connector(url, context=context)
                async with connector.connect_once(secure_url) as connection:
                    # Under TLS 1.3 a certificate is refused only after the handshake.
                    if connection.protocol is not None and _CERTIFICATE_REQUEST in received:
                        await asyncio.wait_for(connection.protocol.read(), _REFUSAL_SECONDS)
        except failures.CLIENT_ERRORS as error:
            is_refused = not isinstance(error, TimeoutError)
        if is_plain:
            return FailureKind.ONLY_TLS if received else None
        if not (is_refused and _CERTIFICATE_REQUEST in received):
            return None
        if certificate:
            return FailureKind.REFUSES_CLIENT_CERTIFICATE
        return FailureKind.WANTS_CLIENT_CERTIFICATE


class _ChainRejected(ssl.SSLCertVerificationError):
    """A certificate that failed, with the chain that the server sent, in DER."""

    def __init__(self, code: int, message: str, sent: list[bytes]) -> None:
        super().__init__(ssl.SSL_ERROR_SSL, f"certificate verify failed: {message}")
        self.verify_code, self.verify_message, self.sent = code, message, sent


class _VerifyingSSLObject(ssl.SSLObject):
    """Tells which certificates a server sent, and never lets an intermediate end a chain."""

    _sslobj: Any  # its chains are public only from Python 3.13

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLCertVerificationError as error:
            sent = _der(self._sslobj.get_unverified_chain())
            raise _ChainRejected(error.verify_code, error.verify_message, sent) from None
        # OpenSSL trusts whatever in its store looks self-signed, and intermediates must go there.
        intermediates = getattr(self.context, "intermediates", None)
        if intermediates and self.verified_chain()[-1] in intermediates:
            code = failures.X509_SELF_SIGNED_IN_CHAIN
            raise _ChainRejected(code, "self-signed certificate in chain", [])

    def verified_chain(self) -> list[bytes]:
        return _der(self._sslobj.get_verified_chain())


class _ProbeContext(ssl.SSLContext):
    """Opens one probe's connections from a shared context, since a new one takes 35 ms to fill."""

    shared: ssl.SSLContext
    received: set[int]  # the types of the handshake messages that the server has sent

    def wrap_bio(self, *args: Any, **kwargs: Any) -> ssl.SSLObject:
        connection = self.shared.wrap_bio(*args, **kwargs)
        connection.received = self.received  # type: ignore[attr-defined]
        return connection


def _der(chain: list[Any] | None) -> list[bytes]:
    return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in chain or ()]


def _new_context(
    trusted: tuple[bytes, ...], certificate: ClientCertificate | None, quirks: _Quirks
) -> ssl.SSLContext:
    intermediates = quirks.intermediates.difference(trusted)
    context = trust_store.new_context((*trusted, *intermediates))
    context.sslobject_class = _VerifyingSSLObject
    if intermediates:
        context.intermediates = intermediates  # type: ignore[attr-defined]
        context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN  # which would trust each of them
    if quirks.small_keys:
        context.set_ciphers(_SMALL_KEY_CIPHERS)
    if certificate:
        _load_certificate(context, certificate.chain, certificate.key)
    return context


# Only connections that agree in every argument share a context, so no source gets another's.
_shared_context = lru_cache(maxsize=64)(_new_context)


@lru_cache(maxsize=8)
def _recording_context(
    trusted: tuple[bytes, ...], certificate: ClientCertificate | None, quirks: _Quirks
) -> ssl.SSLContext:
    """Return a context that notes, on each connection, which handshake messages it receives."""

    def record(connection: Any, way: str, version: int, kind: int, message: int, _: bytes) -> None:
        if way == "read" and kind == _HANDSHAKE:
            connection.received.add(message)

    context = _new_context(trusted, certificate, quirks)
    # `ssl` has no public way to tell that a server asked for a certificate.
    context._msg_callback = record  # type: ignore[attr-defined]
    return context


def _load_certificate(context: ssl.SSLContext, chain: bytes, key: bytes) -> None:
    """Give a context its own certificate. `ssl` reads only files, so the key is encrypted."""
    from cryptography.hazmat.primitives import serialization as forms

    password = secrets.token_hex().encode()
    loaded = forms.load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True)
    encrypted = loaded.private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.BestAvailableEncryption(password)
    )
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(chain + encrypted)
        context.load_cert_chain(file.name, password=password)


def self_signed_server() -> tuple[ssl.SSLContext, str]:
    """Make a server's context with a new key, and return it with the hash that pins that key."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    key, pem = ec.generate_private_key(ec.SECP256R1()), forms.Encoding.PEM
    name, dates = x509.Name.from_rfc4514_string("CN=thresher"), (datetime(2000, 1, 1), datetime.max)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    chain = draft.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    _load_certificate(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), chain, private)
    public = key.public_key().public_bytes(
        forms.Encoding.DER, forms.PublicFormat.SubjectPublicKeyInfo
    )
    return context, b64encode(sha256(public).digest()).decode()
