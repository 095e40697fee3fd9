"""Find the signs of a fault in how a value was found, by comparing its old trace with the new."""

import re
from collections.abc import Callable, Iterator
from operator import attrgetter

from thresher.extract import json_replies, units
from thresher.extract.jsondata import as_text
from thresher.extract.layout import price_labels
from thresher.extract.layout.class_names import words_in
from thresher.extract.tracing.trace import Trace
from thresher.model.suspects import Sign
from thresher.model.table import Row
from thresher.publish.comparison.findings import (
    Finding,
    Needs,
    ValueChange,
    is_blank,
    is_distinctive,
)

# Headers such as these move with the calendar.
_DAY_OR_MONTH = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?"
    r"|may|june?|july?|aug(ust)?|sep(t(ember)?)?|oct(ober)?|(nov|dec)(ember)?|today|[1-9]\d*"
)


def _unit_in_words(trace: Trace) -> str:
    unit = trace.unit and (
        f"per {trace.unit.rstrip('s')}" if trace.currency else f"in {trace.unit}"
    )
    return " ".join(filter(None, (unit, trace.tax)))


# For each sign, the part of a trace in which a believed value can be a precedent.
_ASPECTS: dict[Sign, Callable[[Trace], object]] = {
    Sign.CURRENCY: attrgetter("currency"),
    Sign.UNIT: _unit_in_words,
    Sign.LABEL: attrgetter("label"),
    Sign.WORDING: attrgetter("wording"),
    Sign.FORMER: attrgetter("former_marker"),
    Sign.BOX: lambda trace: trace.aside or trace.box,
    Sign.ADVERT: attrgetter("is_in_an_advert"),
    Sign.MATCHES: lambda trace: bool(trace.other_values),
}


def aspect(sign: Sign, trace: Trace | None) -> object:
    """Return what the trace shows of the thing that this sign is about, if it is about one."""
    return _ASPECTS[sign](trace) if trace and sign in _ASPECTS else None


def findings(change: ValueChange) -> Iterator[Finding]:
    """Yield a finding for each suspicious difference between the change's two traces."""
    then, now = change.then, change.now
    if not (then and now):
        return
    if is_blank(change.before):
        if now.aside:
            yield Finding(Sign.BOX, Needs.NO_PRECEDENT, now=now.aside)
        return
    if change.is_lost:
        yield from _lost_value_findings(change, then, now)
        return
    yield from _unit_findings(change, then, now)
    if now.former_marker and not then.former_marker and not change.is_lower:
        yield Finding(Sign.FORMER, Needs.NOTHING, now=now.former_marker)
    if aside := now.new_item_box(then) if change.field.many else not then.aside and now.aside:
        yield Finding(Sign.BOX, Needs.NO_PRECEDENT, now=aside)
    is_text = change.field.type in ("text", "html")
    if is_text and then.language and now.language not in ("", then.language):
        yield Finding(Sign.LANGUAGE, Needs.NOTHING, then.language, now.language)
    if is_text and now.is_in_an_advert and not then.is_in_an_advert:
        yield Finding(Sign.ADVERT, Needs.NO_PRECEDENT)
    places = [] if change.field.many else now.new_occurrences_of(then)
    if places and _is_restricted(now) and not _is_restricted(then):
        yield Finding(Sign.STILL_THERE, Needs.NOTHING, now="a price that only some pay")
    is_displaced = not change.field.many and now.is_displaced(then)
    is_a_sale = change.is_a_sale and (now.is_a_sale_price or not is_displaced)
    holders = [name for name, value in change.new.items() if value == change.before]
    is_kept = change.is_number and price_labels.says_usual(" ".join(words_in(" ".join(holders))))
    if is_a_sale or is_kept or any(place.is_former for place in places):
        return
    if is_relabelled := _is_relabelled(change, then.label, now.label):
        needs = Needs.NOTHING if now.has_label(then.label) else Needs.NO_PRECEDENT
        yield Finding(Sign.LABEL, needs, then.label, now.label)
    if _is_reworded(then, now):
        yield Finding(Sign.WORDING, Needs.MANY_AND_NO_PRECEDENT, then.wording, now.wording)
    if is_displaced:
        yield Finding(Sign.MATCHES, Needs.NO_PRECEDENT)
    # In an unchanged layout, a column may well take yesterday's figure from its neighbour.
    if any(place.text_before in (None, now.text) for place in places):
        is_sure = is_distinctive(then.text) or is_relabelled
        yield Finding(Sign.STILL_THERE, Needs.NOTHING if is_sure else Needs.MANY, now="a new value")
    is_in_another_box = now.box and set(words_in(then.box)).isdisjoint(words_in(now.box))
    if then.box and is_in_another_box and now.has_box(then.box):
        yield Finding(Sign.BOX, Needs.NO_PRECEDENT, now=now.box)


def unchanged_value_finding(then: Trace, now: Trace, row: Row) -> Finding | None:
    """Return what shows that a figure which has not changed now means something else."""
    if then.currency and now.currency[-1:] not in ("", then.currency[-1]):
        is_known = is_stated(row, units.currency_in, now.currency)
        return None if is_known else Finding(Sign.CURRENCY, Needs.MOST, then.currency, now.currency)
    if now.former_marker and not then.former_marker and now.has_another_amount:
        return Finding(Sign.FORMER, Needs.MOST, now=now.former_marker)
    if now.other_values and not then.other_values and now.is_displaced(then):
        return Finding(Sign.MATCHES, Needs.MOST)
    return None


def reports_errors(trace: Trace) -> bool:
    """Return True if the reply that a value came from has errors beside its data."""
    document = trace.scope.document
    return bool(json_replies.reported_error(document)) and len(document.json) > 1


def _lost_value_findings(change: ValueChange, then: Trace, now: Trace) -> Iterator[Finding]:
    if reports_errors(now):
        yield Finding(Sign.ERRORS, Needs.NOTHING)
    # When a sale ends, the price is what the former price was.
    is_taken = change.before in change.new.values()
    is_former = bool(then.former_marker) or price_labels.says_usual(" ".join(words_in(change.name)))
    places = [place for place in now.new_occurrences_of(then) if place.is_former or not is_former]
    if places and not is_taken:
        needs = Needs.NOTHING if is_distinctive(then.text) else Needs.MANY
        yield Finding(Sign.STILL_THERE, needs, now="no value")


def _unit_findings(change: ValueChange, then: Trace, now: Trace) -> Iterator[Finding]:
    """Yield a finding for a new currency or unit, unless another field of the record has it."""
    if not change.is_number:
        return
    is_other_currency = then.currency and now.currency not in ("", then.currency)
    if is_other_currency and not is_stated(change.new, units.currency_in, now.currency):
        # Canada's "$" may come to be written "CAD", and other prices then stay as they were.
        is_spelling = "$" in (then.currency, now.currency) and then.currency[-1] == now.currency[-1]
        needs = Needs.NO_PRECEDENT if is_spelling else Needs.NOTHING
        yield Finding(Sign.CURRENCY, needs, then.currency, now.currency)
    may_differ = then.unit or (then.currency and now.unit != "%")  # as in "£15, 25% off"
    is_other_unit = may_differ and now.unit not in ("", then.unit)
    is_other_tax = now.tax not in ("", then.tax or "with tax")
    if is_other_tax or (is_other_unit and not is_stated(change.new, units.unit_in, now.unit)):
        needs = Needs.NOTHING if then.unit or then.tax else Needs.NO_PRECEDENT
        yield Finding(
            Sign.UNIT, needs, _unit_in_words(then) or "with no such words", _unit_in_words(now)
        )


def is_stated(row: Row, name_in: Callable[[str], str], name: str) -> bool:
    """Return True if a text field of the record has this currency or unit."""
    texts = (value for value in row.values() if isinstance(value, str) and len(value) < 30)
    return any(name_in(text) == name for text in texts)


def _is_restricted(trace: Trace) -> bool:
    """Return True if the words before a price restrict it. Those after may be about delivery."""
    words = f"{trace.label} {trace.wording.partition('#')[0]} {trace.box}".lower()
    return bool(trace.currency) and price_labels.says_restricted(words)


def _is_reworded(then: Trace, now: Trace) -> bool:
    """Return True if a figure has new words with it, and not just its unit respelt."""
    gained = set(now.wording.split()) - set(then.wording.split())
    words = " ".join(sorted(gained))
    is_respelt = then.unit and then.unit == now.unit and len(gained) <= 2
    return (
        bool(gained - {"#"})
        and not is_respelt
        and not (price_labels.says_sale(words) or price_labels.says_old(words))
    )


def _is_relabelled(change: ValueChange, before: str, after: str) -> bool:
    """Return True if a value's label says something else now.

    The first cell of a row may pass for a label, so one with a value of the record is ignored.
    """
    values = {as_text(value) for row in (change.old, change.new) for value in row.values()}
    is_a_value = (
        value in (before, after) or (is_distinctive(value) and value in before) for value in values
    )
    if not (before and after) or any(is_a_value):
        return False
    return _label_words(before) != _label_words(after) and not price_labels.says_sale(
        f"{before} {after}".lower()
    )


def _label_words(label: str) -> list[str]:
    return [word.rstrip("s") for word in words_in(label) if not _DAY_OR_MONTH.fullmatch(word)]
