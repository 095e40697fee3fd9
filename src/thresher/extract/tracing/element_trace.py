"""Trace a value that was read from an HTML or XML element."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

from thresher.extract.jsondata import as_text
from thresher.extract.layout import adverts, class_names, price_labels
from thresher.extract.layout.captions import as_label, caption_of
from thresher.extract.layout.class_names import is_meaningful
from thresher.extract.layout.tree import ancestors_within, children, classes, is_within, parent
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Element, Node, collapse
from thresher.extract.tracing.trace import UNREADABLE, FoundValue, Occurrence, Trace

_MAX_INNER = 30
_CELL_TAGS = ("td", "th", "dd", "li")
_NOTES = ("small", "sup", "sub", "abbr")
_FIGURE = re.compile(r"\d[.,]\d|[$£€¥₹] ?\d|\d ?[$£€¥₹]|^\d+$")
_NEAR = 3  # levels up
_SHORT_TEXT, _LONG_TEXT = 40, 100


class ElementTrace(Trace):
    """The trace of a value in markup.

    `matches` has each element that the selector finds, with the value that it would give.
    """

    def __init__(self, found: FoundValue, matches: dict[Element, Any], attr: str | None) -> None:
        super().__init__(found)
        document, self._row = self.scope.tree
        self._markup, self._attr = document.markup, attr
        self._values = matches
        self._matches = [match for match, value in matches.items() if value not in (None, [])]
        has_value = self.value not in (None, [])
        own = (match for match in self._matches if matches[match] == self.value)
        self._element = next(own, next(iter(self._matches), None)) if has_value else None

    @lazy_property
    def label(self) -> str:
        if self.finder.column or not self._element:
            return self.finder.column or ""
        own, colon, _ = self.text.partition(": ")
        is_own = colon and len(own) <= _SHORT_TEXT and own not in as_text(self.value or "")
        lead = as_label(self._preceding_words) if self.field.type in ("date", "datetime") else None
        return caption_of(self._element, self._row) or (own if is_own else lead) or ""

    @lazy_property
    def box(self) -> str:
        around = ancestors_within(self._element, self._row) if self._element else []
        names = (next(filter(is_meaningful, classes(box)), "") for box in around[:_NEAR])
        return next((f".{name}" for name in names if name), "")

    @lazy_property
    def aside(self) -> str:
        return adverts.enclosing_aside(self._element, self._row) if self._element else ""

    @lazy_property
    def former_marker(self) -> str:
        if not self._element:
            return ""
        inner = [] if self._attr else self._element.select("*")[:_MAX_INNER]
        read = [part for part in inner if self._is_plain(part) and self._is_in_value(part)]
        marks = (self._marker(part, price_labels.says_old) for part in (self._element, *read))
        before = re.match(r"\D*", self.text.lower()) if self.is_number else None
        words = [self.label.lower(), *([before[0], self._preceding_words] if before else ())]
        said = filter(price_labels.says_old, words)
        return next(filter(None, marks), "") or next(said, "").strip(": ")

    @lazy_property
    def other_values(self) -> tuple[Any, ...]:
        if self._element is None or self.field.many:
            return ()
        own, rank = self._element, self._markup.rank(self._element)
        values = [
            self._values[match]
            for match in self._matches
            if self._markup.rank(match) == rank
            if match == own
            or not (price_labels.is_old_price(match) and price_labels.replaces_price(own, match))
        ]
        others = (value for value in values if value not in (self.value, values[0], UNREADABLE))
        return tuple({repr(value): value for value in others}.values())

    @lazy_property
    def sale_marks(self) -> Sequence[str]:
        if self._element is None or not self.is_number:
            return []
        near = self._neighbourhood(levels=2)
        parts = [near, *near.select("*")[:_MAX_INNER]] if isinstance(near, Element) else []
        texts = [
            *map(class_names.meaningful_words, parts),
            *(text.lower() for text in islice(near.strings, 40)),
        ]
        struck = [part for part in parts if self._markup.appearance(part, self._row) == "struck"]
        marks = [word for text in texts for word in price_labels.sale_words(text)]
        return sorted(marks + ["struck"] * sum(bool(part.text.strip()) for part in struck))

    @lazy_property
    def is_a_sale_price(self) -> bool:
        if self._element is None:
            return False
        marks = self._marker(self._element, price_labels.says_sale)
        words = f"{marks} {self._preceding_words} {self.label.lower()} {self.text.lower()}"
        is_marked = self._element.closest("ins") is not None or price_labels.says_sale(words)
        return is_marked and not price_labels.says_saving(words)

    @lazy_property
    def has_another_amount(self) -> bool:
        own, near = self._element, self._neighbourhood().select("*")[:_MAX_INNER]
        others = (part for part in near if self._is_plain(part) and self.text not in part.text)
        return own is not None and any(price_labels.replaces_price(part, own) for part in others)

    @lazy_property
    def _preceding_words(self) -> str:
        return price_labels.preceding_words(self._outermost) if self._outermost else ""

    @lazy_property
    def _outermost(self) -> Element | None:
        """The value's element, or a wrapper of it that holds nothing else."""
        own = self._element if self._element != self._row else None
        while own and (outer := parent(own)) and outer != self._row and outer.tag not in _CELL_TAGS:
            if _squeezed(outer.text) != _squeezed(own.text):
                break
            own = outer
        return own

    @lazy_property
    def nearby_text(self) -> str:
        """The value's text, with the few words on either side that are no other value's."""
        own = self._outermost
        if own is None or not self.is_number or own.tag in _CELL_TAGS:
            return ""
        is_loose = parent(own) == self._row or len(children(parent(own) or own)) > _NEAR
        before = _words_beside(self._without_former(own.previous_siblings), is_loose)[::-1]
        after = _words_beside(self._without_former(own.next_siblings), is_loose)
        return collapse(" ".join([*before, self.text, *after])) if before or after else ""

    def _without_former(self, siblings: Iterable[Node]) -> Iterator[Node]:
        """Yield the siblings but for a former price, which may part a price from its words."""
        for node in siblings:
            is_former = isinstance(node, Element) and self._marker(node, price_labels.says_old)
            if not is_former and (isinstance(node, Element) or node.text.strip()):
                yield node

    @lazy_property
    def row_source(self) -> str:
        return self._row.html if isinstance(self._row, Element) else ""

    def reads_same_place(self, other: Trace) -> bool:
        return isinstance(other, ElementTrace) and self._element == other._element

    def new_occurrences_of(self, earlier: Trace) -> list[Occurrence]:
        if not isinstance(earlier, ElementTrace) or not earlier.text:
            return []
        is_in_place = self._element and self._path == earlier._path
        here = self._neighbourhood() if is_in_place else self._row
        there = earlier._neighbourhood() if is_in_place else earlier._row
        found = list(self._elements_showing(earlier.text, here))
        before = earlier._elements_showing(earlier.text, there)
        if not found or len(found) <= len(list(before)):
            return []
        # A list of versions or dates grows at the top, and its old first item comes second.
        listed = earlier._matches[1:] and self._path_of(earlier._matches[1]) == self._path
        return [
            Occurrence(self._is_former(holder), earlier._text_at(self._route_to(holder)))
            for holder in found
            if not (listed and holder in self._matches)
        ]

    def is_displaced(self, earlier: Trace) -> bool:
        if not isinstance(earlier, ElementTrace) or not (self._element and earlier._element):
            return False
        later = [match for match in self._matches[1:] if not self._is_former(match)]
        was_alone = not earlier._matches[1:] and self.value != earlier.value
        is_new = self._path != earlier._path or was_alone
        return is_new and any(
            self._path_of(match) == earlier._path and self._values[match] != self.value
            for match in later
        )

    def new_item_box(self, earlier: Trace) -> str:
        if not isinstance(earlier, ElementTrace):
            return ""
        before = {self._path_of(match)[1:] for match in earlier._matches}
        now = {self._path_of(match)[1:]: match for match in self._matches}
        new = [match for path, match in now.items() if path not in before]
        boxes = (adverts.enclosing_aside(match, self._row) for match in new if before <= now.keys())
        return next(filter(None, boxes), "")

    def has_box(self, box: str) -> bool:
        return any(box[1:] in classes(part) for part in self._row.select("[class]"))

    def has_label(self, label: str) -> bool:
        table = self._row.closest("table") if isinstance(self._row, Element) else None
        captions = [*self._row.select("dt, th, label"), *(table.select("th") if table else ())]
        return any(collapse(caption.text).rstrip(": ") == label for caption in captions)

    def _text_of(self, element: Element) -> str:
        written = element.attr(self._attr or "content") if self._attr or not len(element) else None
        return collapse(written) if written is not None else self._markup.text(element)

    def _is_plain(self, element: Element) -> bool:
        return self._markup.appearance(element, self._row) == "plain"

    def _is_in_value(self, part: Element) -> bool:
        """Return True if this part went into the value, which a `regex` may have cut."""
        shown, value = self._markup.text(part), as_text(self.value or "")
        if self.is_number:
            return _digits(shown) == _digits(value)
        return bool(shown) and shown in value

    def _marker(self, element: Element, says: Callable[[str], bool]) -> str:
        """Return what marks the element, or a wrapper with little else in it, as such a value."""
        if self._markup.appearance(element, self._row) == "struck":
            return "struck through"
        most = len(element.text.strip()) + 25
        around = ancestors_within(element, self._row)[:2] if element != self._row else []
        wrappers = takewhile(lambda outer: len(outer.text.strip()) <= most, around)
        return next(filter(says, map(class_names.meaningful_words, [element, *wrappers])), "")

    def _is_former(self, element: Element) -> bool:
        words = f"{caption_of(element, self._row).lower()} {price_labels.preceding_words(element)}"
        words += f" {element.text[:_SHORT_TEXT].lower()}" if self.is_number else ""
        says_usual = price_labels.says_usual
        return bool(self._marker(element, says_usual)) or says_usual(words)

    @lazy_property
    def _path(self) -> tuple[str, ...]:
        return self._path_of(self._element) if self._element else ()

    def _path_of(self, element: Element) -> tuple[str, ...]:
        """Return the tags and names from the element up to its row, but for the row's own."""
        row = self._row if is_within(element, self._row) else element.closest("html") or element
        line = [element, *ancestors_within(element, row)] if element != self._row else []
        return tuple(" ".join([node.tag, *filter(is_meaningful, classes(node))]) for node in line)

    def _neighbourhood(self, levels: int = _NEAR) -> Node:
        if self._element is None or self._element == self._row:
            return self._row
        around = ancestors_within(self._element, self._row)
        is_inside = isinstance(self._row, Element) and len(around) < levels
        return self._row if is_inside else [self._element, *around[:levels]][-1]

    def _elements_showing(self, text: str, within: Node) -> Iterator[Element]:
        """Yield the elements, but for its own, whose text, or a piece of it, is just this."""
        if self._attr:
            yield from (match for match in self._matches[1:] if self._text_of(match) == text)
            return
        wanted, waiting = _squeezed(text), [within]
        # A figure may have a few words with it, as in "or £20.00 now".
        has_words = self.is_number and sum(map(str.isdigit, wanted)) > 2
        alone = re.compile(rf"\D{{0,15}}{re.escape(wanted)}\D{{0,15}}" if has_words else "(?!)")

        def shows(written: str) -> bool:
            return _squeezed(written) == wanted or alone.fullmatch(_squeezed(written)) is not None

        while waiting:
            node = waiting.pop()
            inner = [part for part in children(node) if wanted in _squeezed(part.text)]
            waiting += (part for part in inner if part.tag not in ("script", "style", "head"))
            pieces = [node, *(piece for piece in node.children if not isinstance(piece, Element))]
            if inner or not isinstance(node, Element) or not any(shows(p.text) for p in pieces):
                continue
            # A passage that is added to keeps its earlier paragraph.
            may_hold_it = shows(self.text) or len(text) > _LONG_TEXT
            is_own = may_hold_it and self._element in (node, *node.ancestors)
            is_elsewhere = not self.aside and adverts.enclosing_aside(node, self._row)
            if not (is_own or is_elsewhere):
                yield node

    def _route_to(self, holder: Element) -> tuple[int, list[tuple[int, int]]] | None:
        """Return the route from the value: levels up, then each child's index and count."""
        up = [self._element, *self._element.ancestors] if self._element else []
        down = []
        while holder not in up and (outer := parent(holder)) is not None:
            down.append((children(outer).index(holder), len(children(outer))))
            holder = outer
        return (up.index(holder), down[::-1]) if holder in up[1:] and down else None

    def _text_at(self, route: tuple[int, list[tuple[int, int]]] | None) -> str | None:
        up = [self._element, *self._element.ancestors] if self._element else []
        if route is None or route[0] >= len(up):
            return None
        node: Node = up[route[0]]
        for position, count in route[1]:
            if len(inner := children(node)) != count:
                return None
            node = inner[position]
        return self._markup.text(node)


def _words_beside(siblings: Iterable[Node], is_loose: bool) -> list[str]:
    """Return the nearest short texts. Among other fields, only bare text and notes count."""
    texts = []
    for node in islice(siblings, _NEAR):
        text = collapse(node.text[:200])
        is_a_value = isinstance(node, Element) and node.tag not in _NOTES
        if len(text) > _SHORT_TEXT or _FIGURE.search(text) or (is_a_value and is_loose):
            break
        texts += [text] if text else []
    return texts


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text)).strip("0")
