"""Turns the browser's errors into FetchErrors of the kinds that plain HTTP has for the same."""

import re

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.model.reasons import FailureKind

NO_KNOWN_END = "it may be cut short, since it has no charset, no length and no </html>"
_UNKNOWN_ISSUER = f"{failures.UNKNOWN_ISSUER} to the browser. Name it in `fetch.tls.ca`"
# A part of Chromium's or Firefox's name for an error, its kind, and any reason of its own.
_ERRORS = (
    ("NAME_NOT_RESOLVED|UNKNOWN_HOST", FailureKind.NO_SUCH_NAME, None),
    ("PROXY_CONNECTION", FailureKind.NO_PROXY, None),
    ("CONNECTION_REFUSED", FailureKind.REFUSED, None),
    ("TUNNEL_CONNECTION|UNREACHABLE|CONNECTION_FAILED", FailureKind.NO_CONNECTION, None),
    ("CERT_AUTHORITY_INVALID|UNKNOWN_ISSUER", FailureKind.BAD_CERTIFICATE, _UNKNOWN_ISSUER),
    ("CERT_DATE_INVALID|EXPIRED_CERT", FailureKind.BAD_CERTIFICATE, failures.EXPIRED),
    ("CERT_COMMON_NAME|BAD_CERT_DOMAIN", FailureKind.BAD_CERTIFICATE, failures.OTHER_HOST),
    ("CLIENT_AUTH", FailureKind.WANTS_CLIENT_CERTIFICATE, None),
    ("CERT", FailureKind.BAD_CERTIFICATE, None),
    ("VERSION_OR_CIPHER|UNRECOGNIZED_NAME|NO_CYPHER", FailureKind.NO_CIPHER, None),
    ("SSL", FailureKind.NO_HANDSHAKE, None),
    ("EMPTY_RESPONSE|CONNECTION_(CLOSED|RESET|ABORTED)|NET_RESET", FailureKind.CLOSED, None),
    ("SOCKET_NOT_CONNECTED", FailureKind.CLOSED, None),
    ("HEADERS_TOO_BIG", FailureKind.LONG_HEADERS, None),
    ("MULTIPLE_CONTENT_LENGTH", FailureKind.TWO_LENGTHS, None),
    ("INVALID_HTTP_RESPONSE", FailureKind.NOT_HTTP, None),
    ("TIMED_OUT|NET_TIMEOUT", FailureKind.OTHER, "timeout: the connection gave no answer"),
    ("UNSAFE_PORT|PORT_ACCESS", FailureKind.UNSENDABLE, "the browser refuses to use that port"),
    ("INVALID_URL|invalid URL|INVALID_ARGUMENT", FailureKind.UNSENDABLE, None),
)


def from_navigation(message: str) -> FetchError:
    """Return the error for a failed load. Only its name is used, as the text has the URL."""
    found = re.search(r"\b(ERR|NS_ERROR|SEC_ERROR|SSL_ERROR)_[A-Z0-9_]+|invalid URL", message)
    if not found:
        return crashed()
    for pattern, kind, reason in _ERRORS:
        if re.search(pattern, found[0]):
            return FetchError.of(kind, reason)
    return FetchError(f"the browser could not load the page ({found[0]})", may_pass=True)


def is_network_failure(failure: str) -> bool:
    """Return True unless the page called the request off, or its own policy forbade it."""
    return failure.startswith(("net::", "NS_", "SEC_", "SSL_")) and not re.search(
        "(ERR|BINDING)_ABORTED|BLOCKED_BY_CSP", failure
    )


def is_browser_error(error: BaseException) -> bool:
    """Return True unless the error is a bug here. A dead driver gives a bare Exception."""
    from playwright.async_api import Error

    return isinstance(error, Error | TimeoutError) or type(error) is Exception


def is_lost_frame(error: BaseException) -> bool:
    """Return True if a frame was removed, or navigated away, while it was being asked."""
    lost = "detached|context was destroyed|Cannot find context|Unable to adopt|context they were"
    return is_browser_error(error) and bool(re.search(lost, str(error)))


def is_replaced_element(error: BaseException) -> bool:
    """Return True if the page took an element away while it was being used."""
    return is_browser_error(error) and "not attached to the DOM" in str(error)


def crashed() -> FetchError:
    """Return the error for a browser or tab that died."""
    return FetchError("the browser or its tab crashed", may_pass=True)


def loads_too_much(what: str, limit: int) -> FetchError:
    """Return the error for a page whose requests bring too many bytes."""
    reason = f"{what} is over the limit of {limit:,} bytes. Raise max_size"
    return FetchError(reason, may_pass=False)


def hung() -> FetchError:
    """Return the error for a page whose script never yields."""
    return FetchError("timeout: the page's script does not end", may_pass=True)
