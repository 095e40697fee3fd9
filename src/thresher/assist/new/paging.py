"""Detect how a listing or an API goes on to its next page."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from thresher.assist.links import link_candidates
from thresher.assist.places import places
from thresher.assist.selectors import selectors_for
from thresher.assist.steps import xpath_text
from thresher.assist.trial import Definition, Trial
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout import class_names
from thresher.extract.layout.class_names import words_in
from thresher.extract.layout.tree import parent
from thresher.extract.markup import Element, collapse
from thresher.model import urls

_NEXT = (
    r"next|older|weiter|nächste|suivante?|siguiente|próxim[ao]|seguinte|successiv[ao]|avanti"
    r"|volgende|nästa|neste|næste|następna|dalej|další|далее|следующая|次へ|次のページ|下一页|다음"
    r"|(load|show|view|see) more( \w+)?|more( results)?$|mehr laden"
)
_SAYS_NEXT = re.compile(
    rf"\W*(go to |page |seite )?({_NEXT})( (page|seite|posts|entries|\d+|\w+s))?\W*"
)
_ARROW = re.compile(r"[›>→❯⟩»]")
_NUMBERED = ("page", "p", "page_number", "pageNumber", "pagenum")


class Paging(NamedTuple):
    key: str  # follow or paginate
    definition: Definition
    url: str | None = None  # of the second page


def find_paging(trial: Trial, document: Document, rows: list[SearchScope]) -> Paging | None:
    if document.format == "json":
        return next(_of_api(document, len(rows)), None)
    if document.format not in ("html", "xml"):
        return None
    inside = {one.row_node for one in rows}
    links = {
        link: url
        for link in document.markup.select(document.markup.root, "a[href], link[href]")
        if (url := _elsewhere(link, document)) and inside.isdisjoint([link, *link.ancestors])
    }
    ranked = sorted(
        ((rank, at, link) for at, link in enumerate(links) if (rank := _rank(link))),
        key=lambda one: one[:2],
    )
    for _, _, link in ranked:
        for finder in _finders(link, document):
            found = trial.links(finder, SearchScope(document))
            if set(found) == {links[link]} and "${" not in str(finder):
                return Paging("follow", finder, links[link])
    return _by_number(trial, document, links)


def _elsewhere(link: Element, document: Document) -> str | None:
    url, here = document.resolve(link.attr("href") or ""), document.response.url
    if not url or not urls.is_web(url) or urls.host_of(url) != urls.host_of(here):
        return None
    return url if urls.canonical(url) != urls.canonical(here) else None


def _rank(link: Element) -> int:
    """0 for a link that does not say that it leads to the next page. Else, the lower the surer."""
    if "next" in (link.attr("rel") or "").lower().split():
        return 1 + (link.tag == "link")
    text = collapse(link.text).lower()
    said = [text, *((link.attr(name) or "").lower() for name in ("aria-label", "title"))]
    if link.tag == "link" or re.search("carousel|slide", class_names.attribute_words(link)):
        return 0
    if any(_SAYS_NEXT.fullmatch(one) and "more" not in one for one in said):
        return 3
    words = map(class_names.attribute_words, (link, parent(link) or link))
    if "next" in " ".join(words).split():
        return 4
    is_numbered = re.search(
        r"(page|p|offset|start|after|cursor)\W?\w*\d|[/-]\d+\W*(html)?$", link.attr("href") or ""
    )
    if is_numbered and (_ARROW.fullmatch(text) or _SAYS_NEXT.fullmatch(text)):
        return 5 + (text == "»")
    return 0


def _finders(link: Element, document: Document) -> Iterator[Definition]:
    """Only those that say "next": on the last page, any other would find some other link."""
    if "next" in (link.attr("rel") or "").split():
        yield {"css": f"{link.tag}[rel{'~' * (link.attr('rel') != 'next')}=next]"}
    for one in selectors_for(link, SearchScope(document), every=True):
        css = one.definition.get("css", "")
        if re.search(f"{_NEXT}|more", " ".join(words_in(css))) and ":" not in css:
            yield one.definition
    if text := collapse(link.text):
        yield {"xpath": f"//a[normalize-space()={xpath_text(text)}]"}
        yield {"xpath": f"//a[contains(., {xpath_text(max(text.split(), key=len))})]"}


def _by_number(trial: Trial, document: Document, links: dict[Element, str]) -> Paging | None:
    """A pager of numbers alone. Every page links to others, so all are reached."""
    numbered = {
        url: int(one.text)
        for one, url in links.items()
        if re.fullmatch(r"\s*[0-9]{1,6}\s*", one.text)
    }
    second = next((url for url, number in numbered.items() if number == 2), None)
    if second is None or (len(numbered) > 1 and not {1, 3} & set(numbered.values())):
        return None
    shape = re.sub(r"\d+", "0", second)
    pages: Collection[str] = {url for url in links.values() if re.sub(r"\d+", "0", url) == shape}
    found = [
        one
        for one in link_candidates(trial, document, pages)
        if ":" not in one.definition.get("css", ":") and one.cost < 6
    ]
    found.sort(key=lambda one: "pag" not in str(one.definition))
    stem = re.search(
        r"[A-Za-z_]+\W(?=\d+\D*$)",
        next(k for k, v in links.items() if v == second).attr("href") or "",
    )
    by_address = {"css": f'a[href*="{stem[0]}"]'} if stem and stem[0][-1] in "=/-" else None
    if (
        by_address
        and not (found and "pag" in str(found[0].definition))
        and set(trial.links(by_address, SearchScope(document))) <= {*pages, document.response.url}
    ):
        return Paging("follow", by_address, second)
    digits = {"xpath": "//a[number(.) > 0]"}
    return Paging("follow", found[0].definition if found else digits, second)


def _of_api(document: Document, rows: int) -> Iterator[Paging]:
    said = {
        one.finder.definition["json"]: one.text
        for one in places(SearchScope(document))
        if one.finder and "[" not in one.finder.definition["json"]
    }

    def path(pattern: str) -> str | None:
        return next((one for one in said if re.search(pattern, "_".join(words_in(one)))), None)

    more = path(r"has_(more|next)")
    going = {"while": more} if more else {}
    query = dict(parse_qsl(urlsplit(document.response.url).query))
    if (link := path(r"next(_page)?(_(url|link|href|uri))?$")) and re.match(
        r"https?://|[/?]", said[link]
    ):
        yield Paging("paginate", {"json": link}, document.resolve(said[link]))
    if re.search(r'rel="?next', document.response.header("link") or ""):
        yield Paging("paginate", {"header": "link"})
    if cursor := path(r"(next|end)_(cursor|page_token|token)$|(^|_)(after|cursor)$"):
        last = cursor.rpartition(".")[2]
        name = "pageToken" if last == "nextPageToken" else re.sub("^next_?|^end", "", last).lower()
        yield Paging("paginate", {"param": name, "json": cursor} | going)
    total = path(r"(^|_)total(_(count|items|results))?$|^count$")
    is_all = total is not None and said[total].isdigit() and int(said[total]) <= rows
    counted = {"total": total} if total and said[total].isdigit() else {}
    if not is_all and not (more and said[more] == "false"):
        for name in ("offset", "skip", "start"):
            if name in query or path(f"(^|_){name}$"):
                yield Paging("paginate", {"param": name, "step": "rows"} | going | counted)
        name = next((one for one in _NUMBERED if one in query), "page")
        if name in query or path(r"(^|_)(page|pages)$"):
            yield Paging("paginate", {"param": name} | going | counted)
