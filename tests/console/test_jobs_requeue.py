"""Requeueing a job and retrying a flow; and schedules, hosts and workers during a run."""

import threading

import thresher
from thresher.api import requeue, scheduling
from thresher.api.hosts import block_host

from support.nodes import add_node
from support.project import wait_until
from support.site import Reply, in_turn, product

API = "/api/admin"


def job_of(console, part, **params):
    found = console.admin.get(f"{API}/jobs", params={"url": part, **params}).json()["items"]
    return next((one for one in found if not one["look"]), {})


def done(console, path):
    """The errand that a POST starts, once it has ended."""
    response = console.admin.post(f"{API}/{path}")
    assert response.status_code == 202, response.text
    address = f"/api/errands/{response.json()['errand']['id']}"
    wait_until(lambda: console.admin.get(address).json()["ended_at"], 120, 0.1)
    return console.admin.get(address).json()


def refusal(console, path):
    response = console.admin.post(f"{API}/{path}")
    assert response.status_code == 409, response.text
    return response.json()["detail"]


def test_a_flows_retry_does_what_died_or_was_left_and_publishes(
    each_database, project, site, console, monkeypatch
):
    site.stock(3)
    site["/p/1"] = 500
    thresher.run(project.source(site, fetch={"retries": 0}), limit=3)
    assert project.prices() == {"S2": "1.00"}
    may_answer = threading.Event()
    site["/p/1"] = lambda request: may_answer.wait(120) and product("S1", "5.00")
    site.seen.clear()
    assert console.reader.post(f"{API}/flows/1/retry").status_code == 403
    with monkeypatch.context() as patch:
        patch.setattr(requeue, "MOST_JOBS", 2)
        assert "Run shop" in refusal(console, "flows/1/retry")
    errand = console.admin.post(f"{API}/flows/1/retry").json()["errand"]
    assert "already being done" in refusal(console, "flows/1/retry")
    may_answer.set()
    wait_until(
        lambda: console.admin.get(f"/api/errands/{errand['id']}").json()["ended_at"], 120, 0.1
    )
    assert sorted(site.paths) == ["/p/1", "/p/3"]
    assert project.prices() == {"S1": "5.00", "S2": "1.00", "S3": "1.00"}
    assert project.dead() == []
    assert "Retry flow 1 of shop: done" in console.admin.get("/flows/1").text
    assert job_of(console, "/p/1", run=1)["state"] == "dead"  # the first run's record stands


def test_a_requeued_job_is_published_only_past_the_checks(project, site, console):
    site.stock(2)
    thresher.run(project.source(site))
    path = f"jobs/{job_of(console, '/p/2')['id']}/requeue"
    site["/p/2"] = product("S2", "7.00")
    assert done(console, path)["state"] == "done"
    assert project.prices() == {"S1": "1.00", "S2": "7.00"}
    thresher.quarantine("shop", True)
    site["/p/2"] = product("S2", "9.00")
    errand = done(console, path)
    assert errand["state"] == "partial" and "held" in errand["outcome"]
    assert project.prices()["S2"] == "7.00"


def test_half_a_row_that_a_later_run_replaced_is_not_brought_back(
    each_database, project, site, console
):
    record = {"each": "li", "key": "sku", "fields": {"sku": "a", "price": "b"}}
    record["join"] = {"css": "a", "page": "detail"}
    pages = {"detail": {"match": "/d", "fields": {"title": "h1"}}, "listing": {"record": record}}
    site["/d"] = "<h1>Lamp</h1>"
    for price in ("1", "2"):
        site["/"] = f'<li><a href="/d">S1</a><b>{price}</b></li>'
        thresher.run(project.source(site, pages=pages))
    old, new = (job_of(console, "/d", run=run)["id"] for run in (1, 2))
    assert "not those that are published" in refusal(console, f"jobs/{old}/requeue")
    site["/d"] = "<h1>Desk lamp</h1>"
    assert done(console, f"jobs/{new}/requeue")["state"] == "done"
    assert list(thresher.records("shop")) == [{"sku": "S1", "price": "2", "title": "Desk lamp"}]


def test_in_a_live_run_only_a_wait_for_a_retry_is_cut_short(
    each_database, project, site, new_site, console
):
    slow = new_site()
    slow["/robots.txt"] = Reply("User-agent: *\nDisallow: /<b>", headers={})
    slow["/p/9"] = Reply("", 429, {"Retry-After": "200"})
    site.stock(2)
    site["/p/1"], site["/p/2"] = in_turn(Reply("", 500), product("S1")), 400
    starts = [f"{site.url}/", f"{slow.url}/p/9"]
    process = project.start("run", project.source(site, start=starts, fetch={"backoff": "280s"}))

    def deferred():
        return console.reader.get(f"{API}/hosts?state=deferred").json()["items"]

    wait_until(lambda: job_of(console, "/p/1", state="failed"), 120, 0.1)
    wait_until(lambda: job_of(console, "/p/2", state="dead") and deferred(), 120, 0.1)
    waiting, dead, queued = (job_of(console, f"/p/{n}") for n in (1, 2, 9))
    assert "still busy" in refusal(console, f"jobs/{dead['id']}/requeue")
    assert "still busy" in refusal(console, f"flows/{dead['flow']}/retry")
    assert "already queued" in refusal(console, f"jobs/{queued['id']}/requeue")
    assert len(console.reader.get(f"{API}/flows?outcome=running").json()["items"]) == 2
    counts = console.reader.get(f"{API}/jobs/counts").json()
    assert (counts["states"]["failed"]["count"], counts["runs_under_way"]) == (1, 1)

    [host] = deferred()
    assert (host["host"], host["work"][0]["source"]) == (slow.host, "shop")
    assert "429" in host["reason"] and "429" in console.reader.get("/hosts").text
    assert "Disallow: /&lt;b&gt;" in console.reader.get(f"/hosts/{slow.host}").text
    [owner] = console.reader.get(f"{API}/workers").json()["items"]
    assert (owner["role"], owner["pid"], owner["tasks"][0]["run"]) == ("run", str(process.pid), 1)

    assert console.admin.post(f"{API}/jobs/{waiting['id']}/requeue").json()["errand"] is None
    wait_until(lambda: job_of(console, "/p/1", state="success"), 100, 0.1)
    process.terminate()
    process.communicate()
    assert "resume" in refusal(console, f"flows/{queued['flow']}/retry")
    [stopped] = console.reader.get(f"{API}/flows?outcome=stopped").json()["items"]
    assert stopped["id"] == queued["flow"]


def test_schedules_blocked_hosts_and_workers(each_database, project, site, console):
    site.stock(1)
    thresher.run(project.source(site, "plain"))
    scheduling.add(project.source(site, schedule="6h"), project.source(site, "z", schedule="1d"))
    thresher.pause("z")
    assert scheduling.scheduler(once=True)
    first = console.reader.get(f"{API}/schedules?limit=1").json()
    [shop] = first["items"]
    [by_command] = [row for row in scheduling.schedules() if row["source"] == "shop"]
    assert shop["last"] and (shop["next"], shop["last"]) == (by_command["next"], by_command["last"])
    assert not first["scheduler_alive"] and "gc" in [one["chore"] for one in first["chores"]]
    [paused] = console.reader.get(f"{API}/schedules", params={"after": first["next"]}).json()[
        "items"
    ]
    assert (paused["source"], paused["paused"], paused["next"]) == ("z", True, None)
    assert f'href="/jobs?run={shop["last_run"]}"' in console.reader.get("/schedules").text

    block_host("127.0.0.1", reason="asked to")
    hosts = console.reader.get(f"{API}/hosts?state=blocked&name=0.0.").json()
    assert [one["host"] for one in hosts["items"]] == [site.host]
    assert "asked to" in console.reader.get(f"/hosts/{site.host}").text
    assert console.reader.get(f"{API}/hosts/a%00b").status_code == 404

    with console.database.write() as conn:
        add_node(conn, "scheduler")
        add_node(conn, "worker", "elsewhere 7 0 a", "crawl,scrape", version="1", started_at=5)
    project.sql(
        "UPDATE thresher_leases SET lease_until = lease_until - 600 WHERE owner LIKE 'else%'"
    )
    listed = console.reader.get(f"{API}/workers").json()["items"]
    assert [(one["role"], one["alive"]) for one in listed] == [
        ("worker", False),
        ("scheduler", True),
    ]
    assert "crawl, scrape" in console.reader.get("/workers").text
