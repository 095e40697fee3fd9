"""The result of a repair: the changes that it proposes, and what it cannot mend."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Subject = Literal["field", "rows", "join", "link"]


@dataclass
class Change:
    """A new definition for one field, `each`, join or link, with the evidence for it."""

    name: str
    subject: Subject
    at: list[str | int]  # where its rule is in the source
    set: dict[str, Any]
    drop: list[str]
    evidence: str
    agreed: int
    tested: int  # none of them was used to derive it


@dataclass
class Unmended:
    """Something that is broken, with too little evidence for any change."""

    name: str
    subject: Subject
    at: list[str | int]
    reason: str


@dataclass
class Repair:
    """The changes proposed for a source after one run, and what is still broken."""

    source: str
    run: int
    changes: list[Change] = field(default_factory=list)
    unmended: list[Unmended] = field(default_factory=list)
    diff: str = ""
    """Of the YAML, without credentials. Empty where there is nothing that can be written."""
    needs_run: bool = False
    """Whether the changes lead to pages that the run never fetched, which a replay would lack."""
    notes: list[str] = field(default_factory=list)
    revision: str = ""
    """Of the source that it was worked out for."""
    digest: str = ""
    """Names exactly these changes to exactly that revision. Empty without a diff."""
    written: bool = False

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def to_dict(self) -> dict[str, Any]:
        """Return the repair as plain dicts and lists."""
        return asdict(self)
