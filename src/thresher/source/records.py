"""A source's records: the rows that a page gives to a table."""

from typing import Annotated

import pydantic

from thresher.source.fields import Field
from thresher.source.finders import Each
from thresher.source.links import Join
from thresher.source.values import (
    Name,
    Section,
    Texts,
    shorthand,
)

Fields = dict[str, Annotated[Field, shorthand("css", Field)]]


class Share(Section):
    """A table that several sources feed."""

    table: Name
    """The name of the shared table."""
    priority: int = pydantic.Field(default=0, ge=-(10**9), le=10**9)
    """Each field comes from the source of highest priority that has a value."""
    match: Texts = ()
    """Fields that, once normalised, make two sources' records one. Default: an equal key."""


Shared = Annotated[Share, shorthand("table", Share)]


class Record(Section):
    """Rows for one table."""

    table: Name | None = None
    """The name of the table. Default: the source's name."""
    key: Texts = ()
    """The field or fields that tell one record from another. Default: all tracked fields."""
    each: Annotated[Each, shorthand("css", Each)] | None = None
    """One record for each match. Default: one for the page."""
    fields: Fields = pydantic.Field(min_length=1)
    join: Join | None = None
    shared: Shared | None = None
