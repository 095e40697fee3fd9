"""The later pages of several searches, on a site that keeps the last search in its session."""

from urllib.parse import parse_qsl

import pytest

import thresher

from support.site import Reply

TOWNS = ["Bonn", "Graz", "Lyon"]
ROWS = {
    "each": "li",
    "key": "name",
    "fields": {"name": {}, "town": {"input": "town"}},
}
LINK = '<a class=next href="/results?page={}">Next</a>'
POSTBACK = """<a class=next href="javascript:__doPostBack('grid','Page${}')">Next</a>"""


class Finder:
    def __init__(self, site, pager):
        self.pager, self.searched, self.faults = pager, [], []
        self.shops = {town: [f"{town} {number}" for number in range(9)] for town in TOWNS}
        site["/"] = "<form method=post action=/results><input name=town></form>"
        site["/results"] = self.results

    def results(self, seen):
        sent = dict(parse_qsl(f"{seen.path.partition('?')[2]}&{seen.body.decode()}"))
        self.searched += filter(None, [sent.get("town")])
        page = int(sent.get("page") or sent.get("__EVENTARGUMENT", "Page$1")[5:])
        if (self.searched[-1], page) in self.faults:
            self.faults.remove((self.searched[-1], page))
            return 500
        shops = self.shops[self.searched[-1]]
        rows = "".join(f"<li>{shop}" for shop in shops[3 * page - 3 : 3 * page])
        pager = self.pager.format(page + 1) * (len(shops) > 3 * page)
        form = "<form method=post><input type=hidden name=__VIEWSTATE value=same></form>"
        return Reply(f"<html><body><ul>{rows}</ul>{pager}{form}</body></html>")

    def table(self):
        return sorted((shop, town) for town in TOWNS for shop in self.shops[town])


def source(project, site, way):
    start = {"url": f"{site.url}/", "from_form": "form", "form": {"town": "{town}"}}
    paging = {"follow": "a.next"} if way == "follow" else {"paginate": {"next": "a.next"}}
    pages = {"results": paging | {"record": ROWS}}
    return project.source(site, start=start, inputs={"town": TOWNS}, pages=pages)


def rows():
    return sorted((row["name"], row["town"]) for row in thresher.records("shop"))


@pytest.mark.parametrize("way", ["follow", "paginate"])
@pytest.mark.parametrize("pager", [LINK, POSTBACK], ids=["link", "postback"])
def test_each_search_gets_its_own_later_pages(project, site, pager, way):
    finder = Finder(site, pager)
    assert (thresher.run(path := source(project, site, way)).status, rows()) == (
        "ok",
        finder.table(),
    )
    assert finder.searched == TOWNS

    finder.faults = [("Bonn", 2)]
    del finder.shops["Graz"][3]
    assert (thresher.run(path).status, rows()) == ("ok", finder.table())

    site.seen.clear()
    assert (thresher.replay(path).status, rows(), site.seen) == ("ok", finder.table(), [])


def test_a_menu_that_depends_on_a_choice_in_the_session(project, site):
    chosen, posted = {}, []

    def form(name, *options):
        menu = "".join(f"<option value={option}>{option}" for option in options)
        return Reply(f"<html><body><form method=post><select name={name}>{menu}</select></form>")

    def answer(seen):
        sent = dict(parse_qsl(seen.body.decode()))
        chosen.update(sent)
        posted.extend(sent.values())
        if "trade" in sent:
            return Reply(f"<html><body><li>{chosen['town']} {sent['trade']}</body></html>")
        return form("trade", "bakers", "smiths") if sent else form("town", *TOWNS)

    def choose(name, page):
        request = {"from_form": "form", "form": {name: f"{{{name}}}"}, "page": page}
        return {"follow": {"each": "option", "vars": {name: {}}, "request": request}}

    site["/"] = answer
    shops = {"record": ROWS | {"fields": {"name": {}, "town": {"var": "town"}}}}
    pages = {"towns": choose("town", "trades"), "trades": choose("trade", "shops"), "shops": shops}
    assert thresher.run(project.source(site, pages=pages)).status == "ok"
    assert rows() == [(f"{town} {trade}", town) for town in TOWNS for trade in ("bakers", "smiths")]
    assert posted == [value for town in TOWNS for value in (town, "bakers", "smiths")]
