"""Whether a page still shows a row or a link that its rules no longer find there."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from html import unescape
from typing import Any, NamedTuple

from thresher.extract.document import Document
from thresher.extract.markup import Element, collapse
from thresher.extract.once import once
from thresher.model import jsontext, urls
from thresher.model.table import Row

NodePath = tuple[str, ...]  # the way down to an element, or to a JSON object
_LONGEST_VALUE = 80
_DIGITS = re.compile(r"\d+")


class RowPattern(NamedTuple):
    """A row shows where all that it needs stands, with half of its other values."""

    needed: Sequence[re.Pattern[str]]
    others: Sequence[re.Pattern[str]]

    @classmethod
    def of(
        cls, row: Row, key: Sequence[str], shared: Collection[tuple[str, str]], before: "PageSearch"
    ) -> "RowPattern":
        """Only values that the page spelt out count. `shared` are those of its other rows."""
        patterns = {name: _pattern(value) for name, value in row.items()}
        found = {name: one for name, one in patterns.items() if one and one.search(before.text)}
        own = [name for name in found if name not in key and (name, str(row[name])) not in shared]
        needed = [name for name in key if name in found]
        if not any(_has_letters(row[name]) for name in needed):  # a number may stand anywhere
            needed += [name for name in own if _has_letters(row[name])][:1] or found
        return cls([found[name] for name in needed], [found[name] for name in own])

    def is_in(self, text: str) -> bool:
        if not self.needed or not all(one.search(text) for one in self.needed):
            return False
        return 2 * sum(bool(one.search(text)) for one in self.others) >= len(self.others)


def is_longer_key(key: str, shorter: str) -> bool:
    """Whether one key of text is another with more words."""
    patterns = [_pattern(one) if _has_letters(one) else None for one in jsontext.loads(shorter)]
    return all(one and one.search(key) for one in patterns)


def _has_letters(value: Any) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, _spelt(value)))


def _spelt(text: str) -> str:
    """A URL may be written relative to the page."""
    return text.rstrip("/").rpartition("/")[2] if urls.is_web(text) else collapse(text)


def _pattern(value: Any) -> re.Pattern[str] | None:
    if type(value) in (int, Decimal):
        whole, _, fraction = format(abs(Decimal(value)), "f").partition(".")
        digits = r"[.,\s']?".join(whole)
        decimals = f"[.,]{fraction.rstrip('0')}0*" if fraction.strip("0") else "([.,]0+)?"
        return re.compile(rf"(?<!\d)(?<!\d[.,]){digits}{decimals}(?![.,]?\d)")
    if not isinstance(value, str) or not value.strip():
        return None
    text = _spelt(value)
    end = r"(?![^\W_])" if len(text) <= _LONGEST_VALUE else ""
    return re.compile(r"(?<![^\W_])" + re.escape(text[:_LONGEST_VALUE]) + end)


class PageSearch:
    """One capture, to be searched. It is HTML, XML or JSON."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._root = document.json if document.holds_json else document.markup.root

    @once
    def text(self) -> str:
        return self._text_of(self._root)

    def places_of_row(self, sought: RowPattern) -> Counter[NodePath]:
        """The smallest parts of the page that show it."""
        found: Counter[NodePath] = Counter()
        stack: list[tuple[NodePath, Any]] = [((), self._root)] if sought.is_in(self.text) else []
        while stack:
            place, node = stack.pop()
            inner = [one for one in _children(place, node) if sought.is_in(self._text_of(one[1]))]
            stack += inner
            # A key in the pager and a value in another row meet only in what holds the whole list.
            found[place] += not inner and not _holds_a_list(node)
        return +found

    def places_of_link(self, url: str) -> Counter[NodePath]:
        return self._links.get(urls.without_session(url), Counter())

    def links_to_page(self, url: str) -> bool:
        """In any spelling of its URL."""
        return urls.canonical(url) in {urls.canonical(link) for link in self._links if link}

    @once
    def places(self) -> set[NodePath]:
        return {place for place, _ in self._walk()}

    @once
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
        """With the markup, since a key is often an attribute."""
        if self._document.holds_json:
            return jsontext.dumps(node).replace('\\"', '"')
        return f"{collapse(unescape(node.html))}\n{self._document.markup.text(node)}"


def _children(place: NodePath, node: Any) -> list[tuple[NodePath, Any]]:
    if isinstance(node, dict | list):
        named = node.items() if isinstance(node, dict) else (("", one) for one in node)
        return [((*place, _plain(n)), one) for n, one in named if isinstance(one, dict | list)]
    elements = node.children if hasattr(node, "children") else ()
    return [((*place, _step(one)), one) for one in elements if isinstance(one, Element)]


def _step(element: Element) -> str:
    if element.tag in ("html", "body"):  # their classes name the page
        return element.tag
    classes = sorted((element.attr("class") or "").split())
    return _plain(" ".join([element.tag, *classes, *sorted(element.attrs)]))


def _plain(name: str) -> str:
    return _DIGITS.sub("0", name)


def _holds_a_list(node: Any) -> bool:
    """Whether it has many parts, within which are further ones."""
    level = _children((), node)
    for _ in range(4):
        branches = [(place, one) for place, one in level if _children(place, one)]
        objects = level if isinstance(node, dict | list) else branches
        if max(Counter(place for place, _ in objects).values(), default=0) > 8:
            return True
        level = [inner for place, one in branches for inner in _children(place, one)]
    return False


def is_still_shown(
    find: Callable[[PageSearch], Counter[NodePath]],
    now: PageSearch,
    before: PageSearch,
    *,
    is_filtered: bool,
) -> bool:
    """Whether it stands as it stood, or in markup that the page did not have.

    In a sidebar, or among rows that the source has always left out, it has rightly gone. So it has
    if it only gained a class, where the source's selector `is_filtered` by one.
    """
    places = find(now)
    if not places or not (old := find(before)):
        return False
    if is_filtered and all(any(_adds_to(place, one) for one in old) for place in places):
        return False
    return places >= old or any(place not in before.places for place in places)


def _adds_to(place: NodePath, other: NodePath) -> bool:
    steps = zip(place, other, strict=False)
    return len(place) == len(other) and all({*a.split()} >= {*b.split()} for a, b in steps)
