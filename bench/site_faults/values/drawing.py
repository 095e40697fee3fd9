"""Draws what a fault or a change does and which rows it meets, and notes it for the report."""

from math import ceil

SCOPES = ("all", "most", "a quarter", "one page", "one or two")
WHOLE_PAGES = ("all", "one page")


def draw(scene, *choices):
    choice = scene.random.choice(choices)
    scene.notes.append(str(choice))
    return choice


def variant(scene, variants):
    """One of a dict's values, noted by its key."""
    return variants[draw(scene, *variants)]


def a_field(scene, *names):
    """One of those that the source collects."""
    return draw(scene, *filter(scene.site.has, names))


def some(scene, share, among=None):
    """That share of the products, and at least one."""
    ids = list(scene.site.products if among is None else among)
    return scene.random.sample(ids, min(max(round(len(ids) * share), 1), len(ids)))


def a_few(scene, among=None):
    """From one to three products, and no more than a fifth of them unless that is none."""
    ids = list(scene.site.products if among is None else among)
    return scene.random.sample(ids, min(scene.random.randint(1, 3), len(ids) // 5 or 1, len(ids)))


def layout_scopes(site):
    """Where labels or positions can change: the rows under one header change together."""
    return WHOLE_PAGES if site.has("grid") else SCOPES


def strike(scene, edit, scopes=SCOPES, least=1):
    """Has `edit(row)` spoil the rows of one of those scopes, in the same way at every request.

    A person who compares the pages must be able to tell the fault from a change. So a scope is
    passed over if it has fewer than `least` known rows that the edit alters, a new row is struck
    only with its whole page, and one or two rows are never those that also changed.
    """
    site, random = scene.site, scene.random
    known = [id for id in site.order() if id not in scene.added and _alters(edit, site, id)]
    unchanged = [id for id in known if id not in scene.changed]
    quarter = ceil(len(known) / 4)
    among = known if quarter > 2 else unchanged
    pages = [page for page in site.pages() if not set(page).isdisjoint(known)]
    ids_of = {
        "all": site.order(),
        "most": random.sample(known, int(len(known) * random.choice([0.7, 0.9, 0.99]))),
        "a quarter": random.sample(among, min(quarter, len(among))),
        "one page": random.choice(pages) if pages and len(site.pages()) > 1 else [],
        "one or two": random.sample(unchanged, min(random.randint(1, 2), len(unchanged))),
    }
    fitting = [scope for scope in scopes if len(set(ids_of[scope]) & set(known)) >= least]
    scope = random.choice(fitting or ["all"])
    ids = set(ids_of[scope])
    struck = sorted(ids.intersection(known))
    site.faults.append((ids, edit))
    scene.notes.append(f"strikes {scope}: {len(struck)} of {len(site.products)}, as {struck[:3]}")
    scene.is_met = bool(struck)


def _alters(edit, site, id):
    healthy, row = site.healthy_row(id), site.healthy_row(id)
    edit(row)
    return row != healthy or list(row.cells) != list(healthy.cells)
