"""The browser level under `thresher run`."""

import json
import os
import signal
import socket
import tempfile
from pathlib import Path

import psutil
import pytest

import thresher

from support import chromium
from support.project import wait_until
from support.site import Reply, redirect

SHELL = """<body><ul></ul><button>More</button><script>
let page = 0
const button = document.querySelector('button')
button.onclick = async () => {
    const {items, last} = await (await fetch('/api/' + ++page)).json()
    for (const {sku, price} of items) {
        document.querySelector('ul').innerHTML += `<li><b>${sku}</b><i>${price}</i></li>`
    }
    if (last) button.remove()
}
button.click()
</script>"""
FROM_HTML = {"each": "li", "key": "sku", "fields": {"sku": "b", "price": "i"}}
FROM_JSON = {
    "each": {"response": "/api/", "json": "items"},
    "key": "sku",
    "fields": {"sku": {"json": "sku"}, "price": {"json": "price"}},
}


@pytest.fixture
def shop(project, site, services):
    chromium.require()
    site["/"] = SHELL
    for page in (1, 2):
        reply = {"items": [{"sku": f"S{page}", "price": f"{page}.50"}], "last": page == 2}
        site[f"/api/{page}"] = Reply(json.dumps(reply), 200, {"Content-Type": "application/json"})
    fetch = {"levels": ["http", "browser"], "retries": 0}
    return lambda **kind: project.source(site, fetch=fetch, pages={"listing": kind})


def test_a_page_that_is_not_rendered_climbs_to_the_browser(project, site, shop):
    project.cli("run", shop(wait_for="li", record=FROM_HTML))
    assert project.prices() == {"S1": "1.50"}
    assert site.paths == ["/", "/", "/api/1"]


def test_rows_from_the_responses_to_clicks(project, site, shop):
    project.cli("run", shop(click="button", record=FROM_JSON))
    assert project.prices() == {"S1": "1.50", "S2": "2.50"}
    assert site.paths == ["/", "/api/1", "/api/2"]


def test_a_list_that_is_not_whole_is_a_dead_letter(project, site, shop):
    site["/api/2"] = 404
    project.start("run", shop(wait_for="li", click="button", record=FROM_HTML)).communicate()
    [letter] = project.dead()
    assert "/api/2 answered HTTP 404" in str(letter)


def test_rows_whose_request_fails_are_not_removed(project, site, shop, new_site):
    api, row = new_site("127.0.0.2"), "<li><b>{}</b><i>1</i></li>".format
    site["/"] = chromium.script(f"fetch('{api.url}').then(r => r.text()).then(show)", row("A"))
    fetch, kind = {"levels": "browser"}, {"wait_for": "li", "record": FROM_HTML}
    source = project.source(site, fetch=fetch, hosts="127.0.0.2", pages={"listing": kind})
    for body, status in ((row("B"), 200), ("", 503)):
        api["/"] = Reply(body, status, {"Access-Control-Allow-Origin": "*"})
        project.start("run", source).communicate()
        assert set(project.prices()) == {"A", "B"}
    [letter] = project.dead()
    assert "answered HTTP 503" in str(letter) and "fetch.browser.ignore" in str(letter)


def test_cookies_pass_whole_from_page_to_page(project, site, shop):
    def setting(cookie, body=""):
        return Reply(body, 200, {"Set-Cookie": cookie})

    def page(code):
        return chromium.script(f"{code}.then(() => show(`<li>[${{document.cookie}}]</li>`))")

    rotating = page(
        "document.cookie = 'pass=1'; document.cookie = 'old=; max-age=0'; fetch('/api')"
    )
    site["/"] = setting("old=1; Path=/", "<a href=/one>one</a>")
    site["/one"] = setting("sid=1; HttpOnly; Path=/", f"<a href=/two>two</a>{rotating}")
    site["/api"] = setting("sid=2; HttpOnly; Path=/")
    site["/two"] = "<a href=/three>three</a>" + page("fetch('/api')")
    site["/three"] = "<p>over HTTP"
    record = {"key": "seen", "fields": {"seen": "li"}}
    pages = {
        "rendered": {"match": "/(one|two)", "wait_for": "li", "follow": "a", "record": record},
        "plain": {"follow": "a"},
    }
    project.cli("run", project.source(site, fetch={"levels": ["http", "browser"]}, pages=pages))
    sent = {
        request.path: set((request.headers["Cookie"] or "").split("; ")) for request in site.seen
    }
    assert sent["/two"] == sent["/three"] == {"sid=2", "pass=1"}
    assert [row["seen"] for row in thresher.records("shop")] == ["[pass=1]"]


def test_the_sources_cookies_go_to_no_other_port(project, site, shop, new_site):
    listed, own = new_site(), new_site()
    asked = [f"{listed.url}/bare", "/set", f"{listed.url}/back", "/away", f"{own.url}/own"]
    site["/"] = chromium.script(
        f"(async () => {{ for (const to of {asked}) await fetch(to, "
        "{mode: 'no-cors', credentials: 'include'}) })()",
        "<li><b>A</b><i>1</i></li>",
    )
    site["/set"], own["/"] = Reply("", 200, {"Set-Cookie": "sid=1"}), "<li><b>B</b><i>1</i></li>"
    listed["/back"], site["/away"] = redirect(f"{site.url}/home"), redirect(f"{listed.url}/led")
    fetch = {"levels": "browser", "cookies": {"member": "a-secret"}}
    pages = {"listing": {"record": FROM_HTML}}
    start = [site.url, own.url]
    project.cli(
        "run", project.source(site, fetch=fetch, start=start, hosts=listed.host, pages=pages)
    )
    sent = {
        request.path: request.headers["Cookie"] or ""
        for request in site.seen + listed.seen + own.seen
    }
    assert [sent[path] for path in ("/bare", "/back", "/led")] == ["", "sid=1", "sid=1"]
    assert sent["/home"] == sent["/own"] == "member=a-secret; sid=1"


def test_links_are_relative_to_the_address_that_a_script_set(project, site, shop):
    site["/"] = chromium.script("history.replaceState(0, '', '/en/shop/'); show('<a href=x>x</a>')")
    record = {"key": "to", "fields": {"to": {"css": "a", "type": "url"}}}
    project.cli("run", shop(wait_for="a", record=record))
    assert [row["to"] for row in thresher.records("shop")] == [f"{site.url}/en/shop/x"]


PARTS = """<iframe src=/in/frame></iframe><x-list></x-list>
<div id=box style="height: 300px; overflow: auto"><ul style="height: 6000px; margin: 0"></ul></div>
<ul id=wheeled></ul><script>
const row = (sku, style) => `<li style="${style}"><b>${sku}</b><i>1</i><a href=p>See</a></li>`
document.querySelector('x-list').attachShadow({mode: 'open'}).innerHTML = row('shadow', '')
box.firstChild.style.position = 'relative'
box.onscroll = () => box.firstChild.innerHTML = [...Array(10).keys()]
    .map(at => Math.floor(box.scrollTop / 30) + at)
    .map(at => row(at, `position: absolute; height: 30px; top: ${at * 30}px`)).join('')
box.onscroll()
let first = 0
wheeled.onwheel = ({deltaY}) => {
    first = Math.max(0, Math.min(first + Math.round(deltaY / 30), 20))
    wheeled.innerHTML = [...Array(10).keys()].map(at => row(`w${first + at}`, '')).join('')
}
wheeled.onwheel({deltaY: 0})
</script>"""


def test_rows_in_a_frame_a_shadow_root_and_virtual_lists_replay(project, site, shop, monkeypatch):
    site["/"], site["/in/frame"] = PARTS, "<li><b>frame</b><i>1</i><a href=p>See</a></li>"
    project.cli("run", shop(wait_for="li", record=FROM_HTML))
    wheeled = (f"w{number}" for number in range(30))
    assert set(project.prices()) == {"frame", "shadow", *map(str, range(200)), *wheeled}
    asked, fields = len(site.seen), FROM_HTML["fields"] | {"to": {"css": "a", "type": "url"}}
    monkeypatch.setenv("THRESHER_BROWSER", "/absent")
    project.cli("replay", shop(wait_for="li", record=FROM_HTML | {"fields": fields}))
    links = {row["sku"]: row["to"].removeprefix(site.url) for row in thresher.records("shop")}
    assert (len(links), links["frame"], links["199"]) == (232, "/in/p", "/p")
    assert len(site.seen) == asked


def test_a_frame_on_another_host_obeys_that_hosts_robots_txt(project, site, shop, new_site):
    other, row = new_site("127.0.0.2"), "<li><b>{}</b><i>1</i></li>".format
    site["/"], other["/list"] = f"{row('A')}<iframe src={other.url}/list></iframe>", row("B")
    keys = {"hosts": "127.0.0.2", "pages": {"listing": {"record": FROM_HTML}}}
    source = project.source(site, fetch={"levels": "browser"}, **keys)
    project.cli("run", source)
    other["/robots.txt"] = "User-agent: *\nDisallow: /list"
    project.start("run", source).communicate()
    assert (set(project.prices()), other.paths) == ({"A", "B"}, ["/list"])
    [letter] = project.dead()
    assert f"the frame {other.url}/list is disallowed by robots.txt" in str(letter)


@pytest.mark.parametrize("how", ["Ctrl-C", "kill the run", "kill the run and its workers"])
def test_no_browser_outlives_its_run(project, site, shop, how):
    site["/"] = "<script>fetch('/began').finally(() => { while (true); })</script>"
    source = shop(wait_for="li", record=FROM_HTML)
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"TMPDIR": scratch}
        run = project.start("run", source, start_new_session=True, env=environment)
        wait_until(lambda: "/began" in site.paths)
        [server] = psutil.Process(run.pid).children()
        workers = [*server.children(), server]
        processes = psutil.Process(run.pid).children(recursive=True)
        assert list(Path(scratch).glob("*profile*"))
        if how == "Ctrl-C":
            os.killpg(run.pid, signal.SIGINT)
        else:
            for process in (run, *(workers if "workers" in how else ())):
                process.kill()
        errors = run.communicate(timeout=60)[1]
        wait_until(lambda: not chromium.running(processes))
        assert "Traceback" not in errors, errors
        # Playwright's driver may complain of a broken pipe when its worker is killed under it.
        assert "workers" in how or "Error" not in errors, errors
        assert list(Path(scratch).iterdir()) == []
    assert project.dead() == []


def test_only_the_browser_can_use_its_proxy(project, site, new_site, services):
    chromium.require()
    proxy, replies = new_site(), []

    def page(request):
        """While the browser waits, another process tries each port that the run listens on."""
        family = [run := psutil.Process(process.pid), *run.children(recursive=True)]
        for item in (item for member in family for item in member.net_connections("tcp")):
            if item.status == psutil.CONN_LISTEN:
                with socket.create_connection(item.laddr) as stranger:
                    stranger.sendall(f"GET {site.url}/stolen HTTP/1.1\r\n\r\n".encode())
                    replies.append(stranger.recv(12))
        return "<ul><li><b>S1</b><i>1.50</i></ul><script>fetch('/private')</script>"

    proxy[f"{site.url}/"] = page
    proxy[f"{site.url}/private"] = Reply("", 401, {"WWW-Authenticate": 'Basic realm="site"'})
    fetch = {"levels": ["browser"], "proxy": f"http://me:pass@{proxy.host}"}
    source = project.source(site, fetch=fetch, pages={"listing": {"record": FROM_HTML}})
    process = project.start("run", source)
    process.communicate()
    assert process.returncode == 0 and set(replies) == {b"HTTP/1.1 407"}
    assert f"{site.url}/stolen" not in proxy.paths and f"{site.url}/private" in proxy.paths
    assert {seen.headers["Proxy-Authorization"] for seen in proxy.seen} == {"Basic bWU6cGFzcw=="}
    assert not any("Authorization" in seen.headers for seen in proxy.seen)
