"""Every address that a run meets here is that of a server which the test started."""

import select
import socket
from base64 import b64encode

import pytest

import thresher
from thresher.fetch.address_guard import is_public

from support.site import links, product, redirect

PASSWORD = "p@ss/w:rd-of-proxy"
PROXY_AUTHORIZATION = "Basic " + b64encode(f"me:{PASSWORD}".encode()).decode()


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "10.1.2.3", "100.64.0.1", "127.9.9.9", "169.254.1.1", "172.16.0.1"),
        *("192.168.0.1", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255", "192.0.0.192"),
        *("::", "::1", "fe80::1%eth0", "fc00::1", "fec0::1", "ff0e::1", "::ffff:10.0.0.1"),
        *("::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001::1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["1.2.3.4", "2a00::1", "::ffff:1.2.3.4", "64:ff9b::1.2.3.4"])
def test_addresses_that_are_public(address):
    assert is_public(address)


@pytest.mark.parametrize("robots", [True, False])
def test_a_host_that_only_a_wildcard_admits_may_not_be_private(project, site, new_site, robots):
    inner = new_site()
    port = inner.server_address[1]
    names = ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]")
    targets = [f"http://{name}:{port}/p/{number}" for number, name in enumerate(names)]
    site["/"] = links("/p/1", "/p/out", *targets)
    site["/p/1"], site["/p/out"] = product("S1"), redirect(f"{inner.url}/p/in")
    summary = thresher.run(project.source(site, hosts=["*"], fetch={"robots": robots}))
    assert (inner.seen, summary.status, summary.gave_up) == ([], "partial", {})
    assert [letter["reason"][:14] for letter in project.dead()] == ["address guard:"] * 6


def test_robots_txt_may_not_redirect_to_a_private_host(project, site, new_site):
    inner = new_site()
    site.stock(1)
    site["/robots.txt"] = redirect(f"{inner.url}/robots.txt")
    summary = thresher.run(project.source(site))
    assert (inner.seen, site.paths, summary.succeeded) == ([], [], False)
    [why] = [*summary.reasons, *summary.gave_up.values()]
    assert "address guard" in why and "robots.txt" in why and inner.host in why


@pytest.mark.parametrize("written", ["http://me:${PASSWORD}@HOST", "${PROXY}"])
def test_all_goes_through_the_proxy_and_is_guarded(project, site, new_site, monkeypatch, written):
    proxy, inner = new_site(), new_site()
    monkeypatch.setenv("PASSWORD", PASSWORD)
    monkeypatch.setenv("PROXY", f"http://me:p%40ss%2Fw%3Ard-of-proxy@{proxy.host}")
    # A page may ask for a variable by name. The proxy's are not the site's to have.
    wanted = "/p/1?a=${PASSWORD}&b=${PROXY}"
    proxy[f"{site.url}/"] = links(wanted, f"{inner.url}/p/2")
    proxy[f"{site.url}/p/1"] = product("S1")
    fetch = {"proxy": written.replace("HOST", proxy.host)}
    thresher.run(project.source(site, hosts=["*"], fetch=fetch))
    assert proxy.paths == [site.url + path for path in ("/robots.txt", "/", wanted)]
    assert {request.headers["Proxy-Authorization"] for request in proxy.seen} == {
        PROXY_AUTHORIZATION
    }
    assert (project.prices(), site.seen, inner.seen) == ({"S1": "1.00"}, [], [])
    assert "address guard" in project.dead()[0]["reason"]


def test_https_is_tunnelled_and_a_refusal_is_named(project, new_tls_site, new_site, monkeypatch):
    proxy, site, refused = new_site(), new_tls_site(), new_tls_site()

    def tunnel(request):
        with socket.create_connection(site.server_address) as onward:
            request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {onward: request.socket, request.socket: onward}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65_536):
                other[ready].sendall(data)

    monkeypatch.setenv("PASSWORD", PASSWORD)
    site.stock(1)
    proxy[site.host], proxy[refused.host] = tunnel, 407
    fetch = {"proxy": "http://me:${PASSWORD}@" + proxy.host, "retries": 0}
    summary = thresher.run(project.source(site, start=[site.url, refused.url], fetch=fetch))
    assert (project.prices(), refused.seen) == ({"S1": "1.00"}, [])
    assert "the proxy answered HTTP 407" in summary.gave_up[refused.host]
    assert {seen.headers["Proxy-Authorization"] for seen in proxy.seen} == {PROXY_AUTHORIZATION}
    assert not any("Proxy-Authorization" in seen.headers for seen in site.seen)
