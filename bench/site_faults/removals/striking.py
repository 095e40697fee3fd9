"""Where and when a fault strikes."""

from site_faults.subject import Place


def a_page(scene, *, first=True, last=True, is_plain=False):
    """Draws a page at which the fault leaves evidence. `first` and `last` allow those of a list.

    Two are left out as undecidable, unless the fault `is_plain` from the reply alone:

    - on a first run, the first page, as nothing says that there is more to find;
    - for a lasting fault, the last page of a blind list, which then just looks a page shorter.
    """
    if not is_plain:
        first = first and not scene.is_first_run
        last = last and (scene.is_passing or not scene.site.has("blind"))
    places = [
        Place(name, number)
        for name, count in scene.site.page_counts().items()
        for number in range(1 if first else 2, count + 1 if last else count)
    ]
    # The ends of a list are where a fault is hardest to see, so they are drawn more often.
    place = scene.random.choice([places[-1], *scene.random.choices(places, k=2)])
    scene.notes.append(f"page {place.number} of {scene.site.page_counts()[place.list]}")
    return place


def strike(scene, is_struck, spoil):
    """Has `spoil(request)` answer each request for which `is_struck(request)` holds.

    A passing fault answers only the first request for each page.
    """
    met = set()

    def tamper(request):
        page = scene.site.locate(request) or request.path
        if not is_struck(request) or (scene.is_passing and page in met):
            return None
        met.add(page)
        scene.is_met = True
        return spoil(request)

    scene.site.tamper, scene.is_met = tamper, False


def at(scene, place):
    return lambda request: scene.site.locate(request) == place


def from_on(scene, place):
    """That page and the rest of its list."""

    def is_struck(request):
        found = scene.site.locate(request)
        return bool(found) and found.list == place.list and found.number >= place.number

    return is_struck


def edit(scene, is_struck, change):
    """Has `change(reply)` spoil the healthy reply. Errors and redirects are left as they are."""

    def spoil(request):
        reply = scene.site.fetch(request)
        return change(reply) if reply.status == 200 else reply

    strike(scene, is_struck, spoil)


def just_before(scene, place, action):
    """Calls `action` once, when that page is first asked for."""

    def spoil(request):
        scene.site.tamper = None
        action()

    strike(scene, at(scene, place), spoil)
