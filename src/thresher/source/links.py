"""How a page leads to others: `follow` and `join`."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import model_validator

from thresher.source.fields import Field
from thresher.source.finders import Each, Finder
from thresher.source.requests import LinkRequest
from thresher.source.values import shorthand


class LinkRule(Finder):
    """A way to another page: a link to find or a request to make, and values to take along."""

    page: str | None = None
    """The kind of page that it leads to. Default: the first kind whose `match` fits."""
    vars: dict[str, Annotated[Field, shorthand("css", Field)]] = {}
    """Fields that fill the request's {placeholders}, and that later pages read with `var`."""
    request: Annotated[LinkRequest, shorthand("url", LinkRequest)] | None = None
    """A request to make, with any key of `start`."""

    def finders(self) -> Iterator[Finder]:
        """Yield its own finder, and those of its variables."""
        yield self
        yield from self.vars.values()

    @model_validator(mode="before")
    @classmethod
    def _page_of_request(cls, given: Any) -> Any:
        """Take `page` from the request, where `start` has it."""
        request = given.get("request") if isinstance(given, dict) else None
        if not (isinstance(request, dict) and "page" in request):
            return given
        if given.get("page", request["page"]) != request["page"]:
            raise ValueError("`page` and the request's `page` differ. Keep one.")
        return given | {"page": request["page"]}

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if self.finds and self.request and self.request.url is not None:
            raise ValueError(
                "a link to find and the request's `url` cannot be combined. For one request for "
                "each match, move the finder to `each`."
            )
        return self


class Follow(LinkRule):
    """Links to fetch, or requests to make."""

    each: Annotated[Each, shorthand("css", Each)] | None = None
    """Rows, within each of which the links and `vars` are found. Default: the whole page."""
    required: bool = True
    """With false, a row of `each` that has its `vars` but no link is passed over."""

    def finders(self) -> Iterator[Finder]:
        """Yield its own finder, and those of its variables and rows."""
        yield from super().finders()
        yield from filter(None, [self.each])

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not (self.finds or self.each or self.request):
            raise ValueError("say where the links are, with `css`, `xpath` or `json`.")
        return self


class Join(LinkRule):
    """The link to a page that has the rest of a record. Default: the row's own link."""

    page: str
    """The kind of that page, whose `fields` complete the record."""
    required: bool = True
    """With false, a row with no link, or whose page is gone, is a record without those fields."""
