"""Why a page failed in the browser, in the words that plain HTTP uses for the same."""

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


def of_navigation(message: str) -> FetchError:
    """Only the error's name is used, since the message quotes the URL."""
    found = re.search(r"\b(ERR|NS_ERROR|SEC_ERROR|SSL_ERROR)_[A-Z0-9_]+|invalid URL", message)
    if not found:
        return crashed()
    for pattern, kind, reason in _ERRORS:
        if re.search(pattern, found[0]):
            return FetchError.of(kind, reason)
    return FetchError(f"the browser could not load the page ({found[0]})", may_pass=True)


def is_of_the_network(failure: str) -> bool:
    """Rather than a request that the page itself called off, or that its own policy forbids."""
    return failure.startswith(("net::", "NS_", "SEC_", "SSL_")) and not re.search(
        "(ERR|BINDING)_ABORTED|BLOCKED_BY_CSP", failure
    )


def is_the_browsers(error: BaseException) -> bool:
    """Rather than a bug here. Playwright raises a bare Exception when its driver has died."""
    from playwright.async_api import Error

    return isinstance(error, Error | TimeoutError) or type(error) is Exception


def is_of_a_lost_frame(error: BaseException) -> bool:
    """One that was removed, or went to another document, while it was being asked."""
    lost = "detached|context was destroyed|Cannot find context|Unable to adopt|context they were"
    return is_the_browsers(error) and bool(re.search(lost, str(error)))


def crashed() -> FetchError:
    return FetchError("the browser or its tab crashed", may_pass=True)


def loads_too_much(what: str, most: int) -> FetchError:
    reason = f"{what} is over the limit of {most:,} bytes. Raise max_size"
    return FetchError(reason, may_pass=False)


def hung() -> FetchError:
    return FetchError("timeout: the page's script does not end", may_pass=True)
