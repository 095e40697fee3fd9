"""Why a fetch failed, in words that group, and whether another attempt could help."""

import errno
import re
import socket
import ssl
from collections.abc import Iterator
from http import HTTPStatus

import aiohttp

from thresher.fetch.guard import PrivateAddress
from thresher.model.codings import BadCoding, TooLarge
from thresher.source.spec import Fetch

PRIVATE_ADDRESS = "address guard: the host has a private address. To trust it, name it in `hosts`"
DEFERRING = (429, 503)
TEMPORARY = (302, 303, 307)
REDIRECTS = (301, 308, *TEMPORARY)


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


def of_status(status: int) -> FetchError:
    try:
        reason = f"HTTP {status} {HTTPStatus(status).phrase}"
    except ValueError:
        reason = f"HTTP {status}"
    return FetchError(reason, may_pass=status >= 500 or status in (202, 304, 408, 425))


def explain(error: BaseException, settings: Fetch) -> tuple[str, bool]:
    for cause in _causes(error):
        # Several addresses that all fail arrive as one error that quotes them.
        if isinstance(cause, PrivateAddress) or "is not a public address" in str(cause):
            return PRIVATE_ADDRESS, False
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return f"TLS: {cause.verify_message}", False
    if isinstance(error, TooLarge):
        return f"the page is over max_size ({settings.max_size:,} bytes)", False
    if isinstance(error, BadCoding):
        return str(error), True
    if isinstance(error, TimeoutError):
        return f"timeout: no whole response within {settings.timeout:g} s", True
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}", error.status >= 500
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "cannot connect to the proxy", True
    if isinstance(error, aiohttp.ClientPayloadError):
        return "the response was cut short", True
    if isinstance(error, aiohttp.ClientResponseError):
        too_long = re.search("more than|too many headers", error.message, re.IGNORECASE)
        return "the headers are over the limit" if too_long else "the reply is not HTTP", True
    return _of_network(error)


def _of_network(error: BaseException) -> tuple[str, bool]:
    for cause in reversed(list(_causes(error))):
        if isinstance(cause, ssl.SSLError):
            reason = getattr(cause, "reason", None) or "handshake failed"
            return f"TLS: {reason.replace('_', ' ').lower()}", True
        if isinstance(cause, socket.gaierror):
            return "DNS: the host's name does not resolve", True
        if isinstance(cause, OSError) and cause.errno == errno.ECONNREFUSED:
            return "connection refused", True
    if isinstance(error, aiohttp.ClientConnectorError):
        return "cannot connect", True
    if isinstance(error, ValueError):
        return "the URL or a header cannot be sent", False
    return "the connection closed before a whole response", True


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
