"""How a case about removals is played, and the targets that such cases must meet."""

from site_faults.judging import ERROR, FALSE_OK, REPLAY, UNHEALED, UNPUBLISHED, count_failed
from site_faults.real_site import RealSite
from site_faults.real_sources import REAL_SOURCES
from site_faults.removals.later_sites import LATER_SHAPES
from site_faults.removals.shapes import SHAPES

SHARE_OF_CHANGES = 0.4
SITES = SHAPES | LATER_SHAPES | REAL_SOURCES

# Numbers of rows, and how often each is drawn.
_SIZES = {10: 4, 12: 5, 20: 5, 30: 5, 48: 5, 75: 4, 100: 5, 240: 3, 1000: 3, 10_000: 1}
_PASSING, _FIRST_RUN, _ALONGSIDE = 0.35, 0.35, 0.4  # the chance of each, where a fault allows it
_PUBLISHED_AT_ONCE = 0.99


def build(name, random, running):
    if name in REAL_SOURCES:
        return RealSite(REAL_SOURCES[name], running)
    return SITES[name](random, *random.choices(list(_SIZES), _SIZES.values()))


def play(case, kind, scene, collector, verdict):
    site, chance = scene.site, scene.random.random
    scene.is_first_run = chance() < _FIRST_RUN and kind.shows_on_a_first_run(site)
    scene.is_passing = chance() < _PASSING and kind.can_pass
    if not scene.is_first_run:
        verdict.any_run("the healthy first run", collector.run())
        if kind.alongside and chance() < _ALONGSIDE:
            scene.notes.append("with ordinary changes")
            kind.alongside(scene)
    for step in kind.steps:
        step(scene)
        run = collector.run()
        verdict.any_run("the run", run)
    if not case.is_fault:
        verdict.exact(UNPUBLISHED, run)
    verdict.replay(run, collector.replay())
    if case.is_fault:
        site.heal()
        healed = collector.run()
        verdict.any_run("the healed run", healed)
        verdict.exact(UNHEALED, healed)


def targets(faults, changes):
    """A sentence for each target, and whether those verdicts meet it."""
    every = faults + changes
    removed = sum(len(verdict.live_removed) for verdict in every)
    yield f"Live records removed: {removed} (target 0)", not removed
    for failure, label in {
        FALSE_OK: "Cases with an incomplete run that said ok",
        REPLAY: "Replays that disagree",
        UNHEALED: "Healed runs that are not ok with the true table",
        ERROR: "Cases that raised an error",
    }.items():
        failed = count_failed(every, failure)
        yield f"{label}: {failed} (target 0)", not failed
    if changes:
        published = len(changes) - count_failed(changes, UNPUBLISHED)
        share = published / len(changes)
        figures = f"{published} of {len(changes)}, {share:.1%} (target {_PUBLISHED_AT_ONCE:.0%})"
        yield f"Ordinary changes published at once: {figures}", share >= _PUBLISHED_AT_ONCE
