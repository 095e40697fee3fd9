import json
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

import thresher

from support.project import counts
from support.site import Reply

EXAMPLE = Path(__file__).parents[2] / "examples" / "news-monitor" / "source.yaml"
WORDS = "the grid wind price council plant said that a new river cable was built for winter".split()  # noqa: SIM905
NAME = "news-monitor"


def story(seed):
    pick = random.Random(seed)
    return [" ".join(pick.choices(WORDS, k=60)).capitalize() + "." for _ in range(3)]


def article(seed, more=""):
    first, *rest = story(seed)
    return (
        "<html><title>News</title><nav><a href=/>Front page</a></nav><article>"
        f"<p>{first}</p><h2>Background</h2><p>{'</p><p>'.join(rest)} {more}</p></article>"
        "<footer>All rights reserved</footer>"
    )


def rss(name, entries):
    date = "<pubDate>Tue, 03 Mar 2026 10:00:00 +0100</pubDate>"
    items = "".join(f"<item><title>{t}</title><link>{u}</link>{date}</item>" for u, t in entries)
    return f"<rss><channel><title>{name}</title>{items}</channel></rss>"


def atom(name, entries):
    date = "<updated>2026-03-03T09:00:00Z</updated>"
    items = "".join(
        f'<entry><title>{t}</title><link href="{u}"/>{date}</entry>' for u, t in entries
    )
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>{name}</title>{items}</feed>'


def json_feed(name, entries):
    date = "2026-03-03T09:00:00Z"
    items = [{"id": u, "url": u, "title": t, "date_published": date} for u, t in entries]
    feed = {"version": "https://jsonfeed.org/version/1.1", "title": name, "items": items}
    return Reply(json.dumps(feed), headers={"Content-Type": "application/feed+json"})


@pytest.fixture
def source(project, site):
    text = EXAMPLE.read_text().replace("https://news.example", site.url)
    path = project.folder / "source.yaml"
    path.write_text(text.replace("rate: 1/s", "rate: unlimited, backoff: 10ms"))
    site["/feeds/world.rss"] = rss("World", [])
    site["/feeds/business.atom"] = atom("Business", [])
    site["/feeds/science.json"] = json_feed("Science", [])
    return path


def articles(site):
    return {row["url"].removeprefix(site.url): row for row in thresher.records(NAME)}


def test_forty_feeds_lead_to_articles(project, site, source):
    more = "".join(f"\n  - {site.url}/feeds/{n}" for n in range(37))
    source.write_text(source.read_text().replace("science.json", "science.json" + more))
    for n in range(37):
        entries = [(f"/a/{n}", f"ENERGY {n}"), (f"/sport/{n}", "Football")]
        site[f"/feeds/{n}"] = (rss, atom, json_feed)[n % 3](f"Feed {n}", entries)
        site[f"/a/{n}"] = article(n)
    site["/feeds/world.rss"] = rss("World", [("/a/0", "ENERGY 0"), ("/ad", "Sponsored: solar")])
    site["/feeds/business.atom"] = 500
    site["/feeds/science.json"] = "<html><body>We have moved"

    summary = thresher.run(source)
    rows = articles(site)
    assert (summary.status, summary.records.created, summary.conflicts) == ("partial", 37, 0)
    assert summary.skipped == {"left out by `entries`": 38}
    assert [path for path in site.paths if path.startswith(("/sport", "/ad"))] == []
    assert site.paths.count("/a/0") == 1
    assert sorted(rows["/a/0"]["feeds"]) == ["Feed 0", "World"]
    for n in range(37):
        row = rows[f"/a/{n}"]
        assert (row["title"], row["same_as"]) == (f"ENERGY {n}", None)
        assert row["published"] == datetime(2026, 3, 3, 9, tzinfo=UTC)
        assert row["text"].splitlines() == [story(n)[0], "Background", *story(n)[1:]]
        assert "## Background" in row["markdown"] and "Front page" not in row["markdown"]
    dead = {one["url"].rpartition("/")[2]: one["reason"] for one in project.dead(NAME)}
    assert dead.keys() == {"business.atom", "science.json"}
    assert "500" in dead["business.atom"] and "not a feed" in dead["science.json"]

    again = thresher.run(source)
    assert counts(again.records) == {"unchanged": 37, "duplicate": 1}
    assert again.skipped == summary.skipped
    site.seen.clear()
    assert counts(thresher.replay(source).records) == counts(again.records)
    assert (articles(site), site.seen) == (rows, [])


def test_a_repeated_story_names_the_first_even_once_that_has_left_its_feed(site, source):
    site["/feeds/world.rss"] = rss("World", [("/m", "Energy"), ("/other", "Energy too")])
    site["/m"], site["/other"] = article(1), article(2)
    assert thresher.run(source).status == "ok"

    site["/feeds/world.rss"] = rss("World", [("/other", "Energy, retitled")])
    site["/feeds/business.atom"] = atom("Business", [("/a", "Solar"), ("/z", "Solar")])
    site["/a"], site["/z"] = article(1, "From our wire service."), article(1)
    site.seen.clear()
    summary = thresher.run(source, due=True)
    rows = articles(site)
    first = f"{site.url}/m"
    marks = {path: row["same_as"] for path, row in rows.items()}
    assert marks == {"/m": None, "/other": None, "/a": first, "/z": first}
    assert (summary.pages.not_due, "/other" in site.paths) == (1, False)
    assert rows["/other"]["title"] == "Energy, retitled"
    thresher.replay(source)
    assert articles(site) == rows


def test_an_article_that_fails_keeps_its_record(project, site, source):
    site["/feeds/world.rss"] = rss("World", [("/a", "Energy"), ("/b", "Energy")])
    site["/a"], site["/b"] = article(1), article(2)
    thresher.run(source)
    rows = articles(site)
    site["/a"], site["/b"] = 500, "<html><body></body></html>"
    assert thresher.run(source).status == "partial"
    assert (articles(site), len(project.dead(NAME))) == (rows, 2)
    site["/a"], site["/b"] = article(1), article(2)
    assert thresher.run(source).status == "ok"
    assert (articles(site), project.dead(NAME)) == (rows, [])


def test_tracking_parameters_do_not_make_an_article_another(site, source):
    for campaign in ("monday", "tuesday"):
        site["/feeds/world.rss"] = rss("World", [(f"/a?utm_source={campaign}", "Energy")])
        site["/a"] = article(1, campaign)
        thresher.run(source)
    [row] = articles(site).values()
    assert row["text"].endswith("tuesday")
