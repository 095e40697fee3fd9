"""How a case about values is played and judged, and the targets that such cases must meet."""

from collections import Counter

from site_faults.judging import (
    ERROR,
    FALSE_OK,
    REMOVED,
    REPLAY,
    UNHEALED,
    UNPUBLISHED,
    WRONG,
    count_failed,
)
from site_faults.values.real_site import REAL_FIELDS, RealShop
from site_faults.values.shapes import VALUE_SHAPES

SHARE_OF_CHANGES = 0.5
SITES = VALUE_SHAPES | REAL_FIELDS

# Numbers of rows, and how often each is drawn.
_SIZES = {3: 3, 5: 3, 8: 3, 12: 5, 19: 5, 30: 6, 48: 5, 100: 3, 240: 1, 1000: 1}
_ALONGSIDE = 0.5  # the chance that ordinary changes come with a fault
_KEPT_OUT, _NOT_PUBLISHED = 0.98, 0.01


def build(name, random, running):
    if name in REAL_FIELDS:
        return RealShop(name, running)
    return SITES[name](random, *random.choices(list(_SIZES), _SIZES.values()))


def play(case, kind, scene, collector, verdict):
    site = scene.site
    if kind.prepare:
        kind.prepare(scene)
    first = collector.run()
    _must_be_exact(verdict, ERROR, "the healthy first run", first)
    if kind.alongside and scene.random.random() < _ALONGSIDE:
        scene.notes.append("with ordinary changes")
        kind.alongside(scene)
    run = first
    for step in kind.steps:
        step(scene)
        published, run = run.table, collector.run()
        judge(verdict, "the run", run, published)
    verdict.outcome = _outcome(run)
    verdict.evidence += [f"the run: {run}", *run.evidence]
    if not case.is_fault:
        _must_be_exact(verdict, UNPUBLISHED, "the run", run)
    replay = collector.replay()
    judge(verdict, "the replay", replay, published)
    verdict.agree(run, replay)
    if REPLAY in verdict.failures:
        verdict.evidence += [f"the replay: {replay}", *replay.evidence]
    if case.is_fault:
        site.heal()
        healed = collector.run()
        _must_be_exact(verdict, UNHEALED, "the healed run", healed)
        if UNHEALED in verdict.failures:
            verdict.evidence += [f"the healed run: {healed}", *healed.evidence]


def judge(verdict, name, run, published):
    """Each row must be true, or as it was `published`; and only a true table may be `ok`."""
    truth = run.at_end
    wrong = [id for id, row in run.table.items() if row not in (truth.get(id), published.get(id))]
    if wrong:
        sentence = f"{name} has {len(wrong)}, as {_difference(wrong[0], run)}"
        verdict.failures.setdefault(WRONG, sentence)
    elif run.status == "ok" and (shortfall := _shortfall(run)):
        verdict.failures.setdefault(FALSE_OK, f"{name}: {shortfall}")
    if lost := run.live_removed():
        verdict.failures.setdefault(REMOVED, f"{name} removed {sorted(lost)[:5]}")


def _must_be_exact(verdict, failure, name, run):
    if run.letters or not run.is_exact():
        shortfall = _shortfall(run) or "the table is true"
        verdict.failures[failure] = f"{name} is {run}: {shortfall}"


def _shortfall(run):
    ids = [id for id in run.table | run.at_end if run.table.get(id) != run.at_end.get(id)]
    return run.shortfall() + (f", as {_difference(ids[0], run)}" if ids else "")


def _difference(id, run):
    row, truth = run.table.get(id), run.at_end.get(id)
    if not row or not truth:
        return f"row {id}, which is {'not on the site: ' + str(row) if row else 'missing'}"
    names = [name for name in truth if row[name] != truth[name]]
    return f"row {id}: " + "; ".join(f"{n} is {row[n]!r}, not {truth[n]!r}" for n in names)


def _outcome(run):
    if run.status.endswith("held"):
        return "held"
    return "lettered" if run.letters else "read rightly" if run.status == "ok" else run.status


def targets(faults, changes):
    """A sentence for each target, and whether those verdicts meet it."""
    if faults := [verdict for verdict in faults if verdict.is_met]:
        let_in = (WRONG, REMOVED, FALSE_OK, ERROR)
        kept_out = [verdict for verdict in faults if not count_failed([verdict], *let_in)]
        outcomes = Counter(verdict.outcome for verdict in kept_out).most_common()
        share, ways = len(kept_out) / len(faults), "".join(f"; {n} {way}" for way, n in outcomes)
        figures = f"{len(kept_out)} of {len(faults)}, {share:.1%} (target {_KEPT_OUT:.0%})"
        yield f"Faults kept out: {figures}{ways}", share >= _KEPT_OUT
    if changes:
        failed = count_failed(changes, UNPUBLISHED)
        share = failed / len(changes)
        figures = f"{failed} of {len(changes)}, {share:.1%} (target {_NOT_PUBLISHED:.0%} at most)"
        yield f"Ordinary changes held, lettered or misread: {figures}", share <= _NOT_PUBLISHED
    for failure, label in {
        REPLAY: "Replays that disagree",
        UNHEALED: "Healed runs that are not ok and exact, with no letter",
        ERROR: "Cases with an error, or a first run that is not exact",
    }.items():
        failed = count_failed(faults + changes, failure)
        yield f"{label}: {failed} (target 0)", not failed
