"""What the filters and results of all lists are made of. The console reads a filter from a URL."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, model_validator

from thresher.model.jsontext import storable
from thresher.model.limits import LARGEST_ID

T = TypeVar("T")
Cursor = TypeVar("Cursor")

PAGE_SIZE = 50

ShortText = Annotated[str, StringConstraints(max_length=500), AfterValidator(storable)]
Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
PageSize = Annotated[int, Field(ge=1, le=200)]


class Filter(BaseModel):
    """The base of a list's filter, in which an empty value is the same as none."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: Any) -> Any:
        # A form also sends the fields that were left empty.
        return {name: value for name, value in given.items() if value != ""}


@dataclass(frozen=True)
class Listing(Generic[T]):
    """A whole list."""

    items: list[T]


@dataclass(frozen=True)
class Page(Generic[T, Cursor]):
    """One page of a list. `next` leads to the page after it, if there is one."""

    items: list[T]
    next: Cursor | None


@dataclass(frozen=True)
class CountedPage(Generic[T]):
    """One page of a list, with a total over all its pages."""

    items: list[T]
    total: int
    next: int | None
