"""The samples of a repair: each page as it was last published, and as it is now."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from thresher.assist.trial import Definition, Trial
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.model import urls
from thresher.model.errors import ThresherError
from thresher.source.finders import Each, Finder
from thresher.source.source import Source
from thresher.source.spec import PageKind

T = TypeVar("T")

LEAST_EVIDENCE = 3  # agreements, on samples that had no part in deriving a candidate
# The keys of a rule that say where its value is. A repair leaves the others as they are.
FINDING = frozenset({*Each.PLACES, "page", "attr", "json", "column", "regex", "from"})


class Pair(NamedTuple):
    old: Document
    rules: PageKind  # that read the old one
    new: Document | None  # None if the run did not come to it


class OldRow(NamedTuple):
    spot: SearchScope
    rules: dict[str, Definition]
    values: dict[str, Any]  # but for those that were rejected


class Sample(NamedTuple):
    """A page or a row as it is now."""

    spot: SearchScope
    old: OldRow | None  # None for a row that is new


class Doubt(Exception):
    """The evidence is too weak. Its argument says why, after the name of what is broken."""


class OutOfTime(ThresherError):
    pass


class TimedTrial(Trial):
    def __init__(self, source: Source, deadline: float) -> None:
        super().__init__(source.spec.locale, source.spec.timezone)
        self._deadline = deadline

    def check_the_time(self) -> None:
        check_the_time(self._deadline)


def check_the_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise OutOfTime("the search for a repair ran out of time, so nothing is proposed.")


def is_followed(source: Source, url: str, kind: str | None) -> bool:
    """Whether a run would fetch a link that names this kind of page, or none."""
    is_in_scope = urls.is_web(url) and source.scope.admits(url) and not source.denies(url)
    return is_in_scope and bool(kind or source.kind_for(url))


def definition_of(rule: Finder) -> Definition:
    """Without its `default`, which would hide that nothing is found."""
    given = rule.model_dump(by_alias=True, exclude_defaults=True)
    if given.pop("default", None) is not None:
        given["required"] = False
    return given


def finder_in(definition: Definition) -> Definition:
    return {key: value for key, value in definition.items() if key in FINDING}


def rules_in(definition: Definition) -> Definition:
    return {key: value for key, value in definition.items() if key not in FINDING}


def is_blank(value: Any) -> bool:
    return value is None or value == []


def spread_over(items: Sequence[T], most: int) -> list[T]:
    count = min(len(items), most)
    return [items[n * len(items) // count] for n in range(count)]
