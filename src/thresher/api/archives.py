"""Check the archive, and exchange it with other tools as WARC."""

import os
from pathlib import Path

from thresher.api import lookup, output_guard
from thresher.api.lookup import Folder, SourceName
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.ops import verification
from thresher.ops.warc import importer
from thresher.ops.warc.exporter import Exporter
from thresher.publish.export import destination


def verify_archive(source: SourceName | None = None, *, home: Folder = None) -> Row:
    """Read every capture and download of a source, or of all. `problems` names what is wrong."""
    with lookup.one_or_all(source, home) as (database, found):
        source_id = None if source is None else found[0].id
        return verification.verify_archive(database, Home.find(home).archive, source_id)


def export_archive(
    source: SourceName | None,
    path: str | os.PathLike[str] | None,
    *,
    skip_damaged: bool = False,
    home: Folder = None,
) -> Row:
    """Write a source's captures, or every source's, as WARC: gzipped if the name ends in .gz.

    A `path` of None is standard output.
    """
    target = None if path is None else Path(path).expanduser()
    output_guard.refuse_to_overwrite(target, home)
    with destination.naming_errors(target, UsageError):
        if target:
            destination.check_writable(target)
        if destination.is_terminal(target):
            raise UsageError("WARC is not for a terminal. Name a file, like -o pages.warc.gz")
    packed = target is not None and target.suffix.lower() == ".gz"
    with (
        lookup.one_or_all(source, home) as (database, found),
        destination.naming_errors(target),
        destination.opened(target) as out,
    ):
        exporter = Exporter(
            database, Home.find(home).archive, out, packed=packed, skip=skip_damaged
        )
        for stored in found:
            exporter.export(stored)
    return exporter.report


def import_archive(
    source: SourceName, *paths: str | os.PathLike[str], unlinked: bool = False, home: Folder = None
) -> Row:
    """Add the responses in WARC files to a source's archive, for `replay` to read.

    With `unlinked`, a replay also reads the pages that no link leads to. `problems` names each
    file that is damaged; the rest of it is imported.
    """
    if not paths:
        raise UsageError("name a WARC file to import.")
    files = [Path(path).expanduser() for path in paths]
    loaded = lookup.definition(source, home)
    return importer.import_files(Home.find(home), loaded, files, unlinked=unlinked)
