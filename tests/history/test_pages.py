import shutil

import thresher
from thresher.api.history import page_changes, pages

from support.project import SHOP_PAGES
from support.site import links, product


def summaries(site):
    return {one["url"].removeprefix(site.url): one["summary"] for one in page_changes("shop")}


def test_changed_pages_say_which_rows_and_links_moved(each_database, project, site):
    def rows(**prices):
        return "".join(f"<li>{product(*pair)}</li>" for pair in prices.items())

    record = SHOP_PAGES["product"]["record"] | {"each": "li"}
    kinds = SHOP_PAGES | {"product": {"match": "/p/", "record": record}}
    site["/"] = links("/p/1", "/p/2", "/p/3")
    site["/p/1"], site["/p/2"], site["/p/3"] = rows(A=1, B=1, C=1, D=1), rows(X=1), rows(Y=1)
    source = project.source(site, pages=kinds)
    thresher.run(source)
    site["/"] = links("/p/1", "/p/2", "/p/3", "/p/4")
    site["/p/1"], site["/p/2"], site["/p/3"] = rows(A=2, C="?", D="1.0", E=1), rows(X="1.0"), 404
    thresher.run(source)

    assert summaries(site) == {
        "/": "1 link added",
        "/p/1": "1 row added, 1 row removed, 1 row changed (price), 1 row rejected",
        "/p/3": "was ok, now gone, 1 row removed",
    }
    found = list(page_changes("shop", run=2))
    (moved,) = (one for one in found if one["url"].endswith("/p/1"))
    assert moved["rows"]["changed"] == [{"table": "shop", "key": "A", "fields": {"price": [1, 2]}}]
    assert list(page_changes("shop", limit=1)) == found[:1]
    assert list(page_changes("shop", run=1)) == []
    assert list(page_changes("shop", since=found[-1]["at"])) == []

    project.sql("DELETE FROM thresher_extractions WHERE run_id = 1")
    assert set(summaries(site).values()) == {"it changed, but one side is no longer stored"}


def test_a_page_without_rows_is_compared_by_its_main_text(project, site):
    site["/"] = "<nav>Monday</nav><main><p>Open daily</p><p>Entry is free</p></main>"
    source = project.source(site, pages={"page": {"follow": "a"}})
    thresher.run(source)
    site["/"] = "<nav>Tuesday</nav><main><p>Open daily</p><p>Entry is £5</p></main>"
    thresher.run(source)

    assert project.cli("changes", "shop", "--pages").stdout.splitlines()[1:] == [
        "  added  Entry is £5",
        "  removed  Entry is free",
    ]
    shutil.rmtree(project.home / "archive")
    assert summaries(site) == {"/": "it changed, but one side is no longer stored"}


def test_pages_come_soonest_due_first(each_database, project, site):
    site.stock(4)
    kinds = SHOP_PAGES | {"product": SHOP_PAGES["product"] | {"every": "1d"}}
    source = project.source(site, pages=kinds)
    thresher.run(source)
    site.stock(3)
    site["/p/2"] = product("S2", "5")
    thresher.run(source)
    set_aside = "set_aside = true, streak = 8, due_at = checked_at + 30 * 86400"
    project.sql(f"UPDATE thresher_pages SET {set_aside} WHERE url LIKE '%/p/1'")

    found = list(pages("shop"))
    assert [one["url"].removeprefix(site.url) for one in found] == ["/", "/p/2", "/p/3", "/p/1"]
    assert [bool(one["changed_at"]) for one in found] == [True, True, False, False]
    assert [one["due"] for one in found] == [True, False, False, False]
    changed = found[1]
    assert (changed["due_at"] - changed["checked_at"]).total_seconds() == changed["every"] < 86_400
    assert list(pages("shop", limit=2)) == found[:2]
    if each_database == "sqlite":
        source.write_text('{"start": 5}')  # what last ran stands in
        due = project.cli("pages", "shop", "--due")
        assert f"{site.url}/ " in due.stdout and "/p/" not in due.stdout
        assert f"{changed['due_at']:%H:%M:%S}Z: {site.url}/p/2" in due.stderr
