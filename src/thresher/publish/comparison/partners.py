"""Find the lost record that a new one may be, under a key that is misread."""

from collections import Counter
from collections.abc import Collection, Iterable

from thresher.model import jsontext
from thresher.model.table import Row
from thresher.publish.comparison.findings import is_blank, is_distinctive
from thresher.publish.comparison.usual import plain
from thresher.store.published.history import Version


class Partners:
    def __init__(self, lost: Iterable[Version], key: Collection[str]) -> None:
        self._key_size = len(key)
        self._values = {old: _values(jsontext.loads(old.data)) for old in lost}
        self._by_sign: dict[str, Version | None] = {}  # None for what several share
        for old, values in self._values.items():
            for sign in (old.url, *filter(is_distinctive, values)):
                self._by_sign[sign] = None if sign in self._by_sign else old

    def take(self, row: Row, url: str | None) -> Version | None:
        """Return the record with most of these values in any fields, or that of the same page."""
        values = _values(row)
        votes = Counter(filter(None, map(self._by_sign.get, values)))
        for old, _ in votes.most_common(1):
            shared = len(values & self._values.get(old, set()))
            if shared and 2 * shared >= len(values) - self._key_size:
                del self._values[old]
                return old
        alone = self._by_sign.get(url) if url else None
        return alone if alone and self._values.pop(alone, None) else None


def _values(row: Row) -> set[str]:
    return {plain(value) for value in row.values() if not is_blank(value)}
