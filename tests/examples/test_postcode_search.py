import shutil
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import thresher

from support.site import Reply, redirect

EXAMPLE = Path(__file__).parents[2] / "examples/postcode-search"
FAST = "fetch: {rate: unlimited, concurrency: 4, backoff: 10ms, retries: 1}\n"
ROWS = [("01234", "Altdorf", "Nord"), ("01234", "Altdorf", "Süd"), ("50667", "Köln", "Dom")]


class Finder:
    """Only the newest view state is good, and the results are kept in the session."""

    def __init__(self, site):
        self.state, self.searched, self.faults = 0, [], {}
        site["/search"], site["/results"] = self.search, self.results

    def form(self):
        self.state += 1
        return f"""<form id=finder method=post><input name=postcode>
            <input type=hidden name=__VIEWSTATE value="/w+{self.state}="><button>Go</button>"""

    def search(self, request):
        sent = dict(parse_qsl(request.body.decode()))
        if sent.get("__VIEWSTATE") != f"/w+{self.state}=":
            return self.form()
        self.searched.append(sent["postcode"])
        return self.faults.get(sent["postcode"]) or redirect("/results")

    def results(self, request):
        found = [f"<li><b class=name>{row[2]}</b>" for row in ROWS if row[0] == self.searched[-1]]
        return f"<ul id=results>{''.join(found) or 'No branches found'}</ul>{self.form()}"


@pytest.fixture
def finder(site):
    return Finder(site)


@pytest.fixture
def source(project, site, finder):
    path = shutil.copytree(EXAMPLE, project.folder / "example") / "source.yaml"
    path.write_text(path.read_text().replace("https://finder.example", site.url) + FAST)
    return path


def rows():
    return sorted(tuple(row.values()) for row in thresher.records("postcode-search"))


def test_each_row_is_searched_once_and_view_state_is_no_change(site, finder, source):
    assert not thresher.load(source).warnings
    assert (thresher.run(source).status, rows()) == ("ok", ROWS)
    assert sorted(finder.searched) == ["01234", "50667", "99999"]
    assert thresher.run(source).records.unchanged == 3
    site.seen.clear()
    summary = thresher.replay(source)
    assert (summary.pages.from_archive, summary.records.unchanged, site.seen) == (3, 3, [])
    (source.parent / "postcodes.csv").write_text("postcode,town\n50667,Cologne\n")
    assert (thresher.run(source).status, rows()) == ("ok", [("50667", "Cologne", "Dom")])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Postcode;Town\r\n01234;Altdorf\r\n50667;Köln\r\n;\r\n", "cp1252"),
        ('sep=;\r\npostcode;town\r\n"01234";Altdorf\r\n50667;Köln\r\n', "utf-8-sig"),
        ("postcode\ttown\r\n01234\tAltdorf\r\n50667\tKöln\r\n", "utf-16"),
    ],
)
def test_the_csv_may_come_from_excel(source, text, encoding):
    (source.parent / "postcodes.csv").write_bytes(text.encode(encoding))
    searches = [tuple(one.context.variables.values()) for one in thresher.load(source).starts]
    assert searches == [("01234", "Altdorf"), ("50667", "Köln")]


def test_a_row_without_a_postcode_is_not_a_search_for_everything(source):
    (source.parent / "postcodes.csv").write_text("postcode,town\n01234,Altdorf\n,Köln\n")
    with pytest.raises(thresher.SourceError, match="row 2"):
        thresher.load(source)


@pytest.mark.parametrize("fault", [500, "<form id=finder></form>"])
def test_a_failed_postcode_keeps_its_records_and_is_retried_alone(project, finder, source, fault):
    thresher.run(source)
    finder.faults["01234"] = fault
    assert (thresher.run(source).status, rows()) == ("partial", ROWS)
    [letter] = project.dead("postcode-search")
    assert letter["input"] == {"area.postcode": "01234", "area.town": "Altdorf"}
    finder.faults.clear()
    finder.searched.clear()
    assert (thresher.retry(source).status, finder.searched) == ("ok", ["01234"])
    assert (rows(), project.dead("postcode-search")) == (ROWS, [])


def test_a_form_that_has_moved_to_another_origin_is_sent_there(site, new_site, source):
    moved = new_site()
    Finder(moved)
    site["/search"] = redirect(f"{moved.url}/search", 301)
    source.write_text(source.read_text() + f"hosts: '{moved.host}'\n")
    assert (thresher.run(source).status, rows()) == ("ok", ROWS)


def test_a_get_form_replaces_the_query_and_a_post_keeps_the_pages_encoding(project, site):
    form = "<form {}><input name=q><input name=off value=1 disabled></form><p>Found"
    latin = {"Content-Type": "text/html; charset=iso-8859-1"}
    site["/get"], site["/post"] = form.format("action=''"), Reply(form.format("method=post"))
    site.pages["/post"].headers = latin
    search = {"from_form": "form", "form": {"q": "{town}"}}
    start = [{"url": site.url + path, **search} for path in ("/get?q=old", "/post")]
    pages = {"all": {"record": {"key": "town", "fields": {"town": {"input": "town"}}}}}
    source = project.source(site, start=start, pages=pages, inputs={"town": ["Köln"]})
    assert thresher.run(source).status == "ok"
    assert "/get?q=K%C3%B6ln" in site.paths
    assert [one.body for one in site.requests if one.body] == [b"q=K%F6ln"]
