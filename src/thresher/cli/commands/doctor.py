"""thresher doctor."""

from collections import Counter

import typer

from thresher.cli import output
from thresher.cli.options import Json

_MARGIN = " " * 21


def doctor(as_json: Json = False) -> None:
    """Check the installation, and give each fault's remedy."""
    from thresher.api.doctor import findings

    counts: Counter[str] = Counter()
    for one in findings():
        counts[one["status"]] += 1
        if as_json:
            output.print_json([one])
            continue
        text = "\n".join(filter(None, (one["detail"], one["remedy"])))
        text = output.printable(text, lines=True).replace("\n", f"\n{_MARGIN}")
        print(f"{one['status']:<9}{one['check']:<12}{text}", flush=True)
    failures = output.counted(counts["failed"], "failure")
    output.say(f"{failures}, {output.counted(counts['warning'], 'warning')}.")
    raise typer.Exit(1 if counts["failed"] else 0)
