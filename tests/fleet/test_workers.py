import json
import os
import threading
import time
from contextlib import suppress

import psutil
import pytest

import thresher
from thresher.api import scheduling, workers

from support.fleet import last_run
from support.project import counts, wait_until
from support.site import Reply, links, product, redirect

PARSED = {"page": {"parser": "read:rows", "record": {"key": "n", "fields": {"n": {}}}}}
FILES = {
    "listing": {
        "follow": "link",
        "record": {"each": "a", "key": "f", "fields": {"f": {"attr": "href", "type": "file"}}},
    }
}


def add_and_delete(path):
    scheduling.add(path)
    path.unlink()


def test_a_worker_needs_no_files(project, site, each_back_end, fleet):
    site.stock(0)
    site["/p/a"], site["/p/b"] = product("A"), product("B")
    (project.folder / "skus.csv").write_text("sku\na\nb\n")
    base = project.source(site, "base", inputs={"in": "skus.csv"}, start=site.url + "/p/{in.sku}")
    (project.folder / "shop.yaml").write_text("extends: base.yaml")
    add_and_delete(project.folder / "shop.yaml")
    (project.folder / "skus.csv").unlink()
    base.unlink()
    shared = {"THRESHER_HOME": str(project.home)} if each_back_end == "embedded" else {}
    worker = fleet.start(**shared)
    first, second = fleet.run(), fleet.run()
    assert (first.status, counts(first.records)) == ("ok", {"created": 2})
    assert counts(second.pages) == {"not_modified": 2}
    assert counts(thresher.replay("shop").records) == {"unchanged": 2}
    worker.stop()
    assert "shop: run 1 ended ok, published" in worker.log
    assert project.sql("SELECT DISTINCT state FROM thresher_segments") == [("closed",)]
    for table in ("nodes", "assignments"):
        assert project.sql(f"SELECT * FROM thresher_{table}") == []


def test_stored_code_runs_only_where_it_is_allowed(project, site, on_postgres, fleet):
    site["/"] = "7"
    mark = project.folder / "ran"
    code = f"open({str(mark)!r}, 'w')\ndef rows(page):\n    return {{'n': page.text}}\n"
    (project.folder / "read.py").write_text(code)
    assert "--allow-parsers" in project.cli("add", project.source(site, pages=PARSED)).stderr
    (project.folder / "read.py").unlink()
    wary = fleet.start()
    thresher.enqueue("shop")
    wary.wait_for("start a worker with --allow-parsers")
    assert (mark.exists(), site.seen, last_run("shop")) == (False, [], None)
    wait_until(lambda: "--allow-parsers" in str(thresher.status("shop")["error"]), pause=0.2)
    wary.stop()
    assert project.cli("scheduler", "--once") and not mark.exists()
    fleet.start("--allow-parsers")
    assert fleet.wait_for_the_end().status == "ok"
    assert list(thresher.records("shop")) == [{"n": "7"}]
    assert wary.log.count("--allow-parsers") == 1


def test_a_source_whose_page_has_hung_a_process_gets_one_of_its_own(project, site, fleet):
    site["/"] = links(*["/"] * 100_000)
    scheduling.add(project.source(site, limits={"extract_time": "1ms"}))
    worker = fleet.start(THRESHER_HOME=str(project.home), THRESHER_WORKERS="1")
    assert fleet.run().pages.failed == 1
    assert "ran out of time" in worker.log

    def worker_processes():
        """The fork server's children, but for those that come and go in groups of their own."""
        with suppress(psutil.Error, ProcessLookupError):
            [server] = psutil.Process(worker.process.pid).children()
            return sum(os.getpgid(one.pid) == worker.process.pid for one in server.children())

    wait_until(lambda: worker_processes() == 2)


def test_an_edited_file_replaces_an_added_source_only_when_asked(project, site, on_postgres, fleet):
    site.stock(3)
    scheduling.add(project.source(site))
    fleet.start().stop()
    edited = project.source(site, deny="/p/3")
    assert "differs from the source that was added" in project.cli("run", edited).stderr
    assert len(project.prices()) == 2
    assert "its file is edited" in project.cli("scheduler", "--once").stderr
    fleet.start()
    fleet.run()
    assert len(project.prices()) == 3
    before = last_run("shop").run
    assert "replaces it" in project.cli("enqueue", edited).stderr
    fleet.wait_for_the_end(after=before)
    assert len(project.prices()) == 2


def test_an_upgrade_does_not_make_an_added_file_seem_edited(project, site, on_postgres):
    site.stock(1)
    with pytest.MonkeyPatch.context() as older:
        older.setattr("thresher.source.digests._EXTRACTION_RULES", "0")
        scheduling.add(source := project.source(site))
    assert "differs" not in project.cli("run", source).stderr


def test_each_kind_of_job_goes_to_its_own_machine(project, site, on_postgres, on_s3, fleet):
    site["/"] = links("/a.txt", "/moved")
    site["/a.txt"], site["/b.txt"] = (
        Reply(one, headers={"Content-Type": "text/plain"}) for one in "ab"
    )
    site["/moved"] = redirect("/b.txt")
    add_and_delete(project.source(site, pages=FILES))
    fleet.start("--kinds", "crawl")
    thresher.enqueue("shop")
    wait_until(lambda: project.sql("SELECT 1 FROM thresher_jobs WHERE kind = 'download'"))
    fleet.start("--kinds", "scrape")
    assert site.paths == ["/"]
    fleet.start("--kinds", "download")
    assert fleet.wait_for_the_end().status == "ok"
    assert thresher.export_files("shop", "out") == 2
    assert sorted(path.read_text() for path in (project.folder / "out").iterdir()) == ["a", "b"]


def test_a_worker_schedules_when_no_scheduler_does(project, site, on_postgres, fleet):
    site.stock(1)
    add_and_delete(project.source(site, schedule="1h"))
    fleet.start(count=2)
    assert fleet.wait_for_the_end().trigger == "schedule"
    assert site.paths == ["/", "/p/1"]


def test_a_scheduler_leaves_runs_to_workers(project, site, on_postgres, fleet):
    site.stock(1)
    scheduling.add(project.source(site, schedule="1h"))
    assert project.cli("scheduler", "--once", "--no-runs") and site.seen == []
    schedulers = [project.start("scheduler", "--no-runs", "--metrics", "off") for _ in range(2)]
    worker = fleet.start()
    assert fleet.wait_for_the_end().status == "ok"
    worker.wait_for("run 1 ended ok")
    assert site.paths == ["/", "/p/1"] and all(one.poll() is None for one in schedulers)


def test_runs_take_turns_when_there_is_no_room_for_all(project, new_site, on_postgres, fleet):
    slow, quick = new_site(), new_site()
    slow.stock(500)
    quick.stock(2)
    scheduling.add(project.source(slow, "slow", {"rate": "2/s"}), project.source(quick, "quick"))
    fleet.start("--concurrency", "1")
    thresher.enqueue("slow")
    wait_until(lambda: slow.requests)
    assert fleet.run("quick").status == "ok"
    sent = len(slow.requests)
    wait_until(lambda: len(slow.requests) > sent)
    assert len(set(slow.paths)) == len(slow.paths)

    with pytest.raises(thresher.AlreadyRunning, match="thresher cancel slow"):
        thresher.run("slow")
    assert "Stopped run 1" in project.cli("cancel", "slow").stderr
    wait_until(lambda: not project.sql("SELECT 1 FROM thresher_assignments"))
    assert last_run("slow").status == "aborted"
    assert project.sql("SELECT 1 FROM thresher_tasks") == []


def test_two_sources_on_three_workers_keep_one_pace(project, site, on_postgres, fleet):
    site.stock(12)
    for name in ("one", "other"):
        scheduling.add(project.source(site, name, {"rate": "10/s", "concurrency": 1}))
    fleet.start(count=3)
    for name in ("one", "other"):
        thresher.enqueue(name)
    assert [fleet.wait_for_the_end(name).records.created for name in ("one", "other")] == [12, 12]
    times = [one.at for one in site.seen]
    # Five gaps span at least four intervals, however late the server is to note a request.
    assert min(b - a for a, b in zip(times, times[5:], strict=False)) > 0.39


def test_sigterm_lets_requests_end_and_gives_up_on_one_that_hangs(
    project, site, on_postgres, on_s3, fleet
):
    site.stock(2)
    release, mended = threading.Event(), threading.Event()
    site["/p/1"] = lambda _: release.wait() and product("S1")
    site["/p/2"] = lambda _: mended.wait(100) and product("S2")
    add_and_delete(project.source(site, fetch={"timeout": "5m"}))
    worker = fleet.start("--drain", "6s")
    thresher.enqueue("shop")
    wait_until(lambda: len(site.paths) == 3)
    worker.process.terminate()
    worker.wait_for("draining")
    time.sleep(0.3)
    release.set()
    assert worker.process.wait(60) == 0
    assert not list(worker.home.glob("spool/*/*.warc"))
    mended.set()
    fleet.start()
    assert fleet.wait_for_the_end().records.created == 2
    assert sorted(site.paths) == ["/", "/p/1", "/p/2", "/p/2"]


def test_a_page_that_kills_its_process_costs_no_other(project, site, on_postgres, fleet):
    site["/"], site["/bad"] = "good", "bad"
    code = "import os\ndef rows(page):\n    if page.text == 'bad':\n        os._exit(3)\n"
    (project.folder / "read.py").write_text(code + "    return {'n': page.text}\n")
    scheduling.add(project.source(site, pages=PARSED, start=[site.url, f"{site.url}/bad"]))
    fleet.start("--allow-parsers")
    assert fleet.run().status == "partial"
    assert list(thresher.records("shop")) == [{"n": "good"}]
    assert "crashed" in project.dead()[0]["reason"]


def test_a_login_serves_machines_that_share_no_key(project, new_site, on_postgres, fleet):
    sites = [new_site() for _ in range(2)]
    for number, site in enumerate(sites):
        site["/token"] = Reply(json.dumps({"access_token": "open-sesame"}))
        site["/p/1"] = lambda seen, n=number: product(n) if seen.headers["Authorization"] else 401
        site["/p/2"] = 404
    sites[1]["/robots.txt"] = Reply("User-agent: *\nCrawl-delay: 2")
    oauth2 = {"url": f"{sites[0].url}/token", "client_id": "id", "client_secret": "${SECRET}"}
    start = [f"{site.url}/p/1" for site in sites]
    scheduling.add(project.source(sites[0], oauth2=oauth2, start=start))
    first = fleet.start("--drain", "3s", SECRET="hush-hush-hush")
    thresher.enqueue("shop")
    wait_until(lambda: "/p/1" in sites[0].paths)
    first.stop()
    fleet.start(SECRET="hush-hush-hush")
    assert fleet.wait_for_the_end().records.created == 2


def test_a_worker_refuses_what_a_newer_release_wrote(project, site, on_postgres, fleet):
    site.stock(200)
    scheduling.add(project.source(site, fetch={"rate": "5/s"}))
    worker = fleet.start()
    thresher.enqueue("shop")
    wait_until(lambda: len(site.paths) > 1)
    project.sql("UPDATE thresher_schema SET version_num = '9999'")
    assert worker.process.wait(60) == 1
    assert "newer thresher" in worker.log.splitlines()[-1]
    assert "newer thresher" in project.cli("worker", "--metrics", "off", code=1).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kinds": "crawl,parse"}, "--kinds takes"),
        ({"kinds": " ,"}, "--kinds takes"),
        ({"drain": "soon"}, "--drain"),
        ({"concurrency": 0}, "--concurrency"),
    ],
)
def test_wrong_options_are_named(project, options, words):
    with pytest.raises(thresher.UsageError, match=words):
        workers.worker(**options)
