"""How a source finds a value, and what a field asks of it."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import model_validator

from thresher.model.table import FieldType
from thresher.source.selectors import CssQuery, JsonQuery, Regex, XPathQuery, split_css
from thresher.source.values import Section, Text, Texts, shorthand

EntryKey = Literal[
    "url",
    "link",
    "id",
    "title",
    "summary",
    "content",
    "author",
    "categories",
    "published",
    "updated",
    "enclosure",
    "feed",
    "lastmod",
    "changefreq",
    "priority",
]


class Finder(Section):
    """A way to find values. Its steps chain: one place, then json, regex and map."""

    PLACES: ClassVar[tuple[str, ...]] = (
        "css",
        "xpath",
        "jsonld",
        "microdata",
        "meta",
        "response",
        "entry",
        "input",
        "value",
        "first",
    )
    IF_EMPTY: ClassVar[str | None] = None  # the error for one that has no way to find anything
    css: CssQuery | None = None
    """A CSS selector, which may end in ::text or ::attr(name)."""
    xpath: XPathQuery | None = None
    """An XPath 1.0 expression."""
    attr: str | None = None
    """Read this attribute rather than the text."""
    json_: JsonQuery | None = pydantic.Field(None, alias="json")
    """A JMESPath into the page's JSON, or into JSON that css or xpath found."""
    jsonld: str | None = None
    """A type and a path in the page's JSON-LD, such as Product.offers.price."""
    microdata: str | None = None
    """A type and a path in the page's microdata, such as Product.offers.price."""
    column: Text | None = None
    """In a row of a table, the cell under this header. `css` and `attr` look inside it."""
    entry: EntryKey | None = None
    """What the feed or sitemap that named this page says of it."""
    input: str | None = None
    """A value of the input that led to this page, such as area.postcode."""
    meta: str | None = None
    """The name or property of a meta tag, such as og:title."""
    response: Regex | None = None
    """The JSON that the page got in a browser, from each URL that this pattern is found in."""
    value: Any = None
    """A constant."""
    first: "tuple[Annotated[FieldFinder, shorthand('css', FieldFinder)], ...] | None" = None
    """Fallbacks: the first that finds something wins."""
    regex: Regex | None = None
    """Keep the first group of this regular expression, or its whole match."""
    map: dict[str, Any] | None = None
    """Replace these values. Others stay as they are."""
    from_: Literal["page"] | None = pydantic.Field(None, alias="from")
    """Inside `each`, search the whole page rather than the row."""

    @property
    def places(self) -> list[str]:
        """The keys that are set among those that say where to look."""
        return [place for place in self.PLACES if getattr(self, place) is not None]

    @property
    def finds(self) -> bool:
        """Whether it has any way to find a value."""
        return bool(self.places or self.column or self.attr or self.json_ or self.regex)

    def with_fallbacks(self) -> Iterator["Finder"]:
        """Yield this finder and, at any depth, those under its `first`."""
        yield self
        for fallback in self.first or ():
            yield from fallback.with_fallbacks()

    @model_validator(mode="after")
    def _looks_in_one_place(self) -> Self:
        if len(self.places) > 1:
            both = " and ".join(f"`{place}`" for place in self.places)
            raise ValueError(f"{both} cannot be combined. Keep one, or list them under `first`.")
        if self.attr and self.places not in ([], ["css"], ["xpath"]):
            raise ValueError(f"`attr` goes with `css` or `xpath`, not with `{self.places[0]}`.")
        if self.column and self.places not in ([], ["css"], ["xpath"]):
            raise ValueError(f"`column` and `{self.places[0]}` cannot be combined. Keep one.")
        if self.attr and self.css and split_css(self.css).attr:
            raise ValueError("`attr` and ::attr() say the same thing. Keep one.")
        if self.first is not None and not (self.first and all(item.finds for item in self.first)):
            raise ValueError("each entry of `first` needs a way to find its value, such as `css`.")
        if self.IF_EMPTY and not (self.finds or getattr(self, "text", None)):
            raise ValueError(self.IF_EMPTY)
        return self


class FieldFinder(Finder):
    """A way to find a field's value, which may also be about the page as a whole."""

    PLACES = (*Finder.PLACES, "page")

    page: Literal["url", "title", "text", "markdown", "metadata"] | None = None
    """Something about the page itself. `text` and `markdown` are its main content."""


class Field(FieldFinder):
    """One column: where its value is, its type and its rules."""

    type: FieldType = "text"
    required: bool = True
    """Whether a row without this value is a dead letter."""
    default: Any = None
    """The value where none is found."""
    many: bool = False
    """Keep every match, as a list."""
    min: Text | None = None
    """The least number or earliest date allowed; for text, the least length."""
    max: Text | None = None
    """The greatest number or latest date allowed; for text, the greatest length."""
    pattern: Regex | None = None
    """A regular expression that the whole value must match."""
    one_of: Texts | None = None
    """The only values allowed."""
    format: str | None = None
    """How a date is written: a strptime format, unix, unix_ms or excel."""
    nulls: Texts = ()
    """Texts that mean there is no value, such as N/A."""
    track: bool = True
    """With false, a new value never counts as a change."""

    near_duplicate_of: str | None = None
    """Another field. This one holds the key of an earlier record with nearly that text."""

    @model_validator(mode="before")
    @classmethod
    def _implied_rules(cls, given: Any) -> Any:
        keys = given if isinstance(given, dict) else {}
        if keys.get("near_duplicate_of"):
            return {"required": False, "track": False} | keys
        if keys.get("page") == "metadata" and keys.keys().isdisjoint({"json", "regex"}):
            return {"type": "json"} | keys
        return given

    def bound(self, text: str) -> Decimal | date:
        """Parse `min` or `max` as a number, or as a date for a field of dates."""
        if self.type not in ("date", "datetime"):
            number = Decimal(text)
            if not number.is_finite():
                raise InvalidOperation
            return number
        return (date if self.type == "date" else datetime).fromisoformat(text)

    @model_validator(mode="after")
    def _rules_fit_the_type(self) -> Self:
        if self.format and self.type not in ("date", "datetime"):
            raise ValueError("`format` is for dates. Set `type: date` or `type: datetime`.")
        texts = [text for text in (self.min, self.max) if text is not None]
        if texts and self.type in ("boolean", "json"):
            raise ValueError(f"a {self.type} has no `min` or `max`. Remove it.")
        if self.near_duplicate_of and (self.finds or self.many or self.type != "text"):
            raise ValueError("`near_duplicate_of` makes its own value. Remove the other keys.")
        try:
            bounds: list[Any] = [self.bound(text) for text in texts]
            crossed = len(bounds) == 2 and bounds[0] > bounds[1]
        except (InvalidOperation, ValueError, TypeError):
            example = "a date such as 2026-01-31" if "date" in self.type else "a number"
            raise ValueError(f"`min` and `max` of a {self.type} field take {example}.") from None
        if crossed:
            raise ValueError("`min` is above `max`, so nothing could pass. Swap them.")
        return self


class Follow(Finder):
    """Links to fetch."""

    IF_EMPTY = "say where the links are, with `css`, `xpath` or `json`."

    page: str | None = None
    """The kind of page that these links lead to. Default: the first kind whose `match` fits."""


class Join(Finder):
    """The link to a page that has the rest of a record. Default: the row's own link."""

    page: str
    """The kind of that page, whose `fields` complete the record."""
    required: bool = True
    """With false, a row with no link, or whose page is gone, is a record without those fields."""


class Each(Finder):
    """The rows of a page."""

    PLACES = (*Finder.PLACES, "table")
    IF_EMPTY = "say where the rows are, with `css`, `xpath` or `json`."
    table: Text | None = None
    """A CSS selector for a table; in a workbook, a sheet's name; in a CSV file, anything."""


class Sign(Finder):
    """Something that a page shows."""

    IF_EMPTY = "give a selector, or {text: …}."

    text: Text | None = None
    """Words in the page, or in what the selector finds, in any case."""
