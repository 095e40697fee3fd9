"""Generate candidates for `follow`: finders that give the known links and no others."""

from collections.abc import Collection

from thresher.assist.places import places
from thresher.assist.rows import selectors_for_all
from thresher.assist.selectors import selectors_for
from thresher.assist.steps import steps
from thresher.assist.trial import Candidate, Trial, best_first
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.markup import Element


def link_candidates(trial: Trial, document: Document, urls: Collection[str]) -> list[Candidate]:
    """Best first, finders that give exactly those of these whole URLs that the page links to.

    For a `join`, which starts at a row, use `fields.candidates_for_value` with `type: url`.
    """
    page, wanted = SearchScope(document), set(urls)
    found: list[Candidate] = []
    linked: dict[Element, str] = {}
    if document.format == "json":
        for place in places(page):
            if place.finder and (url := document.resolve(place.text)) in wanted:
                found.append(place.finder)
        present = {url for one in found for url in trial.links(one.definition, page)} & wanted
    else:
        for element in document.markup.select(page.node, "a[href], link[href], area[href]"):
            if (url := document.resolve(element.attr("href") or "")) and url in wanted:
                linked[element] = url
        present = set(linked.values())
    # A row often links twice, by its picture and by its title. Either will do.
    alike: dict[tuple[str, ...], list[Element]] = {(): list(linked)}
    for element in linked:
        above = element.parent if isinstance(element.parent, Element) else element
        alike.setdefault((steps(above)[0].css, steps(element)[0].css), []).append(element)
        alike.setdefault((above.tag, *[one.tag for one in element.select("*")]), []).append(element)
    for group in {tuple(group) for group in alike.values()}:
        if group and {linked[element] for element in group} == present:
            found += selectors_for_all(group, document)
            if len(present) == 1:
                found += selectors_for(group[0], page)
    ordered = best_first(sorted(found, key=repr))
    return [one for one in ordered if set(trial.links(one.definition, page)) == present]
