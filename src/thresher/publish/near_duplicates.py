"""Fill each `near_duplicate_of` field, which takes all of a table's rows to know."""

from collections.abc import Callable, Iterator

from thresher.model import jsontext
from thresher.model.sketch import NearDuplicates
from thresher.model.table import SKETCH
from thresher.store.published.history import StagedPart, Version


class NearDuplicateMarker:
    """Finds each record's original. Its memory grows by a few kilobytes a record."""

    def __init__(
        self,
        fields: list[str],
        parts: Callable[[], Iterator[StagedPart]],
        published: Callable[[], Iterator[Version]],
    ) -> None:
        self._originals = {name: _originals(name, parts(), published()) for name in fields}

    def mark(self, key: str, data: str) -> str:
        """Return a record with its `near_duplicate_of` fields filled, and without sketches."""
        if not self._originals:
            return data
        row = {name: value for name, value in jsontext.loads(data).items() if name[0] != "_"}
        for name, originals in self._originals.items():
            values = jsontext.loads(originals.get(key, "[]"))
            row[name] = ", ".join(map(str, values)) or None
        return jsontext.dumps(row)


def _originals(
    name: str, parts: Iterator[StagedPart], published: Iterator[Version]
) -> dict[str, str]:
    """Map the key of each near duplicate to the key of its original."""
    # A record that was published as an original stays one.
    first = {version.key for version in published if jsontext.loads(version.data).get(name) is None}
    sketches: dict[str, str] = {}
    for part in parts:
        if part.data and not part.superseded:
            sketch = jsontext.loads(part.data).get(SKETCH + name, "")
            sketches[part.key] = max(sketch, sketches.get(part.key, ""))
    texts = NearDuplicates()
    originals: dict[str, str] = {}
    for key in sorted(sketches, key=lambda key: key not in first):
        if earlier := texts.add(key, sketches[key]):
            originals[key] = originals.get(earlier, earlier)
    return originals
