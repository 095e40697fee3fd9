import pytest

import thresher

from support.project import wait_until
from support.providers import Firecrawl, Scrapfly, only_via
from support.site import product

pytestmark = [pytest.mark.usefixtures("one_day"), pytest.mark.timeout(300)]


@pytest.fixture
def scrapfly(project, monkeypatch):
    with Scrapfly().use(monkeypatch) as provider:
        yield provider


def walled(project, site, count, name="shop", provider="scrapfly", **fetch):
    """Its first product is free."""
    site.stock(count + 1)
    for number in range(2, count + 2):
        site[f"/p/{number}"] = only_via(provider, product(f"S{number}"))
    return project.source(site, name, fetch={"levels": ["http", provider]} | fetch)


@pytest.mark.parametrize(
    ("kind", "cost", "spent"), [(Scrapfly, 1, 100), (Scrapfly, 6, 96), (Firecrawl, 1, 100)]
)
def test_four_processes_never_overspend(
    project, new_site, each_database, monkeypatch, kind, cost, spent
):
    monkeypatch.setenv(f"THRESHER_{kind.name.upper()}_DAILY_BUDGET", "100")
    with kind().use(monkeypatch) as provider:
        provider.cost, provider.delay = cost, 0.02
        sites = [new_site() for _ in range(4)]
        sources = [walled(project, s, 40, f"s{n}", kind.name) for n, s in enumerate(sites)]
        for site in sites:  # the race starts once all four are there
            site["/"] = lambda request, page=site.pages["/"]: (
                wait_until(lambda: all(site.requests for site in sites)) or page
            )
        racing = [project.start("run", source) for source in sources]
        logs = [process.communicate(timeout=150)[1] for process in racing]
    assert [process.returncode for process in racing] == [0] * 4, logs
    [shown] = project.json("budget", kind.name)
    assert (provider.billed, shown["spent"], shown["left"]) == (spent, spent, 100 - spent)
    assert sum(share["spent"] for share in shown["sources"]) == spent
    assert len(shown["sources"]) > 1


def test_a_spent_budget_is_logged_once_and_the_free_pages_go_on(project, site, scrapfly):
    source = walled(project, site, 10, credits_per_run=3)
    site["/p/11"] = product("S11")
    assert project.cli("run", source).stderr.count("budget") == 1
    assert (scrapfly.billed, len(project.prices())) == (3, 5)
    assert {letter["reason"] for letter in project.dead()} == {
        "HTTP 403 Forbidden; no credits are left for scrapfly"
    }


def test_a_sources_cap_holds_for_the_day_and_starts_afresh(project, site, scrapfly, each_database):
    source = walled(project, site, 4, credits_per_day=6)
    assert [thresher.run(source).credits for _ in range(4)] == [4, 2, 0, 0]
    project.sql("UPDATE thresher_spending SET day = day - 1")
    assert thresher.run(source).credits == 4  # going without was no failure of those pages
    days = project.json("budget", "scrapfly", "--days", "2")
    assert [(day["spent"], day["limit"]) for day in days] == [(6, None), (4, 400)]


def test_a_budget_of_zero_stops_all_spending(project, site, scrapfly, monkeypatch):
    assert thresher.run(walled(project, site, 1, credits_per_run=0)).records.created == 1
    thresher.run(walled(project, site, 1, credits_per_day=0))
    monkeypatch.setenv("THRESHER_SCRAPFLY_DAILY_BUDGET", "0")
    thresher.run(walled(project, site, 1))
    assert scrapfly.calls == []
    monkeypatch.setenv("THRESHER_SCRAPFLY_DAILY_BUDGET", "lots")
    assert "whole number" in project.cli("run", "shop", code=2).stderr


def test_a_stored_cap_stops_a_run_under_way(project, site, scrapfly):
    source = walled(project, site, 5, concurrency=1)
    page = site.pages["/p/2"]

    def stop(request):
        if "Via" in request.headers:
            project.cli("budget", "scrapfly", "--set", "0")
        return page(request)

    site["/p/2"] = stop
    assert thresher.run(source).credits == scrapfly.billed == 1
    assert project.json("budget", "scrapfly", "--set", "none")[0]["limit"] == 400


def test_calls_lost_in_a_crash_stay_paid_for(project, site, scrapfly, each_database):
    source = walled(project, site, 20, credits_per_run=100)
    scrapfly.cost, scrapfly.delay = 30, 60
    process = project.start("run", source)
    wait_until(lambda: scrapfly.billed == 90)
    project.close()
    assert process.returncode == -9
    scrapfly.delay = 0
    summary = thresher.run(source)
    assert (summary.resumed, summary.credits, scrapfly.billed) == (True, 90, 90)
    assert project.json("budget", "scrapfly")[0]["sources"][0]["unsettled"] == 90


def test_a_dry_run_is_charged_to_the_day_but_to_no_later_run(project, site, scrapfly):
    source = walled(project, site, 2, credits_per_run=2)
    assert thresher.run(source, dry_run=True).credits == 2
    assert thresher.run(source).credits == 2
    assert "shop" in project.cli("budget").stdout
    assert [(row["spent"], row["limit"]) for row in project.json("budget")] == [(0, 200), (4, 400)]
