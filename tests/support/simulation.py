"""A seeded shop that lives for some days under the real scheduler, and what thresher made of it.

A day passes by ageing every time in the database. The operator discards what a half-empty catalogue
gave. On the last day of a redesign or a lasting fault, the operator mends the source and replays,
or accepts the new reading: by `publish` if the run is held, and else by dismissing its letters.
"""

import time
from dataclasses import dataclass, field
from itertools import pairwise

import thresher
from thresher.api.status import past_runs, status

from support import command
from support.ageing import age
from support.simulated_events import CHANGES, FAULTS, MENDS, Fault
from support.simulated_shop import Shop

DAY = 86_400
_REDESIGNS = ("redesign", "quiet redesign")
_SHOULD_HOLD = ("quiet redesign", "half-empty", "placeholder prices")


@dataclass
class Findings:
    faults: list = field(default_factory=list)
    runs: int = 0
    held: int = 0
    healthy_held: int = 0
    wrong_rows: set = field(default_factory=set)  # SKUs with values that they never had
    changes: int = 0
    product_fetches: int = 0
    delays: list = field(default_factory=list)  # days, from a price's move to its publication
    missed: int = 0  # prices that moved again, or were withdrawn, before they were published


def simulate(project, site, days, events, *, seed=1, size=100, every=None):
    """With `every`, products are revisited adaptively, and so may be published late."""
    life, evenings = _Life(project, site, Shop(seed, size), every), []
    for day in range(days):
        life.live(events.get(day), is_last_day=events.get(day + 1) != events.get(day))
        evenings.append(time.time() - (days - day) * DAY)
        age(DAY)
    found = life.found
    for day, evening in enumerate(evenings):
        if _table(as_of=str(evening)) != life.tables[day]:
            found.faults.append(f"day {day}: --as-of differs from what was published")
    if status("shop")["quarantined"]:
        found.faults.append("it ends in quarantine")
    _check_changes(found, life.publications)
    _measure_delays(found, life.truths, life.tables)
    found.product_fetches = sum(path.startswith("/p/") for path in site.paths)
    return found


class _Life:
    """The shop, its source and its operator, a day at a time."""

    def __init__(self, project, site, shop, every):
        self._project, self._site, self._shop, self._every = project, site, shop, every
        self.found, self.truths, self.tables = Findings(), [], []
        self.publications = []  # each evening's table, and any that the operator then replaced
        self._ever_true = set()  # pairs of a SKU and its row
        self._struck = None  # the SKUs of the present fault in values, or None for all
        self._accepted = set()  # SKUs whose new reading is accepted, and not yet published
        self._last_run = 0
        site["*"] = shop
        self._source = self._write_source()

    def live(self, event, is_last_day):
        self._begin(event)
        run = self._run()
        self._check_run(run, event)
        if isinstance(event, Fault):
            self._check_kept_out(run, event)
        is_current = run.published and event != "wall"
        if event == "half-empty" and run.held:
            thresher.discard(run.run)
        if is_last_day and event in _REDESIGNS:
            is_current = self._replay()
        if is_last_day and isinstance(event, Fault):
            self._end(event, run)
        self._dismiss_accepted()
        self.tables.append(table := _table())
        self._check_table(table)
        expected = self.truths[-1] if is_current else self.tables[-2]
        if not self._every and not isinstance(event, Fault) and table != expected:
            self._fail(f"the table is not the truth of its last run ({event or 'no event'})")

    def _fail(self, sentence):
        self.found.faults.append(f"day {len(self.truths) - 1}: {sentence}")

    def _begin(self, event):
        shop, is_new = self._shop, event != self._shop.event
        shop.next_day(event)
        if event in CHANGES:
            CHANGES[event](shop)
        elif is_new and isinstance(event, Fault):
            edit = FAULTS[event.kind]
            altered = [sku for sku, product in shop.products.items() if edit(product) != product]
            known = [sku for sku in altered if sku in self.tables[-1]]
            few = set(shop.random.sample(known, shop.random.randint(1, 3)))
            self._struck = None if event.rows == "all" else few
            shop.edits.append((self._struck, edit))
        self.truths.append(shop.truth())
        self._ever_true |= self.truths[-1].items()

    def _run(self):
        log = command.call("scheduler", self._source, "--once").stderr
        assert "Traceback" not in log, log
        run = past_runs("shop", 1)[0]
        assert (run.run > self._last_run, run.trigger) == (True, "schedule"), log
        self._last_run = run.run
        self.found.runs += 1
        self.found.held += run.held
        return run

    def _check_run(self, run, event):
        if event in _SHOULD_HOLD and not run.held:
            self._fail(f"{event} was not held")
        if event and event not in CHANGES:
            return
        self.found.healthy_held += run.held
        if run.held:
            self._fail(f"a healthy run ({event or 'no event'}) was held: {run.checks}")
        elif not run.published:
            self._fail("a healthy run was not published")
        elif not self._every and (letters := list(thresher.dead_letters("shop"))):
            self._fail(f"a healthy run left {len(letters)} letters: {letters[0]['reason']}")

    def _check_kept_out(self, run, fault):
        """A fault in a few rows keeps back only those, and says so. One in all may hold the run."""
        self._check_table(table := _table())
        if fault.rows != "all" and not run.published:
            self._fail(f"{fault} kept the whole run back")
        if self._every or not run.published:
            return
        truth = self.truths[-1]
        behind = {sku for sku in truth | table if table.get(sku) != truth.get(sku)}
        stale = {row["sku"] for row in thresher.records("shop", provenance=True) if row["_stale"]}
        if behind and (run.status == "ok" or not behind <= stale & (self._struck or behind)):
            self._fail(f"{fault}: {len(behind)} rows are not true, in a run that is {run.status}")

    def _check_table(self, table):
        self.publications.append(table)
        if wrong := table.items() - self._ever_true - self.found.wrong_rows:
            self.found.wrong_rows |= wrong
            self._fail(f"{len(wrong)} wrong rows, as {min(wrong, key=str)}")

    def _end(self, fault, run):
        shop = self._shop
        if fault.ending == "mended":
            name, keys = MENDS[fault.kind]
            shop.mends[name] = keys
            self._replay()
            if not self._every and _table() != self.truths[-1]:
                self._fail(f"the table is not true once {fault} is mended")
            return
        skus, edit = shop.edits.pop()
        if fault.ending == "accepted":
            for sku in shop.products.keys() & (skus or shop.products):
                shop.products[sku] = edit(shop.products[sku])
            shop.conventions += [edit] if skus is None else []
            self.truths[-1] = shop.truth()
            self._ever_true |= self.truths[-1].items()
            self._accepted |= skus or set()
            if run.held:
                thresher.publish(run.run)

    def _dismiss_accepted(self):
        """A page that is revisited adaptively may get its letter days after the decision."""
        for letter in list(thresher.dead_letters("shop")) if self._accepted else ():
            if (sku := letter["url"].rpartition("/")[2]) in self._accepted:
                thresher.dismiss("shop", [letter["id"]])
                self._accepted.remove(sku)
        if not self._every:
            self._accepted.clear()

    def _replay(self):
        """With the source mended. Returns whether that was published."""
        asked = len(self._site.seen)
        is_published = thresher.replay(self._write_source()).published
        if not is_published or len(self._site.seen) != asked:
            self._fail("the mended source did not replay offline")
        return is_published

    def _write_source(self):
        product = {"match": "/p/", "record": {"key": "sku", "fields": self._shop.fields()}}
        product |= {"every": self._every} if self._every else {}
        pages = {"product": product, "listing": {"follow": "a"}}
        keys = {"schedule": "1d", "locale": "en-US", "fetch": {"retries": 1}}
        return self._project.source(self._site, pages=pages, **keys)


def _table(**options):
    rows = thresher.records("shop", **options)
    return {row["sku"]: (row["name"], row["price"], row["brand"]) for row in rows}


def _check_changes(found, tables):
    """Exactly the differences from one table to the next, and no others."""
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
    truths, tables = (
        [{sku: price for sku, (_, price, _) in table.items()} for table in days]
        for days in (truths, tables)
    )
    for day, (old, new) in enumerate(pairwise(truths), 1):
        for sku in (sku for sku in old if sku in new and old[sku] != new[sku]):
            lasts = ([truth.get(sku) == new[sku] for truth in truths[day:]] + [False]).index(False)
            during = enumerate(tables[day : day + lasts])
            shown = [late for late, table in during if table.get(sku) == new[sku]]
            found.delays += shown[:1]
            found.missed += not shown
