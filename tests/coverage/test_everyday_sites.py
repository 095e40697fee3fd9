"""Small runs, and sites whose oddities are no fault."""

import json

import thresher
from thresher.api import scheduling

from support.project import SHOP_PAGES
from support.scheduling import scheduled_run
from support.site import Reply, links, product


def test_a_discovery_ends_though_its_review_wants_a_page_that_is_published(project, site):
    site["/"] = product("S0")
    site.pages |= {f"/?page={number}": product(f"S{number}") for number in (1, 2)}
    site["/?page=3"] = 404
    kind = {"paginate": {"param": "page"}, "record": SHOP_PAGES["product"]["record"]}
    schedule = {"every": "1d", "discover": "10m"}
    scheduling.add(project.source(site, pages={"one": kind}, schedule=schedule))
    runs = [scheduled_run(0), scheduled_run(700)]
    assert [(kind, ran.state) for kind, ran in runs] == [("full", "done"), ("discover", "done")]
    assert len(project.prices()) == 3


def test_a_replay_that_lacks_a_look_removes_nothing(project, site):
    site["/"], site["/a"], site["/b"] = links("/a", "/b"), links("/p/1"), links("/p/2")
    site["/p/1"], site["/p/2"] = product("S1"), product("S2")
    thresher.run(source := project.source(site))
    site["/"] = links("/a")
    thresher.run(source, url=f"{site.url}/")
    assert (thresher.replay(source).status, len(project.prices())) == ("partial", 2)


def test_a_product_with_variants_leaves_its_listing(project, site):
    site.stock(20)
    record = SHOP_PAGES["product"]["record"] | {"each": "body"}
    pages = SHOP_PAGES | {"product": {"match": "/p/", "record": record}}
    thresher.run(source := project.source(site, pages=pages))
    site["/"] = links(*(f"/p/{number}" for number in range(2, 21)))
    summary = thresher.run(source)
    assert (summary.status, summary.records.removed) == ("ok", 1)


def test_a_search_says_that_its_total_is_now_none(project, site):
    def reply(*ids):
        body = {"total": len(ids), "items": [{"id": id} for id in ids], "error": {"code": 0}}
        return Reply(json.dumps(body), headers={"Content-Type": "application/json"})

    site["/a?page=1"], site["/b?page=1"], site["*"] = reply(1), reply(2), reply()
    record = {"each": {"json": "items"}, "key": "id", "fields": {"id": {"json": "id"}}}
    kind = {"paginate": {"param": "page", "start": 1, "total": "total"}, "record": record}
    source = project.source(site, start=[f"{site.url}/a", f"{site.url}/b"], pages={"all": kind})
    assert thresher.run(source).status == "ok"
    del site["/b?page=1"]
    summary = thresher.run(source)
    assert (summary.status, summary.records.removed) == ("ok", 1)
