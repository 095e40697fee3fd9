"""What signing in gives beside cookies, and how it fails."""

import msgspec

from thresher.fetch import failures, retry
from thresher.fetch.levels.script import BrowserLogin
from thresher.model.capture import THROTTLING, Exchange


class Grant(msgspec.Struct, array_like=True):
    """The secrets of a login that are not cookies. It is stored only encrypted."""

    token: str | None = None
    expires_at: float | None = None
    header: str = "Authorization"  # that the token is sent in
    scheme: str = "Bearer"  # the word before it, if any
    browser: BrowserLogin | None = None


class LoginRefused(Exception):
    """The site refused the credentials. They are not tried again, as that could lock them."""


def unless_unavailable(exchange: Exchange) -> Exchange:
    """Return the exchange, or raise FetchError if the server is failing or throttling."""
    response = exchange.response
    if response.status >= 500 or response.status in THROTTLING:
        raise failures.FetchError(
            f"HTTP {response.status}", may_pass=True, wait=retry.retry_after(response)
        )
    return exchange
