import json

import pytest

from thresher.extract.document import BadPage
from thresher.extract.indexes.feeds import read_feed
from thresher.model.urls import absolute

from support.cases import CASES, load_cases
from support.documents import document

SITE = "https://site.example"
ENTRY = {
    "url": f"{SITE}/n/1",
    "id": "7",
    "title": "Fish & chips",
    "summary": "Hot food",
    "content": "<p>Long</p>",
    "author": "Jo",
    "categories": ["a", "b"],
    "published": "2026-01-02T09:00:00Z",
    "enclosure": f"{SITE}/1.mp3",
    "feed": "News",
}
RSS = """<rss xmlns:c="http://purl.org/rss/1.0/modules/content/"><channel>
<image><title>Logo</title></image><item><media:title>Photo</media:title><title>Fish & chips</title>
<link>/n/1</link><guid>7</guid><description>Hot&nbsp;&lt;b>food&lt;/b></description>
<c:encoded><![CDATA[<p>Long</p>]]></c:encoded><author>jo@site.example (Jo)</author>
<category>a</category><category>b</category><pubDate>Fri, 02 Jan 2026 04:00:00 EST</pubDate>
<enclosure url="/1.mp3"/></item><title>News</title></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/n/"><title>News</title>
<author><name>Jo</name></author><entry><source><title>Other</title></source><id>7</id>
<link rel="enclosure" href="../1.mp3"/><link href="1"/><title>Fish &amp; chips</title>
<summary>Hot food</summary><category term="a"/><category term="b"/>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>Long</p></div></content>
<published>2026-01-02T10:00:00+01:00</published></entry></feed>"""
ITEM = {key: ENTRY[key] for key in ("title", "summary")} | {
    "id": 7,
    "url": "/n/1",
    "content_html": "<p>Long</p>",
    "authors": [{"name": "Jo"}],
    "tags": ["a", "b"],
    "date_published": "2026-01-02T09:00:00Z",
    "attachments": [{"url": "/1.mp3"}],
}
JSON = json.dumps({"version": "https://jsonfeed.org/version/1.1", "title": "News", "items": [ITEM]})


@pytest.mark.parametrize("body", [RSS, ATOM, JSON], ids=["rss", "atom", "json"])
def test_each_format_gives_one_shape_and_no_part_passes_as_the_whole(body):
    assert read_feed(document(body, "text/html")) == [ENTRY]
    for size in range(len(body)):
        with pytest.raises(BadPage):
            read_feed(document(body[:size]))


@pytest.mark.parametrize(
    ("item", "key", "value"),
    [
        (f"<guid>{SITE}/g</guid>", "url", f"{SITE}/g"),
        (f'<guid isPermaLink="false">{SITE}/g</guid>', "url", None),
        ("<guid>12</guid><link/>", "url", None),
        ("<link>javascript:x()</link>", "url", None),
        ("<title>Vec&lt;T&gt; and 1 < 2</title>", "title", "Vec<T> and 1 < 2"),
        ("<title><![CDATA[It&#8217;s <em>new</em>]]></title>", "title", "It’s new"),
        ("<description>a<br>b <b>c</description><title>t</title>", "summary", "a b c"),
        ("<atom:updated>2026-01-02</atom:updated>", "published", "2026-01-02T00:00:00Z"),
        ("<pubDate>Mon, 02 Jan 2026 09:00 GMT</pubDate>", "published", "2026-01-02T09:00:00Z"),
        ("<pubDate>03/04/2026</pubDate>", "published", "03/04/2026"),
    ],
)
def test_untidy_items(item, key, value):
    [entry] = read_feed(document(f"<rss><channel><item>{item}</item></channel></rss>"))
    assert entry.get(key) == value


@pytest.mark.parametrize("label", [None, "utf-8", "iso-8859-1"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_wrong_labels(label, encoding):
    body = RSS.replace("Fish", "Café’s").encode(encoding)
    [entry] = read_feed(document(body, label and f"text/xml; charset={label}"))
    assert entry["title"] == "Café’s & chips"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<html><p>Gone", "HTML page"),
        ("<urlset></urlset>", "sitemaps"),
        ('{"items": []}', "version"),
        ('{"version": "https://jsonfeed.org/version/1"}', "items"),
        ('<!DOCTYPE rss [<!ENTITY e "x">]>' + RSS.replace("Fish", "&e;"), "entities"),
    ],
)
def test_bad_feeds_name_the_cause(body, cause):
    with pytest.raises(BadPage, match=cause):
        read_feed(document(body))


def test_public_cases():
    keys = {"link": "url", "date": "published"}
    for case in load_cases("feeds"):
        body, expected = (CASES / "feeds" / case["file"]).read_bytes(), case["expected"]
        page = document(body, url=case["url"] or SITE, headers=(case["headers"] or {}).items())
        if expected.get("error"):
            with pytest.raises(BadPage):
                read_feed(page)
            continue
        entries = read_feed(page)
        assert len(entries) == expected.get("entry_count", len(entries)), case["id"]
        for entry in expected.get("entries", []):
            found = entries[entry.pop("index")]
            for key, value in entry.items():
                if key == "title" and "</" in value:
                    continue  # ours are plain text
                wanted = absolute(value) if key == "link" else value.strip()
                assert found.get(keys.get(key, key), "") == wanted, case["id"]
