"""The lists of jobs and flows, over real runs."""

import re

import pytest

import thresher
from thresher.queries import flows as flow_trees
from thresher.queries import job_scan, queue
from thresher.store import sources

from support.site import Reply, in_turn, links, product

JOBS, FLOWS = "/api/admin/jobs", "/api/admin/flows"


def get(console, path, **params):
    response = console.reader.get(path, params=params or None)
    assert response.status_code == 200, response.text
    return response.json()


def walk(console, path, **params):
    """Every page of a list."""
    found = [get(console, path, **params)]
    while found[-1]["next"]:
        found.append(get(console, path, **params, after=found[-1]["next"]))
    return found


def paths(console, **params):
    items = [job for page in walk(console, JOBS, **params) for job in page["items"]]
    return ["/" + job["url"].split("/", 3)[3] for job in items]


def states(console, **params):
    counts = get(console, f"{JOBS}/counts", **params)["states"]
    return {state: one["count"] for state, one in counts.items() if one["count"]}


@pytest.fixture
def shop(each_database, project, site, new_site):
    """Run 1 has a dead job and a gone page. Run 2, of another source, stops at its limit."""
    site.stock(6)
    site["/p/2"], site["/p/3"] = 500, 404
    site["/p/4"] = in_turn(Reply("", 502), product("S4", "<b>soon</b>"))
    thresher.run(project.source(site, fetch={"retries": 1}, checks={"max_rejected": 1}))
    (other := new_site()).stock(3)
    thresher.run(project.source(other, "other"), limit=2)
    return other


def test_each_filter_keeps_its_jobs_however_the_list_is_read(shop, console, monkeypatch):
    monkeypatch.setattr(job_scan, "SECONDS", -1)
    check_filters(console, shop, by_windows=False)
    monkeypatch.setattr(job_scan, "FEW", 0)
    monkeypatch.setattr(job_scan, "WINDOW", 2)
    check_filters(console, shop, by_windows=True)


def check_filters(console, shop, *, by_windows):
    first = ["/p/6", "/p/5", "/p/4", "/p/3", "/p/2", "/p/1", "/"]
    second = ["/p/3", "/p/2", "/p/1", "/"]
    assert paths(console, limit=3) == second + first
    assert paths(console, source="shop", limit=2) == paths(console, run=1) == first
    assert paths(console, host=shop.host) == paths(console, flow=8) == second
    assert paths(console, host="127.0.0.1", kind="crawl") == second + first
    assert paths(console, state="dead") == paths(console, outcome="failed") == ["/p/2"]
    assert paths(console, state="pending") == ["/p/3", "/p/2"]
    assert paths(console, outcome="gone") == ["/p/3"]
    assert paths(console, url="/P/2", state="") == ["/p/2", "/p/2"]
    absent = {"url": "%", "source": "a\0", "run": 9, "host": "_", "kind": "scrape", "flow": 99}
    for name, value in absent.items():
        assert paths(console, **{name: value}) == []
    assert any(page["cut_short"] for page in walk(console, JOBS, url="/p/6")) == by_windows
    assert ("This search stopped" in console.reader.get("/jobs?url=zzz").text) == by_windows
    for outcome, ids in {"": [8, 1], "partial": [1], "stopped": [8], "ok": []}.items():
        pages = walk(console, FLOWS, outcome=outcome, limit=1)
        assert [flow["id"] for page in pages for flow in page["items"]] == ids


def test_counts_and_throughput_agree_with_the_run(shop, console, monkeypatch):
    def totals(**params):
        found = get(console, f"{JOBS}/throughput", **params)
        sums = [
            sum(one[name] for one in found["buckets"]) for name in ("done", "retried", "failed")
        ]
        return sums, found["whole"]

    assert states(console) == {"pending": 2, "success": 8, "dead": 1}
    assert states(console, source="other") == states(console, run=2) == {"pending": 2, "success": 2}
    assert get(console, f"{JOBS}/counts")["waiting"]["count"] == 0  # their run has ended
    assert totals() == ([8, 2, 1], True)
    assert totals(source="other", period="1h") == ([2, 0, 0], True)
    with monkeypatch.context() as patch:
        patch.setattr(queue, "NEWEST", 2)
        assert totals() == ([2, 0, 0], False)
        list(thresher.throughput())  # which rolls them up
        assert totals() == ([8, 2, 1], True)
    assert totals(period="7d") == ([8, 2, 1], True)
    monkeypatch.setattr(queue, "MOST_COUNTED", 5)
    success = get(console, f"{JOBS}/counts")["states"]["success"]
    assert success["at_least"] and success["count"] <= 8


def test_a_job_shows_its_result_and_attempts_as_text(shop, site, console):
    [listed] = get(console, JOBS, run=1, url="/p/4")["items"]
    job = get(console, f"{JOBS}/{listed['id']}")
    tried = [(one["outcome"], one["status"]) for one in job["history"]]
    assert tried == [("retry", 502), ("fetched", 200)]
    assert (job["parent"], job["host"], job["result"]["status"]) == (1, site.host, 200)
    assert [one["value"] for one in job["result"]["rejections"]] == ["soon"]
    assert console.reader.get(f"/captures/{job['result']['capture']}/body").status_code == 200
    assert get(console, f"{JOBS}/1")["result"]["children"] == 6
    for path in ("/jobs", "/flows", "/flows/1", "/flows/9", *(f"/jobs/{n}" for n in range(1, 12))):
        page = console.reader.get(path)
        assert page.status_code == 200 and "/api/admin" not in page.text, path
    assert "/requeue" in console.admin.get("/jobs/1").text
    for path in ("jobs/99", "flows/99", "flows/1?at=9"):
        assert console.reader.get(f"/api/admin/{path}").status_code == 404
    for path in (f"jobs/{2**63}", "jobs?state=x", "jobs?limit=0", f"flows?after={2**63}"):
        assert console.reader.get(f"/api/admin/{path}").status_code == 422


def test_a_payload_keeps_its_secrets_and_a_log_its_lines(project, site, console, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    site["/p/1"] = in_turn(Reply("", 429, {"Retry-After": "0"}), product("S1"))
    start = {"url": f"{site.url}/p/1?key=${{TOKEN}}", "form": {"q": "<script>", "t": "${TOKEN}"}}
    thresher.run(project.source(site, start=start))
    assert b"hunter2" in site.requests[0].body
    answer, page = console.reader.get(f"{JOBS}/1"), console.reader.get("/jobs/1").text
    assert answer.json()["payload"]["form"] == [["q", "<script>"], ["t", "${TOKEN}"]]
    assert "hunter2" not in answer.text + page
    assert "q: &lt;script&gt;" in page
    assert any("Waiting" in line["message"] for line in answer.json()["log"])


def test_a_large_flow_is_folded_and_every_job_can_be_reached(
    each_database, project, site, console, monkeypatch
):
    site["/"] = links("/a", "/b")
    for name in "ab":
        site[f"/{name}"] = links(*(f"/p/{name}{n}" for n in range(30)))
    site["*"] = lambda request: product(request.path)
    thresher.run(project.source(site, fetch={"robots": False}))
    seen, to_open = set(), [{}]
    while to_open:
        nodes = get(console, f"{FLOWS}/1", **to_open.pop())["nodes"]
        assert len(nodes) <= flow_trees.NODES
        seen |= {node["id"] for node in nodes}
        to_open += [{"at": n["id"], "after": n["fold"]["after"]} for n in nodes if n["fold"]]
    assert seen == set(range(1, 64))
    flow, page = get(console, f"{FLOWS}/40"), console.reader.get("/flows/1").text
    assert (flow["id"], flow["outcome"], flow["jobs"]["count"]) == (1, "ok", 63)
    assert [node["generation"] for node in flow["nodes"]] == [0, 1, 2, 2, 2, 2, 1, 2, 2, 2, 2]
    in_order = [str(node["id"]) for node in flow["nodes"]]
    assert re.findall(r'id="node-(\d+)', page) == re.findall(r'id="job-(\d+)', page) == in_order
    assert page.count("26 more") == 4  # two folds, in the graph and in the table
    monkeypatch.setattr(flow_trees, "NODES", 63)
    assert len(get(console, f"{FLOWS}/1")["nodes"]) == 63


def test_jobs_that_were_read_from_the_archive_keep_their_host(project, site, console):
    site.stock(1)
    thresher.run(path := project.source(site))
    thresher.replay(path)
    assert paths(console, host=site.host, kind="scrape") == ["/p/1", "/"]
    assert [one["host"] for one in get(console, "/api/admin/hosts")["items"]] == [site.host]


def test_the_jobs_of_saved_pages_are_their_owners_alone(shop, project, site, console):
    with console.database.read() as conn:
        other = sources.find(conn, "other").id
    project.sql(f"INSERT INTO thresher_private_sources VALUES ({other}, 'key:admin', 0)")
    assert len(console.admin.get(JOBS).json()["items"]) == 11
    assert len(paths(console)) == 7
    assert paths(console, source="other") == paths(console, run=2) == paths(console, flow=8) == []
    assert states(console) == {"success": 6, "dead": 1}
    assert sum(one["done"] for one in get(console, f"{JOBS}/throughput")["buckets"]) == 6
    assert [flow["id"] for flow in get(console, FLOWS)["items"]] == [1]
    assert [one["host"] for one in get(console, "/api/admin/hosts")["items"]] == [site.host]
    for path in ("jobs/8", "flows/8", f"hosts/{shop.host}"):
        assert console.reader.get(f"/api/admin/{path}").status_code == 404
    stranger = console.client(console.key("another admin"))
    for path in ("jobs/8/requeue", "flows/8/retry"):
        assert stranger.post(f"/api/admin/{path}").status_code == 404
        assert console.admin.post(f"/api/admin/{path}").status_code == 409


def test_an_empty_home_says_what_to_do(console):
    for path in ("jobs", "flows", "schedules", "hosts", "workers"):
        assert get(console, f"/api/admin/{path}")["items"] == []
        assert 'class="empty"' in console.reader.get(f"/{path}").text
