"""Compare one table's new and changed records with what was published, to find the suspects."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import partial
from itertools import groupby

from thresher.extract.tracing.trace import UNREADABLE, Trace
from thresher.extract.tracing.tracer import READ_ERRORS
from thresher.model import jsontext
from thresher.model.ids import key_of
from thresher.model.suspects import Evidence, Sign
from thresher.model.table import Row, Table
from thresher.publish.comparison import shape_signs, trace_signs
from thresher.publish.comparison.archived_pages import ArchivedPages
from thresher.publish.comparison.evidence import (
    Sizes,
    ValueEntry,
    confirm_findings,
    spread_over_pages,
)
from thresher.publish.comparison.findings import ValueChange, is_blank
from thresher.publish.comparison.new_values import NewValues
from thresher.publish.comparison.published_values import Precedents, ValueProfile, plain_text
from thresher.publish.comparison.records import ComparedRecord, LostRecordMatcher
from thresher.publish.comparison.shape_signs import ValueSwaps
from thresher.publish.merge import MergeStep, differs
from thresher.publish.table_stats import RecordSample, TableStats
from thresher.source.fields import Field
from thresher.source.source import Source
from thresher.store.database import batches
from thresher.store.published.extractions import ExtractionOutline

_BATCH = 5_000
# After this many records in a row that are sound, the rest are judged without their pages.
_ENOUGH_SOUND = 10_000
# Unchanged records. The rest are read only if one of the first is suspect.
_TRIED, _FIRST_TRIED = 20, 3


def _is_compared(rule: Field) -> bool:
    """Return False for a value that only the source, or the row's other values, can change."""
    is_computed = rule.is_derived and not rule.reads_parent
    return rule.track and rule.value is None and not is_computed


class Comparison:
    """Takes a table's changes through the steps that the package's docstring lists."""

    def __init__(
        self,
        source: Source,
        table: Table,
        pages: ArchivedPages,
        stats: TableStats,
        known: Set[Evidence],
    ) -> None:
        """`known` is the evidence that recent runs have shown, and that nobody has accepted."""
        self._known = known
        self._source, self._table, self._pages, self._stats = source, table.name, pages, stats
        fields = source.fields_in(table.name).items()
        self._fields = {name: rule for name, rule in fields if _is_compared(rule)}
        self._is_keyed_by_position = any(rule.position for n, rule in fields if n in table.key)
        self._key = table.key
        self._profile = ValueProfile(stats.sample.published)
        self._precedents = Precedents(pages, table.name, stats.sample)
        self._lost_records = LostRecordMatcher(stats.sample.lost, table.key)
        self._sound = 0

    def compare(self, steps: Iterable[MergeStep], count: int) -> Iterator[ComparedRecord]:
        """Yield the record of each step with its evidence. The `count` steps must come by page."""
        for batch in batches(steps, _BATCH):
            records = [self._record(step) for step in batch]
            self._find_old_parts(records)
            moved = self._moved_rows(records) if self._is_keyed_by_position else set()
            changed = [r for r in records if r.old and r.new.record_id not in moved]
            self._judge_changes(changed, len(batch) / count)
            self._judge_new_values(records)
            spread_over_pages(self._table, _entries(records))
            is_sound = not any(entry.evidence for entry in _entries(records))
            self._sound = self._sound + len(records) if is_sound else 0
            yield from records

    @property
    def _reads_pages(self) -> bool:
        return self._sound < _ENOUGH_SOUND

    def _moved_rows(self, records: list[ComparedRecord]) -> set[bytes]:
        """Return the records that changed because a whole row has moved to another position."""
        names = [name for name in self._fields if name not in self._key]

        def values(row: Row) -> str:
            return key_of([row.get(name) for name in names])

        lost = [jsontext.loads(version.data) for version in self._stats.sample.lost]
        before = {*map(values, lost), *(values(record.old_row) for record in records if record.old)}
        after = {values(record.row) for record in records}
        return {
            record.new.record_id
            for record in records
            if values(record.row) in before or values(record.old_row) in after
        }

    def _record(self, step: MergeStep) -> ComparedRecord:
        """Pair a step's new version with the published one, or with a lost record like it."""
        assert step.begun
        new, parts = step.begun, [(id, jsontext.loads(data)) for id, data in step.parts]
        if step.ended or not self._stats.sample.lost:
            return ComparedRecord(new, parts, step.ended, step.place)
        page = self._pages.extracted(new.extraction_id)
        kind = page and self._source.spec.pages.get(page.page_kind)
        is_its_own = (
            page and kind and page.rows == 1 and not any(record.each for record in kind.record)
        )
        own_page = new.url if is_its_own else None
        lost = self._lost_records.take_match(jsontext.loads(new.data), own_page)
        return ComparedRecord(new, parts, lost, step.place)

    def _find_old_parts(self, records: list[ComparedRecord]) -> None:
        """Attach to each record the parts that last gave it.

        Its version names only the page that first gave it, which may be many redesigns ago.
        """
        wanted = {
            record.old.record_id: record for record in records if record.old and self._reads_pages
        }
        for part in self._pages.replaced_parts(self._table) if wanted else ():
            if record := wanted.get(part.record_id):
                found = (part.extraction_id, jsontext.loads(part.data))
                is_own = record.old and part.data == record.old.data
                record.old_parts = (
                    [found, *record.old_parts] if is_own else [*record.old_parts, found]
                )

    def _judge_changes(self, records: list[ComparedRecord], share: float) -> None:
        """Find the evidence against changed values. The records are this `share` of all."""
        by_page = groupby(records, lambda record: record.new.extraction_id)
        pages = [sorted(own, key=lambda record: record.place) for _, own in by_page]
        swaps = {
            name: ValueSwaps(
                [(record.old_row.get(name), record.row.get(name)) for record in own]
                for own in pages
            )
            for name in self._fields
        }
        for record in records:
            for name in self._fields:
                if differs(record.old_row.get(name), record.row.get(name)):
                    self._judge_change(record, name, swaps[name])
                else:
                    self._precedents.add(name, record.extraction(name), record.row, is_present=True)
        stats = self._stats
        rekeyed = sum(record.new.change == "created" for record in records)
        read = max(stats.paired + rekeyed, len(records))
        filled = Counter(
            name for record in records for name, value in record.old_row.items() if value
        )
        had = {name: max(stats.filled_before[name] * share, filled[name]) for name in self._fields}
        sizes = Sizes(max(read * share, len(records)), had)
        confirm_findings(
            self._table, list(_entries(records)), sizes, self._precedents.count, self._known
        )

    def _judge_change(self, record: ComparedRecord, name: str, swaps: ValueSwaps) -> None:
        change = self._change(record, name)
        page = self._page_showing(record, name)
        if change is None or page is None:
            return
        if change.is_a_sale and change.after:
            self._stats.only_value.pop(name, None)
        entry = ValueEntry(name, page.id, page.rows, plain_text(change.before))
        for findings in (
            shape_signs.findings(change, self._profile, swaps),
            trace_signs.findings(change),
        ):
            with suppress(*READ_ERRORS):  # a page may be read in one way and not in another
                entry.findings += (
                    (finding, trace_signs.aspect(finding.sign, change.now)) for finding in findings
                )
        record.entries[name] = entry
        self._precedents.add(name, record.old_extraction(name), record.old_row, is_present=False)

    def _change(self, record: ComparedRecord, name: str) -> ValueChange | None:
        """Describe a field's change. Return None if the source or the reader made it."""
        pages, table, old = self._pages, self._table, record.old_row
        own = pages.extracted(record.old_extraction(name))
        page = own and (pages.page_showing(own.id, table, old, name) or own)
        source = page and pages.source_of(page)
        is_edited = not (source and pages.reads_alike(source, table, name))
        then = pages.trace(page, table, old, name) if page and self._reads_pages else None
        if page and then and is_edited:
            # An edit that reads the old page just as before is no reason to believe a new value.
            now = pages.trace(page, table, old, name, as_now=True)
            is_edited, then = (
                not (now and now.reads_same_place(then) and now.value == then.value),
                now,
            )
        if page is None or is_edited:
            record.edited.add(name)
            return None
        before = then.value if then else old.get(name)
        is_lost = not then and self._reads_pages and pages.is_read_otherwise(page.id, table, old)
        if is_lost or before is UNREADABLE or not differs(before, record.row.get(name)):
            self._stats.discount_change(name, old.get(name), record.row.get(name))
            return None
        now = self._trace(record, name) if then else None
        traces = (then, now) if then and now and _is_one_finder(then, now) else (None, None)
        return ValueChange(
            name, self._fields[name], self._key, old | {name: before}, record.row, *traces
        )

    def _trace(self, record: ComparedRecord, name: str) -> Trace | None:
        page = self._page_showing(record, name)
        if not (page and self._reads_pages):
            return None
        return self._pages.trace(page, self._table, record.row, name)

    def _page_showing(self, record: ComparedRecord, name: str) -> ExtractionOutline | None:
        return self._pages.page_showing(record.extraction(name), self._table, record.row, name)

    def _judge_new_values(self, records: list[ComparedRecord]) -> None:
        known = set(self._known).union(*(entry.evidence for entry in _entries(records)))
        first_key = next((name for name in self._key if name in self._fields), None)
        for name in self._fields:
            owners: dict[ValueEntry, ComparedRecord] = {}
            for record in records:
                is_new = is_blank(record.old_row.get(name)) and not is_blank(record.row.get(name))
                page = self._page_showing(record, name) if is_new else None
                if page and name not in record.edited:
                    entry = ValueEntry(name, page.id, page.rows, None)
                    owners[record.entries.setdefault(name, entry)] = record
            self._judge_missing_values(name, records, known)
            if not owners:
                continue
            rows = {entry: record.row for entry, record in owners.items()}
            field, trace = (self._table, name), partial(self._trace_of, owners)
            new_values = NewValues(field, rows, trace, self._precedents, self._profile)
            new_values.judge([evidence for evidence in known if evidence[:2] == field])
            if name == first_key:
                new_values.mark_adverts()

    def _judge_missing_values(
        self, name: str, records: list[ComparedRecord], known: Set[Evidence]
    ) -> None:
        """Suspect a new record's empty field, if a fault has emptied others on its page."""
        emptied = {
            record.new.extraction_id
            for record in records
            if name in record.entries
            and record.entries[name].evidence
            and is_blank(record.row.get(name))
        }
        errors = Evidence(self._table, name, Sign.ERRORS)
        for record in records:
            if record.old or not is_blank(record.row.get(name)):
                continue
            page = record.new.extraction_id
            trace = self._trace(record, name) if errors in known else None
            if trace and trace_signs.reports_errors(trace):
                record.entries[name] = ValueEntry(name, page, 1, None, [], [errors])
            elif page in emptied:
                evidence = Evidence(self._table, name, Sign.SAME_PAGE)
                record.entries[name] = ValueEntry(name, page, 1, None, [], [evidence])

    def _trace_of(
        self, owners: dict[ValueEntry, ComparedRecord], entry: ValueEntry
    ) -> Trace | None:
        return self._trace(owners[entry], entry.field)


def _is_one_finder(then: Trace, now: Trace) -> bool:
    """Return True if one finder gave both traces, and not a listing's and then a page's own."""
    keys = ("css", "xpath", "json_", "first")
    return all(getattr(then.field, key) == getattr(now.field, key) for key in keys)


def _entries(records: Iterable[ComparedRecord]) -> Iterator[ValueEntry]:
    return (entry for record in records for entry in record.entries.values())


def unchanged_suspects(
    table: Table, sample: RecordSample, pages: ArchivedPages
) -> tuple[list[ComparedRecord], int]:
    """Return the sampled records whose unchanged figures mean something else, and the count tried.

    The list is empty unless they are at least half of the sample.
    """
    records = [ComparedRecord(new, (), old) for old, new in sample.reread[:_TRIED]]
    for column in table.columns:
        for number, record in enumerate(records if column.type in ("integer", "decimal") else ()):
            if number == _FIRST_TRIED and not any(
                column.name in other.entries for other in records
            ):
                break
            _judge_unchanged_value(record, table.name, column.name, pages)
    found = [record for record in records if record.entries]
    return found if 2 * len(found) >= len(records) else [], len(records)


def _judge_unchanged_value(
    record: ComparedRecord, table: str, name: str, pages: ArchivedPages
) -> None:
    old, new = (
        pages.page_showing(id, table, record.row, name)
        for id in (record.old_extraction(name), record.extraction(name))
    )
    then = old and pages.trace(old, table, record.row, name, as_now=True)
    if not (new and then and then.field.track and then.value and then.currency):
        return
    now = pages.trace(new, table, record.row, name)
    if not (now and then.value == now.value):
        return
    if found := trace_signs.unchanged_value_finding(then, now, record.row):
        evidence = [Evidence(table, name, found.sign, found.then, found.now)]
        record.entries[name] = ValueEntry(
            name, new.id, new.rows, plain_text(then.value), evidence=evidence
        )
