"""What the filters of all lists are made of. The console reads a filter straight from a URL."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, model_validator

from thresher.model.jsontext import storable
from thresher.model.limits import LARGEST_ID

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
