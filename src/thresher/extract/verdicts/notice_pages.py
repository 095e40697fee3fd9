"""Tell an HTML notice, such as a soft 404, from the page of a thing that is named like one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from turbohtml import Text

from thresher.extract.document import BadPage, Document
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.jsondata import as_text
from thresher.extract.markup import Element, Node, collapse
from thresher.extract.verdicts.notice_phrases import (
    Notice,
    Topic,
    find_notice,
    is_apology,
    match_notice,
    normalized_words,
)
from thresher.model.errors import Unreadable
from thresher.source.finders import Finder
from thresher.source.spec import PageKind

_BOILERPLATE = (
    "nav, aside, footer, dialog, body > header, #header, #footer, #sidebar, .site-header, .logo,"
    "#logo, .site-title, .modal, [role=banner], [role=navigation], [role=dialog], [hidden],"
    "template, noscript, [style*='display:none'], [style*='display: none']"
)
_NOT_PROSE = f"{_BOILERPLATE}, a, button, select, label, script, style, svg, iframe, textarea"
_NAMED_AS_LAYOUT = re.compile(
    r"footer|menu|\bnav|cookie|consent|newsletter|sidebar|related|recommend|popular|suggest|promo"
    r"|bottom|legal|copyright"
)
_PRICE = re.compile(
    r"[$€£¥₹₽₩]\s?\d|\d\s?([$€£₽円元원]|zł|kr\b|USD|EUR|GBP|CHF)|(USD|EUR|GBP|CHF) ?\d"
)
_OF_DELIVERY = re.compile(r"(?i)(deliver|shipping|versand|livraison|envío)\D{0,30}\d[\d.,]*")
_NAMES_ITS_ELEMENT = re.compile(r"[.#]\w|\[|@(class|id|itemprop|data-)")
_OF_THE_SITE = re.compile(  # and not of a product that is out of stock
    r"(?i)p[aá]g(e|ina)|s[ei]+te|servi[cçz]|server|maint|went wrong|requests|страниц|ページ|页面"
)
_THINGS = re.compile(r"Product|Book|Movie|Music|Game|Event|Recipe|Episode|Article|Posting|Question")
# The characters of prose under its heading from which a page is about something.
_PROSE_AFTER_APOLOGY, _PROSE, _PROSE_AFTER_BARE_WORD = 1_000, 200, 60
_OPENING = 200  # characters


class NoticePages:
    """Recognises notices among the pages of a kind that has one thing on each."""

    def __init__(self, kind: PageKind) -> None:
        self._finders = [
            compile_finder(finder, "text") for finder in kind.finders() if _is_specific(finder)
        ]
        fields = (field for group in kind.field_groups for field in group.values())
        self._fits_any_page = not any(field.required and _is_specific(field) for field in fields)
        self._walks_the_site = bool(kind.follow) and not kind.match

    def notice(self, document: Document) -> Notice | None:
        """Return the notice that the page shows in place of what was asked for, if any."""
        heading = _own_heading(document)
        notice = _headline_notice(document, heading)
        is_headline = notice is not None
        if notice is None and self._fits_any_page:
            notice = _opening_notice(document, heading)
        if notice is None or self._was_asked_for(notice, document):
            return None
        if self._has_name(notice.text, document):
            return None
        if is_headline and not self._may_be_its_name(notice.text, heading, document):
            return notice
        prose = _prose_after(heading, document)
        values = self._values_in(prose, notice.text, document)
        if is_apology(prose[:_OPENING]) or _asks_for_password(notice, document):
            is_real_page = len(prose) >= _PROSE_AFTER_APOLOGY or len(values) > 1
        else:
            enough = _PROSE_AFTER_BARE_WORD if notice.is_bare else _PROSE
            is_real_page = len(prose) >= enough or bool(values) or _has_price(prose)
        return None if is_real_page else notice

    def is_about(self, name: str, document: Document) -> bool:
        """Return True if there is firm evidence that the page is of a thing with that name."""
        heading = _own_heading(document)
        prose = _prose_after(heading, document)
        has_values = _has_price(prose) and self._values_in(prose, name, document)
        is_real_page = has_values and self._may_be_its_name(name, heading, document)
        return bool(is_real_page) or self._has_name(name, document)

    def _may_be_its_name(self, name: str, heading: Element | None, document: Document) -> bool:
        """Return True if the heading or a value has the name, or the heading starts the title."""
        text = _heading_text(heading, document)
        words = normalized_words(name)
        if words in normalized_words(text) or text == document.markup.title_parts[0]:
            return True
        return words in map(normalized_words, self._values(document))

    def _was_asked_for(self, notice: Notice, document: Document) -> bool:
        """Return True for item number 404, or the login page that a crawl of a whole site meets."""
        if notice.text.isdigit():
            path = document.response.url.split("/", 3)[-1]
            return normalized_words(notice.text) in normalized_words(path)
        return notice.topic == Topic.LOGIN and self._walks_the_site and not document.context.join

    def _has_name(self, name: str, document: Document) -> bool:
        """Return True if the joining row, or the page's structured data, gives it this name."""
        join = document.context.join
        names = [*(join.row.values() if join else ()), *_declared_names(document)]
        return normalized_words(name) in (normalized_words(n) for n in names if isinstance(n, str))

    def _values_in(self, prose: str, name: str, document: Document) -> set[str]:
        """Return what the source's selectors find under the heading, but for more notices."""
        return {
            value
            for value in self._values(document)
            if value and normalized_words(value) in normalized_words(prose) and value not in name
            if not (match_notice(value) or is_apology(value[:_OPENING]))
        }

    def _values(self, document: Document) -> set[str]:
        found: set[str] = set()
        for find in self._finders:
            with suppress(BadPage, Unreadable):
                found.add(collapse(as_text(next(iter(find(SearchScope(document))), ""))))
        return found


def _is_specific(finder: Finder) -> bool:
    """Return True if the finder names its element, unlike `h1`, which matches on any page."""
    selector = finder.css or finder.xpath or ""
    return bool(finder.jsonld or finder.microdata or _NAMES_ITS_ELEMENT.search(selector))


def _own_heading(document: Document) -> Element | None:
    """Return the first heading that is not part of the site's layout."""
    root = document.markup.root
    for selector in ("h1", "h2, h3"):
        for heading in root.select(selector):
            if not (heading.closest(_BOILERPLATE) or heading.select_one("a[href='/']")):
                return heading
    return None


def _heading_text(heading: Element | None, document: Document) -> str:
    return document.markup.text(heading) if heading else next(_pieces_after(None, document), "")


def _headline_notice(document: Document, heading: Element | None) -> Notice | None:
    markup = document.markup
    parts = markup.title_parts
    text = _heading_text(heading, document)
    # A title's last part is the site's name, unless the heading is the whole title.
    site_name = parts[-1] if text != markup.title and parts[-1] in text else ""
    in_heading = match_notice(text, site_name)
    if in_heading is None and (banner := markup.root.select_one("body > header h1")):
        in_heading = find_notice(markup.text(banner))
    if text == parts[0]:  # the rest is the site's name, and perhaps a section such as "Maintenance"
        in_title = match_notice(parts[1]) if len(parts) == 2 else None
        return in_heading or (None if in_title and in_title.is_bare else in_title)
    # "Error 404 - T-shirt" is one name, if the heading has it all.
    found = [in_heading, *(match_notice(part) for part in parts if part not in text)]
    return min(filter(None, found), key=lambda notice: notice.is_bare, default=None)


def _opening_notice(document: Document, heading: Element | None) -> Notice | None:
    """Return a notice beside or under a playful heading: "Hang tight. We'll be back soon"."""
    title = document.markup.text(heading) if heading else ""
    if notice := find_notice(title):
        return notice
    first = next(_pieces_after(heading, document), "")
    notice = find_notice(first)
    is_of_the_site = notice and _OF_THE_SITE.search(notice.text) and is_apology(first[:_OPENING])
    return notice if is_of_the_site else None


def _has_price(prose: str) -> bool:
    return bool(_PRICE.search(_OF_DELIVERY.sub("", prose)))


def _declared_names(document: Document) -> Iterator[object]:
    markup = document.markup
    # Many a site calls every page an `article`.
    if markup.meta.get("og:type", [""])[0].startswith(("product", "book", "music", "video")):
        yield from markup.meta.get("og:title", ())
    for name in markup.root.select("[itemscope] :is([itemprop=name], [itemprop=headline])"):
        if (scope := name.closest("[itemscope]")) and _THINGS.search(scope.attr("itemtype") or ""):
            yield markup.text(name)
    for thing in document.linked_data().things():
        if _THINGS.search(str(thing.get("@type"))):
            yield from (thing.get("name"), thing.get("headline"))


def _asks_for_password(notice: Notice, document: Document) -> bool:
    inputs = document.markup.root.select("input[type=password i]")
    return notice.topic == Topic.LOGIN and any(not field.closest(_BOILERPLATE) for field in inputs)


def _prose_after(heading: Element | None, document: Document) -> str:
    return " ".join(_pieces_after(heading, document))


def _pieces_after(heading: Element | None, document: Document) -> Iterator[str]:
    """Yield the text from the heading to the end of the main content, without links or layout."""
    root = document.markup.root
    waiting: list[Node] = []
    if heading:
        end = heading.closest("main, [role=main], body")
        node: Node | None = heading
        while node is not None and node != end:
            waiting += node.next_siblings
            node = node.parent
    elif body := root.select_one("main") or root.select_one("body"):
        waiting += body.children
    waiting.reverse()
    while waiting:
        node = waiting.pop()
        if isinstance(node, Text) and (text := collapse(node.data)):
            yield text
        elif isinstance(node, Element) and not _is_layout(node):
            waiting += reversed(node.children)


def _is_layout(element: Element) -> bool:
    """Return True for the site's layout, and for an entry of a list of links."""
    names = f"{element.attr('class') or ''} {element.attr('id') or ''}".lower()
    if element.matches(_NOT_PROSE) or _NAMED_AS_LAYOUT.search(names):
        return True
    if element.tag == "p" or not element.select_one("a[href]"):
        return False
    siblings = (*islice(element.previous_siblings, 2), *islice(element.next_siblings, 2))
    return element.tag == "li" or any(_are_alike(element, other) for other in siblings)


def _are_alike(element: Element, other: Node) -> bool:
    """Return True if both are entries of one list of links."""
    return (
        isinstance(other, Element)
        and (other.tag, other.attr("class")) == (element.tag, element.attr("class"))
        and bool(element.attr("class") and other.select_one("a[href]"))
    )
