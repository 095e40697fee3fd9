"""Keep a table's suspect values out of a draft, unless a person has accepted them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from thresher.model import jsontext
from thresher.model.ids import record_id
from thresher.model.suspects import Evidence, Sign
from thresher.model.table import Table
from thresher.publish.comparison import compare
from thresher.publish.comparison.archived_pages import ArchivedPages
from thresher.publish.comparison.compare import Comparison
from thresher.publish.comparison.records import ComparedRecord, as_suspect
from thresher.publish.merge import MergeStep
from thresher.publish.suspects import SuspectDecisions, TableSuspects, Withheld
from thresher.publish.table_stats import RecordSample, TableStats
from thresher.store.disk_collections import DiskDict
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.published.history import StagedPart, Version

_LOST_TRIED = 200
_FEWEST_TO_HOLD = 3  # or all that a smaller table has


class Withholder:
    """Withholds one table's suspects: call `set_aside`, `judge` and `release`, in that order.

    The changes wait on disk meanwhile, since whether one is suspect depends on all the others.
    """

    def __init__(
        self,
        table: Table,
        waiting: DiskDict[MergeStep],
        pages: ArchivedPages,
        decisions: SuspectDecisions,
        keep_alive: Callable[[], None],
    ) -> None:
        self._table, self._waiting, self._pages, self._decisions = table, waiting, pages, decisions
        self._keep_alive, self._count = keep_alive, 0
        self._kept: dict[bytes, Version | None] = {}  # in place of each withheld change
        self.suspects = TableSuspects()

    def set_aside(self, steps: Iterable[MergeStep]) -> Iterator[MergeStep]:
        """Store the steps that change a record, and yield the others."""
        for number, step in enumerate(steps):
            self._keep_alive()
            if step.begun and not step.begun.change:
                yield step
            else:
                # Sort by page. An id begins with a time, so reversed ids shuffle the pages, and
                # any batch is a fair sample of them all.
                page = step.begun.extraction_id[::-1].hex() if step.begun else ""
                self._waiting.put(page, step, number)
                self._count += step.begun is not None

    def judge(self, comparison: Comparison, stats: TableStats, limit: float) -> None:
        """Find the suspects. Over the share `limit` of the records read, they hold the run."""
        begun = (step for step in self._waiting.values() if step.begun)
        for record in comparison.compare(begun, self._count):
            self._keep_alive()
            letter = self._decisions.letters.get((self._table.name, record.new.key))
            if evidence := self._unaccepted_evidence(record, letter):
                suspect, is_new = as_suspect(record, evidence, self._pages), letter is None
                self.suspects.records.append(Withheld(record.new, record.row, suspect, is_new))
                self._keep(record, evidence[0].field)
            for found in record.evidence:
                if found.sign == Sign.ERRORS:
                    stats.discount_change(found.field, record.old_row.get(found.field), None)
        stats.corrected = self._count_corrections(stats.sample)
        is_all_new = all(record.is_new for record in self.suspects.records)
        self.suspects.among = stats.read if is_all_new else max(stats.read, stats.published)
        count = len(self.suspects.counted_for_hold)
        fewest = min(_FEWEST_TO_HOLD, max(stats.published, 1))
        is_many = count >= fewest and count > limit * stats.read
        is_many = is_many or self._judge_unchanged(stats.sample, limit)
        self.suspects.are_many = is_many and self._decisions.may_hold
        if self._decisions.accepts_all:
            for withheld in self.suspects.records:
                self.suspects.accepted.update(withheld.suspect.evidence, withheld.suspect.lesser)
            self.suspects.records = []
        if self._decisions.accepts_all or self.suspects.are_many:
            self._kept = {}

    def _count_corrections(self, sample: RecordSample) -> int:
        """Estimate how many records are lost only because the reader has been corrected."""
        tried = sample.lost[:: max(len(sample.lost) // _LOST_TRIED, 1)]
        rows = ((old.extraction_id, jsontext.loads(old.data)) for old in tried)
        count = sum(self._pages.is_read_otherwise(id, self._table.name, row) for id, row in rows)
        return round(sample.lost_count * count / max(len(tried), 1))

    def _judge_unchanged(self, sample: RecordSample, limit: float) -> bool:
        """Return True if a sample of the unchanged records is suspect. That can only hold a run."""
        if limit >= 1 or not (self._decisions.may_hold or self._decisions.accepts_all):
            return False
        found, tried = compare.unchanged_suspects(self._table, sample, self._pages)
        earlier = len(self.suspects.records)
        for record in found:
            if evidence := self._unaccepted_evidence(record, None):
                suspect = as_suspect(record, evidence, self._pages)
                self.suspects.records.append(Withheld(record.new, record.row, suspect, True))
                self.suspects.among = tried
        return len(self.suspects.records) > earlier

    def release(self, counts: Counter[str]) -> Iterator[MergeStep]:
        """Yield the steps that waited, in their order, and take those withheld off the counts."""
        for step in self._waiting.by_number():
            version = step.begun or step.ended
            assert version
            if version.record_id not in self._kept:
                yield step
                continue
            counts[step.outcome] -= 1
            counts["rows"] += bool(step.ended) - bool(step.begun)
            counts["kept"] += bool(step.ended)
            kept = self._kept[version.record_id]
            if step.ended and kept != step.ended:
                yield MergeStep(step.ended, kept)

    @property
    def unpublished(self) -> list[Version]:
        """The withheld records that the table has no version of."""
        versions = (record.version for record in self.suspects.records)
        return [new for new in versions if self._kept.get(new.record_id, new) is None]

    def _unaccepted_evidence(
        self, record: ComparedRecord, letter: StoredLetter | None
    ) -> list[Evidence]:
        """Return the evidence against the record that nobody has accepted or dismissed."""
        found = [
            evidence for evidence in record.evidence if not self._is_accepted(record, evidence)
        ]
        if not (letter and (suspect := letter.letter.suspect)):
            return found
        letter_row, reported = letter.letter.row or {}, (*suspect.evidence, *suspect.lesser)
        same = {name for name, value in record.row.items() if value == letter_row.get(name)}
        if letter.state == "open":
            # A value stays suspect though the others that made it a pattern have been mended.
            changed = {name for name in same if record.row[name] != record.old_row.get(name)}
            lasting = [
                evidence for evidence in reported if evidence.field in changed - record.edited
            ]
            return list(dict.fromkeys([*lasting, *found]))
        if record.old is None:
            self.suspects.accepted.update(reported)
        seen = same & {evidence.field for evidence in reported}
        return [
            evidence
            for evidence in found
            if evidence not in reported and evidence.field not in seen
        ]

    def _is_accepted(self, record: ComparedRecord, evidence: Evidence) -> bool:
        """Return True if a person accepted this evidence after the record's page was last read.

        A run of a few pages may have shown it, and the others show it when they are due.
        """
        times = [
            accepted.at for accepted in self._decisions.accepted if accepted.evidence == evidence
        ]
        if not (times and record.old):
            return bool(times)
        page = self._pages.extracted(record.old_extraction(evidence.field))
        return page is not None and page.fetched_at < max(times)

    def _keep(self, record: ComparedRecord, name: str) -> None:
        """Keep a suspect's published version as stale, naming the last page that gave it.

        The next run compares with that page.
        """
        self._kept[record.new.record_id] = None
        if old := record.old:
            page = None if old.stale else self._pages.extracted(record.old_extraction(name))
            origin = {"extraction_id": page.id, "fetched_at": page.fetched_at} if page else {}
            stale = old._replace(change=None, stale=True, **origin)  # type: ignore[arg-type]
            self._kept[old.record_id] = old if old.stale else stale


def withheld_parts(table: str, decisions: SuspectDecisions) -> list[StagedPart]:
    """Return the withheld rows of a table as parts, which count where no page has their record.

    In append mode a row may have left its page before a person has judged it.
    """
    parts = []
    for (name, key), letter in decisions.letters.items():
        if name == table and key and letter.version and (suspect := letter.letter.suspect):
            part = StagedPart(
                record_id=record_id(key),
                key=key,
                data=jsontext.dumps(letter.letter.row),
                number=0,
                extraction_id=bytes.fromhex(suspect.extraction),
                page_kind=letter.page_kind,
                version=letter.version,
                url=letter.url,
                fetched_at=suspect.fetched_at,
                read_run=None,
                superseded=False,
                in_run=False,
                is_news=False,
                is_look=True,
                doubt=None,
            )
            parts.append(part)
    return sorted(parts)
