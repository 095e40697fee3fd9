"""A table's suspect records, and the reports that sum them up."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from thresher.model.ids import shown_key
from thresher.model.summary import SuspectExample, SuspectReport
from thresher.model.suspects import Evidence, Sign, Suspect
from thresher.model.table import Row
from thresher.publish.census import SAMPLES
from thresher.store.published.history import Version


class Withheld(NamedTuple):
    version: Version  # that is not published
    row: Row
    suspect: Suspect
    is_new: bool  # no open letter tells of it yet


@dataclass
class Suspects:
    """Those of one table."""

    records: list[Withheld] = field(default_factory=list)
    are_many: bool = False  # so the run is held, and the draft has their new values
    among: int = 0  # how many records they are counted among
    accepted: set[Evidence] = field(default_factory=set)  # in this run

    @property
    def alarming(self) -> list[Withheld]:
        """The new ones, but for values that the site itself says it could not give."""
        new = (one for one in self.records if one.is_new)
        return [one for one in new if one.suspect.evidence[0].sign != Sign.ERRORS]

    @cached_property
    def reports(self) -> list[SuspectReport]:
        """One for each piece of evidence, that on the most records first."""
        groups: dict[Evidence, list[Withheld]] = defaultdict(list)
        for record in sorted(self.records, key=lambda record: record.version.record_id):
            for evidence in record.suspect.evidence:
                groups[evidence].append(record)
        reports = []
        for evidence, own in sorted(groups.items(), key=lambda group: -len(group[1])):
            count = f"{len(own):,} of {max(self.among, len(own)):,}"
            message = f"{evidence.field}: {count} {evidence.in_words(len(own))}"
            shown = [one for one in own if one.suspect.evidence[0] == evidence][:SAMPLES]
            figures = (evidence.sign.value, message, len(own), list(map(_example, shown)))
            reports.append(SuspectReport(evidence.table, evidence.field, *figures, *evidence[3:]))
        return reports


def _example(withheld: Withheld) -> SuspectExample:
    version, suspect = withheld.version, withheld.suspect
    pages = (suspect.old_capture, suspect.new_capture)
    return SuspectExample(
        shown_key(version.key), version.url, suspect.before, suspect.after, *pages
    )
