"""The console as a person uses it, in real Chromium."""

import html
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import thresher
from thresher.api import search
from thresher.fetch.levels.browser.process import find_chromium

from support import chromium
from support.catalogue import get, publish
from support.site import product

expect.set_options(timeout=90_000)

HOSTILE = (
    """"'><img class=planted src=x onerror=alert(1)></td></script>`<b class=planted>`{{7*7}}"""
)


@pytest.fixture
def page(console, services):
    """It says yes to every question, and fails the test on any error or CSP violation."""
    chromium.require()
    faults = []

    def answer(dialog):
        faults.extend([dialog.message] if dialog.type != "confirm" else [])
        dialog.accept()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.set_default_timeout(90_000)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", answer)
        yield page
    assert faults == []


def test_from_login_through_a_held_run_a_retry_a_flow_and_a_search(project, site, console, page):
    site.stock(3)
    site["/p/3"] = 500
    thresher.run(project.source(site, fetch={"retries": 0}))
    thresher.quarantine("shop")
    site["/p/1"] = product("S1", "2.50")
    thresher.run("shop")
    thresher.quarantine("shop", False)

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()

    page.goto(f"{console.url}/")
    page.get_by_label("API key or login link").fill(console.key("walker"))
    press("Log in")

    page.get_by_role("link", name="Review").click()
    expect(page.locator("#checks")).to_contain_text("The source is in quarantine")
    expect(page.locator(".pairs .was")).to_have_text("1.00")
    expect(page.locator(".pairs .now")).to_have_text("2.50")
    press("Publish")
    expect(page.locator("#errands")).to_contain_text("Publish run 2 of shop: done.")
    expect(page.get_by_role("button", name="Publish")).to_have_count(0)
    assert project.prices() == {"S1": "2.50", "S2": "1.00"}

    story = "<p>This kettle is hammered from copper, and whistles when the water boils.</p>"
    site["/p/3"] = product("S3") + f"</p><article>{story * 3}</article>"
    press("Dead letters", "link")
    page.get_by_role("link", name="HTTP 500").click()
    press("Retry")
    expect(page.locator("#errands")).to_contain_text("1 mended, 0 still failing")
    expect(page.locator("#state")).to_contain_text("resolved")
    assert "S3" in project.prices()

    press("Flows", "link")
    page.locator("#flows tbody tr").last.get_by_role("link").first.click()
    expect(page.locator(".graph .node")).to_have_count(4)
    page.locator(".graph .node.bad").click()
    page.wait_for_url(re.compile(r"/jobs/\d+"))
    expect(page.locator("main")).to_contain_text("HTTP 500")

    assert search.search("kettle")  # this console has nothing beside it to feed the index
    page.keyboard.press("/")
    page.keyboard.type("copper kettle\n")
    expect(page.locator(".results mark").first).to_have_text(re.compile("kettle|copper"))
    page.locator(".results h2 a").click()
    expect(page.locator("main")).to_contain_text("whistles when the water boils")

    press("Log out")
    page.wait_for_url(re.compile("/login"))
    page.goto(f"{console.url}/dead")
    assert "/login" in page.url


def test_scraped_text_stays_text(project, site, console, page):
    shared = {"shared": {"table": "goods", "match": ["name"]}}
    for name, more in (("outlet", "s"), ("shop", "x"), ("shop", "")):
        rows = [(HOSTILE, HOSTILE + more, 1, [HOSTILE]), ("js", "javascript:alert(1)", 2)]
        rows += [(f"{HOSTILE}{n}", HOSTILE, HOSTILE) for n in range(2)]
        publish(project, site, rows, name, shared)
    thresher.quarantine("shop", reason=HOSTILE)
    held = publish(project, site, [(HOSTILE, HOSTILE * 2, 1), *rows[1:]], "shop", shared)
    record = get(console, "/api/sources/shop/records")["items"][0]["id"]
    letter = get(console, "/api/dead", source="shop")["items"][0]
    paths = [
        *("/", "/dead", f"/dead/{letter['id']}", "/matches", f"/runs/{held.run}"),
        "/dead?" + urlencode({"source": "shop", "reason": letter["reason"]}),
        "/dead?" + urlencode({"reason": HOSTILE}),
        *(f"/sources/shop{tab}" for tab in ("", "/records", "/changes", f"/records/{record}")),
        "/sources/goods/records?" + urlencode({"value": HOSTILE}),
    ]
    console.log_in(page)
    for path in paths:
        assert page.goto(console.url + path).status == 200
        assert "img class=planted" in page.text_content("main"), path
        assert page.locator(".planted, [onerror], [href^=javascript]").count() == 0, path
    missing = console.reader.get("/dead", params={"source": HOSTILE})
    assert "<img" not in missing.text and HOSTILE in html.unescape(missing.text)


def test_a_refresh_keeps_the_readers_place(project, site, console, page):
    site.stock(40)
    site.pages |= {f"/p/{n}": product(f"S{n}", "ask") for n in range(1, 31)}
    thresher.run(project.source(site))
    thresher.run("shop")
    letters = project.dead()
    page.clock.install()
    console.log_in(page)

    def refresh(then_gone):
        """As when some seconds pass. It is over once that element has gone."""
        page.clock.fast_forward(11_000)
        expect(page.locator(then_gone)).to_have_count(0)

    page.goto(f"{console.url}/dead?{urlencode({'reason': letters[0]['reason']})}")
    page.locator("#search-box").fill("half a thou")
    button = page.locator(f"#letter-{letters[20]['id']}").get_by_role("button", name="Dismiss")
    button.focus()
    top = button.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0
    thresher.dismiss("shop", [letters[0]["id"]])
    refresh(f"#letter-{letters[0]['id']}")
    expect(button).to_be_focused()
    assert button.bounding_box()["y"] == pytest.approx(top, abs=2)
    assert page.input_value("#search-box") == "half a thou"

    page.goto(f"{console.url}/sources/shop")
    page.get_by_text("Show the figures").first.click()
    page.locator("#runs").evaluate("one => one.append(document.createElement('hr'))")
    page.locator(".chart details").first.evaluate("one => one.mine = true")
    refresh("#runs hr")
    assert page.locator(".chart details").first.evaluate("one => one.open && one.mine")


def test_the_frame_by_keyboard_and_on_a_phone(console, page):
    console.log_in(page)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_be_focused()

    def paper():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = paper()
    page.get_by_role("button", name="Switch theme").click()
    page.reload()
    assert paper() != light

    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_role("link", name="Matches")).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Matches").click()
    expect(page.locator("h1")).to_have_text("Matches")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
