"""Lists that draw only the rows in sight, in a real Chromium."""

import json

import pytest

from thresher.fetch.levels.browser import scroll_and_click

from support.chromium import Browsing, listing, rows_in, slowly

ROWS = [f"row {number}" for number in range(120)]
BOX = "<div id=box style='height: 300px; overflow: auto'><div id=list></div></div>"
WINDOW = "<h1 style='height: 900px'>Shop</h1><div id=list></div><footer style='height: 900px'>End"
# `draw(first, last)` is called with the numbers of the lines in sight.
PAGE = """<!doctype html><style>.row, .line {{height: 30px}}</style>{html}<script>
const list = document.getElementById('list'), box = document.getElementById('box')
let count = 120, height = 30, name = at => `row ${{at}}`, fill = at => `<b>${{name(at)}}</b>`
let later = work => work()
const range = (first, last) => [...Array(last - first).keys()].map(at => first + at)
const placed = at => `position: absolute; top: ${{at * height}}px`
let draw = (first, last) => {{
    list.style = `position: relative; height: ${{count * height}}px`
    list.innerHTML = range(first, last)
        .map(at => `<div class=row style="${{placed(at)}}">${{fill(at)}}</div>`).join('')
}}
function update() {{
    const top = box ? box.scrollTop : -list.getBoundingClientRect().top
    const first = Math.min(Math.max(Math.floor(top / height), 0), count - 2)
    draw(first, Math.min(first + Math.ceil((box ? 300 : innerHeight) / height) + 1, count))
}}
{code}
;(box ?? window).addEventListener('scroll', () => later(update)); update()
</script>"""
RECYCLED = """list.style = 'position: relative; height: 3600px'
list.innerHTML = '<div class=row><b> </b></div>'.repeat(11)
draw = (first, last) => range(first, last).forEach(at => {
    const row = list.children[at % 11]
    row.style = placed(at); row.firstChild.firstChild.data = name(at)
});"""
IN_PLACE = """list.innerHTML = '<div class=row><b></b></div>'.repeat(10)
list.style = 'position: sticky; top: 0'
box.insertAdjacentHTML('beforeend', '<style>#room {height: 3300px}</style><div id=room></div>')
draw = first => range(0, 10).forEach(at => list.children[at].innerHTML = fill(first + at));"""
PADDED = """draw = (first, last) => {
    list.style = `padding: ${first * height}px 0 ${(count - last) * height}px`
    list.innerHTML = range(first, last).map(at => `<div class=row>${fill(at)}</div>`).join('')
};"""
TABLE = """draw = (first, last) => list.innerHTML = `<table style="border-spacing: 0">
    <thead style="position: sticky; top: 0"><tr><th>Name<tbody><tr style="height: ${first * 30}px">
    ${range(first, last).map(at => `<tr class=row><td>${fill(at)}`).join('')}
    <tr style="height: ${(count - last) * 30}px"></table>`;"""
GRID = """count = 40; draw = (first, last) => {
    list.style = 'position: relative; height: 1200px'
    list.innerHTML = range(first * 3, last * 3).reverse().map(at => `<div class=row
        style="${placed(Math.floor(at / 3))}; left: ${at % 3 * 200}px">${fill(at)}</div>`).join('')
};"""
GRID_OF_LINES = """count = 30; const cell = at => `<span class=row><b>row ${at}</b></span>`
fill = line => range(line * 4, line * 4 + 4).map(cell).join('')
const drawRows = draw
draw = (...lines) => {
    drawRows(...lines); for (const line of list.children) line.className = 'line'
};"""
MEASURED = """const sizes = Array(count).fill(30)
const topOf = at => sizes.slice(0, at).reduce((a, b) => a + b, 0)
draw = () => {
    let at = range(0, count).findLast(at => topOf(at) <= box.scrollTop), html = ''
    for (; at < count && topOf(at) < box.scrollTop + 300; at++) {
        sizes[at] = at % 17 == 16 ? 400 : 20 + at * 7 % 50
        html += `<div class=row style="position: absolute; top: ${topOf(at)}px;
            height: ${sizes[at]}px">${fill(at)}</div>`
    }
    list.style = `position: relative; height: ${topOf(count)}px`; list.innerHTML = html
};"""
SIDEWAYS = """box.style.width = '600px'; draw = () => {
    const first = Math.floor(box.scrollLeft / 60)
    list.style = 'position: relative; width: 7200px; height: 50px'
    list.innerHTML = range(first, Math.min(first + 11, count)).map(at => `<div class=row
        style="position: absolute; width: 60px; left: ${at * 60}px">${fill(at)}</div>`).join('')
};"""
EMPTIED = """list.innerHTML = '<div class=row></div>'.repeat(count)
draw = (first, last) => range(0, count).forEach(at =>
    list.children[at].innerHTML = at >= first && at < last ? fill(at) : '');"""
MARKED_END = """box.style.position = 'relative'
const mark = '<i style="position: absolute; top: 3580px; visibility: hidden">.</i>'
draw = (first, last) => box.innerHTML = mark + range(first, last)
    .map(at => `<div class=row style="${placed(at)}">${fill(at)}</div>`).join('');"""
FEW = "const drawAll = draw; draw = (first, last) => drawAll(first, Math.min(first + 10, last));"
JUMPING = """let hasJumped = 0
later = work => {{
    if (box.scrollTop > 1000 && box.scrollTop < 1400 && {}) box.scrollTop = 2000
    work()
}};"""
DEBOUNCED = "let timer; later = work => { clearTimeout(timer); timer = setTimeout(work, 150) };"
GROWING = """count = 40; let isBusy = false; const drawKnown = draw
draw = (first, last) => {
    drawKnown(first, last)
    if (last < count - 3 || count == 120 || isBusy) return
    isBusy = true
    fetch('/more/' + count).then(reply => reply.json()).then(more => {
        count += more; isBusy = false; update()
    })
};"""
# It has no room for more rows, and lets go of the first as it adds to the last.
SLIDING = """let next = 0
const add = () => list.insertAdjacentHTML('beforeend', `<div class=row>${fill(next++)}</div>`)
draw = () => {
    if (next && (next == count || box.scrollTop < box.scrollHeight - 310)) return
    range(0, next ? 20 : 40).forEach(add)
    while (list.children.length > 40) list.firstChild.remove()
};"""


def standing_in(html, get="setTimeout(done, 200)"):
    """Rows past the first screen show this until their block of twenty has come."""
    return f"""const blocks = {{0: true}}, filled = fill
    fill = at => {{
        const block = Math.floor(at / 20), done = () => {{ blocks[block] = true; update() }}
        if (!(block in blocks)) {{ blocks[block] = false; {get} }}
        return blocks[block] ? filled(at) : `{html}`
    }};"""


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(scroll_and_click, "QUIET_AT_THE_END", 0.5)


@pytest.fixture(scope="module")
def browser(services):
    with Browsing() as browsing:
        yield browsing


@pytest.fixture
def collect(browser, site):
    site["*"] = json.dumps(40)

    def visit(code="", html=BOX, page=None, **keys):
        site["/"] = PAGE.format(html=html, code=code)
        answer = browser.get(site.url, page=listing() | {"wait_for": ".row"} | (page or {}), **keys)
        return rows_in(answer), answer.unfinished

    return visit


@pytest.mark.parametrize(
    ("code", "html"),
    [
        pytest.param("", BOX, id="replaced"),
        pytest.param("", WINDOW, id="in the window"),
        pytest.param(RECYCLED, BOX, id="recycled"),
        pytest.param(IN_PLACE, BOX, id="rewritten in place"),
        pytest.param(IN_PLACE + DEBOUNCED, BOX, id="rewritten late"),
        pytest.param(PADDED, WINDOW, id="padded"),
        pytest.param(MARKED_END, BOX, id="an unseen mark at its end"),
        pytest.param(FEW, WINDOW, id="fewer than fill the window"),
        pytest.param("fill = at => `<b class=lazy-loading>${name(at)}</b>`", BOX, id="named so"),
        pytest.param(JUMPING.format("!hasJumped++"), BOX, id="jumps once"),
        pytest.param(TABLE, BOX, id="table"),
        pytest.param(GRID, BOX, id="grid"),
        pytest.param(GRID_OF_LINES, BOX, id="grid of lines"),
        pytest.param(MEASURED, BOX, id="measured as drawn"),
        pytest.param(SIDEWAYS, BOX, id="sideways"),
        pytest.param(EMPTIED, BOX, id="emptied"),
        pytest.param(DEBOUNCED, BOX, id="drawn late"),
        pytest.param("update(); box.scrollTop = 9999", BOX, id="starts at its end"),
        pytest.param(GROWING, BOX, id="grows"),
        pytest.param(standing_in(""), BOX, id="blank at first"),
        pytest.param(standing_in("<b>Wird geladen</b>"), BOX, id="words at first"),
        pytest.param(standing_in("Zeile ${at} kommt"), BOX, id="other words for each"),
        pytest.param(standing_in("<b>?</b>", "fetch('/a').then(done)"), BOX, id="fetched"),
    ],
)
def test_every_row_is_collected_once_and_in_order(collect, code, html):
    assert collect(code, html) == (ROWS, None)


@pytest.mark.parametrize("code", [RECYCLED, GROWING, SLIDING], ids=["fixed", "grows", "slides"])
def test_a_source_that_scrolls(collect, code):
    assert collect(code, page={"scroll": True}) == (ROWS, None)


def test_a_button_that_lengthens_the_list(collect):
    code = "count = 40; more.onclick = () => { if ((count += 40) == 120) more.remove(); update() }"
    assert collect(code, f"{BOX}<button id=more>More</button>", {"click": "#more"}) == (ROWS, None)


@pytest.mark.parametrize("code", ["", IN_PLACE], ids=["replaced", "rewritten in place"])
@pytest.mark.parametrize("kinds", [1, 3])
def test_rows_with_the_same_text(collect, code, kinds):
    expected = [f"row {number % kinds}" for number in range(120)]
    assert collect(f"name = at => `row ${{at % {kinds}}}`; {code}") == (expected, None)


def test_rows_whose_values_keep_changing(collect):
    code = "let tick = 0; fill = at => `<b>${name(at)}</b> ${tick}`; later = work => work(tick++)"
    rows, why = collect(code)
    assert ([row.rpartition(" ")[0] for row in rows], why) == (ROWS, None)


@pytest.mark.parametrize(
    "page",
    [
        listing({"xpath": "//div[@class='row']"}),
        {"record": [], "follow": ".row a"},
    ],
    ids=["xpath", "follow"],
)
def test_other_ways_to_name_the_rows(collect, page):
    assert collect("fill = at => `<a href=/${at}>row</a> <a href=/a>${at}</a>`", page=page) == (
        ROWS,
        None,
    )


def test_a_list_in_a_shadow_root_in_a_frame(browser, site, new_site):
    browser.named.append(other := new_site("127.0.0.2"))
    inner = PAGE.format(html=f"<div><template shadowrootmode=open>{BOX}</template></div>", code="")
    inner = inner.replace("document.get", "document.body.firstChild.shadowRoot.get")
    other["/"] = inner.replace("<b>", '<b style="display: block; height: 30px">')
    site["/"] = f"<h1 style='height: 2000px'>Shop</h1><iframe height=400 src={other.url}></iframe>"
    answer = browser.get(site.url, page=listing())
    assert (rows_in(answer), answer.unfinished) == (ROWS, None)


def test_two_lists_beside_rows_that_stay(browser, site):
    html, _, code = PAGE.format(html=BOX, code="").partition("<script>")
    second = code.replace("ById('list'", "ById('list2'").replace("ById('box'", "ById('box2'")
    html += "<div class=row><b>own</b></div>" + BOX.replace("=box", "=box2").replace(
        "=list", "=list2"
    )
    site["/"] = f"{html}<script type=module>{code}<script type=module>{second}"
    answer = browser.get(site.url, page=listing())
    assert (rows_in(answer), answer.unfinished) == ([*ROWS, "own", *ROWS], None)


def test_a_list_that_has_room_for_more_only_once_it_has_grown(collect):
    code = GROWING.replace("count = 40;", "count = 20;").replace("count == 120", "count == 100")
    code += "const some = draw; draw = (...sight) => count == 20 ? some(0, 20) : some(...sight)"
    code = code.replace("last < count - 3", "box.scrollTop < count * 30 - 330")
    assert collect(code, page={"scroll": True}) == (ROWS[:100], None)


def test_each_request_of_a_sweep_takes_its_turn(collect, site):
    turns = []

    async def take_turn():
        turns.append(len(site.paths))

    site["/more/40"] = slowly("40")
    assert collect(GROWING, take_turn=take_turn) == (ROWS, None)
    assert (site.paths, turns) == (["/", "/more/40", "/more/80"], [1, 2])


def test_times_limits_how_often_it_grows(collect):
    assert collect(GROWING, page={"scroll": 1}) == (ROWS[:80], None)


def test_a_request_that_fails(collect, site):
    site["/more/80"] = 500
    rows, why = collect(GROWING)
    assert rows == ROWS[: len(rows)] and "/more/80 answered HTTP 500" in why


@pytest.mark.parametrize(
    "code",
    [
        standing_in("<b class=skeleton>Loading</b>", get=""),
        "fill = at => at == 44 ? '' : `<b>${name(at)}</b>`",
    ],
    ids=["the rest", "one"],
)
def test_rows_that_never_come(collect, code):
    rows, why = collect(code)
    assert rows == ROWS[: len(rows)] and "left some of them blank" in why


def test_a_list_that_always_jumps_over_some_rows(collect):
    rows, why = collect(JUMPING.format("true"))
    assert rows == ROWS[: len(rows)] and "jumps over some" in why


def test_the_limits_are_not_silent(collect, monkeypatch):
    rows, why = collect(max_size=6_000)
    assert rows == ROWS[: len(rows)] and "do not fit in max_size" in why
    monkeypatch.setattr(scroll_and_click, "MAX_STEPS", 1)
    assert "still grows at the limit of `scroll`" in collect(GROWING)[1]
    monkeypatch.setattr(scroll_and_click, "MAX_SCREENS", 5)
    assert "goes on after 5 screens" in collect()[1]


def test_a_list_that_is_refilled_with_no_row_in_common(collect):
    code = """let first = 0; list.innerHTML = '<div class=row></div>'.repeat(20); draw = () => {
        if (box.scrollTop > 290 && first < 100) { first += 20; box.scrollTop = 0 }
        range(0, 20).forEach(at => list.children[at].textContent = name(first + at))
    };"""
    assert "drops rows" in collect(code, page={"scroll": True})[1]


PLAIN = "list.innerHTML = range(0, 120).map(at => `<div class=row>${fill(at)}</div>`).join('');"


@pytest.mark.parametrize(
    "html",
    [
        BOX,
        WINDOW,
        "<main style='display: flex'><div id=list></div><aside style='height: 9000px'>Menu</aside>",
        "<body style='min-height: 100vh'><div id=list style='padding-bottom: 20px'></div>",
    ],
    ids=["box", "window", "beside a long menu", "padded"],
)
def test_an_ordinary_list_is_not_scrolled(collect, site, html):
    assert collect(f"{PLAIN} draw = () => {{}}; later = () => fetch('/moved')", html) == (
        ROWS,
        None,
    )
    assert site.paths == ["/"]


def test_blank_space_that_is_not_for_rows(collect):
    html = "<div id=list></div><div style='height: 2000px'></div>"
    assert collect(f"{PLAIN} draw = () => {{}}", html) == (ROWS, None)


def test_a_list_that_the_source_does_not_read_is_left_alone(collect):
    rows, why = collect(html=f"<li><b>one</b></li>{BOX}", page=listing("li"))
    assert (rows, why) == (ROWS[:11], None)
