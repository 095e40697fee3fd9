"""OpenID Connect's code flow, with PKCE.

State, nonce and verifier all derive from one secret in the browser's cookie. So a login that is
begun stores nothing, and any replica can finish it.
"""

import hashlib
import json
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from thresher.api.keys import digest
from thresher.console.security.admission import Admission, is_safe_address
from thresher.model.errors import Away

_ALGORITHMS = [family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")]
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_KEPT_SECONDS, _WAIT_SECONDS, _LEEWAY_SECONDS = 300, 10, 60
_MOST_BYTES = 1 << 20


class Unproven(Exception):
    """The provider did not vouch for this login."""


def state_of(secret: str) -> str:
    return digest(f"state:{secret}")


class Provider:
    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._found: dict[str, Any] = {}
        self._fresh_until = 0.0

    def authorization_url(self, secret: str, callback: str) -> str:
        challenge = urlsafe_b64encode(hashlib.sha256(_verifier(secret).encode()).digest())
        query = {
            "response_type": "code",
            "client_id": self._admission.client_id,
            "redirect_uri": callback,
            "scope": self._admission.scopes,
            "state": state_of(secret),
            "nonce": _nonce(secret),
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        endpoint = self._metadata()["authorization_endpoint"]
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    def claims(self, secret: str, callback: str, code: str) -> dict[str, Any]:
        tokens = self._exchange(code, callback, _verifier(secret))
        keys = _ask(self._metadata()["jwks_uri"])  # afresh, as they may have been rotated
        claims = verified(str(tokens.get("id_token")), keys, self._admission, _nonce(secret))
        # Some providers put the email and the groups only here.
        if is_safe_address(endpoint := self._metadata().get("userinfo_endpoint")):
            with suppress(Unproven):
                more = _ask(str(endpoint), authorization=f"Bearer {tokens.get('access_token')}")
                if more.get("sub") == claims["sub"]:
                    if more.get("email", claims.get("email")) != claims.get("email"):
                        claims.pop("email_verified", None)
                    claims |= more
        return claims

    def _exchange(self, code: str, callback: str, verifier: str) -> dict[str, Any]:
        client_id, password = self._admission.client_id, self._admission.client_secret
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": callback}
        form["code_verifier"] = verifier
        found = self._metadata()
        methods = found.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if password and "client_secret_basic" in methods:
            pair = b64encode(f"{quote(client_id, '')}:{quote(password, '')}".encode()).decode()
            return _ask(found["token_endpoint"], form, f"Basic {pair}")
        form |= {"client_id": client_id} | ({"client_secret": password} if password else {})
        return _ask(found["token_endpoint"], form)

    def _metadata(self) -> dict[str, Any]:
        if time.monotonic() >= self._fresh_until:
            issuer = self._admission.issuer
            try:
                found = _ask(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            except Unproven as error:
                raise Away(f"{error} Check THRESHER_OIDC_ISSUER.") from None
            if found.get("issuer") != issuer:
                raise Away(f"THRESHER_OIDC_ISSUER must be exactly {found.get('issuer')}")
            if not all(is_safe_address(found.get(name)) for name in _ENDPOINTS):
                raise Away(f"{issuer} does not name https:// endpoints for the code flow.")
            self._found, self._fresh_until = found, time.monotonic() + _KEPT_SECONDS
        return self._found


def verified(id_token: str, keys: Any, admission: Admission, nonce: str) -> dict[str, Any]:
    expected = jwt.JWTClaimsRegistry(
        leeway=_LEEWAY_SECONDS,
        iss={"essential": True, "value": admission.issuer},
        aud={"essential": True, "value": admission.client_id},
        azp={"value": admission.client_id},
        nonce={"essential": True, "value": nonce},
        sub={"essential": True},
        exp={"essential": True},
    )
    registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
    try:
        claims = jwt.decode(id_token, KeySet.import_key_set(keys), registry=registry).claims
        expected.validate(claims)
    except (JoseError, ValueError, KeyError, TypeError) as error:
        raise Unproven(f"The provider's ID token is not valid: {error}") from None
    return claims


def _nonce(secret: str) -> str:
    return digest(f"nonce:{secret}")


def _verifier(secret: str) -> str:
    return digest(f"verifier:{secret}")


class _Staying(HTTPRedirectHandler):
    """A redirect would carry the client's secret elsewhere."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _ask(url: str, form: dict[str, str] | None = None, authorization: str = "") -> dict[str, Any]:
    headers = {"Accept": "application/json", "User-Agent": "thresher"}
    headers |= {"Authorization": authorization} if authorization else {}
    request = Request(url, urlencode(form).encode() if form else None, headers)
    try:
        with build_opener(_Staying).open(request, timeout=_WAIT_SECONDS) as reply:
            found = json.loads(reply.read(_MOST_BYTES))
    except HTTPError as error:
        error.close()
        advice = " Check the client's id and secret." if form else ""
        raise Unproven(f"{url} answered {error.code}.{advice}") from None
    except (OSError, HTTPException) as error:
        raise Away(f"cannot reach the login provider at {url}: {error}") from None
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise Unproven(f"{url} did not answer with a JSON object.")
    return found
