"""Set each finding against the rest of the table, and keep those that are evidence."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from thresher.model.suspects import Evidence, Sign
from thresher.publish.comparison.findings import Finding, Needs

_FEWEST = 3  # records, for a pattern
_MORE_THAN_A_FEW = 5  # as a few may well come to one price, or gain one word
_MANY, _MOST = 0.2, 0.8  # shares of the records
_MANY_IN_ANY_TABLE = 25
_FEWEST_LOST = 0.3  # a field that few records had may well go from them all
_PRECEDENTS = 0.1  # for each suspect, as a few values stay the same by chance
# If all the old values were the same, these are a mere edit of that value.
_NEEDS_VARIED_OLD_VALUES = (Sign.TIME_ZONE, Sign.AFFIX, Sign.CUT, Sign.SCALE)
_RENAME_SIGNS = (Sign.AFFIX, Sign.CUT)
# These speak for one value alone, and not for the others on its page.
_SINGLE_VALUE_SIGNS = (Sign.ERRORS, Sign.LOST, Sign.ADVERT)


@dataclasses.dataclass(eq=False)
class ValueEntry:
    """A value that is new or has changed, with the findings and the evidence against it."""

    field: str
    page: bytes  # the extraction that shows it
    page_rows: int
    before: str | None  # as text. None in a new record
    # Each with the aspect of the trace that it is about.
    findings: list[tuple[Finding, object]] = dataclasses.field(default_factory=list)
    evidence: list[Evidence] = dataclasses.field(default_factory=list)  # the best first


class Sizes(NamedTuple):
    """How many records the entries are drawn from, and how many had each field before."""

    read: float
    filled_before: dict[str, float]


# Counts, up to a limit, the believed values of a field that were found with this aspect.
CountPrecedents = Callable[[str, Sign, object, int], int]


def confirm_findings(
    table: str,
    entries: Sequence[ValueEntry],
    sizes: Sizes,
    count: CountPrecedents,
    known: Container[Evidence],
) -> None:
    """Give each entry, as evidence, the findings that the table or an earlier run confirms."""
    groups: dict[tuple[str, Finding, object], list[ValueEntry]] = defaultdict(list)
    for entry in entries:
        for finding, aspect in entry.findings:
            groups[entry.field, finding, aspect].append(entry)
    changed = Counter(entry.field for entry in entries if entry.before is not None)

    def is_confirmed(name: str, finding: Finding, aspect: object) -> bool:
        group = groups[name, finding, aspect]
        if _evidence(table, name, finding) in known:
            return True
        is_alone = finding.needs in (Needs.NOTHING, Needs.NO_PRECEDENT)
        if not (is_alone or _is_a_pattern(finding, group, sizes, changed[name])):
            return False
        if finding.needs in (Needs.NO_PRECEDENT, Needs.MANY_AND_NO_PRECEDENT):
            enough = max(round(_PRECEDENTS * min(len(group), 100)), 1)
            return count(name, finding.sign, aspect, enough) < enough
        return True

    confirmed = {key for key in groups if is_confirmed(*key)}
    # What is sure of one value is no chance in another, where it would have taken many.
    sure = (key for key in groups if key[1].needs == Needs.NOTHING)
    confirmed |= {
        (name, finding._replace(needs=Needs.MANY), aspect) for name, finding, aspect in sure
    }
    for entry in entries:
        found = (
            finding
            for finding, aspect in entry.findings
            if (entry.field, finding, aspect) in confirmed
        )
        ranked = sorted(found, key=lambda finding: finding.sign.rank)
        entry.evidence = [_evidence(table, entry.field, finding) for finding in ranked]


def _evidence(table: str, name: str, finding: Finding) -> Evidence:
    return Evidence(table, name, finding.sign, finding.then, finding.now)


def spread_over_pages(table: str, entries: Iterable[ValueEntry]) -> None:
    """Suspect all of a page's new values in a field, where half of its rows are suspect in that."""
    pages: dict[tuple[bytes, str], list[ValueEntry]] = defaultdict(list)
    for entry in entries:
        pages[entry.page, entry.field].append(entry)
    for (_, name), own in pages.items():
        signs = [entry.evidence[0].sign for entry in own if entry.evidence]
        if sum(sign not in _SINGLE_VALUE_SIGNS for sign in signs) >= max(own[0].page_rows / 2, 2):
            for entry in own:
                entry.evidence = entry.evidence or [Evidence(table, name, Sign.SAME_PAGE)]


def _is_a_pattern(finding: Finding, group: list[ValueEntry], sizes: Sizes, changed: int) -> bool:
    """Return True if the finding is too common, in the table or on its pages, to be chance."""
    count, earlier = len(group), len({entry.before for entry in group})
    fewest = max(min(_FEWEST, round(sizes.read)), 2)
    if finding.sign == Sign.ONE_VALUE:
        is_a_figure = re.fullmatch(r"[1-9][\d.]*", finding.now)
        if earlier < (_MORE_THAN_A_FEW if is_a_figure else fewest):
            return False
    elif finding.sign in _NEEDS_VARIED_OLD_VALUES and earlier < 2:
        return False
    is_all = count >= _MOST * sizes.read or _fills_its_pages(group)
    if count < (_MORE_THAN_A_FEW if finding.sign in _RENAME_SIGNS and not is_all else fewest):
        return False
    if finding.sign == Sign.LOST:
        had = sizes.filled_before[group[0].field]
        is_gone = count > had / 2 and count > _FEWEST_LOST * sizes.read
        return is_gone or (had >= _MOST * sizes.read and _fills_its_pages(group))
    if finding.needs == Needs.MOST:
        return count >= _MOST * sizes.read
    is_many = count >= min(_MANY * sizes.read, _MANY_IN_ANY_TABLE) and count >= changed / 2
    return is_many or _fills_its_pages(group)


def _fills_its_pages(group: list[ValueEntry]) -> bool:
    """Return True if the group is most of some pages, and little else."""
    pages = Counter((entry.page, entry.page_rows) for entry in group)
    filling = (count for (_, rows), count in pages.items() if count >= max(_MOST * rows, _FEWEST))
    return sum(filling) >= _MOST * len(group)
