"""How one value was found, in terms that are the same for markup and for data."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from thresher.extract import units
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout import adverts
from thresher.extract.layout.class_names import words_in
from thresher.extract.markup import Element
from thresher.extract.once import once
from thresher.source.fields import Field, Finder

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
    """A value, and what found it."""

    name: str
    field: Field
    finder: Finder  # the field, or the fallback that gave the value
    scope: SearchScope
    value: Any  # as it is stored, or UNREADABLE
    text: str  # that it was read from


class Trace:
    """An aspect that the page does not have is ""."""

    def __init__(self, origin: FoundValue) -> None:
        self.name, self.field, self.finder, self.scope, self.value, self.text = origin

    @once
    def label(self) -> str:
        """Its caption or column header."""
        return self.finder.column or ""

    @once
    def box(self) -> str:
        """The name of what it stands in."""
        return ""

    @once
    def aside(self) -> str:
        """The name of a box around it that is about other things."""
        return ""

    @once
    def former_marker(self) -> str:
        """What marks it as an earlier value."""
        return ""

    @once
    def other_values(self) -> tuple[Any, ...]:
        """The other values that its selector finds, where they are shown as plainly."""
        return ()

    @once
    def is_in_an_advert(self) -> bool:
        return isinstance(row := self.scope.row_node, Element) and adverts.is_in_an_advert(row)

    @once
    def sale_marks(self) -> list[str]:
        """The signs of a sale beside it. Some templates have a few whether there is one or not."""
        return []

    @once
    def is_a_sale_price(self) -> bool:
        """Whether it is itself marked as the reduced price."""
        return False

    @once
    def has_another_amount(self) -> bool:
        """Whether an amount that is not marked as a former one stands beside it."""
        return False

    @once
    def nearby_text(self) -> str:
        """The short texts next to it, in which its unit may be."""
        return ""

    @property
    def is_number(self) -> bool:
        return self.field.type in ("integer", "decimal")

    @once
    def currency(self) -> str:
        if not self.is_number:
            return ""
        shown = (units.currency_in(text) for text in (self.text, self.nearby_text, self.label))
        if currency := next(filter(None, shown), ""):
            return currency
        may_be_money = not self.unit and is_named_as_money(f"{self.name} {self.label}")
        return units.currency_in(self._declared(_DECLARED_CURRENCY).upper()) if may_be_money else ""

    @once
    def unit(self) -> str:
        texts = (self.text, self.nearby_text, self.label) if self.is_number else ()
        return next(filter(None, map(units.unit_in, texts)), "")

    @once
    def wording(self) -> str:
        """The words around a figure, as in "# per month", but for its currency."""
        if not (self.field.type == "decimal" or self.currency or self.unit):
            return ""
        text = (
            self.nearby_text if self.text in self.nearby_text else f"{self.text} {self.nearby_text}"
        )
        before, _, after = text.partition(self.text)
        own = re.sub(r"\d(?:[\d\s.,']*\d)?", "#", self.text, count=1)
        words = _WORDING.findall(f"{before} {own} {after}".lower())
        return " ".join(word for word in words if not units.currency_in(word.upper()))[:60]

    @once
    def tax(self) -> str:
        if not self.currency:
            return ""
        shown = units.tax_in(f"{self.text} {self.nearby_text} {self.label}")
        declared = {"true": "incl tax", "false": "excl tax"}.get(self._declared(_DECLARED_TAX), "")
        return shown or units.tax_in(declared)

    @once
    def language(self) -> str:
        document = self.scope.document
        root = document.markup.root.select_one("html") if document.format == "html" else None
        tag = (root and root.attr("lang")) or document.response.header("content-language") or ""
        declared = self._declared(_DECLARED_LANGUAGE) if document.holds_json else ""
        return declared or "".join(words_in(tag)[:1])

    @once
    def row_source(self) -> str:
        """Its row, as markup or JSON."""
        return ""

    def _declared(self, pattern: re.Pattern[str]) -> str:
        """Return the value of a key in its row, or else in its page."""
        found = pattern.search(self.row_source)
        return found[1] if found else _in_the_page(pattern, self.scope.document)

    def reads_same_place(self, other: "Trace") -> bool:
        """Whether two finders read the same place in one row."""
        keys = ("json_", "jsonld", "microdata", "meta", "column", "css", "xpath")
        return all(getattr(self.finder, key) == getattr(other.finder, key) for key in keys)

    def new_occurrences_of(self, earlier: "Trace") -> list[Occurrence]:
        """Return where this row shows the earlier trace's text, beyond what that row did."""
        return []

    def is_displaced(self, earlier: "Trace") -> bool:
        """Whether a later match stands where the earlier trace's did, and the first does not."""
        return False

    def new_item_box(self, earlier: "Trace") -> str:
        """For a list, name a new kind of place that gives items, beside the one that did."""
        return ""

    def has_box(self, box: str) -> bool:
        """Whether anything in the row has this name."""
        return False

    def has_label(self, label: str) -> bool:
        """Whether anything in the row has this caption or header."""
        return False


def is_named_as_money(name: str) -> bool:
    return _MONEY.search(name.lower()) is not None


@lru_cache(maxsize=12)
def _in_the_page(pattern: re.Pattern[str], document: Document) -> str:
    found = pattern.search(document.text) if document.format != "binary" else None
    return found[1] if found else ""
