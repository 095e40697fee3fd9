"""A source's `checks`: the limits past which a run is held."""

import re
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, PlainValidator

from thresher.source.values import Seconds, Section

# A doubt is believed once it has read the same in this many runs, over `confirm_after`.
CONFIRMING_RUNS = 3


def _share(value: Any) -> float | None:
    """Parse a share. Up to 1 a bare number is a fraction, and above that a percentage."""
    if value is False:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?|\.\d+) ?(%?)", str(value).strip())
    if not found or float(found[1]) > 100:
        raise ValueError("expected a share, such as 30% or 0.3, or false for no limit.")
    number = float(found[1])
    return number / 100 if found[2] or number > 1 else number


Share = Annotated[float | None, PlainValidator(_share, json_schema_input_type=str | float | bool)]
_Count = Annotated[int, pydantic.Field(ge=0, le=10**15)]
Count = Annotated[
    _Count | None,
    BeforeValidator(lambda n: None if n is False else n, json_schema_input_type=_Count | bool),
]


class Checks(Section):
    """When a run is held. With false, a check is off."""

    max_rejected: Share = 0.2
    """The largest share of the rows read that may be rejected."""
    max_removed: Share = 0.3
    """The largest share of a table's records that a run may remove."""
    max_fill_drop: Share = 0.3
    """The largest drop in the share of records that have a value for a field."""
    max_changed: Share = None
    """The largest share of records in which one tracked field may change. Default: no limit."""
    max_suspect: Share = 0.2
    """The largest share of records read that may be withheld as suspect. With false, none is."""
    max_created: Count = 500
    """The new records that hold a run which is not full, in snapshot mode."""
    collapse: bool = True
    """Whether a run is held when a field that varied has one value."""
    min_records: _Count = 20
    """With fewer records, no check fires. By default a limit that you set holds at any size."""
    confirm_after: Seconds = 86_400.0
    """How long a doubt must last, over three runs or more, before it is believed."""

    def min_records_for(self, limit: str) -> int:
        """Return the fewest records at which the check with this name applies."""
        given = self.model_fields_set
        return 1 if limit in given and "min_records" not in given else max(self.min_records, 1)
