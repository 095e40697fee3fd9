"""`thresher new`: draft a source from a page."""

from pathlib import Path
from typing import TYPE_CHECKING

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, argument, file_or_stdout, flag, option
from thresher.model.errors import UsageError, command, plural

if TYPE_CHECKING:
    from thresher.api.drafts import Draft

_SHOWN = 5


def new(
    url: str = argument("URL", "A listing, a single page or an API."),
    example: list[str] | None = option("FIELD=VALUE", "A value of one record. May repeat."),
    file: Path | None = option("SAVED", "Read this copy, and fetch nothing."),
    to: Path | None = option("FILE", "Default: stdout.", "--output", "-o"),
    force: bool = flag("--force", "Replace FILE if it exists."),
    rate: str | None = option(None, "The pace, here and in the draft: 5/s."),
    as_json: Json = False,
) -> None:
    """Draft a source from a page."""
    from thresher.publish.export import destination

    if to := file_or_stdout(to):
        api.output_guard.refuse_to_overwrite(to, is_a_draft=True)
        if file and file.exists() and to.exists() and to.samefile(file):
            raise UsageError(f"{to} is the saved page that --file reads. Name another file.")
        destination.check_writable(to)
        if to.is_file() and to.stat().st_size and not force:
            raise UsageError(f"{to} exists. Name another file, or replace it with --force.")
    draft = api.drafts.new(url, _examples(example or []), file=file, rate=rate)
    if to or not as_json:
        with destination.naming_errors(to), destination.opened(to) as opened:
            opened.write(draft.text.encode())
    if as_json:
        dead = [
            {"field": letter.field, "reason": letter.reason, "value": letter.value}
            for letter in draft.dead
        ]
        found = {"yaml": draft.text, "records": draft.records, "dead": dead, "notes": draft.notes}
        output.print_json([found])
    else:
        _show(draft, to)


def _examples(written: list[str]) -> dict[str, str | list[str]]:
    examples: dict[str, list[str]] = {}
    for pair in written:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f'"{pair}" has no field. Write it like --example price=12.99')
        examples.setdefault(name.strip(), []).append(value)
    return {name: values if values[1:] else values[0] for name, values in examples.items()}


def _show(draft: "Draft", saved: Path | None) -> None:
    if records := draft.records[:_SHOWN]:
        rows = [list(record.values()) for record in records]
        output.print_table(list(records[0]), rows, 50, stderr=True)
    output.say(f"The pages seen give {plural(len(draft.records), 'record')}.")
    for letter in draft.dead[:_SHOWN]:
        output.say(f"A row would be a dead letter: {output.letter_reason(letter)}", "yellow")
    for note in draft.notes:
        output.say(note, "yellow")
    if saved:
        output.say(f"Wrote {saved}.")
        output.show_steps((command("run", saved, "--dry-run", "--limit", 5), "try it"))
