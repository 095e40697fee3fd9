"""Single sign-on: against a real provider, and one of the test's own that lies."""

import hashlib
import json
import os
import subprocess
import time
from base64 import urlsafe_b64encode
from contextlib import suppress
from urllib.parse import parse_qsl

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from thresher.console.security.policy import Policy
from thresher.model.errors import UsageError

from support import servers
from support.console import Console
from support.project import wait_until
from support.site import Reply

PEOPLE = {
    "1": {"email": "Admin@example.com", "email_verified": True},
    "2": {"email": "reader@example.com", "email_verified": True},
    "3": {"groups": ["ops"]},
    "4": {"email": "admin@example.com"},
    "5": {"email": "admin@notexample.com", "email_verified": True},
    "6": {"email": "group:ops", "email_verified": True},
}


@pytest.fixture
def provider(services):
    port, program = servers.free_port(), servers.need("oidc-provider-mock")
    command = [program, "--port", str(port), "--require-nonce", "true"]
    for sub, claims in PEOPLE.items():
        command += ["--user-claims", json.dumps({"sub": sub} | claims)]
    settings = os.environ | {"AUTHLIB_INSECURE_TRANSPORT": "1"}
    with subprocess.Popen(command, env=settings, stderr=subprocess.DEVNULL) as process:

        def answers():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/jwks", trust_env=False, verify=False)

        try:
            wait_until(answers, pause=0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def policy(project, monkeypatch):
    def find(issuer, **more):
        usual = {"ISSUER": issuer, "CLIENT_ID": "console", "CLIENT_SECRET": "s3cret"}
        for name, value in (usual | {"ADMINS": "admin@example.com, group:ops"} | more).items():
            monkeypatch.setenv(f"THRESHER_OIDC_{name}", value)
        return Policy.find()

    return find


def test_the_rules_say_who_gets_in_and_as_what(provider, policy):
    def callback_for(browser, **form):
        there = browser.get("/login/oidc?next=/history").headers["location"]
        return browser.post(there, data=form).headers["location"]

    with Console(policy=policy(provider, READERS="@example.com")) as console:
        assert "/login/oidc" in console.stranger.get("/login").text
        browsers = {sub: console.client() for sub in PEOPLE}
        ends = [one.get(callback_for(one, sub=sub)) for sub, one in browsers.items()]
        assert [one.status_code for one in ends] == [303, 303, 303, 403, 403, 403]
        assert ends[0].headers["location"] == "/history"
        found = [one.get("/api/me").json() for one in browsers.values()]
        assert [one.get("read_only") for one in found] == [False, True, False, None, None, None]
        assert found[1]["owner"] == f"oidc:{provider}#2"

        begun, other = console.client(), console.client()
        callback = callback_for(begun, sub="1")
        assert other.get(callback).status_code == 401
        other.get("/login/oidc")
        assert other.get(callback).status_code == 401
        assert other.get(callback_for(other, action="deny")).status_code == 401

    session = next(iter(browsers["2"].cookies.values()))
    for readers, is_in in (("@example.com", True), ("sub:9", False)):
        with Console(policy=policy(provider, READERS=readers)) as later:
            cookie = {"Cookie": f"thresher_session_{later.admin.base_url.port}={session}"}
            assert later.stranger.get("/api/me", headers=cookie).is_success == is_in


def test_only_a_true_id_token_logs_in(site, policy):
    key, asked = ECKey.generate_key(auto_kid=True), {}
    names = ("authorization_endpoint", "token_endpoint", "jwks_uri")
    metadata = {"issuer": site.url} | {name: f"{site.url}/{name}" for name in names}
    site["/.well-known/openid-configuration"] = json.dumps(metadata)
    site["/jwks_uri"] = json.dumps({"keys": [key.as_dict(private=False)]})

    def log_in(sign=lambda claims: jwt.encode({"alg": "ES256"}, claims, key), **changes):
        browser = console.client()
        asked.update(httpx.URL(browser.get("/login/oidc").headers["location"]).params)
        claims = {"iss": site.url, "aud": ["console"], "sub": "1", "groups": ["ops"]}
        claims |= {"nonce": asked["nonce"], "exp": int(time.time()) + 600} | changes
        token = sign({name: value for name, value in claims.items() if value is not None})
        site["/token_endpoint"] = Reply(json.dumps({"id_token": token}))
        end = browser.get("/login/oidc/callback", params={"code": "c", "state": asked["state"]})
        assert browser.get("/api/me").is_success == (end.status_code == 303)
        return end.status_code

    def unsigned(claims):
        parts = (json.dumps(one).encode() for one in ({"alg": "none"}, claims))
        return "".join(f"{urlsafe_b64encode(one).decode().rstrip('=')}." for one in parts)

    with Console(policy=policy(site.url)) as console:
        assert log_in() == 303
        sent = next(one for one in site.seen if one.path == "/token_endpoint")
        verifier = dict(parse_qsl(sent.body.decode()))["code_verifier"]
        challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode()
        assert challenge.rstrip("=") == asked["code_challenge"] and verifier not in asked.values()

        forged, shared = ECKey.generate_key(), OctKey.import_key("s3cret" * 6)
        refused = [
            log_in(iss="https://other.example"),
            *(log_in(aud="other"), log_in(aud=["console", "other"], azp="other")),
            *(log_in(nonce="other"), log_in(nonce=None)),
            *(log_in(exp=1), log_in(exp=None), log_in(sub=None)),
            log_in(lambda claims: jwt.encode({"alg": "ES256", "kid": key.kid}, claims, forged)),
            log_in(lambda claims: jwt.encode({"alg": "HS256"}, claims, shared)),
            *(log_in(unsigned), log_in(lambda claims: None)),
        ]
        assert refused == [401] * 10 + [429] * 2


def test_a_provider_that_is_away_leaves_the_other_logins(site, policy):
    with Console(policy=policy(site.url)) as console:
        page = console.stranger.get("/login/oidc")
        assert page.status_code == 503 and "Check THRESHER_OIDC_ISSUER" in page.text
        assert console.browser().get("/api/me").is_success


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"ADMINS": " , "}, "would admit nobody"),
        ({"READERS": "*"}, "cannot hold"),
        ({"READERS": "example.com"}, "cannot hold"),
        ({"CLIENT_ID": ""}, "needs THRESHER_OIDC_CLIENT_ID"),
        ({"ISSUER": "http://login.example"}, "https://"),
    ],
)
def test_settings_that_could_admit_anyone_are_refused(policy, settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        policy("https://login.example", **settings)
