"""Describe events for people. Scraped text goes only into the details, and never starts one."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from thresher.events.webhooks import settings
from thresher.model import events, jsontext
from thresher.model.errors import command, plural
from thresher.model.summary import (
    GapReport,
    Hold,
    SuspectExample,
    SuspectReport,
    by_cause,
    change_in_words,
    merge_findings,
)
from thresher.model.table import Row

_URLS_SHOWN, _LONGEST_KEY = 3, 60


class Description(NamedTuple):
    """An event as a headline, lines of detail, and commands to run next."""

    headline: str
    details: Sequence[str] = ()
    commands: Sequence[tuple[str, str]] = ()  # each after what it is for


def describe_event(type: str, name: str, run: int | None, data: Row) -> Description:
    """Describe an event of the source `name`."""
    status = [("See", command("status", name))]
    match type:
        case events.RUN_HELD:
            return _held(name, run, data)
        case events.RUN_ENDED:
            outcome = f"{data['status']}{', held' if data.get('held') else ''}"
            counts = _counts(data["records"], "created", "updated", "removed", "rejected")
            doubted = f"; {data['in_doubt']:,} in doubt" if data.get("in_doubt") else ""
            withheld = f"; {data['withheld']:,} withheld" if data.get("withheld") else ""
            headline = f"{name}: run {run} ended ({outcome}): {counts}{doubted}{withheld}."
            return Description(
                headline, [*_gap_lines(data), *data["notes"]], status * bool(data.get("gaps"))
            )
        case settings.GAP_OPENED:
            return _gap_opened(name, run, data)
        case settings.RECORDS_WITHHELD:
            return _withheld(name, run, data)
        case events.RECORDS_CHANGED:
            cause = "a rollback changed records" if data.get("rollback") else "records changed"
            counts = _counts(data, "created", "updated", "removed")
            return Description(
                f"{name}: {cause}: {counts}.", (), [("See", command("changes", name))]
            )
        case events.HEALTH_CHANGED:
            was = f", and was {data['before']}" if data.get("before") else ""
            return Description(f"{name}: health is {data['after']}{was}.", (), status)
        case events.QUARANTINE_CHANGED if data["quarantined"]:
            lift = ("To lift it", command("quarantine", name, "off"))
            headline = f"{name} is quarantined: it runs, and nothing is published."
            return Description(
                headline, [data["reason"]] if data.get("reason") else [], [*status, lift]
            )
        case events.QUARANTINE_CHANGED:
            return Description(f"{name} is out of quarantine.")
        case events.JOB_DEAD:
            return describe_dead_jobs(Counter([name]), [describe_dead_job(data)])
        case events.RUN_STUCK:
            headline = f"{name}: its scheduled run cannot start, or keeps dying."
            return Description(headline, [data["error"]], [("See", command("schedules"))])
        case events.CHORE_FAILED:
            headline = f'The scheduler\'s chore "{data["chore"]}" failed.'
            return Description(
                headline, data["error"].splitlines(), [("See", command("schedules"))]
            )
        case events.SNAPSHOT_REGRESSED:
            details = [regression["message"] for regression in data["regressions"]]
            return Description(f"{name}: its daily snapshot shows a regression.", details, status)
    return Description(f"{name}: {type}.")


def describe_dead_job(data: Row) -> str:
    """Return one line with a failed page's URL and the reason."""
    return f"{data['url']}  {data['reason']}"


def describe_dead_jobs(counts: Counter[str], samples: Sequence[str]) -> Description:
    """Describe failed pages from their count for each source, and some sample lines."""
    worst = counts.most_common(5)
    headline = "; ".join(f"{name}: {plural(n, 'page')} failed" for name, n in worst)
    others = f"; and {len(counts) - len(worst):,} more sources" if len(counts) > len(worst) else ""
    commands = [("See", command("dead", "list", name)) for name, _ in worst]
    return Description(f"{headline}{others}.", samples, commands)


def describe_change(row: Row) -> str:
    """Return one line on a created, updated or removed record."""
    pairs = row["fields"].items() if row["change"] == "updated" else ()
    fields = "; ".join(f"{name} {_value(old)} → {_value(new)}" for name, (old, new) in pairs)
    detail = fields or row.get("why") or ""
    return f"{row['change']} {_value(row['key'])}{': ' if detail else ''}{detail}"


def _gap_lines(data: Row) -> list[str]:
    lines = []
    for group in by_cause(msgspec.convert(data.get("gaps", []), list[GapReport])):
        keeps = f" ({group.rows:,} in doubt)" if group.rows else ""
        lines.append(f"{len(group.gaps):,} × {group.reason}{keeps}")
        lines += [f"  {gap.url}  {gap.detail}".rstrip() for gap in group.gaps[:_URLS_SHOWN]]
        lines.append(f"  {group.remedy}")
    return lines


def _gap_opened(name: str, run: int | None, data: Row) -> Description:
    rows, details = data["in_doubt"], _gap_lines(data)
    commands = [("See", command("status", name))]
    if rows:
        commands.append(("The rows, by _stale", command("export", name, "--provenance")))
    if repair := data["repair"]:
        details += _repair_lines(repair)
        commands += [("To repair it", command("repair", name, "--write"))] * bool(repair["diff"])
    kept = f"keeps {plural(rows, 'record')} in doubt" if rows else "may have missed rows"
    return Description(f"{name}: run {run} has a new gap, and {kept}.", details, commands)


def _finding_lines(data: Row) -> list[str]:
    holds = msgspec.convert(data.get("checks", []), list[Hold])
    reports = msgspec.convert(data.get("suspects", []), list[SuspectReport])
    lines = []
    for finding in merge_findings(holds, reports):
        samples = finding.hold.samples if finding.hold else []
        examples = list(map(_example, finding.examples)) or samples
        lines += [finding.message, *(f"  {line}" for line in examples)]
    return lines


def _example(example: SuspectExample) -> str:
    key = "" if example.key == example.url else f"{_value(example.key)[:_LONGEST_KEY]}: "
    return f"{example.url}  {key}{change_in_words(example.before, example.after)}"


def _withheld(name: str, run: int | None, data: Row) -> Description:
    count, details = data["withheld"], _finding_lines(data)
    commands = [
        ("See", command("dead", "list", name)),
        ("To accept a new value", command("dead", "dismiss", name, "ID")),
    ]
    if repair := data["repair"]:
        details += _repair_lines(repair)
        commands += [("To repair it", command("repair", name, "--write"))] * bool(repair["diff"])
    headline = f"{name}: run {run} is published, but withholds {plural(count, 'suspect record')}."
    return Description(headline, details, commands)


def _held(name: str, run: int | None, data: Row) -> Description:
    details = _finding_lines(data)
    commands = [
        ("To see its rows", command("export", name, "--staged")),
        ("To publish it", command("publish", run)),
        ("To discard it", command("discard", run)),
        ("Or mend the source, then", command("replay", name)),
    ]
    if repair := data.get("repair"):
        details += _repair_lines(repair)
        if repair["diff"]:
            then = "run" if repair["needs_run"] else "replay"
            mend = command("repair", name, "--write")
            commands[-1:] = [("Or apply the repair", mend), ("And then", command(then, name))]
    headline = f"{name}: run {run} is held, and the last table stands."
    return Description(headline, details, commands)


def _repair_lines(repair: Row) -> list[str]:
    lines = [f"Repair of {item['name']}: {item['evidence']}" for item in repair["changes"]]
    lines += [f"No repair of {item['name']}: {item['reason']}" for item in repair["unmended"]]
    edits = [line for line in repair["diff"].split("\n")[2:] if line.startswith(("+", "-"))]
    return lines + [f"{line[0]} {line[1:].strip()}" for line in edits]


def _counts(counts: Row, *names: str) -> str:
    changed = [f"{counts[name]:,} {name}" for name in names if counts.get(name)]
    return ", ".join(changed) or "no change"


def _value(value: object) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)
