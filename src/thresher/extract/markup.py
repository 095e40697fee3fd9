"""Parse HTML or XML, select its elements, and read their text as a person sees it."""

import re
from collections.abc import Callable, Iterable, Iterator
from html import escape
from html.entities import html5
from typing import Any

import turbohtml
from turbohtml import Element, Node, Text, XPathString

from thresher.extract.layout import price_labels
from thresher.extract.layout.visibility import (
    PLAIN,
    WITHOUT_TEXT,
    Appearance,
    Appearances,
    Rank,
    best_first,
    has_words,
)
from thresher.extract.lazy_property import lazy_property
from thresher.model.charsets import UTF8, decode
from thresher.model.errors import Unreadable
from thresher.source.selectors import xpath_prefixes

_CLOUDFLARE_LINK = "/cdn-cgi/l/email-protection"

CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_DEFAULT_NAMESPACE = re.compile(r"""\sxmlns\s*=\s*("[^"<>]*"|'[^'<>]*')(?=[^<>]{0,2000}>)""")
_NAMESPACE = re.compile(r"""\sxmlns:([\w.-]+)\s*=\s*["']([^"'<>]*)""")
_AMPERSAND = re.compile(r"&(?!(?:#\d+|#x[0-9a-fA-F]+|amp|lt|gt|quot|apos);)(\w+;)?")

__all__ = ["Element", "Markup", "Node", "collapse"]

_NOT_DISPLAYED = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
# Hidden text of this length is the rest of a passage, which "Show more" reveals.
_PASSAGE_LENGTH = 80
_TITLE_SEPARATOR = re.compile(r"\s(?:[|–—·:»•-]|::)\s|｜")
_INERT = "template:not([shadowrootmode])"
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        """address article aside blockquote br caption center dd details dialog div dl dt fieldset
        figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol
        option p pre section summary table tbody td tfoot th thead title tr ul""",
    )
)
_PARAGRAPHS = frozenset(
    {"p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "dl", "blockquote", "pre"}
)
# \0 stands between two pieces of text, and \1 at the edge of a block.
_SPLIT_DIGITS = re.compile(r"(?<=\d)(?:\0+|[\s\0]*+\x01[\s\0\x01]*+)(?=\d)")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\s\0\x01]++(?=\d)")
_DIGITS_IN_TWO_PIECES = re.compile(r"\d[^\d\0]*+\0\D*+\d")
_EDGES = re.compile(r" ?[\x01\x02][ \x01\x02]*")


def collapse(text: str) -> str:
    """Strip text, and make each run of whitespace one space."""
    if text.isprintable() and "  " not in text:  # of all whitespace, only a space is printable
        return text.strip()
    return " ".join(text.split())


def without_controls(text: str) -> str:
    """Remove the control characters that XML forbids."""
    return _CONTROL.sub("", text)


class MarkedText(str):
    """An element's text, with the offsets at which its markup separates two digits."""

    joints: frozenset[int] = frozenset()  # the offset of the second 9 in 9<sup>9</sup>
    breaks: frozenset[int] = frozenset()  # that of the space in <td>9</td><td>9</td>
    without_old_figures: str = ""  # the text without its former figures, if it has any


class Markup:
    """A parsed HTML or XML page."""

    def __init__(self, body: bytes, encoding: str | None, *, xml: bool) -> None:
        """Parse the body. Raise ValueError for XML that is not well formed."""
        self.xml = xml
        if xml:
            self.root, self._namespaces = _parse_xml(decode(body, encoding or UTF8))
        else:
            self.root = turbohtml.parse(body, encoding=encoding, positions=False)
            self._namespaces = {}
            _restore_cloudflare_emails(self.root)

    def select(self, within: Node, selector: str) -> list[Element]:
        """Return the CSS matches within a node, or else the node itself if it matches."""
        found = within.select(selector)
        if self._inert and "template" not in selector and within not in self._inert:
            found = [element for element in found if element not in self._inert]
        if not found and isinstance(within, Element) and within.matches(selector):
            return [within]
        return found

    def preferred(self, within: Node, selector: str) -> Iterable[Element]:
        """Return the CSS matches in the order a field takes them: plain, hidden, then struck."""
        found = self.select(within, selector)
        if len(found) < 2:
            return found
        return _current_price_first(best_first((self.rank(element), element) for element in found))

    def preferred_by_xpath(self, within: Node, expression: str) -> Iterable[Any]:
        """Return XPath results in that order. Text or an attribute ranks as its element does."""
        found = self._evaluate(within, expression, smart_strings=True)
        if len(found) < 2:
            return map(_as_result, found)
        return best_first((self._rank_of_result(result), _as_result(result)) for result in found)

    def appearance(self, element: Element, within: Node | None = None) -> Appearance:
        """Return "plain", "hidden" or "struck". What it shares with the row `within` is ignored."""
        return "plain" if self.xml else self._appearances.of(element, within)

    def rank(self, element: Element) -> Rank:
        """Return a key that sorts plainly shown elements before hidden and struck ones."""
        return PLAIN if self.xml else self._appearances.rank(element)

    def _rank_of_result(self, result: Any) -> Rank:
        holder = result.getparent() if isinstance(result, XPathString) else result
        if not isinstance(holder, Element):
            return PLAIN
        return Rank(hidden=1) if holder in self._inert else self.rank(holder)

    @lazy_property
    def _appearances(self) -> Appearances:
        return Appearances(self.root)

    @lazy_property
    def _inert(self) -> frozenset[Node]:
        """The elements in templates, which a script fills and a browser's selectors skip."""
        templates = [] if self.xml else self.root.select(_INERT)
        inert: set[Node] = set()
        for template in templates:
            if template not in inert:
                inert.update(template.select("*"))
        return frozenset(inert)

    def xpath(self, within: Node, expression: str) -> list[Node | str | float | bool]:
        """Return an XPath's results in document order, with text nodes as strings."""
        return list(map(_as_result, self._evaluate(within, expression, smart_strings=False)))

    def _evaluate(self, within: Node, expression: str, *, smart_strings: bool) -> list[Any]:
        namespaces = dict.fromkeys(xpath_prefixes(expression), "urn:undeclared") | self._namespaces
        try:
            found = within.xpath(expression, namespaces=namespaces, smart_strings=smart_strings)
        except MemoryError:  # what the parser raises for a substring() whose length is NaN
            raise Unreadable("its `xpath` takes a length that is not a number") from None
        return found if isinstance(found, list) else [found]

    def text(self, node: Node) -> str:
        """Return the text that a reader sees: whitespace collapsed, nothing hidden or struck."""
        if len(node) == 1 and type(only := node[0]) is Text:
            return collapse(only.data)
        return collapse("".join(self._visible_pieces(node, " ")))

    def number_text(self, node: Node) -> str:
        """Return the text, with a bar where only markup separates digits: 12<sup>99</sup>."""
        pieces = self._visible_pieces(node, "\1", is_number=True)
        if len(pieces) == 1:
            return collapse(pieces[0])
        return _without_edges(_SPLIT_DIGITS.sub(" | ", "\0".join(pieces)))

    def marked_text(self, node: Node, *, is_number: bool = False) -> str:
        """Return the text for a regex, as MarkedText if markup may separate its digits."""
        pieces = self._visible_pieces(node, "\1")
        if len(pieces) == 1:
            return collapse(pieces[0])
        joined = "\0".join(pieces)
        if not _DIGITS_IN_TWO_PIECES.search(joined):  # the usual case, told cheaply
            return MarkedText(_without_edges(joined))
        text = _to_marked_text(joined)
        if is_number and price_labels.has_replaced_figure(node):
            current = self._visible_pieces(node, "\1", is_number=True)
            text.without_old_figures = _to_marked_text("\0".join(current))
        return text

    def paragraphs(self, node: Node) -> str:
        """Return the text with a line for each block, and paragraphs and lists set apart."""
        pieces = self._pieces(node, "\1", "\2")
        text = collapse(re.sub(r"(?<=\d)\0+(?=\d)", " ", "\0".join(pieces)).replace("\0", ""))
        return _EDGES.sub(lambda edge: "\n\n" if "\2" in edge[0] else "\n", text).strip()

    def lines(self, node: Node) -> list[str]:
        """Return the lines of the text. Rougher than `paragraphs`, and many times quicker."""
        return list(filter(None, map(collapse, node.to_text().splitlines())))

    def is_deeper_than(self, depth: int) -> bool:
        """Return True if elements are nested more than `depth` deep."""
        level: list[Node] = [self.root]
        for _ in range(depth + 1):
            level = [inner for node in level for inner in node if isinstance(inner, Element)]
        return bool(level)

    def _visible_pieces(self, node: Node, block_edge: str, *, is_number: bool = False) -> list[str]:
        """Return the pieces of text that are not struck or hidden, unless there are no others."""
        if len(node) == 1 and type(only := node[0]) is Text:
            return [only.data]
        if self.xml or not isinstance(node, Element):
            return self._pieces(node, block_edge)
        left_out = []

        def is_left_out(element: Element) -> bool:
            appearances = self._appearances
            style = appearances.style(element)
            if style.struck:
                leave = not appearances.inherited(node).struck
            else:
                is_hidden = not style.displayed or style.visible is False
                leave = is_hidden and len(collapse(element.text)) < _PASSAGE_LENGTH
            leave = leave or (is_number and price_labels.is_replaced_figure(element))
            if leave:
                left_out.append(element)
            return leave

        pieces = self._pieces(node, block_edge, is_left_out=is_left_out)
        if left_out and not any(map(has_words, pieces)):
            struck = {element for element in left_out if self._appearances.style(element).struck}
            hidden = set(left_out) - struck if struck else set()
            return self._pieces(node, block_edge, is_left_out=hidden.__contains__)
        return pieces

    def _pieces(
        self,
        node: Node,
        block_edge: str,
        paragraph_edge: str = "",
        is_left_out: Callable[[Element], bool] | None = None,
    ) -> list[str]:
        pieces: list[str] = []
        stack: list[Node | str] = list(reversed(node.children))
        while stack:
            top = stack.pop()
            if isinstance(top, str):
                pieces.append(top)
            elif isinstance(top, Text):
                pieces.append(top.data)
            elif isinstance(top, Element) and (self.xml or not _is_never_shown(top)):
                if self.xml or top.tag in _BLOCKS:
                    is_paragraph = paragraph_edge and top.tag in _PARAGRAPHS
                    edge = paragraph_edge if is_paragraph else block_edge
                    pieces.append(edge)
                    stack.append(edge)
                if not (is_left_out and is_left_out(top)):
                    stack.extend(reversed(top.children))
        return pieces

    def html(self, node: Node) -> str:
        """Return a node's inner HTML."""
        if self.xml and not any(isinstance(child, Element) for child in node.children):
            return node.text.strip()  # a feed carries its HTML as text
        return node.inner_html.strip()

    def address(self, element: Element) -> str | None:
        """Return the unresolved URL that an element, or the best link within it, points to."""
        for name in ("href", "src"):
            if (reference := element.attr(name)) is not None:
                return reference
        if element.tag == "meta" and not self.xml:
            return element.attr("content")
        if self.xml:
            return element.attr("url") or element.text.strip() or None
        if inner := element.select("[href]") or element.select("[src]"):
            return self.address(min(inner, key=self.rank) if inner[1:] else inner[0])
        text = self.text(element)
        return text if element.tag != "a" and re.fullmatch(r"https?://\S+", text) else None

    @lazy_property
    def title(self) -> str:
        """The text of the page's `<title>`, or ""."""
        title = self.root.select_one("title" if self.xml else "title:not(svg title)")
        return self.text(title) if title else ""

    @property
    def title_parts(self) -> list[str]:
        """The title, split where it goes on to a section's name or the site's."""
        return _TITLE_SEPARATOR.split(self.title[:300])

    @lazy_property
    def headlines(self) -> list[str]:
        """The title's parts, then the first `<h1>`. A page with neither gives its first text."""
        heading = self.root.select_one("h1") or (None if self.title else self.root)
        return [*self.title_parts, self.text(heading)[:300] if heading else ""]

    @lazy_property
    def base(self) -> str | None:
        """The `href` of the page's `<base>`, if it has one."""
        base = None if self.xml else self.root.select_one("base[href]")
        return base.attr("href") if base else None

    def any_meta_contains(self, word: str) -> bool:
        """Return True if any meta tag's content has this lower-case word. Quicker than `meta`."""
        contents = [tag.attr("content") or "" for tag in self.root.iter_elements("meta")]
        return word in " ".join(contents).lower()

    @lazy_property
    def meta(self) -> dict[str, list[str]]:
        """The contents of the meta tags, by lower-case name, property, itemprop or http-equiv."""
        found: dict[str, list[str]] = {}
        for tag in self.root.iter_elements("meta"):
            names = {tag.attr(name) for name in ("name", "property", "itemprop", "http-equiv")}
            for name in filter(None, names):
                found.setdefault(name.strip().lower(), []).append(tag.attr("content") or "")
        return found


def _parse_xml(text: str) -> tuple[turbohtml.Document, dict[str, str]]:
    """Parse XML leniently, and return its root and its namespaces by prefix. Raise ValueError."""
    # Feeds in the wild hold HTML's entities and bare ampersands. Without its default
    # namespace, a document answers to the plain names that people write in XPath.
    text = CDATA.sub(lambda found: escape(found[1], quote=False), text.strip())
    text = _AMPERSAND.sub(_as_xml_entity, without_controls(text))
    try:
        root = turbohtml.parse_xml(_DEFAULT_NAMESPACE.sub("", text))
    except turbohtml.HTMLParseError as error:
        raise ValueError(str(error)) from None
    return root, dict(_NAMESPACE.findall(text))


def _as_xml_entity(found: re.Match[str]) -> str:
    return escape(html5.get(found[1] or "", found[0]))


def _restore_cloudflare_emails(root: Node) -> None:
    """Restore the email addresses that Cloudflare scrambles, as its script does in a browser."""
    for element in root.select(f'[data-cfemail], a[href*="{_CLOUDFLARE_LINK}#"]'):
        _, is_scrambled, fragment = (element.attr("href") or "").partition(_CLOUDFLARE_LINK)
        shown = _unscramble(element.attr("data-cfemail") or "")
        if shown:
            element.set_text(shown)
        if is_scrambled and (address := _unscramble(fragment.removeprefix("#")) or shown):
            element.attrs["href"] = f"mailto:{address}"


def _unscramble(hexadecimal: str) -> str | None:
    """Decode one of Cloudflare's addresses, whose first byte is the XOR key to the others."""
    try:
        key, *scrambled = bytes.fromhex(hexadecimal)
        return bytes(byte ^ key for byte in scrambled).decode()
    except ValueError:
        return None


def _without_edges(joined: str) -> str:
    return collapse(joined.replace("\0", "").replace("\1", " "))


def _to_marked_text(joined: str) -> MarkedText:
    marked = _without_edges(_BETWEEN_DIGITS.sub(_as_mark, joined))
    joints = re.finditer("\2", marked)
    unjoined = marked.replace("\2", "")
    text = MarkedText(unjoined.replace("\3", " "))
    text.joints = frozenset(joint.start() - count for count, joint in enumerate(joints))
    text.breaks = frozenset(space.start() for space in re.finditer("\3", unjoined))
    return text


def _as_mark(between: re.Match[str]) -> str:
    """Return \\2 where only a tag separates two digits, and \\3 where a tag and a space do."""
    return " " if between[0].isspace() else "\3" if between[0].strip("\0") else "\2"


def _current_price_first(ranked: Iterator[Element]) -> Iterator[Element]:
    """Put a current price before one that is named as old, which a style sheet may strike."""
    first = next(ranked)
    second = next(ranked, None) if price_labels.is_old_price(first) else None
    if second is None:
        yield first
    elif price_labels.replaces_price(second, first):
        yield from (second, first)
    else:
        yield from (first, second)
    yield from ranked


def _as_result(found: Any) -> Any:
    if isinstance(found, XPathString):
        return str(found)
    return found.text if isinstance(found, Node) and not isinstance(found, Element) else found


def _is_never_shown(element: Element) -> bool:
    if element.tag in WITHOUT_TEXT or element.attr("hidden") not in (None, "until-found"):
        return True
    style = element.attr("style")
    return style is not None and _NOT_DISPLAYED.search(style) is not None
