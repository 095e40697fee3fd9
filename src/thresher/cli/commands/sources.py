"""`thresher check`, `parse`, `freeze`, `test` and `schema`. None of them uses the network."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.batch import Batch
from thresher.cli.options import Json, SourceArgument, Sources, argument, flag, option
from thresher.model.errors import SourceError, UsageError, command, plural

Fixtures = Annotated[
    Path | None, typer.Option("--dir", help="Default: fixtures/NAME, beside the source.")
]
_DIFFERENCES_SHOWN = 10


def check(sources: Sources, as_json: Json = False) -> None:
    """Check a source, and report every error at once."""
    batch = Batch(sources)
    batch.each(lambda source: _check(batch, source, as_json))


def _check(batch: Batch, source: str, as_json: bool) -> bool:
    named = {"file": source} if batch.is_several else {}
    try:
        loaded = api.lookup.definition(source, to_send=True)
    except SourceError as error:
        if as_json:
            output.print_json([{"ok": False, "errors": error.problems, "warnings": []} | named])
        raise
    for warning in loaded.warnings:
        batch.say_once(f"{warning.file}:{warning.line}: warning: {warning.message}", "yellow")
    if as_json:
        result = {"ok": True, "source": loaded.name, "errors": [], "warnings": loaded.warnings}
        output.print_json([result | named])
        return True
    tables = [f"{name} ({plural(len(t.columns), 'field')})" for name, t in loaded.tables.items()]
    print(f"{loaded.name} is valid. Tables: {', '.join(tables) or 'none'}.")
    if not batch.is_several:
        output.show_steps((command("run", source, "--dry-run", "--limit", 5), "see its first rows"))
    return True


def parse(
    source: SourceArgument,
    file: Path = argument("FILE", "A saved page; - is stdin."),
    url: str | None = option(None, "Where the page came from."),
    page: str | None = option("KIND", "Its kind of page."),
    var: list[str] | None = option("NAME=VALUE", "A variable of the link to it. May repeat."),
    as_json: Json = False,
) -> None:
    """Try a source on one saved page."""
    if wrong := next((given for given in var or () if "=" not in given), None):
        raise UsageError(f"--var {wrong} has no value. Write --var {wrong}=VALUE.")
    variables = dict(given.split("=", 1) for given in var or ())
    loaded = api.lookup.definition(source)
    body, media_type = api.parsing.read_saved(file, loaded, "Raise `fetch.max_size` to read it.")
    found = api.parsing.parse(loaded, body, url, media_type, page=page, vars=variables)
    dead = [
        {
            "stage": letter.stage,
            "field": letter.field,
            "reason": letter.reason,
            "value": letter.value,
        }
        for letter in found.dead
    ]
    if as_json:
        result = {"page": found.kind, "verdict": found.verdict, "records": found.records}
        result |= {"links": found.links, "requests": found.requests}
        output.print_json([result | {"dead": dead, "notes": found.notes}])
        return
    output.print_json(found.records)
    counts = [plural(len(found.records), "record"), plural(len(found.links), "link")]
    counts.append(plural(len(dead), "dead letter"))
    output.say(f'Read as "{found.kind}" ({found.verdict}): {", ".join(counts)}.')
    for reason, count in Counter(map(output.letter_reason, found.dead)).items():
        output.say(f"  {count:,} × {reason}", "yellow")
    for note in found.notes:
        output.say(f"  {note}", "yellow")
    rules = loaded.spec.pages.get(found.kind)
    if rules and any(record.join for record in rules.all_records):
        output.say("A row with a `join` counts as a link here. A run completes it from that page.")
    kind_reads = {finder.var for finder in rules.finders() if finder.var} if rules else set()
    if lacking := sorted(kind_reads - variables.keys()):
        output.say(f"It reads variables of the link to it. Give them: --var {lacking[0]}=VALUE")
    if not (found.records or page or url) and len(loaded.spec.pages) > 1:
        output.say(f"If that is not its kind, name one with --page: {', '.join(loaded.spec.pages)}")


def freeze(
    sources: Sources,
    url: list[str] | None = option(None, "Only this page. May repeat."),
    limit: int = option("N", "Pages of each kind.", default=10, min=1),
    everything: bool = flag("--all", "Every archived page."),
    folder: Fixtures = None,
    as_json: Json = False,
) -> None:
    """Save archived pages and their records as fixtures."""
    batch = _with_fixtures(sources, folder)

    def freeze_one(source: str) -> bool:
        loaded = api.lookup.definition(source)
        place = api.fixtures.folder_for(loaded, folder)
        saved = api.fixtures.freeze(
            loaded, place, only=url or (), each_kind=None if everything else limit
        )
        if as_json:
            output.print_json({"fixture": str(case)} for case in saved)
        output.say(f"Saved {plural(len(saved), 'page')} in {place}.")
        if not batch.is_several:
            where = ("--dir", folder) if folder else ()
            output.show_steps((command("test", source, *where), "check them, offline"))
        return True

    batch.each(freeze_one)


def _with_fixtures(sources: list[str], folder: Path | None) -> Batch:
    batch = Batch(sources)
    if folder and len(batch.sources) > 1:
        raise UsageError("--dir holds the fixtures of one source. Leave it out, or name one.")
    return batch


def test(
    sources: Sources,
    update: bool = flag("--update", "Accept what pages yield now."),
    folder: Fixtures = None,
    as_json: Json = False,
) -> None:
    """Check a source against its fixtures, offline."""
    batch = _with_fixtures(sources, folder)
    batch.each(lambda source: _test(batch, source, folder, update, as_json))


def _test(batch: Batch, source: str, folder: Path | None, update: bool, as_json: bool) -> bool:
    loaded = api.lookup.definition(source)
    given, folder = folder, api.fixtures.folder_for(loaded, folder)
    updated = (
        sum(bool(result.differences) for result in api.fixtures.check(loaded, folder, update=True))
        if update
        else 0
    )
    checks = list(api.fixtures.check(loaded, folder))
    failed = [result for result in checks if result.differences]
    if as_json:
        output.print_json(
            {
                "fixture": result.name,
                "ok": not result.differences,
                "differences": result.differences,
            }
            | ({"source": loaded.name} if batch.is_several else {})
            for result in checks
        )
    whose = f"{loaded.name}: " * batch.is_several
    for result in () if as_json else failed:
        print(f"FAILED {whose}{output.printable(result.name)}")
        for difference in result.differences[:_DIFFERENCES_SHOWN]:
            print(f"  {output.printable(difference)}")
        if (more := len(result.differences) - _DIFFERENCES_SHOWN) > 0:
            print(f"  and {more:,} more")
    changed = f", {updated - len(failed)} updated" if update else ""
    output.say(f"{whose}{len(checks) - len(failed)} passed, {len(failed)} failed{changed}.")
    if failed and not update:
        where = ("--dir", given) if given else ()
        output.show_steps(
            (command("test", source, "--update", *where), "if the new results are right"),
            (command("freeze", source, *where), "if the site has changed, to save its new pages"),
        )
    return not failed


def schema() -> None:
    """Print the JSON Schema of a source, for editors."""
    import json

    from thresher.source.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
