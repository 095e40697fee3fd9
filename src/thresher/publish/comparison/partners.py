"""Find the lost record that a new one may be, under a key that is misread."""

from collections import Counter
from collections.abc import Collection, Iterable

from thresher.extract.layout import signs
from thresher.model import jsontext
from thresher.model.table import Row
from thresher.publish.comparison.findings import is_blank, is_distinctive
from thresher.publish.comparison.usual import plain
from thresher.store.published.history import Version


class Partners:
    def __init__(self, lost: Iterable[Version], key: Collection[str]) -> None:
        self._key = key
        self._values = {old: _values(jsontext.loads(old.data)) for old in lost}
        self._by_sign: dict[str, Version | None] = {}  # None for what several share
        for old, values in self._values.items():
            for sign in (old.url, *filter(is_distinctive, values)):
                self._by_sign[sign] = None if sign in self._by_sign else old

    def take(self, row: Row, url: str | None) -> Version | None:
        """Return the record with most of these values, this key in full, or the same page."""
        values = _values(row)
        votes = Counter(filter(None, map(self._by_sign.get, values)))
        for old, _ in votes.most_common(1):
            shared = len(values & self._values.get(old, set()))
            if shared and 2 * shared >= len(values) - len(self._key):
                del self._values[old]
                return old
        if cut := [
            str(row[name]) for name in self._key if signs.TRUNCATED.search(str(row.get(name)))
        ]:
            for old, known in self._values.items():
                if any(signs.is_cut_from(text, whole) for text in cut for whole in known):
                    del self._values[old]
                    return old
        alone = self._by_sign.get(url) if url else None
        return alone if alone and self._values.pop(alone, None) else None


def _values(row: Row) -> set[str]:
    return {plain(value) for value in row.values() if not is_blank(value)}
