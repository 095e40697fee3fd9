"""Why a page failed in the browser, in the words that plain HTTP uses for the same."""

import re

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.tls import errors as tls

NO_KNOWN_END = "it may be cut short, since it has no charset, no length and no </html>"
_UNKNOWN_ISSUER = f"{tls.UNKNOWN_ISSUER} to the browser. Name it in `fetch.tls.ca`"
# A part of Chromium's or Firefox's name for an error, its reason, and whether it may pass.
_KNOWN = (
    ("NAME_NOT_RESOLVED|UNKNOWN_HOST", failures.NO_SUCH_NAME, True),
    ("PROXY_CONNECTION", failures.NO_PROXY, True),
    ("CONNECTION_REFUSED", failures.REFUSED, True),
    ("TUNNEL_CONNECTION|UNREACHABLE|CONNECTION_FAILED", failures.NO_CONNECTION, True),
    ("CERT_AUTHORITY_INVALID|UNKNOWN_ISSUER", _UNKNOWN_ISSUER, False),
    ("CERT_DATE_INVALID|EXPIRED_CERT", tls.EXPIRED, False),
    ("CERT_COMMON_NAME|BAD_CERT_DOMAIN", tls.other_host(), False),
    ("CLIENT_AUTH", tls.WANTS_CERTIFICATE, False),
    ("CERT", tls.INVALID, False),
    ("VERSION_OR_CIPHER|UNRECOGNIZED_NAME|NO_CYPHER", tls.NO_CIPHER, False),
    ("SSL", tls.NO_HANDSHAKE, True),
    ("EMPTY_RESPONSE|CONNECTION_(CLOSED|RESET|ABORTED)|NET_RESET", failures.CLOSED, True),
    ("SOCKET_NOT_CONNECTED", failures.CLOSED, True),
    ("HEADERS_TOO_BIG", failures.LONG_HEADERS, False),
    ("MULTIPLE_CONTENT_LENGTH", failures.TWO_LENGTHS, False),
    ("INVALID_HTTP_RESPONSE", failures.NOT_HTTP, True),
    ("TIMED_OUT|NET_TIMEOUT", "timeout: the connection gave no answer", True),
    ("UNSAFE_PORT|PORT_ACCESS", "the browser refuses to use that port", False),
    ("INVALID_URL|invalid URL|INVALID_ARGUMENT", failures.UNSENDABLE, False),
)


def of_navigation(message: str) -> FetchError:
    """Only the error's name is used, since the message quotes the URL."""
    found = re.search(r"\b(ERR|NS_ERROR|SEC_ERROR|SSL_ERROR)_[A-Z0-9_]+|invalid URL", message)
    if not found:
        return crashed()
    for pattern, reason, may_pass in _KNOWN:
        if re.search(pattern, found[0]):
            return FetchError(reason, may_pass=may_pass)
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


def unsendable() -> FetchError:
    return FetchError(failures.UNSENDABLE, may_pass=False)


def loads_too_much(what: str, most: int) -> FetchError:
    reason = f"{what} is over the limit of {most:,} bytes. Raise max_size"
    return FetchError(reason, may_pass=False)


def hung() -> FetchError:
    return FetchError("timeout: the page's script does not end", may_pass=True)
