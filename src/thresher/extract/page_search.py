"""Search a page for a row or a link without its selectors, to tell a removal from a redesign."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from html import unescape
from typing import Any, NamedTuple

from thresher.extract.document import Document
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Element, collapse
from thresher.model import jsontext, urls
from thresher.model.table import Row

NodePath = tuple[str, ...]  # the way down to an element, or to a JSON object
_LONGEST_VALUE = 80
_DIGITS = re.compile(r"\d+")


class RowPattern(NamedTuple):
    """Patterns for a row's values. Text shows it by having all `needed` and half `others`."""

    needed: Sequence[re.Pattern[str]]
    others: Sequence[re.Pattern[str]]

    @classmethod
    def of(
        cls, row: Row, key: Sequence[str], shared: Collection[tuple[str, str]], before: "PageSearch"
    ) -> "RowPattern":
        """Build the pattern from those of the row's values that the earlier page spelt out.

        `shared` are the values that other rows have too, which identify nothing.
        """
        patterns = {name: _value_pattern(value) for name, value in row.items()}
        found = {
            name: pattern
            for name, pattern in patterns.items()
            if pattern and pattern.search(before.text)
        }
        own = [name for name in found if name not in key and (name, str(row[name])) not in shared]
        needed = [name for name in key if name in found]
        if not any(_has_letters(row[name]) for name in needed):  # a number may stand anywhere
            needed += [name for name in own if _has_letters(row[name])][:1] or found
        return cls([found[name] for name in needed], [found[name] for name in own])

    def is_in(self, text: str) -> bool:
        """Return True if the text shows the row."""
        if not self.needed or not all(pattern.search(text) for pattern in self.needed):
            return False
        return 2 * sum(bool(pattern.search(text)) for pattern in self.others) >= len(self.others)


def is_longer_key(key: str, shorter: str) -> bool:
    """Return True if a textual key is the `shorter` one with more words."""
    patterns = [
        _value_pattern(part) if _has_letters(part) else None for part in jsontext.loads(shorter)
    ]
    return all(pattern and pattern.search(key) for pattern in patterns)


def _has_letters(value: Any) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, _as_written(value)))


def _as_written(text: str) -> str:
    """Return what a page must contain to show this text. Of a URL, that is its last segment."""
    return text.rstrip("/").rpartition("/")[2] if urls.is_web(text) else collapse(text)


def _value_pattern(value: Any) -> re.Pattern[str] | None:
    if type(value) in (int, Decimal):
        whole, _, fraction = format(abs(Decimal(value)), "f").partition(".")
        digits = r"[.,\s']?".join(whole)
        decimals = f"[.,]{fraction.rstrip('0')}0*" if fraction.strip("0") else "([.,]0+)?"
        return re.compile(rf"(?<!\d)(?<!\d[.,]){digits}{decimals}(?![.,]?\d)")
    if not isinstance(value, str) or not value.strip():
        return None
    text = _as_written(value)
    end = r"(?![^\W_])" if len(text) <= _LONGEST_VALUE else ""
    return re.compile(r"(?<![^\W_])" + re.escape(text[:_LONGEST_VALUE]) + end)


class PageSearch:
    """One capture of HTML, XML or JSON, indexed for searching."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._root = document.json if document.holds_json else document.markup.root

    @lazy_property
    def text(self) -> str:
        """The whole page, as markup and as visible text."""
        return self._text_of(self._root)

    def places_of_row(self, sought: RowPattern) -> Counter[NodePath]:
        """Count, by path, the smallest parts of the page that show the row."""
        found: Counter[NodePath] = Counter()
        stack: list[tuple[NodePath, Any]] = [((), self._root)] if sought.is_in(self.text) else []
        while stack:
            place, node = stack.pop()
            inner = [
                child for child in _children(place, node) if sought.is_in(self._text_of(child[1]))
            ]
            stack += inner
            # A key in the pager and a value in another row meet only in what holds the whole list.
            found[place] += not inner and not _holds_list(node)
        return +found

    def places_of_link(self, url: str) -> Counter[NodePath]:
        """Count, by path, the parts of the page that hold this URL."""
        return self._links.get(urls.without_session(url), Counter())

    def links_to_page(self, url: str) -> bool:
        """Return True if the page holds this URL in any spelling."""
        return urls.canonical(url) in {urls.canonical(link) for link in self._links if link}

    @lazy_property
    def places(self) -> set[NodePath]:
        """The paths of all the page's elements or JSON containers."""
        return {place for place, _ in self._walk()}

    @lazy_property
    def _links(self) -> dict[str, Counter[NodePath]]:
        found: dict[str, Counter[NodePath]] = {}
        for place, node in self._walk():
            values = node.attrs if isinstance(node, Element) else node
            for value in values.values() if hasattr(values, "values") else values:
                if isinstance(value, str) and value and " " not in value.strip():
                    url = urls.without_fragment(self._document.resolve(value) or "")
                    found.setdefault(urls.without_session(url), Counter())[place] += 1
        return found

    def _walk(self) -> Iterator[tuple[NodePath, Any]]:
        stack: list[tuple[NodePath, Any]] = [((), self._root)]
        while stack:
            place, node = stack.pop()
            if isinstance(node, Element | dict | list):
                yield place, node
            stack += _children(place, node)

    def _text_of(self, node: Any) -> str:
        """Return a node's text together with its markup, since a key is often an attribute."""
        if self._document.holds_json:
            return jsontext.dumps(node).replace('\\"', '"')
        return f"{collapse(unescape(node.html))}\n{self._document.markup.text(node)}"


def _children(place: NodePath, node: Any) -> list[tuple[NodePath, Any]]:
    if isinstance(node, dict | list):
        named = node.items() if isinstance(node, dict) else (("", child) for child in node)
        return [
            ((*place, _without_numbers(n)), child)
            for n, child in named
            if isinstance(child, dict | list)
        ]
    elements = node.children if hasattr(node, "children") else ()
    return [
        ((*place, _path_step(child)), child) for child in elements if isinstance(child, Element)
    ]


def _path_step(element: Element) -> str:
    if element.tag in ("html", "body"):  # their classes name the page
        return element.tag
    classes = sorted((element.attr("class") or "").split())
    return _without_numbers(" ".join([element.tag, *classes, *sorted(element.attrs)]))


def _without_numbers(name: str) -> str:
    return _DIGITS.sub("0", name)


def _holds_list(node: Any) -> bool:
    """Return True if the node has many alike parts that have parts of their own."""
    level = _children((), node)
    for _ in range(4):
        branches = [(place, child) for place, child in level if _children(place, child)]
        objects = level if isinstance(node, dict | list) else branches
        if max(Counter(place for place, _ in objects).values(), default=0) > 8:
            return True
        level = [inner for place, child in branches for inner in _children(place, child)]
    return False


def is_still_shown(
    find: Callable[[PageSearch], Counter[NodePath]],
    now: PageSearch,
    before: PageSearch,
    *,
    is_filtered: bool,
) -> bool:
    """Return True if what `find` seeks stands where it stood, or in markup that is new to the page.

    In a sidebar, or among rows that the source has always left out, it has rightly gone. So it has
    if it only gained a class, where the source's selector `is_filtered` by one.
    """
    places = find(now)
    if not places or not (old := find(before)):
        return False
    if is_filtered and all(
        any(_only_adds_classes(place, earlier) for earlier in old) for place in places
    ):
        return False
    return places >= old or any(place not in before.places for place in places)


def _only_adds_classes(place: NodePath, other: NodePath) -> bool:
    steps = zip(place, other, strict=False)
    return len(place) == len(other) and all({*a.split()} >= {*b.split()} for a, b in steps)
