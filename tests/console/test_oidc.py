"""Single sign-on: against a real provider, and one of the test's own that lies."""

import hashlib
import json
import os
import subprocess
from base64 import urlsafe_b64encode
from contextlib import suppress
from urllib.parse import parse_qsl

import httpx
import pytest
import trustme
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from thresher.model.errors import UsageError

from support import servers
from support.console import Console
from support.issuer import Issuer, said_by_doctor
from support.project import wait_until
from support.site import Reply, redirect

PEOPLE = {
    "1": {"email": "Admin@example.com", "email_verified": True},
    "2": {"email": "reader@example.com", "email_verified": True},
    "3": {"groups": ["ops"]},
    "4": {"email": "admin@example.com"},
    "5": {"email": "admin@notexample.com", "email_verified": True},
    "7": {"roles": ["Scraper.Admin"]},
    "6": {"email": "group:ops", "email_verified": True},
}
READERS = "@example.com, role:Scraper.Admin"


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


def test_the_rules_say_who_gets_in_and_as_what(provider, policy):
    def callback_for(browser, **form):
        there = browser.get("/login/oidc?next=/history").headers["location"]
        return browser.post(there, data=form).headers["location"]

    with Console(policy=policy(provider, READERS=READERS)) as console:
        assert "/login/oidc" in console.stranger.get("/login").text
        browsers = {sub: console.client() for sub in PEOPLE}
        ends = [browser.get(callback_for(browser, sub=sub)) for sub, browser in browsers.items()]
        assert [reply.status_code for reply in ends] == [303, 303, 303, 403, 403, 303, 403]
        assert ends[0].headers["location"] == "/history"
        found = [browser.get("/api/me").json() for browser in browsers.values()]
        roles = [reply.get("read_only") for reply in found]
        assert roles == [False, True, False, None, None, True, None]
        assert found[1]["owner"] == f"oidc:{provider}#2"

        begun, other = console.client(), console.client()
        callback = callback_for(begun, sub="1")
        assert other.get(callback).status_code == 401
        other.get("/login/oidc")
        assert other.get(callback).status_code == 401
        assert other.get(callback_for(other, action="deny")).status_code == 401

    session = next(iter(browsers["2"].cookies.values()))
    for readers, is_in in ((READERS, True), ("sub:9", False)):
        with Console(policy=policy(provider, READERS=readers)) as later:
            cookie = {"Cookie": f"thresher_session_{later.admin.base_url.port}={session}"}
            assert later.stranger.get("/api/me", headers=cookie).is_success == is_in


def test_only_a_true_id_token_logs_in(site, policy):
    issuer = Issuer(site)
    key = issuer.key

    def log_in(sign=None, **changes):
        return issuer.log_in(console, sign, **{"groups": ["ops"]} | changes).status

    def unsigned(claims):
        parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
        return "".join(f"{urlsafe_b64encode(part).decode().rstrip('=')}." for part in parts)

    with Console(policy=policy(site.url)) as console:
        assert log_in() == 303
        sent = next(request for request in site.seen if request.path == "/token_endpoint")
        verifier = dict(parse_qsl(sent.body.decode()))["code_verifier"]
        challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode()
        assert challenge.rstrip("=") == issuer.asked["code_challenge"]
        assert verifier not in issuer.asked.values()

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


@pytest.mark.parametrize(
    ("methods", "secret", "header", "form"),
    [
        (None, "s3:cret", "Basic Y29uc29sZTpzMyUzQWNyZXQ=", {}),
        (["client_secret_post"], "s", None, {"client_id": "console", "client_secret": "s"}),
        (None, "", None, {"client_id": "console"}),
    ],
)
def test_the_client_proves_itself_as_the_provider_asks(site, policy, methods, secret, header, form):
    issuer = Issuer(site, token_endpoint_auth_methods_supported=methods)
    with Console(policy=policy(site.url, CLIENT_SECRET=secret)) as console:
        assert issuer.log_in(console, groups=["ops"]).role == "admin"
    sent = next(request for request in site.seen if request.path == "/token_endpoint")
    assert sent.headers["Authorization"] == header
    assert {k: v for k, v in parse_qsl(sent.body.decode()) if k.startswith("client")} == form


def test_userinfo_adds_claims_but_vouches_for_no_other_email(site, policy):
    issuer = Issuer(site, userinfo_endpoint=f"{site.url}/userinfo")
    admin, other = {"email": "admin@example.com"}, {"email": "other@example.com"}
    verified = {"email_verified": True}
    with Console(policy=policy(site.url)) as console:
        for token, more, role in [
            ({}, admin | verified, "admin"),
            (admin, admin | verified, "admin"),
            (admin | verified, {}, "admin"),
            (admin, other | verified, None),
            (other | verified, admin, None),
            ({"xms_edov": True}, admin, None),
            ({}, {"sub": "2", "groups": ["ops"]}, None),
        ]:
            site["/userinfo"] = json.dumps({"sub": "1"} | more)
            assert issuer.log_in(console, **token).role == role, (token, more)


def test_a_failed_exchange_names_its_cause(site, new_site, policy):
    issuer, elsewhere = Issuer(site), new_site()
    expired = {"error": "invalid_client", "error_description": "The secret s3cret has expired."}
    with Console(policy=policy(site.url)) as console:
        for reply, status, words in [
            (Reply(json.dumps(expired), 401), 401, "has expired. Check THRESHER_OIDC_CLIENT_ID"),
            (Reply("{}"), 401, "sent no ID token"),
            (Reply("[]"), 401, "malformed reply"),
            (Reply('{"id_token": 7, "expires_in": "x"}'), 401, "Check the app"),
            (redirect(elsewhere.url, 307), 401, "answered 307"),
            (502, 503, "answered 502. Try again later"),
        ]:
            end = issuer.log_in(console, reply=reply)
            assert end.status == status and words in end.text and "s3cret" not in end.text
    assert elsewhere.seen == []


def test_the_provider_is_reached_with_our_authorities_and_no_plain_proxy(
    site, new_site, new_tls_site, policy, monkeypatch
):
    proxy, trusted, unknown = new_site(), new_tls_site(), new_tls_site(ca=trustme.CA())
    for name in ("no_proxy", "NO_PROXY", "https_proxy", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    for server in (site, trusted):
        with Console(policy=policy(server.url)) as console:
            assert Issuer(server).log_in(console, groups=["ops"]).role == "admin"
    assert proxy.seen == []
    policy(unknown.url)
    assert "name its authority in SSL_CERT_FILE" in said_by_doctor()
    monkeypatch.setenv("https_proxy", proxy.host)
    assert "failed: cannot reach the login provider" in said_by_doctor()
    assert [(request.method, request.path) for request in proxy.seen] == [("CONNECT", unknown.host)]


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
        ({"ISSUER": "https://login.example/{tenantid}/v2.0"}, "Put your tenant's ID there"),
    ],
)
def test_settings_that_could_admit_anyone_are_refused(policy, settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        policy("https://login.example", **settings)
