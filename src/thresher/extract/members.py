"""Choose the files of a zip that a finder reads: those that `file` names, or all that fit it."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from thresher.extract.document import BadPage, Document, Member, list_names
from thresher.extract.jsondata import Path
from thresher.extract.scope import CompiledFinder, SearchScope
from thresher.extract.tables.reader import may_have_table
from thresher.model.errors import Unreadable
from thresher.source.finders import Each

_ABOUT_THE_OTHERS = re.compile(r"_?(manifest|meta(data)?|schema|datapackage|info)", re.IGNORECASE)


def in_named_files(find: CompiledFinder, pattern: str, *, finds_rows: bool) -> CompiledFinder:
    """Make a finder search the files of the zip that fit a pattern."""

    def step(scope: SearchScope) -> Iterator[Any]:
        files = _files_around(scope.document)
        if files is None:
            raise BadPage("the page is not a zip, so it has no `file`", scope.document.media_type)
        if not (chosen := _named(files, pattern)):
            raise BadPage(f'the zip has no file "{pattern}"', f"it has {list_names(files)}")
        return _search(find, chosen, finds_rows=finds_rows)

    return step


def in_fitting_files(find: CompiledFinder, each: Each) -> CompiledFinder:
    """Make an `each` search every file that fits it, if the page is a zip."""
    fits = _compile_test(each)

    def step(scope: SearchScope) -> Any:
        document = scope.document
        if scope.row is not None or (only := document.unpacked).format != "binary":
            is_inner = scope.row is None and only is not document
            return _search(find, [only], finds_rows=True) if is_inner else find(scope)
        if not document.files:
            return find(scope)
        by_table = _named(document.files, each.table) if each.table and each.table != "*" else []
        chosen = by_table or [file for file in document.data_files if _check(fits, file)]
        if not chosen:
            raise BadPage("each: no file in the zip fits", f"it has {list_names(document.files)}")
        return _search(find, chosen, finds_rows=True)

    return step


def _files_around(document: Document) -> list[Member] | None:
    reply = document.reply
    return (reply.archive if isinstance(reply, Member) else reply).files


def _named(files: list[Member], pattern: str) -> list[Member]:
    return [file for file in files if file.is_named(pattern)]


def _compile_test(each: Each) -> Callable[[Member], bool]:
    """Return a test of whether a file has the rows. It raises if one of their format has none."""
    path = Path(each.json_) if each.json_ else None

    def fits(file: Member) -> bool:
        if file.files is not None:
            raise BadPage("a zip within a zip is not unpacked. Choose other files with `file`")
        if path and file.holds_json:
            is_about_others = _ABOUT_THE_OTHERS.fullmatch(PurePosixPath(file.name).stem)
            is_fit = path.fits(file.json) or (path.keys and file.is_json_lines)
            if not (is_fit or is_about_others):
                raise BadPage("each: a file has no such key. Choose the right ones with `file`")
            return bool(is_fit and (path.keys or not is_about_others))
        if each.table:
            return may_have_table(file, each.table)
        return bool(each.regex or file.is_markup) and not (path and not each.places)

    return fits


def _check(test: Callable[[Member], Any], file: Any) -> Any:
    """Apply a function to a file, and name the file and the others in any failure."""
    try:
        return test(file)
    except (BadPage, Unreadable) as error:
        bad = error if isinstance(error, BadPage) else BadPage(str(error))
        said = [*filter(None, [bad.value]), *bad.details]
        among = f"the zip has {list_names(file.archive.files)}" if file.archive.files else ""
        raise BadPage(bad.reason, f"in {file.name}", *said, *filter(None, [among])) from error


def _search(find: CompiledFinder, files: list[Any], *, finds_rows: bool) -> Iterator[Any]:
    for file in files:
        found = _check(lambda file: list(find(SearchScope(file))), file)
        yield from map(SearchScope(file).of_row, found) if finds_rows else found
