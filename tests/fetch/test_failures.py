import gzip
import socket
import zlib
from datetime import UTC, datetime

import brotli
import trustme

import thresher

from support.project import counts
from support.site import Reply, drip, in_turn, links, product, raw

OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
PAGE = product("WRONG").encode()


def coded(body, coding, status=200):
    return Reply(body, status, {"Content-Encoding": coding})


def serve(site, pages):
    site["/"] = links(*(f"/p/{name}" for name in pages))
    for name, page in pages.items():
        site[f"/p/{name}"] = page


def test_a_failure_that_may_pass_is_retried_after_growing_waits(project, site, reasons):
    serve(site, {"flaky": in_turn(500, 408, product("S1")), "down": 502, "shut": 403, "gone": 410})
    summary = thresher.run(project.source(site, fetch={"retries": 2, "backoff": "200ms"}))
    assert counts(summary.pages) == {"fetched": 2, "failed": 2, "gone": 1}
    assert (summary.status, project.prices()) == ("partial", {"S1": "1.00"})
    assert reasons() == {"/p/down": "HTTP 502 Bad Gateway", "/p/shut": "HTTP 403 Forbidden"}
    first, second, third = (request.at for request in site.requests if request.path == "/p/down")
    assert second - first >= 0.2 and third - second >= 0.4
    assert (site.paths.count("/p/shut"), site.paths.count("/p/gone")) == (1, 1)


def test_each_attempt_keeps_its_whole_error_chain(project, site):
    with socket.socket() as deaf:  # bound, so that the port is ours, but not listening
        deaf.bind(("127.0.0.1", 0))
        start = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        thresher.run(project.source(site, start=start, fetch={"robots": False, "retries": 1}))
    [letter] = project.json("dead", "show", project.dead()[0]["id"])
    assert [attempt["outcome"] for attempt in letter["attempts"]] == ["retry", "failed"]
    for attempt in letter["attempts"]:
        kinds = [error.partition(":")[0] for error in attempt["errors"]]
        assert kinds == ["connection refused", "ClientConnectorError", "ConnectionRefusedError"]


def test_a_body_that_is_not_whole_is_never_a_record(project, site, reasons):
    chunk = b"%x\r\n%s\r\n" % (len(PAGE), PAGE)
    bomb = PAGE + b" " * 50_000_000
    bad = {
        "short": (raw(OK, b"Content-Length: 1000\r\n\r\n", PAGE), "cut short", 2),
        "chunks": (raw(OK, b"Transfer-Encoding: chunked\r\n\r\n", chunk), "cut short", 2),
        "gzip": (coded(gzip.compress(PAGE)[:-6], "gzip"), "cut short", 2),
        "not-gzip": (coded(PAGE, "gzip"), "not valid gzip", 2),
        "drip": (drip(site, OK + b"\r\n" + PAGE), "timeout", 2),
        "drip-head": (drip(site, OK + b"X-Slow: "), "timeout", 2),
        "bomb": (coded(gzip.compress(bomb), "gzip"), "max_size", 1),
        "br-bomb": (coded(brotli.compress(bomb, quality=1), "br"), "max_size", 1),
        "large": (Reply(bomb[:100_001]), "max_size", 1),
        "unsized": (raw(OK, b"\r\n", bomb[:100_001]), "max_size", 1),
        "long-header": (Reply(PAGE, headers={"X-Long": "x" * 300_000}), "headers are over", 1),
        "many-headers": (raw(OK, b"X: y\r\n" * 50_000, b"\r\n", PAGE), "headers are over", 1),
        "not-http": (raw(b"SSH-2.0\r\n\r\n"), "not HTTP", 2),
        "part": (Reply(PAGE, 206), "HTTP 206", 1),
        "unasked": (304, "HTTP 304", 2),
        "binary-error": (Reply(bytes(range(256)), 500), "HTTP 500", 2),
        "challenge": ("<title>Just a moment...</title>" + product("WRONG"), "challenge", 1),
        "soft-404": ("<title>Not found</title>" + product("WRONG"), "not found", 1),
    }
    serve(site, {name: page for name, (page, *_) in bad.items()} | {"good": product("S1")})
    fetch = {"retries": 1, "timeout": "1500ms", "max_size": "100KB"}
    summary = thresher.run(project.source(site, fetch=fetch))
    assert (summary.status, project.prices()) == ("partial", {"S1": "1.00"})
    found = reasons()
    for name, (_, words, requests) in bad.items():
        assert words in found[f"/p/{name}"], name
        assert site.paths.count(f"/p/{name}") == requests, name


def test_unusual_but_whole_responses_are_read_again_and_again(project, site):
    def body(name):
        return product(name).encode()

    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body("chunked")) + b"0\r\n\r\n"
    pages = {
        "gzip": coded(gzip.compress(body("gzip")), "gzip"),
        "br": coded(brotli.compress(body("br")), "br"),
        "deflate": coded(zlib.compress(body("deflate")), "deflate"),
        "chunked": raw(OK, b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n", chunks),
        "old": raw(b"HTTP/1.0 200 \xe9\nContent-Type: text/html\n\n", body("old")),
        "hints": raw(b"HTTP/1.1 103 Early Hints\r\n\r\n", OK, b"\r\n", body("hints")),
        "full": Reply(body("full").ljust(100_000), headers={"X-Long": "x" * 60_000}),
        "etag": raw(OK, b'ETag: "\x01\xff"\r\n\r\n', body("etag")),
        "cookie": raw(OK, b"Set-Cookie: a=\x01\xff\r\nSet-Cookie: =;;\r\n\r\n", body("cookie")),
        "last": product("last"),
    }
    serve(site, pages)
    source = project.source(site, fetch={"max_size": "100KB", "concurrency": 1, "retries": 0})
    for run in (thresher.run, thresher.run, thresher.replay):
        summary = run(source)
        assert (summary.reasons, sorted(project.prices())) == ({}, sorted(pages))


def test_only_a_valid_certificate_is_accepted(project, new_tls_site, site):
    past = {"not_before": datetime(2020, 1, 1), "not_after": datetime(2021, 1, 1, tzinfo=UTC)}
    bad = {
        "expired": new_tls_site(**past),
        "mismatch": new_tls_site("shop.example"),
        "local issuer": new_tls_site(ca=trustme.CA()),
    }
    good = new_tls_site()
    good.stock(1)
    start = [good.url, *(item.url for item in bad.values())]
    summary = thresher.run(project.source(site, start=start, fetch={"retries": 0}))
    assert (summary.succeeded, project.prices()) == (False, {"S1": "1.00"})
    for words, item in bad.items():
        assert "TLS: " in summary.gave_up[item.host] and words in summary.gave_up[item.host]
        assert item.seen == []
