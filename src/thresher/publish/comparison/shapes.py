"""Findings from the shape of a change, for which the two values are enough."""

import html
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from thresher.extract.find import as_text
from thresher.extract.layout import former, signs
from thresher.extract.layout.naming import words_in
from thresher.model import jsontext
from thresher.model.suspects import Sign
from thresher.publish.comparison.findings import Change, Finding, Needs, is_blank, is_distinctive
from thresher.publish.field_names import is_a_time_of_change, is_about_a_sale

_TEMPLATE = r"\{\{.{0,80}?\}\}|\{%.{0,80}?%\}|<%.{0,80}?%>|[$#%]\{[\w.\[\] ]{1,60}\}|\[object \w+\]"
_IN_A_TEXT = re.compile(
    rf"{_TEMPLATE}|(?i:translation missing|lorem ipsum|liquid error)"
    r"|\b(Warning|Notice|Fatal error|Deprecated): .* on line \d+"
)
_WHOLE_TEXT = re.compile(
    rf"(?i)\W*?({_TEMPLATE}|\{{[\w.]+\}}|%\(?\w*\)?s|\[\[[\w. ]+\]\]|__\w+__|%%?\w+%%?"
    r"|undefined|null|nan|invalid date|#(n/a|ref!|value!|name\?|div/0!)"
    r"|loading|please wait|placeholder)\W*"
)
# As a new record's value these may be meant. In place of a name they are not.
_IN_PLACE_OF_A_NAME = re.compile(
    r"(?i)\W*(none|nil|array|object|true|false|untitled|n/?a|tbd|todo|test|(?-i:[a-z_]+(\.[a-z_]+)+)"
    r"|(\d{3} )?(an? )?(\w+ ){0,2}(error|unavailable|not (found|available)|timed out|went wrong)"
    r"( \w+){0,3}|bad gateway|access denied|forbidden|too many requests)\W*"
)
_LONGEST_PLACEHOLDER, _LONGEST_AFFIX = 300, 80
_NO_VALUE = {"undefined", "null", "NULL", "None", "nil", "NaN", "nan"}
_NEARLY_ALL = 0.8
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(.*)")
_TAG = re.compile(r"</?[a-z][^<>]*>")


class Usual:
    """What a table's published values are like, by a sample of its records."""

    def __init__(self, sample: Sequence[str]) -> None:
        self._rows = cache(lambda: [jsontext.loads(data) for data in sample])
        self.values, self.is_unique = cache(self._values), cache(self._is_unique)

    def _values(self, name: str) -> Counter[str]:
        values = (row.get(name) for row in self._rows())
        return Counter(plain(value) for value in values if not is_blank(value))

    def variety(self, name: str) -> float:
        """Return the share of a field's values that are distinct."""
        return len(self.values(name)) / max(self.values(name).total(), 1)

    def _is_unique(self, name: str) -> bool:
        """Whether two records are unlikely to have one value, in turn or at once. Ranks do."""
        values = self.values(name)
        counts = [int(value) for value in values if value.isdecimal() and len(value) < 10]
        is_dense = len(counts) == len(values) and max(counts, default=0) < 5 * len(counts)
        return self.variety(name) >= _NEARLY_ALL and not is_dense

    def share(self, name: str, value: Any) -> float:
        return self.values(name)[plain(value)] / max(self.values(name).total(), 1)


def plain(value: Any) -> str:
    """Return the value as text, in which 12.50 is 12.5."""
    return as_text(value.normalize() if isinstance(value, Decimal) else value)


def is_a_placeholder(value: Any) -> bool:
    """Whether the whole value is what a template or a script shows for lack of one."""
    return (
        isinstance(value, str) and _WHOLE_TEXT.fullmatch(value[:_LONGEST_PLACEHOLDER]) is not None
    )


def findings(change: Change, usual: Usual, earlier: Container[str]) -> Iterator[Finding]:
    """Yield the shapes that it has. `earlier` has what this field was, in the changed records."""
    before, after = change.before, change.after
    if change.is_lost:
        if not is_about_a_sale(change.name) and not (change.then and change.then.former):
            yield Finding(Sign.LOST, Needs.MOST)
        return
    if isinstance(after, list) and isinstance(before, list) and len(after) == len(before):
        for old, new in zip(before, after, strict=True):
            if old != new and isinstance(old, str) and isinstance(new, str):
                yield from _of_texts(old, new, is_a_name=False)
    if change.field.many or change.field.type in ("boolean", "json"):
        return
    if is_blank(before):
        yield from [Finding(Sign.PLACEHOLDER, Needs.NOTHING)] * is_a_placeholder(after)
        return
    yield from _from_another_field(change)
    if change.is_number:
        yield from _of_numbers(change, Decimal(before), Decimal(after))
    elif change.field.type in ("date", "datetime"):
        yield from _of_dates(str(before), str(after))
    elif isinstance(before, str) and isinstance(after, str):
        is_a_name = usual.variety(change.name) > 0.5 and not usual.share(change.name, after)
        yield from _of_texts(before, after, is_a_name=is_a_name)
    yield from _one_value(change, usual)
    if _is_from_another_row(change, usual, earlier):
        yield Finding(Sign.OTHER_ROW, Needs.MANY)


def _from_another_field(change: Change) -> Iterator[Finding]:
    before, after = plain(change.before), plain(change.after)
    for other, value in change.old.items():
        if other == change.name or is_blank(value) or plain(value) != after:
            continue
        is_traded = plain(change.new.get(other)) == before
        if is_traded and (is_distinctive(before) or is_distinctive(after)):
            yield Finding(Sign.OTHER_FIELD, Needs.NOTHING, now=other)
        elif is_traded or not _may_pass_on(change, other):
            yield Finding(Sign.OTHER_FIELD, Needs.MANY, now=other)


def _may_pass_on(change: Change, other: str) -> bool:
    """Whether it may rightly take another field's figure, as a day's opening takes the close."""
    if former.says_usual(" ".join(words_in(f"{change.name} {other}"))):
        return True
    then, now = change.then, change.now
    if change.field.type in ("text", "url", "html") and change.new.get(other) == change.after:
        return False
    is_by_name = change.field.json_ and not change.field.json_.endswith("]")
    return bool(is_by_name or (then and now and now.label and now.label == then.label))


def _of_numbers(change: Change, before: Decimal, after: Decimal) -> Iterator[Finding]:
    if not (before and after):
        return
    ratio = (after / before).normalize()
    if ratio.as_tuple().digits == (1,) and not (change.is_a_sale and ratio == Decimal("0.1")):
        is_precise = len(before.normalize().as_tuple().digits) >= 3
        is_sure = is_precise and abs(ratio.adjusted()) > 1
        yield Finding(Sign.SCALE, Needs.NOTHING if is_sure else Needs.MANY, now=f"{ratio:f}")
    elif after == int(after) and before != int(before) and abs(after - before) < 1:
        yield Finding(Sign.ROUNDED, Needs.MANY)


def _of_dates(before: str, after: str) -> Iterator[Finding]:
    if (old := _DATE.fullmatch(before)) and after == "{0}-{2}-{1}{3}".format(*old.groups()):
        yield Finding(Sign.DAY_AND_MONTH, Needs.NOTHING)
    elif after.startswith(("1970-01-01", "1969-12-31", "0001-01-01", "1900-01-01", "1899-12-30")):
        yield Finding(Sign.PLACEHOLDER, Needs.NOTHING)


def _of_texts(before: str, after: str, *, is_a_name: bool) -> Iterator[Finding]:
    if len(after) <= _LONGEST_PLACEHOLDER and _gains_a_placeholder(before, after, is_a_name):
        yield Finding(Sign.PLACEHOLDER, Needs.NOTHING)
    if garbling := _garbling(before, after):
        yield Finding(Sign.GARBLED, Needs.NOTHING, now=garbling)
    if signs.is_cut_from(after, before):
        yield Finding(Sign.CUT, Needs.NOTHING)
    elif before.startswith(after):
        yield Finding(Sign.CUT, Needs.MANY)
    start, found, end = after.partition(before)
    if found and (start + end).strip() == before:
        yield Finding(Sign.GARBLED, Needs.NOTHING, now="a second copy")
    elif found and len(start + end) <= _LONGEST_AFFIX:
        side = "around the old text" if start and end else "in front" if start else "at the end"
        affix = " … ".join(filter(None, (start.strip(), end.strip())))
        yield Finding(Sign.AFFIX, Needs.MANY, side, re.sub(r"\d+", "#", affix))


def _gains_a_placeholder(before: str, after: str, is_a_name: bool) -> bool:
    patterns = [_WHOLE_TEXT.fullmatch, _IN_A_TEXT.search] + [
        _IN_PLACE_OF_A_NAME.fullmatch
    ] * is_a_name
    gained = set(re.findall(r"\w+", after)) - set(re.findall(r"\w+", before))
    if gained and gained <= _NO_VALUE:
        return True
    return any(has(after) and not has(before[:_LONGEST_PLACEHOLDER]) for has in patterns)


def _garbling(before: str, after: str) -> str:
    """Name what turns the old text into the new, if that is a fault of escaping or encoding."""
    if html.unescape(after) == before:
        return "HTML entities"
    if _TAG.sub("", html.unescape(after)).strip() == before:
        return "HTML tags"
    with suppress(UnicodeError):
        if after.encode("latin-1").decode("unicode_escape") == before:
            return "escapes"
    if before.isascii():
        return ""
    same_ascii = re.sub(r"[^ -~]|[?\s]", "", before) == re.sub(r"[^ -~]|[?\s]", "", after)
    marks = r"[?\ufffd]|[ÂÃÐÑâ][^ -~]"
    has_more = len(re.findall(marks, after)) > len(re.findall(marks, before))
    return "garbled letters" if same_ascii and has_more else ""


def _one_value(change: Change, usual: Usual) -> Iterator[Finding]:
    """Each such change is ordinary, as a rule, and it takes many to the same value to be odd."""
    name, after, trace = change.name, change.after, change.now
    share, is_zero = usual.share(name, after), change.is_number and not after
    is_money = bool(trace and trace.currency) or (
        change.field.type == "decimal" and "price" in name
    )
    if is_a_time_of_change(name, change.field) and str(after) > str(change.before):
        return
    if is_zero and is_money and not share and not is_about_a_sale(name):
        yield Finding(Sign.ONE_VALUE, Needs.NOTHING, now="0")
    elif share < 0.1 or is_zero or usual.values(name)[plain(after)] == 1:
        is_a_count = change.field.type == "integer" and not is_money
        is_varied = usual.variety(name) > 0.5 and not is_a_count
        needs = Needs.MANY if is_varied and (is_money or not is_zero) else Needs.MOST
        yield Finding(Sign.ONE_VALUE, needs, now=plain(after)[:_LONGEST_AFFIX])


def _is_from_another_row(change: Change, usual: Usual, earlier: Container[str]) -> bool:
    """In a ranking, whole rows move from key to key. Here the rest of the record stays."""
    after = plain(change.after)
    is_known = after in earlier or after in usual.values(change.name)
    if not (is_known and usual.is_unique(change.name)):
        return False
    same = [name for name, value in change.new.items() if value == change.old.get(name)]
    return sum(usual.variety(name) >= _NEARLY_ALL for name in same) > 1
