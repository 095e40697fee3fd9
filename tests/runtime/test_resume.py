import resource
import signal
import threading
from functools import partial

import psutil
import pytest

import thresher
from thresher.model.errors import DatabaseAway
from thresher.runtime.lifecycle.finish import Preview
from thresher.runtime.local_run import Caller
from thresher.runtime.pool import WorkerProcess

from support.project import SHOP_PAGES, counts, is_over, wait_until
from support.site import links, product

PRODUCTS = 400
ALL = {f"S{number}": "1.00" for number in range(1, PRODUCTS + 1)}


@pytest.fixture
def gate(site):
    """The site answers 200 products, then holds every request until the gate opens."""
    gate = threading.Event()
    site.stock(PRODUCTS)

    def held(page):
        return lambda request: gate.wait(60) and page

    for number in range(201, PRODUCTS + 1):
        site[f"/p/{number}"] = held(site.pages[f"/p/{number}"])
    yield gate
    gate.set()


def run_to_the_gate(project, site, source):
    process = project.start("run", source)
    wait_until(lambda: "/p/201" in site.paths)
    return process, psutil.Process(process.pid).children(recursive=True)


@pytest.mark.parametrize(
    ("how", "code", "workers_too"),
    [
        (signal.SIGINT, 130, True),
        (signal.SIGTERM, 143, True),
        (signal.SIGKILL, -9, True),
        (signal.SIGKILL, -9, False),
    ],
)
def test_the_same_command_carries_on(project, site, gate, each_database, how, code, workers_too):
    source = project.source(site)
    process, workers = run_to_the_gate(project, site, source)
    process.send_signal(how)
    for worker in workers if workers_too else ():
        worker.send_signal(how)
    _, err = process.communicate(timeout=30)
    assert process.returncode == code
    assert "Traceback" not in err
    wait_until(lambda: all(map(is_over, workers)))
    assert project.json("status", "shop")[0]["last_run"]["status"] == "aborted"
    gate.set()
    [summary] = project.json("run", source)
    assert (summary["run"], summary["resumed"], summary["status"]) == (1, True, "ok")
    assert (summary["pages"]["fetched"], project.prices()) == (PRODUCTS + 1, ALL)
    assert len(site.paths) - len(set(site.paths)) <= 64


def test_a_second_run_of_a_running_source_says_so_and_does_no_harm(
    project, site, gate, each_database
):
    source = project.source(site)
    process, _ = run_to_the_gate(project, site, source)
    assert "already running" in project.cli("run", source, code=1).stderr
    assert project.json("status", "shop")[0]["last_run"]["status"] == "running"
    gate.set()
    process.communicate()
    assert (process.returncode, project.prices()) == (0, ALL)
    assert len(site.paths) == PRODUCTS + 1


@pytest.mark.parametrize("victim", ["worker", "fork server"])
def test_a_killed_worker_is_replaced(project, site, gate, victim):
    process, [server, worker] = run_to_the_gate(project, site, project.source(site))
    (worker if victim == "worker" else server).kill()
    wait_until(lambda: is_over(worker))
    gate.set()
    _, err = process.communicate()
    assert (process.returncode, project.prices()) == (0, ALL)
    assert "Another takes its pages" in err


@pytest.fixture
def interrupted(project, site, gate):
    source = project.source(site)
    process, _ = run_to_the_gate(project, site, source)
    process.terminate()
    process.communicate()
    gate.set()
    site.seen.clear()
    return source


def test_after_an_edit_a_new_run_reuses_the_captures(project, site, interrupted):
    record = {"key": "sku", "fields": {"sku": ".sku", "price": {"value": "2"}}}
    pages = SHOP_PAGES | {"product": {"match": "/p/", "record": record}}
    summary = thresher.run(project.source(site, pages=pages))
    assert (summary.run, summary.resumed) == (2, False)
    assert summary.pages.from_archive > 150
    assert "/p/1" not in site.paths
    assert project.prices() == dict.fromkeys(ALL, "2")


def test_staged_rows_can_be_exported_before_any_are_published(each_database, project, interrupted):
    assert "published nothing yet" in project.cli("export", "shop", code=1).stderr
    rows = project.json("export", "shop", "--staged")
    assert 150 < len(rows) <= 200
    assert rows[0] == {"sku": "S1", "price": 1}


def test_fresh_asks_for_every_page_again(project, site, interrupted):
    [summary] = project.json("run", interrupted, "--fresh")
    assert (summary["run"], len(set(site.paths)), project.prices()) == (2, PRODUCTS + 1, ALL)


@pytest.mark.parametrize(("resume", "run"), [(None, 2), (True, 1)])
def test_a_day_old_run_is_resumed_only_on_request(project, interrupted, resume, run):
    project.sql("UPDATE thresher_runs SET started_at = started_at - 90000")
    assert thresher.run(interrupted, resume=resume).run == run


def test_an_interrupted_publication_is_never_seen_and_is_written_again(
    project, site, each_database
):
    def interrupt(database, draft):
        raise KeyboardInterrupt

    site.stock(2)
    source = project.source(site)
    thresher.run(source)
    site["/p/1"], site["/p/2"] = product("S1", "5"), 404
    with pytest.raises(KeyboardInterrupt):
        thresher.run(source, _caller=Caller(preview=Preview(on_draft=interrupt)))
    assert project.prices() == {"S1": "1.00", "S2": "1.00"}
    assert project.sql("SELECT count(*) FROM shop") == [(2,)]
    site.seen.clear()
    assert counts(thresher.run(source).records) == {"updated": 1, "removed": 1}
    assert (site.paths, project.prices()) == ([], {"S1": "5"})


@pytest.mark.parametrize("fault", ["os.abort()", "os._exit(0)", "time.sleep(600)"])
def test_a_page_that_hangs_or_crashes_the_parser_is_one_dead_letter(project, site, fault):
    site.stock(5)
    code = (
        f"import os, time\ndef parse(page):\n    if page.url.endswith('3'): {fault}\n    yield {{}}"
    )
    (project.folder / "fragile.py").write_text(code)
    pages = SHOP_PAGES | {"product": SHOP_PAGES["product"] | {"parser": "fragile:parse"}}
    project.cli("run", project.source(site, pages=pages, limits={"extract_time": "2s"}))
    [letter] = project.dead()
    assert (letter["stage"], letter["url"]) == ("parse", f"{site.url}/p/3")
    assert sorted(project.prices()) == ["S1", "S2", "S4", "S5"]
    assert "S3" in project.cli("dead", "show", letter["id"], "--body").stdout


def test_a_page_whose_links_take_too_long_to_follow_is_one_dead_letter(project, site):
    """Also where the page is unchanged, and so is not extracted again."""
    site["/"], site["/p/1"] = links("/p/1", "/many"), product("S1")
    site["/many"] = links(*(f"/{n}/{'a' * 99}!" for n in range(2)))
    project.cli("run", project.source(site, deny="!"))
    slow = project.source(site, deny="(?:a|aa)+$", limits={"extract_time": "3s"})
    project.cli("run", slow)
    [letter] = project.dead()
    assert letter["url"] == f"{site.url}/many" and "took over 3 s" in letter["reason"]


def test_a_segment_whose_worker_never_started_does_not_hold_up_the_run(project, site, monkeypatch):
    def lose_the_answer_once(process, assignment):
        patch.undo()
        raise DatabaseAway("the connection was lost")

    site.stock(1)
    with monkeypatch.context() as patch:
        patch.setattr(WorkerProcess, "assign", lose_the_answer_once)
        summary = thresher.run(project.source(site))
        assert WorkerProcess.assign is not lose_the_answer_once
    assert summary.records.created == 1
    assert project.sql("SELECT state FROM thresher_segments") == [("closed",)]


def test_a_disk_that_fills_stops_the_run_by_name_and_loses_nothing(project, site):
    site.stock(60)
    for number in range(1, 61):
        site.pages[f"/p/{number}"] += "x" * 100_000
    source = project.source(site)
    cap = (3_000_000, 3_000_000)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, cap)
    process = project.start("run", source, preexec_fn=limit)
    _, err = process.communicate()
    assert process.returncode == 1
    assert "cannot write the archive" in err
    assert "Traceback" not in err
    assert thresher.run(source).resumed
    assert counts(thresher.replay(source).records) == {"unchanged": 60}


def test_a_run_that_was_overtaken_does_not_publish_its_older_pages(project, site, interrupted):
    site["/p/1"] = product("S1", "9")
    thresher.run(interrupted, url=f"{site.url}/p/1")
    assert not thresher.run(interrupted).resumed
    assert project.prices() == ALL | {"S1": "9"}
