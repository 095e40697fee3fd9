"""An archived page runs nothing and connects nowhere, in a frame or opened alone."""

import pytest
from playwright.sync_api import sync_playwright

import thresher
from thresher.fetch.levels.browser.process import find_chromium

from support import chromium
from support.project import wait_until
from support.site import Reply

RESTLESS = """<!doctype html><html><head><meta charset="windows-1251"><base href="{to}/">
<meta http-equiv="refresh" content="0;url={to}/refresh"><link rel="preconnect" href="{to}">
<link rel="dns-prefetch" href="{to}"><link rel="prefetch" href="{to}/next">
<link rel="stylesheet" href="{to}/sheet"><link rel="icon" href="{to}/icon">
<style>@import "{to}/import"; h1 {{ color: rgb(1, 2, 3); background: url({to}/back) }}</style>
</head><body onload="document.body.append('ran')"><h1>Привет</h1>
<script>document.body.append('ran'); fetch('{to}/fetch')</script><script src="{to}/js"></script>
<img src="{to}/img" srcset="{to}/set 2x"><video src="{to}/video" poster="{to}/poster"></video>
<iframe src="{to}/frame"></iframe><iframe srcdoc="<link rel=preconnect href={to}>"></iframe>
<object data="{to}/object"></object><noscript><link rel="preconnect" href="{to}"></noscript>
<svg><image href="{to}/svg"/><a href="{to}/svga"><text y="20">drawn</text></a></svg>
<a href="{to}/link" ping="{to}/ping" target="_top">onward</a>
<form action="{to}/form"><button formaction="{to}/button">send</button></form>"""
DRAWING = """<svg xmlns="http://www.w3.org/2000/svg"><image href="{to}/svg"/>
<script>fetch("{to}/fetch")</script></svg>"""
SHEET = """<?xml version="1.0" encoding="windows-1251"?><?xml-stylesheet href="{to}/xsl"?>
<note>Привет</note>"""


@pytest.fixture
def elsewhere(new_site):
    """A site that also counts connections on which nothing is asked."""
    site = new_site()
    site.connections = []
    site.verify_request = lambda _, address: site.connections.append(address) or True
    return site


@pytest.mark.services
def test_an_archived_page_runs_nothing_and_connects_nowhere(project, site, elsewhere, console):
    chromium.require()
    kinds = {
        "/page": (RESTLESS, "text/html"),
        "/drawing": (DRAWING, "image/svg+xml"),
        "/sheet": (SHEET, "application/xml"),
        "/data": ('{{"html": "<img src={to}/json>"}}', "application/json"),
        "/file": ("%PDF-1.4 <img src={to}/pdf>", "application/pdf"),
    }
    for path, (text, kind) in kinds.items():
        headers = {"Content-Type": kind, "Link": f"<{elsewhere.url}>; rel=preconnect"}
        site[path] = Reply(text.format(to=elsewhere.url).encode("cp1251"), headers=headers)
    thresher.run(project.source(site, start=[site.url + one for one in kinds], pages={"page": {}}))
    stored = project.sql("SELECT url, source_id, id, capture_id FROM thresher_pages")
    views = {
        url.removeprefix(site.url): (f"/pages/{source}-{id.hex()}", capture.hex())
        for url, source, id, capture in stored
    }

    def try_to_leave(frame):
        heading = frame.locator("h1")
        assert heading.inner_text() == "Привет"
        assert heading.evaluate("one => getComputedStyle(one).color") == "rgb(1, 2, 3)"
        for word in ("onward", "send"):
            frame.get_by_text(word).click()
        assert "ran" not in frame.locator("body").inner_text()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.set_default_timeout(chromium.PATIENCE * 1000)
        console.log_in(page)
        view, capture = views["/page"]
        page.goto(f"{console.url}{view}?version={capture}")
        try_to_leave(page.frame_locator("iframe[sandbox='']"))
        shown = {}
        for path, (_, capture) in views.items():
            page.goto(f"{console.url}/captures/{capture}/body")
            assert page.evaluate("origin") == "null"
            shown[path] = page.inner_text("body")
            if path == "/page":
                try_to_leave(page)
        assert elsewhere.connections == []

        page.goto(f"{site.url}/drawing")  # as it is, it does reach out
        wait_until(lambda: elsewhere.connections)
    assert "<script>" in shown["/drawing"] and "<img" in shown["/data"]
    assert "<note>Привет" in shown["/sheet"] and "not a page" in shown["/file"]

    download = console.reader.get(f"/captures/{views['/file'][1]}/download")
    assert download.content == site.pages["/file"].body
    assert download.headers["content-disposition"].startswith("attachment")
    assert console.reader.get(f"/captures/{'0' * 32}/body").status_code == 404
