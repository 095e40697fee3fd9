"""A field: where its value is, its type and its rules."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Self

from pydantic import model_validator

from thresher.model.table import Column, FieldType
from thresher.source.finders import FieldFinder
from thresher.source.selectors import Regex
from thresher.source.values import Text, Texts, shorthand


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

    expr: Text | None = None
    """Computes the value from the row's other fields, such as qty * price."""
    field: Text | None = None
    """Another field, whose value this one takes. With `from: parent`, one of the parent's."""
    position: bool = False
    """With true, the row's number on its page, or among its parent's rows, from 1."""
    fields: "dict[str, Annotated[Field, shorthand('css', Field)]]" = {}
    """Makes the value an object with these fields, which are sought in what the finder finds."""

    @property
    def formula(self) -> str | None:
        """The expression that gives its value, if one does."""
        return self.expr if self.field is None else f"`{self.field}`"

    @property
    def is_derived(self) -> bool:
        """Whether its value follows from other fields or rows, and is at no place in the page."""
        return self.position or self.formula is not None

    @property
    def reads_parent(self) -> bool:
        """Whether its value may come from the row of a parent record."""
        is_found_there = any(finder.from_ == "parent" for finder in self.with_fallbacks())
        return is_found_there or re.search(r"\bparent\s*[.[]", self.expr or "") is not None

    def with_subfields(self) -> Iterator["Field"]:
        """Yield this field and, at any depth, those under its `fields`."""
        yield self
        for subfield in self.fields.values():
            yield from subfield.with_subfields()

    def as_column(self, name: str) -> Column:
        """Return the column that holds this field."""
        inner = (subfield.as_column(key) for key, subfield in self.fields.items())
        return Column(name, self.type, self.many, tuple(inner))

    @model_validator(mode="before")
    @classmethod
    def _implied_rules(cls, given: Any) -> Any:
        keys = given if isinstance(given, dict) else {}
        if keys.get("near_duplicate_of"):
            return {"required": False, "track": False} | keys
        if keys.get("position"):
            return {"type": "integer"} | keys
        if keys.get("fields"):
            return {"type": "json"} | keys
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
    def _has_one_origin(self) -> Self:
        own = ("expr", "field", "position", "near_duplicate_of")
        origins = [key for key in own if getattr(self, key)]
        finding = [*self.places, *(key for key in ("column", "attr") if getattr(self, key))]
        finding += ["json"] * bool(self.json_)
        if origins and (others := [*origins[1:], *finding]):
            both = f"`{origins[0]}` and `{others[0]}` cannot be combined"
            raise ValueError(f"{both}. Make two fields of them.")
        if self.position and (self.type != "integer" or self.many or self.from_ or self.regex):
            raise ValueError("`position` makes its own value. Remove the other keys.")
        return self

    @model_validator(mode="after")
    def _subfields_fit(self) -> Self:
        if not self.fields:
            return self
        if self.type != "json":
            raise ValueError("`fields` makes an object. Remove `type`, or move it to a field.")
        if self.many and not self.finds and any(field.finds for field in self.fields.values()):
            raise ValueError("say where the objects are, with `css`, `xpath` or `json`.")
        if self.pattern or self.one_of or self.format:
            raise ValueError("an object has no rules of its own. Put them on its `fields`.")
        for name, subfield in self.fields.items():
            if subfield.type == "file" or not subfield.track:
                cause = f'"{name}" is in an object, so it cannot be a `file` or untracked'
                raise ValueError(f"{cause}. Move it to a record, or to `children`.")
        return self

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


Fields = dict[str, Annotated[Field, shorthand("css", Field)]]
