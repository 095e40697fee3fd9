"""Cases: which site meets which fault or change. A case's name says all of it."""

from itertools import cycle, islice
from random import Random
from typing import NamedTuple

from site_faults.groups import EVERY_KIND, GROUP_OF, GROUPS
from site_faults.real_sources import REAL_SOURCES

_DRAWS = 300  # before a kind is taken to fit none of the sites


class Case(NamedTuple):
    kind: str
    site: str
    seed: int

    @classmethod
    def named(cls, name):
        kind, site, seed = name.split("/")
        if kind not in EVERY_KIND or site not in GROUP_OF[kind].rules.SITES:
            raise ValueError(name)
        return cls(kind, site, int(seed))

    def __str__(self):
        return f"{self.kind}/{self.site}/{self.seed}"

    @property
    def is_real(self):
        return self.site in REAL_SOURCES

    @property
    def is_fault(self):
        return self.kind in GROUP_OF[self.kind].faults

    @property
    def rules(self):
        return GROUP_OF[self.kind].rules

    def build(self, running=None):
        """Its site, not yet served. To serve a real one it needs the `Applications`."""
        return self.rules.build(self.site, Random(f"site {self}"), running)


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
    changes = round(count * group.rules.SHARE_OF_CHANGES)
    return take(group.faults, count - changes) + take(group.changes, changes)
