"""The result of one of `thresher doctor`'s checks."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

Status = Literal["ok", "skipped", "warning", "failed"]


class Finding(NamedTuple):
    """What a check found, and what to do about it."""

    status: Status
    detail: str
    remedy: str | None = None


# A long check yields None now and then, to show that it does not hang.
Findings = Iterator[Finding | None]


def finding_from_error(
    error: object, remedy: str, *, about: str = "", status: Status = "failed"
) -> Finding:
    """Turn an error into a finding. `remedy` is used if its message does not end in one."""
    said = str(error).strip()
    cause, _, own = said.rpartition(". ")
    if not cause or "\n" in said:
        cause, own = said, remedy
    return Finding(status, f"{about}: {cause}" if about else cause, own)
