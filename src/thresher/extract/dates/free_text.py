"""Parse dates written for people. Each part is cut from the text in turn, and little may remain."""

import re
from datetime import date, time, timedelta
from functools import lru_cache

from thresher.extract.dates.vocabulary import DateVocabulary, date_vocabulary, squeeze
from thresher.extract.dates.zones import OFFSET, ZONE_NAME
from thresher.model.errors import Unreadable

LABEL = re.compile(
    r"[^\d:]*[^\W\d] ?: ?|(?:last )?(?:posted|published|updated|modified|edited|added|created) "
)

_CUT = "\0"  # stands where a part was cut out
_START, _END = r"(?<![^\W\d])", r"(?![^\W\d])"
_CJK_DATE = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일号]")
_CJK_TIME = re.compile(r"(\d\d?) ?[時时点시] ?(\d\d?) ?[分분](?: ?(\d\d?) ?[秒초])?")
_NUMERIC = re.compile(
    r"(?<!\d)(\d{4}|\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(\d{4}|\d\d?)(?!\d)(?:t(?=\d))?"
)
_DAY_OR_YEAR = re.compile(r"(\d+)(?:(?:st|nd|rd|th|er|o)\b)?")
# Only in "4 Mar 26" are two digits a year. "March 10-12" and "4 March at 10" have none.
_SHORT_YEAR = re.compile(r"\d[^\d\0]*\0\.?[ /-]?['‘]?\d\d(?!\d)")
_LEFTOVER = re.compile(r"[^\s\0,./:()\[\]|·•@-]+")

_UNKNOWN = "the text is not a whole date in a known form; set `locale` or `format`, or use `regex`"
_OTHER_CALENDAR = "the year seems to be of another calendar; if it is not, set `format`"
_AMBIGUOUS = "the date is ambiguous: the order of its parts is unknown; set `locale` or `format`"


class _Patterns:
    """The regexes for a time of day, and for the names in one vocabulary."""

    def __init__(self, words: DateVocabulary) -> None:
        half = rf"(?:{words.half_days.pattern}){_END}"
        self.clock = re.compile(
            rf"(?:{_START}(?P<early>{words.half_days.pattern})\.? ?)?(?<![\d:+])(?P<hour>\d\d?)"
            rf"(?:(?:[:h]| h |\.(?=\d\d ?(?:{half}|uhr)))(?P<minute>\d\d)"
            rf"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?(?![\d:])|(?= ?(?:{half}|uhr)))"
            rf"(?: ?(?P<late>{half})\.?)?"
            # In "10:00-12:00" the second time is no offset: a bare one follows seconds or a space.
            rf"(?: ?(?(second)|(?!-\d\d(?!\d\d)))(?P<offset>{OFFSET})(?: \([a-z ]+\))?"
            rf"|(?: uhr)? ?\(?(?P<zone>{ZONE_NAME}){_END})?"
        )
        names = f"{words.months.pattern}|{words.weekdays.pattern}"
        self.name = re.compile(rf"{_START}(?:{names}){_END}(?:(?<=\D)|(?!\d))")
        self.named_day = re.compile(rf"{_START}(?:{words.named_days.pattern}){_END}")
        hour = rf"{_START}(?P<word>{words.hours.pattern}){_END}"
        self.named_hour = re.compile(rf"(?:(?<![\d:])12(?::00)? ?)?{hour}")


_patterns = lru_cache(maxsize=256)(_Patterns)


def read_free_text(
    text: str, locale: str | None, today: date
) -> tuple[date, time | None, str | None]:
    """Return the day in folded text, with its time and that time's zone where they are given."""
    patterns = _patterns(words := date_vocabulary(locale))
    text = _CJK_DATE.sub(r" \1-\2-\3 ", text)
    text = _CJK_TIME.sub(lambda m: f"{m[1]}:{m[2]:0>2}:{m[3] or 0:0>2}", text)
    if numeric := _NUMERIC.search(text):
        text = _cut(text, numeric)
    text = _with_hour_in_digits(text, words)
    clock = patterns.clock.search(text)
    if clock:
        text = _cut(text, clock)

    if not numeric and (named := patterns.named_day.search(text)):
        # Any other word could change the meaning: "the day before yesterday".
        shifts = words.named_days[squeeze(named[0])]
        rest = _cut(text, named)
        label = LABEL.match(rest)
        _check_leftovers(rest[label.end() :] if label else rest, words)
        if len(shifts) > 1:
            raise Unreadable("the word means more than one day; select an exact date")
        day = today + timedelta(days=min(shifts))
    else:
        day = _read_day(text, numeric, words, today)
    if clock is None:
        return day, None, None
    return day, _read_clock(clock, words), clock["offset"] or clock["zone"]


def _cut(text: str, match: re.Match[str]) -> str:
    return text[: match.start()] + _CUT + text[match.end() :]


def _with_hour_in_digits(text: str, words: DateVocabulary) -> str:
    """Replace "noon" or "midnight" with digits. Midnight starts its day, as in Django's dates."""
    patterns = _patterns(words)
    named = patterns.named_hour.search(text)
    if named is None or patterns.clock.search(_cut(text, named)):
        return text  # beside a time, the word is only a part of the day
    before, after = text[: named.start()], text[named.end() :]
    if not re.search(r"[\d\0]", before) and not patterns.named_day.search(before):
        # Before the date it may be in a label, as in "Midnight Mass, 24 December 2026".
        rest = re.sub(rf"^ (?:{ZONE_NAME}){_END}", "", after)
        rest = patterns.name.sub(_CUT, patterns.named_day.sub(_CUT, rest))
        label = _LEFTOVER.findall(re.split(r"[\d\0]", rest)[0])
        if before.endswith("-") or not words.fillers.issuperset(label):
            return text
    hour = min(words.hours[squeeze(named["word"])])
    return f"{before} {hour:02}:00{after}"


def _check_leftovers(text: str, words: DateVocabulary) -> None:
    if not words.fillers.issuperset(_LEFTOVER.findall(text)):
        raise Unreadable(_UNKNOWN)


def _read_day(text: str, numeric: re.Match[str] | None, words: DateVocabulary, today: date) -> date:
    names = [squeeze(name) for name in _patterns(words).name.findall(text)]
    text = _patterns(words).name.sub(_CUT, text)
    numbers = _DAY_OR_YEAR.findall(text)
    # Words before the date are a label. A word within or after it may be a zone or an era.
    _check_leftovers(_DAY_OR_YEAR.sub(_CUT, text).partition(_CUT)[2], words)

    if numeric and not numbers:
        if words.other_calendar and max(len(numeric[1]), len(numeric[4])) < 4:
            raise Unreadable(_OTHER_CALENDAR)
        day = _numeric_day(numeric[1], numeric[3], numeric[4], words.order, today)
    elif not numeric and len(numbers) == 2 and (found := [n for n in names if n in words.months]):
        # Spanish "mar" is both Tuesday and March; beside another month it is the weekday.
        name = min(found, key=lambda name: name in words.weekdays)
        names.remove(name)
        if len(words.months[name]) > 1:
            raise Unreadable("the month's name is ambiguous in this locale; check `locale`")
        if all(len(number) < 4 for number in numbers):
            if not _SHORT_YEAR.search(text):
                raise Unreadable(_UNKNOWN)
            if words.other_calendar:
                raise Unreadable(_OTHER_CALENDAR)
        day = _named_day(numbers, min(words.months[name]), words.order, today)
    else:
        raise Unreadable(_UNKNOWN)

    if any(name not in words.weekdays for name in names):
        raise Unreadable(_UNKNOWN)
    if any(day.weekday() not in words.weekdays[name] for name in names):
        raise Unreadable("the weekday does not fit the date; check `locale`, or use `regex`")
    # This century is the 1400s in the Hijri calendars and the 2500s in the Buddhist one.
    if 1300 <= day.year < 1500 or 2400 <= day.year < 2700:
        raise Unreadable(_OTHER_CALENDAR)
    return day


def _year(digits: str, today: date) -> int:
    if len(digits) == 4:
        return int(digits)
    if len(digits) != 2:
        raise Unreadable(_UNKNOWN)
    latest = today.year + 20
    return latest - (latest - int(digits)) % 100


def _named_day(numbers: list[str], month: int, order: str | None, today: date) -> date:
    day, year = numbers
    if len(day) == 4:
        day, year = year, day
    elif len(year) == 2 and order == "ymd":
        raise Unreadable(_AMBIGUOUS)
    if len(day) > 2:
        raise Unreadable(_UNKNOWN)
    return date(_year(year, today), month, int(day))


def _numeric_day(first: str, second: str, third: str, order: str | None, today: date) -> date:
    if len(first) == 4:
        return date(int(first), int(second), int(third))
    layouts = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(third) < 4:
        layouts["ymd"] = (first, second, third)
    readings = {}
    for layout, (year, month, day) in layouts.items():
        try:
            readings[layout] = date(_year(year, today), int(month), int(day))
        except ValueError:
            continue
    if not readings:
        raise ValueError("no such day")
    if order in layouts:
        if order not in readings:
            raise Unreadable(
                "the date is not in the locale's order; check `locale` or set `format`"
            )
        return readings[order]
    if len(set(readings.values())) > 1:
        raise Unreadable(_AMBIGUOUS)
    return next(iter(readings.values()))


def _read_clock(clock: re.Match[str], words: DateVocabulary) -> time:
    hour = int(clock["hour"])
    if name := clock["late"] or clock["early"]:
        half = min(words.half_days[squeeze(name)])
        if hour <= 12:
            hour = hour % 12 + half
        elif half == 0:
            raise ValueError("no such hour of the morning")
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond)
