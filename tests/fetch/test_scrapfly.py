"""Against a stand-in on loopback. What every provider shares is tested here, once."""

import asyncio
import gzip
import json
import traceback

import pytest
from yarl import URL

from thresher.extract.document import Document
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import (
    Ask,
    LevelOff,
    OverCeiling,
    QuotaSpent,
    Surroundings,
    Throttled,
)
from thresher.fetch.levels.scrapfly import ScrapflyLevel, may_receive_key
from thresher.model.capture import Response
from thresher.source.spec import PageKind, Spec

from support.providers import Scrapfly, as_json, only_via
from support.site import Reply, drip, raw, redirect

KEY = Scrapfly.key


@pytest.fixture
def api(monkeypatch):
    with Scrapfly().use(monkeypatch) as stand_in:
        yield stand_in


@pytest.fixture
def send(api, site):
    async def main(path="/?token=hidden", settings=None, proxy=None, **ask):
        spec = Spec.model_validate({"pages": {"page": {}}, "fetch": {"scrapfly": settings or {}}})
        level = ScrapflyLevel(Surroundings(spec, proxy))
        try:
            return await level.send(Ask(site.url + path, **{"credits": level.most_credits} | ask))
        finally:
            await level.close()

    site["/"] = "page"
    return lambda *arguments, **options: asyncio.run(main(*arguments, **options))


@pytest.fixture
def fails(send):
    def failure(kind=FetchError, **options):
        with pytest.raises(kind) as caught:
            send(**options)
        error = caught.value
        shown = "".join(traceback.format_exception(error)) + str(vars(error))
        assert KEY[:14] not in shown and "hidden" not in shown
        return error

    return failure


def test_a_page_with_its_final_url_and_cost(send, api, site, new_site):
    proxy, api.cost = new_site(), 25
    site["/old"], site["/new"] = redirect("/new"), only_via("scrapfly", "café")
    answer = send("/old?a=b%20c&d=+", proxy=proxy.url)
    assert (answer.status, answer.body, answer.credits) == (200, "café".encode(), 25)
    assert (answer.url, proxy.seen) == (f"{site.url}/new", [])
    usual = {"key": KEY, "cost_budget": "30", "retry": "false", "asp": "true", "timeout": "60000"}
    assert api.calls == [{"url": f"{site.url}/old?a=b%20c&d=+", **usual}]


def test_a_bot_wall_gets_the_time_that_scrapfly_allows(send, api):
    for seconds in (1, 90, 900):
        send(timeout=seconds)
    assert [call["timeout"] for call in api.calls] == ["60000", "90000", "150000"]


@pytest.mark.parametrize(
    ("settings", "wait_for", "sent"),
    [
        ({}, "#a > b", {"render_js": "true", "wait_for_selector": "#a > b"}),
        ({"render_js": False}, "p", {}),
        ({"render_js": True, "country": "DE"}, None, {"render_js": "true", "country": "de"}),
    ],
)
def test_settings(send, api, site, settings, wait_for, sent):
    send("/", {"asp": False, "cost_budget": 7, **settings}, page=PageKind(wait_for=wait_for))
    usual = {"key": KEY, "url": f"{site.url}/", "cost_budget": "7", "retry": "false"}
    assert api.calls == [usual | sent]


def test_the_method_body_headers_and_cookies_reach_the_site(send, site):
    headers = (("Content-Type", "application/json"), ("cookie", "a=1"))
    send(method="POST", body=b"{}", headers=headers, cookies={"b": "2"})
    [seen] = site.seen
    assert (seen.method, seen.body, seen.headers["Cookie"]) == ("POST", b"{}", "a=1; b=2")
    assert seen.headers["Content-Type"] == "application/json"


@pytest.mark.parametrize("large", [0, 1000])
@pytest.mark.parametrize(
    ("kind", "start"),
    [("html", '<meta charset="latin1">'), ("xml", '<?xml version="1.0" encoding="latin1"?>')],
)
def test_text_is_not_decoded_twice(send, api, site, large, kind, start):
    api.large, headers = large, {"Content-Type": f"text/{kind}; charset=latin1"}
    site["/"] = Reply(f"{start}<p>café</p>".encode("latin1"), headers=headers)
    answer = send()
    document = Document(Response(site.url, 200, answer.headers, answer.body, 0))
    assert (document.format, document.markup.root.text) == (kind, "café")


@pytest.mark.parametrize("large", [0, 1000])
def test_bytes_come_whole_and_within_max_size(send, fails, api, site, large):
    api.large, api.cost = large, 3
    site["/"] = Reply(bytes(range(256)), headers={"Content-Type": "image/png"})
    answer = send(max_size=256)
    assert answer.body == bytes(range(256)) and ("content-type", "image/png") in answer.headers
    error = fails(max_size=255)
    assert (error.reason, error.credits) == ("scrapfly: the page is over max_size (255 bytes)", 3)


def test_the_key_goes_to_no_other_host(fails, api, new_site):
    other = new_site()
    api["/moved"] = redirect(other.url)
    links = [other.url, f"{api.url}/moved", "http://[", "/relative"]
    api.queue(*(api.envelope({"status_code": 200, "format": "clob", "content": x}) for x in links))
    api.queue(redirect(other.url))
    assert [fails().credits for _ in range(5)] == [1, 1, 1, 1, None]
    assert other.seen == []


def test_which_hosts_are_scrapflys():
    yes = ["https://scrapfly.io/a", "https://storage.scrapfly.io/a"]
    no = ["http://scrapfly.io/", "https://notscrapfly.io/", "https://scrapfly.io@a.example/"]
    assert [x for x in yes + no if may_receive_key(URL(x), URL("http://api.example"))] == yes


def test_the_three_429s(send, fails, api, site):
    site["/"] = Reply("slow down", 429, {"Retry-After": "120", "Set-Cookie": "a=1"})
    answer = send(max_size=3)
    assert (answer.status, answer.credits) == (429, 1)
    assert {("retry-after", "120"), ("set-cookie", "a=1")} <= set(answer.headers)
    api.queue(api.throttled(7), api.throttled(), api.quota_spent(), api.api_error(402))
    api.queue(api.api_error(429, code="ERR::SCRAPE::BALANCE_REQUIRED_FOR_EXTRA"))
    assert [fails(Throttled).wait, fails(Throttled).wait] == [7, 5]
    for _ in range(3):
        fails(QuotaSpent)


def test_a_page_over_the_ceiling_is_not_paid_for(fails, api):
    api.cost = 25
    fails(OverCeiling, credits=24)
    fails(OverCeiling, credits=0)
    assert (len(api.calls), api.billed) == (1, 0)


@pytest.mark.parametrize(
    ("code", "status", "retryable", "cost", "blocked"),
    [
        ("ASP::SHIELD_PROTECTION_FAILED", 422, True, 0, True),
        ("SCRAPE::DOM_SELECTOR_NOT_FOUND", 422, False, 6, True),
        ("SCRAPE::DNS_NAME_NOT_RESOLVED", 422, False, 1, False),
        ("SCRAPE::OPERATION_TIMEOUT", 504, True, 0, False),
        ("SCRAPE::OPERATION_TIMEOUT", 504, False, 0, False),
    ],
)
def test_a_failed_scrape(fails, api, site, code, status, retryable, cost, blocked):
    message = f"no luck with {KEY} at {site.url}/?token=hidden (token%3Dhidden)"
    api.queue(api.error(code, status, retryable, cost, message))
    error = fails()
    assert (error.reason, error.may_pass) == (f"scrapfly: ERR::{code}", retryable)
    assert (error.credits, error.blocked) == (cost, blocked) and "no luck" in error.chain[0]


def test_errors_of_the_api_itself(fails, api):
    told = api.api_error(400)
    told.headers["X-Scrapfly-Reject-Retryable"] = "true"
    api.queue(api.api_error(400), told, api.api_error(500), Reply("<h1>Gateway", 502))
    assert [(e.reason, e.may_pass, e.credits) for e in (fails() for _ in range(4))] == [
        ("scrapfly: HTTP 400 Bad Request", False, 0),
        ("scrapfly: HTTP 400 Bad Request", True, 0),
        ("scrapfly: HTTP 500 Internal Server Error", True, 0),
        ("scrapfly: the reply is not JSON (HTTP 502)", True, 0),
    ]
    api.queue(api.api_error(403))
    assert "THRESHER_SCRAPFLY_KEY" in str(fails(LevelOff))
    api.key = "another"
    assert "HTTP 401" in str(fails(LevelOff))


def test_the_cost_is_the_headers_then_the_bodys(send, api):
    data = json.loads(api.envelope({"status_code": 200}, cost=6).body)
    api.queue(as_json(data, 200, {"X-Scrapfly-Api-Cost": 0}), as_json(data))
    api.queue(as_json(data | {"context": {"cost": {"total": -6}}}))
    assert [send().credits for _ in range(3)] == [0, 6, None]


def test_a_call_that_breaks_is_made_once_and_may_have_been_billed(fails, api, monkeypatch):
    cut = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n"
    bomb = Reply(gzip.compress(b" " * 6_000_000), headers={"Content-Encoding": "gzip"})
    api.queue(raw(), raw(cut, b"\r\n{"), raw(cut, b"X-Scrapfly-Api-Cost: 4\r\n\r\n{"))
    api.queue(raw(KEY[:15].encode(), b"\r\n\r\n"), bomb, Reply(b" " * 6_000_000), drip(api))
    errors = [fails(max_size=10) for _ in range(6)]
    monkeypatch.setattr(ScrapflyLevel, "grace", 0)
    errors.append(fails(settings={"asp": False}, timeout=0.5))
    assert len(api.calls) == 7
    api.close()
    assert [(error.reason[10:], error.credits) for error in (*errors, fails())] == [
        ("the connection closed before a whole response", None),
        ("the response was cut short", None),
        ("the response was cut short", 4),
        ("the reply is not HTTP. Check the URL's scheme and port", None),
        *[("the page is over max_size (10 bytes)", None)] * 2,
        ("timeout: no whole response within 0.5 s", None),
        ("connection refused", 0),
    ]


def test_a_malformed_reply_is_a_failure(fails, api):
    results = [
        *({"status_code": odd} for odd in (None, 0, True, 1000, "x", {}, 1e400)),
        *({"status_code": 200, "content": odd} for odd in (None, 1, [], {})),
        *({"status_code": 200, "format": odd, "content": "é!"} for odd in ("binary", "x", [], 1)),
        {"status_code": 200, "success": "no", "error": {"code": {}, "message": 1}},
    ]
    bodies = ("", "[]", "null", "{}", '{"result": [1]}', "[" * 100_000, b"\xff", "9" * 5000)
    for reply in (*map(api.envelope, results), *map(Reply, bodies)):
        api.queue(reply)
        assert fails().reason.startswith("scrapfly: the reply ")


def test_an_answer_holds_no_key_and_no_broken_header(send, api):
    headers = {"link": KEY, "set-cookie": ["a=1", "b=2"], "odd": None, "x": "a\r\nb\ud800"}
    page = {"url": f"http://a.example/?key={KEY}", "content": f"<p>{KEY}\ud800"}
    api.queue(api.envelope({"status_code": 200, "response_headers": headers, **page}))
    answer = send()
    assert KEY not in str(vars(answer)) and answer.body == b"<p>${THRESHER_SCRAPFLY_KEY}?"
    assert answer.headers[1:4] == (
        ("set-cookie", "a=1"),
        ("set-cookie", "b=2"),
        ("x", "a  b\ufffd"),
    )


def test_the_variables(send, fails, api, monkeypatch):
    monkeypatch.setenv("THRESHER_SCRAPFLY_KEY", f" {KEY}\n")
    monkeypatch.setenv("THRESHER_SCRAPFLY_URL", f" {api.url}/\n")
    assert send().body == b"page"
    paths = [api.url + more for more in ("/scrape", f"?key={KEY}", "//")]
    for url in (*paths, api.host, "/", f"ftp://{api.host}", "http://127.0.0.1:99999"):
        monkeypatch.setenv("THRESHER_SCRAPFLY_URL", url)
        assert "THRESHER_SCRAPFLY_URL must be" in str(fails(LevelOff))
    for key in ("", f"{KEY}\n{KEY}"):
        monkeypatch.setenv("THRESHER_SCRAPFLY_KEY", key)
        assert "THRESHER_SCRAPFLY_KEY" in str(fails(LevelOff))
