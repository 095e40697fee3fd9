"""Cases: which site meets which fault or change. A case's name says all of it."""

from itertools import cycle, islice
from random import Random
from typing import NamedTuple

from removals.changes import CHANGES
from removals.faults import FAULTS
from removals.later_changes import LATER_CHANGES
from removals.later_faults import LATER_FAULTS
from removals.later_sites import LATER_SHAPES
from removals.real_site import RealSite
from removals.real_sources import REAL_SOURCES
from removals.shapes import SHAPES

KINDS = FAULTS | CHANGES
EVERY_KIND = KINDS | LATER_FAULTS | LATER_CHANGES
_EVERY_SHAPE = SHAPES | LATER_SHAPES


class Group(NamedTuple):
    faults: dict
    changes: dict
    shapes: list  # one that is named twice is drawn twice as often


# The later kinds were written from the manual alone, after thresher was tuned on the others.
GROUPS = {
    "tuned": Group(FAULTS, CHANGES, list(SHAPES)),
    "later": Group(LATER_FAULTS, LATER_CHANGES, [*SHAPES, *LATER_SHAPES, *LATER_SHAPES]),
}

# Numbers of rows, and how often each is drawn.
_SIZES = {10: 4, 12: 5, 20: 5, 30: 5, 48: 5, 75: 4, 100: 5, 240: 3, 1000: 3, 10_000: 1}
_SHARE_OF_CHANGES = 0.4
_DRAWS = 300  # before a kind is taken to fit none of the sites


class Case(NamedTuple):
    kind: str
    site: str
    seed: int

    @classmethod
    def named(cls, name):
        kind, site, seed = name.split("/")
        if kind not in EVERY_KIND or site not in _EVERY_SHAPE | REAL_SOURCES:
            raise ValueError(name)
        return cls(kind, site, int(seed))

    def __str__(self):
        return f"{self.kind}/{self.site}/{self.seed}"

    @property
    def is_real(self):
        return self.site in REAL_SOURCES

    @property
    def is_fault(self):
        return self.kind in FAULTS | LATER_FAULTS

    def build(self, running=None):
        """Its site, not yet served. To serve a real one it needs the `Applications`."""
        if self.is_real:
            return RealSite(REAL_SOURCES[self.site], running)
        random = Random(f"site {self}")
        return _EVERY_SHAPE[self.site](random, *random.choices(list(_SIZES), _SIZES.values()))


def plan(seed, count, sites, only=(), most_rows=10_000, group=GROUPS["tuned"]):
    """That many cases on those sites. The kinds, or `only` these, take turns."""
    random = Random(f"{seed} {sites}")

    def draw(kind):
        for _ in range(_DRAWS):
            case = Case(kind, random.choice(sites), random.randrange(100_000))
            site = case.build()
            # A real site with a page for each product takes ten times as long as any other.
            is_passed_over = case.is_real and site.has("products") and random.random() < 0.6
            if site.rows <= most_rows and EVERY_KIND[kind].fits(site) and not is_passed_over:
                return case
        return None

    def take(kinds, count):
        kinds = [kind for kind in random.sample(list(kinds), len(kinds)) if draw(kind)]
        return list(islice(filter(None, map(draw, cycle(kinds))), count))

    if only:
        return take(only, count)
    changes = round(count * _SHARE_OF_CHANGES)
    return take(group.faults, count - changes) + take(group.changes, changes)
