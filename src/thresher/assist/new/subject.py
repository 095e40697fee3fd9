"""Decide whether a page is about one thing, such as a product or an article, and which."""

import re
from collections.abc import Sequence

from thresher.assist.new.examples import (
    CURRENCY,
)
from thresher.assist.new.frames import frames_around
from thresher.assist.places import Place, places
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout.tree import parent

_NOT_MAIN = re.compile(
    r"Breadcrumb|Organization|WebSite|WebPage|Navigation|ItemList|Image|WP|Person"
)


def main_thing(page: SearchScope) -> str | None:
    """The type of what the page is about, if its JSON-LD or microdata describes one thing."""
    paths = [path_of(place) for place in places(page) if is_linked(place)]
    kinds = [
        path.partition(".")[0]
        for path in paths
        if re.fullmatch(r"\w+\.(name|headline|title)", path)
    ]
    return next((one for one in kinds if not _NOT_MAIN.search(one) and kinds.count(one) < 3), None)


def is_linked(place: Place) -> bool:
    return bool(place.finder and {"jsonld", "microdata"} & set(place.finder.definition))


def path_of(place: Place) -> str:
    finder = place.finder.definition if place.finder else {}
    return str(
        next((finder[k] for k in ("jsonld", "microdata", "column", "json") if k in finder), "")
    )


def is_article(page: SearchScope) -> bool:
    return sum(len(one.text) for one in page.node.select("p")) > 1_500 and not any(
        "price" in path_of(place) for place in places(page) if is_linked(place)
    )


def is_about_one_thing(document: Document, rows: Sequence[SearchScope]) -> bool:
    """Whether the page is a product or an article, whose lists are only parts of it."""
    if document.format == "json":
        own = [one for one in places(SearchScope(document)) if "[" not in path_of(one)]
        return (
            any(path_of(one) in ("id", "sku", "name", "title") for one in own)
            and len(own) > 3
            and len(rows) < 10
        )
    if document.format != "html":
        return False
    markup, page = document.markup, SearchScope(document)
    nodes = [one.row_node for one in rows if one.row_node is not None]
    in_rows = sum(len(markup.text(one)) for one in nodes)
    inside = set(nodes)
    prose = sum(
        len(one.text)
        for one in markup.root.select("p")
        if inside.isdisjoint([one, *one.ancestors]) and not frames_around(one)
    )
    heading = markup.root.select_one("h1")
    title = markup.text(heading) if heading else ""
    names = [
        one.text
        for one in places(page)
        if is_linked(one)
        and re.fullmatch(rf"{main_thing(page)}\.(name|headline|title)", path_of(one))
    ]
    is_declared = bool(names) and (not title or any(one in title or title in one for one in names))
    is_declared |= markup.meta.get("og:type", [""])[0] == "product"
    is_article = markup.meta.get("og:type", [""])[0] == "article"
    is_priced = heading is not None and any(
        inside.isdisjoint([one, *one.ancestors])
        and re.search(CURRENCY, one.text)
        and not frames_around(one)
        for one in (parent(heading) or heading).select("[class*=price], [itemprop=price]")
    )
    is_minor = len(rows) < 8 and (is_priced or prose > 2 * in_rows + 300)
    return (
        is_declared or is_minor or (prose > 1_000 and prose > in_rows * (0.3 if is_article else 3))
    )
