"""A run's holds and its suspect values, put together so that nothing is told twice."""

from collections.abc import Sequence
from typing import NamedTuple

from thresher.model.summary import Hold, SuspectExample, SuspectReport
from thresher.model.suspects import Sign

_SAYS_THE_SAME = {"fill": Sign.LOST, "collapse": Sign.ONE_VALUE}


class Finding(NamedTuple):
    """A failed check, some suspect values, or a check with the values that failed it."""

    message: str
    hold: Hold | None
    report: SuspectReport | None

    @property
    def examples(self) -> list[SuspectExample]:
        """There are none for another check than `suspect`, which names its own sample of pages."""
        is_of_values = self.hold is None or self.hold.check == "suspect"
        return self.report.examples if self.report and is_of_values else []


def findings(holds: Sequence[Hold], reports: Sequence[SuspectReport]) -> list[Finding]:
    """Return the holds first, and then the evidence that none of them tells of."""
    left, found = list(reports), []
    for hold in holds:
        own = [report for report in left if _tells_of(hold, report)]
        report = min(own, key=lambda report: report.message != hold.message, default=None)
        left = [other for other in left if other is not report]
        # The hold's own count leaves out the records that have a letter already.
        message = report.message if report and hold.check == "suspect" else hold.message
        found.append(Finding(message, hold, report))
    return found + [Finding(report.message, None, report) for report in left]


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
