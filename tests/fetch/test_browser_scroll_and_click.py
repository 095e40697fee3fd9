"""Scrolling and clicking for more rows, in a real Chromium."""

import json
import re

import pytest

from thresher.fetch.levels.browser import completeness, scroll_and_click

from support.chromium import Browsing, slowly
from support.site import Reply, raw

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
# It looks again, since a sighting from before the first rows may be reported after them.
SCROLLED = """new IntersectionObserver(([one]) => one.isIntersecting
    && end.getBoundingClientRect().top <= innerHeight && more()).observe(end);"""
REPLACING = "draw = rows => list.innerHTML = rows;"
CLICK, SCROLL = {"click": "button"}, {"scroll": True}
ADDS_NOTHING = "the `click` button is still there, but adds nothing"


def after_a_step(visit):
    return visit.network.step_began


def after_asking(visit):
    return after_a_step(visit) and visit.network.latest_calls


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(scroll_and_click, "QUIET_AT_THE_END", 0.5)
    monkeypatch.setattr(completeness, "BUSY_SECONDS", 0)


@pytest.fixture(scope="module")
def browser(services):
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
        why = answer.unfinished and answer.unfinished.removeprefix(site.url).partition(". If")[0]
        return len(re.findall(rb"<li>row \d", answer.body)), why

    return visit


@pytest.mark.parametrize(
    ("code", "page"),
    [
        (CLICKED + "done = () => button.disabled = true", CLICK),
        (
            "button.onclick = () => { button.hidden = true; list.append(new Image);"
            " setTimeout(() => more().then(() => button.hidden = last), 300) }",
            CLICK,
        ),
        (
            "button.onclick = () => { button.disabled = true; end.innerHTML = `<b>Wait</b>`;"
            " setTimeout(() => more().then(() => { button.disabled = last; end.innerHTML = '' }),"
            " page == 1 ? 1500 : 0) }",
            CLICK,
        ),
        (SCROLLED + "document.querySelector('footer').style.height = '1500px'", SCROLL),
        (SCROLLED + "box.style = 'height: 500px; overflow: auto'", SCROLL),
        ("button.onclick = () => { button.remove(); more();" + SCROLLED + "}", CLICK | SCROLL),
    ],
    ids=[
        "disabled",
        "hidden for a while",
        "a timer and a spinner",
        "tall footer",
        "inner box",
        "click, then scroll",
    ],
)
def test_every_row_is_reached(rows, code, page):
    assert rows(code, page) == (18, None)


def test_each_step_takes_its_turn_and_has_its_own_time(rows, site):
    turns, deadlines = [], set()

    async def take_turn():
        turns.append(site.paths[-1])

    def watch(visit):
        deadlines.add(visit.deadline)

    assert rows(CLICKED, CLICK, take_turn=take_turn, times_out=watch) == (18, None)
    assert turns == ["/api/1", "/api/2"]
    assert len(deadlines - {0}) > len(turns)


def test_times_is_a_limit_that_was_asked_for(rows):
    assert rows(CLICKED, {"click": {"css": "button", "times": 1}}) == (12, None)
    assert rows(SCROLLED, {"scroll": 1}) == (12, None)


def test_the_built_in_limit_is_not(rows, monkeypatch):
    monkeypatch.setattr(scroll_and_click, "MAX_STEPS", 1)
    reason = "the page still grows at the limit of `click`. Set its `times`"
    assert rows(CLICKED, CLICK) == (12, reason)


@pytest.mark.parametrize(("reply", "reason"), [(404, "answered HTTP 404"), (raw(b""), "failed")])
def test_a_step_whose_request_fails(rows, site, reply, reason):
    site["/api/3"] = reply
    assert rows(SCROLLED, SCROLL) == (12, f"/api/3 {reason}")


def test_a_step_whose_request_is_never_answered(rows, site):
    site["/api/2"] = lambda request: site.closed.wait() and None
    assert rows(SCROLLED, SCROLL, times_out=after_asking) == (6, "/api/2 got no answer in time")


def test_a_step_that_robots_txt_disallows(rows):
    outcome = rows(SCROLLED, SCROLL, allows=lambda url: "/api/2" not in url)
    assert outcome == (6, "/api/2 is disallowed by robots.txt")


@pytest.mark.parametrize(
    "code", ["", "button.onclick = () => { button.disabled = true; end.append('Sorry'); more() }"]
)
def test_a_button_that_adds_nothing(rows, site, code):
    site["/api/2"] = '{"errors": ["busy"]}'
    assert rows(code, CLICK, times_out=after_a_step) == (6, ADDS_NOTHING)


def test_a_spinner_is_not_one_of_the_kinds_rows(rows):
    code = "button.onclick = () => { button.disabled = true; end.innerHTML = '<b>a</b><b>b</b>' }"
    record = {"each": "li", "key": "row", "fields": {"row": "b"}}
    assert rows(code, CLICK | {"record": record}, times_out=after_a_step) == (6, ADDS_NOTHING)


def test_a_button_that_goes_when_there_is_no_more(rows, site):
    site["/api/2"] = '{"rows": [], "last": true}'
    assert rows(CLICKED, CLICK) == (6, None)


def test_rows_by_a_script_that_fails(rows, site):
    site["/rows.js"] = 500
    code = """button.onclick = () => { button.disabled = true
        list.append(Object.assign(document.createElement('script'), {src: '/rows.js'})) }"""
    outcome = rows(code, CLICK, times_out=lambda _: site.seen and site.seen[-1].status == 500)
    assert outcome == (6, "/rows.js answered HTTP 500")


@pytest.mark.parametrize("hiding", ["disabled", "hidden"])
def test_slow_rows_from_another_site(rows, new_site, hiding):
    api = new_site("127.0.0.2")
    api["/"] = slowly(Reply("<li>row 6<li>row 7", 200, {"Access-Control-Allow-Origin": "*"}), 2)
    code = f"button.{hiding} = true; fetch('{api.url}').then(r => r.text()).then(draw)"
    assert rows(f"button.onclick = () => {{ {code} }}", CLICK) == (8, None)


def test_a_selector_that_matches_nothing_is_noted(browser, site):
    site["/"] = "<p>rows</p><button class=load-more>"
    answer = browser.get(site.url, until="rows", page={"click": ".more"})
    assert (answer.notes, answer.unfinished) == (("`click` matches nothing: .more",), None)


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
