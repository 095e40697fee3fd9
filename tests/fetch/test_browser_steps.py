"""Scrolling and clicking for more rows, in a real Chromium."""

import json
import re
import time

import pytest

from thresher.fetch.levels.browser import steps

from support.chromium import Browsing
from support.site import raw

LIST = """<!doctype html><style>li {height: 400px}</style>
<div id=box><ul></ul><div id=end>.</div></div><button>More</button><footer></footer><script>
const list = document.querySelector('ul'), button = document.querySelector('button')
let page = 0, busy = false, last = false, done = () => {}
let draw = rows => list.insertAdjacentHTML('beforeend', rows)
async function more() {
    if (busy || last) return
    busy = true
    const reply = await (await fetch('/api/' + ++page)).json()
    draw(reply.rows.map(row => `<li>row ${row}</li>`).join(''))
    busy = false
    if (last = reply.last) done()
}
more();
"""
CLICKED = "button.onclick = more; done = () => button.remove();"
SCROLLED = "new IntersectionObserver(([one]) => one.isIntersecting && more()).observe(end);"
REPLACING = "draw = rows => list.innerHTML = rows;"
CLICK, SCROLL = {"click": "button"}, {"scroll": True}


@pytest.fixture(scope="module")
def browser():
    with Browsing() as browsing:
        yield browsing


@pytest.fixture
def rows(browser, site):
    """Serves three pages of six rows. Gives how many a visit got, and why it is unfinished."""
    for page in (1, 2, 3):
        numbers = list(range(page * 6 - 6, page * 6))
        site[f"/api/{page}"] = json.dumps({"rows": numbers, "last": page == 3})

    def visit(code, page, **keys):
        site["/"] = f"{LIST}{code}</script>"
        answer = browser.get(site.url, until="row 0", page=page, **keys)
        return len(re.findall(rb"<li>row \d", answer.body)), answer.unfinished

    return visit


@pytest.mark.parametrize(
    ("code", "page"),
    [
        (CLICKED + "done = () => button.disabled = true", CLICK),
        (
            "button.onclick = () => { button.hidden = true; list.append(new Image);"
            " setTimeout(() => more().then(() => button.hidden = last), 700) }",
            CLICK,
        ),
        (SCROLLED + "document.querySelector('footer').style.height = '1500px'", SCROLL),
        (SCROLLED + "box.style = 'height: 500px; overflow: auto'", SCROLL),
        ("button.onclick = () => { button.remove(); more();" + SCROLLED + "}", CLICK | SCROLL),
    ],
    ids=["disabled", "hidden for a while", "tall footer", "inner box", "click, then scroll"],
)
def test_every_row_is_reached(rows, code, page):
    assert rows(code, page) == (18, None)


def test_each_step_takes_its_turn_and_has_its_own_time(rows, site):
    for path in ("/api/2", "/api/3"):
        site[path] = lambda request, reply=site.pages[path]: time.sleep(2) or reply
    turns = []

    async def take_turn():
        turns.append(site.paths[-1])

    assert rows(CLICKED, CLICK, take_turn=take_turn, timeout=3.5) == (18, None)
    assert turns == ["/api/1", "/api/2"]


def test_times_is_a_limit_that_was_asked_for(rows):
    assert rows(CLICKED, {"click": {"css": "button", "times": 1}}) == (12, None)
    assert rows(SCROLLED, {"scroll": 1}) == (12, None)


def test_the_built_in_limit_is_not(rows, monkeypatch):
    monkeypatch.setattr(steps, "MOST_STEPS", 1)
    reason = "the page still grows at the limit of `click`. Set its `times`"
    assert rows(CLICKED, CLICK) == (12, reason)


@pytest.mark.parametrize(("reply", "reason"), [(500, "answered HTTP 500"), (raw(b""), "failed")])
def test_a_step_whose_request_fails(rows, site, reply, reason):
    site["/api/3"] = reply
    assert rows(SCROLLED, SCROLL) == (12, f"a request for its rows {reason}")


def test_a_step_whose_request_is_never_answered(rows, site):
    site["/api/2"] = lambda request: site.closed.wait() and None
    assert rows(SCROLLED, SCROLL, timeout=3) == (6, "a request for its rows got no answer in time")


def test_a_step_that_robots_txt_disallows(rows):
    outcome = rows(SCROLLED, SCROLL, allows=lambda url: "/api/2" not in url)
    assert outcome == (6, "a request for its rows is disallowed by robots.txt")


def test_a_button_that_does_nothing(rows):
    assert rows("", CLICK) == (6, "the `click` button is still there, but adds nothing")


def test_a_button_that_leads_away(rows, site):
    outcome = rows("button.onclick = () => location = '/next'", CLICK)
    assert outcome == (6, "a click or a scroll leads to another page. Use `paginate`")
    assert "/next" not in site.paths


def test_a_list_that_drops_rows_is_read_from_its_responses(rows, browser, site):
    reason = "the page drops rows as it adds more. Read them with `response`"
    assert rows(CLICKED + REPLACING, CLICK) == (6, reason)
    each = {"response": "/api/", "json": "rows"}
    record = {"each": each, "key": "id", "fields": {"id": {"json": "@"}}}
    answer = browser.get(site.url, until="<li>row", page=CLICK | {"record": record})
    numbers = [row for _, text in answer.responses for row in json.loads(text)["rows"]]
    assert (numbers, answer.unfinished) == (list(range(18)), None)
