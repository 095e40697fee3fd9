"""A run's proposed repair: shown, accepted, and sent by whatever does the run."""

import json
import subprocess
import sys

import pytest

import thresher
from thresher.api import proposals, repairs
from thresher.api.webhooks import add_webhook
from thresher.home import Home
from thresher.store import sources

from support.catalogue import ended, get
from support.project import wait_until
from support.redesigned import PRICES, SOURCE, publish, stock

# A busy machine must not make the alert go without its proposal.
PATIENTLY = """
from thresher import cli
from thresher.api import alert_advice
alert_advice.WAIT_SECONDS = 100
cli.main()
"""


@pytest.fixture(autouse=True)
def no_proposal_with_the_run(monkeypatch):
    """As after a scheduler's run, where no webhook has asked for one."""
    monkeypatch.setattr("thresher.api.event_delivery.advice", lambda *_, **__: None)


def proposal(console, run):
    path = f"/api/runs/{run}/repair"
    wait_until(lambda: get(console, path)["state"] != "working", 200, 0.1)
    return get(console, path)


def accept(client, run, digest, **more):
    return client.post(f"/api/runs/{run}/repair", json={"digest": digest, **more})


def stored_text(console):
    with console.database.read() as conn:
        return sources.revision(conn, sources.find(conn, "shop").revision)[0]


def test_only_the_proposal_that_was_shown_is_accepted(each_database, project, site, console):
    file = publish(project, site)
    before = file.read_text()
    stock(site, price="cost", prices=PRICES)
    assert thresher.run("shop").held
    asked = len(site.seen)
    assert get(console, "/api/runs/1/repair")["state"] == "none"
    assert accept(console.admin, 2, "0" * 32).status_code == 409
    assert "Looking for a repair" in console.reader.get("/runs/2").text

    repair = proposal(console, 2)["repair"]
    digest = repair["digest"]
    assert "{css: .cost," in repair["diff"] and "agrees on" in repair["changes"][0]["evidence"]
    seen = console.reader.get("/runs/2").text
    assert "{css: .cost," in seen and "agrees on" in seen and "Accept" not in seen
    assert "Accept and replay" in console.admin.get("/runs/2").text
    assert "written-out-secret" not in seen + json.dumps(repair)

    assert accept(console.reader, 2, digest).status_code == 403
    assert accept(console.admin, 2, digest, diff="x").status_code == 422
    assert accept(console.admin, 1, digest).status_code == 409
    assert accept(console.admin, 2, digest[::-1]).status_code == 409
    file.write_text(before + "# an edit\n")
    refused = accept(console.admin, 2, digest)
    assert refused.status_code == 409 and "edited since" in refused.text
    assert ".cost" not in file.read_text() + stored_text(console)

    file.write_text(before)
    started = accept(console.admin, 2, digest)
    assert accept(console.admin, 2, digest).status_code == 409
    errand = ended(console, started)
    assert (errand["kind"], errand["state"], errand["run"]) == ("replay", "done", 3)
    assert file.read_text() == before.replace(".price", ".cost") and ".cost" in stored_text(console)
    assert project.prices() == PRICES and len(site.seen) == asked
    assert get(console, "/api/runs/2/repair")["state"] == "accepted"
    assert "It is published" in console.reader.get("/runs/2").text


def test_a_source_with_no_file_that_lost_its_links_is_run_again(
    on_postgres, project, site, console
):
    publish(project, site, SOURCE.replace("Authorization", "X-Plain")).unlink()
    stock(site, link="tile", prices=PRICES)
    site["/"] = site.pages["/"] + '<a class="tile" href="/p/25">S25</a>'  # in no archive yet
    site["/p/25"] = '<h1>S25</h1><p class="price">25.50</p>'
    assert thresher.run("shop").status == "partial"
    digest = proposal(console, 2)["repair"]["digest"]
    assert "Accept and run" in console.admin.get("/runs/2").text
    errand = ended(console, accept(console.admin, 2, digest))
    assert (errand["kind"], errand["state"]) == ("run", "done")
    assert project.prices() == PRICES | {"S25": "25.50"} and "a.tile" in stored_text(console)


def test_a_field_that_is_gone_has_a_reason_and_no_button(project, site, console):
    publish(project, site)
    site.pages |= {path: text.partition("<p")[0] for path, text in site.pages.items()}
    thresher.run("shop")
    [left] = repairs.proposal_for(Home.find(), 2).unmended
    seen = console.admin.get("/runs/2").text
    assert "Nothing is proposed" in seen and left.reason[:20] in seen and "Accept" not in seen


def test_a_discarded_runs_proposal_is_void(project, site, console):
    publish(project, site)
    stock(site, price="cost")
    thresher.run("shop")
    digest = repairs.proposal_for(Home.find(), 2).digest
    thresher.discard(2)
    assert get(console, "/api/runs/2/repair")["state"] == "none"
    assert accept(console.admin, 2, digest).status_code == 409


def test_a_search_that_takes_too_long_is_killed(project, site, console, monkeypatch):
    publish(project, site)
    stock(site, price="cost")
    thresher.run("shop")
    monkeypatch.setattr(proposals, "KILLED_AFTER", 0)
    assert proposal(console, 2)["state"] == "failed"
    assert "The search was stopped" in console.reader.get("/runs/2").text


@pytest.mark.parametrize("service", ["scheduler", "worker", "serve"])
def test_a_services_run_has_its_proposal_in_the_webhook(project, site, new_site, service):
    thresher.add(publish(project, site))
    (hook := new_site())["*"] = 204
    add_webhook("app", hook.url, events="run.held")
    stock(site, price="cost")
    thresher.enqueue("shop")
    options = ["--port", "0"] if service == "serve" else ["--metrics", "off"]
    command = [sys.executable, "-c", PATIENTLY, service, *options]
    with subprocess.Popen(command, cwd=project.folder) as process:
        try:
            wait_until(lambda: hook.seen or process.poll() is not None, 200)
        finally:
            process.terminate()
    assert ".cost" in json.loads(hook.seen[0].body)["data"]["repair"]["diff"]
