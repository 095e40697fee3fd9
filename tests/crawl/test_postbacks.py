"""Pagers and rows of postback links. tests/applications has them on real ASP.NET."""

import json
from base64 import b64decode, b64encode
from itertools import count
from urllib.parse import parse_qsl

import pytest

import thresher

from support.site import Reply

SIZE = 4


def link(text, target, argument=""):
    return f"""<a href="javascript:__doPostBack('{target}','{argument}')">{text}</a>"""


def numbers(page, last):
    shown = range(max(page - 1, 1), min(page + 1, last) + 1)
    return " ".join(f"<b>{n}</b>" if n == page else link(n, "grid", f"Page${n}") for n in shown)


def unmarked(page, last):
    pages = (link(n, "grid", f"Page${n}") for n in range(1, last + 1))
    return link("Name", "grid", "Sort$Name") + " ".join(pages)


def numbered_words(page, last):
    ways = (("Prev", page - 1), ("Next", page + 1))
    return " ".join(link(word, "grid", f"Page${n}") for word, n in ways if 0 < n <= last)


def bootstrap(page, last):
    def item(text, target, state=""):
        return f'<li class="{state}">{link(text, target)}'

    middle = (item(n, f"p${n}", "active" * (n == page)) for n in range(1, last + 1))
    following = item("Next", "next", "disabled" * (page == last))
    return f"<ul>{item('Previous', 'back')}{''.join(middle)}{following}</ul>"


def words(forward):
    return lambda page, last: " ".join(
        [link("Previous", "back")] * (page > 1) + [link(forward, "on")] * (page < last)
    )


def with_options(page, last):
    options = "new WebForm_PostBackOptions(&quot;btnNext&quot;, &quot;&quot;, true)"
    call = f"WebForm_DoPostBackWithOptions({options})"
    return f'<a href="javascript:{call}"><img alt=""></a>' * (page < last)


def by_click(page, last):
    return """<a href="#" onclick="__doPostBack('on','');return false">›</a>""" * (page < last)


class Grid:
    """Which page it shows is known only from the view state, which is new each time."""

    def __init__(self, site, pager=numbers, rows=18):
        self.pager, self.ids, self.faults = pager, [*range(101, 101 + rows)], {}
        self.salt, self.served = count(), []
        site["/"] = self.answer

    def answer(self, seen):
        sent = dict(parse_qsl(seen.body.decode()))
        page = json.loads(b64decode(sent["__VIEWSTATE"]))[0] if sent else 1
        target, argument = sent.get("__EVENTTARGET", ""), sent.get("__EVENTARGUMENT", "")
        if "search" in sent:
            return 400
        if argument.startswith("Select"):
            id = self.ids[(page - 1) * SIZE + int(argument[7:])]
            return self.faults.get(id) or f"<html><body><h1>Item {id}</h1></body></html>"
        if target.startswith("p$") or argument:
            page = int((argument or target).partition("$")[2])
        elif target:
            page += -1 if target == "back" else 1
        self.served.append(page)
        fault = self.faults.get(page)
        return fault if isinstance(fault, Reply) else self.page(fault or page)

    def page(self, page):
        state = b64encode(json.dumps([page, next(self.salt)]).encode()).decode()
        rows = "".join(
            f"<tr><td class=id>{link(id, 'grid', f'Select${at}')}<td>Item"
            for at, id in enumerate(self.ids[(page - 1) * SIZE : page * SIZE])
        )
        return Reply(f"""<html><body><form method=post action=./>
            <input type=hidden name=__VIEWSTATE value="{state}">
            <input type=submit name=search value=Search><table>{rows}</table>
            <div class=pager>{self.pager(page, -(-len(self.ids) // SIZE))}</div>
            </form></body></html>""")


ROWS = {"each": "tr", "key": "id", "fields": {"id": {"css": ".id", "type": "integer"}}}
WAYS = {"follow": {"follow": ".pager a"}, "paginate": {"paginate": {"next": ".pager a"}}}


def source(project, site, way="follow"):
    return project.source(site, pages={"grid": WAYS[way] | {"record": ROWS}}, fetch={"retries": 0})


def ids():
    return sorted(row["id"] for row in thresher.records("shop"))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "pager", [numbers, unmarked, bootstrap, words("Next »"), numbered_words, with_options, by_click]
)
def test_each_page_is_read_once(project, site, pager, way):
    grid = Grid(site, pager)
    assert (thresher.run(source(project, site, way)).status, ids()) == ("ok", grid.ids)
    assert grid.served == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("pager", [numbers, unmarked, words("Další")])
def test_changes_are_published_and_replayed(project, site, pager, way):
    grid = Grid(site, pager)
    thresher.run(path := source(project, site, way))
    grid.ids = [100, *grid.ids[:6], *grid.ids[7:-2]]
    assert (thresher.run(path).status, ids()) == ("ok", grid.ids)
    site.seen.clear()
    assert (thresher.replay(path).status, ids(), site.seen) == ("ok", grid.ids, [])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "fault", [Reply(status=500), Reply("<html><body><p>Sitzung abgelaufen</p></body></html>"), 1]
)
def test_a_page_that_fails_loses_no_row(project, site, fault, way):
    grid = Grid(site)
    thresher.run(path := source(project, site, way))
    grid.faults[3] = fault
    for _ in range(2):
        assert (thresher.run(path).status, ids()) == ("partial", grid.ids)
    grid.faults.clear()
    assert (thresher.run(path).status, ids(), project.dead()) == ("ok", grid.ids, [])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "faults", [{2: 1}, {3: 1}, {3: Reply("<html><body><p>Sitzung abgelaufen</p></body></html>")}]
)
def test_a_first_run_that_is_stopped_short_is_not_ok(project, site, faults, way):
    Grid(site).faults = faults
    assert thresher.run(source(project, site, way)).status == "partial"


@pytest.mark.parametrize("way", ["follow", "join"])
def test_a_row_leads_to_its_own_page(project, site, way):
    grid = Grid(site, rows=10)
    name = {"name": "h1"}
    pages = {
        "grid": {"follow": ".pager a", "record": ROWS | {"join": {"page": "item"}}},
        "item": {"fields": name},
    }
    if way == "follow":
        pages["grid"] = {"follow": [".pager a", {"css": ".id a", "page": "item"}]}
        pages["item"] = {"record": {"key": "name", "fields": name}}

    def names():
        return sorted(row["name"] for row in thresher.records("shop"))

    path = project.source(site, pages=pages, fetch={"retries": 0})
    assert (thresher.run(path).status, names()) == ("ok", [f"Item {id}" for id in grid.ids])
    grid.ids = [100, *grid.ids]
    grid.faults[104] = 500
    assert (thresher.run(path).status, names()) == ("partial", [f"Item {id}" for id in grid.ids])
    grid.faults.clear()
    del grid.ids[2]
    assert (thresher.run(path).status, names()) == ("ok", [f"Item {id}" for id in grid.ids])
