"""The evidence against a changed value, and the record that is suspect on it."""

from typing import NamedTuple

import msgspec

from thresher.model.coverage import WordedEnum


class Sign(WordedEnum):
    """A change in the way that a value was found, or a change that has the shape of a fault.

    Each has its stored name and its `wording`, in which {have}, {are} and {they} agree with the
    number of records.
    """

    CURRENCY = "currency", "now {have} {now} where {they} had {then}"
    UNIT = "unit", "{are} now given {now} where {they} {were} given {then}"
    LABEL = "label", '{are} now labelled "{now}" where {they} {were} labelled "{then}"'
    LANGUAGE = "language", '{are} now from a page in "{now}" where {they} {were} in "{then}"'
    FORMER = "former", "{are} now read from what is marked as an earlier value ({now})"
    BOX = "box", "{are} now read from another part of the page ({now})"
    MATCHES = "matches", "now {have} another match before the one that {they} had"
    ADVERT = "advert", "{are} now read from a row that is marked as an advert"
    WORDING = "wording", '{are} now written "{now}" where {they} {were} written "{then}"'
    ERRORS = "errors", "{are} now empty, in a reply that reports errors"

    PLACEHOLDER = "placeholder", 'now {have} the placeholder or message "{now}"'
    GARBLED = "garbled", "now {have} the old text with {now}"
    OTHER_FIELD = "other_field", "now {have} the value that {now} had"
    CUT = "cut", "{are} now cut short"
    AFFIX = "affix", 'now {have} "{now}" added {then}'
    SCALE = "scale", "{are} now {now} times what {they} {were}"
    ROUNDED = "rounded", "{have} lost the digits after the point"
    DAY_AND_MONTH = "day_and_month", "now {have} the day and the month swapped"
    TIME_ZONE = "time_zone", "{are} now {now}, as in another time zone"
    FORM = "form", "now {have} {now}, as no published record does"

    STILL_THERE = "still_there", "now {have} {now}, though the row still shows the old one"
    LOST = "lost", "{are} now empty"
    OTHER_ROW = "other_row", "now {have} the value that another record had"
    OUTLIER = "outlier", "{are} now far outside the range of the published values"
    ONE_VALUE = "one_value", 'now {have} the one value "{now}"'
    SAME_PAGE = "same_page", "{are} new or changed, on a page where other values are suspect"

    @property
    def rank(self) -> int:
        """The sign's place in this list. Of several, the first explains a change best."""
        return _RANKS[self]


_RANKS = {sign: at for at, sign in enumerate(Sign)}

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
        return self.sign.wording.format(then=self.then, now=self.now, **grammar)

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
