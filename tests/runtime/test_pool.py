"""The pool and the allocator, as `thresher run` uses them."""

import signal
import threading

import psutil

import thresher
from thresher.runtime.worker_process import explain_failure

from support.project import wait_until
from support.site import links, product

RECORD = {"key": "url", "fields": {"url": {}, "pid": {}}}


def test_a_run_that_is_cpu_bound_gets_more_processes_up_to_the_limit(
    project, new_site, monkeypatch
):
    sites = [new_site() for _ in range(4)]
    for site in sites:
        site["*"] = links(*(f"/{n}" for n in range(12)))
    # It reports that it has used the CPU throughout, however busy the machine is.
    (project.folder / "busy.py").write_text(
        "import os, time\n"
        "def rows(page):\n"
        "    time.process_time = time.monotonic\n"
        "    time.sleep(0.1)\n"
        "    return {'url': page.url, 'pid': str(os.getpid())}\n"
    )
    monkeypatch.setenv("THRESHER_WORKERS", "2")
    pages = {"page": {"parser": "busy:rows", "record": RECORD}}
    start = [f"{site.url}/{n}" for site in sites for n in range(20)]
    assert thresher.run(project.source(sites[0], start=start, pages=pages)).status == "ok"
    assert len({row["pid"] for row in thresher.records("shop")}) == 2
    assert project.sql("SELECT * FROM thresher_assignments") == []
    assert project.sql("SELECT resource, owner FROM thresher_leases") == [("run 1", None)]


def test_a_run_goes_on_when_its_only_assignment_is_lost(project, site):
    site.stock(2)
    released = threading.Event()
    site["/p/2"] = lambda _: released.wait(60) and product("S2")
    run = project.start("run", project.source(site))
    wait_until(lambda: "/p/2" in site.paths)
    project.sql("DELETE FROM thresher_leases WHERE resource LIKE 'assignment %'")
    wait_until(lambda: site.paths.count("/p/2") == 2)
    released.set()
    assert (run.wait(60), len(project.prices())) == (0, 2)


def test_ctrl_c_ends_a_run_whose_fork_server_is_frozen(project, site):
    site.stock(1)
    released = threading.Event()
    site["/p/1"] = lambda _: released.wait(60) and product("S1")
    run = project.start("run", project.source(site), cold=True)
    wait_until(lambda: "/p/1" in site.paths)
    [server] = psutil.Process(run.pid).children()
    server.suspend()
    try:
        run.send_signal(signal.SIGINT)
        assert run.wait(50) == 130
    finally:
        server.kill()
        released.set()


def test_a_long_failure_keeps_its_start_and_its_end(project, site):
    error = RuntimeError("é" * 50_000 + "the end")
    text = explain_failure(error, thresher.load(project.source(site)))
    assert len(text) < 8000
    assert text.startswith("a worker failed") and text.endswith("the end\n")
