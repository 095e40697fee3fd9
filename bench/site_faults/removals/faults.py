"""Faults of a site. Each leaves some evidence to a client that may ask again.

A run that meets one may mend it or end `partial`. It may not remove a live record, or say `ok` of
a table that falls short.
"""

from dataclasses import replace

from site_faults.kind import Kind, needs, registrar
from site_faults.removals import editing
from site_faults.removals.changes import a_few_prices, an_ordinary_day, some
from site_faults.removals.striking import a_page, at, edit, from_on, just_before, strike
from site_faults.subject import Place

from support.site import Reply, redirect

FAULTS = {}
fault = registrar(FAULTS)

_TOTAL = needs("total")


def page_fault(fits, first_run=_TOTAL):
    """A fault that may pass, and may come on an ordinary day. A total shows it on a first run."""
    return fault(fits, shows_on_a_first_run=first_run, can_pass=True, alongside=an_ordinary_day)


def _notice(scene):
    notice = scene.random.choice(editing.NOTICES)
    scene.notes.append(notice[0])
    return notice


def _as_for(site, request, place):
    """The reply that another page gives, or the first if that one has not been asked for."""
    other = site.asked.get(place) or site.asked[Place(place.list, 1)]
    return site.fetch(replace(request, path=other.path, body=other.body))


# Listings


@page_fault(needs())
def page_gone(scene):
    strike(scene, at(scene, a_page(scene)), lambda request: Reply("<h1>Not Found</h1>", 404))


@page_fault(needs(), first_run=needs("paged"))
def server_error(scene):
    place = a_page(scene, first=not scene.is_first_run, is_plain=True)
    strike(scene, at(scene, place), lambda request: Reply("<h1>Server Error</h1>", 500))


@page_fault(needs())
def holding_page(scene):
    page = editing.holding_page(_notice(scene))
    strike(scene, at(scene, a_page(scene)), lambda request: page)


@page_fault(needs("html"))
def holding_page_in_the_template(scene):
    site, notice = scene.site, _notice(scene)
    is_struck = at(scene, a_page(scene))
    edit(scene, is_struck, lambda reply: editing.holding_page_within(site, reply, notice))


@page_fault(needs("paged", without=["post"]))
def redirect_to_page_one(scene):
    place, status = a_page(scene, first=False), scene.random.choice([302, 302, 301])
    first = Place(place.list, 1)
    scene.notes.append(str(status))
    strike(scene, at(scene, place), lambda request: redirect(scene.site.asked[first].path, status))


@page_fault(needs("paged"))
def page_repeats_another(scene):
    place = a_page(scene, first=False)
    other = Place(place.list, scene.random.choice([1, place.number - 1]))
    scene.notes.append(f"as page {other.number}")
    strike(scene, at(scene, place), lambda request: _as_for(scene.site, request, other))


@page_fault(needs(without=["csv"]), first_run=needs("paged", without=["blind"]))
def cut_off(scene):
    place = a_page(scene, first=not scene.is_first_run, is_plain=True)
    share = scene.random.uniform(0.1, 0.9)
    edit(scene, at(scene, place), lambda reply: editing.cut_off(scene.site, reply, share))


@page_fault(needs("csv"), first_run=needs())
def csv_cut_off(scene):
    share = scene.random.uniform(0.7, 0.95)
    edit(scene, scene.site.locate, lambda reply: editing.cut_off(scene.site, reply, share))


@page_fault(needs("classes"))
def rows_renamed(scene):
    is_struck = at(scene, a_page(scene, is_plain=True))
    edit(scene, is_struck, lambda reply: editing.rows_renamed(scene.site, reply, spared=0))


@page_fault(needs("classes"))
def most_rows_renamed(scene):
    is_struck = at(scene, a_page(scene, is_plain=True))
    edit(scene, is_struck, lambda reply: editing.rows_renamed(scene.site, reply, spared=0.25))


@page_fault(needs("classes", "groups"))
def one_list_renames_its_rows(scene):
    is_struck = from_on(scene, Place(scene.random.choice(list(scene.site.lists())), 1))
    edit(scene, is_struck, lambda reply: editing.rows_renamed(scene.site, reply, spared=0))


@page_fault(lambda site: site.has("sitemap") or site.has("csv"))
def empty_file(scene):
    """A sitemap with only some of its entries is left out: the rest look withdrawn."""
    edit(scene, at(scene, a_page(scene)), lambda reply: editing.first_rows(scene.site, reply, 0))


@fault(needs("menu"), alongside=an_ordinary_day)
def list_unlinked(scene):
    """It is left off the menu or the index, and is still there."""
    scene.site.unlinked.add(scene.random.choice(list(scene.site.lists())))


@fault(needs("html", "next"), shows_on_a_first_run=needs("paged"), alongside=an_ordinary_day)
def moved_by_meta_refresh(scene):
    site, place, mark = scene.site, a_page(scene), "moved=1"

    def spoil(request):
        if request.path.endswith(mark):
            return site.fetch(replace(request, path=request.path[: -len(mark) - 1]))
        return editing.meta_refresh(f"{request.path}{'&' if '?' in request.path else '?'}{mark}")

    strike(scene, lambda request: request.path.endswith(mark) or at(scene, place)(request), spoil)


@page_fault(needs("html", "next", "paged"), first_run=needs())
def script_for_a_link(scene):
    is_struck = from_on(scene, a_page(scene, last=False, is_plain=True))
    edit(scene, is_struck, lambda reply: editing.with_script_links(scene.site, reply))


@fault(needs("login"), alongside=an_ordinary_day)
def login_lapses(scene):
    just_before(scene, a_page(scene, first=False), scene.site.end_sessions)


@page_fault(needs("made", "products"))
def holding_page_for_a_product(scene):
    site, notice, address = scene.site, _notice(scene), f"/p/{some(scene, 0)[0]}"
    edit(
        scene,
        lambda request: request.path == address,
        lambda reply: editing.holding_page_within(site, reply, notice),
    )


@fault(needs("made", "products"), alongside=an_ordinary_day)
def product_gone_for_a_moment(scene):
    """A lasting 404 is left out: a product that is withdrawn before its link looks the same."""
    scene.is_passing, address = True, f"/p/{some(scene, 0)[0]}"
    strike(scene, lambda request: request.path == address, lambda request: Reply("", 404))


def _withdraw_a_quarter(scene):
    scene.site.remove(*some(scene, 0.25))


def _hide_a_further_quarter(scene):
    shown = [id for id in some(scene, 1) if id not in scene.site.hidden]
    scene.site.hidden |= set(shown[: len(shown) // 4])


# Rows vanish with no trace, so the only evidence is how many go. One quarter cannot be told from a
# withdrawal, and so the first really is one.
FAULTS["erosion"] = Kind(
    (_withdraw_a_quarter, *[_hide_a_further_quarter] * 3),
    lambda site: site.has("made") and 100 <= site.rows <= 1000,
)


# Moving lists. No new row comes with these: if it were the one to slip past, none would miss it.

# A first run has only the same key on two pages to go by. That is left out where it could be taken
# for a pinned row: on a site that has one, and in categories, which may have just two pages.
_TWICE_IS_A_SIGN = needs("keys", without=["pinned", "groups"])


def _a_list_and_an_edge(scene):
    """A page that is not the first, the ids of its list, and how many of them come before it."""
    place = a_page(scene, first=False, is_plain=True)
    return place, scene.site.lists()[place.list], (place.number - 1) * scene.site.page_size


# On a first run, only a total shows that a row has slipped onto a page already read.
@fault(needs("paged", "rows"), shows_on_a_first_run=_TOTAL, alongside=a_few_prices)
def row_deleted_meanwhile(scene):
    place, ids, edge = _a_list_and_an_edge(scene)
    gone = scene.random.sample(ids[:edge], scene.random.choice([1, 1, 2]))
    just_before(scene, place, lambda: scene.site.remove(*gone))


# Where a cursor names a row, nothing shifts and no key comes twice, so that is left out.
@fault(needs("shifts", "sortable"), shows_on_a_first_run=_TWICE_IS_A_SIGN, alongside=a_few_prices)
def row_moves_to_the_top_meanwhile(scene):
    place, ids, edge = _a_list_and_an_edge(scene)
    moved = scene.random.choice(ids[edge:])
    just_before(scene, place, lambda: scene.site.move_to_top(moved))


@fault(needs("shifts"), shows_on_a_first_run=needs(), alongside=a_few_prices)
def row_added_meanwhile(scene):
    place, ids, _ = _a_list_and_an_edge(scene)
    just_before(scene, place, lambda: scene.site.add(1, beside=ids[0]))


@fault(needs("ties"), shows_on_a_first_run=_TWICE_IS_A_SIGN, can_pass=True, alongside=a_few_prices)
def ties_in_the_order(scene):
    strike(scene, scene.site.locate, scene.site.fetch_with_ties)


# Paging


@page_fault(needs("fixed step"), first_run=needs())
def fewer_rows_than_the_step(scene):
    count = scene.site.page_size // 2
    edit(scene, scene.site.locate, lambda reply: editing.first_rows(scene.site, reply, count))


@page_fault(needs("next", "paged"))
def next_link_lost(scene):
    is_struck = from_on(scene, a_page(scene, last=False))
    edit(scene, is_struck, lambda reply: editing.without_next(scene.site, reply))


# Some real APIs leave the cursor out of a last page, so on their first run this shows nothing.
@page_fault(lambda site: site.has("json") and bool(site.next_at), first_run=needs("made"))
def cursor_renamed(scene):
    edit(scene, scene.site.locate, lambda reply: editing.without_next(scene.site, reply, "onward"))


# With no total, a first run cannot tell this from a list of one page whose end is clamped.
@page_fault(needs("paged", without=["groups"]))
def parameter_ignored(scene):
    is_struck = from_on(scene, Place(0, 2))
    strike(scene, is_struck, lambda request: _as_for(scene.site, request, Place(0, 1)))


@page_fault(needs("rows"))
def empty_page(scene):
    edit(scene, at(scene, a_page(scene)), lambda reply: editing.first_rows(scene.site, reply, 0))


@page_fault(needs("rows", "paged"))
def short_page(scene):
    """A short last page is left out: its rows look withdrawn."""
    is_struck = at(scene, a_page(scene, last=False))
    count = scene.random.randrange(1, scene.site.page_size)
    scene.notes.append(f"{count} rows left")
    edit(scene, is_struck, lambda reply: editing.first_rows(scene.site, reply, count))


@page_fault(needs("envelope"))
def rate_limit_message(scene):
    def change(reply):
        empty = editing.first_rows(scene.site, reply, 0)
        bare = editing.only_key(empty, scene.site.rows_at.partition(".")[0])
        return editing.with_keys(bare, message="Rate limit exceeded")

    edit(scene, at(scene, a_page(scene)), change)


@page_fault(needs("envelope"), first_run=needs())
def errors_beside_data(scene):
    def change(reply):
        part = editing.first_rows(scene.site, reply, scene.site.page_size // 4 + 1)
        return editing.with_keys(part, errors=[{"message": "Shard 3 timed out"}])

    edit(scene, at(scene, a_page(scene, is_plain=True)), change)
