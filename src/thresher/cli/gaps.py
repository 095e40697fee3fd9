"""Gaps in words: what is kept in doubt, why, and what would settle it."""

from collections.abc import Iterator, Sequence

from thresher.cli import output
from thresher.cli.output import command, counted, printable, shown
from thresher.model.summary import GapReport, by_cause

_URLS_SHOWN, _LONGEST_DETAIL = 3, 80


def show(rows: int, gaps: Sequence[GapReport], *, briefly: bool = False) -> None:
    if rows:
        output.say(f"  {'In doubt':<13}{counted(rows, 'record')}, kept and marked stale", "yellow")
    for group in by_cause(gaps):
        keeps = f" ({group.rows:,} in doubt)" if group.rows else ""
        output.say(f"  {'Gap':<13}{len(group.gaps):,} × {printable(group.reason)}{keeps}", "yellow")
        if briefly:
            continue
        lines = [place(gap) for gap in group.gaps[:_URLS_SHOWN]]
        if more := len(group.gaps[_URLS_SHOWN:]):
            lines.append(f"and {more:,} more")
        for line in lines:
            output.say(f"{'':<17}{line}")
        output.say(f"{'':<15}{printable(group.remedy)}")


def place(gap: GapReport) -> str:
    detail = f"  ({shown(gap.detail, _LONGEST_DETAIL)})" if gap.detail else ""
    return printable(gap.url) + detail


def steps(name: str, tables: Sequence[str]) -> Iterator[tuple[str, str]]:
    """How to see the very rows."""
    choice = ("--table", tables[0]) if tables[1:] else ()
    yield command("export", name, *choice, "--provenance"), "see the rows in doubt, by `_stale`"
