"""A source's records: the rows that a page gives to a table."""

from collections.abc import Iterator
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, TypeAdapter

from thresher.source.fields import Fields
from thresher.source.finders import Each
from thresher.source.links import Join
from thresher.source.values import (
    Name,
    Section,
    Texts,
    shorthand,
)
from thresher.source.yamlfile import Location


class Share(Section):
    """A table that several sources feed."""

    table: Name
    """The name of the shared table."""
    priority: int = pydantic.Field(default=0, ge=-(10**9), le=10**9)
    """Each field comes from the source of highest priority that has a value."""
    match: Texts = ()
    """Fields that, once normalised, make two sources' records one. Default: an equal key."""


Shared = Annotated[Share, shorthand("table", Share)]


def is_by_table(children: Any) -> bool:
    """Return True if `children` is written as a mapping from table names to records."""
    return isinstance(children, dict) and children.keys().isdisjoint(Record.model_fields)


def _as_list(children: Any) -> Any:
    if not is_by_table(children):
        return children if isinstance(children, list | tuple) else [children]
    # Validated here, so that an error's location has the table's name, as the file does.
    named = TypeAdapter(dict[Name, Record]).validate_python(children)
    return [
        child.model_copy(update={"table": child.table or name}) for name, child in named.items()
    ]


def _one_many_or_by_table(record: Any) -> BeforeValidator:
    forms = record | list[record] | dict[str, record]
    return BeforeValidator(_as_list, json_schema_input_type=forms)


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
    children: "Annotated[tuple[Record, ...], _one_many_or_by_table(Record)]" = ()
    """Records whose `each` starts at this one's row: one, a list, or a mapping by table."""
    transform: str | None = None
    """module:function, which is given each row as a dict, and returns it or None."""

    def with_children(self) -> Iterator["Record"]:
        """Yield this record and, at any depth, its children."""
        yield self
        for child in self.children:
            yield from child.with_children()

    def with_places(self, at: Location) -> Iterator[tuple[Location, "Record"]]:
        """Yield the same, each with its location in a file that may list children by table."""
        yield at, self
        for number, child in enumerate(self.children):
            yield from child.with_places((*at, "children", number, child.table or ""))
