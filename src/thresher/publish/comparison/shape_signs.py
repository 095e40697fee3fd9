"""Find the signs of a fault in the shape of a change, such as a number that is scaled by 100."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

from thresher.extract.layout import price_labels
from thresher.extract.layout.class_names import words_in
from thresher.extract.tracing.trace import Trace
from thresher.model.suspects import Sign
from thresher.publish.comparison import text_signs
from thresher.publish.comparison.findings import (
    Finding,
    Needs,
    ValueChange,
    is_blank,
    is_distinctive,
)
from thresher.publish.comparison.published_values import NEARLY_ALL, ValueProfile, plain_text
from thresher.publish.field_names import (
    is_a_rank,
    is_a_status,
    is_a_time_of_change,
    is_about_a_sale,
)

# Distinct values, below which chance would do the same.
_FEWEST_IN_ANY_ORDER, _FEWEST_IN_STEP = 20, 5
_LONGEST_SHOWN = 80
_FAR = 5  # times beyond every published value
_BY_POSITION = re.compile(r":(nth|first|last)-|\[-?\d+\]|[+~]")
_NINES = re.compile(r"9{4,}|-9{2,}")
_A_SLOT = re.compile(r"(?:#|No\.? ?)?\d{1,3}(?:\.|st|nd|rd|th|[:.]\d\d.{0,12})?")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(.*)")


class ValueSwaps:
    """Tells whether the values of one field have moved from record to record."""

    def __init__(self, pages: Iterable[Sequence[tuple[Any, Any]]]) -> None:
        """Each page has the field's old and new value in its changed records, in their order."""
        self._pages = [[(a, b) for a, b in page if a != b and None not in (a, b)] for page in pages]

    @cached_property
    def old_values(self) -> Counter[str]:
        return Counter(plain_text(before) for page in self._pages for before, _ in page)

    @cached_property
    def are_exchanged(self) -> bool:
        """True if nearly all the new values are old ones. One may have come from outside."""
        new_values = Counter(plain_text(after) for page in self._pages for _, after in page)
        kept = self.old_values & new_values
        return kept.total() >= max(0.95 * new_values.total() - 1, 2)

    @cached_property
    def are_sure(self) -> bool:
        """True if three or more distinctive values are among those exchanged."""
        return self.are_exchanged and sum(map(is_distinctive, self.old_values)) > 2

    @property
    def are_permuted(self) -> bool:
        """True if too many values are exchanged for chance, even if records share values."""
        return self.are_exchanged and len(self.old_values) >= _FEWEST_IN_ANY_ORDER

    @cached_property
    def are_shifted(self) -> bool:
        """True if most rows have their neighbour's value, but not as in a list of ranks."""
        return any(self._are_shifted(step) for step in (1, -1))

    def _are_shifted(self, step: int) -> bool:
        pairs = [pair for page in self._pages for pair in pairwise(page[::step])]
        taken = [(own, after) for (own, after), (other, _) in pairs if after == other]
        rising = sum(_order(own) < _order(after) for own, after in taken)
        return (
            len(taken) > len(pairs) / 2
            and len({plain_text(after) for _, after in taken}) >= _FEWEST_IN_STEP
            and max(rising, len(taken) - rising) < 0.9 * len(taken)
        )


def _order(value: Any) -> tuple[int | Decimal, str]:
    return (value, "") if isinstance(value, int | Decimal) else (0, plain_text(value))


def findings(change: ValueChange, profile: ValueProfile, swaps: ValueSwaps) -> Iterator[Finding]:
    """Yield a finding for each suspicious shape that the change has."""
    before, after = change.before, change.after
    if change.is_lost:
        if not is_about_a_sale(change.name, change.field) and not (
            change.then and change.then.former_marker
        ):
            yield Finding(Sign.LOST, Needs.MOST)
        return
    if isinstance(after, list) and isinstance(before, list) and len(after) == len(before):
        for old, new in zip(before, after, strict=True):
            if old != new and isinstance(old, str) and isinstance(new, str):
                yield from text_signs.findings(old, new)
    if change.field.many or change.field.type in ("boolean", "json"):
        return
    if is_blank(before):
        return
    yield from _other_field_findings(change)
    if change.is_number:
        yield from _number_findings(change, profile, Decimal(before), Decimal(after))
        if _is_an_outlier(change, profile):
            yield Finding(Sign.OUTLIER, Needs.NOTHING)
    elif change.field.type in ("date", "datetime"):
        yield from _date_findings(str(before), str(after))
        if change.field.type == "datetime" and not is_a_time_of_change(change.name, change.field):
            yield from _time_zone_findings(change)
    elif isinstance(before, str) and isinstance(after, str):
        is_a_name = profile.variety(change.name) > 0.5 and not profile.share(change.name, after)
        is_a_name = is_a_name and not is_a_status(change.name)
        yield from text_signs.findings(before, after, is_a_name=is_a_name)
        if change.field.type == "text":
            yield from text_signs.form_findings(before, after, profile.values(change.name))
    yield from _one_value_findings(change, profile)
    if _is_from_another_row(change, profile, swaps):
        yield Finding(Sign.OTHER_ROW, Needs.NOTHING if swaps.are_sure else Needs.MANY)


def _other_field_findings(change: ValueChange) -> Iterator[Finding]:
    before, after = plain_text(change.before), plain_text(change.after)
    for other, value in change.old.items():
        if other == change.name or is_blank(value) or plain_text(value) != after:
            continue
        is_traded = plain_text(change.new.get(other)) == before
        if is_traded and (is_distinctive(before) or is_distinctive(after) or _is_a_leap(change)):
            yield Finding(Sign.OTHER_FIELD, Needs.NOTHING, now=other)
        elif is_traded or not _may_pass_on(change, other):
            yield Finding(Sign.OTHER_FIELD, Needs.MANY, now=other)


def _is_a_leap(change: ValueChange) -> bool:
    """Return True if a number moves by more than the step by which two counts may trade places."""
    return change.is_number and abs(change.after - change.before) >= 10


def _may_pass_on(change: ValueChange, other: str) -> bool:
    """Return True if a field may rightly take another's figure, as an opening takes the close."""
    if price_labels.says_usual(" ".join(words_in(f"{change.name} {other}"))):
        return True
    then, now = change.then, change.now
    if change.field.type in ("text", "url", "html") and change.new.get(other) == change.after:
        return False
    if change.is_number and not is_distinctive(change.after):
        return True
    field = change.field
    is_by_name = not _BY_POSITION.search(f"{field.css} {field.xpath} {field.json_}")
    return bool(is_by_name or (then and now and now.label and now.label == then.label))


def _number_findings(
    change: ValueChange, profile: ValueProfile, before: Decimal, after: Decimal
) -> Iterator[Finding]:
    if not (before and after):
        return
    ratio = (after / before).normalize()
    if ratio.as_tuple().digits == (1,) and not (change.is_a_sale and ratio == Decimal("0.1")):
        is_precise = len(before.normalize().as_tuple().digits) >= 3
        is_sure = is_precise and abs(ratio.adjusted()) > 1
        yield Finding(Sign.SCALE, Needs.NOTHING if is_sure else Needs.MANY, now=f"{ratio:f}")
    is_rounded = after == int(after) and before != int(before) and abs(after - before) < 1
    if is_rounded and profile.has_varied_fractions(change.name):
        yield Finding(Sign.ROUNDED, Needs.MANY)


def _date_findings(before: str, after: str) -> Iterator[Finding]:
    if (old := _DATE.fullmatch(before)) and after == "{0}-{2}-{1}{3}".format(*old.groups()):
        yield Finding(Sign.DAY_AND_MONTH, Needs.NOTHING)
    elif after.startswith(("1970-01-01", "1969-12-31", "0001-01-01", "1900-01-01", "1899-12-30")):
        yield Finding(Sign.PLACEHOLDER, Needs.NOTHING, now=after[:10])


def _time_zone_findings(change: ValueChange) -> Iterator[Finding]:
    """Yield a finding if a past time moves by a zone's offset. A forecast may move so."""
    before, after = _as_time(change.before), _as_time(change.after)
    hours = (after - before) / timedelta(hours=1)
    is_past = change.then and before < change.then.scope.document.fetched_at - timedelta(hours=14)
    if (
        is_past
        and not _is_a_new_reading(change)
        and 0 < abs(hours) <= 14
        and (hours * 4).is_integer()
    ):
        yield Finding(
            Sign.TIME_ZONE, Needs.MANY, now="hours later" if hours > 0 else "hours earlier"
        )


def _is_a_new_reading(change: ValueChange) -> bool:
    """Return True if a figure has changed with the time, as a quote's or an instrument's does."""
    figures = (name for name, value in change.new.items() if type(value) in (int, Decimal))
    return any(change.new[name] != change.old.get(name) for name in figures)


def _is_an_outlier(change: ValueChange, profile: ValueProfile) -> bool:
    """Return True for a sentinel such as -999, or an amount unlike its old one and all others."""
    before, after, known = change.before, change.after, profile.range(change.name)
    if not (known and after) or known[0] <= after <= known[1]:
        return False
    (least, greatest), is_money = known, _is_money(change)
    is_far = after > greatest * _FAR or after < min(least * _FAR, 0)
    if is_far and _NINES.fullmatch(plain_text(after).replace(".", "")):
        return True
    is_low = after < least / _FAR and after < before / _FAR**2 and least > 0
    is_high = after > greatest * _FAR and after > before * _FAR**2 > 0
    return is_money and (is_low or is_high)


def _is_money(change: ValueChange) -> bool:
    has_a_currency = change.now is not None and bool(change.now.currency)
    return has_a_currency or (change.field.type == "decimal" and "price" in change.name)


def _one_value_findings(change: ValueChange, profile: ValueProfile) -> Iterator[Finding]:
    """Yield a finding that counts if many records come to this one value, as one alone may."""
    name, after, is_money = change.name, change.after, _is_money(change)
    share, is_zero = profile.share(name, after), change.is_number and not after
    is_a_time = change.field.type in ("date", "datetime")
    is_an_edit = is_a_time_of_change(name, change.field) and str(after) > str(change.before)
    if is_an_edit or (change.is_a_sale and not is_zero):
        return
    if _is_the_present(change.now):
        if not (_is_the_present(change.then) or _is_a_new_reading(change)):
            yield Finding(Sign.ONE_VALUE, Needs.MOST, now="the time of the fetch")
    elif is_zero and is_money and not share and not is_about_a_sale(name, change.field):
        yield Finding(Sign.ONE_VALUE, Needs.NOTHING, now="0")
    elif share < 0.1 or is_zero or profile.values(name)[plain_text(after)] == 1:
        is_a_count = change.field.type == "integer"
        is_varied = profile.variety(name) > 0.5 and not (
            is_a_count or is_a_time or is_a_status(name)
        )
        needs = Needs.MANY if is_money or (is_varied and not is_zero) else Needs.MOST
        yield Finding(Sign.ONE_VALUE, needs, now=plain_text(after)[:_LONGEST_SHOWN])


def _is_the_present(trace: Trace | None) -> bool:
    """Return True if a value is the time of its page's fetch, which a template gives for none."""
    if not (trace and trace.field.type == "datetime" and isinstance(trace.value, str)):
        return False
    return abs(_as_time(trace.value) - trace.scope.document.fetched_at) < timedelta(minutes=2)


def _as_time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or UTC)


def _is_from_another_row(change: ValueChange, profile: ValueProfile, swaps: ValueSwaps) -> bool:
    """Return True if a value was another record's, while the rest of this record stays.

    In a ranking, by contrast, whole rows move from key to key.
    """
    name, after = change.name, plain_text(change.after)
    is_known = swaps.are_exchanged or after in swaps.old_values or after in profile.values(name)
    is_telling = profile.variety(name) >= NEARLY_ALL or swaps.are_permuted
    if not (is_known and ((is_telling and not profile.is_a_series(name)) or swaps.are_shifted)):
        return False
    if _may_rotate(change, profile):
        return False
    same = [name for name, value in change.new.items() if value == change.old.get(name)]
    is_the_only_figure = change.is_number and len(same) == len(change.new) - 1
    return sum(profile.variety(name) >= NEARLY_ALL for name in same) > 1 or (
        is_the_only_figure and swaps.are_shifted
    )


def _may_rotate(change: ValueChange, profile: ValueProfile) -> bool:
    """Return True for a value such as a rank, a slot in a timetable, or the next opponent."""
    if change.field.type in ("date", "datetime") or any(map(is_a_rank, (change.name, *change.key))):
        return True
    others = (profile.values(name) for name in change.new if name != change.name)
    return isinstance(change.after, str) and (
        bool(_A_SLOT.fullmatch(change.after)) or any(change.after in known for known in others)
    )
