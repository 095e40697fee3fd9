"""A kind of fault or of ordinary change, and the scene in which it happens."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from site_faults.subject import Subject


@dataclass
class Scene:
    site: Subject
    random: Random
    is_first_run: bool = False
    is_passing: bool = False  # the fault meets only the first request for a page
    notes: list = field(default_factory=list)  # what was drawn, for whoever reads a failure
    is_met: bool = True  # false while a fault waits for its request
    changed: set = field(default_factory=set)  # ids that ordinary changes edited
    added: set = field(default_factory=set)  # and those that they added
    prepared: object = None  # what `prepare` drew, for the steps


def needs(*traits, without=()):
    """A test of whether a site has all those traits and none of these."""
    return lambda site: site.has(*traits) and not any(map(site.has, without))


def never(site):
    return False


@dataclass(frozen=True)
class Kind:
    """Each of `steps` is given the scene, and a run follows it."""

    steps: tuple[Callable[[Scene], None], ...]
    fits: Callable[[Subject], bool]
    shows_on_a_first_run: Callable[[Subject], bool] = never
    can_pass: bool = False
    alongside: Callable[[Scene], None] | None = None  # ordinary changes that may come with it
    prepare: Callable[[Scene], None] | None = None  # what happens before the first run


def registrar(kinds, **defaults):
    """A decorator that makes a function the one step of a kind, named after it, in `kinds`."""

    def register(fits, **options):
        def add(step):
            kinds[step.__name__.replace("_", "-")] = Kind((step,), fits, **defaults | options)
            return step

        return add

    return register
