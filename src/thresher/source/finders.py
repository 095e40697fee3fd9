"""How a source finds a value."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import model_validator

from thresher.source.replacements import Replacements
from thresher.source.selectors import CssQuery, JsonQuery, Regex, XPathQuery, split_css
from thresher.source.values import Section, Text, shorthand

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
    """A way to find values. Its steps chain: one place, then json, regex, replace and map."""

    PLACES: ClassVar[tuple[str, ...]] = (
        "css",
        "xpath",
        "jsonld",
        "microdata",
        "meta",
        "response",
        "entry",
        "input",
        "var",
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
    """A JMESPath into the page's JSON or a script. In a JSON reply, css searches what it finds."""
    jsonld: str | None = None
    """A type and a path in the page's JSON-LD, such as Product.offers.price."""
    microdata: str | None = None
    """A type and a path in the page's microdata, such as Product.offers.price."""
    column: Text | None = None
    """In a table's row or a JSON list, the cell under this header. `css` looks inside it."""
    entry: EntryKey | None = None
    """What the feed or sitemap that named this page says of it."""
    input: str | None = None
    """A value of the input that led to this page, such as area.postcode."""
    var: str | None = None
    """One of the `vars` of the links that led to this page."""
    meta: str | None = None
    """The name or property of a meta tag, such as og:title."""
    response: Regex | None = None
    """The JSON that the page got in a browser, from each URL that this pattern is found in."""
    file: Text | None = None
    """In a zip, the files to search: a name, or a pattern such as *.json."""
    value: Any = None
    """A constant."""
    first: "tuple[Annotated[FieldFinder, shorthand('css', FieldFinder)], ...] | None" = None
    """Fallbacks: the first that finds something wins."""
    regex: Regex | None = None
    """Keep the first group of this regular expression, or its whole match."""
    replace: Replacements | None = None
    """Regular expressions, each with the text to put in place of its matches, in order."""
    map: dict[str, Any] | None = None
    """Replace these values. Others stay as they are."""
    from_: Literal["page", "parent"] | None = pydantic.Field(None, alias="from")
    """Inside `each`, search the whole page, or the parent record's row, rather than the row."""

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
        places = self.places
        if self.response and self.json_ and (self.css or self.xpath):  # HTML within that JSON
            places.remove("response")
        if len(places) > 1:
            both = " and ".join(f"`{place}`" for place in places)
            raise ValueError(f"{both} cannot be combined. Keep one, or list them under `first`.")
        if self.attr and places not in ([], ["css"], ["xpath"]):
            raise ValueError(f"`attr` goes with `css` or `xpath`, not with `{places[0]}`.")
        if self.column and places not in ([], ["css"], ["xpath"]):
            raise ValueError(f"`column` and `{places[0]}` cannot be combined. Keep one.")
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


# `first` names a later class, which a subclass in another module could not resolve.
Finder.model_rebuild()
FieldFinder.model_rebuild()


class Each(Finder):
    """The rows of a page."""

    PLACES = (*Finder.PLACES, "table")
    IF_EMPTY = "say where the rows are, with `css`, `xpath` or `json`."
    table: Text | None = None
    """A CSS selector for a table, a workbook's sheet, or the path to a JSON list of lists.

    In a CSV file it may be anything, and in a PDF too, unless it is a range such as "pages 2-9".
    """


class Sign(Finder):
    """Something that a page shows."""

    IF_EMPTY = "give a selector, or {text: …}."

    text: Text | None = None
    """Words in the page, or in what the selector finds, in any case."""
