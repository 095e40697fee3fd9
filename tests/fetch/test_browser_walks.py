"""Lists that only the wheel or keys move, in a real Chromium."""

import pytest

from thresher.fetch.levels.browser import scroll_and_click

from support.chromium import Browsing, listing, rows_in

ROWS = [f"row {number}" for number in range(40)]
# `go(line)` puts that line at the top.
PAGE = """<!doctype html><style>.row {{height: 30px}}</style><h1>Shop</h1>
<div id=box><div id=list></div></div><p style='height: 2000px'>End<script>
let count = 40, shown = 10, first = 0, name = at => `row ${{at}}`, marks = at => ''
let later = work => work()
const range = (from, to) => [...Array(to - from).keys()].map(at => from + at)
const row = at => `<div class=row ${{marks(at)}}><b>${{name(at)}}</b></div>`
let draw = () => list.innerHTML = range(first, first + shown).map(row).join('')
let go = line => {{ first = Math.max(0, Math.min(line, count - shown)); later(draw) }}
const onWheel = (work, at = box) => at.addEventListener('wheel', event => work(event.deltaY))
const onKeys = (up, down, work) => {{
    box.tabIndex = 0
    box.onkeydown = ({{key}}) => (key == up || key == down) && work(key == up ? -1 : 1)
}}
{code}
;draw()
</script>"""
WHEEL = "onWheel(pixels => go(first + Math.round(pixels / 30)));"
CLIPPED = "box.style = 'height: 300px; overflow: hidden';"
EASED = """let y = 0, goal = 0
draw = () => {
    first = Math.floor(y / 30)
    list.innerHTML = range(first, Math.min(first + 12, count)).map(row).join('')
    list.style.transform = `translateY(${first * 30 - y}px)`
}
const ease = () => {
    y += Math.max(-40, Math.min(40, goal - y)); draw(); requestAnimationFrame(ease)
}
onWheel(pixels => goal = Math.max(0, Math.min(goal + pixels, 965)), window); ease();"""
IN_BLOCKS = """draw = () => {
    const from = first < 15 ? 0 : 15
    list.innerHTML = range(from, from + 25).map(row).join('')
    list.style.transform = `translateY(${(from - first) * 30}px)`
}
onWheel(pixels => go(first + Math.sign(pixels)));"""
SPACED = """list.style = 'position: relative; height: 1200px'; const drawRows = draw
marks = at => `style="position: absolute; top: ${at * 30}px"`
draw = () => { drawRows(); list.style.transform = `translateY(${-first * 30}px)` };"""
SELECTING = """let chosen = -1, choose = () => {}
onKeys('ArrowUp', 'ArrowDown', by => {
    chosen = Math.max(0, Math.min(chosen + by, count - 1)); choose()
    go(Math.max(Math.min(first, chosen), chosen - shown + 1))
});"""
PAGING = "onKeys('PageUp', 'PageDown', by => go(first + by * shown));"
NUMBERED = "marks = at => `aria-posinset=${at + 1} aria-setsize=${count}`;"
GROWING = """count = 20; let isBusy = false; const goWithin = go
go = line => {
    goWithin(line)
    if (first < count - shown || count == 40 || isBusy) return
    isBusy = true
    fetch('/more/' + count).then(reply => { count += 10 * reply.ok; isBusy = !reply.ok })
};"""
OVERSTATED = "marks = () => 'aria-setsize=90';" + WHEEL
COUNTED = "box.ariaRowCount = 40; marks = () => 'role=row';"
OPENING = """count = 10; document.styleSheets[0].cssRules[0].style = 'min-height: 30px'
name = at => `row ${at}</b>${at == open ? '<p style="height: 80px">More</p>' : ''}<b>`
let open = 0; onKeys('ArrowUp', 'ArrowDown', by => { open = next(open + by); draw() });"""
# A page's own clock would make a test depend on time, so this one ticks with any key.
TICKING = """let ticks = 0; box.tabIndex = -1
document.onkeydown = ({key}) => key == 'Unidentified' || draw(ticks++);"""
HEADED = "const drawRows = draw; draw = () => { drawRows(); list.prepend(header) };"


@pytest.fixture(scope="module")
def browser(services):
    with Browsing() as browsing:
        yield browsing


@pytest.fixture
def visit(browser, site):
    site["*"] = "{}"

    def get(code, page=None):
        site["/"] = PAGE.format(code=code)
        return browser.get(site.url, page=listing() | {"wait_for": ".row"} | (page or {}))

    return get


@pytest.fixture
def collect(visit):
    def rows_and_why(code, page=None):
        answer = visit(code, page)
        return rows_in(answer), answer.unfinished

    return rows_and_why


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(WHEEL, id="wheel"),
        pytest.param("onWheel(pixels => go(first + Math.sign(pixels)))", id="a row a notch"),
        pytest.param("onWheel(pixels => go(first + Math.round(pixels / 8)))", id="fast"),
        pytest.param(CLIPPED + SPACED + WHEEL, id="transformed"),
        pytest.param(CLIPPED + EASED, id="eased, on the window"),
        pytest.param("first = 17;" + WHEEL, id="starts in the middle"),
        pytest.param("first = 5; onWheel(by => go(first + Math.round(by / 8)))", id="overshoots"),
        pytest.param(CLIPPED + IN_BLOCKS, id="drawn in blocks"),
        pytest.param(GROWING + WHEEL, id="grows"),
        pytest.param(SELECTING, id="arrows"),
        pytest.param(SELECTING + "onWheel(() => {})", id="arrows, after the wheel"),
        pytest.param(NUMBERED + PAGING, id="numbered pages"),
        pytest.param("onKeys('PageUp', 'PageDown', by => go(first + by * 9))", id="pages"),
        pytest.param(
            "const header = document.createElement('div'); header.append('Name');" + HEADED + WHEEL,
            id="a header",
        ),
        pytest.param(
            "go = line => { first = line; draw() }; name = at => `row ${(at % 40 + 40) % 40}`;"
            + WHEEL,
            id="a loop",
        ),
    ],
)
def test_every_row_is_collected_once_and_in_order(collect, code):
    assert collect(code) == (ROWS, None)


def test_rows_that_repeat_or_change(collect):
    code = "let tick = 0; later = work => work(tick++); name = at => `row ${at}</b> <b>${tick}`;"
    rows, why = collect(code + WHEEL)
    assert ([row.rpartition(" ")[0] for row in rows], why) == (ROWS, None)
    code = "name = at => at % 3 ? 'same' : `row ${at}`;"
    assert collect(code + WHEEL) == (["same" if at % 3 else ROWS[at] for at in range(40)], None)


def test_a_list_in_a_frame(browser, site):
    site["/rows"] = PAGE.format(code=WHEEL)
    site["/"] = "<iframe height=400 src=/rows></iframe>"
    answer = browser.get(site.url, page=listing())
    assert (rows_in(answer), answer.unfinished) == (ROWS, None)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (PAGING, "moves by keys may have passed over"),
        ("onWheel(pixels => go(first + 15 * Math.sign(pixels)))", "moves by the wheel may have"),
        ("box.ariaRowCount = 90; marks = () => 'role=row';" + WHEEL, "has 90 rows, but 40 were"),
        (OVERSTATED, "has 90 rows, but 40 were found"),
        ("name = at => at < 25 ? `row ${at}` : 'Loading';" + WHEEL, "left some of them blank"),
    ],
    ids=["pages", "jumps", "rowcount", "setsize", "never filled"],
)
def test_rows_that_are_out_of_reach(collect, code, cause):
    rows, why = collect(code)
    assert rows == ROWS[: max(len(rows), 10)] and cause in why


def test_a_request_that_fails(collect, site):
    site["/more/20"] = 500
    rows, why = collect(GROWING + WHEEL)
    assert rows == ROWS[: len(rows)] and "/more/20 answered HTTP 500" in why


def test_the_limit_is_not_silent(collect, monkeypatch):
    monkeypatch.setattr(scroll_and_click, "MAX_SCREENS", 5)
    assert "goes on after 5 screens" in collect(WHEEL)[1]


@pytest.mark.parametrize(
    ("code", "page", "found"),
    [
        (OVERSTATED, {"paginate": {"param": "page"}}, 40),
        (PAGING, {"scroll": {"times": 1}}, 10),
    ],
    ids=["paginate", "times"],
)
def test_the_remedies(collect, code, page, found):
    assert collect(code, page) == (ROWS[:found], None)


@pytest.mark.parametrize(
    "code",
    [
        COUNTED,
        "marks = () => 'aria-setsize=40'",
        COUNTED + "box.onwheel = event => event.isTrusted && go(first + 1)",
        COUNTED + "onKeys('ArrowUp', 'ArrowDown', () => {})",
    ],
    ids=["rowcount", "setsize", "refuses a script's wheel", "ignores keys"],
)
def test_a_list_that_does_not_move_and_states_more_rows(collect, code):
    rows, why = collect(code)
    assert rows == ROWS[:10] and "has 40 rows, but 10 were found" in why


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/", "box.insertAdjacentHTML('afterend', '<button>Next</button>')"),
        ("/", "box.insertAdjacentHTML('afterend', '<nav class=MuiPagination-root></nav>')"),
        ("/", "marks = at => `role=row aria-rowindex=${at + 31}`"),
        ("/?page=1", ""),
    ],
    ids=["a button", "a pager", "a later page", "a numbered page"],
)
def test_the_count_of_one_page_of_a_list_takes_in_the_others(browser, site, path, code):
    site["/"] = PAGE.format(code=COUNTED + code)
    answer = browser.get(site.url + path, page=listing())
    assert (rows_in(answer), answer.unfinished) == (ROWS[:10], None)


@pytest.mark.parametrize("step", ["Math.max(0, Math.min(at, 9))", "(at + 10) % 10"])
def test_a_selection_that_opens_is_no_move(visit, step):
    answer = visit(f"const next = at => {step};" + OPENING)
    assert (rows_in(answer, ".row > b:first-child"), answer.unfinished) == (ROWS[:10], None)


@pytest.mark.parametrize(
    "code",
    [
        "name = at => `row ${at - Math.ceil(ticks / 5)}`",
        "name = at => `row ${at + Math.ceil(ticks / 5)}`",
        "name = at => ticks ? `row ${at * 3 % 10}</b><b>${ticks}.${at}` : `row ${at}`",
    ],
    ids=["a feed", "a log", "quotes"],
)
def test_a_list_that_changes_by_itself_stands_as_it_was(collect, code):
    assert collect(TICKING + code) == (ROWS[:10], None)


def test_a_request_that_fails_says_nothing_of_a_list_that_does_not_move(collect, site):
    site["/open"] = 404
    code = "count = 10;" + SELECTING + "choose = () => chosen == 9 && fetch('/open')"
    assert collect(code) == (ROWS[:10], None) and "/open" in site.paths


def test_a_row_that_the_walk_does_not_see_again_is_kept(collect):
    code = "let isGone; name = at => at || !isGone ? `row ${at}` : 'new';"
    rows, why = collect(code + "later = work => work(isGone ||= first > 0);" + WHEEL)
    assert (rows, why) == ([ROWS[0], "new", *ROWS[1:]], None)


def test_what_a_key_changes_beside_the_list_is_not_captured(visit):
    answer = visit(SELECTING + "choose = () => document.querySelector('h1').append(chosen)")
    assert (rows_in(answer), rows_in(answer, "h1")) == (ROWS, ["Shop"])


@pytest.mark.parametrize(
    "code",
    [
        "let zoom = 1; onWheel(by => list.style.scale = zoom *= 1 + by / 1000)",
        "onWheel(by => by && list.replaceChildren())",
        "onKeys('ArrowUp', 'ArrowDown', by => list.firstChild.firstChild.append(by))",
        "onKeys('ArrowUp', 'ArrowDown', () => location = '/next')",
        """box.insertAdjacentHTML('beforeend', '<form id=form method=post action=/buy></form>')
        onKeys('ArrowUp', 'ArrowDown', () => form.submit())""",
    ],
    ids=["zooms", "hides", "changes a value", "navigates", "submits"],
)
def test_an_input_that_does_something_else(collect, site, code):
    assert (collect(code), site.paths) == ((ROWS[:10], None), ["/"])


@pytest.mark.parametrize(
    "code",
    [
        "onWheel(moved, window)",
        "list.style.display = 'flex'; onWheel(moved)",
        """marks = at => `style="position: absolute; top: ${at * 37 % 300}px; left: ${at * 61}px"`
        onWheel(moved)""",
        "count = 10;" + NUMBERED + "onWheel(moved); onKeys('ArrowUp', 'ArrowDown', moved)",
        "box.role = 'radiogroup'; onKeys('ArrowUp', 'ArrowDown', moved)",
        "document.onkeydown = event => moved(event.key == 'ArrowDown')",
    ],
    ids=["a smooth page", "a carousel", "a map", "a whole list", "a value", "shortcuts"],
)
def test_what_is_not_moved(collect, site, code):
    rows, why = collect("const moved = by => by && fetch('/moved');" + code)
    assert (rows, why, site.paths) == (ROWS[:10], None, ["/"])
