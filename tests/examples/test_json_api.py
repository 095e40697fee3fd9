import json
import re
from base64 import b64encode
from decimal import Decimal
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import thresher

from support.site import Reply

EXAMPLE = Path(__file__).parents[2] / "examples/json-api/source.yaml"
FAST = "fetch: {rate: unlimited, backoff: 10ms, retries: 1}\n"
SECRET, FIRST_ID, AMOUNT = "s3cret-of-the-client", 9007199254740993, "12345678901234567.891"


def reply(data, **headers):
    body = json.dumps(data).replace(f'"{AMOUNT}"', AMOUNT)
    return Reply(body, 200, {"Content-Type": "application/json", **headers})


def query(request):
    return dict(parse_qsl(request.path.partition("?")[2]))


def order(day):
    return {"id": FIRST_ID + day, "amount": AMOUNT, "updated_at": f"2026-02-{day:02}T00:00:00Z"}


class Api:
    """A token is good for two requests. `faults` are served in place of a cursor's page."""

    def __init__(self, site):
        self.orders, self.faults, self.uses = [order(day) for day in range(1, 6)], {}, {}
        site["/oauth/token"], site["/v1/orders"] = self.token, self.page

    def token(self, request):
        if (
            request.headers["Authorization"]
            != f"Basic {b64encode(f'me:{SECRET}'.encode()).decode()}"
        ):
            return 401
        assert request.body == b"grant_type=client_credentials&scope=orders.read"
        token = f"token-number-{len(self.uses)}"
        self.uses[f"Bearer {token}"] = 2
        return reply({"access_token": token, "expires_in": "3600"})

    def page(self, request):
        if not self.uses.get(request.headers["Authorization"]):
            return 401
        self.uses[request.headers["Authorization"]] -= 1
        since, at = query(request)["updated_since"], int(query(request).get("cursor", 0))
        found = [one for one in self.orders if one["updated_at"] >= since]
        meta = {"next": str(at + 2), "has_more": at + 2 < len(found), "total": len(found)}
        return self.faults.get(at) or reply({"orders": found[at : at + 2] or None, "meta": meta})


@pytest.fixture
def api(site):
    return Api(site)


@pytest.fixture
def source(project, site, api, monkeypatch):
    monkeypatch.setenv("API_CLIENT_ID", "me")
    monkeypatch.setenv("API_CLIENT_SECRET", SECRET)
    path = project.folder / "source.yaml"
    path.write_text(EXAMPLE.read_text().replace("https://api.example", site.url) + FAST)
    return path


def days():
    return sorted(row["id"] - FIRST_ID for row in thresher.records("json-api"))


def asked_since(site, source, **options):
    site.seen.clear()
    thresher.run(source, **options)
    return next(query(one)["updated_since"][:10] for one in site.requests if "orders" in one.path)


def test_each_run_takes_what_is_new_with_every_digit(project, site, api, source, monkeypatch):
    assert not thresher.load(source).warnings
    assert thresher.run(source).status == "ok"
    assert (days(), len(api.uses)) == ([1, 2, 3, 4, 5], 2)
    assert not any("cursor=6" in path for path in site.paths)
    assert {row["amount"] for row in thresher.records("json-api")} == {Decimal(AMOUNT)}
    api.orders += [order(6), order(7) | {"id": FIRST_ID + 1, "amount": 3}]
    assert asked_since(site, source) == "2026-02-05"
    assert days() == [1, 2, 3, 4, 5, 6]

    stored = b"".join(one.read_bytes() for one in project.home.rglob("*") if one.is_file())
    assert not re.search(f"{SECRET}|token-number".encode(), stored)
    monkeypatch.delenv("API_CLIENT_SECRET")
    site.seen.clear()
    source.write_text(source.read_text().replace("    id: {", "    n: {value: x}\n        id: {"))
    summary = thresher.replay(source)
    assert (summary.status, summary.records.updated, site.seen) == ("ok", 6, [])
    amounts = {row["id"] - FIRST_ID: row["amount"] for row in thresher.records("json-api")}
    assert amounts[1] == 3


def test_the_watermark_waits_for_a_run_that_misses_nothing(project, site, api, source):
    api.faults[2] = reply({"orders": [], "errors": [{"message": "try later"}]})
    assert thresher.run(source).status == "partial"
    assert "try later" in project.dead("json-api")[0]["value"]
    api.faults[2] = 404
    assert asked_since(site, source) == "2026-01-01"
    api.faults[2] = reply({"orders": None, "meta": {"has_more": False}})
    assert asked_since(site, source) == "2026-01-01"
    api.faults.clear()
    assert asked_since(site, source, dry_run=True) == "2026-01-01"
    assert asked_since(site, source) == "2026-01-01"
    assert (days(), project.dead("json-api")) == ([1, 2, 3, 4, 5], [])


def test_a_retried_page_leads_on_to_the_rest(api, source):
    api.faults[2] = 500
    thresher.run(source)
    api.faults.clear()
    assert (thresher.retry(source).status, days()) == ("ok", [1, 2, 3, 4, 5])


def test_a_token_that_lives_for_less_than_the_pace_is_still_used(site, api, source):
    api.orders, api.uses = [order(1)], {"Bearer brief-token": 1}
    site["/oauth/token"] = reply({"access_token": "brief-token", "expires_in": 1})
    source.write_text(source.read_text().replace("rate: unlimited", "robots: false, rate: 50/min"))
    assert (thresher.run(source).status, site.paths.count("/oauth/token")) == ("ok", 1)


def test_a_wrong_secret_is_sent_once(site, source, monkeypatch):
    monkeypatch.setenv("API_CLIENT_SECRET", "wrong")
    assert (thresher.run(source).status, site.paths) == ("failed", ["/oauth/token"])


def paged(project, site, monkeypatch, **kinds):
    """A source with one start, kind of page and table for each way of paging."""
    monkeypatch.setenv("TOKEN", "a-bearer-token")
    record = {"key": "id", "each": {"json": "users"}}
    record["fields"] = {"id": {"json": "id", "type": "integer"}}
    pages = {
        name: {"match": f"/{name}", "paginate": rules, "record": record | {"table": name}}
        for name, rules in kinds.items()
    }
    fetch = {"headers": {"Authorization": "Bearer ${TOKEN}"}}
    return project.source(site, start=[f"{site.url}/{k}" for k in kinds], pages=pages, fetch=fetch)


def users(at, headers=None, **more):
    found = [{"id": id} for id in (1, "invalid", 3, 4, 5)[at : at + 2]]
    return reply({"users": found or None, **more}, **headers or {})


def number(request, name):
    return int(query(request).get(name, 0))


def test_every_way_of_paging_reaches_the_end(project, site, monkeypatch):
    def linked(request):
        at = number(request, "at")
        link = f'</link?at=0>; rel="first", </link?at={at + 2}>; rel="next"'
        return users(at, {"Link": link} if at < 4 else {})

    def starred(request):
        cursor = query(request).get("cursor")
        following = {"*": "a+/=", "a+/=": "b", "b": "b"}.get(cursor)
        return users({"a+/=": 2, "b": 4}.get(cursor, 0), next=following, total=5)

    site["/page"] = lambda request: users(min(2 * number(request, "page") - 2, 4))
    site["/offset"] = lambda request: users(number(request, "offset"))
    site["/ends"] = lambda request: users(at, n=5) if (at := number(request, "at")) < 5 else 404
    site["/link"], site["/star"] = linked, starred
    kinds = {
        "page": {"param": "page", "start": 1},
        "offset": {"param": "offset", "step": "rows"},
        "ends": {"param": "at", "step": 2, "total": "n"},
        "link": {"header": "link"},
        "star": {"param": "cursor", "start": "*", "json": "next", "total": "total"},
    }
    source = paged(project, site, monkeypatch, **kinds)
    for summary in thresher.run(source), thresher.replay(source):
        assert (summary.tables, summary.skipped) == (dict.fromkeys(kinds, 4), {})
        assert (summary.records.rejected, summary.pages.pending) == (5, 0)
    assert [path for path in site.paths if "/page" in path][-1] == "/page?page=4"
    assert {one.headers["Authorization"] for one in site.requests} == {"Bearer a-bearer-token"}


@pytest.mark.parametrize(
    ("rules", "second"),
    [
        ({"param": "at", "step": 2, "total": "total"}, reply({"users": [], "total": 4})),
        ({"param": "at", "step": 2, "total": "total"}, 404),
        ({"param": "at", "json": "next"}, 404),
        ({"param": "at", "json": "next", "while": "more"}, Reply("", 204)),
    ],
    ids=["short count", "gone before the total", "a cursor is gone", "nothing, though more"],
)
def test_paging_that_ends_early_removes_nothing(project, site, monkeypatch, rules, second):
    site["/u"] = reply({"users": [{"id": 1}, {"id": 2}], "total": 4, "next": 2, "more": True})
    site["/u?at=2"] = reply({"users": [{"id": 3}, {"id": 4}], "total": 4, "more": False})
    site["/u?at=4"] = reply({"users": [], "total": 4})
    source = paged(project, site, monkeypatch, u=rules)
    assert thresher.run(source).status == "ok"
    site["/u?at=2"] = second
    summary = thresher.run(source)
    assert (summary.status, summary.tables) == ("partial", {"u": 4})
