"""What `doctor` says of one thing."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

Status = Literal["ok", "skipped", "warning", "failed"]


class Finding(NamedTuple):
    status: Status
    detail: str
    remedy: str | None = None


# A long check yields None now and then, to show that it does not hang.
Findings = Iterator[Finding | None]


def of_error(error: object, remedy: str, *, about: str = "", status: Status = "failed") -> Finding:
    """Most errors end in a remedy of their own. `remedy` is for those that do not."""
    said = str(error).strip()
    cause, _, own = said.rpartition(". ")
    if not cause or "\n" in said:
        cause, own = said, remedy
    return Finding(status, f"{about}: {cause}" if about else cause, own)
