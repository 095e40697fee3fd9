"""Plays cases, through thresher's public functions alone."""

import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from urllib.parse import quote

import thresher
from site_faults.groups import EVERY_KIND
from site_faults.judging import ERROR, UNPUBLISHED, Run, Verdict
from site_faults.kind import Scene
from site_faults.real_site import Applications
from site_faults.report import describe

from support.site import Reply

_LETTERS_SHOWN = 3


class Collector:
    """Runs a site's source in one home. After each run, `keep` gets a copy of home and pages."""

    def __init__(self, site, home, keep=None):
        self._site, self._home, self._keep = site, home, keep
        self._table, self._runs = {}, 0

    def run(self):
        return self._observe(thresher.run)

    def replay(self):
        return self._observe(thresher.replay)

    def _observe(self, command):
        site, home, source = self._site, self._home, self._site.source
        at_start, before = site.table(), self._table
        site.server.seen.clear()
        site.replies.clear()
        summary = command(source, home=home)
        requests, stale, removed = len(site.server.seen), 0, set()
        if summary.published or before:
            rows = list(thresher.records(source, provenance=True, home=home))
            stale = sum(row["_stale"] for row in rows)
            self._table = {row["id"]: _without_provenance(row) for row in rows}
        if summary.published and before:
            changes = thresher.changes(source, run=summary.run, home=home)
            removed = {change["key"] for change in changes if change["change"] == "removed"}
        letters = list(thresher.dead_letters(source, home=home))
        self._runs += 1
        if self._keep:
            self._copy(self._keep / f"{self._runs}-{command.__name__}")
        return Run(
            status=summary.status + ", held" * summary.held,
            table=self._table,
            removed=removed | (before.keys() - self._table.keys()),
            unverified=max(summary.kept, stale),
            requests=requests,
            letters=[letter["reason"] for letter in letters],
            at_start=at_start,
            at_end=site.table(),
            evidence=_evidence(summary, letters),
        )

    def _copy(self, folder):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self._home, folder / "home")
        shutil.copy(self._site.source, folder)
        (folder / "pages").mkdir()
        for number, (asked, reply) in enumerate(self._site.replies.items()):
            if isinstance(reply, Reply) and reply.body:
                body = reply.body.encode() if isinstance(reply.body, str) else reply.body
                name = quote(asked.replace("/", "_"), safe="=")[:80]
                (folder / "pages" / f"{number:03}{name}").write_bytes(body)


def _without_provenance(row):
    return {name: value for name, value in row.items() if not name.startswith("_")}


def _evidence(summary, letters):
    lines = [f"hold: {check}" for check in summary.to_dict()["checks"]]
    lines += [f"note: {note}" for note in summary.notes]
    for letter in letters[:_LETTERS_SHOWN]:
        parts = [f"{name}={letter[name]!r}" for name in ("key", "field", "value", "reason")]
        lines.append(f"letter, of {len(letters)}: {' '.join(parts)}")
    return lines


@contextmanager
def collecting(site, keep=None):
    """Serves the site, and gives a collector with a fresh home."""
    with tempfile.TemporaryDirectory(prefix="site-faults-") as folder, site.serve(Path(folder)):
        yield Collector(site, Path(folder, "home"), keep)


def play(case, running=None, keep=None):
    """The verdict on a case. A real one needs the `Applications`. `keep` is a folder for copies."""
    scene, verdict = Scene(case.build(running), Random(f"scene {case}")), Verdict()
    with collecting(scene.site, keep and keep / str(case).replace("/", "_")) as collector:
        try:
            case.rules.play(case, EVERY_KIND[case.kind], scene, collector, verdict)
        except thresher.ThresherError as error:
            verdict.failures[ERROR] = " ".join(str(error).split())
            if not case.is_fault:
                verdict.failures.setdefault(UNPUBLISHED, "see the error")
    notes = ["first run"] * scene.is_first_run + ["passing"] * scene.is_passing + scene.notes
    verdict.setting, verdict.is_met = "; ".join([str(scene.site), *notes]), scene.is_met
    return verdict


def play_all(cases, processes, **options):
    """The verdicts by case. The processes take the cases in turn."""
    shares = [cases[first::processes] for first in range(processes)]
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        played = pool.map(partial(_play_share, **options), shares)
        return {case: verdict for verdicts in played for case, verdict in verdicts.items()}


def _play_share(cases, keep, prints_failed, prints_all):
    verdicts = {}
    with Applications() as running:
        for case in cases:
            verdict = verdicts[case] = play(case, running, keep)
            if prints_all or (prints_failed and verdict.failures):
                print(describe(case, verdict), end="\n\n", flush=True)
    return verdicts
