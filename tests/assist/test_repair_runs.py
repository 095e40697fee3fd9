"""From a held run to a published one, with real runs."""

import json
import threading

import pytest

import thresher
from thresher.api import alert_advice, repairs
from thresher.api.webhooks import add_webhook, deliver_webhooks
from thresher.home import Home
from thresher.store import sources

from support.redesigned import NUMBERS, PRICES, SOURCE, publish, stock


@pytest.fixture
def published(project, site):
    """Ask for any other back end first."""
    return publish(project, site, SOURCE.replace("\n", "\r\n"))


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(alert_advice, "WAIT_SECONDS", 100)


def test_the_commands_lead_from_a_held_run_to_a_published_one(project, site, published):
    assert "nothing to repair from" in project.cli("repair", "shop", code=1).stderr
    before = published.read_bytes()
    stock(site, price="cost", prices=PRICES)
    assert "thresher repair shop" in project.cli("run", "shop", code=1).stderr
    asked = len(site.seen)
    shown = project.cli("repair", "shop")
    assert "price: agrees on " in shown.stderr
    assert shown.stdout.startswith("--- shop.yaml\n")
    assert "+      fields: {sku: h1, price: {css: .cost," in shown.stdout
    assert published.read_bytes() == before
    [found] = project.json("repair", "shop", "--write")
    assert (found["written"], found["needs_run"]) == (True, False)
    assert published.read_bytes() == before.replace(b".price", b".cost")
    assert thresher.replay("shop").published
    assert project.prices() == PRICES
    assert len(site.seen) == asked


def test_a_broken_link_is_repaired_together_with_what_lay_behind_it(
    each_back_end, project, site, published
):
    stock(site, link="tile", price="cost", prices=PRICES)
    assert thresher.run("shop").held
    found = thresher.repair("shop", write=True)
    assert [one.set for one in found.changes] == [{"css": ".cost"}, {"css": "a.tile"}]
    assert not found.needs_run
    assert thresher.replay("shop").status == "ok"
    assert project.prices() == PRICES


def test_a_broken_link_needs_a_run_where_it_hid_a_new_page(each_back_end, project, site, published):
    stock(site, link="tile")
    site["/"] = "".join(f'<a class="tile" href="/p/{n}">S{n}</a>' for n in (*NUMBERS, 25))
    site["/p/25"] = '<h1>S25</h1><p class="price">25.50</p>'
    assert thresher.run("shop").published
    assert thresher.repair("shop", write=True).needs_run
    assert thresher.run("shop").status == "ok"
    assert len(project.prices()) == 25


def test_a_field_that_is_gone_leaves_the_file_alone(project, site, published):
    before = published.read_bytes()
    site.pages |= {f"/p/{n}": f"<h1>S{n}</h1>" for n in NUMBERS}
    thresher.run("shop")
    shown = project.cli("repair", "shop", "--write", code=1)
    assert "price: not mended" in shown.stderr
    assert (shown.stdout, published.read_bytes()) == ("", before)


def test_the_alerts_carry_the_proposal_and_its_digest_accepts_it(
    project, site, new_site, published, patient
):
    hooks = {form: new_site() for form in ("json", "slack")}
    for form, hook in hooks.items():
        hook["*"] = 204
        add_webhook(form, hook.url, format=form, events="run.held")
    stock(site, price="cost", prices=PRICES)
    summary = thresher.run("shop")
    [event], [message] = ([json.loads(one.body) for one in hook.seen] for hook in hooks.values())
    assert (
        event["data"]["repair"]
        == summary.repair
        == repairs.proposal_for(Home.find(), summary.run).to_dict()
    )
    assert "Repair of price: agrees on " in message["text"]
    assert "`thresher repair shop --write`" in message["text"]
    assert "written-out-secret" not in str(project.sql("SELECT summary FROM thresher_runs"))

    before = published.read_bytes()
    with pytest.raises(thresher.UsageError, match="not the present proposal"):
        repairs.accept(summary.run, "0" * 32)
    published.write_bytes(before + b"# an edit\r\n")
    with pytest.raises(thresher.UsageError, match="has been edited since"):
        repairs.accept(summary.run, summary.repair["digest"])
    published.write_bytes(before)
    assert repairs.accept(summary.run, summary.repair["digest"]).written
    assert published.read_bytes() == before.replace(b".price", b".cost")
    with Home.find().open() as database, database.read() as conn:
        assert ".cost" in sources.revision(conn, sources.find(conn, "shop").revision)[0]
    with pytest.raises(thresher.UsageError, match="not the present proposal"):
        repairs.accept(summary.run, summary.repair["digest"])
    assert thresher.replay("shop").published
    assert repairs.proposal_for(Home.find(), summary.run) is None


def test_a_source_with_no_file_is_mended_in_the_database(project, site, published):
    stock(site, price="cost", prices=PRICES)
    run = thresher.run("shop").run
    published.unlink()
    repairs.accept(run, repairs.proposal_for(Home.find(), run).digest)
    assert thresher.replay("shop").published
    assert project.prices() == PRICES


def test_a_search_that_runs_out_of_time_leaves_the_alert_as_it_is(
    project, site, new_site, published, monkeypatch
):
    hook = new_site()
    hook["*"] = 503
    add_webhook("app", hook.url, events="run.held")
    monkeypatch.setattr(alert_advice, "WAIT_SECONDS", 0)
    stock(site, price="cost", prices=PRICES)
    summary = thresher.run("shop")
    assert (summary.held, summary.repair) == (True, None)
    data = json.loads(hook.seen[0].body)["data"]
    assert (data["checks"][0]["field"], data["repair"]) == ("price", None)
    for thread in [one for one in threading.enumerate() if one.name == "repair"]:
        thread.join()

    # As under a scheduler, the delivery works it out where the run has not.
    monkeypatch.setattr(alert_advice, "WAIT_SECONDS", 100)
    hook["*"] = 204
    assert deliver_webhooks() == []
    assert ".cost" in json.loads(hook.seen[-1].body)["data"]["repair"]["diff"]


def test_the_demo_shows_the_whole_loop_and_leaves_nothing(project):
    first, held, repair, replay = project.json("demo", "--repair")
    assert (first["published"], held["held"], replay["published"]) == (True, True, True)
    assert [change["name"] for change in repair["changes"]] == ["name", "price"]
    assert (replay["pages"]["fetched"], replay["records"]["updated"]) == (0, 5)
    assert list(project.folder.iterdir()) == []
