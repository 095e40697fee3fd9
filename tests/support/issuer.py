"""An OpenID Connect provider on a test's site, which says whatever the test asks."""

import html
import json
import time
from typing import NamedTuple

import httpx
from joserfc import jwt
from joserfc.jwk import ECKey

from thresher.api.doctor import doctor


class End(NamedTuple):
    status: int
    text: str
    role: str | None
    owner: str | None


class Issuer:
    """`path` follows the site's URL in the issuer. `metadata` adds to what discovery gives."""

    def __init__(self, site, path="", **metadata):
        self.site, self.url = site, site.url + path
        self.key, self.asked = ECKey.generate_key(auto_kid=True), {}
        names = ("authorization_endpoint", "token_endpoint", "jwks_uri")
        usual = {"issuer": self.url} | {name: f"{site.url}/{name}" for name in names}
        site[f"{path}/.well-known/openid-configuration"] = json.dumps(usual | metadata)
        self.publish_key()

    def publish_key(self, **more):
        self.site["/jwks_uri"] = json.dumps({"keys": [self.key.as_dict(private=False) | more]})

    def log_in(self, console, sign=None, reply=None, **changes):
        """Logs in a new browser with these claims, of which None leaves one out."""
        browser, now = console.client(), int(time.time())
        self.asked = dict(httpx.URL(browser.get("/login/oidc").headers["location"]).params)
        claims = {"iss": self.url, "aud": ["console"], "sub": "1", "iat": now, "exp": now + 600}
        claims |= {"nonce": self.asked["nonce"]} | changes
        token = (sign or self._sign)({k: v for k, v in claims.items() if v is not None})
        tokens = {"id_token": token, "access_token": "a", "token_type": "Bearer"}
        self.site["/token_endpoint"] = reply or json.dumps(tokens)
        answer = {"code": "c", "state": self.asked["state"]}
        end = browser.get("/login/oidc/callback", params=answer)
        me = browser.get("/api/me").json()
        role = {False: "admin", True: "reader", None: None}[me.get("read_only")]
        assert bool(role) == (end.status_code == 303)
        return End(end.status_code, html.unescape(end.text), role, me.get("owner"))

    def _sign(self, claims):
        return jwt.encode({"alg": "ES256", "kid": self.key.kid}, claims, self.key)


def said_by_doctor():
    found = [finding for finding in doctor() if finding["check"] == "sign-on"]
    return "\n".join("{status}: {detail} -> {remedy}".format(**finding) for finding in found)
