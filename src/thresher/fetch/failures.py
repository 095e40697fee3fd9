"""Why a fetch failed, in words that group, and whether another attempt could help."""

import errno
import re
import socket
import ssl
from collections.abc import Iterator
from http import HTTPStatus

import aiohttp

from thresher.fetch.address_guard import PrivateAddress
from thresher.fetch.tls import errors as tls
from thresher.model import open_files
from thresher.model.codings import BadCoding, TooLarge

PRIVATE_ADDRESS = "address guard: the host has a private address. To trust it, name it in `hosts`"
NO_SUCH_NAME = "DNS: the host's name does not resolve. Check its spelling, and the network"
NO_NAME_SERVER = "DNS: the host's name does not resolve, as no name server answers"
REFUSED = "connection refused"
NO_CONNECTION = "cannot connect"
NO_PROXY = "cannot connect to the proxy"
NO_SUCH_PROXY = "DNS: the proxy's name does not resolve. Check `fetch.proxy`, and the network"
UNSENDABLE = "the URL or a header cannot be sent"
CLOSED = "the connection closed before a whole response"
NOT_HTTP = "the reply is not HTTP. Check the URL's scheme and port"
LONG_HEADERS = "the headers are over the limit"
CUT_SHORT = "the response was cut short"
IRREGULAR = "the reply is not HTTP that this level reads"
PAST_ITS_LENGTH = "the body runs past its Content-Length, so where it ends is unknown"
TWO_LENGTHS = "the reply has two values of Content-Length, so where it ends is unknown"
# How the reasons begin that are the same for every page of a host.
OF_THE_CONNECTION = ("TLS: ", "DNS: ", "the proxy ", NO_PROXY, NOT_HTTP)

_PROXY_REMEDIES = {
    **dict.fromkeys((401, 407), ". It refuses the user and password: check them in `fetch.proxy`"),
    403: ". It does not allow this host or this user: ask its owner, or change `fetch.proxy`",
}
# What nginx, Apache and Go's server say in a 400.
_IN_A_BAD_REQUEST = {
    rb"No required SSL certificate was sent": tls.WANTS_CERTIFICATE,
    rb"The SSL certificate error": tls.REFUSES_CERTIFICATE,
    rb"HTTP (request (was sent )?)?to (an )?(HTTPS|SSL-enabled) (port|server)": tls.ONLY_TLS,
}


class FetchError(Exception):
    """A fetch gave no page. `may_pass` says whether another attempt could help."""

    def __init__(
        self,
        reason: str,
        *,
        may_pass: bool,
        chain: tuple[str, ...] = (),
        wait: float | None = None,
        blocked: bool = False,
        credits: int | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason, self.may_pass, self.chain = reason, may_pass, chain
        self.wait = wait  # that the host asked for
        self.blocked = blocked  # the site refused this level, so another may do
        self.credits = credits  # what a paid call cost, if that is known

    @property
    def is_transient(self) -> bool:
        """Some failures get a few more attempts, but if they persist the source is wrong."""
        signs: tuple[str, ...] = (NO_SUCH_NAME, NO_SUCH_PROXY, NOT_HTTP, IRREGULAR)
        signs += (tls.WANTS_CERTIFICATE, tls.REFUSES_CERTIFICATE)
        return self.may_pass and not any(sign in self.reason for sign in signs)


# All that aiohttp, with thresher's connector, raises for a fetch that fails.
CLIENT_ERRORS = (FetchError, aiohttp.ClientError, OSError, ValueError, TooLarge, BadCoding)


def from_status(status: int, body: bytes = b"") -> FetchError:
    for sign, reason in _IN_A_BAD_REQUEST.items() if status == 400 else ():
        if re.search(sign, body[:1000]):
            return FetchError(reason, may_pass=False)
    if status == 407:
        return proxy_refused(status)
    try:
        reason = f"HTTP {status} {HTTPStatus(status).phrase}"
    except ValueError:
        reason = f"HTTP {status}"
    return FetchError(reason, may_pass=status >= 500 or status in (202, 304, 408, 425))


def irregular(readers: str) -> FetchError:
    return FetchError(f"{IRREGULAR}. Add {readers} to `fetch.levels`", may_pass=True)


def too_large(max_size: int) -> FetchError:
    return FetchError(f"the page is over max_size ({max_size:,} bytes)", may_pass=False)


def timed_out(seconds: float) -> FetchError:
    return FetchError(f"timeout: no whole response within {seconds:g} s", may_pass=True)


def proxy_refused(status: int) -> FetchError:
    reason = f"the proxy answered HTTP {status}{_PROXY_REMEDIES.get(status, '')}"
    return FetchError(reason, may_pass=status >= 500 or status in (408, 429))


def from_proxy_error(error: BaseException) -> FetchError:
    """Explain why no connection to the proxy itself was made."""
    failure = from_exception(error, 0, 0)
    if failure.reason == open_files.SHORTAGE:
        return failure
    if failure.reason == NO_SUCH_NAME:
        return FetchError(NO_SUCH_PROXY, may_pass=True)
    if failure.may_pass:
        return FetchError(NO_PROXY, may_pass=True)
    reason = failure.reason.replace("the URL", "`fetch.proxy`")
    return FetchError(f"{NO_PROXY}: {reason}", may_pass=False)


def from_exception(error: BaseException, timeout: float, max_size: int) -> FetchError:
    """A client's error, in a fetch that was held to these limits."""
    if any(map(open_files.is_shortage, _causes(error))):
        return FetchError(open_files.SHORTAGE, may_pass=True)
    for cause in _causes(error):
        if isinstance(cause, FetchError):
            return cause
        # Several addresses that all fail arrive as one error that quotes them.
        if isinstance(cause, PrivateAddress) or "is not a public address" in str(cause):
            return FetchError(PRIVATE_ADDRESS, may_pass=False)
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return FetchError(tls.of_certificate(cause), may_pass=False)
        if isinstance(cause, ssl.SSLError) and (reason := tls.of_name(str(cause))):
            return FetchError(reason, may_pass=False)
    if isinstance(error, TooLarge):
        return too_large(max_size)
    if isinstance(error, TimeoutError):
        return timed_out(timeout)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return proxy_refused(error.status)
    reason = of_the_reply(error) or _of_the_network(error)
    return FetchError(reason, may_pass=reason not in (UNSENDABLE, LONG_HEADERS))


def of_the_reply(error: BaseException) -> str | None:
    if isinstance(error, BadCoding | FetchError):
        return str(error)
    if isinstance(error, aiohttp.ClientPayloadError):
        return CUT_SHORT
    if isinstance(error, aiohttp.ClientResponseError):
        too_long = re.search("more than|too many headers", error.message, re.IGNORECASE)
        return LONG_HEADERS if too_long else NOT_HTTP
    return None


def _of_the_network(error: BaseException) -> str:
    for cause in reversed(list(_causes(error))):
        if isinstance(cause, ssl.SSLError):
            is_handshake = isinstance(error, aiohttp.ClientConnectorError | ssl.SSLError)
            return tls.NO_HANDSHAKE if is_handshake else CLOSED
        if isinstance(cause, socket.gaierror):
            return NO_NAME_SERVER if cause.errno == socket.EAI_AGAIN else NO_SUCH_NAME
        if isinstance(cause, OSError) and cause.errno == errno.ECONNREFUSED:
            return REFUSED
    if isinstance(error, aiohttp.ClientConnectorError):
        return NO_CONNECTION
    return UNSENDABLE if isinstance(error, ValueError) else CLOSED


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
