"""The sites, and their seeded redesigns."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from random import Random
from typing import Any, NamedTuple

from mending import later_redesigns, made_sites, real_sites  # noqa: F401 (it registers its kinds)
from mending.marked import Site
from mending.redesigns import GROUPS, KINDS


class Case(NamedTuple):
    site: Site
    kind: str
    seed: int
    pages: dict[str, bytes]  # after the redesign, by path
    records: dict[str, dict[str, Any]]  # the true ones after it, by key
    gone: set[str]

    @property
    def name(self) -> str:
        return f"{self.site.name}/{self.kind}/{self.seed}"


@cache
def sites() -> dict[str, Site]:
    """Each as it was before: `served()` gives its pages, and `records()` its true records."""
    found = []
    for make in (*made_sites.SITES, *real_sites.SITES):
        with suppress(FileNotFoundError):
            found.append(make().opened())
    return {site.name: site for site in found}


def case(site: str, kind: str, seed: int) -> Case:
    rng, edited = Random(f"{site}/{kind}/{seed}"), sites()[site].opened()
    edited.change_a_tenth(rng)
    records = edited.records()
    KINDS[kind](edited, rng)
    return Case(sites()[site], kind, seed, edited.served(), records, edited.gone)


def names(seeds: range, group: str = "") -> Iterator[tuple[str, str, int]]:
    """`group` is a part of a group's name."""
    kinds = [kind for kind in KINDS if group in GROUPS[kind]]
    return ((site, kind, seed) for seed in seeds for site in sites() for kind in kinds)
