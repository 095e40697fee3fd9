import re
import threading
from contextlib import ExitStack

import pytest

import thresher
from thresher.api.hosts import block_host
from thresher.home import Home

from support.ageing import set_clock
from support.console import Console
from support.fleet import Fleet
from support.library import article, paths
from support.nodes import RUNS_WITH_LEASES
from support.project import wait_until
from support.site import Reply, redirect


@pytest.fixture
def serve(project):
    """Starts a console with its background work, which may reach the sites given."""
    with ExitStack() as stack:

        def start(*sites):
            hosts = [site.host for site in sites]
            return stack.enter_context(Console(allowed_hosts=hosts, with_library=True))

        yield start


def save(client, *urls):
    """Their rows in History, once none is queued."""
    ids = [client.post("/api/history", json={"url": url}).json()["id"] for url in urls]

    def rows():
        return [client.get(f"/api/history/{id}").json() for id in ids]

    wait_until(lambda: all(one["state"] != "queued" for one in rows()), 150, 0.1)
    return rows()


def search(client, query):
    def answer():
        return client.get("/api/search", params={"q": query}).json()

    wait_until(lambda: not answer()["index"]["behind"], 150, 0.1)
    return paths(answer()["results"])


def wait_for_the_runs(project):
    unended = f"SELECT id FROM {RUNS_WITH_LEASES} WHERE ended_at IS NULL OR owner IS NOT NULL"
    wait_until(lambda: not project.sql(unended), pause=0.1)


def test_a_saved_page_is_its_owners_alone(project, site, each_back_end, serve, request):
    if each_back_end == "fleet":
        request.addfinalizer((fleet := Fleet(project.folder)).close)
        fleet.start(folder=project.folder / "elsewhere")
        wait_until(lambda: project.sql("SELECT 1 FROM thresher_nodes"), pause=0.1)
    console = serve(site)
    mine, other = console.admin, console.client(console.key("other"))
    site["/diary"] = article("Diary", "Barley is threshed.")
    [one] = save(mine, f"{site.url}/diary")
    assert (one["state"], one["error"]) == ("saved", None)
    wait_until(lambda: search(mine, "barley") == ["/diary"], pause=0.1)
    assert [seen.path for seen in site.seen] == ["/robots.txt", "/diary"]
    assert "Diary" in mine.get("/history").text
    page = mine.get(f"/api/pages/{one['page']}").json()
    assert page["text"].startswith("Barley") and page["flow"] == one["flow"]
    wait_for_the_runs(project)
    if each_back_end == "fleet":
        assert list((project.folder / "elsewhere").rglob("spool"))

    assert search(other, "barley") == search(other, "domain:127.0.0.1") == []
    assert other.get("/api/history").json()["items"] == []
    counts = [client.get("/api/stats").json() for client in (mine, other)]
    assert [(each["pages"], each["saved"]["saved"]) for each in counts] == [(1, 1), (0, 0)]
    capture, flow = page["versions"][0]["capture"], one["flow"]
    for path in (
        *(f"/api/history/{one['id']}", f"/pages/{one['page']}", f"/api/pages/{one['page']}"),
        *(f"/captures/{capture}/body", f"/captures/{capture}/download"),
        *(f"/flows/{flow}", f"/jobs/{flow}"),
    ):
        assert (mine.get(path).status_code, other.get(path).status_code) == (200, 404), path
    assert other.delete(f"/api/history/{one['id']}").status_code == 404
    assert project.sql("SELECT type FROM thresher_events") == []
    assert thresher.search("barley") == []
    thresher.export_archive(None, "all.warc")
    assert b"/diary" not in (project.folder / "all.warc").read_bytes()
    assert paths(thresher.search("barley", owner="key:admin")) == ["/diary"]

    assert mine.delete(f"/api/history/{one['id']}").status_code == 204
    assert search(mine, "barley") == []
    assert mine.get("/api/stats").json()["pages"] == 0
    assert mine.get(f"/pages/{one['page']}").status_code == 404


def test_each_failure_says_why_and_no_list_shows_it(project, new_site, serve, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-secret-value")
    *sites, unlisted = (new_site() for _ in range(8))
    closed, missing, shy, leading, circling, busy, literal = sites
    closed["/robots.txt"] = "User-agent: *\nDisallow: /"
    shy["*"] = article("Shy", "Shy.", '<meta name="robots" content="noarchive">')
    leading["*"] = redirect(f"{unlisted.url}/diary")
    circling["*"] = redirect("http://")
    busy["*"] = Reply("", 503, {"Retry-After": "300"})
    literal["*"] = unlisted["*"] = article("Plain", "Plain.")
    console = serve(*sites)
    by_name = unlisted.url.replace("127.0.0.1", "localhost")
    urls = [f"{site.url}/diary?a=${{TOKEN}}&b={{input}}" for site in sites]
    *failed, plain, named = save(console.admin, *urls, by_name)

    reasons = ["robots.txt", "HTTP 404: the page is gone", "noarchive", "--allow-host", "Location"]
    for one, reason in zip([*failed, named], [*reasons, "503", "--allow-host"], strict=True):
        assert one["state"] == "failed" and reason in one["error"], one
    assert (plain["state"], literal.paths) == ("saved", ["/diary?a=${TOKEN}&b={input}"])
    assert closed.paths == unlisted.seen == []
    for url in (unlisted.url, "file:///x", "a\0b", literal.url.replace("//", "//me:pw@")):
        assert console.admin.post("/api/history", json={"url": url}).status_code == 400
    first = console.admin.get("/api/history?state=failed&limit=4").json()
    rest = console.admin.get("/api/history", params={"state": "failed", "after": first["next"]})
    assert [one["url"] for one in first["items"] + rest.json()["items"]][1:] == urls[5::-1]

    wait_for_the_runs(project)
    other = console.client(console.key("other"))
    routes = [path for path, its in console.app.openapi()["paths"].items() if "get" in its]
    pages = ["/", "/dead", "/jobs", "/flows", "/hosts", "/schedules", "/workers", "/metrics"]
    [(name,)] = project.sql("SELECT name FROM thresher_sources")
    for template in [*routes, *pages, "/runs/{id}", "/sources/{name}", "/dead/{id}"]:
        path = re.sub(r"\{(source|name)\}", name, template).replace("{host}", missing.host)
        path = re.sub(r"\{\w+\}", "1", path)
        answer = other.get(path)
        if "{" in template and template.count("{id}") + template.count("_id}"):
            assert answer.status_code >= 400, path
        if answer.status_code < 400:
            for secret in ("diary", missing.host, name):
                assert secret not in answer.text, path


def test_a_saved_page_outlives_its_site(project, new_site, serve):
    plain, moved = new_site(), new_site()
    plain["/a"] = moved["/b"] = article("Barley", "Barley is threshed.")
    moved["/old"] = redirect("/b", 301)
    client, urls = serve(plain, moved).admin, (f"{plain.url}/a", f"{moved.url}/old")
    save(client, *urls)
    plain["/a"] = moved["/b"] = 404
    for one in save(client, *urls):
        assert one["state"] == "failed" and "gone" in one["error"]
    assert sorted(search(client, "barley")) == ["/a", "/b"]

    block_host("127.0.0.1")
    assert save(client, urls[0])[0]["error"] == "the operator has blocked its host"


def test_a_slow_host_holds_up_no_other(project, new_site, serve):
    slow, quick, answered = new_site(), new_site(), threading.Event()
    slow["*"] = lambda request: (request.path == "/" and answered.wait(150) and "Late.") or 404
    quick["/old"], quick["/new"] = redirect("/new", 301), article("Oats", "Rolled.")
    client = serve(slow, quick).admin
    late = client.post("/api/history", json={"url": slow.url}).json()
    wait_until(lambda: slow.paths)
    [one] = save(client, f"{quick.url}/old")
    assert client.get(f"/api/history/{late['id']}").json()["state"] == "queued"
    answered.set()
    assert client.get(f"/api/pages/{one['page']}").json()["url"] == f"{quick.url}/new"


def test_gc_and_a_backup_keep_every_version_until_it_is_removed(project, new_site, serve):
    kept, removed = new_site(), new_site()
    client = serve(kept, removed).admin
    removed["/"], kept["/"] = article("Rye", "Rye."), article("Barley", "Barley.")
    gone, _ = save(client, removed.url, kept.url)
    kept["/"] = article("Spelt", "Spelt.")
    [one] = save(client, kept.url)
    client.delete(f"/api/history/{gone['id']}")
    wait_for_the_runs(project)

    thresher.gc(keep_jobs=0, keep_archive=0)
    assert project.sql("SELECT DISTINCT url FROM thresher_captures") == [(f"{kept.url}/",)]
    thresher.backup("backups")
    thresher.restore("backups", home="restored")
    with Console(Home.find("restored")) as console:
        client = console.client(console.key("admin"))
        versions = client.get(f"/api/pages/{one['page']}").json()["versions"]
        new, old = (client.get(f"/captures/{each['capture']}/body").text for each in versions)
    assert "Spelt" in new and "Barley" in old


def texts_of(client, one):
    """Those of its versions, newest first."""
    versions = client.get(f"/api/pages/{one['page']}").json()["versions"]
    bodies = (client.get(f"/captures/{each['capture']}/body").text for each in versions)
    return [re.search("<p>(.*?)<", body)[1] for body in bodies]


def test_a_copy_stays_whatever_becomes_of_its_url(project, new_site, serve, each_database):
    later = {
        "oats": redirect("/login"),
        "barley": redirect("/login"),
        "spelt": article("Login", "login"),
        "rye": redirect("/nowhere"),
        "teff": Reply("<p>Sorry</p>", 410),
        "maize": Reply("<p>Sorry</p>", 401),
        "rice": article("Shy", "Shy.", '<meta name="robots" content="noarchive">'),
    }
    sites = {name: new_site() for name in later}  # each host has its own pace
    for name, site in sites.items():
        site.pages |= {"/": article(name, name), "/login": article("Login", "login")}
    sites["oats"].pages |= {"/": redirect("/oats"), "/oats": article("oats", "oats")}
    client, urls = serve(*sites.values()).admin, [site.url for site in sites.values()]
    first = save(client, *urls)
    for name, reply in later.items():
        sites[name]["/"] = reply
    again = save(client, *urls)
    assert [one["state"] for one in again] == ["saved"] * 3 + ["failed"] * 4

    def collect_garbage():
        save(client, f"{urls[-1]}/login")  # so that no rollback needs what came before
        wait_for_the_runs(project)
        thresher.gc(keep_jobs=0, keep_archive=0)

    collect_garbage()
    expected = [["login", name] for name in ("oats", "barley", "spelt")]
    expected += [[name] for name in ("rye", "teff", "maize", "rice")]
    for rows in (first, again):
        assert [texts_of(client, one) for one in rows] == expected
    assert all(search(client, name) for name in ("rye", "teff", "maize"))

    sites["barley"]["/"] = article("Wheat", "wheat")
    assert texts_of(client, *save(client, urls[1])) == ["wheat", "login", "barley"]
    client.delete(f"/api/history/{first[0]['id']}")
    collect_garbage()
    assert project.sql("SELECT 1 FROM thresher_captures WHERE url LIKE '%oats'") == []


def test_a_copy_stays_when_another_url_finds_that_it_redirects(site, serve):
    site["/barley"], site["/login"] = article("barley", "barley"), article("login", "login")
    site["/short"] = redirect("/barley")
    client = serve(site).admin
    [one] = save(client, f"{site.url}/barley")
    site["/barley"] = redirect("/login")
    assert texts_of(client, *save(client, f"{site.url}/short")) == ["login"]
    assert (texts_of(client, one), search(client, "barley")) == (["barley"], ["/barley"])


def test_a_url_is_fetched_again_after_the_clock_goes_back(project, site, serve):
    site["/"] = article("Barley", "barley")
    client = serve(site).admin
    save(client, site.url)
    wait_for_the_runs(project)
    set_clock(-86_400)
    site["/"] = article("Spelt", "spelt")
    assert texts_of(client, *save(client, site.url)) == ["spelt", "barley"]
