"""A field: where its value is, its type and its rules."""

from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, Self

from pydantic import model_validator

from thresher.model.table import FieldType
from thresher.source.finders import FieldFinder
from thresher.source.selectors import Regex
from thresher.source.values import Text, Texts


class Field(FieldFinder):
    """One column: where its value is, its type and its rules."""

    type: FieldType = "text"
    required: bool = True
    """Whether a row without this value is a dead letter."""
    default: Any = None
    """The value where none is found."""
    many: bool = False
    """Keep every match, as a list."""
    min: Text | None = None
    """The least number or earliest date allowed; for text, the least length."""
    max: Text | None = None
    """The greatest number or latest date allowed; for text, the greatest length."""
    pattern: Regex | None = None
    """A regular expression that the whole value must match."""
    one_of: Texts | None = None
    """The only values allowed."""
    format: str | None = None
    """How a date is written: a strptime format, unix, unix_ms or excel."""
    nulls: Texts = ()
    """Texts that mean there is no value, such as N/A."""
    track: bool = True
    """With false, a new value never counts as a change."""

    near_duplicate_of: str | None = None
    """Another field. This one holds the key of an earlier record with nearly that text."""

    @model_validator(mode="before")
    @classmethod
    def _implied_rules(cls, given: Any) -> Any:
        keys = given if isinstance(given, dict) else {}
        if keys.get("near_duplicate_of"):
            return {"required": False, "track": False} | keys
        if keys.get("page") == "metadata" and keys.keys().isdisjoint({"json", "regex"}):
            return {"type": "json"} | keys
        return given

    def bound(self, text: str) -> Decimal | date:
        """Parse `min` or `max` as a number, or as a date for a field of dates."""
        if self.type not in ("date", "datetime"):
            number = Decimal(text)
            if not number.is_finite():
                raise InvalidOperation
            return number
        return (date if self.type == "date" else datetime).fromisoformat(text)

    @model_validator(mode="after")
    def _rules_fit_the_type(self) -> Self:
        if self.format and self.type not in ("date", "datetime"):
            raise ValueError("`format` is for dates. Set `type: date` or `type: datetime`.")
        texts = [text for text in (self.min, self.max) if text is not None]
        if texts and self.type in ("boolean", "json"):
            raise ValueError(f"a {self.type} has no `min` or `max`. Remove it.")
        if self.near_duplicate_of and (self.finds or self.many or self.type != "text"):
            raise ValueError("`near_duplicate_of` makes its own value. Remove the other keys.")
        try:
            bounds: list[Any] = [self.bound(text) for text in texts]
            crossed = len(bounds) == 2 and bounds[0] > bounds[1]
        except (InvalidOperation, ValueError, TypeError):
            example = "a date such as 2026-01-31" if "date" in self.type else "a number"
            raise ValueError(f"`min` and `max` of a {self.type} field take {example}.") from None
        if crossed:
            raise ValueError("`min` is above `max`, so nothing could pass. Swap them.")
        return self
