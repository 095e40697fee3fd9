"""Steps under `thresher run`: which pages they make, and lists that go on after them."""

from urllib.parse import parse_qsl

import pytest

import thresher

from support import chromium
from support.site import Reply, links

pytestmark = pytest.mark.services

FETCH = {"levels": ["http", "browser"], "timeout": chromium.PATIENCE}
ROWS = {"each": "li", "key": "sku", "fields": {"sku": "b"}}
FORM = "<form action=/found/><input name=q></form>"
SEARCH = [{"fill": "input", "value": "{term}"}, {"press": "Enter"}]


@pytest.fixture(autouse=True)
def browser(services):
    chromium.require()


def skus(table=None):
    return sorted(row["sku"] for row in thresher.records("shop", table=table))


def results(form):
    """Two pages of one row for any term but "none"."""

    def answer(request):
        asked = dict(parse_qsl(request.path.partition("?")[2]))
        term, page = asked["q"], asked.get("page", "1")
        if term == "none":
            return Reply(f"{form}<p class=none>No results</p>")
        onward = f"<a rel=next href='?q={term}&page=2'>Next</a>" * (page == "1")
        return Reply(f"{form}<ul><li><b>{term}{page}</b></ul>{onward}")

    return answer


@pytest.mark.parametrize("form", ["", FORM], ids=["form on the first page", "form on each"])
def test_a_search_for_each_input_goes_on_to_its_later_pages(project, site, form):
    site["/"], site["/found/"] = FORM, results(form)
    kind = {
        "steps": [*SEARCH, {"wait_for": "li"}],
        "empty_if": ".none",
        "paginate": {"next": "a[rel=next]"},
        "record": ROWS,
    }
    inputs = {"term": ["oats", "none"]}
    path = project.source(site, fetch=FETCH, inputs=inputs, pages={"found": kind})
    assert (thresher.run(path).status, skus()) == ("ok", ["oats1", "oats2"])


def test_kinds_that_share_a_url_do_not_share_its_page(project, site):
    show = "document.querySelector('b').textContent = this.id"
    buttons = "".join(f'<button id={name} onclick="{show}">Go</button>' for name in ("a", "b"))
    site["/"] = f"{buttons}<ul><li><b>plain</b></ul>"
    pages = {name: {"record": ROWS | {"table": name}} for name in ("plain", "a", "b")}
    for name in ("a", "b"):
        pages[name]["steps"] = {"click": f"#{name}"}
    start = [{"url": site.url, "page": name} for name in pages]
    path = project.source(site, fetch=FETCH, start=start, pages=pages)
    for summary in (thresher.run(path), thresher.replay(path)):
        assert summary.status == "ok"
        assert {name: skus(name) for name in pages} == {name: [name] for name in pages}
    agents = sorted(seen.headers["User-Agent"].partition("/")[0] for seen in site.requests)
    assert agents == ["Mozilla", "Mozilla", "thresher"]


def test_new_steps_that_fail_remove_none_of_the_rows_from_before_them(project, site):
    site["/"], site["/other"] = links("/list", "/other"), "<ul><li><b>other</b></ul>"
    site["/list"] = "<ul><li><b>oats</b></ul>"
    pages = {
        "list": {"match": "/list", "record": ROWS},
        "other": {"match": "/other", "record": ROWS},
        "home": {"follow": "a"},
    }
    thresher.run(project.source(site, fetch=FETCH, pages=pages))
    pages["list"]["steps"] = {"check": "li"}
    summary = thresher.run(project.source(site, fetch=FETCH, pages=pages))
    assert (summary.status, skus()) == ("partial", ["oats", "other"])
    pages["list"]["steps"] = {"hover": "li"}
    assert thresher.run(project.source(site, fetch=FETCH, pages=pages)).status == "ok"
    del pages["list"]["steps"]
    site["/list"] = 500
    summary = thresher.run(project.source(site, fetch=FETCH | {"retries": 0}, pages=pages))
    assert (summary.status, skus()) == ("partial", ["oats", "other"])


def test_a_step_whose_request_reports_an_error_in_a_200_keeps_the_rows(project, site):
    site["/"] = """<button>All</button><ul><li><b>oats</b></ul><script>
        document.querySelector('button').onclick = async () => {
            const {rows} = await (await fetch('/rows')).json()
            document.querySelector('ul').innerHTML = rows.map(r => `<li><b>${r}</b>`).join('')
        }</script>"""
    as_json = {"Content-Type": "application/json"}
    site["/rows"] = Reply('{"rows": ["oats", "rye"], "error": null}', headers=as_json)
    pages = {"list": {"steps": {"click": "button"}, "record": ROWS}}
    source = project.source(site, fetch=FETCH | {"retries": 0}, pages=pages)
    assert thresher.run(source).status == "ok"
    site["/rows"] = Reply('{"error": "The search is busy"}', headers=as_json)
    assert (thresher.run(source).status, skus()) == ("failed", ["oats", "rye"])
    assert "/rows answered with an error" in project.dead()[0]["reason"]
