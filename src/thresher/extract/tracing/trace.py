"""Describe how one value was found, in terms that are the same for markup and for data."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from thresher.extract import units
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout import adverts
from thresher.extract.layout.class_names import words_in
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Element
from thresher.source.fields import Field
from thresher.source.finders import Finder

UNREADABLE: Any = object()

_WORDING = re.compile(r"[^\W\d_]+|[#%]|/ ?\d+")
_MONEY = re.compile(r"pri[cz]e|preis|prix|precio|cost|amount|total|salary|pay|fee|rent|value")
_DECLARED_CURRENCY = re.compile(
    r"""currency(?:_?code)?\\?["']?\s*(?::|=|content=)\s*\\?["']([a-z]{3})\b""", re.IGNORECASE
)
_DECLARED_TAX = re.compile(
    r"""(?:(?:tax|taxes|vat)[_ ]?incl\w*|incl\w*[_ ]?(?:tax|vat))["']?\s*:\s*"?(true|false)""",
    re.IGNORECASE,
)
_DECLARED_LANGUAGE = re.compile(r'"(?:lang|language|locale)"\s*:\s*"([a-z]{2})(?:[-_]\w+)?"')


class Occurrence(NamedTuple):
    """A place in a row, other than the field's own, that shows some text."""

    is_former: bool  # it is marked as an earlier or a usual value
    text_before: str | None  # what stood there in the earlier row, if that had the same layout


class FoundValue(NamedTuple):
    """A value, with the field and the finder that found it."""

    name: str
    field: Field
    finder: Finder  # the field, or the fallback that gave the value
    scope: SearchScope
    value: Any  # as it is stored, or UNREADABLE
    text: str  # that it was read from


class Trace:
    """What surrounds one value in its page. An aspect that the page does not have is empty."""

    box: str = ""
    """The class name of the element that the value stands in."""
    aside: str = ""
    """The name of a box around the value that is about other things."""
    former_marker: str = ""
    """The word, name or style that marks the value as an earlier one."""
    other_values: tuple[Any, ...] = ()
    """The other values that the selector finds, where they are shown as plainly."""
    sale_marks: Sequence[str] = ()
    """The signs of a sale beside the value. Some templates have a few even with no sale."""
    is_a_sale_price: bool = False
    """True if the value is itself marked as the reduced price."""
    has_another_amount: bool = False
    """True if an amount that is not marked as a former one stands beside the value."""
    nearby_text: str = ""
    """The short texts next to the value, in which its unit may be."""
    row_source: str = ""
    """The value's row, as markup or JSON."""

    def __init__(self, found: FoundValue) -> None:
        self.name, self.field, self.finder, self.scope, self.value, self.text = found

    @lazy_property
    def label(self) -> str:
        """The value's caption or column header."""
        return self.finder.column or ""

    @lazy_property
    def is_in_an_advert(self) -> bool:
        """True if the value's row is marked as an advert."""
        return isinstance(row := self.scope.row_node, Element) and adverts.is_in_an_advert(row)

    @property
    def is_number(self) -> bool:
        """True if the field is an integer or a decimal."""
        return self.field.type in ("integer", "decimal")

    @lazy_property
    def currency(self) -> str:
        """The currency shown with the number, or else the one that its row or page declares."""
        if not self.is_number:
            return ""
        shown = (units.currency_in(text) for text in (self.text, self.nearby_text, self.label))
        if currency := next(filter(None, shown), ""):
            return currency
        may_be_money = not self.unit and is_named_as_money(f"{self.name} {self.label}")
        return units.currency_in(self._declared(_DECLARED_CURRENCY).upper()) if may_be_money else ""

    @lazy_property
    def unit(self) -> str:
        """The unit of measure or of time shown with the number."""
        texts = (self.text, self.nearby_text, self.label) if self.is_number else ()
        return next(filter(None, map(units.unit_in, texts)), "")

    @lazy_property
    def wording(self) -> str:
        """The words around a figure, as in "# per month", but for its currency."""
        if not (self.field.type == "decimal" or self.currency or self.unit):
            return ""
        nearby = self.nearby_text
        text = nearby if self.text in nearby else f"{self.text} {nearby}"
        before, _, after = text.partition(self.text)
        own = re.sub(r"\d(?:[\d\s.,']*\d)?", "#", self.text, count=1)
        words = _WORDING.findall(f"{before} {own} {after}".lower())
        return " ".join(word for word in words if not units.currency_in(word.upper()))[:60]

    @lazy_property
    def tax(self) -> str:
        """Either "with tax" or "without tax", if the page says so of the price."""
        if not self.currency:
            return ""
        shown = units.tax_in(f"{self.text} {self.nearby_text} {self.label}")
        declared = {"true": "incl tax", "false": "excl tax"}.get(self._declared(_DECLARED_TAX), "")
        return shown or units.tax_in(declared)

    @lazy_property
    def language(self) -> str:
        """The language that the page declares, without its region."""
        document = self.scope.document
        root = document.markup.root.select_one("html") if document.format == "html" else None
        tag = (root and root.attr("lang")) or document.response.header("content-language") or ""
        declared = self._declared(_DECLARED_LANGUAGE) if document.holds_json else ""
        return declared or "".join(words_in(tag)[:1])

    def _declared(self, pattern: re.Pattern[str]) -> str:
        """Return the value of a key in its row, or else in its page."""
        found = pattern.search(self.row_source)
        return found[1] if found else _search_page(pattern, self.scope.document)

    def reads_same_place(self, other: "Trace") -> bool:
        """Return True if two finders read the same place in one row."""
        keys = ("json_", "jsonld", "microdata", "meta", "column", "css", "xpath")
        return all(getattr(self.finder, key) == getattr(other.finder, key) for key in keys)

    def new_occurrences_of(self, earlier: "Trace") -> list[Occurrence]:
        """Return where this row shows the earlier trace's text, beyond what that row did."""
        return []

    def is_displaced(self, earlier: "Trace") -> bool:
        """Return True if the earlier trace's place now holds a later match, and not the first."""
        return False

    def new_item_box(self, earlier: "Trace") -> str:
        """Return the name of a new aside that gives items to a list, beside its old places."""
        return ""

    def has_box(self, box: str) -> bool:
        """Return True if anything in the row has this class name."""
        return False

    def has_label(self, label: str) -> bool:
        """Return True if anything in the row has this caption or header."""
        return False


def is_named_as_money(name: str) -> bool:
    """Return True if a field's name or label suggests an amount of money."""
    return _MONEY.search(name.lower()) is not None


@lru_cache(maxsize=12)
def _search_page(pattern: re.Pattern[str], document: Document) -> str:
    found = pattern.search(document.text) if document.format != "binary" else None
    return found[1] if found else ""
