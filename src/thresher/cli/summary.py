"""A run's summary in words. It accounts for every URL and row, and names what to type next."""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from thresher.cli import findings, gaps, output, proposal
from thresher.cli.output import command, counted
from thresher.model import reasons
from thresher.model.summary import Summary

if TYPE_CHECKING:
    from thresher.queries.gaps import Doubts

_STYLES = {"ok": "bold green", "partial": "bold yellow"}
_WORDS = {
    "carried": "carried (noarchive)",
    "disallowed": "disallowed (robots.txt, or a blocked host)",
}


def report(summary: Summary, given: str, as_json: bool, *, exported: bool = False) -> None:
    if as_json:
        output.print_json([summary])
    show_summary(summary, given, exported=exported, advise=not as_json)


def show_summary(
    summary: Summary,
    given: str,
    *,
    exported: bool = False,
    advise: bool = True,
    doubts: "Doubts | None" = None,
) -> None:
    """`given` is the source as the user named it. `doubts` are shown in place of the run's."""
    _show_headline(summary)
    for label, text in _lines(summary):
        output.say(f"  {label:<13}{text}")
    in_doubt, told = (doubts.rows, doubts.gaps) if doubts else (summary.in_doubt, summary.gaps)
    gaps.show(in_doubt, told)
    findings.show(summary)
    if summary.repair and summary.may_need_repair:
        proposal.show_with_a_run(summary.repair)
    for host, reason in summary.gave_up.items():
        output.say(f"  Gave up on {host}: {reason}. Its pages are pending.", "yellow")
    for note in summary.notes:
        output.say(f"  {note}", "yellow")
    if advise:
        is_listed = in_doubt and (doubts or summary.published)
        listing = gaps.steps(summary.source, list(summary.tables)) if is_listed else ()
        output.show_steps(*listing, *_next_steps(summary, given, exported))


def show_briefly(summary: Summary) -> None:
    _show_headline(summary)
    for label, text in _lines(summary):
        if label in ("Pages", "Records"):
            output.say(f"  {label:<13}{text}")
    gaps.show(summary.in_doubt, summary.gaps, briefly=True)
    findings.show(summary, briefly=True)


def _show_headline(summary: Summary) -> None:
    title = "dry run" if summary.dry_run else f"run {summary.run}"
    facts = [f"{summary.status} in {output.duration(summary.seconds)}"]
    facts += ["resumed"] * summary.resumed + [fate(summary)]
    style = "bold red" if summary.held else _STYLES.get(summary.status, "bold red")
    output.say(f"{summary.source}, {title}: {', '.join(facts)}", style)


def fate(summary: Summary) -> str:
    if summary.published or summary.held:
        return "published" if summary.published else "held"
    return (summary.decision or "not published").replace("_", " ")


def _lines(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "Pages", _parts(asdict(summary.pages))
    if summary.skipped:
        yield "Not followed", _parts(summary.skipped)
    if summary.status != "aborted":
        records = _parts(asdict(summary.records) | {"kept from before": summary.kept})
        yield "Records", records + ", if it is published" * summary.held
    if summary.credits:
        yield "Credits", f"{summary.credits:,}"
    if summary.pages_without_rows:
        yield (
            "No rows",
            f"{counted(summary.pages_without_rows, 'page')}, where `each` found nothing",
        )
    if summary.conflicts:
        yield "Conflicts", f"{counted(summary.conflicts, 'record')} whose rows disagree"
    of_gaps = {gap.reason for gap in summary.gaps}
    failures = [one for one in summary.reasons.items() if one[0] not in of_gaps]
    for number, (reason, count) in enumerate(failures):
        yield "" if number else "Dead letters", f"{count:,} × {output.printable(reason)}"
    for number, (table, rows) in enumerate(summary.tables.items() if not summary.held else ()):
        yield "" if number else "Tables", f"{table}: {counted(rows, 'row')}"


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
        after_mending = (
            command("run", given),
            "after mending the source; pages were missed",
        )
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
    """A name that no file in the working folder has, so that advice never costs one."""
    names = (f"{stem}{f'-{n}' * (n > 1)}.{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
