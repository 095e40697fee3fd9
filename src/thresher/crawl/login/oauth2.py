"""Get a bearer token with OAuth2's client credentials."""

import time
from base64 import b64encode
from urllib.parse import quote_plus

import msgspec

from thresher.crawl.jobs.navigation import Navigator
from thresher.crawl.login.grant import Grant, LoginRefused, unless_unavailable
from thresher.model import urls
from thresher.model.request import Request
from thresher.model.secrets import Secrets
from thresher.source.login import OAuth2

_RENEW_AFTER = 0.9  # of a token's life


class Token(msgspec.Struct):
    """The reply of an OAuth2 token endpoint."""

    access_token: str
    expires_in: float | None = None


async def ask_for_token(navigator: Navigator, oauth2: OAuth2, secrets: Secrets) -> Grant:
    """Return a new token. Raises LoginRefused or FetchError."""
    form = {"grant_type": "client_credentials", **oauth2.form}
    headers = {"Accept": "application/json"}
    if oauth2.send_as == "form":
        form |= {"client_id": oauth2.client_id, "client_secret": oauth2.client_secret}
    else:
        pair = map(secrets.expand, (oauth2.client_id, oauth2.client_secret))
        encoded = b64encode(":".join(map(quote_plus, pair)).encode()).decode()
        headers["Authorization"] = f"Basic {encoded}"
    request = Request(
        urls.absolute(oauth2.url) or "", "POST", tuple(headers.items()), tuple(form.items())
    )
    reply = unless_unavailable(await navigator.open(request)).response
    try:
        token = msgspec.json.decode(reply.body, type=Token, strict=False)
    except msgspec.DecodeError:
        remedy = "Check `client_id` and `client_secret`, or try `send_as: form`"
        raise LoginRefused(f"no token came (HTTP {reply.status}). {remedy}") from None
    expires_at = token.expires_in and time.time() + _RENEW_AFTER * token.expires_in
    return Grant(token.access_token, expires_at)
