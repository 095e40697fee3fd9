"""A request as a source writes it."""

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, model_validator

from thresher.source.selectors import CssQuery
from thresher.source.values import (
    HeaderName,
    HeaderValue,
    Section,
    Texts,
)

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]


class LinkRequest(Section):
    """A request that a page makes. Its texts may have {placeholders}."""

    url: str | None = None
    """The address, which may be relative. Default: the link that is found, or else this page."""
    page: str | None = None
    """The kind of page that the request gives. Default: the first kind whose `match` fits."""
    method: Method | None = None
    """The HTTP method. Default: POST with `form` or `json`, else GET."""
    query: dict[str, Texts] = {}
    """Parameters to add to the URL."""
    form: dict[str, Texts] | None = None
    """A body, sent as a form."""
    json_: Any = pydantic.Field(default=None, alias="json")
    """A body, sent as JSON."""
    headers: dict[HeaderName, HeaderValue] = {}
    from_form: CssQuery | None = None
    """A form on the page at `url`, or else on this one, to send with `form` filled in."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.from_form and (self.method or self.json_ is not None):
            raise ValueError("with `from_form`, the form says how it is sent. Keep only `form`.")
        if self.form is not None and self.json_ is not None:
            raise ValueError("a request has one body. Keep `form` or `json`.")
        if self.method == "GET" and (self.form is not None or self.json_ is not None):
            raise ValueError("a GET request has no body. Use `query`, or `method: POST`.")
        return self


class Start(LinkRequest):
    """A first request."""

    url: str
