"""Compare one table's new and changed records with what was published."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from thresher.extract.fields import shown
from thresher.extract.tracing import CANNOT_READ, UNREADABLE, Trace
from thresher.model import jsontext
from thresher.model.suspects import Evidence, Suspect
from thresher.model.table import Row, Table
from thresher.publish.census import Census
from thresher.publish.comparison import shapes, ways, weighing
from thresher.publish.comparison.findings import Change, is_blank
from thresher.publish.comparison.newcomers import Newcomers
from thresher.publish.comparison.pages import Pages
from thresher.publish.comparison.partners import Partners
from thresher.publish.comparison.usual import Usual, plain
from thresher.publish.comparison.weighing import Entry, Sizes
from thresher.publish.comparison.witnesses import Witnesses
from thresher.publish.merge import Step, differs
from thresher.source.source import Source
from thresher.store.database import batches
from thresher.store.published.history import Version

_BATCH = 5_000
# After this many records in a row that are sound, the rest are judged without their pages.
_ENOUGH_SOUND = 10_000
_SHOWN_CHARACTERS, _LOST_TRIED = 200, 200

Parts = Sequence[tuple[bytes, Row]]  # extractions, each with what it says of one record


@dataclass(eq=False)
class Compared:
    """A record that is new or has changed."""

    new: Version
    parts: Parts  # the winner first
    old: Version | None  # for a new record, the lost one that it may be
    old_parts: Parts = ()
    entries: dict[str, Entry] = field(default_factory=dict)
    edited: set[str] = field(default_factory=set)  # fields that are read by other rules now

    def __post_init__(self) -> None:
        self.row: Row = jsontext.loads(self.new.data)
        self.old_row: Row = jsontext.loads(self.old.data) if self.old else {}

    @property
    def evidence(self) -> list[Evidence]:
        """The strongest first."""
        found = (entry.evidence for entry in self.entries.values() if entry.evidence)
        return sorted(found, key=lambda evidence: evidence.sign.rank)

    def extraction(self, name: str) -> bytes:
        """Return the one that gave the field its new value."""
        return _giving(self.parts, name, self.row) or self.new.extraction_id

    def old_extraction(self, name: str) -> bytes:
        """Return the latest that gave it the published value."""
        assert self.old
        return _giving(self.old_parts, name, self.old_row) or self.old.extraction_id


def _giving(parts: Parts, name: str, row: Row) -> bytes | None:
    return next((id for id, part in parts if name in part and part[name] == row.get(name)), None)


class Comparison:
    def __init__(self, source: Source, table: Table, pages: Pages, census: Census) -> None:
        self._source, self._table, self._pages, self._census = source, table.name, pages, census
        fields = source.fields_in(table.name).items()
        self._fields = {name: rule for name, rule in fields if rule.track and rule.value is None}
        self._key = table.key
        self._usual = Usual(census.sample.published)
        self._witnesses = Witnesses(pages, table.name, census.sample)
        self._partners = Partners(census.sample.lost, table.key)
        self._sound = 0

    def compare(self, steps: Iterable[Step], count: int) -> Iterator[Compared]:
        """Yield the records of these `count` steps, each with its evidence. They come by page."""
        for batch in batches(steps, _BATCH):
            records = [self._record(step) for step in batch]
            self._find_old_parts(records)
            self._judge_changes([one for one in records if one.old], len(batch) / count)
            self._judge_newcomers(records)
            weighing.spread_over_pages(self._table, _entries(records))
            is_sound = not any(entry.evidence for entry in _entries(records))
            self._sound = self._sound + len(records) if is_sound else 0
            yield from records

    def count_corrections(self) -> int:
        """Estimate how many records are lost only because the reader has been corrected."""
        sample, is_corrected = self._census.sample, self._pages.is_read_otherwise
        tried = sample.lost[:: max(len(sample.lost) // _LOST_TRIED, 1)]
        count = sum(
            is_corrected(old.extraction_id, self._table, jsontext.loads(old.data)) for old in tried
        )
        return round(sample.lost_count * count / max(len(tried), 1))

    def suspect(self, record: Compared, evidence: Sequence[Evidence]) -> Suspect:
        """Describe the record, by its first evidence."""
        name, sides = evidence[0].field, []
        old = [(record.old_extraction(name), record.old_row)] if record.old else []
        for id, row in [(record.extraction(name), record.row), *old]:
            page = self._pages.holder(id, self._table, name)
            trace = page and self._pages.trace(page, self._table, row, name)
            is_shown = trace and trace.text and not isinstance(trace.value, list)
            value = trace.text if trace and is_shown else row.get(name)
            text = "" if is_blank(value) else shown(value)[:_SHOWN_CHARACTERS]
            sides.append((text, page.capture.id.hex() if page and page.capture else None))
        (after, new_capture), (before, old_capture) = [*sides, (None, None)][:2]
        return Suspect(tuple(evidence), before, after or "", old_capture, new_capture)

    @property
    def _reads_pages(self) -> bool:
        return self._sound < _ENOUGH_SOUND

    def _record(self, step: Step) -> Compared:
        assert step.begun
        new, parts = step.begun, [(id, jsontext.loads(data)) for id, data in step.parts]
        if step.ended or not self._census.sample.lost:
            return Compared(new, parts, step.ended)
        page = self._pages.extracted(new.extraction_id)
        own_page = new.url if page and page.rows == 1 else None
        return Compared(new, parts, self._partners.take(jsontext.loads(new.data), own_page))

    def _find_old_parts(self, records: list[Compared]) -> None:
        """A version names the page that first gave it, which may be many redesigns ago."""
        wanted = {one.old.record_id: one for one in records if one.old and self._reads_pages}
        for part in self._pages.replaced_parts(self._table) if wanted else ():
            if record := wanted.get(part.record_id):
                found = (part.extraction_id, jsontext.loads(part.data))
                is_own = record.old and part.data == record.old.data
                record.old_parts = (
                    [found, *record.old_parts] if is_own else [*record.old_parts, found]
                )

    def _judge_changes(self, records: list[Compared], share: float) -> None:
        earlier: dict[str, set[str]] = defaultdict(set)
        for record in records:
            for name in self._fields:
                earlier[name].add(plain(record.old_row.get(name)))
        for record in records:
            for name in self._fields:
                if differs(record.old_row.get(name), record.row.get(name)):
                    self._judge_change(record, name, earlier[name])
                else:
                    self._witnesses.add(name, record.extraction(name), record.row, is_present=True)
        census = self._census
        read = max(
            census.paired + sum(one.new.change == "created" for one in records), len(records)
        )
        filled = Counter(name for one in records for name, value in one.old_row.items() if value)
        had = {name: max(census.filled_before[name] * share, filled[name]) for name in self._fields}
        sizes = Sizes(max(read * share, len(records)), had)
        weighing.weigh(self._table, list(_entries(records)), sizes, self._witnesses.count)

    def _judge_change(self, record: Compared, name: str, earlier: set[str]) -> None:
        change = self._change(record, name)
        page = self._pages.holder(record.extraction(name), self._table, name)
        if change is None or page is None:
            return
        entry = Entry(name, page.id, page.rows, plain(change.before))
        for findings in (shapes.findings(change, self._usual, earlier), ways.findings(change)):
            with suppress(*CANNOT_READ):  # a page may be read in one way and not in another
                entry.findings += ((one, ways.aspect(one.sign, change.now)) for one in findings)
        record.entries[name] = entry
        self._witnesses.add(name, record.old_extraction(name), record.old_row, is_present=False)

    def _change(self, record: Compared, name: str) -> Change | None:
        """Return None if it is the source or the reader that has changed, and not the site."""
        pages, table, old = self._pages, self._table, record.old_row
        own = pages.extracted(record.old_extraction(name))
        page = own and (pages.holder(own.id, table, name) or own)
        source = page and pages.source_of(page)
        if not (page and source and pages.reads_alike(source, table, name)):
            record.edited.add(name)
            return None
        then = pages.trace(page, table, old, name) if self._reads_pages else None
        before = then.value if then else old.get(name)
        is_outdated = not then and pages.is_outdated(page)
        if is_outdated or before is UNREADABLE or not differs(before, record.row.get(name)):
            self._census.excuse(name, old.get(name), record.row.get(name))
            return None
        now = self._trace(record, name) if then else None
        traces = (then, now) if then and now and _is_one_finder(then, now) else (None, None)
        return Change(name, self._fields[name], old | {name: before}, record.row, *traces)

    def _trace(self, record: Compared, name: str) -> Trace | None:
        page = self._pages.holder(record.extraction(name), self._table, name)
        has_a_page = page and self._reads_pages
        return (
            self._pages.trace(page, self._table, record.row, name) if page and has_a_page else None
        )

    def _judge_newcomers(self, records: list[Compared]) -> None:
        of_changed = {entry.evidence for entry in _entries(records) if entry.evidence}
        new = [record for record in records if not record.old]
        for name in self._fields if new else ():
            owners: dict[Entry, Compared] = {}
            for record in new:
                page = self._pages.holder(record.extraction(name), self._table, name)
                if page and not is_blank(record.row.get(name)):
                    entry = record.entries[name] = Entry(name, page.id, page.rows, None)
                    owners[entry] = record
            rows = {entry: record.row for entry, record in owners.items()}
            trace = partial(self._trace_of, owners)
            newcomers = Newcomers(self._table, name, rows, trace, self._witnesses)
            newcomers.judge({one for one in of_changed if one.field == name}, self._usual)
            if name == next((key for key in self._key if key in self._fields), None):
                newcomers.mark_adverts()

    def _trace_of(self, owners: dict[Entry, Compared], entry: Entry) -> Trace | None:
        return self._trace(owners[entry], entry.field)


def _is_one_finder(then: Trace, now: Trace) -> bool:
    """A record may come from a listing in one run, and from its own page in the next."""
    keys = ("css", "xpath", "json_", "first")
    return all(getattr(then.field, key) == getattr(now.field, key) for key in keys)


def _entries(records: Iterable[Compared]) -> Iterator[Entry]:
    return (entry for record in records for entry in record.entries.values())
