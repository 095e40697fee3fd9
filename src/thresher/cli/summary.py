"""A run's summary in words. It accounts for every URL and row, and names what to type next."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from thresher.cli import output
from thresher.cli.output import as_text, printable
from thresher.model import reasons
from thresher.model.coverage import Cause
from thresher.model.errors import command, plural
from thresher.model.summary import (
    GapReport,
    Summary,
    SuspectExample,
    by_cause,
    change_in_words,
    merge_findings,
)

if TYPE_CHECKING:
    from thresher.queries.gaps import Doubts

_URLS_SHOWN, _LONGEST_DETAIL, _LONGEST_KEY = 3, 80, 60
_STYLES = {"ok": "bold green", "partial": "bold yellow"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_WORDS = {
    "carried": "carried (noarchive)",
    "disallowed": "disallowed (robots.txt, or a blocked host)",
}


def report(
    summary: Summary, given: str, as_json: bool, *, exported: bool = False, advise: bool = True
) -> None:
    """Print a run's summary in words. `as_json` adds it as JSON, and leaves out the next steps."""
    if as_json:
        output.print_json([summary])
    show_summary(summary, given, exported=exported, advise=advise and not as_json)


def show_summary(
    summary: Summary,
    given: str,
    *,
    exported: bool = False,
    advise: bool = True,
    doubts: "Doubts | None" = None,
) -> None:
    """Print a run's summary in words, and with `advise` what to type next.

    `given` is the source as the user named it. `doubts` are shown in place of the run's.
    """
    _show_headline(summary)
    for host, reason in summary.gave_up.items():
        output.say(f"  Gave up on {host}: {reason}. Its pages are pending.", "yellow")
    for label, text in _lines(summary):
        output.say(f"  {label:<13}{text}")
    in_doubt, open_gaps = (doubts.rows, doubts.gaps) if doubts else (summary.in_doubt, summary.gaps)
    if summary.pages.pending:  # a note, or the line on a host, says what stopped the run
        open_gaps = [gap for gap in open_gaps if gap.rows or gap.cause != Cause.PENDING]
    _show_gaps(in_doubt, open_gaps)
    _show_findings(summary)
    if summary.repair and summary.may_need_repair:
        _show_repair_briefly(summary.repair)
    for note in summary.notes:
        output.say(f"  {note}", "yellow")
    if advise:
        steps = list(_next_steps(summary, given, exported))
        if in_doubt and (doubts or summary.published):
            choice = ("--table", next(iter(summary.tables))) if len(summary.tables) > 1 else ()
            export = command("export", summary.source, *choice, "--provenance")
            steps.insert(0, (export, "see the rows in doubt, by `_stale`"))
        output.show_steps(*steps)


def show_briefly(summary: Summary) -> None:
    """Print a run's counts, gaps and findings, with no examples or advice."""
    _show_headline(summary)
    for label, text in _lines(summary):
        if label in ("Pages", "Records"):
            output.say(f"  {label:<13}{text}")
    _show_gaps(summary.in_doubt, summary.gaps, briefly=True)
    _show_findings(summary, briefly=True)


def _show_headline(summary: Summary) -> None:
    title = "dry run" if summary.dry_run else f"run {summary.run}"
    facts = [f"{summary.status} in {output.duration(summary.seconds)}"]
    facts += ["resumed"] * summary.resumed + [result_of(summary)]
    style = "bold red" if summary.held else _STYLES.get(summary.status, "bold red")
    output.say(f"{summary.source}, {title}: {', '.join(facts)}", style)


def result_of(summary: Summary) -> str:
    """Return what became of a run's rows, such as "published" or "held"."""
    if summary.published or summary.held:
        return "published" if summary.published else "held"
    return (summary.decision or "not published").replace("_", " ")


def _lines(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "Pages", _parts(asdict(summary.pages))
    if summary.skipped:
        yield "Not followed", _parts(summary.skipped)
    if summary.status != "aborted":
        others = {"dropped": summary.dropped, "kept from before": summary.kept}
        records = _parts(asdict(summary.records) | others)
        yield "Records", records + ", if it is published" * summary.held
    if summary.credits:
        yield "Credits", f"{summary.credits:,}"
    if unexplained := summary.pages_without_rows - summary.pages_past_end:
        yield "No rows", f"{plural(unexplained, 'page')}, where `each` found nothing"
    if summary.conflicts:
        yield "Conflicts", f"{plural(summary.conflicts, 'record')} whose rows disagree"
    of_gaps = {gap.reason for gap in summary.gaps}
    failures = [item for item in summary.reasons.items() if item[0] not in of_gaps]
    for number, (reason, count) in enumerate(failures):
        yield "" if number else "Dead letters", f"{count:,} × {output.printable(reason)}"
    for number, (table, rows) in enumerate(summary.tables.items() if not summary.held else ()):
        yield "" if number else "Tables", f"{table}: {plural(rows, 'row')}"


def _show_gaps(rows: int, gaps: Sequence[GapReport], *, briefly: bool = False) -> None:
    """Print what is kept in doubt, why, and what would settle it."""
    if rows:
        output.say(f"  {'In doubt':<13}{plural(rows, 'record')}, kept and marked stale", "yellow")
    for group in by_cause(gaps):
        keeps = f" ({group.rows:,} in doubt)" if group.rows else ""
        output.say(f"  {'Gap':<13}{len(group.gaps):,} × {printable(group.reason)}{keeps}", "yellow")
        if briefly:
            continue
        lines = [_gap_line(gap) for gap in group.gaps[:_URLS_SHOWN]]
        if more := len(group.gaps[_URLS_SHOWN:]):
            lines.append(f"and {more:,} more")
        for line in lines:
            output.say(f"{'':<17}{line}")
        output.say(f"{'':<15}{printable(group.remedy)}")


def _gap_line(gap: GapReport) -> str:
    detail = f"  ({as_text(gap.detail, _LONGEST_DETAIL)})" if gap.detail else ""
    return printable(gap.url) + detail


def _show_findings(summary: Summary, *, briefly: bool = False) -> None:
    """Print why a run is held, and the evidence against its new values."""
    if summary.withheld:
        records = plural(summary.withheld, "record")
        output.say(f"  {'Withheld':<13}{records}; any published version stays, as stale", "yellow")
    held = "Would be held" if summary.dry_run else "Held" if summary.held else "Was held"
    for finding in merge_findings(summary.checks, summary.suspects):
        hold, examples = finding.hold, list(map(_example_line, finding.examples))
        label = f"{held} ({hold.check}): " if hold and not briefly else held if hold else "Suspect"
        output.say(f"  {label:<13}{printable(finding.message)}.", "yellow")
        for line in () if briefly else examples or (hold.samples if hold else ()):
            output.say(f"{'':<{4 if hold else 17}}{printable(line)}")


def _example_line(example: SuspectExample) -> str:
    key = "" if example.key == example.url else as_text(example.key, _LONGEST_KEY)
    parts = (change_in_words(example.before, example.after), key, example.url)
    return "  ".join(filter(None, parts))


def show_repair(found: Mapping[str, Any], *, with_diff: bool = True) -> None:
    """Print a proposed repair: the diff to stdout, and the evidence to stderr."""
    changes = plural(len(found["changes"]), "change")
    result = f"{changes} {'written' if found['written'] else 'proposed'}"
    result = result if found["changes"] else "nothing is proposed"
    output.say(f"{found['source']}, after run {found['run']}: {result}", "bold")
    _show_evidence(found)
    if not (found["changes"] or found["unmended"] or found["notes"]):
        output.say("  Its selectors read the new pages as they read the last good ones.")
    console = output.console()
    for line in found["diff"].split("\n")[:-1] if with_diff else ():
        console.print(printable(line), style=_DIFF_STYLES.get(line[:1]), soft_wrap=True)


def _show_evidence(found: Mapping[str, Any], indent: str = "  ") -> None:
    from thresher.model.jsontext import dumps

    for change in found["changes"]:
        by_hand = "" if found["diff"] else f". Use {dumps(change['set'])}"
        output.say(printable(f"{indent}{change['name']}: {change['evidence']}{by_hand}"), "green")
    for part in found["unmended"]:
        output.say(printable(f"{indent}{part['name']}: not mended: {part['reason']}."), "yellow")
    for note in found["notes"]:
        output.say(printable(f"{indent}{note}"), "yellow")


def _show_repair_briefly(found: Mapping[str, Any]) -> None:
    """Print a proposed repair briefly, as part of its run's summary."""
    if found["changes"] or found["unmended"]:
        output.say("  Proposed repair:" if found["changes"] else "  No repair is proposed:")
        _show_evidence(found, "    ")
        for line in found["diff"].split("\n")[2:-1]:
            if line[:1] in ("+", "-"):
                output.say(printable(f"    {line[0]} {line[1:].strip()}"), _DIFF_STYLES[line[0]])


def _parts(counts: Mapping[str, int]) -> str:
    words = {name: _WORDS.get(name, name.replace("_", " ")) for name in counts}
    return ", ".join(f"{n:,} {words[name]}" for name, n in counts.items() if n) or "none"


def _next_steps(summary: Summary, given: str, exported: bool) -> Iterator[tuple[str, str]]:
    name = summary.source
    if summary.dry_run:
        if summary.succeeded:
            yield command("replay" if summary.kind == "replay" else "run", given), "do it for real"
        return
    if summary.status == "aborted":
        yield command("run", given), "carry on" if summary.kind == "full" else "run it in full"
        return
    after_mending = command("replay", given), "after mending the source; it fetches nothing"
    if summary.repair and summary.repair.get("needs_run"):
        after_mending = command("run", given), "after mending the source; pages were missed"
    if summary.may_need_repair and summary.repair and summary.repair["diff"]:
        yield command("repair", given, "--write"), "apply the proposed repair"
        yield from [after_mending] * summary.published
    elif summary.may_need_repair and summary.status != "failed" and summary.repair is None:
        yield command("repair", given), "look for new selectors"
    if summary.held:
        yield command("export", name, "--staged"), "see the held rows"
        if any(hold.check != "quarantine" for hold in summary.checks):
            yield after_mending
        doubts_values = any(hold.check == "suspect" for hold in summary.checks)
        accepted = "the new values, for good" if doubts_values else "the run as it is"
        yield command("publish", summary.run), f"accept {accepted}"
        yield command("discard", summary.run), "drop it"
    if summary.dead_letters:
        states = ["failed"] * (summary.dead_letters > summary.withheld)
        states += ["is in doubt"] * bool(summary.gaps) + ["is withheld"] * bool(summary.withheld)
        yield command("dead", "list", name), f"see what {', or '.join(states)}"
    if summary.withheld and summary.published:
        yield command("dead", "dismiss", name, "ID"), "accept a new value that is right"
    if summary.conflicts:
        yield command("conflicts", name), "see what disagrees"
    if summary.gave_up:
        may_pass = any(map(reasons.is_temporary, summary.gave_up.values()))
        yield command("run", given), "try again later" if may_pass else "once that is mended"
    elif summary.status == "failed" and summary.pages.read:
        yield after_mending
    if summary.status == "failed" and not summary.dead_letters:
        yield command("urls", name), "see what became of each URL"
    if summary.published and not summary.tables and not exported:
        file = _new_file("pages", "jsonl")
        yield command("export", name, "-o", file), "save each page's text and metadata"
    for table in summary.tables if summary.published and not exported else ():
        choice = ("--table", table) if len(summary.tables) > 1 else ()
        yield (
            command("export", name, *choice, "-o", _new_file(table, "csv")),
            "save the clean table",
        )


def _new_file(stem: str, suffix: str) -> str:
    """Return a name that no file in the working folder has, so that advice never costs one."""
    names = (f"{stem}{f'-{n}' * (n > 1)}.{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
