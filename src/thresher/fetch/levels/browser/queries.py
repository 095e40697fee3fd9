"""The selectors by which a kind of page is read, for the scripts that run in the page."""

from collections.abc import Iterable
from typing import Any

from thresher.source.fields import Finder
from thresher.source.queries import split_css, within_a_row
from thresher.source.spec import PageKind

# A page is judged and named by these, whatever its fields are.
_OF_ANY_PAGE = ({"css": "h1"}, {"css": "meta[itemprop]"})


def queries_of(kind: PageKind | None) -> dict[str, Any]:
    """`rows`; `lists`, of links and of values; and the fields of a row and of the page."""
    kind = kind or PageKind()
    listing = [record for record in kind.record if record.each]
    eaches = [record.each for record in listing if record.each]
    in_rows: list[Finder] = [field for record in listing for field in record.fields.values()]
    in_rows += [record.join for record in listing if record.join]
    groups = [kind.fields, *(record.fields for record in kind.record if not record.each)]
    of_the_page = [field for group in groups for field in group.values()]
    tables = [{"css": f":is({each.table}) tr"} for each in eaches if each.table]
    rows = _queries(each for each in eaches if not each.json_)
    return {
        "rows": [*rows, *tables],
        "hasOtherRows": bool(kind.parser)
        or any(each.microdata or (each.regex and not each.places) for each in eaches),
        "lists": _queries([*kind.follow, *(field for field in of_the_page if field.many)]),
        "rowFields": _queries((field for field in in_rows if not field.from_), in_a_row=True),
        "pageFields": [
            *_queries([*of_the_page, *(field for field in in_rows if field.from_)]),
            *_OF_ANY_PAGE,
        ],
    }


def may_miss_values(kind: PageKind | None) -> bool:
    """Whether a part of the page could be absent, and every record of it still be valid."""
    if not kind:
        return False
    fields = [field for group in kind.field_groups for field in group.values()]
    lists = kind.follow or kind.parser or any(record.each for record in kind.record)
    return bool(lists) or any(
        field.many or field.first or not field.required or field.default is not None
        for field in fields
    )


def _queries(finders: Iterable[Finder], *, in_a_row: bool = False) -> list[dict[str, str]]:
    queries = []
    for finder in (fallback for first in finders for fallback in first.with_fallbacks()):
        if finder.css and (css := split_css(finder.css)[0]):
            queries.append({"css": css})
        elif finder.xpath:
            queries.append({"xpath": within_a_row(finder.xpath) if in_a_row else finder.xpath})
    return queries
