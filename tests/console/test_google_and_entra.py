"""Whom the rules fit at Google and Microsoft Entra, with stand-ins that follow their manuals."""

import pytest
from alembic import command

from thresher.api import keys
from thresher.console.context import Viewer
from thresher.console.security.sessions import Sessions
from thresher.ops import signon
from thresher.ops.signon import Person
from thresher.store.migrations import alembic_config

from support.console import Console
from support.issuer import Issuer, said_by_doctor

OURS, THEIRS = "aaaabbbb-0000-cccc-1111-dddd2222eeee", "bbbbcccc-1111-dddd-2222-eeee3333ffff"
PERSONAL = "9188040d-6c67-4c5b-b112-36a304b66dad"
ANN = {"email": "Ann@example.com", "xms_edov": True}


@pytest.fixture
def google(site, monkeypatch):
    monkeypatch.setattr(signon, "GOOGLE", "127.0.0.1")
    return Issuer(site)


def entra(site, tenant):
    named = tenant if tenant == OURS else "{tenantid}"
    issuer = f"{site.url}/{named}/v2.0"
    return Issuer(site, f"/{tenant}/v2.0", issuer=issuer, claims_supported=["sub", "tid"])


def of_tenant(site, tenant):
    return {"iss": f"{site.url}/{tenant}/v2.0", "tid": tenant}


def test_google_is_known_by_its_issuer():
    claims = {"sub": "1", "email": "a@example.com", "email_verified": True}
    assert Person(claims | {"iss": "https://accounts.google.com"}).rules == {"sub:1"}
    assert "@example.com" in Person(claims | {"iss": "https://login.example"}).rules


def test_only_an_account_that_google_answers_for_fits_an_email_rule(google, policy):
    rules = {"ADMINS": "@example.com", "READERS": "bob@sister.example, eve@gmail.com, sub:7"}
    with Console(policy=policy(google.url, **rules)) as console:
        for email, claims, role, words in [
            ("ann@example.com", {"hd": "Example.com"}, "admin", ""),
            ("ann@example.com", {}, None, "personal Google account. Use one that example.com"),
            ("ann@example.com", {"hd": ""}, None, "to add you, as sub:1."),
            ("ann@example.com", {"hd": "other.example"}, None, "belongs to other.example"),
            ("ann@example.com", {"hd": "example.com", "email_verified": False}, None, "verified"),
            ("ann@example.com", {"sub": "7"}, "reader", ""),
            ("bob@sister.example", {"hd": "example.com"}, "reader", ""),
            ("bob@sister.example", {}, None, "personal Google account"),
            ("joe@sister.example", {"hd": "example.com"}, None, "Ask the operator"),
            ("eve@gmail.com", {}, "reader", ""),
        ]:
            end = google.log_in(console, **{"email": email, "email_verified": True} | claims)
            assert end.role == role and words in end.text, (email, claims)


def test_what_the_old_rule_granted_ends_or_is_pointed_out(project, each_database, google, policy):
    found = policy(google.url, ADMINS="@example.com")
    with Console(policy=found) as console:
        as_in_0_1 = keys.digest(repr((google.url, "console", ("@example.com",), ())))
        intruder = Viewer(f"oidc:{google.url}#1", "ann@example.com", is_admin=True)
        for rules, is_in in ((found.oidc.fingerprint, True), (as_in_0_1, False)):
            session = Sessions(console.database, rules).begin(intruder, by_rules=True)
            cookie = {"Cookie": f"thresher_session_{console.admin.base_url.port}={session}"}
            assert console.stranger.get("/api/me", headers=cookie).is_success == is_in
        assert said_by_doctor().startswith("ok: ")
        with console.database.write() as conn:
            command.downgrade(alembic_config(conn), "0015")
    project.cli("db", "migrate")
    project.cli("keys", "create", "later")
    assert [key["made_by"] for key in project.json("keys", "list")] == [None, None, "Operator"]
    assert "may have made these keys: admin (1), reader (2) -> " in said_by_doctor()
    for key in ("1", "2"):
        project.cli("keys", "revoke", key)
    assert said_by_doctor().startswith("ok: ")


def test_entra_vouches_by_its_own_claims(site, policy, caplog):
    issuer = entra(site, OURS)
    rules = {"ADMINS": "role:Admin, group:g1", "READERS": "@example.com, bob@outlook.com"}
    overage = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "x"}}}
    with Console(policy=policy(issuer.url, **rules)) as console:
        for claims, role, words in [
            (ANN, "reader", ""),
            (ANN | {"xms_edov": "1"}, "reader", ""),
            (ANN | {"idp": f"{site.url}/{THEIRS}/"}, "reader", ""),
            (ANN | {"xms_edov": None}, None, "add the optional claims email and xms_edov"),
            (ANN | {"xms_edov": False}, None, "has not verified your email"),
            (ANN | {"xms_edov": "false"}, None, "has not verified your email"),
            (ANN | {"idp": "live.com"}, None, "This is a personal account"),
            (ANN | {"idp": f"{site.url}/{PERSONAL}/"}, None, "This is a personal account"),
            (ANN | {"idp": "live.com", "email": "bob@outlook.com"}, "reader", ""),
            ({"preferred_username": "ann@example.com"}, None, "sent no usable email"),
            ({"roles": ["Admin"]}, "admin", ""),
            ({"groups": ["Admin"], "roles": ["g1"]}, None, ""),
            ({"groups": ["g1"]}, "admin", ""),
            (overage, None, "over 200: the operator can"),
            ({"hasgroups": True}, None, "over 200"),
            (overage | ANN, "reader", ""),
            ({"roles": ["Admin"]} | of_tenant(site, THEIRS), None, "iss"),
        ]:
            end = issuer.log_in(console, **{"tid": OURS} | claims)
            assert end.role == role and words in end.text, claims
    assert caplog.text.count("was admitted as a reader. Entra lists no groups") == 1
    assert "xms_edov" in (said := said_by_doctor()) and "over 200" in said


@pytest.mark.parametrize("everyone", ["common", "organizations"])
def test_with_every_tenant_a_role_counts_only_in_its_own(site, policy, everyone):
    issuer, ours, theirs = entra(site, everyone), of_tenant(site, OURS), of_tenant(site, THEIRS)
    rules = {"ADMINS": f"role:{OURS}/Admin, group:ops", "READERS": "@example.com"}
    with Console(policy=policy(issuer.url, **rules)) as console:
        assert issuer.log_in(console, **ours, **ANN).owner == f"oidc:{ours['iss']}#1"
        for claims, status, words in [
            (ours | {"roles": ["Admin"]}, 303, ""),
            (theirs | {"roles": ["Admin", f"{OURS}/Admin"]}, 403, f"as sub:{THEIRS}/1."),
            (theirs | {"groups": ["ops"]}, 403, f"a rule names yours: group:{THEIRS}/ops"),
            (of_tenant(site, PERSONAL) | ANN, 403, "This is a personal account"),
            (theirs | ANN | {"tid": OURS}, 401, "iss"),
            (ours | ANN | {"tid": None}, 401, "iss"),
            (of_tenant(site, "{tenantid}") | ANN, 401, "iss"),
        ]:
            end = issuer.log_in(console, **claims)
            assert end.status == status and words in end.text, claims
        for served, role in (("{tenantid}", "reader"), (PERSONAL, None)):
            issuer.publish_key(issuer=of_tenant(site, served)["iss"])
            assert issuer.log_in(console, **ours, **ANN).role == role
    assert "warning: group:ops can fit nobody" in (said := said_by_doctor())
    assert "like group:TENANT/ops" in said


def test_doctor_finds_settings_that_cannot_work(google, site, policy, monkeypatch):
    assert said_by_doctor().startswith("skipped: ")
    policy(google.url, SCOPES="profile")
    assert "-> Add email to THRESHER_OIDC_SCOPES" in (said := said_by_doctor())
    assert "group:ops can fit nobody, as Google sends no groups" in said
    policy(entra(site, "contoso.example").url)
    assert f"must be exactly {site.url}/YOUR-TENANT-ID/v2.0" in said_by_doctor()
    monkeypatch.setenv("THRESHER_OIDC_ADMINS", "*")
    assert said_by_doctor().startswith("failed: THRESHER_OIDC_ADMINS cannot hold")
