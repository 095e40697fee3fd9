"""What a client needs of one proxy: its credentials, a SOCKS connection, and its error pages."""

import re
import socket
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.model.reasons import FailureKind
from thresher.source.proxies import PORTS

_SOCKS_NOT_ALLOWED = 2
_GATEWAY_ERRORS = (502, 503, 504)
# The headers with which Squid, Tinyproxy, and any proxy that follows RFC 9209 mark their own pages.
_OWN_PAGE = re.compile(r"x-squid-error:|server: *tinyproxy|proxy-status:.*\berror=", re.IGNORECASE)


def is_socks(proxy: str | None) -> bool:
    """Return True for the URL of a SOCKS proxy."""
    return (proxy or "")[:5].lower() == "socks"


def basic_credentials(proxy: str | None) -> str:
    """Return the user and password in a proxy's URL as Basic sends them, or "" if it has none."""
    pair = (proxy or "").partition("://")[2].rpartition("@")[0]
    return b64encode(unquote(pair).encode()).decode()


def secrets_of(proxy: str | None) -> dict[str, str]:
    """Name a proxy's password, which may be only a part of a variable, so that it is masked."""
    password = urlsplit(proxy or "").password
    return {"THRESHER_PROXY_PASSWORD": unquote(password)} if password else {}


def reads_requests(proxy: str | None, url: str) -> bool:
    """Return True if the proxy is sent the request itself, and so may answer in a site's place."""
    return bool(proxy) and not is_socks(proxy) and url.startswith("http:")


def raise_for_own_page(status: int, header_lines: Iterable[str]) -> None:
    """Raise FetchError if a response, to a request that the proxy read, is the proxy's own."""
    is_refusal = status in (401, 403) or status >= 500
    if status == 407 or (is_refusal and any(map(_OWN_PAGE.match, header_lines))):
        raise failures.from_proxy_status(status)


def may_be_own_page(proxy: str | None, url: str, status: int | None) -> bool:
    """Return True if nothing tells whether a response is the proxy's or the site's."""
    return status in _GATEWAY_ERRORS and reads_requests(proxy, url)


async def socks_connection(proxy: str, host: str, port: int) -> socket.socket:
    """Connect through a SOCKS5 proxy, which looks the host's name up. Raises FetchError."""
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    parts = urlsplit(proxy)
    client = Proxy(
        ProxyType.SOCKS5,
        parts.hostname or "",
        parts.port or PORTS[parts.scheme],
        unquote(parts.username or "") or None,
        unquote(parts.password or "") or None,
        rdns=True,
    )
    try:
        return await client.connect(host, port, timeout=float("inf"))  # the request has its own
    except ProxyError as error:
        if error.error_code is not None:
            is_forbidden = error.error_code == _SOCKS_NOT_ALLOWED
            kind = FailureKind.PROXY_REFUSED if is_forbidden else FailureKind.PROXY_FAILED
            raise FetchError.of(kind, f"{kind.sentence}: {str(error).lower()}") from None
        is_password = re.search("authentication failure|No acceptable", str(error))
        kind = FailureKind.PROXY_PASSWORD if is_password else FailureKind.NOT_SOCKS
        raise FetchError.of(kind) from None
    except OSError as error:
        raise failures.from_proxy_error(error) from None
