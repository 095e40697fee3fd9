import pytest

from support import chromium


@pytest.mark.services
def test_the_demo_renders_the_market_and_replays_it_with_no_browser(project, monkeypatch):
    chromium.require()
    market = project.json("demo")[-1]
    assert (market["source"], market["status"], market["tables"]) == ("market", "ok", {"lots": 18})
    monkeypatch.setenv("THRESHER_BROWSER", "no-such-browser")
    assert project.json("replay", "market")[0]["records"]["unchanged"] == 18
