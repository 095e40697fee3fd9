"""Every address that the level is asked for here is that of a server which the test started."""

import asyncio
import gzip
import json
import re
import subprocess
import sys
import threading

import brotli
import pytest
import trustme
import uvloop

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Ask, LevelOff, Surroundings
from thresher.fetch.levels.impersonate import ImpersonateLevel
from thresher.model.reasons import FailureKind
from thresher.source.spec import Spec

from support import servers
from support.site import Reply, drip, raw, redirect

HTTP2_SERVER = """
const pem = require("fs").readFileSync(process.argv[1]);
const server = require("http2").createSecureServer({key: pem, cert: pem}, (request, reply) => {
  reply.addTrailers({checksum: "none"});
  reply.end(JSON.stringify([request.httpVersion, ...request.rawHeaders]));
}).listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


def new_level(trusted=True, proxy=None, **fetch):
    spec = Spec.model_validate({"pages": {"page": {}}, "fetch": fetch})
    return ImpersonateLevel(Surroundings(spec, proxy, trusts=lambda url: trusted))


def send(*asks, **options):
    """What one level answers or raises for each, in turn."""

    async def main():
        level, outcomes = new_level(**options), []
        for ask in asks:
            try:
                outcomes.append(await level.send(Ask(ask) if isinstance(ask, str) else ask))
            except FetchError as error:
                outcomes.append(error)
        await level.close()
        return outcomes

    return uvloop.run(main())


def zstd(blocks, size=100_000):
    """One frame of blocks that each repeat a byte."""
    heads = [size << 3 | 2 | (number == blocks) for number in range(1, blocks + 1)]
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(
        item.to_bytes(3, "little") + b"x" for item in heads
    )


@pytest.mark.parametrize(
    ("browser", "product", "oldest"),
    [
        ("chrome", "Chrome", 154),
        ("firefox", "Firefox", 152),
        ("safari", "Version", 26),
        ("edge", "Edg", 148),
    ],
)
def test_it_passes_for_a_new_desktop_browser(site, browser, product, oldest):
    send(site.url, impersonate=browser)
    agent = site.seen[0].headers["User-Agent"]
    assert int(re.search(rf"{product}/(\d+)", agent)[1]) >= oldest and "Mobile" not in agent
    assert site.seen[0].headers["Sec-Fetch-Mode"] == "navigate"


@pytest.mark.services
def test_http2_is_spoken(tmp_path, monkeypatch):
    ca, pem = trustme.CA(), tmp_path / "server.pem"
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with subprocess.Popen(
        [servers.need("node"), "-e", HTTP2_SERVER, pem], stdout=subprocess.PIPE
    ) as server:
        try:
            [answer] = send(f"https://127.0.0.1:{int(server.stdout.readline())}/")
        finally:
            server.kill()
    version, *headers = json.loads(answer.body)
    assert (version, headers[:8:2]) == ("2.0", [":method", ":authority", ":scheme", ":path"])


def test_a_request_goes_as_asked_and_nothing_is_followed_or_kept(site):
    cookies = b"Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Length: 2\r\nConnection: close\r\n"
    site["/a"], site["/b"] = raw(b"HTTP/1.1 200 OK\r\n", cookies, b"\r\nok"), redirect("/c")
    headers = (("User-Agent", "mine"), ("Cookie", "x=1"))
    first, second = send(
        Ask(f"{site.url}/a?q=%2F", "PUT", headers, {"y": "2"}, b"\xff"), f"{site.url}/b"
    )
    assert [value for name, value in first.headers if name == "set-cookie"] == ["a=1", "b=2"]
    assert (first.body, second.status, site.paths) == (b"ok", 302, ["/a?q=%2F", "/b"])
    put, get = site.seen
    assert (put.method, put.body, put.headers.get_all("User-Agent")) == ("PUT", b"\xff", ["mine"])
    assert (put.headers.get_all("Cookie"), get.headers["Cookie"]) == (["x=1; y=2"], None)


def test_the_guard_holds_whatever_the_environment_says(site, new_tls_site, new_site, monkeypatch):
    secure, proxy = new_tls_site(), new_site()
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv(name.upper(), proxy.url)
    for no_proxy in ("127.0.0.1", ""):
        monkeypatch.setenv("no_proxy", no_proxy)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        errors = send(site.url, secure.url, trusted=False)
        assert [(error.reason, error.may_pass) for error in errors] == [
            (FailureKind.PRIVATE_ADDRESS.sentence, False)
        ] * 2
    assert site.seen == secure.seen == []
    assert [item.status for item in send(site.url, secure.url)] == [404, 404] and proxy.seen == []


def test_the_sources_proxy_is_used(site, new_site):
    proxy = new_site()
    proxy[f"{site.url}/"], proxy[site.host] = "page", 407
    page, error = send(site.url, f"https://{site.host}", proxy=f"http://me:pass@{proxy.host}")
    assert (page.body, site.seen) == (b"page", []) and "proxy answered HTTP 407" in error.reason
    assert all("Proxy-Authorization" in request.headers for request in proxy.seen)


def test_tls_is_verified(site, new_tls_site):
    sites = new_tls_site(), new_tls_site("other.example"), new_tls_site(ca=trustme.CA())
    good, *errors = send(*(item.url for item in sites), f"https://{site.host}")
    assert good.status == 404
    for error, words in zip(errors, ("another host", "issuer is unknown", "plain"), strict=True):
        assert words in error.reason and not error.may_pass


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        ("identity", b"x" * 200_000),
        ("gzip", gzip.compress(b"x" * 100_000) * 2),
        ("br", brotli.compress(b"x" * 200_000)),
        ("zstd", zstd(2)),
        ("zstd", zstd(1) * 2),
    ],
    ids=["identity", "gzip", "br", "zstd", "zstd-frames"],
)
def test_a_body_is_decoded_whole_and_within_max_size(site, coding, body):
    site["/"] = Reply(body, headers={"Content-Encoding": coding})
    whole, error = send(Ask(site.url, max_size=200_000), Ask(site.url, max_size=199_999))
    assert len(whole.body) == whole.body.count(b"x") == 200_000
    assert (error.reason, error.may_pass) == ("the page is over max_size (199,999 bytes)", False)


def test_a_bomb_and_an_endless_body_are_left_early(site):
    site["/bomb"] = Reply(zstd(1_000_000), headers={"Content-Encoding": "zstd"})  # 100 GB
    site["/endless"], site["/429"] = drip(site), drip(site, b"HTTP/1.1 429 No\r\n\r\n")
    asks = [Ask(site.url + path, max_size=2) for path in ("/bomb", "/endless")]
    *errors, refusal = send(*asks, f"{site.url}/429")
    assert {error.reason for error in errors} == {"the page is over max_size (2 bytes)"}
    assert refusal.status == 429


CUT = "the response was cut short"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (raw(), "the connection closed before a whole response"),
        (
            raw(b"hello\r\n\r\n"),
            "the reply is not HTTP that this level reads. Add `http` to `fetch.levels`",
        ),
        (Reply(headers={"A": "b" * 600_000}), "the headers are over the limit"),
        (raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nx"), CUT),
        (raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"), CUT),
        (Reply(zstd(2)[:-4], headers={"Content-Encoding": "zstd"}), CUT),
        (
            Reply(gzip.compress(b"page")[:-9], headers={"Content-Encoding": "gzip"}),
            "the compressed body is cut short",
        ),
    ],
)
def test_a_failure_is_named_and_not_tried_again(site, reply, reason):
    site["/"], site["/bad"] = "so that a connection is kept", reply
    _, error = send(site.url, f"{site.url}/bad?ConnectionRefused=hidden")
    assert (error.reason, error.may_pass, len(site.seen)) == (reason, "limit" not in reason, 2)
    assert "hidden" not in str(error.chain)


def test_what_cannot_be_sent(site, new_site):
    closed = new_site()
    closed.close()
    odd = [Ask(site.url, headers=(pair,)) for pair in (("A", "b\r\nC: d"), ("A b", "c"))]
    errors = send(closed.url, f"ftp://{site.host}/?hidden", *odd)
    assert [(error.reason, error.may_pass) for error in errors] == [
        ("connection refused", True),
        *[("the URL or a header cannot be sent", False)] * 3,
    ]
    assert site.seen == [] and "hidden" not in str(errors[1].chain)


@pytest.mark.parametrize("head", [b"", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_cancelled_request_lets_go_of_its_connection(site, head):
    asked, left = threading.Event(), threading.Event()

    def stall(request):
        request.socket.sendall(head)
        asked.set()
        try:
            request.socket.recv(1)
        finally:
            left.set()

    async def main():
        level = new_level()
        sending = asyncio.create_task(level.send(Ask(site.url)))
        await asyncio.to_thread(asked.wait, 10)
        sending.cancel()
        assert await asyncio.to_thread(left.wait, 10)
        await level.close()

    site["/"] = stall
    asyncio.run(main())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "wreq", None)
    with pytest.raises(LevelOff, match=r'pip install "\.\[impersonate\]"'):
        new_level()
