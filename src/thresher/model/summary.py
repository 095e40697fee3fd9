"""What a run did. Every URL is in one count of `pages`, and every row in one of `records`."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from thresher.model.coverage import Cause
from thresher.model.run import Status
from thresher.model.suspects import Sign

# The gaps that a broken `each` or `follow` leaves. A page may also give nothing as it is down.
MISREAD = (Cause.STILL_SHOWN, Cause.UNLINKED)
MENDABLE = (*MISREAD, Cause.NOTHING)
_SAYS_THE_SAME = {"fill": Sign.LOST, "collapse": Sign.ONE_VALUE}


class _ByName:
    """Lets `summary["pages"]["fetched"]` read as the JSON does."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass
class PageCounts(_ByName):
    """How many of a run's pages ended in each way."""

    fetched: int = 0
    not_modified: int = 0
    disallowed: int = 0
    gone: int = 0
    failed: int = 0
    pending: int = 0
    redirected: int = 0
    from_archive: int = 0
    carried: int = 0
    not_due: int = 0

    @property
    def read(self) -> int:
        """The pages that the run has an extraction of."""
        return self.fetched + self.not_modified + self.from_archive + self.carried + self.not_due

    @property
    def done(self) -> int:
        """All the pages that are not pending."""
        return self.read + self.disallowed + self.gone + self.failed + self.redirected


@dataclass
class RecordCounts(_ByName):
    """How many of a run's rows and records ended in each way."""

    created: int = 0
    updated: int = 0
    unchanged: int = 0
    duplicate: int = 0
    rejected: int = 0
    removed: int = 0


@dataclass
class Hold(_ByName):
    """One reason why a run was not published."""

    check: str  # rejected, removed, fill, changed, collapse, suspect, created or quarantine
    message: str
    table: str | None = None
    field: str | None = None
    before: float | None = None
    after: float | None = None
    limit: float | None = None
    samples: list[str] = dataclasses.field(default_factory=list)

    @property
    def shows_a_redesign(self) -> bool:
        """True if the check points to a change in the site's layout."""
        return self.check == "rejected" or self.doubts_values

    @property
    def doubts_values(self) -> bool:
        """True if the check is about the values of a field."""
        return self.check in ("fill", "changed", "collapse", "suspect")

    @property
    def cause(self) -> tuple[str, str | None, str | None]:
        """What makes two runs' holds the same: the check, the table and the field."""
        return self.check, self.table, self.field


@dataclass
class GapReport(_ByName):
    """One part of the site that a run could not vouch for."""

    cause: str
    url: str
    reason: str
    detail: str = ""
    rows: int = 0  # that it keeps in doubt
    remedy: str = ""


@dataclass
class SuspectExample(_ByName):
    """One record, as its two pages show it."""

    key: Any
    url: str
    before: str | None
    """None for a new record."""
    after: str
    old_capture: str | None = None
    new_capture: str | None = None


@dataclass
class SuspectReport(_ByName):
    """The records whose values in one field are suspect on the same evidence."""

    table: str
    field: str
    sign: str
    message: str
    records: int
    examples: list[SuspectExample] = dataclasses.field(default_factory=list)
    then: str = ""
    now: str = ""
    """What the message quotes, such as the two currencies."""


class GapGroup(NamedTuple):
    """The gaps that have one reason and remedy."""

    reason: str
    remedy: str
    gaps: list[GapReport]

    @property
    def rows(self) -> int:
        """How many rows the gaps keep in doubt."""
        return sum(gap.rows for gap in self.gaps)


def by_cause(gaps: Iterable[GapReport]) -> list[GapGroup]:
    """Group gaps by their cause, those that keep the most rows first."""
    groups: dict[tuple[str, str], list[GapReport]] = {}
    for gap in gaps:
        groups.setdefault((gap.reason, gap.remedy), []).append(gap)
    found = (GapGroup(*words, own) for words, own in groups.items())
    return sorted(found, key=lambda group: -group.rows)


@dataclass
class Summary(_ByName):
    """What a run did, as it is stored and shown."""

    source: str
    run: int
    status: Status = "running"
    published: bool = False
    credits: int = 0
    pages: PageCounts = field(default_factory=PageCounts)
    records: RecordCounts = field(default_factory=RecordCounts)
    kind: str = "full"
    dry_run: bool = False
    resumed: bool = False
    started_at: str = ""
    seconds: float = 0
    dead_letters: int = 0
    """Open ones, on this run's pages."""
    reasons: dict[str, int] = field(default_factory=dict)
    """The commonest reasons why this run's pages and rows failed."""
    conflicts: int = 0
    """Records that two rows disagree on."""
    kept: int = 0
    """Published records that this run did not see, and had no grounds to remove."""
    pages_without_rows: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    """Distinct links that were not followed, by reason."""
    gave_up: dict[str, str] = field(default_factory=dict)
    """Hosts whose pages were left pending, and why."""
    tables: dict[str, int] = field(default_factory=dict)
    """The rows in each clean table."""
    notes: list[str] = field(default_factory=list)
    held: bool = False
    """Whether it waits for `publish` or `discard`."""
    checks: list[Hold] = field(default_factory=list)
    """Those that it failed."""
    decision: Literal["published", "discarded", "superseded", "rolled_back"] | None = None
    """What became of it after it ended."""
    trigger: Literal["hand", "schedule"] = "hand"
    only_due: bool = False
    blocked: int = 0
    """Failed pages that the site refused to a bot."""
    seems_broken: bool = False
    """It has no valid row, but rejected ones, or pages where `each` found no element."""
    backed_off: int = 0
    """Pages among `not_due` that were passed over as they keep failing."""
    changed_pages: int = 0
    """Pages whose fingerprint moved."""
    repair: dict[str, Any] | None = None
    """What `thresher repair` proposes for it, once that has been worked out."""
    gaps: list[GapReport] = field(default_factory=list)
    """The twenty that keep the most rows, and the largest of any other cause."""
    in_doubt: int = 0
    """Records that a gap keeps as they were, marked stale."""
    suspects: list[SuspectReport] = field(default_factory=list)
    """The evidence against new values, that on the most records first."""
    withheld: int = 0
    """Suspect records. Each keeps its published version, if it has one, and has a dead letter."""
    pages_past_end: int = 0
    """Pages among `pages_without_rows` that only showed where a paginated list ends."""
    dropped: int = 0
    """Rows that a `transform` dropped, with their children."""

    @property
    def succeeded(self) -> bool:
        """True if a command exits 0. Dead letters alone do not fail a run."""
        return self.status in ("ok", "partial") and not (self.gave_up or self.held)

    @property
    def may_need_repair(self) -> bool:
        """True if the run is held, failed for lack of a valid record, or has gaps or suspects."""
        if self.published:
            return self.has_gap(*MENDABLE) or bool(self.withheld)
        if self.held:
            return any(hold.check not in ("quarantine", "created") for hold in self.checks)
        return self.status == "failed" and self.pages.read > 0 and not self.dry_run

    def has_gap(self, *causes: Cause) -> bool:
        """Return True if the run has a gap with any of these causes."""
        return any(gap.cause in causes for gap in self.gaps)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as `--json` prints it."""
        return asdict(self)


class RunFinding(NamedTuple):
    """A failed check, some suspect values, or a check with the values that failed it."""

    message: str
    hold: Hold | None
    report: SuspectReport | None

    @property
    def examples(self) -> list[SuspectExample]:
        """The suspect records to show. A hold of another check names its own pages instead."""
        is_of_values = self.hold is None or self.hold.check == "suspect"
        return self.report.examples if self.report and is_of_values else []


def merge_findings(holds: Sequence[Hold], reports: Sequence[SuspectReport]) -> list[RunFinding]:
    """Pair each hold with the report on the same values, then add the other reports."""
    left, found = list(reports), []
    for hold in holds:
        own = [report for report in left if _tells_of(hold, report)]
        report = min(own, key=lambda report: report.message != hold.message, default=None)
        left = [other for other in left if other is not report]
        # The hold's own count leaves out the records that have a letter already.
        message = report.message if report and hold.check == "suspect" else hold.message
        found.append(RunFinding(message, hold, report))
    return found + [RunFinding(report.message, None, report) for report in left]


def change_in_words(before: str | None, after: str, most: int = 60) -> str:
    """Return such as `"£9.00" → "$11.43"`. Long texts are cut to where they differ."""
    if before is None:
        return f"new: {_quoted(after, 0, most)}"
    differing = (n for n, pair in enumerate(zip(before, after, strict=False)) if len(set(pair)) > 1)
    alike = next(differing, min(len(before), len(after)))
    start = alike - most // 3 if max(len(before), len(after)) > most and alike > most // 2 else 0
    return f"{_quoted(before, start, most)} → {_quoted(after, start, most)}"


def _quoted(text: str, start: int, most: int) -> str:
    end = start + most
    return f'"{"…" * bool(start)}{text[start:end]}{"…" * bool(text[end:])}"' if text else "nothing"


def _tells_of(hold: Hold, report: SuspectReport) -> bool:
    is_alike = hold.check == "suspect" or _SAYS_THE_SAME.get(hold.check) == report.sign
    return is_alike and (hold.table, hold.field) == (report.table, report.field)
