"""The parts of a source that say how more pages are found: sitemaps, feeds and pagination."""

from typing import Annotated, Any, Self

import pydantic
from pydantic import Discriminator, Tag, WithJsonSchema, model_validator

from thresher.source.finders import FieldFinder, Finder
from thresher.source.selectors import JsonQuery, Regex
from thresher.source.values import HeaderName, Section, Text, one_or_many, shorthand


class Index(Section):
    """A sitemap or a feed."""

    url: str
    page: str | None = None
    """The kind of its entries. Default: the first kind whose `match` fits."""


_Index = Annotated[Index, shorthand("url", Index)]
Indexes = Annotated[tuple[_Index, ...], one_or_many(_Index)]
_Patterns = Annotated[tuple[Regex, ...], one_or_many(Regex)]


class Entries(Section):
    """Which entries of the feeds to follow, by their title, summary and categories, in any case."""

    include: _Patterns = ()
    """Regular expressions, of which an entry must hold one."""
    exclude: _Patterns = ()
    """Regular expressions, of which an entry must hold none."""


class Total(FieldFinder):
    """Where a page says how many rows its list has. It is read as an integer field is."""

    header: HeaderName | None = None
    """The header that has the total, such as X-WP-Total."""
    required: bool = True
    """With false, a page may have rows though the finder finds no total."""

    @model_validator(mode="after")
    def _finds_something(self) -> Self:
        if self.header and self.model_fields_set != {"header"}:
            raise ValueError("`header` stands alone. Remove it, or the other keys.")
        if not (self.header or self.finds):
            raise ValueError("say where it is, with `css`, `xpath`, `json` or `header`.")
        return self


_Total = Annotated[JsonQuery, Tag("path")] | Annotated[Total, Tag("finder")]


def _total_form(given: Any) -> str:
    return "finder" if isinstance(given, dict | Total) else "path"


class Paginate(Section):
    """How to ask for the next page: by a number, a cursor, or a URL in the reply."""

    param: str | None = None
    """The parameter to set, in the query, the form or the JSON body."""
    start: Annotated[Any, WithJsonSchema({"type": ["integer", "string"]})] = None
    """The parameter's value in the first request."""
    step: Annotated[Any, WithJsonSchema({"anyOf": [{"type": "integer"}, {"const": "rows"}]})] = 1
    """What to add to a number for each page: a number, or rows for as many as came."""
    json_: JsonQuery | None = pydantic.Field(None, alias="json")
    """Where the reply has the next cursor; without `param`, the next URL."""
    header: HeaderName | None = None
    """The header that has the next cursor or URL. `link` is read as RFC 8288 has it."""
    next: Annotated[Finder, shorthand("css", Finder)] | None = None
    """The link to the next page, such as a[rel=next]."""
    while_: JsonQuery | None = pydantic.Field(None, alias="while")
    """Where the reply says whether there is more."""
    total: Annotated[_Total, Discriminator(_total_form)] | None = None
    """How many rows there are: a JSON path, a finder, or {header: NAME}. Fewer is a gap."""

    @property
    def counts(self) -> bool:
        """Whether pages are numbered, rather than named by a cursor or URL in the response."""
        return not (self.json_ or self.header or self.next)

    @property
    def reads_headers(self) -> bool:
        """Whether the next page or the total is read from a header."""
        return bool(self.header or (isinstance(self.total, Total) and self.total.header))

    @property
    def finders(self) -> list[Finder]:
        """Those of `next` and `total` that are finders."""
        return [rule for rule in (self.next, self.total) if isinstance(rule, Finder)]

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.json_ and self.header:
            raise ValueError("the next page is named in `json` or in a `header`. Keep one.")
        if self.next and (self.json_ or self.header or self.param):
            raise ValueError("`next` finds the whole URL. Remove `param`, `json` and `header`.")
        if self.next and not self.next.finds:
            raise ValueError("say where the `next` link is, with `css` or `xpath`.")
        if not self.param and (self.counts or self.start is not None):
            raise ValueError(
                "name the parameter to set, such as {param: page}, or else the `next` link."
            )
        if self.step != "rows" and (type(self.step) is not int or self.step < 1):
            raise ValueError("`step` is a whole number above zero, or rows.")
        if type(self.start) not in ((int, type(None)) if self.counts else (int, str, type(None))):
            raise ValueError("`start` is a whole number, or with `json` or `header` a cursor.")
        return self


class Watermark(Section):
    """Lets `{watermark}` in `start` ask only for what is new since the last complete run."""

    field: str
    """The field whose greatest value is the watermark."""
    start: Text
    """The watermark until a run has published."""
    format: str | None = None
    """How the site wants a date: a strftime format, unix or unix_ms. Default: ISO 8601."""
