"""The evidence against a changed value, and the record that is suspect on it."""

from enum import StrEnum
from typing import NamedTuple

import msgspec


class Sign(StrEnum):
    """A change in the way that a value was found, or a change that has the shape of a fault."""

    CURRENCY = "currency"
    UNIT = "unit"
    LABEL = "label"
    LANGUAGE = "language"
    FORMER = "former"
    BOX = "box"
    MATCHES = "matches"
    ADVERT = "advert"
    WORDING = "wording"
    ERRORS = "errors"

    PLACEHOLDER = "placeholder"
    GARBLED = "garbled"
    OTHER_FIELD = "other_field"
    CUT = "cut"
    AFFIX = "affix"
    SCALE = "scale"
    ROUNDED = "rounded"
    DAY_AND_MONTH = "day_and_month"
    TIME_ZONE = "time_zone"
    FORM = "form"

    STILL_THERE = "still_there"
    LOST = "lost"
    OTHER_ROW = "other_row"
    OUTLIER = "outlier"
    ONE_VALUE = "one_value"
    SAME_PAGE = "same_page"

    @property
    def rank(self) -> int:
        """The sign's place in this list. Of several, the first explains a change best."""
        return _RANKS[self]


_RANKS = {sign: at for at, sign in enumerate(Sign)}

# {have}, {are} and {they} agree with the number of records.
_WORDS = {
    Sign.CURRENCY: "now {have} {now} where {they} had {then}",
    Sign.UNIT: "{are} now given {now} where {they} {were} given {then}",
    Sign.LABEL: '{are} now labelled "{now}" where {they} {were} labelled "{then}"',
    Sign.WORDING: '{are} now written "{now}" where {they} {were} written "{then}"',
    Sign.TIME_ZONE: "{are} now {now}, as in another time zone",
    Sign.FORM: "now {have} {now}, as no published record does",
    Sign.OUTLIER: "{are} now far outside the range of the published values",
    Sign.LANGUAGE: '{are} now from a page in "{now}" where {they} {were} in "{then}"',
    Sign.FORMER: "{are} now read from what is marked as an earlier value ({now})",
    Sign.BOX: "{are} now read from another part of the page ({now})",
    Sign.MATCHES: "now {have} another match before the one that {they} had",
    Sign.ADVERT: "{are} now read from a row that is marked as an advert",
    Sign.STILL_THERE: "now {have} {now}, though the row still shows the old one",
    Sign.ERRORS: "{are} now empty, in a reply that reports errors",
    Sign.LOST: "{are} now empty",
    Sign.OTHER_FIELD: "now {have} the value that {now} had",
    Sign.OTHER_ROW: "now {have} the value that another record had",
    Sign.PLACEHOLDER: 'now {have} the placeholder or message "{now}"',
    Sign.GARBLED: "now {have} the old text with {now}",
    Sign.CUT: "{are} now cut short",
    Sign.AFFIX: 'now {have} "{now}" added {then}',
    Sign.SCALE: "{are} now {now} times what {they} {were}",
    Sign.ROUNDED: "{have} lost the digits after the point",
    Sign.DAY_AND_MONTH: "now {have} the day and the month swapped",
    Sign.ONE_VALUE: 'now {have} the one value "{now}"',
    Sign.SAME_PAGE: "{are} new or changed, on a page where other values are suspect",
}
_ONE = {"have": "has", "are": "is", "they": "it", "were": "was"}
_SEVERAL = {word: word for word in _ONE}


class Evidence(NamedTuple):
    """One sign in one field. Records whose evidence is equal have changed in the same way."""

    table: str
    field: str
    sign: Sign
    then: str = ""
    now: str = ""

    def in_words(self, records: int = 1) -> str:
        """Return what follows "90 of 90", such as "now have $ where they had £"."""
        grammar = _ONE if records == 1 else _SEVERAL
        return _WORDS[self.sign].format(then=self.then, now=self.now, **grammar)

    @property
    def reason(self) -> str:
        """The evidence as a dead letter gives it."""
        return f"{self.field}: {self.in_words()}"


class Suspect(msgspec.Struct, frozen=True):
    """A record whose new values are not believed."""

    evidence: tuple[Evidence, ...]  # one for each such field. What follows is of the first
    before: str | None  # as the page showed it. None for a new record
    after: str
    old_capture: str | None  # the ids of the two pages, in hex
    new_capture: str | None
    lesser: tuple[Evidence, ...] = ()  # what else there is against the same values
    extraction: str = ""  # that gave the new values, in hex
    fetched_at: float = 0


class Accepted(NamedTuple):
    """A new way of reading that a person has agreed to."""

    evidence: Evidence
    at: float  # it covers the records that were last read before then
