import gzip
import tracemalloc

import pytest

from thresher.extract.document import BadPage
from thresher.extract.indexes.sitemaps import PartialSitemap, read_sitemap, sitemaps_in_robots
from thresher.model import limits

from support.cases import CASES, load_cases
from support.documents import document

SITE = "https://site.example"
NS = "http://www.sitemaps.org/schemas/sitemap/0.9"
URLS = "<url><loc>/1</loc><lastmod>2026-01-02</lastmod></url><url><loc>/2</loc></url>"
WHOLE = f'<?xml version="1.0"?><urlset xmlns="{NS}">{URLS}</urlset>'


def paths(sitemap):
    return [entry["url"].removeprefix(SITE) for entry in sitemap.entries]


@pytest.mark.parametrize(
    "body",
    [
        WHOLE,
        "\ufeff\n\n" + WHOLE,
        "<!-- <url> -->" + WHOLE + "<script>x</script>",
        WHOLE.encode("utf-16"),
        gzip.compress(WHOLE.encode()),
        gzip.compress(gzip.compress(WHOLE.encode())),
        WHOLE.replace("</url>", ""),
        WHOLE.replace("</url><url>", "</url></urlset><urlset><url>"),
        WHOLE.replace("/2<", "<![CDATA[ /2 ]]><"),
        WHOLE.replace("</loc>", "</loc><i:image><i:loc>/x.png</i:loc></i:image><v:loc>/v</v:loc>"),
        f'<s:urlset xmlns:s="{NS}">'
        + URLS.replace("<", "<s:").replace("<s:/", "</s:")
        + "</s:urlset>",
        "<feed><entry><link href='/1'/><updated>2026-01-02</updated></entry>"
        "<entry><link href='/2'/></entry></feed>",
    ],
)
def test_spellings_of_one_sitemap(body):
    entries = [{"url": f"{SITE}/1", "lastmod": "2026-01-02"}, {"url": f"{SITE}/2"}]
    assert read_sitemap(document(body, "text/html", f"{SITE}/s.xml.gz")) == (False, entries)


def test_ampersands_and_an_index():
    body = "<sitemapindex><sitemap><loc>/?a=1&copy=2&amp;b=&#51;</loc></sitemap></sitemapindex>"
    assert read_sitemap(document(body)) == (True, [{"url": f"{SITE}/?a=1&copy=2&b=3"}])
    assert read_sitemap(document("<urlset/>")) == (False, [])


def test_no_part_passes_as_the_whole_or_gives_half_a_url():
    parts = []
    for body in (WHOLE.encode(), gzip.compress(WHOLE.encode())):
        for size in range(len(body)):
            with pytest.raises(BadPage) as caught:
                read_sitemap(document(body[:size]))
            if isinstance(caught.value, PartialSitemap):
                parts.append(paths(caught.value.partial))
                assert parts[-1] in ([], ["/1"], ["/1", "/2"])
    assert ["/1"] in parts


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "empty"),
        ("<!doctype html><html><p>Not found", "HTML page"),
        ("<Error><Code>AccessDenied</Code></Error>", "<error>"),
        (f"{SITE}/1\nFatal error in line 3", "not a URL"),
        ("<urlset><url><link>/1</link></url></urlset>", "no entry"),
        ('<!DOCTYPE u [<!ENTITY e "x">]><urlset><url><loc>/&e;</loc></url></urlset>', "entities"),
        ("<urlset>" + "<a>" * 1000, "too deeply"),
        (gzip.compress(b" " * 20_000), "inflates to more"),
    ],
)
def test_bad_sitemaps_name_the_cause(body, cause, monkeypatch):
    monkeypatch.setattr(limits, "SITEMAP_BYTES", 10_000)
    with pytest.raises(BadPage, match=cause):
        read_sitemap(document(body))


def test_memory_goes_to_the_entries_alone():
    extras = "<x:link rel='alternate' href='/de'/>" * 5
    page = document("<urlset>" + f"<url><loc>/p</loc>{extras}</url>\n" * 2000 + "</urlset>")
    tracemalloc.start()
    try:
        assert len(read_sitemap(page).entries) == 2000
        assert tracemalloc.get_traced_memory()[1] < 2000 * 500
    finally:
        tracemalloc.stop()


def test_robots():
    body = f"\ufeffSITEMAP : /1 # main\r# Sitemap: /no\nSitemap: \nSitemap:{SITE}/2\nsitemap: /1"
    assert sitemaps_in_robots(document(body)) == [f"{SITE}/1", f"{SITE}/2"]


def test_public_cases():
    for case in load_cases("sitemaps"):
        body = (CASES / "sitemaps" / case["file"]).read_bytes()
        try:
            found = read_sitemap(document(body, case["content_type"], case["url"]))
            assert "truncated" not in case["id"]
        except PartialSitemap as error:
            assert "truncated" in case["id"]
            found = error.partial
        except BadPage:
            assert case["expected"] == {"error": True}, case["id"]
            continue
        urls = [entry["url"] for entry in found.entries]
        assert {"is_index": found.is_index, "urls": urls} == case["expected"], case["id"]
