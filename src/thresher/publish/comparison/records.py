"""Pair a record with its published version, and describe it if it is suspect."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from thresher.extract import truncation
from thresher.extract.fields import excerpt
from thresher.model import jsontext
from thresher.model.suspects import Evidence, Suspect
from thresher.model.table import Row
from thresher.publish.comparison.archived_pages import ArchivedPages
from thresher.publish.comparison.evidence import ValueEntry
from thresher.publish.comparison.findings import is_blank, is_distinctive
from thresher.publish.comparison.published_values import plain_text
from thresher.store.published.history import Version

_SHOWN_CHARACTERS = 200

Parts = Sequence[tuple[bytes, Row]]  # extractions, each with what it says of one record


@dataclass(eq=False)
class ComparedRecord:
    """A record as a run read it, beside the published one."""

    new: Version
    parts: Parts  # the winner first
    old: Version | None  # for a new record, the lost one that it may be
    place: int = 0  # among the rows of its page
    old_parts: Parts = ()
    entries: dict[str, ValueEntry] = field(default_factory=dict)
    edited: set[str] = field(default_factory=set)  # fields that are read by other rules now

    def __post_init__(self) -> None:
        self.row: Row = jsontext.loads(self.new.data)
        self.old_row: Row = jsontext.loads(self.old.data) if self.old else {}

    @property
    def evidence(self) -> list[Evidence]:
        """The evidence against all of the record's values, the strongest first."""
        found = (evidence for entry in self.entries.values() for evidence in entry.evidence)
        return sorted(found, key=lambda evidence: evidence.sign.rank)

    def extraction(self, name: str) -> bytes:
        """Return the extraction that gave a field its new value."""
        return _extraction_with(self.parts, name, self.row) or self.new.extraction_id

    def old_extraction(self, name: str) -> bytes:
        """Return the latest extraction that gave a field its published value."""
        assert self.old
        return _extraction_with(self.old_parts, name, self.old_row) or self.old.extraction_id


def _extraction_with(parts: Parts, name: str, row: Row) -> bytes | None:
    return next((id for id, part in parts if name in part and part[name] == row.get(name)), None)


def as_suspect(
    record: ComparedRecord, evidence: Sequence[Evidence], pages: ArchivedPages
) -> Suspect:
    """Return the record as a suspect, with the values and pages of its first evidence."""
    table, name = evidence[0].table, evidence[0].field

    def as_shown(extraction_id: bytes, row: Row) -> tuple[str, str | None]:
        page = pages.page_showing(extraction_id, table, row, name)
        trace = page and pages.trace(page, table, row, name)
        value = trace.text if trace and trace.text and not trace.field.many else row.get(name)
        text = "" if is_blank(value) else excerpt(value)[:_SHOWN_CHARACTERS]
        return text, page.capture.id.hex() if page and page.capture else None

    after, new_capture = as_shown(record.extraction(name), record.row)
    before = old_capture = None
    if record.old:
        before, old_capture = as_shown(record.old_extraction(name), record.old_row)
    best = {found.field: found for found in reversed(evidence)}.values()
    return Suspect(
        tuple(found for found in evidence if found in best),
        before,
        after,
        old_capture,
        new_capture,
        lesser=tuple(found for found in evidence if found not in best),
        extraction=record.new.extraction_id.hex(),
        fetched_at=record.new.fetched_at,
    )


class LostRecordMatcher:
    """Finds the lost record that a new one may be, under a key that is misread."""

    def __init__(self, lost: Iterable[Version], key: Collection[str]) -> None:
        self._key = key
        self._values = {old: _values(jsontext.loads(old.data)) for old in lost}
        self._by_value: dict[str, Version | None] = {}  # None for what several share
        for old, values in self._values.items():
            for value in (old.url, *filter(is_distinctive, values)):
                self._by_value[value] = None if value in self._by_value else old

    def take_match(self, row: Row, url: str | None) -> Version | None:
        """Take the lost record with most of these values, this key uncut, or the same page."""
        values = _values(row)
        votes = Counter(filter(None, map(self._by_value.get, values)))
        for old, _ in votes.most_common(1):
            shared = len(values & self._values.get(old, set()))
            if shared and 2 * shared >= len(values) - len(self._key):
                del self._values[old]
                return old
        if cut := [
            str(row[name]) for name in self._key if truncation.ELLIPSIS.search(str(row.get(name)))
        ]:
            for old, known in self._values.items():
                if any(
                    truncation.is_shortened_from(text, whole) for text in cut for whole in known
                ):
                    del self._values[old]
                    return old
        alone = self._by_value.get(url) if url else None
        return alone if alone and self._values.pop(alone, None) else None


def _values(row: Row) -> set[str]:
    return {plain_text(value) for value in row.values() if not is_blank(value)}
