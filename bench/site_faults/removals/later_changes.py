"""The later group of ordinary changes. As in `changes`, none removes over a quarter of the rows."""

import re
from dataclasses import replace

from site_faults.kind import Kind, needs, registrar
from site_faults.removals import editing, markup
from site_faults.removals.changes import an_ordinary_day, some

from support.site import redirect

LATER_CHANGES = {}
change = registrar(LATER_CHANGES)


def _maybe_an_ordinary_day(scene):
    if scene.random.random() < 0.6:
        scene.notes.append("on an ordinary day")
        an_ordinary_day(scene)


def _rewrite(site, rewrite):
    """Has `rewrite(reply)` give every reply that is a 200."""

    def tamper(request):
        reply = site.fetch(request)
        return rewrite(reply) if reply.status == 200 else reply

    site.tamper = tamper


def _draw(scene, what, *choices):
    choice = scene.random.choice(choices)
    scene.notes.append(f"{what} {choice}")
    return choice


# Paging and addresses


@change(needs("made", "html", "paged"))
def page_size_changed(scene):
    site, size = scene.site, scene.site.page_size
    site.page_size = _draw(scene, f"{size} a page, then", size * 2, size + 1, (size + 1) // 2)
    _maybe_an_ordinary_day(scene)


@change(needs("storefront"))
def pager_addresses_changed(scene):
    """The number moves between the path and the query, or the links carry a new search's id."""
    site = scene.site
    if _draw(scene, "a new", "scheme", "token") == "scheme":
        site.scheme = "path" if site.scheme == "query" else "query"
    else:
        site.token = "c41f09"
    site.old_addresses = _draw(scene, "old addresses", "work", "redirect", "are gone")
    _maybe_an_ordinary_day(scene)


@change(needs("storefront", "products"))
def product_addresses_changed(scene):
    scene.site.slug = "-buy-online"
    scene.site.old_addresses = _draw(scene, "old addresses", "work", "redirect", "are gone")
    _maybe_an_ordinary_day(scene)


@change(lambda site: site.has("storefront") and site.extra == "show all")
def show_all_link_dropped(scene):
    """The address still works."""
    scene.site.extra = None
    _maybe_an_ordinary_day(scene)


# Categories and sitemaps


def _move(site, ids, old, new):
    for id in ids:
        site.catalogue[id].groups = site.catalogue[id].groups - {old} | {new}


@change(needs("made", "menu", "html"))
def category_renamed_or_merged(scene):
    site = scene.site
    old, other = scene.random.sample(list(site.lists()), 2)
    new = other if _draw(scene, "it is", "renamed", "merged") == "merged" else old + 30
    _move(site, site.lists()[old], old, new)
    if _draw(scene, "the old one", "redirects", "is gone") == "redirects":
        moved = redirect(f"/list/{new}", 301)
        site.tamper = lambda request: moved if (site.locate(request) or [-1])[0] == old else None
    _maybe_an_ordinary_day(scene)


@change(needs("made", "menu", "html"))
def category_split(scene):
    old, ids = scene.random.choice(list(scene.site.lists().items()))
    _move(scene.site, ids[len(ids) // 2 :], old, old + 30)
    _maybe_an_ordinary_day(scene)


@change(needs("made", "sitemap"))
def sitemaps_rebalanced(scene):
    """The entries are dealt into one file more or one fewer, under the same names or new ones."""
    site = scene.site
    an_ordinary_day(scene)
    files = len(site.lists()) + _draw(scene, "files", -1, 1)
    first = _draw(scene, "numbered from", 0, 100)
    for position, product in enumerate(site.catalogue.values()):
        product.groups = {first + position * files // len(site.catalogue)}


# Ways to withdraw a row


@change(needs("made", "products", without=["keys"]))
def withdrawn_before_their_links(scene):
    """The lists are built nightly, so they still link to pages that have gone for good."""
    site, ids = scene.site, some(scene, 0.1)
    lists = {request.path: site.fetch(request) for request in site.asked.values()}
    site.remove(*ids)
    status = _draw(scene, "they answer", 404, 410, 301)
    reply = redirect("/", 301) if status == 301 else site.error(status)
    replies = lists | {f"/p/{id}": reply for id in ids} | {"/": site.page("<h1>Welcome</h1>")}
    if site.has("menu", "html"):
        del replies["/"]
    site.tamper = lambda request: replies.get(request.path)


@change(needs("made", "html", "keys", without=["products"]))
def sold_and_shown_as_sold(scene):
    """They leave the list, and a box beside it names them as sold."""
    site, ids = scene.site, some(scene, 0.04)[:3]
    names = _draw(scene, "the box has", ["name"], ["name", "price"])
    sold = "".join(f"<p>{markup.values(site.catalogue[id], names)}</p>" for id in ids)
    site.remove(*ids)
    box = f"<aside><h2>Just sold</h2>{sold}</aside></main>"
    _rewrite(site, lambda reply: replace(reply, body=reply.body.replace("</main>", box)))


@change(lambda site: site.has("made", "html", "paged") and site.page_size >= 5)
def withdrawn_rows_leave_holes(scene):
    """Rows are filtered after the list is cut, so a page is one short and none moves up."""
    site = scene.site
    ids = max(site.lists().values(), key=len)
    pages = [ids[at : at + site.page_size] for at in range(0, len(ids), site.page_size)]
    inner = [scene.random.choice(page[1:-1]) for page in pages[::2] if len(page) >= 5]
    gone = [id for id in inner if id != site.pinned]
    table, cut = site.table, site.cut

    def cut_and_filter(products, start):
        page = cut(products, start)
        return page and [one for one in page if one.id not in gone]

    site.cut = cut_and_filter
    site.table = lambda: {id: row for id, row in table().items() if id not in gone}


@change(needs("made"))
def relisted_under_new_ids(scene):
    catalogue = scene.site.catalogue
    for id in some(scene, 0.15):
        if id != scene.site.pinned:
            catalogue[id + 900_000] = replace(catalogue.pop(id), id=id + 900_000)


# What is around the rows


@change(lambda site: site.has("made", "paged") and site.can_pin)
def another_row_promoted(scene):
    """It stands atop every page. The row that did before goes, if it had no other place."""
    site = scene.site
    if site.pin == "pinned":
        site.remove(site.pinned)
    _maybe_an_ordinary_day(scene)
    site.pinned = some(scene, 0)[0]


@change(needs("made", "html"))
def markup_minified(scene):
    """End tags that HTML does not need are left out, as are the line breaks."""
    needless = re.compile(r"</(?:li|td|tr|body|html)>|(?<=>)\n")
    _rewrite(scene.site, lambda reply: replace(reply, body=needless.sub("", reply.body)))
    _maybe_an_ordinary_day(scene)


@change(needs("made", "envelope"))
def deprecation_notice(scene):
    notice = "Version 1 is deprecated, and its rate limit will be lowered in June."
    keys = {"errors": [], "warnings": [notice], "message": notice, "request_id": "b3BhcXVlLWlk"}
    _rewrite(scene.site, lambda reply: editing.with_keys(reply, **keys))
    _maybe_an_ordinary_day(scene)


# Several runs


def _a_busy_day(scene):
    """Of four such days, each takes 5% away and brings a few."""
    scene.site.remove(*some(scene, 0.05))
    scene.site.add(scene.random.randrange(1, 4), beside=some(scene, 0)[0])
    scene.site.move_to_top(*some(scene, 0.05))


LATER_CHANGES["four-busy-days"] = Kind(
    (_a_busy_day,) * 4, lambda site: site.has("made") and 20 <= site.rows <= 240
)
