import thresher

from support.pdfs import pdf
from support.project import json_lines
from support.site import Reply, links, redirect

ARTICLE = """<html><title>Rye</title><meta property=og:type content=article>
<script type=application/ld+json>{"@type": "Article", "name": "Rye"}</script>
<nav>Menu</nav><main><h1>On rye</h1><p itemscope><span itemprop=name>It grows.</span></main>"""


def pages(site, **options):
    return {row["url"].removeprefix(site.url): row for row in thresher.records("shop", **options)}


def test_a_source_with_no_record_exports_its_pages(project, site):
    site["/"] = links("/rye", "/gone", "/failing", "/moved", "/a.pdf", "/scan.pdf", "/secret", "/i")
    site["/rye"], site["/failing"], site["/moved"] = ARTICLE, 500, redirect("/rye", 301)
    site["/a.pdf"], site["/scan.pdf"] = Reply(pdf("Words", title="A")), Reply(pdf(""))
    site["/secret"] = "<meta name=robots content=noarchive><p>Secret"
    site["/i"] = Reply(b"\x89PNG\r\n\x1a\n", headers={"Content-Type": "image/png"})
    source = project.source(site, pages={"any": {"follow": "a"}})
    assert thresher.run(source).published
    site.seen.clear()
    rows = pages(site)
    rye = rows["/rye"]
    assert (rye["status"], rye["title"], rye["error"]) == (200, "Rye", None)
    assert rye["text"].split("\n")[-1] == "It grows." and "Menu" not in rye["text"]
    assert "# On rye" in rye["markdown"]
    assert rye["opengraph"] == {"og:type": "article"}
    assert rye["jsonld"] == [{"@type": "Article", "name": "Rye"}] and rye["microdata"]
    assert [rows[path]["status"] for path in ("/gone", "/moved")] == [404, 301]
    assert (rows["/a.pdf"]["title"], rows["/a.pdf"]["text"]) == ("A", "Words")
    causes = {"/failing": "500", "/scan.pdf": "scan", "/secret": "noarchive", "/i": "no text"}
    for path, cause in causes.items():
        assert cause in rows[path]["error"] and rows[path]["text"] is None
    assert len(json_lines(project.cli("export", source).stdout)) == len(rows) == 9
    for ending in ("csv", "parquet", "xlsx"):
        assert thresher.export(source, f"pages.{ending}", table="pages") == 9
    assert site.seen == []


def test_it_stands_beside_other_tables_and_follows_the_site(project, site):
    site.stock(3)
    source = project.source(site)
    thresher.run(source)
    site.stock(2)
    thresher.run(source)
    thresher.run(source, limit=1)
    assert pages(site, table="pages").keys() == {"/", "/p/1", "/p/2"}
    thresher.replay(source)
    assert pages(site, table="pages").keys() == {"/", "/p/1", "/p/2"}
