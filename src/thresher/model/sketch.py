"""Find texts that nearly repeat each other, by MinHash over runs of words.

Sketches are stored, so a change to how they are made parts the old ones from the new.
"""

import re
import unicodedata
from base64 import b64encode
from functools import cache
from operator import eq
from zlib import crc32

_RUN = 4  # words; two stories on one subject share phrases, but few this long
_FEWEST_RUNS = 20
_MOST_CHARACTERS = 1_000_000
_SLOTS = 180  # of 12 bits, which are two characters
_ALIKE = 0.5  # the share of their runs that two texts must have in common
_BANDS, _BAND_WIDTH = 40, 6  # three slots each: texts that are alike almost surely share one
_BAND_TEXTS = 8  # boilerplate would otherwise make every text a candidate
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces: a character stands for a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]"


@cache
def _marks() -> re.Pattern[str]:
    """Match Indic vowel signs, and Hebrew and Arabic points, which would split a word."""
    marks = (c for c in map(chr, range(0xE00)) if unicodedata.category(c)[0] == "M")
    return re.compile(f"[{''.join(marks)}]")


def sketch(text: str) -> str:
    """Return a text's MinHash in 360 characters, or "" if it is too short. Only its words count."""
    text = unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold()
    words = re.findall(_WORD, _marks().sub("", text))
    runs = zip(*(words[start:] for start in range(_RUN)), strict=False)
    hashes = list({crc32(" ".join(run).encode()) for run in runs})
    if len(hashes) < _FEWEST_RUNS:
        return ""
    # Each round deals the runs among the slots. A slot keeps the least of the first round to
    # reach it, which is as good as a hash function for each slot, at a fraction of the work.
    slots: dict[int, int] = {}
    while len(slots) < _SLOTS:
        hashes = [(value * 6364136223846793005 + 1442695040888963407) % 2**64 for value in hashes]
        slots = {(value >> 32) % _SLOTS: value for value in sorted(hashes, reverse=True)} | slots
    digits = "".join(f"{slots[slot] >> 20 & 0xFFF:03x}" for slot in range(_SLOTS))
    return b64encode(bytes.fromhex(digits)).decode()


class NearDuplicates:
    """An index of sketches, which finds candidates by locality-sensitive hashing."""

    def __init__(self) -> None:
        self._texts: list[tuple[str, str]] = []
        self._places: dict[str, int] = {}
        self._bands: list[dict[str, tuple[int, ...]]] = [{} for _ in range(_BANDS)]

    def add(self, id: str, sketch: str) -> str | None:
        """Add a text, and return the earliest that it nearly repeats.

        An id that is added again keeps its first place.
        """
        if len(sketch) != 2 * _SLOTS:
            return None
        number = len(self._texts)
        self._texts.append((id, sketch))
        place = self._places.setdefault(id, number)
        candidates: set[int] = set()
        alone = (number,)
        for index, band in enumerate(self._bands):
            key = sketch[index * _BAND_WIDTH : (index + 1) * _BAND_WIDTH]
            earlier = band.get(key, ())
            candidates.update(earlier)
            if len(earlier) < _BAND_TEXTS:
                band[key] = earlier + alone
        for candidate in sorted(candidates):
            other_id, other = self._texts[candidate]
            if self._places[other_id] < place and _likeness(sketch, other) >= _ALIKE:
                return other_id
        return None


def _likeness(first: str, second: str) -> float:
    slots = (memoryview(sketch.encode()).cast("H") for sketch in (first, second))
    same: int = sum(map(eq, *slots))
    return same / _SLOTS
