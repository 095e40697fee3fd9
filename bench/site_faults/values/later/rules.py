"""The later cases are played and judged as the others are, on their own sites."""

from site_faults.values.later.sites import LATER_VALUE_SHAPES as SITES
from site_faults.values.rules import SHARE_OF_CHANGES, play, targets

__all__ = ["SHARE_OF_CHANGES", "SITES", "build", "play", "targets"]


def build(name, random, running):
    return SITES[name](random, random.choice([6, 10, 16, 20, 24, 36, 60, 120]))
