"""What the lists of jobs, flows, schedules and hosts take in their addresses."""

from typing import Annotated, Any

from fastapi import Path
from pydantic import AfterValidator, BaseModel, Field, model_validator

from thresher.model.jsontext import storable
from thresher.model.limits import LARGEST_ID

Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
PathId = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Words = Annotated[str, Field(max_length=500), AfterValidator(storable)]


class Filters(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """A form sends the fields that were left empty too."""
        return {name: value for name, value in given.items() if value != ""}


class Paged(Filters):
    limit: Annotated[int, Field(ge=1, le=200)] = 50
