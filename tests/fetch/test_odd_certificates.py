"""Servers whose TLS a browser takes are opened on every level, and no others."""

import socket
import ssl

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs7

from thresher.model import trust_store

from support.certificates import DER, Certificate
from support.old_tls import without_secure_renegotiation
from support.site import Reply, drip, in_turn, product, redirect
from support.tunnel import as_a_proxy

HERE = "127.0.0.1"
TLS_1_2 = ssl.TLSVersion.TLSv1_2


@pytest.fixture
def publish(site):
    """Serve a body or a reply as an authority would, and return its URL."""

    def add(page):
        path = f"/{len(site.pages)}.crt"
        site[path] = Reply(page) if isinstance(page, bytes) else page
        return site.url + path

    return add


def test_chains_that_lack_an_issuer_or_are_untidy(project, shops, site, publish, root, level):
    upper = Certificate(root)
    lower = Certificate(upper, url=(der := publish(upper.der)))
    outdated = Certificate(root, name=upper.name, key=upper.key, days=(-9, -2))
    old_root = Certificate(days=(-9, -2))
    crossed = Certificate(old_root, name=root.name, key=root.key, days=(-9, -2))
    bundle = pkcs7.serialize_certificates([root.x509, upper.x509], DER)
    servers = {
        "der": Certificate(upper, HERE, url=der).server(),
        "pem": Certificate(upper, HERE, url=publish(upper.pem)).server(),
        "pkcs7": Certificate(upper, HERE, url=publish(bundle)).server(),
        "moved": Certificate(upper, HERE, url=publish(redirect(publish(upper.der)))).server(),
        "two missing": Certificate(lower, HERE, url=publish(lower.der)).server(),
        "upper missing": Certificate(lower, HERE).server(lower),
        "lower missing": Certificate(lower, HERE, url=publish(lower.der)).server(upper),
        "outdated issuer": Certificate(upper, HERE, url=der).server(outdated),
        "out of order": Certificate(lower, HERE).server(root, upper, Certificate(), lower),
        "expired cross-sign": Certificate(upper, HERE).server(upper, crossed, old_root),
    }
    for name, context in servers.items():
        shops.add(name, context)
    summary = shops.run({"levels": [level], "retries": 0}, hosts=[site.host])
    assert (shops.failures(summary), sorted(project.prices())) == ({}, sorted(servers))


def test_an_issuer_is_fetched_once_and_is_sent_no_credential(project, shops, site, publish, root):
    issuer = Certificate(root)
    shop = shops.add("S", Certificate(issuer, HERE, url=publish(issuer.der)).server())
    shop.stock(8)
    fetch = {"headers": {"X-Key": "k"}, "cookies": {"a": "b"}, "robots": False}
    start = [f"{shop.url}/p/{number}" for number in range(1, 9)]
    project.cli("run", project.source(shop, start=start, fetch=fetch, hosts=[site.host]))
    [asked] = site.seen
    assert (len(project.prices()), asked.headers["X-Key"], asked.headers["Cookie"]) == (
        8,
        None,
        None,
    )


def test_what_is_fetched_is_never_trusted(project, shops, site, publish, root, level):
    stranger = Certificate()
    below_a_stranger = Certificate(stranger, url=publish(stranger.der))
    # A site's own certificate may issue nothing. To OpenSSL, the twin's two names are the same.
    of_a_site = Certificate(root, "shop.example", name="shop")
    twin = Certificate(of_a_site, name="SHOP", url=publish(of_a_site.der))
    expired = Certificate(root, days=(-9, -2))
    issuers = {"root": stranger, "below": below_a_stranger, "twin": twin, "expired": expired}
    for name, issuer in (issuers | {"site": of_a_site}).items():
        shops.add(name, Certificate(issuer, HERE, url=publish(issuer.der)).server())
    summary = shops.run({"levels": [level], "robots": False}, hosts=[site.host])
    failures = shops.failures(summary)
    assert {name: why[:4] for name, why in failures.items()} == dict.fromkeys(shops, "TLS:")
    assert [item.seen for item in shops.values()] == [[]] * len(shops)


def test_an_issuers_url_is_under_the_address_guard(shops, site, new_site, publish, root, level):
    issuer, named = Certificate(root), new_site()
    named["/"] = redirect(url := publish(issuer.der))
    shops.add("direct", Certificate(issuer, HERE, url=url).server())
    shops.add("moved", Certificate(issuer, HERE, url=f"{named.url}/").server())
    summary = shops.run({"levels": [level], "robots": False}, hosts=[named.host])
    assert ["address guard" in why for why in shops.failures(summary).values()] == [True, True]
    assert site.seen == []


def test_fetching_issuers_is_bounded(project, shops, site, publish, root):
    endless = Certificate()
    for _ in range(8):
        endless = Certificate(endless, url=publish(endless.der))
    issuer, links = Certificate(root), list(site.pages)
    places = {
        "large": publish(issuer.pem + b" " * 200_000),
        "junk": publish(b"0junk"),
        "circle": publish(lambda request: redirect(request.path)),
        "flaky": publish(in_turn(500, Reply(issuer.der))),
        "file": "file:///nowhere.crt",
    }
    for name, url in places.items():
        shops.add(name, Certificate(issuer, HERE, url=url).server())
    shops.add("endless", Certificate(endless, HERE, url=publish(endless.der)).server())
    failures = shops.failures(shops.run({"retries": 1}, hosts=[site.host]))
    assert list(project.prices()) == ["flaky"]
    assert all("issuer is unknown" in why for why in failures.values())
    assert "too large" in failures["large"]
    assert len([path for path in site.paths if path in links]) == 4


def test_an_issuer_that_never_comes_is_not_waited_for(shops, site, publish, root):
    shops.add("S", Certificate(Certificate(root), HERE, url=publish(drip(site))).server())
    summary = shops.run({"timeout": "12s", "retries": 0}, hosts=[site.host])
    assert "no answer in time" in shops.failures(summary)["S"]


def test_an_issuer_is_fetched_through_the_proxy(
    project, shops, site, new_site, publish, root, level
):
    issuer = Certificate(root)
    shop = shops.add("S", Certificate(issuer, HERE, url=(url := publish(issuer.der))).server())
    proxy = as_a_proxy(new_site(), shop, site)
    shops.run({"levels": [level], "proxy": proxy.url}, hosts=[site.host])
    assert list(project.prices()) == ["S"]
    assert proxy.paths.count(url) == len(site.seen) > 0


def test_old_ciphers_and_small_keys(project, shops, root, level, tmp_path):
    usual = Certificate(root, HERE, key=rsa.generate_private_key(65537, 2048))
    for cipher in ("AES128-SHA", "AES256-GCM-SHA384", "ECDHE-RSA-AES128-SHA"):
        shops.add(cipher, usual.server(ciphers=cipher, version=TLS_1_2))
    small = Certificate(root, HERE, key=rsa.generate_private_key(65537, 1024))
    shops.add("small key", small.server(version=TLS_1_2))
    prefers_dhe = usual.server(ciphers="DHE-RSA-AES128-GCM-SHA256:AES128-SHA", version=TLS_1_2)
    (tmp_path / "dh.pem").write_text(SMALL_GROUP)
    prefers_dhe.load_dh_params(tmp_path / "dh.pem")
    shops.add("small group", prefers_dhe)
    summary = shops.run({"levels": [level], "retries": 0})
    assert (shops.failures(summary), sorted(project.prices())) == ({}, sorted(shops))


def test_a_server_that_lacks_secure_renegotiation(project, shops, site, root, level):
    certificate = Certificate(root, HERE, key=rsa.generate_private_key(65537, 2048))
    shops["S"] = without_secure_renegotiation(site, certificate, product("S").encode())
    shops.run({"levels": [level], "retries": 0})
    assert list(project.prices()) == ["S"]

    (usual := ssl.create_default_context()).set_ciphers("ALL")
    with pytest.raises(ssl.SSLError, match="UNSAFE_LEGACY_RENEGOTIATION"):
        usual.wrap_socket(socket.create_connection(site.server_address), server_hostname=HERE)


def test_ssl_cert_file_and_dir_add_to_mozillas_authorities(project, shops, level, monkeypatch):
    (folder := project.folder / "more").mkdir()
    for file in (project.folder / "one.pem", folder / "another.pem"):
        file.write_bytes((private := Certificate()).pem)
        shops.add(file.stem, Certificate(private, HERE).server())
    monkeypatch.setenv("SSL_CERT_FILE", "one.pem")
    monkeypatch.setenv("SSL_CERT_DIR", "more")
    shops.run({"levels": [level]})
    assert sorted(project.prices()) == ["another", "one"]


def test_mozillas_authorities_serve_a_python_that_has_none(monkeypatch):
    monkeypatch.setattr(trust_store, "_system_roots", tuple)
    context = trust_store.context()
    assert "ISRG Root X1" in str(context.get_ca_certs())
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT


SMALL_GROUP = """\
-----BEGIN DH PARAMETERS-----
MIGHAoGBAPmW0NJ8l4PCbfOl4jApoLSCqVyKx6KD5hvFB0wxDLGHMZ+Ci1r1Z55I
pLWw7LBCQa+lIGu4/DW/TTqwjFDVxKtB4kjJKR2wPB0PQ7xzwXdutb0S1k+uZzEF
N2fvVzehpA0F011r5MFqAh8LOwdA7c1LkQLUwM+2M9JZ5FCAb4NvAgEC
-----END DH PARAMETERS-----
"""
