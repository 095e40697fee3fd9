import gzip
from pathlib import Path

import pytest

import thresher

from support import chromium
from support.console import Console
from support.dealers import APP, EMAIL, PASSWORD, STOCK, Dealers

pytestmark = pytest.mark.services

EXAMPLE = Path(__file__).parents[2] / "examples/dealer-app/source.yaml"
FAST = "fetch:\n  rate: unlimited\n  backoff: 10ms\n  timeout: 120s\n"
PARTS = {(sku, depot) for depot, skus in STOCK.items() for sku in skus}
PNG = b"\x89PNG"


@pytest.fixture
def dealers(site):
    chromium.require()
    return Dealers(site)


@pytest.fixture
def source(project, site, dealers, monkeypatch):
    monkeypatch.setenv("DEALER_EMAIL", EMAIL)
    monkeypatch.setenv("DEALER_PASSWORD", PASSWORD)
    text = EXAMPLE.read_text().replace("https://dealers.example", site.url)
    (path := project.folder / "source.yaml").write_text(text.replace("fetch:\n", FAST))
    return path


def parts():
    return {(row["sku"], row["depot"]) for row in thresher.records("dealer-app")}


def stored(project):
    files = [file for file in project.home.rglob("*") if file.is_file()]
    return b"".join(
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for file in files
    )


def test_it_signs_in_again_after_a_lapse_and_a_replay_needs_no_browser(
    project, site, dealers, source, monkeypatch
):
    dealers.first_lasts = 9
    assert not thresher.load(source).warnings
    assert (thresher.run(source).status, parts(), dealers.sign_ins) == ("ok", PARTS, 2)
    agents = {seen.headers["User-Agent"] for seen in site.seen if "/parts/" in seen.path}
    assert [agent.partition("/")[0] for agent in agents] == ["thresher"]
    everything = stored(project)
    assert not [one for one in (b"rd=+1234", b"session-number") if one in everything]
    monkeypatch.delenv("DEALER_PASSWORD")
    monkeypatch.setenv("THRESHER_BROWSER", "/no/browser")
    site.seen.clear()
    summary = thresher.replay(source)
    assert (summary.status, summary.records.unchanged, site.seen) == ("ok", len(PARTS), [])


def test_a_wrong_password_is_sent_once_and_is_kept_nowhere(project, dealers, source, monkeypatch):
    monkeypatch.setenv("DEALER_PASSWORD", "hunter2")
    done = project.cli("run", source, code=1)
    [letter] = project.dead("dealer-app")
    assert letter["reason"].startswith("the login failed: after step 4 (press Enter): the page")
    shown = project.cli("dead", "show", letter["id"], "--screenshot", "step.png").stdout
    assert "the page says: ••••••• is not the password" in shown
    assert (project.folder / "step.png").read_bytes().startswith(PNG)
    assert "hunter2" not in done.stdout + done.stderr + shown
    assert (dealers.sign_ins, b"hunter2" in stored(project)) == (1, False)
    monkeypatch.setenv("DEALER_PASSWORD", PASSWORD)
    assert (thresher.run(source).status, parts(), project.dead("dealer-app")) == ("ok", PARTS, [])


def test_a_failed_step_keeps_its_rows_and_its_screenshot(each_back_end, project, site, source):
    thresher.run(source)
    site["/stock"] = APP.replace("<select id=size>", "<div id=size>").replace("</select>", "</div>")
    site["/stock"] = site.pages["/stock"].replace("${size.value}", "s")
    thresher.run(source)
    letter, _ = project.dead("dealer-app")
    assert letter["reason"].startswith("step 4 (select #size): what it matches is no <select>")
    assert parts() == PARTS
    project.cli("gc")
    project.cli("dead", "show", letter["id"], "--screenshot", "step.png")
    picture = (project.folder / "step.png").read_bytes()
    [found] = project.json("dead", "show", letter["id"])
    assert (picture[:4], found["capture"], bool(found["screenshot"])) == (PNG, None, True)
    with Console() as console:
        client = console.client(console.key("reader"))
        detail = client.get(f"/api/dead/{letter['id']}").json()
        address = f"/captures/{detail['screenshot']}/body"
        assert f'<img src="{address}"' in client.get(f"/dead/{letter['id']}").text
        assert client.get(address).content == picture
