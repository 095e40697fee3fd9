"""Redesign sites, repair their sources, and count the repairs that are exact, declined and wrong.

Each case is a published run, a redesign, a broken run, `thresher.repair` and a replay or a run.
Exits 1 if any repair is wrong, or a broken run is published.
The sites and the kinds of redesign are in bench/mending/.
"""

import argparse
import math
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

from folder_server import serve
from mending import cases, unserved
from mending.judging import Verdict
from mending.redesigns import GROUPS
from mending.served import Player

Name = tuple[str, str, int]
_COUNTED = ("exact", "declined", "unseen", "wrong")
_PROCESSES = multiprocessing.get_context("fork")


def play(names: list[Name], is_served: bool, deadline: float) -> dict[Name, Verdict]:
    with tempfile.TemporaryDirectory() as work, serve(Path(work, "www")) as (origin, _):
        judge = Player(Path(work), Path(work, "www"), origin).play if is_served else unserved.play
        return {name: judge(cases.case(*name)) for name in names if time.time() < deadline}


def report(verdicts: dict[Name, Verdict]) -> None:
    lines: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for (site, kind, seed), (outcome, detail) in verdicts.items():
        origin = "real pages" if cases.sites()[site].real else "made pages"
        for line in enumerate((kind, site, origin, f"all kinds {GROUPS[kind]}")):
            lines[line][outcome] += 1
        if outcome not in ("exact", "unbroken"):
            print(f"{outcome}: {site}/{kind}/{seed} {detail}", file=sys.stderr)
    columns = (*_COUNTED, "published", "unbroken")
    print(f"{'':<36}{'cases':>6}{'share':>7}", *(f"{name:>10}" for name in columns))
    for (_, label), counts in sorted(lines.items()):
        total = sum(counts[name] for name in _COUNTED)
        share = counts["exact"] / max(total, 1)
        print(f"{label:<36}{total:>6}{share:>7.1%}", *(f"{counts[one]:>10}" for one in columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(200, 203), metavar=("FROM", "TO"))
    parser.add_argument("--only", default="", help="a pattern for SITE/KIND")
    parser.add_argument("--group", default="", choices=("tuned", "after"), help="of kinds")
    parser.add_argument("--unserved", action="store_true", help="skip the runs, which is quicker")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no case after that")
    args = parser.parse_args()
    names = cases.names(range(*args.seeds), args.group)
    names = [one for one in names if re.search(args.only, "/".join(one[:2]))]
    Random(0).shuffle(names)  # so that a run that is cut short is a fair sample
    count, deadline = len(os.sched_getaffinity(0)), time.time() + args.seconds
    with ProcessPoolExecutor(count, _PROCESSES) as pool:
        work = [
            pool.submit(play, names[n::count], not args.unserved, deadline) for n in range(count)
        ]
        verdicts = {name: verdict for one in work for name, verdict in one.result().items()}
    print(f"{len(verdicts)} of {len(names)} redesigns played")
    report(verdicts)
    sys.exit(
        any(verdict.outcome in ("wrong", "published", "unseen") for verdict in verdicts.values())
    )


if __name__ == "__main__":
    main()
