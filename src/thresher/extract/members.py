"""Choose the files of a zip that a finder reads: those that `file` names, or all that fit it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

from thresher.extract.document import BadPage, Document, Member, list_names
from thresher.extract.jsondata import Path, lacks_path
from thresher.extract.scope import CompiledFinder, SearchScope
from thresher.extract.tables.reader import may_have_table
from thresher.model.errors import Unreadable
from thresher.source.finders import Each, Finder

_ABOUT_THE_OTHERS = re.compile(r"_?(manifest|meta(data)?|schema|datapackage|info)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_NO_KEY = "each: a file in the zip has no such key. Choose the right ones with `file`"


def in_named_files(find: CompiledFinder, finder: Finder, pattern: str) -> CompiledFinder:
    """Make a finder search the files of the zip that fit a pattern."""

    def step(scope: SearchScope) -> Iterator[Any]:
        reply = scope.document.reply
        files = reply.siblings if isinstance(reply, Member) else reply.files
        if not files:
            raise BadPage("the page is not a zip, so it has no `file`", reply.media_type)
        if not (chosen := [file for file in files if file.is_named(pattern)]):
            raise BadPage(f'the zip has no file "{pattern}"', f"it has {list_names(files)}")
        return _search(find, finder, chosen)

    return step


def in_fitting_files(find: CompiledFinder, each: Each) -> CompiledFinder:
    """Make an `each` search every file that fits it, if the page is a zip."""
    path = Path(each.json_) if each.json_ else None

    def step(scope: SearchScope) -> Iterable[Any]:
        document = scope.document
        if scope.row is not None or document.format != "binary":
            return find(scope)
        if isinstance(only := document.unpacked, Member) and only is not document:
            return _search(find, each, [only])
        if not (files := document.files):
            return find(scope)
        named = [file for file in files if each.table and file.is_named(each.table)]
        if not named or each.table == "*":
            named = _fitting(document.data_files, each, path)
        if not named:
            raise BadPage("each: no file in the zip fits", f"it has {list_names(files)}")
        return _search(find, each, named)

    return step


def _fitting(files: list[Member], each: Each, path: Path | None) -> list[Member]:
    """Return the files that fit, and those numbered as they are, which then say why they do not."""
    series = {_NUMBER.sub("", file.name) for file in files if _fits(file, each, path)}
    return [file for file in files if _NUMBER.sub("", file.name) in series]


def _fits(file: Member, each: Each, path: Path | None) -> bool:
    """Return True if a file is of the format that `each` reads, and not about the other files."""
    with _naming(file):
        if file.files is not None:
            raise BadPage("a zip within a zip is not unpacked. Choose other files with `file`")
        if path and (file.holds_json or "json" in file.media_type):
            is_about_others = _ABOUT_THE_OTHERS.fullmatch(PurePosixPath(file.name).stem)
            return not is_about_others or bool(path.keys and path.fits(file.json))
        if each.table:
            return may_have_table(file, each.table)
        return file.is_markup and bool(each.places) if path else bool(file.is_markup or each.regex)


def _search(find: CompiledFinder, finder: Finder, files: list[Member]) -> Iterator[Any]:
    for file in files:
        with _naming(file):
            found = list(find(SearchScope(file)))
            if not found and isinstance(finder, Each) and _lacks_key(file, finder.json_):
                raise BadPage(_NO_KEY)
        yield from map(SearchScope(file).of_row, found) if isinstance(finder, Each) else found


def _lacks_key(file: Document, path: str | None) -> bool:
    return bool(
        path
        and (file.holds_json or "json" in file.media_type)
        and not file.is_json_lines
        and lacks_path(file.json, path)
    )


@contextmanager
def _naming(file: Member) -> Iterator[None]:
    """Name the file, and the others of its zip, in any failure to read it."""
    try:
        yield
    except (BadPage, Unreadable) as error:
        bad = error if isinstance(error, BadPage) else BadPage(str(error))
        others = f"the zip has {list_names(file.siblings)}" if file.siblings else None
        details = filter(None, [bad.value, *bad.details, others])
        raise BadPage(bad.reason, f"in {file.name}", *details) from error
