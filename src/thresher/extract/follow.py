"""Apply one `follow` to a page: find its links or make its requests, with their variables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any

from msgspec.structs import replace

from thresher.extract import json_replies, jsondata, requests
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldError, excerpt, take_at_most
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.postback_pagers import find_pager
from thresher.extract.postbacks import Postback, PostbackFinder
from thresher.extract.rows import has_null
from thresher.model import limits, urls
from thresher.model.context import Context
from thresher.model.coverage import Cause
from thresher.model.extraction import DeadLetter, Flaw, Link
from thresher.source.links import Follow
from thresher.source.source import Source

_CACHED_LINKS = 2_000

_DOES_NOTHING = re.compile(r"javascript:\W*(void\W*0?|return false)?\W*|#", re.IGNORECASE)
_PAGE_TURN = re.compile(r"next|pag(e|in)\w*\W{1,4}\d", re.IGNORECASE)
_POSTS_BACK = re.compile(r"PostBack\w*\(")
_PAGER_WORDS = re.compile(r"pag(e|in)|next|more", re.IGNORECASE)


@dataclass
class FoundLinks:
    """A page's links, any hint that some are missing, and a letter for each that is garbled."""

    links: list[Link] = field(default_factory=list)
    flaw: Flaw | None = None
    dead: list[DeadLetter] = field(default_factory=list)


class FollowReader:
    """A compiled `follow`."""

    def __init__(self, follow: Follow, kind_name: str, source: Source) -> None:
        self._follow, self._own_kind, each = follow, kind_name, follow.each
        self._each = compile_finder(each, "node", every_match=True) if each else None
        self._json_path = each.json_ if each and not (each.places or each.file) else None
        self._find = compile_finder(follow, "url", every_match=True)
        self._postbacks = PostbackFinder(follow)
        self._maker = requests.RequestMaker(follow, source)
        is_static = not source.spec.pages[kind_name].needs_browser
        self._is_listing = kind_name in source.discovered_kinds and is_static

    @property
    def lists_data(self) -> bool:
        """True if its rows are a list in JSON."""
        return self._json_path is not None

    def has_null_row(self, document: Document) -> bool:
        """Return True if the JSON list of rows has a null in it."""
        rows = self._json_path and jsondata.compile_path(self._json_path)(document.json)
        return has_null(rows)

    def why_no_rows(self, document: Document) -> str | None:
        """Return a reason if the page is not even of the shape that `each` expects."""
        each = self._follow.each
        if each and (each.css or each.xpath) and not each.json_ and document.format == "json":
            return "follow: each: the page is JSON. Find its rows with {json: …}"
        path = self._json_path if document.holds_json else None  # or else its finder checked
        if path and jsondata.lacks_path(document.json, path):
            return "follow: each: the JSON has no such key. If that means no rows, set `empty_if`"
        return None

    def read(self, document: Document, found: FoundLinks) -> None:
        """Add the links of each row, or of the page. A row whose request fails is a dead letter."""
        page, budget = SearchScope(document), requests.Budget()
        rows = take_at_most(limits.LINKS_PER_PAGE, "links", self._each(page)) if self._each else []
        scopes = list(map(page.of_row, rows)) if self._each else [page]
        for number, scope in enumerate(scopes, 1):
            try:
                found.links += budget.spend(self._links(scope, found))
            except FieldError as error:
                letter = DeadLetter("parse", f"follow: {error.reason}", value=error.value)
                found.dead.append(replace(letter, row_number=number) if self._each else letter)

    def _links(self, scope: SearchScope, found: FoundLinks) -> Iterable[Link]:
        follow = self._follow
        if follow.request and not follow.finds:
            variables = self._maker.read_variables(scope)
            target = self._maker.request(scope, variables)
            if not target and self._ends_early(scope.document):
                found.flaw = Flaw(Cause.ENDED_EARLY, "`follow` finds no cursor")
            return [Link(target, follow.page, Context(variables).encode())] if target else []
        links = self._found_links(scope, found)
        return self._completed(links, scope) if follow.vars or follow.request else links

    def _ends_early(self, document: Document) -> bool:
        """Return True if the rule pages through a list, whose reply says that there is more."""
        follow = self._follow
        if follow.each or follow.page not in (None, self._own_kind):
            return False
        cursors = filter(None, (variable.json_ for variable in follow.vars.values()))
        return any(json_replies.promises_a_next_page(document, path) for path in cursors)

    def _completed(self, links: Iterable[Link], scope: SearchScope) -> Iterator[Link]:
        """Add the rule's variables and request to links. Raises FieldError."""
        variables = None
        for link in links:
            if variables is None:
                variables = self._maker.read_variables(scope)
            target: Any = link.target
            if self._follow.request and isinstance(target, str) and urls.is_web(target):
                target = self._maker.request(scope, variables, target)
            if target:
                yield replace(link, target=target, context=Context(variables).encode())
        if variables is None and self._each and self._follow.required and self._has_values(scope):
            raise FieldError(None, "the row has no link. If that is fine, set `required: false`")

    def _has_values(self, scope: SearchScope) -> bool:
        """Return True if a row has its own variables, and so is no heading or filler."""
        own = (name for name, field in self._follow.vars.items() if not field.from_)
        with suppress(FieldError):
            variables = self._maker.read_variables(scope)
            return any(variables[name] for name in own)
        return False

    def _found_links(self, scope: SearchScope, found: FoundLinks) -> Iterable[Link]:
        """Return the links that the rule's finder finds, and add any fault in them to `found`."""
        document = scope.document
        values = take_at_most(limits.LINKS_PER_PAGE, "links", self._find(scope))
        references = [value if type(value) is str else _as_reference(value) for value in values]
        if not "".join(references).isascii() and (faults := _decoding_faults(references, document)):
            references = [reference for reference in references if reference not in faults]
            value, why = next(iter(faults.items()))
            letter = DeadLetter("parse", f"follow: a link {why}", value=excerpt(value))
            found.dead += [] if found.dead else [letter]
        if postbacks := self._postbacks.find(scope, references):
            others = [reference for reference in references if not _is_script(reference)]
            plain = _resolve_all(others, self._follow.page, document)
            return chain(plain, self._postback_links(postbacks, document))
        if self._is_listing and not (found.flaw or self._each):
            found.flaw = _find_script_link(references, document)
        return _resolve_all(references, self._follow.page, document)

    def _postback_links(self, postbacks: list[Postback], document: Document) -> Iterator[Link]:
        """Yield a link for each postback, but of a pager's only for that to the next page."""
        pager, kind = find_pager(postbacks, document.context.turns), self._follow.page
        for postback in postbacks:
            if not (pager and postback in pager.links):
                yield Link(requests.postback_request(document, postback), kind)
        if pager and pager.next:
            request = requests.postback_request(document, pager.next, turns_page=True)
            likeness = str(pager.current or requests.text_digest(document))
            yield Link(request, kind or self._own_kind, likeness=likeness)


def _is_script(reference: str) -> bool:
    return (
        reference[:11].lower() == "javascript:"
        or reference == "#"
        or bool(_POSTS_BACK.search(reference))
    )


@lru_cache(maxsize=16)
def _link_cache(root: str | None, kind: str | None) -> dict[str, Link]:
    """Return a site's cache of links by path. Its menus are on every page, and resolve alike."""
    return {}


def _resolve_all(references: list[str], kind: str | None, document: Document) -> list[Link]:
    known = _link_cache(document.resolve("/"), kind)

    def link(reference: str) -> Link | None:
        if not (reference.strip() and (url := document.resolve(reference))):
            return None
        new = Link(url, kind)
        is_alike_everywhere = reference[0] == "/" and reference.isascii() and "$" not in reference
        if is_alike_everywhere and len(known) < _CACHED_LINKS:
            known[reference] = new
        return new

    return list(filter(None, [known.get(ref) or link(ref) for ref in references]))


def _decoding_faults(references: list[str], document: Document) -> dict[str, str]:
    """Return the links to web pages that did not decode, each with its fault."""
    faults = {link: why for link in references if (why := document.decoding_fault(link))}
    return {link: why for link, why in faults.items() if urls.is_web(document.resolve(link) or "")}


def _as_reference(found: Any) -> str:
    if found and isinstance(found, dict | list):
        reason = "follow: found an object or a list. Lengthen its path to the URL"
        raise BadPage(reason, excerpt(found))
    return str(found) if isinstance(found, str) or type(found) is int else ""


def _find_script_link(references: Sequence[str], document: Document) -> Flaw | None:
    """Return a flaw if one `follow` found a link to more rows that only a browser can follow."""
    if "#" not in references and "javascript:" not in "".join(references).lower():
        return None  # the usual case, told cheaply
    scripts = list(filter(_is_script, references))
    is_all = len(scripts) == len(references)
    for script in scripts:
        if not _DOES_NOTHING.fullmatch(script):
            if is_all or _PAGE_TURN.search(script):
                return Flaw(Cause.SCRIPT_LINK, excerpt(script))
        elif is_all and _has_click_handler(script, document):
            return Flaw(Cause.SCRIPT_LINK, excerpt(script))
    return None


def _has_click_handler(reference: str, document: Document) -> bool:
    """Return True if a pager's dead link has a script behind it, unlike a last page's "Next"."""
    links = document.markup.root.select("a[href]") if document.format == "html" else []
    return any(
        link.attr("href") == reference
        and _PAGER_WORDS.search(link.html)
        and "disabled" not in link.html
        and any(name == "onclick" or name.startswith("data-") for name in link.attrs)
        for link in links
    )
