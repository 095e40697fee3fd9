"""Why a run is held, and the evidence against its new values, in words."""

from thresher.cli import output
from thresher.cli.output import counted, printable, shown
from thresher.model.summary import Summary, SuspectExample, change_in_words, merge_findings

_LONGEST_KEY = 60


def show(summary: Summary, *, briefly: bool = False) -> None:
    if summary.withheld:
        records = counted(summary.withheld, "record")
        output.say(f"  {'Withheld':<13}{records}; any published version stays, as stale", "yellow")
    held = "Would be held" if summary.dry_run else "Held" if summary.held else "Was held"
    for finding in merge_findings(summary.checks, summary.suspects):
        hold, examples = finding.hold, list(map(_example, finding.examples))
        label = f"{held} ({hold.check}): " if hold and not briefly else held if hold else "Suspect"
        output.say(f"  {label:<13}{printable(finding.message)}.", "yellow")
        for line in () if briefly else examples or (hold.samples if hold else ()):
            output.say(f"{'':<{4 if hold else 17}}{printable(line)}")


def _example(example: SuspectExample) -> str:
    key = "" if example.key == example.url else shown(example.key, _LONGEST_KEY)
    parts = (change_in_words(example.before, example.after), key, example.url)
    return "  ".join(filter(None, parts))
