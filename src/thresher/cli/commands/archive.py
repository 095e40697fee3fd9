"""`thresher archive`: check the archive, and exchange it as WARC."""

from pathlib import Path

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import (
    AnySource,
    Json,
    SourceArgument,
    argument,
    file_or_stdout,
    flag,
    option,
)
from thresher.model.errors import command, plural

group = typer.Typer(
    name="archive", help="Check the archive, or exchange it as WARC.", no_args_is_help=True
)


@group.command()
def verify(source: AnySource = None, as_json: Json = False) -> None:
    """Read every capture and download, and check its digests. Exits 1 if any is not whole."""
    report = api.archives.verify_archive(source)
    problems = report["problems"]
    if as_json:
        output.print_json([report])
    elif problems:
        output.print_table(tuple(problems[0]), (problem.values() for problem in problems))
    checked = (
        f"{plural(report['captures'], 'capture')} and {plural(report['downloads'], 'download')}"
    )
    if report["spooled"]:
        output.say(f"Not checked: {plural(report['spooled'], 'segment')} on other machines.")
    if problems:
        output.say(
            f"{plural(len(problems), 'problem')} in {checked}. The published rows stand, and "
            "a run fetches each such page again. A backup may have the parts."
        )
        raise typer.Exit(1)
    output.say(f"Checked {checked}: nothing is missing or damaged.")


@group.command()
def export(
    path: Path = option("FILE", ".warc or .warc.gz; - is stdout.", "--output", "-o", default=...),
    source: AnySource = None,
    skip_damaged: bool = flag("--skip-damaged", "Go on without what cannot be read."),
    as_json: Json = False,
) -> None:
    """Write the captures and downloads as one WARC file."""
    from thresher.model.errors import UsageError

    if as_json and file_or_stdout(path) is None:
        raise UsageError("--json and the WARC cannot both go to stdout. Name a file with -o.")
    report = api.archives.export_archive(source, file_or_stdout(path), skip_damaged=skip_damaged)
    if as_json:
        output.print_json([report])
    output.say(f"Exported {plural(report['captures'], 'capture')}.")
    for name, why in (("damaged", "missing or damaged"), ("spooled", "still on other machines")):
        if report[name]:
            output.say(f"Left out: {plural(report[name], 'capture')}, {why}.", "yellow")


@group.command("import")
def import_(
    source: SourceArgument,
    paths: list[Path] = argument("FILE...", "WARC, plain or gzipped."),
    unlinked: bool = flag("--unlinked", "Have replay read pages that no link leads to."),
    as_json: Json = False,
) -> None:
    """Add WARC files to a source's archive, for `replay`. Exits 1 if one is damaged."""
    report = api.archives.import_archive(source, *paths, unlinked=unlinked)
    if as_json:
        output.print_json([report])
    known = f", and had {report['known']:,} already" if report["known"] else ""
    output.say(f"Imported {plural(report['imported'], 'capture')}{known}.")
    for reason, count in report["skipped"].items():
        output.say(f"Skipped {plural(count, 'record')}: {reason}.")
    for problem in report["problems"]:
        output.say(f"{problem}. Import a good copy to add what is missing.", "red")
    has_any = report["imported"] or report["known"]
    if has_any:
        output.say(f"To extract and publish: {command('replay', source)}")
    elif not report["problems"]:
        output.say("No whole response is for this source. Check its `start` and `hosts`.", "red")
    raise typer.Exit(0 if has_any and not report["problems"] else 1)
