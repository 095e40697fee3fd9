"""A seeded shop that lives for some days under the real scheduler, and what thresher made of it.

A day passes by ageing every time in the database. The operator does two things: mends the
selectors on the last day of a redesign and replays, and discards what a half-empty catalogue gave.
"""

import random
import time
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise

import thresher
from thresher.api.status import past_runs, status

from support import command
from support.ageing import age
from support.site import Reply

DAY = 86_400
_PER_PAGE = 20
_CHALLENGE = "<title>Just a moment...</title>"
SIXTY_DAYS = {
    **dict.fromkeys((11, 12), "outage"),
    **dict.fromkeys((20, 21, 22), "wall"),
    **dict.fromkeys((31, 32), "redesign"),
    **dict.fromkeys((39, 40), "quiet redesign"),
    **dict.fromkeys((47, 48), "half-empty"),
    54: "placeholder prices",
}
_SHOULD_HOLD = ("quiet redesign", "half-empty", "placeholder prices")


class Shop:
    def __init__(self, seed, size):
        self.random, self.products, self.event = random.Random(seed), {}, None
        self.classes = {"price": "price", "brand": "brand"}
        self._volatile, self._flaky, self._made = set(), set(), 0
        for _ in range(size):
            self._add()

    def next_day(self, event):
        chance = self.random.random
        if event != self.event and event in ("redesign", "quiet redesign"):
            self.classes["price" if event == "redesign" else "brand"] += "-new"
        self.event = event
        for sku, (price, brand) in list(self.products.items()):
            if chance() < 0.01:
                del self.products[sku]
            elif chance() < (0.5 if sku in self._volatile else 0.02):
                self.products[sku] = (price + Decimal(self.random.randint(1, 200)) / 100, brand)
        for _ in range(self.random.randint(0, 2)):
            self._add()
        self._flaky = {sku for sku in self.products if chance() < 0.03}

    def _add(self):
        self._made += 1
        sku, pick = f"S{self._made:04}", self.random
        brand = f"Brand {pick.randint(1, 8)}" if pick.random() < 0.85 else None
        self.products[sku] = (Decimal(pick.randint(100, 9000)) / 100, brand)
        self._volatile |= {sku} if pick.random() < 0.15 else set()

    def __call__(self, request):
        if self.event == "outage":
            return 500
        if request.path == "/robots.txt":
            return 404
        if self.event == "wall":
            return Reply(_CHALLENGE, 403 if len(request.path) % 2 else 200)
        noise = f"<aside>Seen by {time.monotonic_ns()} people</aside>"
        kind, _, name = request.path[1:].partition("/")
        page = self._product(name) if kind == "p" else self._listing(int(name or 0))
        return page + noise if isinstance(page, str) else page

    def _listing(self, number):
        skus = list(self.products)[:: 2 if self.event == "half-empty" else 1]
        shown = skus[number * _PER_PAGE :]
        more = f"<a href=/list/{number + 1}>next</a>" if shown[_PER_PAGE:] else ""
        return "".join(f"<a href=/p/{sku}>{sku}</a>" for sku in shown[:_PER_PAGE]) + more

    def _product(self, sku):
        if sku in self._flaky:
            self._flaky.remove(sku)
            return 502
        if sku not in self.products:
            return 404
        price, brand = self.products[sku]
        price = 0 if self.event == "placeholder prices" else price
        written = f"{price:.{2 + 2 * (time.monotonic_ns() // 1000 % 2)}f}"  # 12.50, or 12.5000
        maker = f"<p class={self.classes['brand']}>{brand}</p>" if brand else ""
        return f"<h1>{sku}</h1><p class={self.classes['price']}>{written}</p>{maker}"


@dataclass
class Findings:
    faults: list = field(default_factory=list)
    runs: int = 0
    held: int = 0
    changes: int = 0
    product_fetches: int = 0
    delays: list = field(default_factory=list)  # days, from a price's move to its publication
    missed: int = 0  # prices that moved again, or were withdrawn, before they were published


def simulate(project, site, days, events, *, seed=1, size=100, every=None):
    """With `every`, products are revisited adaptively, and so may be published late."""
    site["*"] = shop = Shop(seed, size)
    found, truths, tables, evenings = Findings(), [], [], []
    source, last_run = _source(project, site, shop, every), 0
    for day in range(days):
        shop.next_day(event := events.get(day))
        truths.append(dict(shop.products))
        log = command.call("scheduler", source, "--once").stderr
        assert "Traceback" not in log, log
        run = past_runs("shop", 1)[0]
        assert (run.run > last_run, run.trigger) == (True, "schedule"), log
        last_run = run.run
        found.runs, found.held = found.runs + 1, found.held + run.held
        if run.held and not event:
            found.faults.append(f"day {day}: a healthy run was held: {run.checks}")
        if not run.published and not event:
            found.faults.append(f"day {day}: a healthy run was not published")
        if event in _SHOULD_HOLD and not run.held:
            found.faults.append(f"day {day}: {event} was not held")
        is_current = run.published and event != "wall"
        if event == "half-empty" and run.held:
            thresher.discard(run.run)
        if event in ("redesign", "quiet redesign") and events.get(day + 1) != event:
            asked = len(site.seen)
            is_current = thresher.replay(_source(project, site, shop, every)).published
            if not is_current or len(site.seen) != asked:
                found.faults.append(f"day {day}: the mended source did not replay offline")
        tables.append(table := _table())
        expected = truths[-1] if is_current else tables[-2]
        if not every and table != expected:
            found.faults.append(f"day {day}: the table is not the truth of its last run")
        if wrong := [sku for sku in table if table[sku] not in [t.get(sku) for t in truths]]:
            found.faults.append(f"day {day}: wrong rows {wrong}")
        evenings.append(time.time() - (days - day) * DAY)
        age(DAY)
    for day, evening in enumerate(evenings):
        if _table(as_of=str(evening)) != tables[day]:
            found.faults.append(f"day {day}: --as-of differs from what was published")
    if status("shop")["quarantined"]:
        found.faults.append("it ends in quarantine")
    _check_changes(found, tables)
    _measure_delays(found, truths, tables)
    found.product_fetches = sum(path.startswith("/p/") for path in site.paths)
    return found


def _source(project, site, shop, every):
    fields = {
        "sku": "h1",
        "price": {"css": f".{shop.classes['price']}", "type": "decimal"},
        "brand": {"css": f".{shop.classes['brand']}", "required": False},
    }
    product = {"match": "/p/", "record": {"key": "sku", "fields": fields}}
    pages = {"product": product | ({"every": every} if every else {}), "listing": {"follow": "a"}}
    return project.source(site, pages=pages, schedule="1d", locale="en-US", fetch={"retries": 1})


def _table(**options):
    return {row["sku"]: (row["price"], row["brand"]) for row in thresher.records("shop", **options)}


def _check_changes(found, tables):
    """Exactly the differences from one day's table to the next, and no others."""
    real = [
        (sku, "created" if sku not in old else "removed" if sku not in new else "updated")
        for old, new in pairwise([{}, *tables])
        for sku in old | new
        if old.get(sku) != new.get(sku)
    ]
    listed = [(change["key"], change["change"]) for change in thresher.changes("shop")]
    found.changes = len(listed)
    if sorted(listed) != sorted(real):
        found.faults.append(f"false or missing changes: {set(listed) ^ set(real)}")
    removed = [sku for sku, change in listed if change == "removed"]
    if back := [sku for sku in removed if sku in tables[-1]]:
        found.faults.append(f"removed by mistake: {back}")


def _measure_delays(found, truths, tables):
    for day, (old, new) in enumerate(pairwise(truths), 1):
        for sku in (sku for sku in old if sku in new and old[sku] != new[sku]):
            shown = [late for late, table in enumerate(tables[day:]) if table.get(sku) == new[sku]]
            found.delays += shown[:1]
            found.missed += not shown
