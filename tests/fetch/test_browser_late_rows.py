"""Rows that a timer or another site is yet to bring, in a real Chromium."""

import pytest

from thresher.fetch.levels.browser import completeness, late_rows

from support.chromium import Browsing, listing, rows_in, slowly
from support.site import Reply, drip, in_turn, raw

PAGE = """<!doctype html><h1>Shop</h1><ul id=list></ul><p id=slide>0</p><script>
const add = name => list.insertAdjacentHTML('beforeend', `<li class=row><b>${{name}}</b>`)
const load = (...call) => fetch(...call).then(reply => reply.ok && reply.text().then(add))
const sleep = time => new Promise(done => setTimeout(done, time))
add('first'); {code}
</script>"""
OPEN = {"Access-Control-Allow-Origin": "*"}
BOTH = (["first", "late"], None)
ONE = (["first"], None)


@pytest.fixture(scope="module")
def browser(services):
    with Browsing() as browsing:
        yield browsing


@pytest.fixture(autouse=True)
def short_waits(browser, monkeypatch):
    browser.level._timer_stats.clear()
    monkeypatch.setattr(completeness, "BUSY_SECONDS", 0)


@pytest.fixture
def collect(browser, site):
    def rows_and_why(code, page=None, **keys):
        site["/"] = PAGE.format(code=code)
        answer = browser.get(site.url, page=listing() | (page or {}), **keys)
        return rows_in(answer), answer.unfinished

    return rows_and_why


@pytest.mark.parametrize(
    "code",
    [
        "setTimeout(() => add('late'), 3000)",
        "sleep(1000).then(() => sleep(1000)).then(() => load('/rest'))",
        "let n = 3, id = setInterval(() => --n || (clearInterval(id), add('late')), 700)",
        "add('Loading…'); setTimeout(() => list.lastChild.firstChild.innerText = 'late', 2000)",
    ],
    ids=["one", "a chain and a request", "a countdown", "a placeholder"],
)
def test_rows_that_a_timer_brings(collect, site, code):
    site["/rest"] = slowly("late")
    assert collect(code) == BOTH


def test_a_timer_that_brings_a_button(collect):
    code = """setTimeout(() => { add('late'); slide.innerHTML = '<button>More</button>'
        slide.onclick = () => { add('last'); slide.remove() } }, 4000)"""
    assert collect(code, {"click": "button"}) == (["first", "late", "last"], None)


def test_a_timers_request_that_fails(collect, site):
    site["/rest"] = 503
    for _ in range(3):  # so it is never learned that waiting brings nothing
        rows, why = collect("setTimeout(() => load('/rest'), 1500)")
        assert rows == ["first"] and "/rest answered HTTP 503" in why


def test_a_list_that_never_stops_growing(collect, monkeypatch):
    monkeypatch.setattr(late_rows, "TIMER_SECONDS", 1)
    code = "let n = 0; setInterval(() => add(n++), 50)"
    rows, why = collect(code, times_out=lambda visit: visit.network.is_past_quiet)
    assert rows[:2] == ["first", "0"] and "a timer still adds rows" in why


def test_an_ordinary_page_is_waited_for_only_at_first(collect, site, monkeypatch):
    def noting(self, timers, amount):
        waited.update([len(outcomes)] if timers else [])
        learn(self, timers, amount)

    waited, outcomes, learn = set(), [], late_rows.TimerStats.waited_in_vain
    monkeypatch.setattr(late_rows.TimerStats, "waited_in_vain", noting)
    monkeypatch.setattr(late_rows, "TIMER_SECONDS", 3)
    site["/stock"] = "{}"
    code = """setInterval(() => slide.innerText++, 300); setTimeout(() => add('never'), 600000)
        setInterval(() => fetch('/stock').then(reply => reply.json()), 1500);"""
    longer, unknown = code + "add('second');", "setInterval(() => slide.title++, 500)"
    for page in (longer, longer, longer, code, code, code + unknown):
        outcomes.append(collect(page))
    assert outcomes == [(["first", "second"], None)] * 3 + [ONE] * 3
    assert waited == {0, 1, 3, 5}


def test_what_else_a_timer_does_changes_nothing(browser, site):
    """The page's script learns when it has been read, so that a slow machine changes nothing."""
    site["/"] = PAGE.format(
        code="""const id = setInterval(async () => {
            if (!window.isRead) return
            clearInterval(id); list.remove(); location = '/away'
            await fetch('/api/heartbeat'); fetch('/save', {method: 'POST', body: 'x'}).then(add)
        }, 100)"""
    )
    site["/api/heartbeat"] = site["/save"] = 500
    wait = late_rows.LateRows.wait

    async def telling(self):
        await self._frames.main.evaluate("window.isRead = true")
        return await wait(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(late_rows.LateRows, "wait", telling)
        answer = browser.get(site.url, page=listing())
    assert (rows_in(answer), answer.unfinished) == ONE


@pytest.mark.parametrize(
    ("code", "reply", "fault"),
    [
        ("load(to)", Reply("", 503, OPEN), "answered HTTP 503"),
        ("load(to)", Reply("", 502), ""),
        ("(async () => add(await (await fetch(to)).text()))()", raw(b""), "failed"),
        ("load(to, {method: 'POST', body: '{}'})", Reply("", 429, OPEN), "answered HTTP 429"),
        ("const x = new XMLHttpRequest; x.open('GET', to); x.send()", raw(b""), "failed"),
    ],
    ids=["status", "a gateway's page", "await", "a query", "XHR"],
)
def test_a_request_for_rows_to_another_site_that_fails(collect, new_site, code, reply, fault):
    (api := new_site("127.0.0.2"))["/search"] = reply
    rows, why = collect(f"const to = '{api.url}/search?page=2'; {code}")
    assert rows == ["first"] and why.startswith(f"{api.url}/search {fault}")


def test_another_site_that_is_slow_or_is_asked_again(collect, new_site):
    api, good = new_site("127.0.0.2"), Reply("late", 200, OPEN)
    api["/slow"], api["/shaky"] = slowly(good, 2), in_turn(Reply("", 503, OPEN), good)
    assert collect(f"load('{api.url}/slow')") == BOTH
    shaky = f"load('{api.url}/shaky')"
    assert collect(f"{shaky}.then(() => sleep(1500)).then(() => {shaky})") == BOTH


def test_requests_to_other_sites_that_are_not_for_rows(collect, new_site):
    other = new_site("127.0.0.2")
    other["*"], other["/chat/next"] = Reply("", 500, OPEN), drip(other)
    other["/vendor.js"] = f"fetch('{other.url}/d').then(reply => reply.json())"
    code = f"""const at = '{other.url}/'
        fetch(at + 'a').catch(() => {{}}); load(at + 'b', {{mode: 'no-cors'}})
        load(at + 'c', {{method: 'POST', body: 'x'}}); load(at + 'g/collect')
        load(at + 'chat/next'); const script = document.createElement('script')
        document.body.append(Object.assign(script, {{src: at + 'vendor.js'}}))
    """
    assert collect(code) == ONE and {"/a", "/b", "/c", "/d"} <= set(other.paths)


def test_rows_in_a_closed_shadow_root(collect):
    code = """slide.innerHTML = '<b>late</b>'
        slide.attachShadow({mode: 'closed'}).innerHTML = '<span class=row><slot></slot></span>'
        if (slide.shadowRoot) add('it was opened')"""
    assert collect(code) == BOTH
