"""A real Chromium for the tests."""

import asyncio
import time
from contextlib import suppress
from weakref import WeakSet

from thresher.extract.markup import Markup
from thresher.fetch.levels.base import Ask, LevelOff, Surroundings
from thresher.fetch.levels.browser import BrowserLevel
from thresher.fetch.levels.browser.process import find_chromium
from thresher.source.spec import PageKind, Spec

from support import services
from support.project import is_over

SHOW = "const show = text => document.body.insertAdjacentHTML('beforeend', `<p>${text}</p>`);"
PATIENCE = 120  # the timeout of a page that is expected to come, however busy the machine


def script(code, html=""):
    return f"<!doctype html><body>{html}<script>{SHOW}{code}</script>"


def slowly(reply, seconds=0.6):
    return lambda request: time.sleep(seconds) or reply


def reading(pattern):
    fields = {"id": {"json": "id"}}
    return {"record": {"each": {"response": pattern, "json": "@"}, "key": "id", "fields": fields}}


def is_installed():
    with suppress(LevelOff):
        return bool(find_chromium())
    return False


def require():
    services.require("Chromium", is_installed())


def spec_with(**browser):
    return Spec.model_validate({"pages": {"page": {}}, "fetch": {"browser": browser}})


def running(processes):
    return [process for process in processes if not is_over(process)]


class Browsing:
    """A BrowserLevel on a loop of its own. It trusts every loopback site but the `strangers`."""

    def __init__(self, **settings):
        require()
        self.strangers, self.named, self.owned, self.headers = [], [], [], {}
        surroundings = Surroundings(
            spec_with(**settings),
            trusts=lambda url: not any(site.host in url for site in self.strangers),
            headers_for=lambda url: self.headers.get(url.split("/")[2], ()),
            owns=lambda url: any(site.host in url for site in self.owned),
            names=lambda url: any(site.host in url for site in self.named),
        )
        self.level = BrowserLevel(surroundings)
        self._visits, serve = WeakSet(), self.level._serve
        self.level._serve = lambda visit: self._visits.add(visit) or serve(visit)
        self._runner = asyncio.Runner()
        self.run = self._runner.run

    def send(self, url, *, until=None, page=None, times_out=None, **keys):
        """`until` is text that a ready page holds.

        The timeout comes a second after `times_out` holds for the visit, so that a slow machine
        does not bring it sooner.
        """
        if until:
            keys["is_ready"] = lambda answer: until.encode() in answer.body
        kind = PageKind.model_validate(({"wait_for": "p"} if until else {}) | (page or {}))
        ask = Ask(url, page=kind, **{"timeout": PATIENCE} | keys)
        return self._timing_out(ask, times_out) if times_out else self.level.send(ask)

    async def _timing_out(self, ask, condition):
        sending = asyncio.create_task(self.level.send(ask))
        while not sending.done():
            await asyncio.sleep(0.02)
            for visit in list(self._visits):
                if visit.ask is ask and condition(visit):
                    visit._deadline = min(visit.deadline, time.monotonic() + 1)
        return sending.result()

    def get(self, url, **keys):
        return self.run(self.send(url, **keys))

    def together(self, *sends):
        """The answer or the error of each."""

        async def gather():
            return await asyncio.gather(*sends, return_exceptions=True)

        return self.run(gather())

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self._runner:
            self.run(self.level.close())


def rows_in(answer, css=".row"):
    """The text of each, as the extractor reads it."""
    markup = Markup(answer.body, "utf-8", xml=False)
    return [markup.text(row) for row in markup.select(markup.root, css)]


def listing(each=".row", **fields):
    fields = fields or {"name": "b"}
    return {"record": {"each": each, "key": next(iter(fields)), "fields": fields}}
