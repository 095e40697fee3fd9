"""Why a fetch failed: the kinds that code decides by, and the sentences that users read.

The database keeps only a failure's sentence, so its first and last words are a stored format. The
functions at the end of this module are the only ones that read them back.
"""

from enum import Enum, auto

from thresher.model.open_files import SHORTAGE

# How the stored reason of a page begins.
BLOCKED = "blocked: "
NOT_RENDERED = "not rendered: "

# How it ends, if the page is gone and the run cannot do without it, as with a start page.
IS_GONE = " is gone"

# How the stored reason of a host that a run gave up on begins.
LOGIN_FAILED = "the login failed"
NO_LOGIN = f"{LOGIN_FAILED} for now"
NO_ROBOTS = "robots.txt cannot be read"
NO_WORKING_PROXY = "no proxy works"
NO_PROXY_FOR_NOW = f"{NO_WORKING_PROXY} for now"
_DEFERRED = ("HTTP ", "it answered ", "an earlier Crawl-delay")

# What follows the cause, if that would have made the run wait for too long.
_PAST_MAX_WAIT = " s more would pass fetch.max_wait"

ASK_THE_OWNER = "Only the site's owner can mend that"


class Retry(Enum):
    """Whether another attempt could help."""

    NEVER = auto()
    BRIEFLY = auto()  # within this run. If the failure persists, the source is wrong
    LATER = auto()  # in a later run too, with no change to the source


_PAGE, _HOST = False, True


class FailureKind(Enum):
    """A kind of failed fetch, with its retry policy, its extent and its usual sentence."""

    def __init__(self, retry: Retry, affects_whole_host: bool, sentence: str) -> None:
        self.retry, self.affects_whole_host, self.sentence = retry, affects_whole_host, sentence

    OTHER = Retry.LATER, _PAGE, "the fetch failed"
    OUT_OF_FILES = Retry.LATER, _PAGE, SHORTAGE
    UNSENDABLE = Retry.NEVER, _PAGE, "the URL or a header cannot be sent"
    PRIVATE_ADDRESS = (
        Retry.NEVER,
        _HOST,
        "address guard: the host has a private address. To trust it, name it in `hosts`",
    )

    # A higher level may get past these.
    BLOCKED = Retry.NEVER, _PAGE, "the site keeps bots out"
    NOT_RENDERED = Retry.NEVER, _PAGE, "the page lacks what a script makes"
    IRREGULAR_HTTP = Retry.BRIEFLY, _PAGE, "the reply is not HTTP that this level reads"

    # Connecting.
    NO_SUCH_NAME = (
        Retry.BRIEFLY,
        _HOST,
        "DNS: the host's name does not resolve. Check its spelling, and the network",
    )
    NO_NAME_SERVER = (
        Retry.LATER,
        _HOST,
        "DNS: the host's name does not resolve, as no name server answers",
    )
    REFUSED = Retry.LATER, _HOST, "connection refused"
    NO_CONNECTION = Retry.LATER, _HOST, "cannot connect"
    NO_PROXY = Retry.LATER, _HOST, "cannot connect to the proxy"
    NO_SUCH_PROXY = (
        Retry.BRIEFLY,
        _HOST,
        "DNS: the proxy's name does not resolve. Check `fetch.proxy`, and the network",
    )
    NOT_SOCKS = (
        Retry.BRIEFLY,
        _HOST,
        "the proxy's SOCKS5 handshake failed. Check its scheme and port in `fetch.proxy`",
    )
    PROXY_PASSWORD = (
        Retry.NEVER,
        _HOST,
        "the proxy refuses the user and password: check them in `fetch.proxy`",
    )
    PROXY_FAILED = Retry.LATER, _HOST, "the proxy could not reach the host"
    PROXY_REFUSED = Retry.LATER, _HOST, "the proxy refuses the request"

    # TLS.
    NO_HANDSHAKE = Retry.LATER, _HOST, "TLS: handshake failed"
    BAD_CERTIFICATE = Retry.NEVER, _HOST, "TLS: the certificate is not valid"
    WANTS_CLIENT_CERTIFICATE = (
        Retry.NEVER,
        _HOST,
        "TLS: the server wants a client certificate. Name one in `fetch.tls.cert`; "
        "it goes only to the hosts of the source's own URLs",
    )
    REFUSES_CLIENT_CERTIFICATE = (
        Retry.NEVER,
        _HOST,
        "TLS: the server refuses the client certificate. "
        "In `fetch.tls.cert`, name one that it knows and that has not expired",
    )
    OLD_TLS = (
        Retry.NEVER,
        _HOST,
        f"TLS: the server's version is too old, as browsers need TLS 1.2. {ASK_THE_OWNER}",
    )
    NO_CIPHER = (
        Retry.NEVER,
        _HOST,
        "TLS: the server refuses the handshake. "
        "It has no cipher that browsers take, or does not serve this name. Check the URL's host",
    )
    NOT_TLS = (
        Retry.NEVER,
        _HOST,
        "TLS: the port answers in plain HTTP, or in something else. Write http:// in the URL",
    )
    ONLY_TLS = (
        Retry.NEVER,
        _HOST,
        "TLS: the port wants it, and was sent plain HTTP. Write https:// in the URL",
    )

    # Reading the response.
    TIMED_OUT = Retry.LATER, _PAGE, "no whole response came in time"
    CLOSED = Retry.LATER, _PAGE, "the connection closed before a whole response"
    CUT_SHORT = Retry.LATER, _PAGE, "the response was cut short"
    NOT_HTTP = Retry.BRIEFLY, _HOST, "the reply is not HTTP. Check the URL's scheme and port"
    LONG_HEADERS = Retry.NEVER, _PAGE, "the headers are over the limit"
    PAST_ITS_LENGTH = (
        Retry.NEVER,
        _PAGE,
        "the body runs past its Content-Length, so where it ends is unknown",
    )
    TWO_LENGTHS = (
        Retry.NEVER,
        _PAGE,
        "the reply has two values of Content-Length, so where it ends is unknown",
    )


def past_max_wait(cause: str, wait: float, max_wait: float) -> str:
    """Return the reason for giving up on a host that this cause defers for too long."""
    return f"{cause}: {wait:,.0f}{_PAST_MAX_WAIT} ({max_wait:g} s)"


def cause_of(reason: str) -> str:
    """Return a stored reason without what it means for a source, which may be all of it."""
    return reason.rpartition(": ")[0] if is_gone(reason) or _PAST_MAX_WAIT in reason else reason


def is_block(reason: str) -> bool:
    """Return True if a page's stored reason says that the site keeps bots out."""
    return reason.startswith((BLOCKED, "HTTP 403"))


def is_gone(reason: str) -> bool:
    """Return True if a page's stored reason says that it is gone, and the run needs it."""
    return reason.endswith(IS_GONE)


def is_private_address(reason: str) -> bool:
    """Return True if a page's stored reason says that the address guard refused it."""
    return FailureKind.PRIVATE_ADDRESS.sentence in reason


def is_login_failure(reason: str) -> bool:
    """Return True if a host's stored reason says that the run could not sign in."""
    return reason.startswith(LOGIN_FAILED)


def is_temporary(reason: str) -> bool:
    """Return True if a host's stored reason may pass with no change to the source."""
    return reason.startswith((NO_ROBOTS, NO_LOGIN, NO_PROXY_FOR_NOW, *_DEFERRED))
