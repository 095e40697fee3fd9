"""Count and sample a table's old and new records as they are merged, for the checks to judge."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from typing import Any

from thresher.model import jsontext
from thresher.model.table import Row
from thresher.store.published.history import StagedPart, Version

MOST_UNCHANGED = 200
_MOST_PUBLISHED, _MOST_LOST = 1_000, 5_000
_MOST_CHARACTERS = 20_000_000
MAX_EXAMPLES = 3
_VALUES_COUNTED, _FEW = 1_000, 5
_NOTHING: tuple[Any, ...] = (None, "", [])


class RecordSample:
    """A sample of a table's records, bounded in size, for changed values to be compared with."""

    def __init__(self) -> None:
        self.published: list[str] = []
        # Each is the id of an extraction, and the unchanged record that it gives.
        self.unchanged: list[tuple[bytes, str]] = []  # that the run read
        self.unread: list[tuple[bytes, str]] = []  # that it did not
        self.reread: list[tuple[Version, Version]] = []  # as published, and as another page has it
        self.lost: list[Version] = []  # that no page gives a valid row for
        self.lost_count = 0
        self._room = _MOST_CHARACTERS

    def see_published(self, old: Version) -> None:
        """Sample a published record."""
        if len(self.published) < _MOST_PUBLISHED and self._fits(old.data):
            self.published.append(old.data)

    def see_unchanged(self, old: Version, part: StagedPart) -> None:
        """Sample a record that this part gives just as it was published."""
        known = self.unchanged if part.is_news else self.unread
        if len(known) < MOST_UNCHANGED and self._fits(old.data):
            known.append((part.extraction_id, old.data))
            if part.extraction_id != old.extraction_id and not part.doubt:
                self.reread.append(
                    (old, old._replace(extraction_id=part.extraction_id, url=part.url))
                )

    def see_lost(self, old: Version) -> None:
        """Count and sample a record that no page gives a valid row for."""
        self.lost_count += 1
        if len(self.lost) < _MOST_LOST and self._fits(old.data):
            self.lost.append(old)

    def _fits(self, data: str) -> bool:
        self._room -= len(data)
        return self._room > 0


class ValueCounts:
    """Counts a field's values, until a thousand distinct ones have been seen."""

    def __init__(self) -> None:
        self.values: Counter[Hashable] = Counter()

    def see(self, value: Any) -> None:
        """Count a value, unless it is empty."""
        if value not in _NOTHING and len(self.values) < _VALUES_COUNTED:
            self.values[_hashable(value)] += 1

    def is_one_of_few(self, value: Any) -> bool:
        """Return True if the field has only a few values, and this is among them."""
        return len(self.values) <= _FEW and _hashable(value) in self.values

    @property
    def commonest_share(self) -> float:
        """The share of all values that the commonest has."""
        return max(self.values.values(), default=1) / max(self.values.total(), 1)


class TableStats:
    """The counts of one table's merge.

    A record is `read` if the run asked for its page, or is the first to publish that page. It is
    `paired` if it was read and had been published.
    """

    def __init__(self, fields: Collection[str]) -> None:
        self.published = self.read = self.paired = self.removed = self.created = 0
        self.still_shown = 0  # and no longer yielded, so kept in doubt
        self.filled_when_published: Counter[str] = Counter()
        self.filled: Counter[str] = Counter()
        self.filled_before: Counter[str] = Counter()  # among the read that were published
        self.filled_when_new: Counter[str] = Counter()
        self.changed: Counter[str] = Counter()  # from one value to another
        # The one value of each field that has shown no other so far.
        # Most fields show a second value at once, and then cost nothing more.
        self.only_value: dict[str, Any] = dict.fromkeys(fields)
        self.values_when_published: dict[str, ValueCounts] = defaultdict(ValueCounts)
        self.values_before: dict[str, ValueCounts] = defaultdict(ValueCounts)
        # By check and field, a few pages for a hold to name.
        self.example_urls: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        self.sample = RecordSample()
        self.collisions = 0  # rows that are lost to a different row with their key
        self.collisions_on_page = 0  # those lost to a plainly different row on their own page
        self.corrected = 0  # records that are lost only because the reader has been corrected
        self._fields = list(fields)

    def see(self, old: Version | None, data: str | None, url: str = "") -> None:
        """Count one record. `data` is the record as the run read it, or None if it did not."""
        before: Row = jsontext.loads(old.data) if old else {}
        was_filled = _filled(before)
        if old:
            self.published += 1
            self.sample.see_published(old)
            _count(self.filled_when_published, was_filled)
            for name in self.only_value:
                self.values_when_published[name].see(before.get(name))
        if data is None:
            return
        is_same = old is not None and old.data == data
        row: Row = before if is_same else jsontext.loads(data)
        self.read += 1
        self.paired += old is not None
        _count(self.filled_before, was_filled)
        _count(self.filled, was_filled if is_same else self._changed(old, before, row, url))
        for name, only in list(self.only_value.items()):
            self.values_before[name].see(before.get(name))
            if (value := row.get(name)) in _NOTHING:
                continue
            if only is None or only == value:
                self.only_value[name] = value
            else:
                del self.only_value[name]

    def discount_change(self, name: str, before: Any, after: Any) -> None:
        """Take back a change that was counted, since it says nothing of the site's design."""
        if before not in _NOTHING:
            (self.filled_before if after in _NOTHING else self.changed)[name] -= 1

    def see_still_shown(self, old: Version) -> None:
        """Count a record that its page still shows, and no longer yields."""
        self.still_shown += 1
        self.sample.see_lost(old)

    def see_removal(self, old: Version) -> None:
        """Count a record that the run removes."""
        self.removed += 1
        self._add_example("removed", None, old.url)

    def _changed(self, old: Version | None, before: Row, row: Row, url: str) -> list[str]:
        """Count how a record's fields changed. Return the names of those that are filled."""
        filled = _filled(row)
        if old is None:
            _count(self.filled_when_new, filled)
            self.created += 1
            self._add_example("created", None, url)
        for name in self._fields:
            if old is None or row.get(name) != before.get(name):
                if name not in filled:
                    self._add_example("fill", name, url)
                    continue
                if before.get(name) not in _NOTHING:
                    self.changed[name] += 1
                    self._add_example("changed", name, url)
                if name in self.only_value:  # no other can have collapsed
                    self._add_example("collapse", name, url)
        return filled

    def _add_example(self, check: str, field: str | None, url: str) -> None:
        urls = self.example_urls[check, field]
        if len(urls) < MAX_EXAMPLES and url not in urls:
            urls.append(url)


def _filled(row: Row) -> list[str]:
    return [name for name, value in row.items() if value or value not in _NOTHING]


def _count(counter: Counter[str], names: list[str]) -> None:
    """Add one for each name. For so few, this is quicker than `update`."""
    for name in names:
        counter[name] += 1


def _hashable(value: Any) -> Hashable:
    text = jsontext.dumps(value) if isinstance(value, list | dict) else value
    return hash(text) if isinstance(text, str) else text
