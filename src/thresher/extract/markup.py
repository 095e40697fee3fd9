"""HTML and XML as a tree. Extraction knows the parser's tree only through this module."""

import re

from turbohtml import Element, Node, Text

from thresher.extract.once import once
from thresher.extract.trees import parse_html, parse_xml
from thresher.model.errors import Unreadable
from thresher.source.queries import xpath_prefixes

__all__ = ["Element", "Markup", "Node", "collapse"]

_UNSEEN = frozenset({"script", "style", "template", "noscript", "iframe"})
_NOT_DISPLAYED = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
_INERT = "template:not([shadowrootmode])"
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        """address article aside blockquote br caption center dd details dialog div dl dt fieldset
        figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol
        option p pre section summary table tbody td tfoot th thead title tr ul""",
    )
)
_APART = frozenset({"p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "dl", "blockquote", "pre"})
# \0 stands between two pieces of text, and \1 at the edge of a block.
_SPLIT_DIGITS = re.compile(r"(?<=\d)(?:\0+|[\s\0]*+\x01[\s\0\x01]*+)(?=\d)")
_EDGES = re.compile(r" ?[\x01\x02][ \x01\x02]*")


def collapse(text: str) -> str:
    if text.isprintable() and "  " not in text:  # of all whitespace, only a space is printable
        return text.strip()
    return " ".join(text.split())


class Markup:
    def __init__(self, body: bytes, encoding: str | None, *, xml: bool) -> None:
        """Raises ValueError for XML that is not well formed."""
        self.xml = xml
        self.root, self.encoding, self._namespaces = (parse_xml if xml else parse_html)(
            body, encoding
        )

    def select(self, within: Node, selector: str) -> list[Element]:
        found = within.select(selector)
        if self._inert and "template" not in selector and within not in self._inert:
            found = [element for element in found if element not in self._inert]
        if not found and isinstance(within, Element) and within.matches(selector):
            return [within]
        return found

    @once
    def _inert(self) -> frozenset[Node]:
        """What templates hold: blanks for a script to fill, which a browser's selectors skip."""
        templates = [] if self.xml else self.root.select(_INERT)
        inert: set[Node] = set()
        for template in templates:
            if template not in inert:
                inert.update(template.select("*"))
        return frozenset(inert)

    def xpath(self, within: Node, expression: str) -> list[Node | str | float | bool]:
        namespaces = dict.fromkeys(xpath_prefixes(expression), "urn:undeclared") | self._namespaces
        try:
            found = within.xpath(expression, namespaces=namespaces)
        except MemoryError:  # what the parser raises for a substring() whose length is NaN
            raise Unreadable("its `xpath` takes a length that is not a number") from None
        if not isinstance(found, list):
            return [found]
        return [one if isinstance(one, Element | str) else one.text for one in found]

    def text(self, node: Node) -> str:
        """What a reader sees: blocks apart, whitespace collapsed, nothing hidden."""
        if len(node) == 1 and type(only := node[0]) is Text:
            return collapse(only.data)
        return collapse("".join(self._pieces(node, " ")))

    def number_text(self, node: Node) -> str:
        """The text, with a bar between digits that only markup keeps apart: 12<sup>99</sup>."""
        pieces = self._pieces(node, "\1")
        if len(pieces) == 1:
            return collapse(pieces[0])
        text = _SPLIT_DIGITS.sub(" | ", "\0".join(pieces))
        return collapse(text.replace("\0", "").replace("\1", " "))

    def paragraphs(self, node: Node) -> str:
        """The text, with a line for each block and a blank line around paragraphs and lists."""
        pieces = self._pieces(node, "\1", "\2")
        text = collapse(re.sub(r"(?<=\d)\0+(?=\d)", " ", "\0".join(pieces)).replace("\0", ""))
        return _EDGES.sub(lambda edge: "\n\n" if "\2" in edge[0] else "\n", text).strip()

    def lines(self, node: Node) -> list[str]:
        """Rougher than `paragraphs`, and many times quicker."""
        return list(filter(None, map(collapse, node.to_text().splitlines())))

    def is_deeper_than(self, depth: int) -> bool:
        level: list[Node] = [self.root]
        for _ in range(depth + 1):
            level = [inner for node in level for inner in node if isinstance(inner, Element)]
        return bool(level)

    def _pieces(self, node: Node, block_edge: str, paragraph_edge: str = "") -> list[str]:
        if len(node) == 1 and type(only := node[0]) is Text:
            return [only.data]
        pieces: list[str] = []
        stack: list[Node | str] = list(reversed(node.children))
        while stack:
            top = stack.pop()
            if isinstance(top, str):
                pieces.append(top)
            elif isinstance(top, Text):
                pieces.append(top.data)
            elif isinstance(top, Element) and (self.xml or not _is_unseen(top)):
                if self.xml or top.tag in _BLOCKS:
                    edge = paragraph_edge if paragraph_edge and top.tag in _APART else block_edge
                    pieces.append(edge)
                    stack.append(edge)
                stack.extend(reversed(top.children))
        return pieces

    def html(self, node: Node) -> str:
        if self.xml and not any(isinstance(child, Element) for child in node.children):
            return node.text.strip()  # a feed carries its HTML as text
        return node.inner_html.strip()

    def address(self, element: Element) -> str | None:
        """The reference that an element makes."""
        for name in ("href", "src"):
            if (reference := element.attr(name)) is not None:
                return reference
        if element.tag == "meta" and not self.xml:
            return element.attr("content")
        if self.xml:
            return element.attr("url") or element.text.strip() or None
        if inner := element.select_one("[href]") or element.select_one("[src]"):
            return self.address(inner)
        text = self.text(element)
        return text if element.tag != "a" and re.fullmatch(r"https?://\S+", text) else None

    @once
    def title(self) -> str:
        title = self.root.select_one("title" if self.xml else "title:not(svg title)")
        return self.text(title) if title else ""

    @once
    def base(self) -> str | None:
        base = None if self.xml else self.root.select_one("base[href]")
        return base.attr("href") if base else None

    def meta_with(self, word: str) -> bool:
        """Whether any meta tag's content has this lower-case word. Quicker than `meta`."""
        contents = [tag.attr("content") or "" for tag in self.root.iter_elements("meta")]
        return word in " ".join(contents).lower()

    @once
    def meta(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for tag in self.root.iter_elements("meta"):
            names = {tag.attr(name) for name in ("name", "property", "itemprop", "http-equiv")}
            for name in filter(None, names):
                found.setdefault(name.strip().lower(), []).append(tag.attr("content") or "")
        return found


def _is_unseen(element: Element) -> bool:
    if element.tag in _UNSEEN or element.attr("hidden") not in (None, "until-found"):
        return True
    style = element.attr("style")
    return style is not None and _NOT_DISPLAYED.search(style) is not None
