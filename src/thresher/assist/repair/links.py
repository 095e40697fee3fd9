"""Repair a `follow`, by finding again the links that it used to give."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from thresher.assist.links import link_candidates
from thresher.assist.places import places
from thresher.assist.repair.looks import ancestry
from thresher.assist.repair.samples import LEAST_EVIDENCE, Doubt, Pair, TimedTrial, definition_of
from thresher.assist.selectors import selectors_for
from thresher.assist.trial import POSITIONAL, Candidate, Definition, best_first, element_at
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.markup import Element, collapse
from thresher.model.urls import without_fragment

_NEXT = re.compile(r"next|older|more|weiter|nächste|suivant|siguiente|próxim|avanti|volgende", re.I)
_MOST_CANDIDATES = 40


class Found(NamedTuple):
    definition: Definition
    agreed: int
    tested: int
    evidence: str


class _Page(NamedTuple):
    old: Document
    new: Document
    wanted: set[str]  # what the rule gave, as far as the page still links to it
    unwanted: set[str]  # what the old page linked to, and no rule followed


class LinkMender:
    """For one rule. `is_fetched` says whether a link that it gave would be followed at all."""

    def __init__(
        self,
        trial: TimedTrial,
        pairs: Sequence[Pair],
        number: int,
        is_fetched: Callable[[str], bool],
    ) -> None:
        self._trial, self._is_fetched = trial, is_fetched
        self._pages: list[_Page] = []
        self._unreached: list[tuple[Document, set[str]]] = []
        self._had_links = False
        for old, rules, new in pairs:
            given = [self._links(definition_of(rule), old) for rule in rules.follow]
            if new is None:
                self._unreached.append((old, given[number]))
                continue
            self._had_links |= bool(given[number])
            unwanted = set(_addresses(old)).difference(*given)
            self._pages.append(_Page(old, new, given[number] & set(_addresses(new)), unwanted))

    def mend(self, rule: Definition, every_rule: Sequence[Definition]) -> Found | None:
        """None if it is not broken. Raises Doubt."""
        wanted = sum(len(page.wanted) for page in self._pages)
        if not wanted:
            if self._had_links and not any(self._links(rule, page.new) for page in self._pages):
                raise Doubt("it finds no link, and those that it found are on no new page")
            return None
        lacking = [
            page.wanted.difference(*(self._links(one, page.new) for one in every_rule))
            for page in self._pages
        ]
        if sum(map(len, lacking)) <= wanted / 10:
            return None
        seed = self._pages[max(range(len(lacking)), key=lambda n: len(lacking[n]))]
        is_alone = wanted - len(seed.wanted) < LEAST_EVIDENCE
        used = set(sorted(seed.wanted)[:: 1 + is_alone])
        tested = wanted - len(used)
        fit = [one for one in self._candidates(seed, used) if self._fits(one.definition, wanted)]
        if fit and tested >= LEAST_EVIDENCE:
            best = fit[0].definition
            agreed = tested - self._missed(best)
            return Found(best, agreed, tested, f"finds {agreed:,} of {tested:,} last good links")
        for one in sorted(fit, key=lambda one: -self._older_pages(one.definition)):
            if why := self._vouched_for(one, seed):
                return Found(one.definition, tested, tested, f"finds the last good link, {why}")
        found = "only its position finds them" if fit else "nothing finds just those"
        raise Doubt(f"it misses {sum(map(len, lacking)):,} of {wanted:,} links, and {found}")

    def _links(self, rule: Definition, page: Document) -> set[str]:
        self._trial.check_the_time()
        found = {without_fragment(url) for url in self._trial.links(rule, SearchScope(page))}
        return set(filter(self._is_fetched, found))

    def _candidates(self, page: _Page, used: set[str]) -> list[Candidate]:
        links = _addresses(page.new)
        lists = {url: {_kind_of(one) for one in elements} for url, elements in links.items()}
        known = set().union(*(lists[url] for url in used))
        free = [url for url in links if url not in page.unwanted and self._is_fetched(url)]
        # Links that are new, or kept for the test, stand in the same lists as those used.
        choices = {frozenset(used), frozenset(url for url in free if lists[url] & known)}
        choices |= {
            frozenset(url for url in free if one in lists[url]) for one in sorted(known)[:6]
        }
        found: list[Candidate] = []
        for urls in sorted(choices, key=sorted):
            self._trial.check_the_time()
            written = [one.attr("href") or "" for url in urls for one in links[url]]
            whole = {page.new.resolve(one) or "" for one in written} | urls
            found += link_candidates(self._trial, page.new, whole) if urls else []
        for element in links[min(used)][:6] if len(used) == 1 else ():
            found += selectors_for(element, SearchScope(page.new))
        return best_first(found)[:_MOST_CANDIDATES]

    def _missed(self, rule: Definition) -> int:
        return sum(len(page.wanted - self._links(rule, page.new)) for page in self._pages)

    def _fits(self, rule: Definition, wanted: int) -> bool:
        strays = any(page.unwanted & self._links(rule, page.new) for page in self._pages)
        return not strays and self._missed(rule) <= wanted / 100

    def _older_pages(self, rule: Definition) -> int:
        """How many of the pages that the run did not reach it reads, in their old design."""
        return sum(
            bool(links) and self._links(rule, page) == links for page, links in self._unreached
        )

    def _vouched_for(self, candidate: Candidate, page: _Page) -> str | None:
        """One link proves little: "2" leads to the next page only from the first."""
        rule = candidate.definition
        if candidate.cost >= POSITIONAL or re.search(r"\d", rule.get("xpath", "")):
            return None
        if count := self._older_pages(rule):
            return f"and the right one on {count:,} of the pages that were archived before"
        if any(_NEXT.search(str(part)) for part in rule.values()):
            return "which is marked as the next page"
        old, link = _addresses(page.old), element_at(rule, SearchScope(page.new))
        texts = {collapse(one.text) for url in page.wanted for one in old.get(url, ())}
        text = collapse(link.text) if link is not None else ""
        return "which reads as it did" if text in texts and re.fullmatch(r"\D+", text) else None


def _kind_of(link: Element) -> tuple[str, ...]:
    return (*ancestry(link), link.attr("class") or "")


def _addresses(page: Document) -> dict[str, list[Element]]:
    """All that a page links to, with the elements that do."""
    found: dict[str, list[Element]] = {}
    if page.format == "json":
        texts = [
            place.text
            for place in places(SearchScope(page))
            if re.search(r"^\S*[/?]\S*$", place.text)
        ]
        return {without_fragment(url): [] for url in map(page.resolve, texts) if url}
    for element in page.markup.select(page.markup.root, "[href]") if page.format == "html" else ():
        if url := page.resolve(element.attr("href") or ""):
            found.setdefault(without_fragment(url), []).append(element)
    return found
