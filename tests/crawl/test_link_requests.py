"""A link is a request with variables. No key of a source makes one, so a parser here does."""

import json
from urllib.parse import parse_qs

import pytest

import thresher
from thresher.crawl.planner import OUT_OF_SCOPE, CrawlPlan, Planner
from thresher.model import jsontext
from thresher.model.context import Context
from thresher.model.extraction import Link, Reading
from thresher.model.request import Request
from thresher.model.run import Options, Run
from thresher.store import rows

from support.site import Reply, redirect

PARSER = """
import json

from thresher.model.context import Context
from thresher.model.extraction import Link
from thresher.model.request import Request


def categories(page):
    for category in page.json():
        url = page.url + category["path"]
        page.links.append(Link(url, "category", Context({"category": category["name"]}).encode()))
    return []


def ids(page):
    url = page.url.rpartition("/")[0] + "/item"
    for id in page.json():
        body = BODY
        request = Request(url, "POST", (("X-Depot", "north"),), **body)
        page.links.append(Link(request, "item", Context({"id": id}).encode()))
    return []
"""
BODIES = {"json": '{"json": json.dumps({"id": id})}', "form": '{"form": (("id", id),)}'}
FIELDS = {"id": {"input": "id"}, "category": {"input": "category"}, "name": "h1"}
RECORDS = [
    {"id": "1", "category": "Tools", "name": "Item 1"},
    {"id": "2", "category": "Tools", "name": "Item 2"},
    {"id": "3", "category": "Toys", "name": "Item 3"},
]


def as_json(value):
    return Reply(json.dumps(value), headers={"Content-Type": "application/json"})


def id_in(request):
    text = request.body.decode()
    return json.loads(text)["id"] if text.startswith("{") else parse_qs(text)["id"][0]


def item(request):
    return f"<h1>Item {id_in(request)}</h1>"


def write_source(project, site, body="json", **keys):
    (project.folder / "api.py").write_text(PARSER.replace("BODY", BODIES[body]))
    pages = {
        "categories": {"match": "/$", "parser": "api:categories"},
        "category": {"match": "/c", "parser": "api:ids"},
        "item": {"match": "/item", "record": {"key": "id", "fields": FIELDS}},
        "about": {
            "match": "/about",
            "record": {"table": "about", "key": "a", "fields": {"a": "a"}},
        },
    }
    # The inputs only declare the names. The start uses neither, so their values come from links.
    return project.source(site, pages=pages, inputs={"id": ["-"], "category": ["-"]}, **keys)


@pytest.fixture
def shop(site):
    site["/"] = as_json([{"name": "Tools", "path": "c1"}, {"name": "Toys", "path": "c2"}])
    site["/c1"], site["/c2"], site["/item"] = as_json(["1", "2"]), as_json(["3"]), item
    return site


def published():
    found = thresher.records("shop", table="shop")
    return sorted(({name: row[name] for name in FIELDS} for row in found), key=lambda r: r["id"])


def posted(site):
    return sorted(id_in(request) for request in site.requests if request.method == "POST")


class TestInARun:
    @pytest.mark.parametrize("body", BODIES)
    def test_each_request_is_sent_and_read_with_all_its_variables(self, project, shop, body):
        assert thresher.run(write_source(project, shop, body)).status == "ok"
        assert published() == RECORDS
        assert posted(shop) == ["1", "2", "3"]
        assert {seen.headers["X-Depot"] for seen in shop.requests if seen.body} == {"north"}

    def test_a_replay_makes_the_same_rows_with_no_request(self, project, shop):
        thresher.run(source := write_source(project, shop))
        shop.seen.clear()
        assert thresher.replay(source).status == "ok"
        assert (published(), shop.seen) == (RECORDS, [])

    def test_a_request_that_is_no_longer_made_loses_its_record(self, project, shop):
        thresher.run(source := write_source(project, shop))
        shop["/c1"] = as_json(["1"])
        assert thresher.run(source).status == "ok"
        assert published() == [RECORDS[0], RECORDS[2]]

    def test_a_changed_variable_changes_the_rows_below_it(self, project, shop):
        thresher.run(source := write_source(project, shop))
        shop["/"] = as_json([{"name": "Tools", "path": "c1"}, {"name": "Games", "path": "c2"}])
        assert thresher.run(source).status == "ok"
        assert published() == [*RECORDS[:2], RECORDS[2] | {"category": "Games"}]

    def test_variables_from_a_page_that_falsely_said_unchanged_are_replaced(self, project, shop):
        categories = [{"name": "Tools", "path": "c1"}, {"name": "Toys", "path": "c2"}]

        def never_changed(seen):
            reply = as_json(categories)
            reply.headers["ETag"] = '"1"'
            return 304 if seen.headers["If-None-Match"] else reply

        shop["/"] = never_changed
        thresher.run(source := write_source(project, shop))
        categories[1]["name"] = "Games"
        thresher.run(source)
        assert published() == [*RECORDS[:2], RECORDS[2] | {"category": "Games"}]

    def test_a_retry_sends_the_same_request(self, project, shop):
        shop["/item"] = lambda seen: item(seen) if posted(shop).count(id_in(seen)) > 1 else 500
        thresher.run(write_source(project, shop))
        assert (published(), posted(shop)) == (RECORDS, ["1", "1", "2", "2", "3", "3"])

    def test_a_dead_letter_shows_its_variables_and_is_retried_with_them(self, project, shop):
        shop["/item"] = lambda seen: 400 if id_in(seen) == "3" else item(seen)
        thresher.run(source := write_source(project, shop))
        [letter] = project.dead()
        assert letter["input"] == {"category": "Toys", "id": "3"}
        shop["/item"] = item
        shop.seen.clear()
        project.cli("dead", "retry", source)
        assert (published(), posted(shop), project.dead()) == (RECORDS, ["3"], [])

    def test_a_307_keeps_the_body_and_the_variables(self, project, shop):
        shop["/item"], shop["/item2"] = redirect("/item2", 307), item
        assert thresher.run(write_source(project, shop)).status == "ok"
        assert published() == RECORDS

    def test_requests_that_all_redirect_to_one_url_each_get_their_own_reply(self, project, shop):
        asked = []
        shop["/item"] = lambda seen: asked.append(item(seen)) or redirect("/item/last", 303)
        shop["/item/last"] = lambda seen: Reply(asked[-1])
        assert thresher.run(write_source(project, shop)).status == "ok"
        assert published() == RECORDS

    def test_robots_txt_applies(self, project, shop):
        shop["/robots.txt"] = "User-agent: *\nDisallow: /item"
        summary = thresher.run(write_source(project, shop))
        assert (summary.pages.disallowed, posted(shop)) == (3, [])


class TestInThePlanner:
    @pytest.fixture(autouse=True)
    def _source(self, project, site):
        self.source, self.url = thresher.load(write_source(project, site)), site.url

    def planner(self, kind="full"):
        return Planner(self.source, Run(1, 1, "owner", Options(kind), 0, 0))

    def plan(self, *found, kind="full", **variables):
        planner, plan = self.planner(kind), CrawlPlan()
        parent = planner.first_job(Request(f"{self.url}/c1"), "category", Context(variables))
        planner.follow(parent.as_job(1), Reading(b"", b"", 200, "ok", 0, False, found, ()), plan)
        return plan

    def post(self, body, url=None):
        return Request(url or f"{self.url}/item", "POST", json=body)

    def test_a_link_makes_the_job_that_the_same_start_request_would(self):
        request, context = self.post("1"), Context({"id": "1"})
        [job] = self.plan(Link(request, "item", context.encode())).jobs
        start = self.planner().first_job(request, "item", context)
        assert (job.page, job.request, job.context_id) == (start.page, request, start.context_id)

    def test_requests_to_one_url_are_different_pages_and_items(self):
        found = [Link(self.post("1")), Link(self.post("2")), Link(f"{self.url}/item")]
        assert len({job.page for job in self.plan(*found).jobs}) == 3
        assert len({link.identity for link in found}) == 3

    def test_a_links_variables_take_precedence_and_their_order_does_not_matter(self):
        url = f"{self.url}/item"
        [first] = self.plan(Link(url, context=Context({"id": 2}).encode()), id=1, category="a").jobs
        [second] = self.plan(Link(url, context=Context({"category": "a"}).encode()), id=2).jobs
        assert Context.decode(first.context).variables == {"category": "a", "id": 2}
        assert first.context_id == second.context_id

    def test_a_kind_that_uses_no_variables_is_told_none(self):
        link = Link(f"{self.url}/about", context=Context({"id": 2}).encode())
        assert [job.context for job in self.plan(link, category="a").jobs] == [""]

    def test_a_request_is_held_to_the_scope(self):
        plan = self.plan(Link(self.post("1", "http://elsewhere.example/item"), "item"))
        assert (plan.jobs, [skip.reason for skip in plan.skips]) == ([], [OUT_OF_SCOPE])

    def test_a_request_loses_its_fragment_and_password_as_a_url_does(self):
        written = self.url.replace("//", "//user:word@") + "/item#top"
        assert [job.request for job in self.plan(Link(self.post("1", written))).jobs] == [
            self.post("1")
        ]

    def test_a_run_of_one_url_follows_no_link_for_its_variables(self):
        link = Link(self.post("1"), "item", Context({"id": 1}).encode())
        assert self.plan(link, kind="url").jobs == []


def test_a_request_is_stored_whole():
    request = Request("http://a.example/", "POST", (("A", "b"),), (("c", "d"),), charset="cp1251")
    found = (Link(request, "item", Context({"id": 1}).encode()), Link("http://a.example/"))
    assert rows.unpack_links(rows.pack_links(found)) == found


def test_what_is_hashed_of_a_plain_link_and_of_variables_is_as_in_release_0_1():
    assert jsontext.dumps(Link("http://a/", "k")) == '["http://a/","k","",null,null,null]'
    assert Context({"b": 1, "a": 2}).encode() == '{"input":{"b":1,"a":2}}'
    assert Context().inheriting({"b": 1, "a": 2}).encode() == '{"input":{"b":1,"a":2}}'
