"""Give sites faults and ordinary changes, and count the live records that are removed, the
incomplete runs that say ok, and the changes that are published at once.

A case is a first run, a fault or a change, a second run and a replay. After a fault the site is
healed and run again. Exits 1 if a target is missed. Run it from bench/.
"""

import argparse
import json
import os
import sys
import time

from removals.cases import EVERY_KIND, GROUPS, Case, plan
from removals.cost import costs
from removals.playing import play
from removals.real_site import Applications, is_installed
from removals.real_sources import REAL_SOURCES
from removals.report import describe, missed_targets, print_report

_SHARE_OF_REAL = 1 / 7


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m removals", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--cases", type=int, default=420, help="how many; a seventh are on real applications")
    add("--only", action="append", choices=EVERY_KIND, metavar="KIND", help=", ".join(EVERY_KIND))
    add("--group", choices=GROUPS, default="tuned", help="the later kinds have only made-up sites")
    add("--sites", choices=("made", "real", "all"), default="all")
    add("--case", action="append", type=Case.named, help="play this one alone, as -v names it")
    add("--cost", action="store_true", help="print the requests of an ordinary day, as JSON")
    add("-v", "--verbose", action="store_true", help="print each case that fails")
    return parser.parse_args()


def _real_sites():
    missing = {
        one.application for one in REAL_SOURCES.values() if not is_installed(one.application)
    }
    if missing:
        sys.exit(
            f"Not installed: {', '.join(sorted(missing))}. Try make services, or --sites made."
        )
    return list(REAL_SOURCES)


def _plan(args, made, real):
    """Real cases come last, by application, so that each is started once."""
    share = _SHARE_OF_REAL if made else 1
    on_real = plan(args.seed, round(args.cases * share), real, args.only) if real else []
    count, group = args.cases - len(on_real), GROUPS[args.group]
    on_made = plan(args.seed, count, made, args.only, group=group) if made else []
    return on_made + sorted(on_real, key=lambda case: case.site)


def main():
    args, began = _arguments(), time.monotonic()
    for name in [name for name in os.environ if name.startswith("THRESHER_")]:
        del os.environ[name]
    made = GROUPS[args.group].shapes if args.sites != "real" else []
    wants_real = args.sites != "made" and args.group == "tuned" and not args.case
    real = _real_sites() if wants_real else []
    verdicts = {}
    with Applications() as running:
        if args.cost:
            print(json.dumps(costs(args.seed, made + real, running), indent=1))
            return
        for case in args.case or _plan(args, made, real):
            verdict = verdicts[case] = play(case, running)
            if args.case or (args.verbose and verdict.failures):
                print(describe(case, verdict), end="\n\n", flush=True)
    print_report(verdicts)
    print(f"Took {time.monotonic() - began:.0f} s")
    sys.exit(bool(missed_targets(verdicts)))


if __name__ == "__main__":
    main()
