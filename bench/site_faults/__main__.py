"""Give sites faults and ordinary changes, and count what reaches the clean table.

The groups `tuned` and `later` test removals, and `values` and `later-values` wrong values. A case
is a first run, a fault or a change, a second run and a replay. After a fault the site is healed
and run again. Exits 1 if a target is missed. Run it from bench/.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from site_faults.cases import Case, plan
from site_faults.groups import EVERY_KIND, GROUPS
from site_faults.playing import play_all
from site_faults.real_site import Applications, is_installed
from site_faults.real_sources import REAL_SOURCES
from site_faults.removals.cost import costs
from site_faults.report import missed_targets, print_report

_SHARE_OF_REAL = 1 / 7


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m site_faults", description=__doc__)
    add = parser.add_argument
    add("--group", choices=GROUPS, default="tuned", help="the later kinds have only made-up sites")
    add("--seed", type=int, default=1)
    add("--cases", type=int, help="how many; a seventh are on real applications")
    add("--only", action="append", choices=EVERY_KIND, metavar="KIND", help=", ".join(EVERY_KIND))
    add("--sites", choices=("made", "real", "all"), default="all")
    add("--case", action="append", type=Case.named, help="play this one alone, as -v names it")
    add("--processes", type=int, choices=range(1, 65), default=1, metavar="N", help="to play in")
    add("--keep", type=Path, metavar="FOLDER", help="copy the home and pages there after each run")
    add("--cost", action="store_true", help="print the requests of an ordinary day, as JSON")
    add("-v", "--verbose", action="store_true", help="print each case that fails")
    args = parser.parse_args()
    group = GROUPS[args.group]
    if foreign := [kind for kind in args.only or () if kind not in group.faults | group.changes]:
        parser.error(
            f"the group {args.group} has no kind {foreign[0]}; name its group with --group"
        )
    return args


def _installed(names):
    applications = {REAL_SOURCES[name].application for name in names}
    if missing := sorted(name for name in applications if not is_installed(name)):
        sys.exit(f"Not installed: {', '.join(missing)}. Try make services, or --sites made.")
    return names


def _plan(args, group, made, real):
    """Real cases come last, by application, so that each is started once."""
    count, share = args.cases or group.cases, _SHARE_OF_REAL if made else 1
    on_real = plan(args.seed, round(count * share), real, args.only, group=group) if real else []
    on_made = plan(args.seed, count - len(on_real), made, args.only, group=group) if made else []
    return on_made + sorted(on_real, key=lambda case: case.site)


def main():
    args, began = _arguments(), time.monotonic()
    for name in [name for name in os.environ if name.startswith("THRESHER_")]:
        del os.environ[name]
    group = GROUPS[args.group]
    made = group.shapes if args.sites != "real" else []
    real = _installed(group.real) if args.sites != "made" and not args.case else []
    if args.cost:
        with Applications() as running:
            print(json.dumps(costs(args.seed, made + real, running), indent=1))
        return
    verdicts = play_all(
        args.case or _plan(args, group, made, real),
        args.processes,
        keep=args.keep,
        prints_failed=args.verbose,
        prints_all=bool(args.case),
    )
    print_report(verdicts)
    print(f"Took {time.monotonic() - began:.0f} s")
    sys.exit(bool(missed_targets(verdicts)))


if __name__ == "__main__":
    main()
