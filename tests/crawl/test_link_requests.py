"""A link is a request with variables, which a source's rules or its parser make."""

import json
from itertools import count
from urllib.parse import parse_qs, quote, unquote

import pytest
from msgspec.structs import replace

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
def categories(page):
    for category in page.json():
        page.follow(category["path"], "category", vars={"category": category["name"]})


def ids(page):
    assert page.vars["category"]
    for id in page.json():
        page.follow("item", "item", json={"id": id}, headers={"X-Depot": "north"}, vars={"id": id})
"""
FIELDS = {"id": {"var": "id"}, "category": {"var": "category"}, "name": "h1"}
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
    (project.folder / "api.py").write_text(PARSER)
    request = {"url": "item", body: {"id": "{id}"}, "headers": {"X-Depot": "north"}, "page": "item"}
    named = {"json": "path", "vars": {"category": {"json": "name"}}, "page": "category"}
    categories = {"follow": {"each": {"json": "@"}, **named}}
    category = {"follow": {"each": {"json": "@"}, "vars": {"id": {}}, "request": request}}
    if body == "parser":
        categories, category = {"parser": "api:categories"}, {"parser": "api:ids"}
    pages = {
        "categories": {"match": "/$", **categories},
        "category": {"match": "/c", **category},
        "item": {"match": "/item", "record": {"key": "id", "fields": FIELDS}},
        "about": {
            "match": "/about",
            "record": {"table": "about", "key": "a", "fields": {"a": "a"}},
        },
    }
    return project.source(site, pages=pages, **keys)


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
    @pytest.mark.parametrize("body", ["json", "form", "parser"])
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

    def test_a_dead_letter_shows_its_request_and_is_retried_with_it(
        self, project, shop, each_database
    ):
        shop["/item"] = lambda seen: 400 if id_in(seen) == "3" else item(seen)
        thresher.run(source := write_source(project, shop))
        [letter] = project.dead()
        assert letter["input"] == {"category": "Toys", "id": "3"}
        for words in (("dead", "list", source), ("dead", "show", letter["id"]), ("urls", source)):
            assert 'POST {"id":"3"}' in project.cli(*words).stdout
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

    def test_the_pace_holds(self, project, shop):
        thresher.run(write_source(project, shop, fetch={"rate": "10/s"}))
        assert shop.requests[-1].at - shop.seen[0].at > 0.09 * (len(shop.seen) - 1)

    def test_a_run_that_stopped_at_its_limit_is_finished_by_the_next(self, project, shop):
        source = write_source(project, shop)
        assert thresher.run(source, limit=4).pages.pending == 2
        assert (thresher.run(source).status, published()) == ("ok", RECORDS)

    def test_robots_txt_applies(self, project, shop):
        shop["/robots.txt"] = "User-agent: *\nDisallow: /item"
        summary = thresher.run(write_source(project, shop))
        assert (summary.pages.disallowed, posted(shop)) == (3, [])


def one_level(project, site, follow, fields=None, **keys):
    """A list at / whose `follow` leads to items, each of which is one record."""
    record = {"key": "id", "fields": fields or {"id": {"var": "id"}, "name": "h1"}}
    pages = {"list": {"follow": follow | {"page": "item"}}, "item": {"record": record}}
    start = {"url": f"{site.url}/", "page": "list"}
    return project.source(site, start=start, pages=pages, **keys)


def ids():
    return sorted(row["id"] for row in thresher.records("shop"))


EACH_ID = {"each": {"json": "ids"}, "vars": {"id": {}}}


class TestScrapedText:
    @pytest.mark.parametrize("level", ["http", "impersonate"])
    def test_it_never_expands_a_secret(self, project, site, monkeypatch, level):
        monkeypatch.setenv("API_KEY", "sk-0123456789abcdef")
        odd = ["${API_KEY}", "$%7BAPI_KEY%7D", "${THRESHER_DOLLAR}", "a$", "$${API_KEY}"]
        site["/"], site["*"] = as_json({"ids": odd}), "<h1>Item</h1>"
        request = {
            "url": "/item/{id}",
            "query": {"q": "{id}"},
            "json": {"id": "{id}", "text": "{id}{id}", "key": "${API_KEY}"},
            "headers": {"X-Id": "{id}"},
        }
        fields = {"id": {"page": "url"}}
        fetch = {"levels": [level]}
        source = one_level(project, site, EACH_ID | {"request": request}, fields, fetch=fetch)
        assert thresher.run(source).status == "ok"
        for seen in site.requests[1:]:
            sent, id = json.loads(seen.body), seen.headers["X-Id"]
            assert sent == {"id": id, "text": id * 2, "key": "sk-0123456789abcdef"}
            assert seen.path == f"/item/{quote(id, '')}?q={quote(id, '')}"
        assert sorted(seen.headers["X-Id"] for seen in site.requests[1:]) == sorted(odd)
        stored = b"".join(file.read_bytes() for file in project.home.glob("*.db*"))
        assert b"/item/" in stored or b"{id}" in stored
        assert b"0123456789abcdef" not in stored

    @pytest.mark.parametrize("level", ["http", "impersonate"])
    def test_nor_does_it_in_a_link_a_form_or_a_redirect(self, project, site, monkeypatch, level):
        monkeypatch.setenv("KEY", secret := "sk-0123456789abcdef")
        form = "<form method=post action=/sent/${KEY}><input name=a value=${KEY}></form>"
        form += """<form method=post><input name=__VIEWSTATE></form>
            <b onclick="__doPostBack('grid','${KEY}')">Open</b>"""
        site["/"] = f"<html><body><a href=/link/${{KEY}}>${{KEY}}</a>{form}</body></html>"
        site["/own"], site["*"] = redirect("/moved/${KEY}"), "<h1>Item</h1>"
        requests = [
            {"from_form": "form"},
            {"url": "/", "from_form": "form", "form": {"b": "{text}"}},
            {"url": "/named", "query": {"{text}": "1"}},
            {"url": "/own?key=${KEY}"},
        ]
        follow = [{"vars": {"text": "a"}, "request": one, "page": "item"} for one in requests]
        pages = {
            "list": {"follow": [*follow, *({"css": tag, "page": "item"} for tag in "ab")]},
            "item": {"record": {"key": "name", "fields": {"name": "h1"}}},
        }
        assert thresher.run(project.source(site, pages=pages, fetch={"levels": [level]})).succeeded
        sent = [unquote(seen.path + seen.body.decode()) for seen in site.requests]
        assert [text for text in sent if secret in text] == [f"/own?key={secret}"]
        assert "/sent/${KEY}a=${KEY}" in sent and len(sent) == 9

    def test_nor_does_a_cursor_or_a_sitemap(self, project, site, monkeypatch):
        monkeypatch.setenv("API_KEY", "sk-0123456789abcdef")
        first = as_json({"rows": ["a"], "next": "${API_KEY}"})
        site["*"] = lambda seen: as_json({"rows": [], "next": None}) if seen.body[2:] else first
        entry = f"<url><loc>{site.url}/?q=${{API_KEY}}</loc></url>"
        site["/sitemap.xml"] = Reply(f"<urlset>{entry}</urlset>", 200, {"Content-Type": "text/xml"})
        record = {"each": {"json": "rows"}, "key": "id", "fields": {"id": {}}}
        pages = {"list": {"paginate": {"param": "after", "json": "next"}, "record": record}}
        keys = {"start": {"url": site.url, "json": {}}, "sitemaps": f"{site.url}/sitemap.xml"}
        thresher.run(
            project.source(site, pages=pages, fetch={"headers": {"X-Key": "${API_KEY}"}}, **keys)
        )
        sent = [unquote(seen.path) + seen.body.decode() for seen in site.requests]
        assert {'/{"after":"${API_KEY}"}', "/?q=${API_KEY}&after=${API_KEY}"} <= set(sent)
        assert "sk-0123" not in "".join(sent)

    def test_a_line_break_in_a_header_is_a_dead_letter(self, project, site):
        site["/"], site["/item"] = as_json({"ids": ["a", "b\r\nX-Admin: 1"]}), "<h1>Item</h1>"
        follow = {"each": {"json": "ids"}, "vars": {"id": {"type": "json"}}}
        follow["request"] = {"url": "/item", "headers": {"X-Id": "{id}"}}
        assert thresher.run(one_level(project, site, follow)).status == "partial"
        [letter] = project.dead()
        assert "would break out of the header X-Id" in letter["reason"]
        assert (ids(), site.paths) == (["a"], ["/", "/item"])

    @pytest.mark.parametrize("url", ["{id}", "{id}/item", "/{id}"])
    def test_it_leads_to_no_other_host(self, project, site, new_site, url):
        other = new_site()
        site["/"] = as_json({"ids": [other.url, f"//{other.host}", f"/{other.host}", "/a"]})
        site["*"] = "<h1>Item</h1>"
        thresher.run(one_level(project, site, EACH_ID | {"request": url}))
        assert ("/a" in ids(), other.seen) == (True, [])

    def test_another_host_in_scope_gets_a_header_but_no_secret(
        self, project, site, new_site, monkeypatch
    ):
        monkeypatch.setenv("API_KEY", "sk-0123456789abcdef")
        other = new_site()
        site["/"], other["/item"] = as_json({"ids": ["a"]}), "<h1>Item</h1>"
        headers = {"X-Depot": "north", "X-Mine": "${API_KEY}"}
        request = {"url": f"{other.url}/item", "json": ["{id}", "${API_KEY}"], "headers": headers}
        source = one_level(project, site, EACH_ID | {"request": request}, hosts=other.host)
        [warning] = thresher.load(source).warnings
        assert "share_credentials" in warning.message
        thresher.run(source)
        [seen] = other.requests
        assert (seen.headers["X-Depot"], seen.headers["X-Mine"]) == ("north", None)
        assert json.loads(seen.body) == ["a", "${API_KEY}"]

    def test_a_credential_that_is_written_out_is_not_stored(self, project, site):
        site["/"], site["/item"] = as_json({"ids": ["a"]}), "<h1>Item</h1>"
        request = {"url": "/item?id={id}", "query": {"api_key": "sk_live_0123456789abcdef"}}
        request["headers"] = {"Authorization": "Bearer fedcba9876543210"}
        source = one_level(project, site, EACH_ID | {"request": request})
        assert thresher.run(source).status == "ok"
        seen = site.requests[-1]
        assert seen.path == "/item?id=a&api_key=sk_live_0123456789abcdef"
        assert seen.headers["Authorization"] == "Bearer fedcba9876543210"
        stored = b"".join(file.read_bytes() for file in project.home.glob("*.db*"))
        assert (b"{id}" in stored, b"0123456789abcdef" in stored) == (True, False)
        assert b"fedcba9876543210" not in stored


class TestCoverage:
    @pytest.mark.parametrize("fault", [500, Reply("<p>Please try again")])
    def test_a_page_that_fails_under_a_new_token_keeps_its_record(self, project, site, fault):
        tokens, faults = count(), {}
        site["/"] = lambda seen: as_json({"ids": ["a", "b", "c"], "token": next(tokens)})
        site["/item"] = lambda seen: faults.get(id_in(seen)) or item(seen)
        follow = {
            "each": {"json": "ids"},
            "vars": {"id": {}, "token": {"json": "token", "from": "page"}},
            "request": {"url": "/item", "json": {"id": "{id}", "token": "{token}"}},
        }
        fields = {"id": {"css": "h1", "regex": "Item (.)"}}
        thresher.run(source := one_level(project, site, follow, fields, fetch={"retries": 0}))
        faults["b"] = fault
        for _ in range(3):
            assert (thresher.run(source).status, ids()) == ("partial", ["a", "b", "c"])
        faults.clear()
        assert (thresher.run(source).status, ids()) == ("ok", ["a", "b", "c"])

    def test_a_new_id_that_fails_delays_no_removal(self, project, site):
        site["/"] = as_json({"ids": list("abcde")})
        site["/item"] = lambda seen: 400 if id_in(seen) == "f" else item(seen)
        request = {"url": "/item", "json": {"id": "{id}"}}
        thresher.run(source := one_level(project, site, EACH_ID | {"request": request}))
        site["/"] = as_json({"ids": list("bcdef")})
        assert (thresher.run(source).status, ids()) == ("partial", list("bcde"))

    def test_ids_that_the_selector_has_lost_are_kept(self, project, site):
        def page(renamed):
            rows = (f'<li class="{"b" if n in renamed else "a"}" data-id="p{n}">' for n in range(9))
            return f"<html><body><ul>{''.join(rows)}</ul></body></html>"

        site["/"], site["/item"] = page(()), item
        follow = {"each": "li.a", "vars": {"id": {"attr": "data-id"}}}
        follow["request"] = {"url": "/item", "json": {"id": "{id}"}}
        thresher.run(source := one_level(project, site, follow))
        site["/"] = page((3, 4))
        assert (thresher.run(source).status, len(ids())) == ("partial", 9)

    @pytest.mark.parametrize(
        "reply", [{"idz": ["a"]}, {"ids": ["a"], "errors": [{"message": "Timed out"}]}]
    )
    def test_a_first_list_that_is_not_whole_is_not_ok(self, project, site, reply):
        site["/"], site["/item"] = as_json(reply), item
        request = {"url": "/item", "json": {"id": "{id}"}}
        assert thresher.run(one_level(project, site, EACH_ID | {"request": request})).status != "ok"

    @pytest.mark.parametrize(("has_more", "status"), [(True, "partial"), (False, "ok")])
    def test_a_null_cursor_is_no_end_beside_a_flag_for_more(self, project, site, has_more, status):
        site["/"] = as_json({"ids": ["a"], "next": None, "has_more": has_more})
        follow = {"vars": {"c": {"json": "next", "required": False}}, "request": {"json": ["{c}"]}}
        record = {"each": {"json": "ids"}, "key": "id", "fields": {"id": {}}}
        source = project.source(site, pages={"list": {"follow": follow, "record": record}})
        assert (thresher.run(source).status, ids()) == (status, ["a"])

    def test_a_product_in_two_categories_keeps_one_and_shows_the_other(self, project, shop):
        shop["/c2"] = as_json(["2", "3"])
        source = write_source(project, shop)
        assert (thresher.run(source).conflicts, posted(shop)) == (1, ["1", "2", "3"])
        for _ in range(4):
            assert thresher.run(source).records.unchanged == 3
        source.write_text(
            source.read_text().replace('"var": "category"', '"var": "category", "many": true')
        )
        thresher.replay(source)
        assert published()[1]["category"] == ["Tools", "Toys"]


class TestInThePlanner:
    @pytest.fixture(autouse=True)
    def _source(self, project, site):
        self.source, self.url = thresher.load(write_source(project, site)), site.url

    def planner(self, kind="full"):
        return Planner(self.source, Run(1, 1, "owner", Options(kind), 0, 0))

    def plan(self, *found, kind="full", **variables):
        planner, plan = self.planner(kind), CrawlPlan()
        parent = planner.first_job(Request(f"{self.url}/c1"), "category")
        parent = replace(parent, context=Context(variables).encode())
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
        own = Context({"id": 2}).encode()
        [first] = self.plan(Link(url, context=own), id=1, category="a").jobs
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
