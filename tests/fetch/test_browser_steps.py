"""A page's `steps`, in a real Chromium."""

import json
from base64 import b64encode
from hashlib import sha1

import pytest

from thresher.fetch.levels.browser import steps
from thresher.fetch.levels.script import Script, StepFailed
from thresher.model.secrets import Secrets
from thresher.source.spec import PageKind

from support.chromium import Browsing, listing, reading, rows_in, slowly
from support.site import Reply, redirect

PAGE = """<!doctype html><body>{}<ul><li class=row><b>old</b></ul><script>
const draw = (...names) => document.querySelector('ul').innerHTML =
    names.map(name => `<li class=row><b>${{name}}</b>`).join('')
const load = async url => draw(...await (await fetch(url)).json());
{}</script>"""
MENU = "<select id=size><option value=s>10 per page<option value=l>100 per page</select>"
GO = "<button id=go>Go</button>"
SECRETS = Secrets({"PASSWORD": "correct horse", "PIN": "4711"})


@pytest.fixture(scope="module")
def browser(services):
    with Browsing() as browsing:
        yield browsing


@pytest.fixture
def visit(browser, site, monkeypatch):
    """Serves a page, and gives a visit to it to run."""
    monkeypatch.setattr(steps, "IDLE_SECONDS", 1)
    browser.owned[:] = [site]

    def refusal(url):
        return None if site.host in url else "is out of scope"

    def send(html, code, *taken, path=None, kind=None, script=None, **keys):
        path = path or f"/{len(site.pages)}"
        site[path] = PAGE.format(html, code)
        page = listing() | (kind or {}) | {"steps": taken}
        rules = {"secrets": SECRETS, "refusal": refusal} | (script or {})
        given = Script(PageKind.model_validate(page).steps, **rules)
        return browser.send(site.url + path, page=page, script=given, **keys)

    return send


def outcomes(browser, **visits):
    """The rows of each visit, or the reason why it failed."""
    answers = browser.together(*visits.values())
    return {
        name: str(answer) if isinstance(answer, Exception) else rows_in(answer)
        for name, answer in zip(visits, answers, strict=True)
    }


def answer_late(request):
    """A WebSocket that answers its first message with "new", after three seconds."""
    key = request.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    head = b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: "
    request.socket.sendall(head + b64encode(sha1(key.encode()).digest()) + b"\r\n\r\n")
    slowly(request.socket.recv(100), 3)(request)
    request.socket.sendall(b"\x81\x03new")
    request.socket.recv(100)


def test_the_page_is_read_only_once_the_effect_has_come(browser, site, new_site, visit):
    elsewhere = new_site("127.0.0.2")
    site["/rows"] = slowly('["new"]', 1.5)
    elsewhere["/rows"] = slowly(Reply('["new"]', 200, {"Access-Control-Allow-Origin": "*"}), 6.5)
    site["/next"] = slowly(PAGE.format("", "draw('new')"), 1.5)
    site["/socket"] = answer_late
    effects = {
        "request": "load('/rows')",
        "timer": "setTimeout(draw, 3000, 'new')",
        "timer_then_request": "setTimeout(load, 1000, '/rows')",
        "request_then_timer": "fetch('/rows').then(() => setTimeout(draw, 1000, 'new'))",
        "skeleton": "draw('…'), setTimeout(draw, 1000, 'new')",
        "another_site": f"load('{elsewhere.url}/rows')",
        "socket": "socket.onmessage = event => draw(event.data); socket.send('more')",
        "navigation": "location = '/next'",
    }
    choose = ({"select": "#size", "value": "100 per page"}, {"wait_for": ".row"})
    connect = f"const socket = new WebSocket('ws://{site.host}/socket')"
    visits = {
        name: visit(MENU, f"{connect}; size.onchange = () => {{ {code} }}", *choose)
        for name, code in effects.items()
    }
    assert outcomes(browser, **visits) == {name: ["new"] for name in effects}


def test_each_action_works_as_a_person_would_do_it(browser, site, visit):
    site["/inner"] = "<input onkeyup='parent.show(this.value)'>"
    site["/tab"] = PAGE.format("", "draw('tab')")
    box = "<label>In stock<input type=checkbox hidden {} onchange=draw(this.checked)></label>"
    tall = "<p style='height:3000px'></p><p id=end>.</p>"
    seen = "new IntersectionObserver(([e]) => e.isIntersecting && draw('old', 'more')).observe(end)"
    typed = {"values": {"q": "${PASSWORD} {q}"}}
    found = outcomes(
        browser,
        by_value=visit(
            MENU, "size.onchange = () => draw(size.value)", {"select": "#size", "value": "l"}
        ),
        check=visit(box.format(""), "", {"check": "label", "text": "in stock"}),
        checked_already=visit(box.format("checked"), "", {"check": "input"}),
        by_text=visit(
            "<a onclick=draw(100)>100</a> <a onclick=draw(10)>10</a>",
            "",
            {"click": "a", "text": 10},
        ),
        hover=visit("<p onmouseover=draw('over')>Menu", "", {"hover": "p"}),
        frame=visit(
            "<iframe src=/inner></iframe>",
            "show = draw",
            {"fill": "input", "value": "x", "frame": "iframe"},
        ),
        shadow=visit(
            "<p id=host></p>",
            "host.attachShadow({mode: 'closed'}).innerHTML = '<button onclick=draw(1)>Go</button>'",
            {"click": "button"},
        ),
        new_tab=visit("<a href=/tab target=_blank>Go</a>", "", {"click": "a"}),
        scroll=visit(tall, seen, {"scroll": True}),
        scroll_to=visit(tall, seen, {"scroll": "#end"}),
        scraped_text=visit(
            "<input onchange=draw(this.value)>",
            "",
            {"fill": "input", "value": "{q} ${PIN}"},
            script=typed,
        ),
        optional=visit("", "", {"click": "#none", "optional": True}),
    )
    assert found == {
        "by_value": ["l"],
        "check": ["true"],
        "checked_already": ["old"],
        "by_text": ["10"],
        "hover": ["over"],
        "frame": ["x"],
        "shadow": ["1"],
        "new_tab": ["tab"],
        "scroll": ["old", "more"],
        "scroll_to": ["old", "more"],
        "scraped_text": ["${PASSWORD} {q} 4711"],
        "optional": ["old"],
    }


def test_a_step_that_fails_says_why(browser, site, new_site, visit):
    other, press = new_site(), {"click": "#go"}
    other["/"] = "<input>"
    site["/broken"], site["/away"] = 500, redirect(f"{other.url}/away")
    banner = "<div id=banner style='position:fixed;inset:0'></div>"

    def leading_to(path, **keys):
        return visit(GO, f"go.onclick = () => location = '{path}'", press, **keys)

    found = outcomes(
        browser,
        absent=visit(GO, "", {"wait_for": "#go"}, {"click": "#none"}),
        hidden=visit("<button id=go hidden></button>", "", press),
        disabled=visit("<button id=go disabled>Go</button>", "", press),
        covered=visit(GO + banner, "", press),
        option=visit(MENU, "", {"select": "#size", "value": 50}),
        request=visit(GO, "go.onclick = () => load('/broken')", press),
        gone=leading_to("/none"),
        robots=leading_to("/private", allows=lambda url: "private" not in url),
        scope=leading_to("/away"),
        secret=visit(
            f"<iframe src={other.url}></iframe>", "", {"fill": "input", "value": "${PIN}"}
        ),
    )
    assert {name: why.replace(site.url, "").partition(". ")[0] for name, why in found.items()} == {
        "absent": "step 2 (click #none): nothing matches it",
        "hidden": "step 1 (click #go): what it matches is hidden",
        "disabled": "step 1 (click #go): what it matches is disabled",
        "covered": "step 1 (click #go): div#banner lies over it",
        "option": "step 1 (select #size): it has no option with that value or label",
        "request": "step 1 (click #go): /broken answered HTTP 500",
        "gone": "step 1 (click #go): it leads to /none, which answered HTTP 404",
        "robots": "step 1 (click #go): it leads to /private, which robots.txt disallows, "
        "or whose host is blocked",
        "scope": f"step 1 (click #go): it leads to {other.url}/away, which is out of scope",
        "secret": f"step 1 (fill input): {other.url} is not given this source's secrets",
    }
    assert "/private" not in site.paths
    assert other.paths == ["/"]


def test_a_form_leads_on_at_the_hosts_pace_and_links_resolve_there(browser, site, visit):
    site["/find"], site["/found/"] = redirect("/found/", 303), PAGE.format("", "draw('found')")
    turns = []

    async def take_turn():
        turns.append(len(site.paths))

    form = "<form method=post action=/find><input name=q></form>"
    search = ({"fill": "input", "value": "oats"}, {"press": "enter"})
    answer = browser.run(visit(form, "", *search, take_turn=take_turn))
    assert (rows_in(answer), answer.url) == (["found"], f"{site.url}/found/")
    assert (turns, site.requests[1].body) == ([1, 2], b"q=oats")


def test_only_the_last_step_may_lead_to_a_file(browser, site, visit):
    site["/all.csv"] = Reply("sku\nA1\n", 200, {"Content-Type": "text/csv"})
    link, click = "<a href=/all.csv>Export</a>", {"click": "a"}
    last, first = browser.together(visit(link, "", click), visit(link, "", click, click))
    assert (last.body, last.url) == (b"sku\nA1\n", f"{site.url}/all.csv")
    assert str(first).endswith("/all.csv, which is no page. Only the last step may")


def test_only_a_banner_that_the_session_has_closed_may_be_missing(browser, visit):
    jar = []
    session = {"jar": lambda: jar, "keep_cookies": jar.extend}
    code = """ok.onclick = () => { document.cookie = 'ok=1'; ok.remove() }
        go.onclick = () => go.remove()
        if (document.cookie) ok.remove(), go.remove()"""
    page = ("<button id=ok>OK</button>" + GO, code, {"click": "#ok"}, {"click": "#go"})
    assert rows_in(browser.run(visit(*page, **session))) == ["old"]
    with pytest.raises(StepFailed, match=r"step 2 \(click #go\): nothing matches"):
        browser.run(visit(*page, **session))


def test_a_response_replaces_those_from_before_its_step_unless_it_adds_rows(browser, site, visit):
    site["/api/1"], site["/api/2"] = '["one"]', '["two"]'
    first = "load('/api/1'); "
    answers = browser.together(
        visit(
            MENU,
            first + "size.onchange = () => load('/api/2')",
            {"select": "#size", "value": "l"},
            kind=reading("/api/"),
        ),
        visit(
            GO,
            first + "go.onclick = () => fetch('/api/2').then(() => draw('one', 'two'))",
            {"click": "#go"},
            kind=reading("/api/"),
        ),
    )
    read = [[json.loads(text)[0] for _, text in answer.responses] for answer in answers]
    assert read == [["two"], ["one", "two"]]


def test_a_screenshot_is_the_same_whatever_the_secrets_are(browser, site, visit):
    echoes = """box.oninput = () => {
        const typed = box.value
        echo.innerHTML = `Wrong: ${typed.toUpperCase()} <i>${[...typed].join('</i><i>')}</i>`
        echo.dataset.after = typed
        canvas.getContext('2d').fillText(typed, 10, 10)
        inner.contentDocument.body.textContent = typed.slice(0, 10)
    }"""
    html = """<style>p::after {content: attr(data-after)}</style>
        <input id=box><p id=echo role=alert></p>
        <canvas id=canvas></canvas><iframe id=inner></iframe>"""

    def failing(value, secrets):
        taken = ({"fill": "#box", "value": value}, {"check": "#box"})
        return visit(html, echoes, *taken, script={"secrets": Secrets(secrets)})

    first, second, plain = browser.together(
        failing("${KEY}", {"KEY": "correct horse"}),
        failing("${KEY}", {"KEY": "battery stone"}),
        failing("battery stone", {}),
    )
    assert first.screenshot == second.screenshot != plain.screenshot
    assert first.chain == second.chain != plain.chain


def test_a_typed_secret_is_not_in_the_html(browser, visit):
    mirrored = "<input oninput=\"this.setAttribute('value', this.value); draw('typed')\">"
    answer = browser.run(visit(mirrored, "", {"fill": "input", "value": "${PIN}"}))
    assert (rows_in(answer), b'"4711"' in answer.body) == (["typed"], False)
