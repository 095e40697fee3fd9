"""Plays one case, through thresher's public functions alone."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from random import Random

import thresher
from removals.cases import EVERY_KIND
from removals.judging import ERROR, UNHEALED, UNPUBLISHED, Run, Verdict
from removals.kind import Scene

_PASSING, _FIRST_RUN, _ALONGSIDE = 0.35, 0.35, 0.4  # the chance of each, where a fault allows it


class Collector:
    """Runs a site's source in one home."""

    def __init__(self, site, home):
        self._site, self._home, self._table = site, home, {}

    def run(self):
        return self._observe(thresher.run)

    def replay(self):
        return self._observe(thresher.replay)

    def _observe(self, command):
        site, home, source = self._site, self._home, self._site.source
        at_start, before = site.table(), self._table
        site.server.seen.clear()
        summary = command(source, home=home)
        requests, stale, removed = len(site.server.seen), 0, set()
        if summary.published or before:
            rows = list(thresher.records(source, provenance=True, home=home))
            stale = sum(row["_stale"] for row in rows)
            self._table = {row["id"]: _without_provenance(row) for row in rows}
        if summary.published and before:
            changes = thresher.changes(source, run=summary.run, home=home)
            removed = {change["key"] for change in changes if change["change"] == "removed"}
        return Run(
            status=summary.status + ", held" * summary.held,
            table=self._table,
            removed=removed | (before.keys() - self._table.keys()),
            unverified=max(summary.kept, stale),
            requests=requests,
            letters=[letter["reason"] for letter in thresher.dead_letters(source, home=home)],
            at_start=at_start,
            at_end=site.table(),
        )


def _without_provenance(row):
    return {name: value for name, value in row.items() if not name.startswith("_")}


@contextmanager
def collecting(site):
    """Serves the site, and gives a collector with a fresh home."""
    with tempfile.TemporaryDirectory(prefix="removals-") as folder, site.serve(Path(folder)):
        yield Collector(site, Path(folder, "home"))


def play(case, running=None):
    """The verdict on a case. A real one needs the `Applications`."""
    scene, verdict = Scene(case.build(running), Random(f"scene {case}")), Verdict()
    with collecting(scene.site) as collector:
        try:
            _play(case, scene, collector, verdict)
        except thresher.ThresherError as error:
            verdict.failures[ERROR] = " ".join(str(error).split())
            if not case.is_fault:
                verdict.failures.setdefault(UNPUBLISHED, "see the error")
    notes = ["first run"] * scene.is_first_run + ["passing"] * scene.is_passing + scene.notes
    verdict.setting, verdict.is_met = "; ".join([str(scene.site), *notes]), scene.is_met
    return verdict


def _play(case, scene, collector, verdict):
    kind, site, chance = EVERY_KIND[case.kind], scene.site, scene.random.random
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
