"""Parse an example as the user typed it into the typed values that it may stand for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any, NamedTuple
from unicodedata import normalize

from thresher.assist.places import Place, places
from thresher.assist.trial import Definition, Failed, Trial
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout.class_names import words_in
from thresher.extract.markup import collapse

CURRENCY = r"[$€£¥₹₩₽₺₪฿]|\b(?:USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|CZK|CAD|AUD|kr|zł|Kč|Ft|Fr)\b|円|元"
MONEY = re.compile(rf"[A-Z]{{0,2}}(?:{CURRENCY})\.? ?-?\d[\d.,' ]*|-?\d[\d.,' ]*(?:{CURRENCY})\.?")
IDENTIFIERS = re.findall(
    r"\w+", "id sku isbn ean gtin asin mpn uuid guid ref reference code licence"
)
_CODES = {*IDENTIFIERS, "zip", "postcode", "phone", "tel", "version", "title", "name"} - {"id"}
_AMOUNTS = {"price", "cost", "amount", "fee", "total", "preis", "prix", "precio", "rent"}


class Reading(NamedTuple):
    value: Any
    rules: Definition
    cost: float = 0


@dataclass(frozen=True)
class Example:
    name: str
    text: str
    readings: tuple[Reading, ...]  # the likeliest first
    place: Place | None = None  # where it is known to stand


def example(name: str, given: str | Sequence[str], trial: Trial, document: Document) -> Example:
    """Several texts are the items of one list, or else the values of several rows."""
    texts = [collapse(one) for one in ([given] if isinstance(given, str) else given)]
    readings = list(readings_of(name, texts[0], trial, document))
    items = texts if len(texts) > 1 else re.split(r" ?[,;|] ?", texts[0])
    is_list = not isinstance(given, str)
    if len(items) > 1 or is_list or is_plural(name):
        lists = [
            Reading(
                values,
                one.rules | {"many": True},
                one.cost + (3 if items[1:] and not is_list else -0.5),
            )
            for one in readings_of(name, items[0], trial, document)
            if (values := trial.values(one.rules, [SearchScope(document, item) for item in items]))
            and (is_list or items[1:] or not one.rules)
        ]
        readings = lists + [one._replace(cost=one.cost + 9 * is_list) for one in readings]
    return Example(name, texts[0], tuple(readings))


def is_plural(name: str) -> bool:
    return re.search(r"(?<![sui])s$", name) is not None


def readings_of(name: str, text: str, trial: Trial, document: Document) -> Iterator[Reading]:
    def read(kind: str, by: Trial = trial) -> Any:
        value = by.value({"type": kind}, SearchScope(document, text))
        return None if isinstance(value, Failed) else value

    words, as_text = set(words_in(name)), 2.5
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", text):
        as_text = 0 if words & _CODES else 4
        is_whole = "." not in text and not words & _AMOUNTS
        if is_whole:
            yield Reading(int(text), {"type": "integer"}, 1)
        yield Reading(Decimal(text), {"type": "decimal"}, 1.2)
        if not is_whole and (value := read("decimal")) not in (None, Decimal(text)):
            yield Reading(value, {"type": "decimal"}, 2)  # 1.299, copied from a German page
    elif MONEY.fullmatch(text) or re.fullmatch(r"-?[1-9]\d{0,2}([., ']\d{3})*([.,]\d\d?)?", text):
        value = read("decimal")
        if (value := read("decimal", Trial()) if value is None else value) is not None:
            is_whole = bool(re.fullmatch(r"[\d., ']+\d{3}", text)) and not words & _AMOUNTS
            yield (
                Reading(int(value), {"type": "integer"})
                if is_whole
                else Reading(value, {"type": "decimal"})
            )
    elif re.fullmatch(r"(https?://|\.{0,2}/)\S+|[\w/.-]+\.(html?|php|jpe?g|png|webp|pdf)", text):
        if value := read("url"):
            yield Reading(value, {"type": "url"})
            as_text = 5
    elif text.lower() in ("true", "false"):
        yield Reading(text.lower() == "true", {"type": "boolean"})
    elif len(text) < 50 and looks_dated(text):
        kind = "datetime" if re.search(r"(?i)\d(:\d\d| ?uhr| ?[ap]\.?m\b)", text) else "date"
        if value := read(kind):
            yield Reading(value, {"type": kind})
            as_text = 5
    else:
        as_text = 0
    # An accent is one character or two, and a keyboard need not agree with the page.
    for form in sorted({normalize("NFC", text), normalize("NFD", text)} - {text}):
        if form in document.text:
            yield Reading(form, {}, as_text)
    yield Reading(text, {}, as_text)


def looks_dated(text: str) -> bool:
    """A date alone: the readers would also find one inside a sentence."""
    numeric = r"\d{4}-\d\d-\d\d([T ]\d.*)?|\d\d?[./-] ?\d\d?[./-] ?(\d\d|\d{4})(,? .{0,4}\d.*)?"
    day, month = r"\d\d?\w{0,2}", r"\w+\.?"
    worded = rf"({month},? )?({day}\.? (de )?{month}|{month} {day}),? (de )?\d{{4}}"
    worded += r"(\W.{0,4}\d.*)?"
    return re.fullmatch(f"{numeric}|{worded}", text) is not None


def nearest_text(wanted: str, documents: Sequence[Document]) -> str | None:
    texts = {one.text for page in documents for one in places(SearchScope(page))[:20_000]}
    matcher, best = SequenceMatcher(b=wanted.lower(), autojunk=False), (0.45, "")
    for text in sorted(one for one in texts if len(one) < 3 * len(wanted) + 20):
        matcher.set_seq1(text.lower())
        if matcher.real_quick_ratio() > best[0] and matcher.quick_ratio() > best[0]:
            best = max(best, (matcher.ratio(), text))
    return best[1] or None
