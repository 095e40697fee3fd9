"""`thresher quality`, `snapshot`, `gaps` and `gc`."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.commands.status import NO_SOURCE
from thresher.cli.options import AnySource, Json, flag, option
from thresher.cli.output import as_text
from thresher.model.errors import plural
from thresher.model.table import Row


def _show(work: Callable[[], list[Row]], show: Callable[[list[Row]], None]) -> list[Row]:
    """Do the work and show its results. If some sources fail, show the others before the errors."""
    from thresher.ops.partial_failure import PartlyDone

    try:
        done = work()
    except PartlyDone as partly:
        if partly.done:
            show(partly.done)
        raise
    show(done)
    return done


def quality(source: AnySource = None, as_json: Json = False) -> None:
    """Report each table's fill, outliers, duplicates and staleness."""
    _show(lambda: api.reports.quality(source), output.print_json if as_json else _show_reports)


def _show_reports(found: list[Row]) -> None:
    if not found:
        output.say(NO_SOURCE)
    for report in found:
        if not report["tables"]:
            output.say(f"{report['source']} has published no table.")
        for name, table in report["tables"].items():
            records = plural(table["records"], "record")
            print(f"{as_text(report['source'])}, {as_text(name)}: {records}")
            if table["records"]:
                _show_quality(table)
            print()


def _show_quality(table: Row) -> None:
    outliers, duplicates, staleness = table["outliers"], table["duplicates"], table["staleness"]
    output.print_table(
        ("field", "fill", "outliers"),
        (
            (name, _percent(share), outliers.get(name, {}).get("count"))
            for name, share in table["fill"].items()
        ),
    )
    for name, found in outliers.items():
        print(f"Outliers of {as_text(name)}, outside {found['low']:g} to {found['high']:g}:")
        _show_samples(found["samples"])
    print(
        f"Duplicates: {plural(duplicates['records'], 'record')} in "
        f"{plural(duplicates['groups'], 'group')} differ only in their key."
    )
    for group in duplicates["samples"]:
        keys = "; ".join(as_text(member["key"], 40) for member in group["members"])
        print(f"  {group['records']:,} alike: {keys}")
    print(f"Conflicts: {plural(table['conflicts'], 'record')} whose pages disagree.")
    print(f"Stale: {plural(staleness['stale'], 'record')}.")
    _show_samples(staleness["samples"])
    ages = (
        f"{count:,} {'earlier' if age == 'older' else f'within the {age}'}"
        for age, count in staleness["ages"].items()
        if count
    )
    oldest = output.duration(staleness["oldest"][0]["age"])
    print(f"Last checked: {', '.join(ages)}; the oldest {oldest} ago.")


def _percent(share: float) -> str:
    """Format a share, never rounding to all or none: one empty field in a million is not 100%."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def _show_samples(samples: Iterable[Row]) -> None:
    for sample in samples:
        value = [as_text(sample["value"], 40)] if "value" in sample else []
        print("", *value, as_text(sample["key"], 60), as_text(sample["url"]), sep="  ")


def snapshot(
    source: AnySource = None,
    history: bool = flag("--history", "List the stored ones."),
    as_json: Json = False,
) -> None:
    """Store today's counts, and compare them with the last day's. Exits 1 on a regression."""

    headers = ("source", "day", "records", "pages", "dead letters", "regressed")
    hint = "No snapshot is stored. Take one: thresher snapshot" if history else NO_SOURCE

    def show(found: Iterable[Row]) -> None:
        output.print_list(found, as_json, headers, _snapshot_line, if_empty=hint)

    if history:
        show(api.reports.snapshot_history(source))
        return
    taken = _show(lambda: api.reports.snapshot(source), show)
    for counts in taken:
        for regression in counts["regressions"]:
            output.say(
                f"{counts['source']}, since {counts['compared_with']}: {regression['message']}"
            )
    if any(counts["regressions"] for counts in taken):
        raise typer.Exit(1)


def _snapshot_line(counts: Row) -> tuple[Any, ...]:
    records = [f"{name}: {table['records']}" for name, table in counts["tables"].items()]
    regressed = list(dict.fromkeys(regression["check"] for regression in counts["regressions"]))
    pages, letters = counts["pages"], counts["dead_letters"]
    return counts["source"], counts["day"], records, pages, letters, regressed


def gaps(source: AnySource = None, as_json: Json = False) -> None:
    """List pages never collected, pages overdue, and records with missing fields."""
    if as_json:
        output.print_json(api.reports.gaps(source))
        return
    counts: Counter[str] = Counter()
    for gap in api.reports.gaps(source):
        counts[gap["gap"]] += 1
        whose = "" if source else f"{as_text(gap['source'])}  "
        key = f"{as_text(gap['key'], 60)}: " if "key" in gap else ""
        print(f"{whose}{gap['gap']:<16}{as_text(gap['url'])}  ({key}{as_text(gap['reason'])})")
    output.say(
        f"{plural(counts['uncollected'], 'page')} never collected, {counts['overdue']:,} overdue, "
        f"{plural(counts['missing_fields'], 'record')} with missing fields."
    )


def gc(
    source: AnySource = None,
    dry_run: bool = flag("--dry-run", "Only say what would go."),
    keep_jobs: str | None = option("TIME", "Default: 14d. Also: forever."),
    keep_archive: str | None = option("TIME", "Default: 90d. Also: forever."),
    as_json: Json = False,
) -> None:
    """Delete old jobs, idle hosts, and captures that nothing needs."""
    _show(
        lambda: [
            api.reports.gc(source, keep_jobs=keep_jobs, keep_archive=keep_archive, dry_run=dry_run)
        ],
        output.print_json if as_json else _show_freed,
    )


def _show_freed(done: list[Row]) -> None:
    from thresher.ops.gc.collector import describe_freed

    [freed] = done
    dry_run = freed["dry_run"]
    if things := describe_freed(freed):
        print(f"{'Would remove' if dry_run else 'Removed'} {things}.")
    print(f"{'Would free' if dry_run else 'Freed'} {output.size(freed['bytes'])} of the archive.")
    for name in freed["busy"]:
        output.say(f"{name} has a run under way, so its archive is left for the next gc.")
    for note in freed["notes"]:
        output.say(note)
