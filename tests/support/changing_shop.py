"""A seeded shop on several hosts that changes between crawls, and can hold a crawl back."""

import random
import threading
import time

from support.site import links, product, redirect

_PER_LISTING = 20


class ChangingShop:
    def __init__(self, sites, products):
        self._sites, self._chance = sites, random.Random(products)
        self._prices, self._made = dict.fromkeys(range(products), 1), products
        self._allowance, self._changed = None, threading.Condition()
        self.asked, self.last_request_at = set(), 0

    def source(self, project):
        starts = [f"{site.url}/" for site in self._sites]
        return project.source(self._sites[0], start=starts, fetch={"timeout": "10m"})

    @property
    def published(self):
        return [f"S{number}" for number in self._prices]

    def change(self):
        """A few products go and come, and many have a new price. One page is always invalid."""
        for number in self._chance.sample(sorted(self._prices), 5):
            del self._prices[number]
        self._prices |= dict.fromkeys(range(self._made, self._made + 5), 1)
        self._made += 5
        pages = {self._url("/p/invalid", 0): product("invalid", "ask us")}
        for number in self._prices:
            self._prices[number] += self._chance.random() < 0.5
            page = product(f"S{number}", f"{self._prices[number]}.{number % 100:02}")
            pages[self._url(f"/p/{number}", number)] = page
            pages[self._url(f"/moved/{number}", number + 1)] = redirect(
                self._url(f"/p/{number}", number), 301
            )
        pages |= self._listings()
        for site in self._sites:
            own = {url: page for url, page in pages.items() if url.startswith(f"{site.url}/")}
            site.pages = {url.removeprefix(site.url): self._held(url, own[url]) for url in own}
            site.seen.clear()

    def hold_after(self, more):
        """Once that many more pages have been asked for, further ones wait. None lets all go."""
        with self._changed:
            self._allowance = None if more is None else len(self.asked) + more
            self._changed.notify_all()

    def _url(self, path, number):
        return self._sites[number % len(self._sites)].url + path

    def _listings(self):
        """Each is found only through the one before it. Every tenth link is a redirect."""
        pages = {f"{site.url}/": links(self._url("/list/0", 0)) for site in self._sites}
        for index, first in enumerate(range(0, self._made, _PER_LISTING)):
            targets = [
                self._url(f"/p/{n}", n) if n % 10 else self._url(f"/moved/{n}", n + 1)
                for n in range(first, first + _PER_LISTING)
                if n in self._prices
            ]
            following = self._url(f"/list/{index + 1}", index + 1)
            invalid = self._url("/p/invalid", 0)
            pages[self._url(f"/list/{index}", index)] = links(*targets, following, invalid)
        return pages

    def _held(self, url, page):
        def may_go():
            return self._allowance is None or url in self.asked or len(self.asked) < self._allowance

        def answer(request):
            with self._changed:
                self._changed.wait_for(may_go, timeout=300)
                self.asked.add(url)
                self.last_request_at = time.monotonic()
            return page

        return answer
