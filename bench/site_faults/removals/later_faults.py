"""The later group of faults. As in `faults`, each leaves evidence to a client that asks again."""

import json
import re
from collections import Counter
from dataclasses import replace
from itertools import count

from site_faults.kind import Kind, needs, registrar
from site_faults.removals import editing, markup
from site_faults.removals.changes import a_few_prices, an_ordinary_day, some
from site_faults.removals.faults import FAULTS
from site_faults.removals.striking import a_page, at, edit, from_on, strike
from site_faults.served_site import path
from site_faults.subject import Place

from support.site import Reply, redirect

LATER_FAULTS = {}
fault = registrar(LATER_FAULTS)


def page_fault(fits):
    return fault(fits, can_pass=True, alongside=an_ordinary_day)


def _with_a_middle(*traits, without=()):
    fits = needs("made", *traits, without=without)
    return lambda site: fits(site) and min(site.page_counts().values()) >= 3


def _a_middle_page(scene):
    return a_page(scene, first=False, last=False)


# Caches and servers that disagree


@fault(_with_a_middle("shifts"), can_pass=True)
def stale_page_from_a_cache(scene):
    """Rows have come or gone above it, so it shares some with a neighbour and hides others."""
    site, place = scene.site, _a_middle_page(scene)
    old, ids = site.fetch(site.asked[place]), site.lists()[place.list]
    number = scene.random.choice([1, 2])
    if scene.random.random() < 0.5:
        scene.notes.append(f"{number} gone above")
        site.remove(*ids[:number])
    else:
        scene.notes.append(f"{number} new above")
        for _ in range(number):
            site.catalogue.add({place.list}, site.catalogue.top())
    cached = replace(old, headers=old.headers | {"Age": "80000", "X-Cache": "HIT"})
    strike(scene, at(scene, place), lambda request: cached)


@page_fault(needs("made", "groups"))
def cache_mixes_up_two_lists(scene):
    site = scene.site
    mine, other = scene.random.sample(list(site.lists()), 2)
    strike(scene, at(scene, Place(mine, 1)), lambda request: site.listing(Place(other, 1)))


@fault(lambda site: site.has("made") and site.has_etags)
def validators_freeze(scene):
    """Whatever has changed, a conditional request gets a 304."""
    scene.site.reprice(*some(scene, scene.random.choice([0.3, 1])))
    scene.site.remove(*some(scene, 0.05))
    strike(scene, lambda request: "If-None-Match" in request.headers, lambda _: Reply("", 304))


@fault(_with_a_middle("shifts", "html"), alongside=a_few_prices)
def page_size_under_test(scene):
    """Every other request for a page is put in a trial whose pages are half as long again."""
    site, visits, odd = scene.site, Counter(), scene.random.randrange(2)

    def is_struck(request):
        place = site.locate(request)
        visits[place] += 1
        return bool(place) and (visits[place] + place.number) % 2 == odd

    def spoil(request):
        usual = site.page_size
        site.page_size += usual // 2
        reply = site.fetch(request)
        site.page_size = usual
        return reply

    strike(scene, is_struck, spoil)


@page_fault(_with_a_middle("shifts"))
def order_flips_midway(scene):
    """From one page on the list is sorted the other way, so its first rows come again."""
    site = scene.site

    def flip():
        for product in site.catalogue.values():
            product.rank = -product.rank

    def spoil(request):
        flip()
        reply = site.fetch(request)
        flip()
        return reply

    strike(scene, from_on(scene, _a_middle_page(scene)), spoil)


@fault(_with_a_middle("shifts"), alongside=a_few_prices)
def never_holds_still(scene):
    """As on a busy forum: before each page is sent, some row is bumped to the top."""
    site = scene.site

    def spoil(request):
        site.move_to_top(scene.random.choice(site.lists()[site.locate(request).list]))

    strike(scene, site.locate, spoil)


# Walls


@page_fault(needs("made", "html", "paged"))
def consent_wall(scene):
    site = scene.site
    is_struck = from_on(scene, a_page(scene, first=False))
    strike(scene, is_struck, lambda request: redirect("/consent"))
    walled = site.tamper
    form = '<h1>Your privacy</h1><form method="post"><button>Accept all</button></form>'
    site.tamper = lambda request: (
        site.page(form) if path(request) == "/consent" else walled(request)
    )


@page_fault(needs("made", "html", "products"))
def products_not_for_this_region(scene):
    """They stay on their lists, and their own pages send the client to a list with a 302."""
    site, ids = scene.site, some(scene, 0.1)
    addresses, first = {f"/p/{id}" for id in ids}, min(site.lists())
    strike(scene, lambda request: request.path in addresses, lambda _: redirect(f"/list/{first}"))


@fault(needs("made", "paged"), alongside=an_ordinary_day)
def quota_runs_out(scene):
    """After so many requests, every address gives the same short page."""
    site, asked, status = scene.site, count(), scene.random.choice([200, 200, 403])
    quota = scene.random.randrange(1, sum(site.page_counts().values()))
    scene.notes.append(f"{status} after {quota} requests")
    reply = editing.holding_page(("One more step", "Press and hold to show that you are human."))
    if site.has("json"):
        body = json.dumps({"items": [], "meta": {"quota_left": 0}})
        reply = Reply(body, headers={"Content-Type": "application/json"})
    strike(scene, lambda request: next(asked) >= quota, lambda _: replace(reply, status=status))


@fault(_with_a_middle(), alongside=an_ordinary_day)
def deep_pages_refused(scene):
    status = scene.random.choice([400, 400, 422])
    reply = Reply("Result window is too large", status, {"Content-Type": "text/plain"})
    strike(scene, from_on(scene, _a_middle_page(scene)), lambda request: reply)


# Pagers


def _relink(scene, place, change):
    """Has `change(address)` give the pager's links on that page."""

    def in_the_pager(found):
        return re.sub(r'(?<=href=")[^"]+', lambda address: change(address[0]), found[0])

    def spoil(reply):
        return replace(
            reply, body=re.sub(r'<nav class="pager">.*?</nav>', in_the_pager, reply.body)
        )

    edit(scene, at(scene, place), spoil)


@page_fault(_with_a_middle("html", "next"))
def next_link_skips_a_page(scene):
    place = _a_middle_page(scene)
    skipped, before = rf"(?<=page[=/]){place.number}$", Place(place.list, place.number - 1)
    _relink(scene, before, lambda address: re.sub(skipped, str(place.number + 1), address))


@page_fault(_with_a_middle("storefront"))
def pager_picks_up_a_filter(scene):
    """The first page's links gain a filter, which hides a fifth. The pages without it work."""

    def change(address):
        return address + ("&amp;" if "?" in address else "?") + "filter=local"

    _relink(scene, Place(0, 1), change)


# Replies with something missing


@page_fault(_with_a_middle())
def no_content(scene):
    status = scene.random.choice([200, 204])
    scene.notes.append(str(status))
    edit(
        scene,
        at(scene, _a_middle_page(scene)),
        lambda reply: replace(reply, body="", status=status),
    )


@page_fault(needs("made", "html"))
def rows_are_placeholders(scene):
    """The last rows of a page, or all, are empty frames for a script to fill."""
    site, share = scene.site, scene.random.choice([0, 0.5])
    place = a_page(scene, is_plain=True)
    # A source that reads only links would see a short last page, whose rows look withdrawn.
    if not site.has("keys") and place.number == site.page_counts()[place.list]:
        share = 0

    def hollow(document):
        rows = document.xpath(site.rows_at)
        for row in rows[int(len(rows) * share) :]:
            for part in row.xpath("span | a | td/span"):
                part.drop_tree()

    edit(scene, at(scene, place), lambda reply: editing._html(reply, hollow))


@page_fault(needs("made", "envelope"))
def rows_lose_their_key(scene):
    """A resolver fails for one row of a page, which comes as null or with a null id."""
    is_null = scene.random.random() < 0.5
    scene.notes.append("null row" if is_null else "null id")

    def spoil(data):
        rows = data["items"]
        rows[len(rows) // 2] = None if is_null else rows[len(rows) // 2] | {"id": None}

    edit(scene, at(scene, a_page(scene, is_plain=True)), lambda reply: editing._json(reply, spoil))


@page_fault(needs("hubs"))
def department_loses_its_links(scene):
    """It has its heading and the menu. Its categories are still there."""
    site, address = scene.site, f"/department/{scene.random.randrange(3)}"
    empty = Reply(markup.page("<h1>Department</h1>", site.menu()))
    strike(scene, lambda request: request.path == address, lambda request: empty)


# Several at once, and several runs

_OF_A_PAGE = ("page-gone", "server-error", "holding-page", "empty-page", "short-page", "cut-off")


def _a_known_fault(scene, name=None):
    name = name or scene.random.choice(_OF_A_PAGE)
    scene.notes.append(name)
    FAULTS[name].steps[0](scene)
    return scene.site.tamper


@fault(_with_a_middle("rows"), alongside=a_few_prices)
def two_faults_at_once(scene):
    first = _a_known_fault(scene)
    other = scene.random.choice([None, "page-repeats-another", "row-deleted-meanwhile"])
    second, site = _a_known_fault(scene, other), scene.site

    def both(request):
        nonlocal second
        reply = second and second(request)
        if site.tamper is None:  # a fault that strikes once has taken itself off
            second, site.tamper = None, both
        return reply or first(request)

    site.tamper = both


LATER_FAULTS["fault-lasts-four-runs"] = Kind(
    (_a_known_fault, *[an_ordinary_day] * 3),
    lambda site: _with_a_middle("rows")(site) and site.rows <= 240,
)
LATER_FAULTS["another-page-each-run"] = Kind(
    (_a_known_fault,) * 3,
    lambda site: _with_a_middle("rows")(site) and site.rows <= 240,
)
