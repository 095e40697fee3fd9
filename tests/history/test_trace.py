from pathlib import Path

import pytest

import thresher
from thresher.api.history import trace, trace_record
from thresher.cli import timeline

from support.site import in_turn, links, product, redirect


def story(url, source=None):
    (only,) = trace(url, source)["pages"]
    return only


def ways(told, site):
    return [(way["how"], (way["url"] or "").removeprefix(site.url)) for way in told["linked_from"]]


def test_the_story_of_each_kind_of_page(each_database, project, site, capsys):
    site["/robots.txt"] = "User-agent: *\nDisallow: /p/secret"
    away = "http://elsewhere.example/x"
    site["/"] = links("/p/1?a=1&b=2", "/p/bad", "/p/secret", "/old", "/more", "/cart?id=1", away)
    site["/more"] = links("/p/1?b=2&a=1&sid=9")
    site["/old"] = redirect("/p/2", 301)
    site["/p/1"] = in_turn(500, product("S1"), product("S1", "2.00"))
    site["/p/2"], site["/p/bad"] = product("S2"), product("S3", "free")
    source = project.source(site, deny="/cart", drop_params="sid")
    thresher.run(source)
    thresher.run(source)

    first = f"{site.url}/p/1?utm_source=x&b=2&sid=4&a=1#top"
    told = story(first)
    assert (told["source"], told["kind"], told["outcome"]) == ("shop", "product", "fetched")
    assert ways(told, site) == [("link", "/"), ("link", "/more")]
    assert told["robots"]["verdict"] == "allowed"
    assert [[one["status"] for one in run["attempts"]] for run in told["runs"]] == [
        [500, 200],
        [200],
    ]
    archived = Path(told["capture"]["file"]).read_bytes()[told["capture"]["offset"] :]
    assert archived.startswith(b"WARC/") and told["capture"]["id"].encode() in archived[:500]
    (read,) = told["extractions"]
    assert (read["state"], read["stale"]) == ("published", False)
    assert read["parts"][0]["row"] == told["records"][0]["row"] == {"sku": "S1", "price": 2}
    assert [one["change"] for one in told["changes"]] == ["created", "updated"]
    assert [one["summary"] for one in told["page_changes"]] == ["1 row changed (price)"]

    assert ways(story(f"{site.url}/"), site) == [("start", "")]
    assert ways(story(f"{site.url}/p/2"), site) == [("redirect", "/old")]
    assert story(f"{site.url}/old")["extractions"][0]["redirects_to"] == f"{site.url}/p/2"
    secret, bad = story(f"{site.url}/p/secret"), story(f"{site.url}/p/bad")
    assert secret["outcome"] == secret["robots"]["verdict"] == "disallowed"
    assert (bad["dead_letters"][0]["value"], bad["records"]) == ("free", [])
    assert bad["extractions"][0]["parts"][0]["valid"] is False
    outside, cart = story(away), story(f"{site.url}/cart?id=1&gclid=2")
    assert outside["skipped"] == [{"run": run, "reason": "out of scope"} for run in (1, 2)]
    assert (cart["skipped"][0]["reason"], ways(cart, site)) == ("denied", [("link", "/")])
    with pytest.raises(thresher.ThresherError, match="shop has not met"):
        trace(f"{site.url}/cart?id=2", "shop")

    project.source(site, deny="/cart", drop_params="sid", version=2)
    project.sql("INSERT INTO thresher_blocked_hosts VALUES ('127.0.0.1', 'they asked', 0)")
    for table in ("attempts", "jobs", "skips", "captures"):
        project.sql(f"DELETE FROM thresher_{table}")
    pruned = story(first)
    assert (pruned["runs"], pruned["capture"]["pruned"]) == ([], True)
    assert pruned["extractions"][0]["stale"] and pruned["host_blocked"]["reason"] == "they asked"
    assert (pruned["linked_from"], pruned["changes"]) == (told["linked_from"], told["changes"])
    assert story(away)["skipped"] == [{"run": None, "reason": "out of scope"}]
    for table in ("parts", "extractions"):
        project.sql(f"DELETE FROM thresher_{table}")
    assert story(first)["records"] == told["records"]
    bare = trace_record("shop", "S1")
    assert bare["fields"]["price"]["from"][0]["url"] == told["url"]

    timeline.print_pages([told, secret, bad, outside, pruned])
    timeline.print_record(bare)
    text = capsys.readouterr().out
    for words in ("HTTP 500", "price: 1.00 → 2.00", "S3: rejected", "out of scope, in run 2"):
        assert words in text
    assert "(stale)" in text and "no longer stored" in text and "they asked" in text


def test_the_command_tells_of_every_source_and_request(project, site):
    site["/p/find"] = lambda request: product(f"S{request.body.decode()[2:]}\x1b[2J")
    site["/map.xml"] = f"<urlset><url><loc>{site.url}/p/find</loc></url></urlset>"
    site["/"], url = links(), f"{site.url}/p/find"
    thresher.run(project.source(site, start=[{"url": url, "form": {"q": q}} for q in "12"]))
    thresher.run(project.source(site, "other", sitemaps=f"{site.url}/map.xml"))

    (told,) = project.json("trace", url)
    assert [(one["source"], one["method"], one["body"]) for one in told["pages"]] == [
        ("other", "GET", None),
        ("shop", "POST", [["q", "1"]]),
        ("shop", "POST", [["q", "2"]]),
    ]
    assert [len(one["records"]) for one in told["pages"]] == [1, 1, 1]
    assert ways(told["pages"][0], site) == [("sitemap", "/map.xml")]
    text = project.cli("trace", url, "--source", "shop").stdout
    assert text.count(f"POST {url}") == 2 and "other" not in text and "\x1b" not in text
    assert "has met" in project.cli("trace", f"{site.url}/never", code=1).stderr
    assert "--source" in project.cli("trace", "--record", "S1", code=2).stderr
    with pytest.raises(thresher.UsageError, match="Did you mean"):
        trace("shop.example/p/1")


def test_a_held_run_shows_in_the_story_and_as_staged_rows(project, site):
    site.stock(24)
    source = project.source(site)
    thresher.run(source)
    site.stock(2)
    site["/p/1"] = product("S1", "9")
    assert thresher.run(source).held

    told = story(f"{site.url}/p/1")
    assert [run["held"] for run in told["runs"]] == [False, True]
    prices = [(one["state"], one["parts"][0]["row"]["price"]) for one in told["extractions"]]
    assert prices == [("published", 1), ("held", 9)]
    assert [one["change"] for one in told["changes"]] == ["created"]
    assert [row["price"] for row in project.json("export", "shop", "--staged")] == [9, 1]


def test_each_field_leads_back_to_its_capture(each_database, project, site):
    def item(sku, price, tag):
        return f'<li><a href="/d/{sku}">{sku}</a><b>{price}</b><i>{tag}</i></li>'

    fields = {"sku": "a", "price": {"css": "b", "type": "decimal"}}
    fields["tags"] = {"css": "i", "many": True}
    record = {"each": "li", "key": "sku", "fields": fields, "join": {"css": "a", "page": "detail"}}
    pages = {"detail": {"match": "/d/", "fields": {"colour": "p"}}, "list": {"record": record}}
    site["/a"], site["/b"] = item("X", 1, "new") + item("Y", 2, "old"), item("X", 1, "sale")
    site["/d/X"], site["/d/Y"], site["/d/Y2"] = "<p>red", redirect("/d/Y2", 301), "<p>blue"
    source = project.source(site, start=[f"{site.url}/a", f"{site.url}/b"], pages=pages)
    thresher.run(source)

    def origins(key):
        fields = trace_record("shop", key)["fields"]
        return {
            name: [one["url"][len(site.url) :] for one in fields[name]["from"]] for name in fields
        }

    assert origins("Y") == {"sku": ["/a"], "price": ["/a"], "tags": ["/a"], "colour": ["/d/Y2"]}
    united = origins("X")
    assert (sorted(united["tags"]), united["colour"]) == (["/a", "/b"], ["/d/X"])
    fields = trace_record("shop", "Y")["fields"]
    assert fields["price"]["from"][0]["capture"] == story(f"{site.url}/a")["capture"]
    row = list(thresher.records("shop", provenance=True))[1]
    assert row["_capture"] == fields["colour"]["from"][0]["capture"]["id"]
    assert ("join", "/b") in ways(story(f"{site.url}/d/X"), site)

    site["/a"] = item("X", 1, "new")
    thresher.run(source)
    assert [story(f"{site.url}/d/{sku}")["out_of_reach"] for sku in "XY"] == [False, True]
    removed = trace_record("shop", "Y")
    assert (removed["state"], removed["fields"]) == ("removed", fields)
    with pytest.raises(thresher.ThresherError, match='no record with the key "Z"'):
        trace_record("shop", "Z")


def test_a_url_with_a_secret_is_found_and_shown_masked(project, site, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2hunter2")
    site["/p/1"] = product("S1")
    thresher.run(project.source(site, start=f"{site.url}/p/1?key=${{SHOP_KEY}}"))

    told = trace(f"{site.url}/p/1?key=hunter2hunter2")
    assert told["pages"][0]["records"][0]["key"] == "S1"
    assert "hunter2" not in str(told)
    assert trace(told["url"])["pages"][0]["records"] == told["pages"][0]["records"]
