"""`thresher dead`: list, show, retry and dismiss dead letters."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, SourceArgument, argument, flag
from thresher.cli.output import as_text
from thresher.cli.progress import run_with_progress
from thresher.cli.summary import report
from thresher.model.errors import UsageError, command
from thresher.model.summary import change_in_words

group = typer.Typer(
    name="dead", help="List, show, retry or dismiss what failed.", no_args_is_help=True
)

Targets = Annotated[
    list[str], typer.Argument(metavar="SOURCE | ID...", help="A source, letters' ids, or both.")
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Only reasons that hold this.")]
Everything = Annotated[bool, typer.Option("--all", help="Every open letter of the source.")]
Screenshot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the PNG of a step that failed.")
]

_EXAMPLES = 5


@group.command("list")
def list_letters(
    source: SourceArgument,
    reason: Reason = None,
    closed: bool = flag("--closed", "Closed ones too."),
    as_json: Json = False,
) -> None:
    """List open dead letters, grouped by reason."""
    letters = api.dead_letters.dead_letters(source, reason=reason, closed=closed)
    if as_json:
        output.print_json(letters)
    elif first := print_groups(letters, None if reason else _EXAMPLES, closed=closed):
        steps = [
            (command("dead", "show", first), "one in full"),
            (command("dead", "retry", source), "try them again, after any mending"),
        ]
        dismissal = api.dead_letters.dismiss_letters(source, reason=reason, dry_run=True)
        if dismissal.gaps:
            purpose = "believe the site: the next full run removes what that gap keeps"
            steps.append((command("dead", "dismiss", "ID"), purpose))
        if dismissal.suspects:
            purpose = "accept a suspect's new value: the next run publishes it"
            steps.append((command("dead", "dismiss", source, "ID"), purpose))
        output.show_steps(*steps)
    else:
        output.say("No dead letters.")


def print_groups(
    letters: Iterable[dict[str, Any]], examples: int | None, *, closed: bool = False
) -> int | None:
    """Print letters by stage and reason, the largest group first. Return the first id shown."""
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    sizes: dict[tuple[str, str], int] = {}
    for letter in letters:
        group = (letter["stage"], letter["reason"])
        sizes[group] = sizes.get(group, 0) + 1
        if examples is None or sizes[group] <= examples:
            groups.setdefault(group, []).append(letter)
    console, order = output.console(), sorted(groups, key=lambda group: (-sizes[group], group))
    for group in order:
        console.print(
            f"{sizes[group]:,} × {as_text(group[1])} ({group[0]})", style="bold", soft_wrap=True
        )
        on_each_page = Counter(letter["url"] for letter in groups[group])
        for letter in groups[group]:
            is_named = letter["suspect"] and letter["key"] != letter["url"]
            row = _which_row(letter) if is_named or on_each_page[letter["url"]] > 1 else ""
            state = "" if letter["state"] == "open" else f"  [{letter['state']}]"
            sent = f"  {as_text(letter['request'], 100)}" if letter["request"] else ""
            page = as_text(letter["url"]) + sent
            print(f"  {letter['id']:>5}  {page}{row}{_value(letter)}{state}")
            if run := letter["mended_by"]:
                print(f"         run {run} has read it well, so it closes when a run is published")
        if more := sizes[group] - len(groups[group]):
            words = ("dead", "list", groups[group][0]["source"], "--reason", group[1])
            listing = command(*words, *["--closed"] * closed)
            print(f"         and {more:,} more: {output.printable(listing)}")
    return groups[order[0]][0]["id"] if order else None


def _value(letter: dict[str, Any]) -> str:
    if suspect := letter["suspect"]:
        return f"  {as_text(change_in_words(suspect['before'], suspect['after']))}"
    return "" if letter["value"] is None else f'  "{as_text(letter["value"], 60)}"'


def _which_row(letter: dict[str, Any]) -> str:
    if letter["key"] is not None:
        return f"  key {as_text(letter['key'], 60)}"
    return "" if letter["row_number"] is None else f"  row {letter['row_number']}"


@group.command()
def show(
    targets: list[str] = argument("ID", "From `dead list`."),
    body: bool = flag("--body", "Print the archived page alone."),
    old_body: bool = flag("--old-body", "Print the page of a suspect's published value."),
    screenshot: Screenshot = None,
    as_json: Json = False,
) -> None:
    """Show one dead letter: its value, attempts and page."""
    source, ids = _split(targets)
    if len(ids) != 1:
        raise UsageError("give one id. List them: thresher dead list SOURCE")
    if body and old_body:
        raise UsageError("--body and --old-body each print a page. Give one of them.")
    if screenshot:
        _write(screenshot, api.dead_letters.screenshot(source, ids[0]))
    if body or old_body:
        page = api.dead_letters.archived_page(source, ids[0], old=old_body)
        safe = (
            output.printable(page.decode(errors="replace"), lines=True).encode()
            if sys.stdout.isatty()
            else page
        )
        sys.stdout.buffer.write(safe)
        return
    letter = api.dead_letters.describe(source, ids[0])
    if as_json:
        output.print_json([letter])
        return
    attempts, details, capture = (letter.pop(name) for name in ("attempts", "details", "capture"))
    suspect, old_capture = letter.pop("suspect"), letter.pop("old_capture")
    picture = letter.pop("screenshot")
    lines = []
    for name, value in letter.items():
        if name == "value" and suspect:
            before = "none: the record is new" if suspect["before"] is None else suspect["before"]
            lines += [("old value", before or "nothing"), ("new value", value or "nothing")]
        elif value not in (None, {}):
            lines.append((name, value))
    lines += [("detail", detail) for detail in details]
    for attempt in attempts:
        cause = " <- ".join(attempt["errors"]) or attempt["status"] or "read from the archive"
        level = f" at {attempt['level']}" if attempt["level"] else ""
        lines.append(("attempt", f"{attempt['at']} {attempt['outcome']}{level}: {cause}"))
    lines += [("archive", f"{capture['file']} at byte {capture['offset']}")] if capture else []
    if picture:
        archived = f"{picture['file']} at byte {picture['offset']}"
        lines.append(("screenshot", str(screenshot or archived)))
    for name, value in lines:
        print(f"{name.replace('_', ' '):<12}{as_text(value)}")
    again = command("dead", "show", ids[0])
    steps = [(f"{again} --body > page.html", "its page")] if capture else []
    if picture and not screenshot:
        steps.append((f"{again} --screenshot step.png", "the page when its step failed"))
    if old_capture:
        steps.append((f"{again} --old-body > old.html", "the page that gave the old value"))
    if suspect and letter["state"] == "open":
        steps.append((command("dead", "dismiss", ids[0]), "accept the new value"))
    output.show_steps(*steps)


def _write(file: Path, picture: bytes) -> None:
    if file.suffix.lower() != ".png":  # a slip must not overwrite a source
        raise UsageError(f"a screenshot is a PNG. Give a name such as {file.stem or 'step'}.png.")
    try:
        file.write_bytes(picture)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}. Name another file.") from None


@group.command()
def retry(
    targets: Targets, reason: Reason = None, everything: Everything = False, as_json: Json = False
) -> None:
    """Try again only the pages that have dead letters."""
    source, ids = _split(targets)
    loaded = api.lookup.definition(source)
    summary = run_with_progress(
        lambda caller: api.dead_letters.retry(loaded, ids, reason=reason, _caller=caller),
        loaded.name,
        source,
        as_json,
    )
    if summary is None:
        output.say("No dead letters to retry.")
        return
    report(summary, source, as_json)
    raise typer.Exit(not summary.succeeded)


@group.command()
def dismiss(
    targets: Targets, reason: Reason = None, everything: Everything = False, as_json: Json = False
) -> None:
    """Close dead letters. That believes a gap, and accepts a suspect's new value."""
    source, ids = _split(targets)
    if not (ids or reason or everything):
        raise UsageError("say which letters: their ids, --reason TEXT, or --all.")
    dismissal = api.dead_letters.dismiss_letters(source, ids, reason=reason)
    if as_json:
        output.print_json([{"dismissed": dismissal.letters}])
    for number, sentence in enumerate(dismissal.in_words()):
        output.say(sentence, "yellow" if number else None)
    if dismissal.suspects:
        output.show_steps((command("replay", source), "publish them now; it fetches nothing"))


def _split(targets: list[str]) -> tuple[str, list[int]]:
    first, *others = targets
    if not all(_is_id(other) for other in others):
        raise UsageError("give one source, then ids, which are numbers from `thresher dead list`.")
    ids = [int(other) for other in others]
    if not _is_id(first) or first in api.status.source_names():
        return first, ids
    return api.dead_letters.source_of(int(first)), [int(first), *ids]


def _is_id(text: str) -> bool:
    return text.isdecimal() and len(text) < 30
