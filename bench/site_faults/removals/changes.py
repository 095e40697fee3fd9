"""Ordinary changes, which a run should publish at once. None removes over a quarter of the rows."""

from site_faults.kind import needs, registrar
from site_faults.removals import editing

CHANGES = {}
change = registrar(CHANGES)


def _ids(site):
    """Those on any list, once each."""
    return list(dict.fromkeys(id for ids in site.lists().values() for id in ids))


def some(scene, share):
    """That share of the listed ids, and at least one."""
    ids = _ids(scene.site)
    return scene.random.sample(ids, max(int(len(ids) * share), 1))


def _a_list(scene):
    return scene.random.choice(list(scene.site.lists().values()))


def _on_the_last_page(site, ids):
    return (len(ids) - 1) % site.page_size + 1


def _lists_that_can_shrink(site):
    paged = [ids for ids in site.lists().values() if len(ids) > site.page_size]
    return [ids for ids in paged if _on_the_last_page(site, ids) <= site.rows / 4]


def a_few_prices(scene):
    scene.site.reprice(*some(scene, 0.05))


@change(needs())
def nothing(scene):
    pass


@change(needs())
def an_ordinary_day(scene):
    """5% change, 2% go and 2% come. Each list keeps its length."""
    a_few_prices(scene)
    for id in some(scene, 0.02):
        scene.site.add(1, beside=id)
        scene.site.remove(id)


@change(needs())
def one_row_gone(scene):
    scene.site.remove(*some(scene, 0))


@change(needs())
def first_row_gone(scene):
    scene.site.remove(_a_list(scene)[0])


@change(needs())
def last_row_gone(scene):
    scene.site.remove(_a_list(scene)[-1])


@change(needs("paged"))
def row_at_an_edge_gone(scene):
    ids, size = max(scene.site.lists().values(), key=len), scene.site.page_size
    edge = scene.random.choice(range(size, len(ids), size))
    scene.site.remove(ids[edge - scene.random.choice([0, 1])])


@change(needs())
def a_fifth_withdrawn(scene):
    scene.site.remove(*some(scene, 0.2))


@change(needs())
def a_fifth_withdrawn_in_a_block(scene):
    ids = _ids(scene.site)
    count = len(ids) // 5
    start = scene.random.choice([0, len(ids) - count, scene.random.randrange(len(ids) - count)])
    scene.site.remove(*ids[start : start + count])


@change(lambda site: bool(_lists_that_can_shrink(site)))
def a_page_shorter(scene):
    """As many rows go as the last page has: those very rows, or any."""
    ids = scene.random.choice(_lists_that_can_shrink(scene.site))
    count = _on_the_last_page(scene.site, ids)
    gone = scene.random.choice([ids[-count:], scene.random.sample(ids, count)])
    # A real list that is counted blind would now end in a 400 after a full page, which cannot be
    # told from a fault. One more row leaves its last page short.
    if scene.site.has("blind") and not scene.site.has("made"):
        gone.append(next(id for id in ids if id not in gone))
    scene.site.remove(*gone)


@change(lambda site: site.has("paged") and site.page_size <= 100)
def a_page_longer(scene):
    ids = _a_list(scene)
    scene.site.add(-len(ids) % scene.site.page_size + 1, beside=ids[0])


@change(needs())
def new_rows(scene):
    scene.site.add(scene.random.choice([1, 2, scene.site.rows // 10]), beside=_a_list(scene)[0])


@change(needs())
def new_prices(scene):
    scene.site.reprice(*some(scene, scene.random.choice([0.05, 0.3, 1])))


@change(needs("sortable"))
def reordered(scene):
    scene.site.move_to_top(*some(scene, scene.random.choice([0, 0.1, 1])))


@change(needs("sortable"))
def reordered_and_some_gone(scene):
    scene.site.move_to_top(*some(scene, 1))
    scene.site.remove(*some(scene, 0.1))


@change(needs("menu", "html"))
def category_withdrawn(scene):
    """It is unlinked and a 404. Its products go, but for those that are in another too."""
    site = scene.site
    group, ids = min(site.lists().items(), key=lambda one: (len(one[1]), scene.random.random()))
    for id in ids:
        site.catalogue[id].groups.remove(group)
    site.remove(*(id for id in ids if not site.catalogue[id].groups))


@change(needs("groups"))
def product_moved(scene):
    product = scene.site.catalogue[some(scene, 0)[0]]
    others = [group for group in scene.site.lists() if group not in product.groups]
    product.groups = {scene.random.choice(others)}


@change(needs("rows"))
def redesign(scene):
    site = scene.site

    def tamper(request):
        if not site.locate(request):
            return None
        reply = site.fetch(request)
        return editing.redesigned(site, reply) if reply.status == 200 else reply

    site.tamper = tamper
    if scene.random.random() < 0.5:
        an_ordinary_day(scene)
