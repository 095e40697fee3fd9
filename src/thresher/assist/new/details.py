"""Fetch the detail pages that a listing's rows link to, and find the examples' values there."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from thresher.assist import rows
from thresher.assist.new import kinship
from thresher.assist.new.columns import has_value
from thresher.assist.new.examples import Example, Reading
from thresher.assist.new.frames import frames_around
from thresher.assist.new.listing import columns_for
from thresher.assist.new.plan import Details
from thresher.assist.new.search import best_column
from thresher.assist.new.site import Site
from thresher.assist.places import places
from thresher.assist.trial import Definition, Trial
from thresher.crawl.direct import NoPage
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout.class_names import words_in
from thresher.extract.markup import Element
from thresher.model import urls

_PAGES = 5  # that selectors must hold for
_SEARCHED = 8
_AN_ACTION = re.compile(
    r"(?i)\b(share|cart|basket|add|buy|log-?(in|out)|vote|delete|wishlist)\b|\.(jpe?g|png|webp|gif|zip)$"
)


def _is_of_the_site(url: str | None, document: Document) -> bool:
    here = document.response.url
    return (
        url is not None
        and urls.is_web(url)
        and urls.host_of(url) == urls.host_of(here)
        and urls.canonical(url) != urls.canonical(here)
        and "${" not in url
    )


def row_links(
    trial: Trial, spots: Sequence[SearchScope]
) -> Iterator[tuple[Definition, list[str | None]]]:
    """Each finder for a link that differs from row to row, with its URLs. The likeliest first."""
    document = spots[0].document
    found: dict[str, int] = {}
    for place in places(spots[0]):
        is_link = place.attr == "href" or (
            not place.element and re.match(r"https?://|/\w", place.text)
        )
        url = document.resolve(place.text) if is_link else None
        if url and _is_of_the_site(url, document):
            is_title = place.element and (
                place.element.closest("h2, h3, h4") or place.element.select("h2, h3, h4")
            )
            found[url] = min(
                found.get(url, 9), 2 * bool(_AN_ACTION.search(place.text)) + (not is_title)
            )
    for url in sorted(found, key=lambda one: found[one])[:3]:
        column = best_column(trial, Example("url", url, (Reading(url, {"type": "url"}),)), spots)
        if column and len(set(filter(has_value, column.values))) > len(spots) / 2:
            finder = {key: text for key, text in column.definition.items() if key != "type"}
            yield finder, [one if isinstance(one, str) else None for one in column.values]


def fetched(
    site: Site, addresses: Sequence[str | None], document: Document, most: int
) -> list[Document]:
    """The first, and others from all over the list."""
    pages = []
    own = list(
        dict.fromkeys(
            urls.without_fragment(url)
            for url in addresses
            if url and _is_of_the_site(url, document)
        )
    )
    for at in dict.fromkeys(
        n * (len(own) - 1) // max(most - 1, 1) for n in range(most if own else 0)
    ):
        with suppress(NoPage):
            pages.append(site.page(own[at]))
    return pages


def behind_rows(
    trial: Trial,
    site: Site,
    spots: Sequence[SearchScope],
    examples: Sequence[Example],
    wanted: set[str],
) -> Details | None:
    """From the page of the example's row, if it has any of the wanted fields."""
    for finder, addresses in row_links(trial, spots):
        document = spots[0].document
        for page in fetched(site, addresses[:1], document, 1):
            if wanted & {one.name for one in columns_for(trial, examples, [SearchScope(page)])}:
                pages = fetched(site, addresses, document, _PAGES)
                columns = columns_for(trial, examples, [SearchScope(one) for one in pages])
                return Details(
                    finder | ({} if all(addresses) else {"required": False}), columns, pages
                )
    return None


def behind_links(
    trial: Trial, site: Site, document: Document, examples: Sequence[Example]
) -> Details | None:
    """Where the listing itself shows none of the values: its links are tried in turn."""
    words = {word for one in examples for word in words_in(one.text)}
    left = _SEARCHED
    for group in _link_groups(document)[:2]:
        addresses = [document.resolve(link.attr("href") or "") for link in group]
        hints = [len(words & set(words_in(f"{link.text} {link.attr('href')}"))) for link in group]
        for at in sorted(range(len(group)), key=lambda at: -hints[at])[: max(left - 2, 2)]:
            left -= 1
            for page in fetched(site, addresses[at : at + 1], document, 1):
                if len(columns_for(trial, examples, [SearchScope(page)])) == len(examples):
                    pages = list(
                        dict.fromkeys([page, *fetched(site, addresses, document, _PAGES - 1)])
                    )
                    columns = columns_for(trial, examples, [SearchScope(one) for one in pages])
                    for finder in rows.selectors_for_all(group, document)[:1]:
                        return Details(finder.definition, columns, pages, alone=True)
    return None


def _link_groups(document: Document) -> list[list[Element]]:
    """Links that are alike in markup and in address, the most numerous first."""
    found = []
    for group in rows.repeated(document) if document.format == "html" else ():
        links = [
            one
            for one in group
            if one.tag == "a"
            and _is_of_the_site(document.resolve(one.attr("href") or ""), document)
            and not frames_around(one)
            and not _AN_ACTION.search(one.attr("href") or "")
        ]
        shapes = {re.sub(r"[^/?=]+", "x", one.attr("href") or "") for one in links}
        is_alike = all(kinship.are_kin(links[0], one) for one in links)
        if len(links) > 1 and len(shapes) < 3 and is_alike and links not in found:
            found.append(links)
    return sorted(found, key=lambda links: -len({one.attr("href") for one in links}))


def own_page(trial: Trial, site: Site, spots: Sequence[SearchScope]) -> list[Document]:
    """The page of the first row, if it has one."""
    for _, addresses in row_links(trial, spots) if spots else ():
        return fetched(site, addresses[:1], spots[0].document, 1)
    return []
