"""`serve`, `keys` and `demo --serve`, as processes."""

import signal
import subprocess
import sys
import threading

import pytest
from typer.testing import CliRunner

import thresher
from thresher.api import scheduling
from thresher.cli import app

from support.project import json_lines, wait_until
from support.service import Service
from support.site import product

PARSER = """
def parse(page):
    yield {"sku": page.css(".sku")[0].text, "price": page.css(".price")[0].text}
"""


def keys(*arguments):
    return CliRunner().invoke(app, ["keys", *arguments], catch_exceptions=False).stdout


def test_serve_runs_a_source_from_its_file_and_stops_cleanly(project, site):
    site["/"] = product("S1", "1.00")
    (project.folder / "own.py").write_text(PARSER)
    (project.folder / ".env").write_text("SHOP_TOKEN=t0ken\n")
    start = {"url": f"{site.url}/", "headers": {"X-Token": "${SHOP_TOKEN}"}}
    pages = {
        "all": {"parser": "own:parse", "record": {"key": "sku", "fields": {"sku": {}, "price": {}}}}
    }
    thresher.run(project.source(site, start=start, pages=pages))
    key = keys("create", "ci").removesuffix("\n")

    service = Service(project, "serve")
    link = service.link()
    assert service.url.startswith("http://127.0.0.1:") and link.startswith(service.url)
    assert service.ask("POST", "/login", data={"secret": link}).status_code == 303

    site["/"] = product("S1", "2.00")
    assert service.ask("POST", "/api/sources/shop/run", key, json={}).is_success
    wait_until(lambda: "run 2 ended ok, published" in service.log)
    assert project.prices() == {"S1": "2.00"} and site.requests[-1].headers["X-Token"] == "t0ken"
    assert project.json("run", "shop.yaml")[0]["published"]

    asked = threading.Event()
    site["/"] = lambda request: (asked.set(), site.closed.wait(), None)[-1]
    project.source(site, start=start, pages=pages, schedule="1s")  # the edit is followed
    assert asked.wait(60)
    service.stop()
    assert link.partition("#")[2] not in service.log and key not in service.log
    assert scheduling.schedules()[0]["queued"]


def test_on_postgresql_it_leaves_runs_to_workers(on_postgres, project):
    service = Service(project, "serve")
    assert service.ask("POST", "/login", data={"secret": service.link()}).status_code == 303
    assert service.ask("GET", "/healthz").json()["ok"]
    port = service.url.rpartition(":")[2]
    assert "the port is in use" in project.cli("serve", "--port", port, code=1).stderr
    assert keys("link").startswith(f"{service.url}/login#token=")
    service.stop(signal.SIGINT)
    assert "left to workers" in service.log and "scheduler started" not in service.log

    later = Service(project, "serve")
    wait_until(lambda: "thresher keys link" in later.log)
    assert later.stop() == ""


def test_the_keys_commands(console, project):
    made = json_lines(keys("create", "night", "--read-only", "--json"))[0]
    program, browser = console.client(made.pop("key")), console.browser()
    assert made in json_lines(keys("list", "--json")) and "read-only" in keys("list")
    assert program.get("/api/me").json()["read_only"]
    keys("revoke", "night")
    assert "no key in force" in project.cli("keys", "revoke", "night", code=2).stderr
    assert program.get("/api/me").status_code == 401 and browser.get("/api/me").is_success
    keys("logout")
    assert browser.get("/api/me").status_code == 401 and console.admin.get("/api/me").is_success


@pytest.mark.parametrize(
    ("flag", "remedy"), [("--url", "with no path"), ("--allow-host", "--allow-host takes")]
)
def test_a_bad_flag_is_refused_before_anything_is_stored(project, flag, remedy):
    assert remedy in project.cli("serve", "--port", 0, flag, "a b/c", code=2).stderr
    assert not project.home.exists()


def test_a_missing_extra_is_named(project):
    program = "import sys; sys.modules['fastapi'] = None; from thresher.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "serve"], capture_output=True, text=True)
    assert done.returncode == 2 and 'needs the "console" extra' in done.stderr
    assert not project.home.exists()


@pytest.mark.timeout(400)
def test_the_demo_has_something_to_mend(project):
    service = Service(project, "demo", "--serve")
    assert service.ask("POST", "/login", data={"secret": service.link()}).status_code == 303
    key = keys("create", "ci").strip()
    assert {row["source"] for row in scheduling.schedules()} == {"mill", "outlet"}
    assert project.sql("SELECT count(*) FROM thresher_runs WHERE held IS NOT NULL") == [(1,)]
    assert project.sql("SELECT count(*) FROM thresher_matches") == [(2,)]
    assert any(one["change"] == "updated" for one in thresher.changes("shop"))
    wait_until(
        lambda: "windowsill" in service.ask("GET", "/api/search?q=damp", key).text, pause=0.2
    )

    assert len(project.dead()) == 5
    assert service.ask("POST", "/api/sources/shop/run", key, json={}).is_success
    wait_until(lambda: len(project.dead()) == 3, pause=0.2)
    service.stop()
