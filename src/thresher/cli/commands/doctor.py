"""`thresher doctor`: check the installation."""

from collections import Counter

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json
from thresher.model.errors import plural

_MARGIN = " " * 22


def doctor(as_json: Json = False) -> None:
    """Check the installation, and give each fault's remedy."""
    counts: Counter[str] = Counter()
    for finding in api.doctor.findings():
        counts[finding["status"]] += 1
        if as_json:
            output.print_json([finding])
            continue
        text = "\n".join(filter(None, (finding["detail"], finding["remedy"])))
        text = output.printable(text, lines=True).replace("\n", f"\n{_MARGIN}")
        print(f"{finding['status']:<9}{finding['check']:<13}{text}", flush=True)
    failures = plural(counts["failed"], "failure")
    output.say(f"{failures}, {plural(counts['warning'], 'warning')}.")
    raise typer.Exit(1 if counts["failed"] else 0)
