"""`fetch.tls`: a source's own authorities and its client certificate."""

import ssl
from base64 import b64encode

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.serialization import pkcs12

import thresher

from support.certificates import DER, Certificate
from support.project import wait_until
from support.site import links, product, raw
from support.tunnel import as_a_proxy

HERE = "127.0.0.1"
FILES = {"ca": "ca.pem", "cert": "me.pem", "key": "me.key"}


@pytest.fixture
def company():
    return Certificate()


@pytest.fixture
def me(project, company):
    me = Certificate(company, "me.example")
    for name, data in zip(FILES.values(), (company.pem, me.pem, me.key_bytes()), strict=True):
        (project.folder / name).write_bytes(data)
    return me


@pytest.fixture
def intranet(shops, company, me):
    return shops.add("S", Certificate(company, HERE).server(clients=company))


def checked(project, site, tls, code=0, **fetch):
    source = project.source(site, start=f"{site.url}/p/1", fetch={"tls": tls, **fetch})
    done = project.cli("run", source, code=code)
    return done.stdout + done.stderr


def test_an_authority_adds_to_the_others_and_for_its_source_alone(
    project, shops, company, me, root, level
):
    alone = Certificate(None, HERE)
    (project.folder / "ca.pem").write_bytes(company.pem + alone.pem)
    shops.add("private", Certificate(company, HERE).server())
    shops.add("self-signed", alone.server())
    shops.add("usual", Certificate(root, HERE).server())
    shops.add("unknown", Certificate(Certificate(), HERE).server())
    shops.add("other host", Certificate(company, "other.example").server())
    fetch = {"levels": [level], "robots": False}
    failures = shops.failures(shops.run(fetch | {"tls": {"ca": "ca.pem"}}))
    assert sorted(project.prices()) == ["private", "self-signed", "usual"]
    assert "issuer is unknown" in failures["unknown"] and "other.example" in failures["other host"]
    shops.run(fetch, name="another")
    assert list(project.prices("another")) == ["usual"]


def test_a_client_certificate_is_presented_also_through_a_proxy(
    project, shops, intranet, company, new_site, level
):
    older = Certificate(company, HERE).server(clients=company, version=ssl.TLSVersion.TLSv1_2)
    proxy = as_a_proxy(new_site(), intranet, shops.add("older", older))
    for name, keys in {"direct": {}, "proxied": {"proxy": proxy.url}}.items():
        shops.run({"levels": [level], "tls": FILES, **keys}, name=name)
        assert sorted(project.prices(name)) == ["S", "older"]
    assert set(proxy.paths) == {item.host for item in shops.values()}


def test_it_is_not_offered_to_a_host_that_is_only_linked(
    project, intranet, company, new_site, level
):
    context = Certificate(company, HERE).server(clients=company)
    context.verify_mode, offered = ssl.CERT_OPTIONAL, []
    other = new_site(tls=context)
    other["*"] = lambda request: offered.append(request.socket.getpeercert()) or product("O")
    intranet["/"] = links(f"{other.url}/p/1")
    fetch = {"levels": [level], "tls": FILES}
    thresher.run(project.source(intranet, fetch=fetch, hosts=[other.host]))
    assert list(project.prices()) == ["O"] and set(offered) == {None}


def test_a_body_that_is_cut_short_is_still_seen_to_be(project, shops, intranet, level):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n"
    intranet["/p/1"] = raw(head, b"Content-Length: 999\r\n\r\n", product("WRONG").encode())
    failures = shops.failures(shops.run({"levels": [level], "tls": FILES, "retries": 0}))
    assert failures == {"S": "the response was cut short"}


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_one_that_is_missing_or_refused_is_named(shops, root, me, level, version):
    shops.add("S", Certificate(root, HERE).server(clients=root, version=version))
    fetch = {"levels": [level], "robots": False, "retries": 0}
    assert "wants a client certificate" in shops.failures(shops.run(fetch))["S"]
    refused = shops.failures(shops.run(fetch | {"tls": FILES}))
    assert "refuses the client certificate" in refused["S"]


def test_each_form_of_file(project, intranet, company, me, monkeypatch):
    lock = forms.BestAvailableEncryption(b"open sesame")
    files = {
        "both.pem": me.key_bytes() + me.pem,
        "locked.key": me.key_bytes(b"open sesame"),
        "me.p12": pkcs12.serialize_key_and_certificates(b"me", me.key, me.x509, None, lock),
        "me.der": me.der,
        "key.der": me.key_bytes(encoding=DER),
        "ca.der": company.der,
    }
    for name, data in files.items():
        (project.folder / name).write_bytes(data)
    monkeypatch.setenv("KEY", me.key_bytes().decode().replace("\n", "\\n"))
    monkeypatch.setenv("PASSWORD", "open sesame")
    for tls in (
        {"cert": "both.pem"},
        {"cert": "me.pem", "key": "locked.key", "password": "${PASSWORD}"},
        {"cert": "me.p12", "password": "${PASSWORD}"},
        {"cert": b64encode(files["me.p12"]).decode(), "password": "${PASSWORD}"},
        {"cert": "me.der", "key": "key.der", "ca": "ca.der"},
        {"cert": me.pem.decode(), "key": "${KEY}", "ca": company.pem.decode()},
    ):
        intranet.seen.clear()
        checked(project, intranet, {"ca": "ca.pem"} | tls)
        assert "/p/1" in intranet.paths


def test_a_wrong_setting_is_refused_before_any_request(project, intranet, me):
    (project.folder / "other.key").write_bytes(Certificate().key_bytes())
    (project.folder / "locked.key").write_bytes(me.key_bytes(b"open sesame"))
    for tls, words in (
        ({"ca": "absent.pem"}, "absent.pem cannot be read"),
        ({"ca": "me.key"}, "holds no certificate"),
        ({"ca": "."}, "cannot be read"),
        ({"key": "me.key"}, "Add `cert`"),
        ({"cert": "me.pem"}, "Name its file in `key`"),
        (FILES | {"key": "other.key"}, "does not match"),
        (FILES | {"key": "locked.key"}, "add password"),
        (FILES | {"key": "locked.key", "password": "wrong"}, "does not open it"),
        (FILES | {"key": "${NO_SUCH_KEY}"}, "NO_SUCH_KEY"),
    ):
        assert words in checked(project, intranet, tls, code=2)
    assert intranet.seen == []


def test_a_level_that_cannot_use_it_is_refused_by_name(project, intranet):
    said = checked(project, intranet, FILES, code=2, levels=["http", "scrapfly"])
    assert "scrapfly cannot use it" in said
    firefox = {"levels": ["browser"], "browser": {"engine": "camoufox"}}
    assert "camoufox cannot use it" in checked(project, intranet, FILES, code=2, **firefox)


def test_a_key_and_its_password_are_never_stored_or_shown(project, intranet, me, monkeypatch):
    plain, locked = me.key_bytes().decode(), me.key_bytes(b"open sesame").decode()
    bare = "".join(plain.splitlines()[1:-1])
    monkeypatch.setenv("KEY", plain)
    said = ""
    for keys in ({}, {"key": plain}, {"key": "${KEY}"}, {"key": locked, "password": "open sesame"}):
        said += checked(project, intranet, FILES | keys)
    said += checked(project, intranet, FILES | {"cert": me.pem.decode() + plain})
    said += checked(project, intranet, FILES | {"key": bare})
    for mistake in ({"key": bare[:-9]}, {"ca": plain}, {"keyy": plain}, {"key": [plain]}):
        said += checked(project, intranet, FILES | mistake, code=2)
    files = [item for item in project.home.rglob("*") if item.is_file()]
    kept = b"".join(item.read_bytes() for item in files) + said.encode()
    for secret in (plain.splitlines()[1][-16:], locked.splitlines()[2], "open sesame"):
        assert secret.encode() not in kept


def test_a_worker_elsewhere_gets_the_authority_and_brings_its_own_key(
    project, each_database, intranet, me, monkeypatch
):
    monkeypatch.setenv("CERT", (me.pem + me.key_bytes()).decode())
    tls = {"ca": "ca.pem", "cert": "${CERT}"}
    source = project.source(
        intranet, start=f"{intranet.url}/p/1", fetch={"tls": tls}, schedule="1h"
    )
    assert "client certificate is not stored" in project.cli("add", source).stderr
    for name in ("shop.yaml", *FILES.values()):
        (project.folder / name).unlink()
    project.start("worker")
    wait_until(lambda: intranet.paths == ["/p/1"])


def test_doctor_finds_unreadable_authorities_and_an_expired_certificate(
    project, site, company, monkeypatch
):
    def faults():
        found = [item for item in thresher.doctor() if item["check"] == "certificates"]
        return {item["status"]: item["detail"] for item in found}

    assert list(faults()) == ["ok"]
    old = Certificate(company, "me.example", days=(-9, -2))
    (project.folder / "old.pem").write_bytes(old.pem + old.key_bytes())
    project.cli("add", project.source(site, fetch={"tls": {"cert": "old.pem"}}))
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    found = faults()
    assert "absent.pem" in found["warning"] and "expired on" in found["failed"]
