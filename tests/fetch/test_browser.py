"""One page in a real Chromium: its document, its redirects and its own requests."""

import gzip
import socket
import ssl

import pytest
import trustme

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser import level
from thresher.model.reasons import FailureKind

from support.chromium import Browsing, script, slowly
from support.site import Reply, drip, in_turn, raw, redirect

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def browser(services):
    with Browsing() as browsing:
        yield browsing


@pytest.fixture(params=["devtools", "routes"])
def each_interception(request, monkeypatch):
    """Routes are what Camoufox is driven by. Chromium has them too."""
    if request.param == "routes":
        monkeypatch.setattr(level, "intercept_with_devtools", level.intercept_with_routes)


def test_a_page_is_answered_as_its_script_leaves_it(browser, site, each_interception):
    page = script("alert(1); confirm(2); fetch('/a').then(r => r.text()).then(show)", "café")
    head = b"HTTP/1.1 201 Created\r\nContent-Encoding: gzip"
    head += b"\r\nContent-Type: text/html; charset=windows-1252\r\n\r\n"
    site["/"], site["/a"] = raw(head, gzip.compress(page.encode("cp1252"))), slowly("late")
    sent = []
    answer = browser.get(site.url, on_sent=lambda: sent.append(len(site.seen)))
    assert answer.body.startswith(b"<!DOCTYPE html>")
    assert "café" in answer.body.decode() and b"<p>late</p>" in answer.body
    assert (answer.status, answer.unfinished, sent, site.paths) == (201, None, [0], ["/", "/a"])
    assert answer.headers == (("Content-Type", "text/html; charset=utf-8"),)
    assert "Chrome" in site.seen[0].headers["User-Agent"]


@pytest.mark.parametrize(
    ("start", "text", "encoding", "length", "requests"),
    [
        ("", "Café 5 €", "utf-8", True, 1),
        ("", "Café 5 €</html>", "utf-8", False, 1),
        (" " * 100_000, "Café 5 €", "utf-8", True, 1),
        ("", "Café 5 €", "cp1252", True, 1),
        ("<meta charset=shift_jis>", "日本語", "shift_jis", True, 1),
        ("<meta charset=utf-8>", "Café", "utf-8", False, 2),
    ],
    ids=["UTF-8", "with an end tag", "late", "not UTF-8", "in a meta tag", "with no known end"],
)
def test_a_page_with_no_charset(browser, site, start, text, encoding, length, requests):
    body = f"{start}<p>{text}".encode(encoding)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
    site["/"] = raw(head, b"Content-Length: %d\r\n" % len(body) * length, b"\r\n", body)
    answer = browser.get(site.url, until="<p>", method="POST", body=b"q=1")
    assert f"<p>{text.removesuffix('</html>')}</p>" in answer.body.decode()
    assert ([request.body for request in site.seen], answer.unfinished) == (
        [b"q=1"] * requests,
        None,
    )


def test_a_page_with_no_charset_and_no_known_end_is_doubted(browser, site):
    site["/"] = raw(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", "<p>Café".encode())
    answer = browser.get(site.url, until="<p>")
    assert "Café" in answer.body.decode() and "may be cut short" in answer.unfinished


def test_a_long_document_keeps_every_character(browser, site):
    site["/"] = "<p hidden>" + "€" * 900_000
    assert browser.get(site.url, until="€").body.decode().count("€") == 900_000


def test_what_the_timeout_finds(browser, site):
    site["/empty"], site["/silent"] = "<div>shell</div>", drip(site, b"HTTP/1.1 200 OK\r\nA: ")
    site["/half"] = "<p>rows</p><script src=/silent></script><p>more</p>"
    site["/hung"] = script("while (true);")
    empty, half, silent, hung = browser.together(
        browser.send(f"{site.url}/empty", until="rows", times_out=lambda visit: visit.document),
        browser.send(f"{site.url}/half", until="rows", times_out=lambda visit: visit.network.calls),
        browser.send(f"{site.url}/silent", timeout=1),
        browser.send(f"{site.url}/hung", until="rows", times_out=lambda visit: visit.document),
    )
    assert b"shell" in empty.body
    assert half.unfinished.startswith(f"{site.url}/silent got no answer in time")
    assert (silent.reason, silent.may_pass) == ("timeout: no whole response within 1 s", True)
    assert (hung.reason, hung.may_pass) == ("timeout: the page's script does not end", True)


def test_nothing_is_carried_from_one_page_to_the_next(browser, site):
    headers = {"Cache-Control": "max-age=999", "Set-Cookie": "a=1"}
    site["/"] = in_turn(Reply("<p>old", 200, headers), Reply("<p>new", 200, headers))
    assert b"old" in browser.get(site.url, until="<p>").body
    assert b"new" in browser.get(site.url, until="<p>").body
    assert "Cookie" not in site.seen[1].headers


@pytest.mark.parametrize(
    "reply",
    [
        Reply('{"a": "<b>"}', 200, JSON),
        Reply(b"%PDF-1.4\xff\x00", 200, {"Content-Type": "application/pdf"}),
        Reply(b"caf\xe9", 200, {"Content-Type": "text/plain; charset=latin-1"}),
        Reply("<p>a", 200, {"Content-Type": "text/html", "Content-Disposition": "attachment"}),
        Reply("no", 401, {"Content-Type": "text/plain", "WWW-Authenticate": 'Basic realm="a"'}),
        Reply("", 404, JSON),
        Reply("", 304, JSON),
    ],
    ids=lambda reply: f"{reply.status} {reply.headers['Content-Type']}",
)
def test_what_is_no_web_page_is_answered_as_it_came(browser, site, reply):
    site["/"] = reply
    answer = browser.get(site.url)
    body = reply.body if isinstance(reply.body, bytes) else reply.body.encode()
    assert (answer.status, answer.body) == (reply.status, body)
    assert set(reply.headers.items()) <= set(answer.headers)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (redirect("/next", 301), 301),
        ('<meta http-equiv="refresh" content="0; url=/next">', 302),
        (script("setTimeout(() => location = '/next', 300)"), 302),
    ],
    ids=["status", "meta", "script"],
)
def test_a_redirect_is_answered_and_not_followed(browser, site, reply, status):
    site["/"] = reply
    answer = browser.get(site.url, until="never")
    assert (answer.status, site.paths) == (status, ["/"])
    assert dict(answer.headers)["Location"].removeprefix(site.url) == "/next"


def test_a_reload_is_followed_in_its_turn(browser, site):
    challenge = Reply(script("document.cookie = 'pass=1'; location.reload()"), 403)
    moving = script("location.hash = 'a'; history.pushState(0, '', '/b'); show('ro' + 'ws')")
    site["/"] = in_turn(challenge, redirect("/", **{"Set-Cookie": "also=2"}), moving)
    turns = []

    async def take_turn():
        turns.append(len(site.seen))

    answer = browser.get(site.url, until="rows", take_turn=take_turn)
    assert (answer.status, turns, b"<p>rows" in answer.body) == (200, [1, 2], True)
    assert site.seen[-1].headers["Cookie"] == "pass=1; also=2"


def test_reloading_has_an_end(browser, site):
    site["/"] = script("location.reload()")
    with pytest.raises(FetchError, match="keeps reloading"):
        browser.get(site.url, until="never")
    assert len(site.seen) == 6


def test_a_redirect_keeps_its_cookies(browser, site):
    site["/"], kept = redirect("/next", **{"Set-Cookie": "a=1"}), []
    browser.get(site.url, keep_cookies=kept.extend)
    assert [(item.name, item.value) for item in kept] == [("a", "1")]


def test_an_error_with_no_body_keeps_its_status(browser, site):
    site["/"] = raw(b"HTTP/1.1 503 Busy\r\nContent-Type: text/html\r\n\r\n")
    assert browser.get(site.url).status == 503


def test_a_post(browser, site):
    site["/"] = "<p>found"
    kind = (("Content-Type", "application/json"),)
    answer = browser.get(site.url, until="<p>", method="POST", body=b'{"q": 1}', headers=kind)
    [seen] = site.seen
    assert (seen.method, seen.body, answer.status) == ("POST", b'{"q": 1}', 200)
    assert seen.headers["Content-Type"] == "application/json"


def test_credentials_stay_with_their_host(browser, site, new_site):
    other = new_site("127.0.0.2")
    browser.headers[site.host] = (("X-Key", "own"),)
    site["/"] = f"<script src=/moved></script><script src={other.url}/direct></script>"
    site["/moved"] = redirect(f"{other.url}/led")
    headers = (("X-Key", "main"), ("User-Agent", "mine"), ("Cookie", "a=1"))
    browser.get(site.url, headers=headers, cookies={"b": "2"})
    sent = [(request.headers["X-Key"], request.headers["Cookie"]) for request in site.seen]
    assert sent == [("main", "a=1; b=2"), ("own", "a=1; b=2")]
    assert {request.headers["User-Agent"] for request in site.seen + other.seen} == {"mine"}
    assert sorted(other.paths) == ["/direct", "/led"]
    assert not any(
        "X-Key" in request.headers or "Cookie" in request.headers for request in other.seen
    )


def test_routes_add_no_credential(browser, site, monkeypatch):
    monkeypatch.setattr(level, "intercept_with_devtools", level.intercept_with_routes)
    browser.headers[site.host] = (("X-Key", "own"), ("Accept-Language", "de"))
    site["/"] = "<script src=/a></script>"
    browser.get(site.url)
    assert (site.seen[1].headers["X-Key"], site.seen[1].headers["Accept-Language"]) == (None, "de")


def test_blocked_and_disallowed_requests_are_not_sent(browser, site, new_site, each_interception):
    framed = new_site("127.0.0.2")
    framed["/"] = script("fetch('/private')", "<img src=/a.png>")
    html = f"<img src=/a.png><link rel=stylesheet href=/a.css><iframe src={framed.url}></iframe>"
    site["/"] = script(
        "fetch('/private?key=1'); new Worker('/work').onmessage = () => show('do' + 'ne')", html
    )
    site["/work"] = Reply(
        "fetch('/private').catch(() => postMessage(0))", 200, {"Content-Type": "text/javascript"}
    )
    answer = browser.get(
        site.url,
        allows=lambda url: "/private" not in url,
        is_ready=lambda answer: b"<p>done" in answer.body,
    )
    assert (sorted(site.paths), framed.paths) == (["/", "/a.css", "/work"], ["/"])
    assert f"robots.txt disallows {site.url}/private" in answer.notes


def test_a_blocked_image_does_not_fail(browser, site, each_interception):
    swap = "onerror=\"this.onerror = null; this.src = '/none.png'\""
    site["/"] = f"<img src=/a.png {swap}><img crossorigin src=http://127.0.0.2:1/b.png {swap}>"
    body = browser.get(site.url).body
    assert (b'src="/none.png"' in body, site.paths) == (False, ["/"])


def test_a_popup_is_not_opened(browser, site):
    site["/"] = script("open('/popup'); show('ro' + 'ws')")
    assert b"<p>rows" in browser.get(site.url).body
    assert site.paths == ["/"]


def test_the_guard_covers_all_that_a_page_asks_for(browser, site, new_site):
    browser.strangers.append(private := new_site())
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        site["/moved"] = redirect(f"{private.url}/led")
        site["/work"] = Reply(f"fetch('{private.url}')", 200, {"Content-Type": "text/javascript"})
        site["/"] = script(
            f"fetch('{private.url}/a?key=1'); fetch('/moved'); new WebSocket('ws://{private.host}');"
            "new Worker('/work'); navigator.serviceWorker.register('/service');"
            "const peer = new RTCPeerConnection("
            f" {{iceServers: [{{urls: 'stun:127.0.0.1:{udp.getsockname()[1]}'}}]}});"
            "peer.createDataChannel('a'); peer.setLocalDescription()",
            f"<iframe src={private.url}/frame></iframe>",
        )
        answer = browser.get(site.url)
        with pytest.raises(BlockingIOError):
            udp.recv(100, socket.MSG_DONTWAIT)
    assert f"the address guard refused {private.url}/a" in answer.notes
    assert sorted(site.paths) == ["/", "/moved", "/work"]
    with pytest.raises(FetchError) as refused:
        browser.get(private.url)
    assert (refused.value.reason, refused.value.may_pass) == (
        FailureKind.PRIVATE_ADDRESS.sentence,
        False,
    )
    assert private.seen == []


def test_failures_are_worded_as_for_plain_http(browser, site, new_site):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    site["/closed"] = raw(b"")
    site["/cut"] = raw(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<p>"
    )
    site["/chunk"] = raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n<p>\r\n")
    site["/html"] = raw(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n3\r\n<p>\r\n",
    )
    site["/csv"] = raw(b"HTTP/1.1 200 OK\r\nContent-Type: text/csv\r\nContent-Length: 9\r\n\r\na")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        expected = {
            f"http://127.0.0.1:{deaf.getsockname()[1]}": "connection refused",
            new_site(tls=tls).url: "TLS: the certificate's issuer is unknown",
            f"{site.url}/closed": "the connection closed before a whole response",
            f"{site.url}/cut": "the response was cut short",
            f"{site.url}/chunk": "the response was cut short",
            f"{site.url}/html": "the response was cut short",
            f"{site.url}/csv": "the response was cut short",
        }
        errors = browser.together(*(browser.send(f"{url}?key=1") for url in expected))
    assert [error.reason.partition(" (")[0] for error in errors] == list(expected.values())


@pytest.mark.parametrize("keys", [{"headers": (("X-Key", "a\nb"),)}, {"cookies": {"a": "b\n;"}}])
def test_what_cannot_be_sent(browser, site, keys):
    with pytest.raises(FetchError, match="the URL or a header cannot be sent"):
        browser.get(site.url, **keys)
