"""OpenID Connect's code flow with PKCE, by Authlib.

State, nonce and verifier all derive from one secret in the browser's cookie. So a login that is
begun stores nothing, and any replica can finish it.
"""

import hmac
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oidc.core import CodeIDToken

from thresher.model import trust_store
from thresher.model.errors import Away
from thresher.ops.signon import (
    ANY_TENANT,
    GOOGLE,
    VERIFIED,
    LoginFailed,
    Person,
    SignOnSettings,
    is_google,
    is_safe_address,
)

_ALGORITHMS = [family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")]
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_KEPT_SECONDS, _WAIT_SECONDS, _LEEWAY_SECONDS = 300, 10, 60
# Authlib lets the last few through from a reply of the wrong shape.
_BAD_REPLIES = (httpx2.HTTPStatusError, ValueError, LookupError, TypeError, AttributeError)
_REMEDIES = {
    "invalid_client": "Check THRESHER_OIDC_CLIENT_ID and THRESHER_OIDC_CLIENT_SECRET.",
    "unauthorized_client": "Check THRESHER_OIDC_CLIENT_ID, and allow it the code flow.",
    "invalid_scope": "Check THRESHER_OIDC_SCOPES.",
    "invalid_grant": "Log in again.",
    "access_denied": "Log in again, or ask the provider's admin for access to this app.",
}
_USUAL_REMEDY = "Check the app's registration at the provider, and this machine's clock."


class _Client(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


class _IDToken(CodeIDToken):
    ESSENTIAL_CLAIMS = ["iss", "sub", "aud", "exp"]  # noqa: RUF012 - the nonce does the job of iat


class Provider:
    """The OpenID Connect provider that the settings name."""

    def __init__(self, settings: SignOnSettings) -> None:
        self._settings = settings
        self._metadata: dict[str, Any] = {}
        self._fresh_until = 0.0

    def authorization_url(self, secret: str, callback: str) -> str:
        """Return the provider's URL at which a login begins."""
        derived = {name: _derive(secret, name) for name in ("state", "nonce", "code_verifier")}
        return str(self._client().create_authorization_url(callback, **derived)["url"])

    def person(self, secret: str, callback: str, query: Mapping[str, str]) -> Person:
        """Finish a login, given the query that the browser came back with. Raises LoginFailed."""
        state = query.get("state", "").encode()
        if not secret or not hmac.compare_digest(state, _derive(secret, "state").encode()):
            raise LoginFailed("That login took too long, or began in another browser. Try again.")
        if not (code := query.get("code")):
            raise self._refusal(query.get("error", "access_denied"), query.get("error_description"))
        client = self._client()
        with self._translating_errors():
            verifier = _derive(secret, "code_verifier")
            tokens = client.fetch_access_token(callback, code=code, code_verifier=verifier)
            options: Any = {"iss": {"validate": lambda token, _: _has_issuer(token, client)}}
            options["sub"] = {"essential": True}
            nonce = _derive(secret, "nonce")
            id_token = client.parse_id_token(tokens, nonce, options, _IDToken, _LEEWAY_SECONDS)
            if id_token is None:
                raise LoginFailed("The provider sent no ID token. Allow the app the scope openid.")
            claims = _merge_claims(id_token, _userinfo(client, {**tokens, "userinfo": id_token}))
        if ANY_TENANT in client.server_metadata["issuer"]:
            return Person(claims, claims["tid"])
        return Person(claims | {"iss": self._settings.issuer})

    def metadata(self) -> dict[str, Any]:
        """Return the provider's checked discovery document, which is cached for a few minutes."""
        if time.monotonic() >= self._fresh_until:
            issuer = self._settings.issuer
            url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
            with self._translating_errors(), httpx2.Client(**self._transport()) as http:
                try:
                    found = dict(http.get(url).raise_for_status().json())
                except (*_BAD_REPLIES, httpx2.InvalidURL):
                    raise Away(
                        f"{url} describes no provider. Check THRESHER_OIDC_ISSUER."
                    ) from None
            self._settings.check_issuer(str(found.get("issuer")))
            if not all(is_safe_address(found.get(name)) for name in _ENDPOINTS):
                raise Away(f"{issuer} does not name https:// endpoints for the code flow.")
            self._metadata, self._fresh_until = found, time.monotonic() + _KEPT_SECONDS
        return self._metadata

    def _client(self) -> _Client:
        """Return a new client. Each step has its own, so that the keys are read afresh."""
        settings, found = self._settings, self.metadata()
        method = "client_secret_basic"
        if method not in (found.get("token_endpoint_auth_methods_supported") or [method]):
            method = "client_secret_post"
        options: dict[str, Any] = {"scope": settings.scopes, "code_challenge_method": "S256"}
        options["token_endpoint_auth_method"] = method if settings.client_secret else "none"
        client = _Client(
            FrameworkIntegration("oidc"),
            client_id=settings.client_id,
            client_secret=settings.client_secret or None,
            client_kwargs=options | self._transport(),
            user_agent="thresher",
        )
        client.server_metadata = found | {"id_token_signing_alg_values_supported": _ALGORITHMS}
        return client

    def _transport(self) -> dict[str, Any]:
        """Return the HTTP client's options.

        Only HTTPS_PROXY applies: in plain HTTP a proxy could read the client's secret.
        """
        verify, mounts = trust_store.context(), {}
        proxy = getproxies().get("https")
        if proxy and not proxy_bypass(urlsplit(self._settings.issuer).netloc):
            try:
                url = proxy if "://" in proxy else f"http://{proxy}"
                mounts["https://"] = httpx2.HTTPTransport(verify, proxy=url)
            except (ImportError, ValueError, httpx2.InvalidURL):
                raise Away("HTTPS_PROXY cannot be used. Write it like http://proxy:3128") from None
        return {"verify": verify, "mounts": mounts, "trust_env": False, "timeout": _WAIT_SECONDS}

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        issuer = self._settings.issuer
        try:
            yield
        except AuthlibBaseError as error:
            raise self._refusal(str(error.error), error.description) from None
        except httpx2.RequestError as error:
            remedy = "Check the network, and THRESHER_OIDC_ISSUER."
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                remedy = "Check THRESHER_OIDC_ISSUER, or name its authority in SSL_CERT_FILE."
            cause = str(error) or type(error).__name__
            raise Away(f"cannot reach the login provider {issuer}: {cause}. {remedy}") from None
        except httpx2.HTTPStatusError as error:
            message = f"{error.request.url} answered {error.response.status_code}."
            if error.response.is_server_error:
                raise Away(f"{message} Try again later.") from None
            raise LoginFailed(f"{message} {_REMEDIES['invalid_client']}") from None
        except _BAD_REPLIES:
            raise LoginFailed(f"{issuer} sent a malformed reply. {_USUAL_REMEDY}") from None

    def _refusal(self, code: str, description: object) -> LoginFailed:
        message = f"{code}: {description}" if description else code
        if secret := self._settings.client_secret:
            message = message.replace(secret, "***")
        remedy = _REMEDIES.get(code, _USUAL_REMEDY)
        return LoginFailed(f"The login failed with {message[:400].rstrip('. ')}. {remedy}")


def _derive(secret: str, purpose: str) -> str:
    return hmac.new(secret.encode(errors="replace"), purpose.encode(), "sha256").hexdigest()


def _has_issuer(token: Any, client: _Client) -> bool:
    """Return True if the token's issuer is the provider, or a tenant that its key may serve."""
    issuer: str = client.server_metadata["issuer"]
    if ANY_TENANT not in issuer:
        return token["iss"] == issuer or (is_google(issuer) and token["iss"] == GOOGLE)
    keys: Any = client.fetch_jwk_set()["keys"]
    signers = [key for key in keys if key.get("kid") == token.header.get("kid")]
    served = [key.get("issuer", issuer) for key in signers]
    tenant = token.get("tid")
    if not isinstance(tenant, str) or not tenant.replace("-", "").isalnum():
        return False
    return all(token["iss"] == name.replace(ANY_TENANT, tenant) for name in (issuer, *served))


def _userinfo(client: _Client, tokens: Mapping[str, Any]) -> dict[str, Any]:
    """Return the userinfo claims, the only place where some providers put the email and groups."""
    if is_safe_address(client.server_metadata.get("userinfo_endpoint")):
        with suppress(AuthlibBaseError, *_BAD_REPLIES):
            return client.userinfo(token=tokens)
    return {}


def _merge_claims(token: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """Add userinfo's claims to the token's. Neither may vouch for the other's email."""
    if token.get("email") != more.get("email"):
        for name in VERIFIED:
            (more if token.get("email") else token).pop(name, None)
    return {**more, **token}
