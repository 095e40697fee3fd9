"""The overview, a source's switches, held runs, dead letters, and the errands behind them."""

import threading

import thresher
from thresher.store import properties
from thresher.store.runtime import tasks

from support.catalogue import ended, every_page, get, publish
from support.project import wait_until
from support.site import product


def needs(console):
    return [(one["need"], one["source"]) for one in get(console, "/api/overview")["attention"]]


def test_an_empty_home_says_what_to_do(console):
    for path, said in (("/", "No sources yet"), ("/dead", "No open"), ("/matches", "shared: NAME")):
        assert said in console.reader.get(path).text


def test_a_sources_switches(each_database, project, site, console):
    thresher.add(file := project.source(site, schedule="1d"))
    shop = "/api/sources/shop"
    assert get(console, shop)["health"] == "never_run" and needs(console) == []
    for tab in ("", "/records", "/changes", "/fields"):
        assert console.reader.get(f"/sources/shop{tab}").status_code == 200
    assert "Run now" in console.admin.get("/sources/shop").text
    assert "Run now" not in console.reader.get("/sources/shop").text

    assert "Nothing is running" in console.admin.post(f"{shop}/run").json()["message"]
    console.admin.post(f"{shop}/quarantine", json={"reason": "prices look odd"})
    assert needs(console) == [("quarantine", "shop"), ("unserved", "shop")]
    assert thresher.status("shop")["quarantine"] == "prices look odd"
    console.admin.post(f"{shop}/quarantine", json={"on": False})
    console.admin.post(f"{shop}/cancel")
    assert console.admin.post(f"{shop}/quarantine", json={"off": True}).status_code == 422
    alone = get(console, shop)
    assert alone.pop("doubts") == {"rows": 0, "gaps": []}
    assert alone.pop("extends") == []
    assert needs(console) == [] and get(console, "/api/sources") == [alone]

    assert get(console, shop)["next_run"]
    console.admin.post(f"{shop}/pause")
    assert thresher.status("shop")["paused"] and get(console, shop)["next_run"] is None
    console.admin.post(f"{shop}/resume")
    assert not thresher.status("shop")["paused"]

    file.with_name("other.yaml").write_text(file.read_text())
    for name in ("other", "other.yaml"):  # a request never names a file
        assert console.admin.post(f"/api/sources/{name}/run").status_code == 404

    thresher.run("shop")
    assert needs(console) == [("health", "shop"), ("dead_letters", "shop")]
    assert "is not well" in console.reader.get("/").text


def test_a_held_run_is_compared_and_discarded(each_database, project, site, console):
    checks = {"min_records": 1, "max_removed": 0.2, "max_rejected": 0.2}
    rows = [("a", "A", 1), ("b", "B", 2), ("c", "C", 3), ("d", "D", 4)]
    publish(project, site, rows, checks=checks)
    rows = [("a", None, 1), ("b", "B", "ask"), ("e", None, 5)]
    assert publish(project, site, rows, checks=checks).held
    assert needs(console)[0] == ("held", "shop")
    (page,) = get(console, "/api/runs/2/comparison")["pages"]
    assert len({page["capture_before"], page["capture_after"]} - {None}) == 2
    pairs = {one["key"]: one for one in page["records"]}
    assert pairs["a"]["changed"] == ["name"] and pairs["a"]["before"]["name"] == "A"
    assert "ask" in pairs["b"]["rejected"] and pairs["b"]["before"]["price"] == 2
    assert pairs["c"]["after"] is None and pairs["e"]["before"] is None
    assert "Too many records would be removed" in console.reader.get("/runs/2").text
    assert console.reader.get("/api/runs/2/download").text.split()[1:] == ["a,,1,[],", "e,,5,[],"]

    assert console.admin.post("/api/runs/2/discard").status_code == 200
    for verb in ("discard", "publish", "rollback"):
        assert console.admin.post(f"/api/runs/2/{verb}").status_code == 409
    assert list(project.prices()) == ["a", "b", "c", "d"]
    runs = every_page(console, "/api/sources/shop/runs", limit=1)
    assert [one["decision"] for one in runs] == ["discarded", None]


def test_a_run_is_rolled_back(project, site, console):
    publish(project, site, [("a", "A", 1)])
    assert get(console, "/api/sources/shop")["records"] == 1
    errand = ended(console, console.admin.post("/api/runs/1/rollback"))
    assert (errand["state"], errand["run"], errand["asked_by"]) == ("done", 1, "admin")
    assert get(console, "/api/sources/shop")["records"] == len(project.prices()) == 0


def test_dead_letters_by_the_group(each_back_end, project, site, console):
    site.stock(5)
    site.pages |= {"/p/1": 500, "/p/2": 500, "/p/3": 500, "/p/4": product("S4", "ask")}
    thresher.run(project.source(site, fetch={"retries": 0}))
    down, bad = get(console, "/api/dead-groups")["items"]
    assert (down["count"], bad["count"], bad["example"]["value"]) == (3, 1, "ask")
    assert len(every_page(console, "/api/dead", reason=down["reason"], limit=2)) == 3
    letter = get(console, f"/api/dead/{bad['example']['id']}")
    assert "ask" in console.reader.get(f"/captures/{letter['capture']}/body").text

    def act(verb, **group):
        return console.admin.post(f"/api/dead-groups/{verb}", json={"source": "shop"} | group)

    assert act("dismiss", reason="price").status_code == 409  # part of a reason is no group
    assert act("dismiss", reasons=bad["reason"]).status_code == 422
    assert act("dismiss", reason=bad["reason"]).status_code == 200
    assert len(project.dead()) == 3

    site.pages |= {"/p/1": product("S1"), "/p/2": product("S2")}
    errand = ended(console, act("retry", reason=down["reason"]))
    assert errand["state"] == "partial" and "2 mended, 1 still failing" in errand["outcome"]
    assert list(project.prices()) == ["S1", "S2", "S5"]
    assert "partly done" in console.reader.get("/dead").text
    mended, _ = get(console, "/api/dead", state="resolved")["items"]
    assert console.admin.post(f"/api/dead/{mended['id']}/retry").status_code == 409


def test_an_errand_waits_for_a_run_and_is_asked_for_once(project, site, console):
    site.stock(1)
    thresher.run(project.source(site))
    gate = threading.Event()
    site["/p/1"] = lambda request: gate.wait(120) and product("S1", "2.00")
    run = threading.Thread(target=thresher.run, args=("shop",))
    run.start()
    try:
        wait_until(lambda: get(console, "/api/sources/shop")["running"], pause=0.1)
        assert get(console, "/api/runs/2")["summary"]["status"] == "running"
        first, again = (console.admin.post("/api/sources/shop/replay") for _ in range(2))
        assert first.json()["id"] == again.json()["id"]
        for path in ("/", "/sources/shop", "/runs/2"):
            assert "waiting for its turn" in console.reader.get(path).text
    finally:
        gate.set()
        run.join()
    errand = ended(console, first)
    assert (errand["state"], errand["run"]) == ("done", 3)


def test_an_errand_whose_server_died_says_so(project, site, console):
    thresher.add(project.source(site))
    with console.database.write() as conn:
        tasks.add(conn, 1, "replay", title="Replay", asked_by="admin", owner="elsewhere 1 1 a")
    wait_until(lambda: get(console, "/api/errands/1")["state"] == "interrupted", pause=0.1)
    assert "ask for it again" in console.reader.get("/").text


def test_on_a_fleet_an_errand_runs_no_code_from_the_database(project, site, console):
    site["/"], mark = "page", project.folder / "ran"
    code = f"def rows(page):\n    open({str(mark)!r}, 'w').close()\n    return [{{'n': 'a'}}]\n"
    (project.folder / "read.py").write_text(code)
    pages = {"page": {"parser": "read:rows", "record": {"key": "n", "fields": {"n": {}}}}}
    thresher.add(file := project.source(site, pages=pages))
    file.unlink()
    with console.database.write() as conn:
        properties.put(conn, properties.HAS_WORKERS, "yes")
    errand = ended(console, console.admin.post("/api/sources/shop/replay"))
    assert errand["state"] == "failed" and "no code from the database" in errand["outcome"]
    assert not mark.exists()
