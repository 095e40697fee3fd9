"""What the lists of jobs, flows, schedules and hosts take in their addresses."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from thresher.console.subjects import PAGE


class Filters(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """A form sends the fields that were left empty too."""
        return {name: value for name, value in given.items() if value != ""}


class Paged(Filters):
    limit: Annotated[int, Field(ge=1, le=200)] = PAGE
