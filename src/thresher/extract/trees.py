"""Parse the bytes of an HTML or XML page into a tree."""

import re
from html import escape
from html.entities import html5
from typing import NamedTuple

import turbohtml

from thresher.model.decoding import UTF8, decode

_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_DEFAULT_NAMESPACE = re.compile(r"""\sxmlns\s*=\s*("[^"<>]*"|'[^'<>]*')(?=[^<>]{0,2000}>)""")
_NAMESPACE = re.compile(r"""\sxmlns:([\w.-]+)\s*=\s*["']([^"'<>]*)""")
_AMPERSAND = re.compile(r"&(?!(?:#\d+|#x[0-9a-fA-F]+|amp|lt|gt|quot|apos);)(\w+;)?")


class Tree(NamedTuple):
    root: turbohtml.Document
    encoding: str
    namespaces: dict[str, str]


def parse_html(body: bytes, encoding: str | None) -> Tree:
    document = turbohtml.parse(body, encoding=encoding, positions=False)
    return Tree(document, document.encoding or UTF8, {})


def parse_xml(body: bytes, encoding: str | None) -> Tree:
    """Raises ValueError for XML that is not well formed."""
    # Feeds in the wild hold HTML's entities and bare ampersands. Without its default
    # namespace, a document answers to the plain names that people write in XPath.
    text = decode(body, encoding or UTF8)
    text = _CDATA.sub(lambda found: escape(found[1], quote=False), text.strip())
    text = _AMPERSAND.sub(_as_xml_entity, without_controls(text))
    try:
        root = turbohtml.parse_xml(_DEFAULT_NAMESPACE.sub("", text))
    except turbohtml.HTMLParseError as error:
        raise ValueError(str(error)) from None
    return Tree(root, UTF8, dict(_NAMESPACE.findall(text)))


def without_controls(text: str) -> str:
    """XML forbids them."""
    return _CONTROL.sub("", text)


def _as_xml_entity(found: re.Match[str]) -> str:
    return escape(html5.get(found[1] or "", found[0]))
