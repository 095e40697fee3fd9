"""Measure thresher against its targets for speed and scale, and print each figure beside its own.

Exits 1 if a crawl fails or its records are wrong. A target that is missed is only reported.
"""

import argparse
import os
import shutil
import signal
import sys
import time
from importlib import import_module

import serving  # noqa: F401  (puts the rig on the path)
from figures import Failed, print_table

PARTS = ("shop", "hosts", "throttled", "scale", "publish", "real", "tls")
ON_NGINX = {"shop", "real", "tls"}


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    parser.add_argument("--rounds", type=int, default=3, help="runs behind each median")
    parser.add_argument("--scale", type=float, default=1, help="a share of each size, up to 1")
    parser.add_argument("--skip-slow", action="store_true", help="leave out Scrapy and Scrapling")
    args = parser.parse_args()
    args.parts = args.parts or PARTS
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}. The parts are {', '.join(PARTS)}.")
    if args.rounds < 1 or not 0 < args.scale <= 1:
        parser.error("--rounds must be at least 1, and --scale over 0 and at most 1.")
    path = f"{os.environ['PATH']}:/usr/sbin"
    if ON_NGINX & set(args.parts) and not shutil.which("nginx", path=path):
        parser.exit(1, "nginx serves the shop, and is missing. On Debian: apt-get install nginx\n")
    return args


def main() -> None:
    args, failed = options(), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    # An installed package has its bytecode, and is not compiled again at each start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(f"{len(os.sched_getaffinity(0))} cores, Python {sys.version.split()[0]}")
    if args.scale != 1:
        print(f"At {args.scale:g} of each size. The targets are for the full sizes.")
    for name in args.parts:
        started, figures = time.monotonic(), []
        try:
            for figure in import_module(f"parts.{name}").measure(args):
                figures.append(figure)
        except Failed as error:
            failed.append(name)
            print(f"{name} failed: {error}", file=sys.stderr)
        print_table(f"{name} ({time.monotonic() - started:.0f} s)", figures)
    if failed:
        sys.exit(f"\nThese parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
