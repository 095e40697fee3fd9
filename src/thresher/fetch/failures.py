"""FetchError, and how a status or a client library's exception becomes one."""

import errno
import re
import socket
import ssl
from collections.abc import Iterator
from http import HTTPStatus

import aiohttp

from thresher.fetch import address_guard
from thresher.model import open_files, trust_store
from thresher.model.compression import BadCoding, TooLarge
from thresher.model.reasons import ASK_THE_OWNER, FailureKind, Retry

_PROXY_REMEDIES = {
    **dict.fromkeys((401, 407), ". It refuses the user and password: check them in `fetch.proxy`"),
    403: ". It does not allow this host or this user: ask its owner, or change `fetch.proxy`",
}
# What nginx, Apache and Go's server say in a 400.
_BAD_REQUEST_TEXTS = {
    rb"No required SSL certificate was sent": FailureKind.WANTS_CLIENT_CERTIFICATE,
    rb"The SSL certificate error": FailureKind.REFUSES_CLIENT_CERTIFICATE,
    rb"HTTP (request (was sent )?)?to (an )?(HTTPS|SSL-enabled) (port|server)": (
        FailureKind.ONLY_TLS
    ),
}
# By the names that OpenSSL and BoringSSL share. The first that is found gives the kind.
_TLS_ERROR_NAMES = {
    "CERTIFICATE_REQUIRED": FailureKind.WANTS_CLIENT_CERTIFICATE,
    "ALERT_(UNKNOWN_CA|ACCESS_DENIED|.*CERTIFICATE)": FailureKind.REFUSES_CLIENT_CERTIFICATE,
    "UNSUPPORTED_PROTOCOL|ALERT_PROTOCOL_VERSION|VERSION_TOO_LOW": FailureKind.OLD_TLS,
    "WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE|PACKET_LENGTH_TOO_LONG": FailureKind.NOT_TLS,
    "HANDSHAKE_FAILURE|INSUFFICIENT_SECURITY|UNRECOGNIZED_NAME|KEY_TOO_SMALL": (
        FailureKind.NO_CIPHER
    ),
}

# OpenSSL's codes for a certificate that fails.
X509_NOT_YET_VALID, X509_EXPIRED, X509_SELF_SIGNED, X509_SELF_SIGNED_IN_CHAIN = 9, 10, 18, 19
X509_NO_ISSUER = (2, X509_SELF_SIGNED_IN_CHAIN, 20, 21)
X509_OTHER_HOST, X509_SMALL_KEY = (62, 64), (66, 67)

# The reasons for FailureKind.BAD_CERTIFICATE that more than one level gives.
EXPIRED = f"TLS: the certificate has expired. {ASK_THE_OWNER}, if this machine's clock is right"
UNKNOWN_ISSUER = "TLS: the certificate's issuer is unknown"
OTHER_HOST = (
    "TLS: the certificate is for another host (name mismatch). "
    "In the URL, use a name that it is for"
)


class FetchError(Exception):
    """A fetch gave no page.

    With `may_pass` it is retried, and with `blocked` the next level is tried. `reason` becomes the
    dead letter's, so it should be the same for every page that fails in the same way.
    """

    def __init__(
        self,
        reason: str,
        *,
        may_pass: bool,
        chain: tuple[str, ...] = (),
        wait: float | None = None,
        blocked: bool = False,
        credits: int | None = None,
        kind: FailureKind = FailureKind.OTHER,
    ) -> None:
        super().__init__(reason)
        self.reason, self.may_pass, self.chain = reason, may_pass, chain
        self.kind = FailureKind.BLOCKED if blocked else kind
        self.wait = wait  # that the host asked for
        self.credits = credits  # what a paid call cost, if that is known
        self._retry = kind.retry

    @classmethod
    def of(cls, kind: FailureKind, reason: str | None = None) -> "FetchError":
        """Make an error with this kind's retry policy and, by default, its sentence."""
        return cls(reason or kind.sentence, may_pass=kind.retry is not Retry.NEVER, kind=kind)

    @property
    def blocked(self) -> bool:
        """Whether the site refused this level, so that another may do."""
        return self.kind is FailureKind.BLOCKED

    @property
    def is_transient(self) -> bool:
        """Whether a later run could succeed with no change to the source."""
        return self.may_pass and self._retry is Retry.LATER

    def restated(self, reason: str, kind: FailureKind = FailureKind.OTHER) -> "FetchError":
        """Return a copy with another reason and kind, which is retried as this one would be.

        It is for a failure at another address than the page's, such as a redirect's or a
        provider's. Running out of files is this machine's fault wherever it happens, so that stays.
        """
        kind = self.kind if self.kind is FailureKind.OUT_OF_FILES else kind
        error = FetchError(
            reason, may_pass=self.may_pass, chain=self.chain, credits=self.credits, kind=kind
        )
        error._retry = self._retry
        return error


# All that aiohttp, with thresher's connector, raises for a fetch that fails.
CLIENT_ERRORS = (FetchError, aiohttp.ClientError, OSError, ValueError, TooLarge, BadCoding)
# Those of them that say that a response came, but could not be read.
RESPONSE_ERRORS = (FetchError, aiohttp.ClientPayloadError, aiohttp.ClientResponseError, BadCoding)


def too_large(max_size: int) -> FetchError:
    """Return the error for a page that is over `fetch.max_size`."""
    return FetchError(f"the page is over max_size ({max_size:,} bytes)", may_pass=False)


def timed_out(seconds: float) -> FetchError:
    """Return the error for a response that was not whole within `fetch.timeout`."""
    return FetchError.of(FailureKind.TIMED_OUT, f"timeout: no whole response within {seconds:g} s")


def irregular_http_reason(level: str) -> str:
    """Say that a response breaks the rules of HTTP, and that this other level may read it."""
    return f"{FailureKind.IRREGULAR_HTTP.sentence}. Add `{level}` to `fetch.levels`"


def unknown_issuer_reason(detail: str) -> str:
    """Say that a certificate's issuer is not trusted, and how to trust it."""
    remedy = "If you trust it, name its authority's certificate in `fetch.tls.ca` or SSL_CERT_FILE"
    return _with_trust_store_problems(f"{UNKNOWN_ISSUER} ({detail}). {remedy}")


def from_status(status: int, body: bytes = b"") -> FetchError:
    """Return the error for a response whose status gives no page."""
    for text, kind in _BAD_REQUEST_TEXTS.items() if status == 400 else ():
        if re.search(text, body[:1000]):
            return FetchError.of(kind)
    if status == 407:
        return from_proxy_status(status)
    try:
        reason = f"HTTP {status} {HTTPStatus(status).phrase}"
    except ValueError:
        reason = f"HTTP {status}"
    may_pass = status >= 500 or status in (202, 304, 408, 425)
    return FetchError(reason, may_pass=may_pass, blocked=status == 403)


def from_proxy_status(status: int) -> FetchError:
    """Return the error for a request that `fetch.proxy` refused with this status."""
    reason = f"the proxy answered HTTP {status}{_PROXY_REMEDIES.get(status, '')}"
    may_pass = status >= 500 or status in (408, 429)
    kind = FailureKind.PROXY_FAILED if status >= 500 else FailureKind.PROXY_REFUSED
    kind = FailureKind.PROXY_PASSWORD if status in (401, 407) else kind
    return FetchError(reason, may_pass=may_pass, kind=kind)


def from_proxy_error(error: BaseException) -> FetchError:
    """Return the error for a connection to `fetch.proxy` itself that could not be made."""
    failure = from_exception(error, 0, 0)
    if failure.kind is FailureKind.OUT_OF_FILES:
        return failure
    if failure.kind is FailureKind.NO_SUCH_NAME:
        return FetchError.of(FailureKind.NO_SUCH_PROXY)
    if failure.may_pass:
        return FetchError.of(FailureKind.NO_PROXY)
    reason = failure.reason.replace("the URL", "`fetch.proxy`")
    return failure.restated(f"{FailureKind.NO_PROXY.sentence}: {reason}", FailureKind.NO_PROXY)


def from_exception(error: BaseException, timeout: float, max_size: int) -> FetchError:
    """Return the error for what a client raised, in a fetch that was held to these limits."""
    if any(map(open_files.is_shortage, _causes(error))):
        return FetchError.of(FailureKind.OUT_OF_FILES)
    for cause in _causes(error):
        if isinstance(cause, FetchError):
            return cause
        if address_guard.is_refusal(cause):
            return FetchError.of(FailureKind.PRIVATE_ADDRESS)
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return FetchError.of(FailureKind.BAD_CERTIFICATE, _certificate_reason(cause))
        if isinstance(cause, ssl.SSLError) and (kind := kind_of_tls_error(str(cause))):
            return FetchError.of(kind)
    if isinstance(error, TooLarge):
        return too_large(max_size)
    if isinstance(error, BadCoding):
        return FetchError(str(error), may_pass=True)
    if isinstance(error, TimeoutError):
        return timed_out(timeout)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return from_proxy_status(error.status)
    return FetchError.of(_kind_of_network_error(error))


def kind_of_tls_error(text: str) -> FailureKind | None:
    """Return the kind for a TLS library's message, if it names an error that no retry mends."""
    return next((kind for name, kind in _TLS_ERROR_NAMES.items() if re.search(name, text)), None)


def _kind_of_network_error(error: BaseException) -> FailureKind:
    if isinstance(error, aiohttp.ClientPayloadError):
        return FailureKind.CUT_SHORT
    if isinstance(error, aiohttp.ClientResponseError):
        too_long = re.search("more than|too many headers", error.message, re.IGNORECASE)
        return FailureKind.LONG_HEADERS if too_long else FailureKind.NOT_HTTP
    for cause in reversed(list(_causes(error))):
        if isinstance(cause, ssl.SSLError):
            is_handshake = isinstance(error, aiohttp.ClientConnectorError | ssl.SSLError)
            return FailureKind.NO_HANDSHAKE if is_handshake else FailureKind.CLOSED
        if isinstance(cause, socket.gaierror):
            is_away = cause.errno == socket.EAI_AGAIN
            return FailureKind.NO_NAME_SERVER if is_away else FailureKind.NO_SUCH_NAME
        if isinstance(cause, OSError) and cause.errno == errno.ECONNREFUSED:
            return FailureKind.REFUSED
    if isinstance(error, aiohttp.ClientConnectorError):
        return FailureKind.NO_CONNECTION
    return FailureKind.UNSENDABLE if isinstance(error, ValueError) else FailureKind.CLOSED


def _certificate_reason(error: ssl.SSLCertVerificationError) -> str:
    code = error.verify_code
    if code == X509_EXPIRED:
        return EXPIRED
    if code == X509_NOT_YET_VALID:
        return "TLS: the certificate is not yet valid. Check this machine's clock"
    if code == X509_SELF_SIGNED:
        remedy = "If you trust it, name its file in `fetch.tls.ca` or SSL_CERT_FILE"
        return _with_trust_store_problems(f"TLS: the certificate is self-signed. {remedy}")
    if code in X509_NO_ISSUER:
        return unknown_issuer_reason(error.verify_message)
    if code not in X509_OTHER_HOST:
        return f"{FailureKind.BAD_CERTIFICATE.sentence} ({error.verify_message}). {ASK_THE_OWNER}"
    from thresher.fetch.tls_issuers import host_names_in

    names = [name for leaf in getattr(error, "sent", ())[:1] for name in host_names_in(leaf)]
    shown = ", ".join(re.sub(r"[^\w*.:-]", "?", name[:100]) for name in names[:3])
    return f"{OTHER_HOST}: {shown}" if shown else OTHER_HOST


def _with_trust_store_problems(reason: str) -> str:
    return ". ".join((reason, *trust_store.extra_authorities().problems))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
