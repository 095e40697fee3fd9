from xml.etree import ElementTree

import thresher

from support.library import article, crawl, paths

ODD = ["", '"', "\0", "a\0b", "🌾", "NEAR(a b", "*", "domain:", "domain:[", "x" * 5000, "'; --"]


def test_search_its_counts_and_the_reading_view(project, site, each_database, console):
    markup = "&lt;script&gt;alert(1)&lt;/script&gt;"
    crawl(project, site, {"/a": article("Barley", "Malt."), "/b": article("Oats", "Rolled.")})
    crawl(project, site)
    crawl(project, site, {"/a": article(f"Barley {markup}", f"Threshed {markup} barley.")})
    reader = console.reader
    assert reader.get("/api/search?q=barley").json()["index"]["behind"]
    thresher.search("")

    answer = reader.get("/api/search", params={"q": "threshing"}).json()
    [hit] = answer["results"]
    assert (answer["total"], answer["index"]["behind"], hit["source"]) == (1, False, "notes")
    assert hit["snippet"][slice(*hit["marks"][0])] == "Threshed"
    listed = reader.get("/search", params={"q": "threshing"}).text
    assert f"<mark>Threshed</mark> {markup}" in listed and "<script>alert" not in listed

    pages = [reader.get(f"/api/search?q=miller&limit=1&offset={n}").json() for n in range(3)]
    assert sorted(path for one in pages for path in paths(one["results"])) == ["/a", "/b"]
    recent = reader.get("/api/searches").json()["items"]
    assert [(one["query"], one["results"]) for one in recent[:2]] == [
        ("miller", 2),
        ("threshing", 1),
    ]
    assert console.admin.get("/api/searches").json()["items"] == []
    assert reader.get("/api/stats").json()["top_domains"] == [{"name": "127.0.0.1", "pages": 3}]
    assert "threshing" in reader.get("/search").text

    page = reader.get(f"/api/pages/{hit['page']}").json()
    assert page["text"].startswith("Threshed <script>")
    new, old = (reader.get(f"/captures/{one['capture']}/body").text for one in page["versions"])
    assert "Threshed" in new and "Malt" in old
    view = reader.get(f"/pages/{hit['page']}").text
    assert f'href="/flows/{page["flow"]}"' in view and "<script>alert" not in view
    assert 'href="/search" aria-current' in view
    assert reader.get(f"/pages/{'9' * 18}-{'0' * 32}").status_code == 404

    for query in ODD:
        for path in ("/api/search", "/search"):
            assert console.admin.get(path, params={"q": query}).status_code == 200, query
    assert console.admin.delete("/api/searches").status_code == 204
    assert console.admin.get("/api/searches").json()["items"] == []
    assert reader.get("/api/searches").json()["items"] == recent


def test_a_browser_can_learn_how_to_search(console):
    described = ElementTree.fromstring(console.reader.get("/opensearch.xml").content)
    templates = [one.get("template") for one in described.findall("{*}Url")]
    assert templates[0] == f"{console.url}/search?q={{searchTerms}}"
