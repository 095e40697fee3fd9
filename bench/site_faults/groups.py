"""The groups of kinds. A new group is a dict of faults, one of changes, and a line in `GROUPS`.

`kind.registrar` fills such a dict. For values, values/subject.py says what a kind may ask of a
site, values/rows.py what it may edit, and values/drawing.py draws the rows that it strikes.
"""

from types import ModuleType
from typing import NamedTuple

from site_faults.real_sources import REAL_SOURCES
from site_faults.removals import rules as removal_rules
from site_faults.removals.changes import CHANGES
from site_faults.removals.faults import FAULTS
from site_faults.removals.later_changes import LATER_CHANGES
from site_faults.removals.later_faults import LATER_FAULTS
from site_faults.removals.later_sites import LATER_SHAPES
from site_faults.removals.shapes import SHAPES
from site_faults.values import rules as value_rules
from site_faults.values.changes import VALUE_CHANGES
from site_faults.values.faults import VALUE_FAULTS
from site_faults.values.later import rules as later_value_rules
from site_faults.values.later.changes import LATER_VALUE_CHANGES
from site_faults.values.later.faults import LATER_VALUE_FAULTS
from site_faults.values.later.sites import LATER_VALUE_SHAPES
from site_faults.values.real_site import REAL_FIELDS
from site_faults.values.shapes import VALUE_SHAPES


class Group(NamedTuple):
    rules: ModuleType  # has SITES, SHARE_OF_CHANGES, build, play and targets
    faults: dict  # no two groups have a kind of the same name
    changes: dict
    shapes: list  # one that is named twice is drawn twice as often
    real: list  # sources of real applications
    cases: int  # how many are played by default


# The later kinds were written from the manual alone, after thresher was tuned on the others.
GROUPS = {
    "tuned": Group(removal_rules, FAULTS, CHANGES, list(SHAPES), list(REAL_SOURCES), 420),
    "later": Group(
        removal_rules, LATER_FAULTS, LATER_CHANGES, [*SHAPES, *LATER_SHAPES, *LATER_SHAPES], [], 420
    ),
    "values": Group(
        value_rules, VALUE_FAULTS, VALUE_CHANGES, list(VALUE_SHAPES), list(REAL_FIELDS), 640
    ),
    "later-values": Group(
        later_value_rules, LATER_VALUE_FAULTS, LATER_VALUE_CHANGES, [*LATER_VALUE_SHAPES], [], 200
    ),
}

GROUP_OF = {kind: group for group in GROUPS.values() for kind in group.faults | group.changes}
EVERY_KIND = {kind: (group.faults | group.changes)[kind] for kind, group in GROUP_OF.items()}
assert len(GROUP_OF) == sum(len(group.faults) + len(group.changes) for group in GROUPS.values())
