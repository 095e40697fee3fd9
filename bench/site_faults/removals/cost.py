"""The requests of an ordinary day, on each site that has a hundred pages or more."""

from random import Random

import thresher
from site_faults.kind import Scene
from site_faults.playing import collecting
from site_faults.real_site import RealSite
from site_faults.real_sources import REAL_SOURCES
from site_faults.removals.changes import a_few_prices, some
from site_faults.removals.shapes import SHAPES

_PAGES, _PAGE_SIZE = 120, 20


def costs(seed, names, running):
    """By site: the requests of the first run and of the day, and whether the day was exact."""
    return {name: _cost(site, seed) for name, site in _sites(seed, names, running)}


def _sites(seed, names, running):
    for name in names:
        if name in REAL_SOURCES:
            if (site := RealSite(REAL_SOURCES[name], running)).has("products"):
                yield name, site
            continue
        sample = SHAPES[name](Random(seed), _PAGES)
        if sample.has("csv"):
            continue
        has_product_pages = sample.has("products") or sample.has("sitemap")
        rows = 2 * _PAGES if has_product_pages else _PAGES * _PAGE_SIZE - 1
        for pin in ["none", "pinned"] if sample.can_pin and sample.has("rows") else ["none"]:
            site = SHAPES[name](Random(f"{seed} {name}"), rows, page_size=_PAGE_SIZE, pin=pin)
            yield name + ", pinned" * (pin == "pinned"), site


def _cost(site, seed):
    scene = Scene(site, Random(seed))
    with collecting(site) as collector:
        try:
            first = collector.run()
        except thresher.SourceError:
            return None  # this checkout lacks something that the source uses
        a_few_prices(scene)
        site.remove(*some(scene, 0.02))
        for id in some(scene, 0.02):
            site.add(1, beside=id)
        day = collector.run()
    return {"first_run": first.requests, "ordinary_day": day.requests, "exact": day.is_exact()}
