"""Stream the XML of sitemaps and feeds, one entry at a time.

Sites build these files from templates, so bare ampersands, HTML's entities and unclosed tags are
forgiven, which no XML parser does. A missing end is not forgiven, and no entity is ever expanded.
"""

import html
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from html.entities import html5

from thresher.extract.document import BadPage
from thresher.extract.markup import without_controls

_MAX_DEPTH = 500
_MAX_PARTS_HELD = 500_000

_TOKEN = re.compile(
    rb"""<(?P<end>/?)(?P<name>[A-Za-z_][\w.:-]*+)
        (?P<tag>(?:[\s/](?:=\s*+"[^"<]*+"|=\s*+'[^'<]*+'|[^<>])*+)?)>
    | <!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
    | <!--.*?(?:-->|\Z) | <[?!][A-Za-z][^<>]*+>
    | (?P<cut></[\w.:-]*+\s*+\Z)
    | (?P<text>[^<]++|<)""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""(?<![\w.:-])([\w.:-]++)\s*+=\s*+(?:"([^"]*)"|'([^']*)'|(\S+))""")
_REFERENCE = re.compile(r"&(#\d{1,8}|#[xX][0-9a-fA-F]{1,8}|[\w.:-]+);")
_ENTITY = re.compile(rb"<!ENTITY\s+([\w.:-]+)")
_PREFIXES = {
    "sitemaps.org/schemas/sitemap/0.9": "",
    "purl.org/rss/1.0": "",
    "w3.org/2005/atom": "atom",
    "purl.org/dc/elements/1.1": "dc",
    "purl.org/dc/terms": "dcterms",
    "purl.org/rss/1.0/modules/content": "content",
    "search.yahoo.com/mrss": "media",
    "itunes.com/dtds/podcast-1.0.dtd": "itunes",
}


class TruncatedXml(BadPage):
    """The document stops before its root is closed."""


@dataclass(slots=True, eq=False)
class Tag:
    """An XML element. `inside` is the span of its content in the stream's bytes."""

    name: str  # in lower case; prefixed only outside the root's namespace
    written: bytes
    attributes: dict[str, str]
    namespaces: dict[str, str]
    parent: "Tag | None"
    inside: slice
    parts: "list[Tag | str]" = field(default_factory=list)

    def all(self, *names: str) -> "list[Tag]":
        """Return the children with these names, in the order of the names."""
        tags = [part for part in self.parts if isinstance(part, Tag)]
        return [tag for name in names for tag in tags if tag.name == name]

    @property
    def text(self) -> str:
        """The element's own text, without that of its children."""
        return "".join(part for part in self.parts if isinstance(part, str)).strip()


def text_of(utf8: bytes) -> str:
    """Decode a piece of the stream, without the control characters that XML forbids."""
    return without_controls(utf8.decode(errors="replace"))


class XmlStream:
    """A document in UTF-8, read as far as its `root`. `what` names it in errors."""

    def __init__(self, data: bytes, what: str) -> None:
        self.data, self._what = data, what
        self._tokens = _TOKEN.finditer(data)
        self._root_namespace: str | None = None
        self._entities: set[str] = set()
        self._is_empty = False
        self.root: Tag | None = None
        for token in self._tokens:
            if token["name"] and not token["end"]:
                declared = _ENTITY.findall(data, 0, token.start())
                self._entities = {name.decode() for name in declared}
                self.root = self._open(token, None)
                self._is_empty = token["tag"].endswith(b"/")
                break

    def entries(self, names: Collection[str]) -> Iterator[Tag]:
        """Yield each outermost tag of these names as it closes. The rest stays under `root`."""
        assert self.root is not None
        stack = [] if self._is_empty else [self.root]
        entry: Tag | None = None
        held = held_outside = 0
        for token in self._tokens:
            if len(stack) > _MAX_DEPTH or held > _MAX_PARTS_HELD:
                raise BadPage(f"the {self._what} has too many tags, or nests them too deeply")
            kind = token.lastgroup
            if kind == "cut":
                if entry and entry is not stack[-1]:
                    stack.pop()  # its end tag has begun, so its text is whole
                break
            if kind != "tag":
                if kind and stack and (entry or len(stack) > 1):
                    text = text_of(token[kind])
                    stack[-1].parts.append(self._unescape(text) if kind == "text" else text)
                    held += 1
                continue
            written = token["name"].lower()
            if not stack:
                # Some sites join several files end to end; others append a script.
                if written == self.root.written and not (token["end"] or token["tag"][-1:] == b"/"):
                    stack.append(self.root)
                continue
            if not token["end"]:
                if entry is stack[-1] and written == entry.written:  # its end tag was left out
                    yield stack.pop()
                    entry, held = None, held_outside
                tag = self._open(token, stack[-1])
                if entry is None and tag.name in names:
                    entry, held_outside = tag, held
                else:
                    stack[-1].parts.append(tag)
                    held += 1
                stack.append(tag)
                if not token["tag"].endswith(b"/"):
                    continue
            if stack[-1].written == written or any(tag.written == written for tag in stack):
                while True:
                    tag = stack.pop()
                    tag.inside = slice(tag.inside.start, token.start())
                    if tag is entry:
                        yield tag
                        entry, held = None, held_outside
                    if tag.written == written:
                        break
        if stack:
            if entry:
                # Its finished children are sound; the one that was open may be half a value.
                entry.parts = [p for p in entry.parts if isinstance(p, Tag) and p not in stack]
                yield entry
            raise TruncatedXml(
                f"the {self._what} is cut short: it has no </{self.root.written.decode()}>"
            )

    def _open(self, token: re.Match[bytes], parent: Tag | None) -> Tag:
        namespaces = parent.namespaces if parent else {}
        attributes: dict[str, str] = {}
        if b"=" in token["tag"]:
            found = _ATTRIBUTE.findall(text_of(token["tag"]))
            attributes = {name.lower(): self._unescape("".join(value)) for name, *value in found}
            declared = {
                name[6:]: value.lower().split("//")[-1].removeprefix("www.").rstrip("/")
                for name, value in attributes.items()
                if name.startswith("xmlns")
            }
            if declared and len(namespaces) + len(declared) < _MAX_DEPTH:
                namespaces = namespaces | declared
        written = token["name"].lower()
        prefix, _, name = written.decode().rpartition(":")
        namespace = namespaces.get(prefix, prefix)
        if self._root_namespace is None:
            self._root_namespace = namespace
        if namespace != self._root_namespace and (prefix := _PREFIXES.get(namespace, prefix)):
            name = f"{prefix}:{name}"
        return Tag(name, written, attributes, namespaces, parent, slice(token.end(), token.end()))

    def _unescape(self, text: str) -> str:
        return _REFERENCE.sub(self._character, text) if "&" in text else text

    def _character(self, reference: re.Match[str]) -> str:
        name = reference[1]
        if name.startswith("#"):
            return html.unescape(reference[0])
        if name in self._entities and f"{name};" not in html5:
            raise BadPage(
                f"the {self._what} uses its own XML entities, which are never expanded",
                reference[0],
            )
        return html5.get(f"{name};", reference[0])
