"""Find the signs of a fault in a changed text: placeholders, garbling, cuts and added words."""

import html
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from thresher.extract import truncation
from thresher.extract.layout import adverts
from thresher.extract.verdicts.notice_phrases import match_notice
from thresher.model.suspects import Sign
from thresher.publish.comparison.findings import Finding, Needs

_TEMPLATE = r"\{\{.{0,80}?\}\}|\{%.{0,80}?%\}|<%.{0,80}?%>|[$#%]\{[\w.\[\] ]{1,60}\}|\[object \w+\]"
_IN_A_TEXT = re.compile(
    rf"{_TEMPLATE}|(?i:translation missing|lorem ipsum|liquid error)"
    r"|\b(Warning|Notice|Fatal error|Deprecated): .* on line \d+"
)
_WHOLE_TEXT = re.compile(
    rf"(?i)\W*?({_TEMPLATE}|\{{[\w.]+\}}|%\(?\w*\)?s|\[\[[\w. ]+\]\]|__\w+__|%%?\w+%%?"
    r"|\?\?\?[\w.]+\?\?\?|undefined|null|nan|invalid date|#(n/a|ref!|value!|name\?|div/0!)"
    r"|loading|please wait|placeholder)\W*"
)
# As a new record's value these may be meant. In place of a name they are not.
_IN_PLACE_OF_A_NAME = re.compile(
    r"(?i)\W*(none|nil|array|object|true|false|untitled|n/?a|tbd|todo"
    r"|(test|dummy)\W*(\d*|product|item|.*do not use.*)"
    r"|error (loading|fetching|retrieving)( \w+){0,2}"
    r"|(\w+ ){0,2}(unavailable|not (found|available)))\W*"
)
_NO_VALUE = {"undefined", "null", "NULL", "None", "nil", "NaN", "nan", "Array"}
_SHORT, _LONGEST_AFFIX = 300, 80
_TAG = re.compile(r"</?[a-z][^<>]*>")
_PRINTED_OBJECT = re.compile(
    r"""[\w.]*[\[({]+(?:["']?\w+["']?\s*[:=]\s*)?["']?\0["']?[\])}]+|b'\0'"""
)
# Kinds of text that are not for people to read, the most particular first.
_FORMS = {
    "a number in exponent form": re.compile(r"\d\.\d+E\+\d+", re.IGNORECASE).fullmatch,
    "a masked text": re.compile(r"[*•]{3}|\d\W?[Xx]{3}").search,
    "a bare number": re.compile(r"[\d\s()+./-]*\d[\d\s()+./-]*").fullmatch,
    "a path or an identifier": re.compile(
        r"\W*(?:[^\s_]*_\S+|\w+://\S+|/\S+/\S*|[a-z]+(?:\.[a-z]\w+){2,}|(?:\w+\.){2,}\S+\]"
        r"|[^\sA-Z-]+(?:-[^\sA-Z-]+){2,})\W*"
    ).fullmatch,
    "a notice that it is loading": re.compile(r"\D{3,20}(?:…|\.\.\.)").fullmatch,
}


def placeholder_in(value: Any) -> str:
    """Return the part of a short text that a template or a script shows for lack of a value."""
    is_short = isinstance(value, str) and len(value) <= _SHORT
    found = _WHOLE_TEXT.fullmatch(value) or _IN_A_TEXT.search(value) if is_short else None
    return found[0][:_LONGEST_AFFIX] if found else ""


def has_templates(text: str) -> bool:
    """Return True if a text has a template's markup among its words."""
    return _IN_A_TEXT.search(text) is not None and not _WHOLE_TEXT.fullmatch(text[:_SHORT])


def is_no_name(value: Any) -> bool:
    """Return True if a value is an error message, or a word such as "Untitled"."""
    is_short = isinstance(value, str) and len(value) <= _SHORT
    return is_short and bool(_IN_PLACE_OF_A_NAME.fullmatch(value) or match_notice(value))


def findings(before: str, after: str, *, is_a_name: bool = False) -> Iterator[Finding]:
    """Yield a finding for each suspicious way in which `after` is made from `before`.

    `is_a_name` says that the field's values are varied, and that none is the new one.
    """
    if placeholder := _gained_placeholder(before, after, is_a_name):
        yield Finding(Sign.PLACEHOLDER, Needs.NOTHING, now=placeholder)
    if garbling := _garbling(before, after):
        yield Finding(Sign.GARBLED, Needs.NOTHING, now=garbling)
    was_paid, is_paid = (
        adverts.is_advert_label(text.partition(":")[0]) for text in (before, after)
    )
    if is_a_name and is_paid and not was_paid:
        yield Finding(Sign.ADVERT, Needs.NOTHING)
    teaser = re.match(r"(.{10,}?) ?(?:…|\.\.\.)", after[:2_000])
    is_a_teaser = teaser and before.startswith(teaser[1]) and not before.startswith(teaser[0])
    if truncation.is_shortened_from(after, before) or (
        is_a_teaser and teaser and teaser[1] != before
    ):
        yield Finding(Sign.CUT, Needs.NOTHING)
    elif before.startswith(after):
        yield Finding(Sign.CUT, Needs.MANY)
    start, found, end = after.partition(before)
    # A text that was cut within a word, or had lost its zeros, is only made whole.
    is_completed = (end[:1].islower() and before[-1].isalpha()) or (start + end).isdecimal()
    if found and len(start + end) <= _LONGEST_AFFIX and not is_completed:
        side = "around the old text" if start and end else "in front" if start else "at the end"
        affix = " … ".join(filter(None, (start.strip(), end.strip())))
        yield Finding(Sign.AFFIX, Needs.MANY, side, re.sub(r"\d+", "#", affix))


def form_findings(before: str, after: str, published: Collection[str]) -> Iterator[Finding]:
    """Yield a finding if the text is of a kind that none of the published values are."""
    was_for_people = " " in before or before != before.lower()
    form = next((name for name, has in _FORMS.items() if len(after) <= _SHORT and has(after)), "")
    if not (was_for_people and form):
        return
    is_known = any(_FORMS[form](value[:_SHORT]) for value in (before, *published))
    # A field of "TBA" alone is waiting for its times, and a book may be called 1984.
    if not is_known and (len(published) >= 3 or not after[0].isdigit()):
        needs = Needs.MANY if re.fullmatch(r"(19|20)\d\d", after) else Needs.NOTHING
        yield Finding(Sign.FORM, needs, now=form)


def _gained_placeholder(before: str, after: str, is_a_name: bool) -> str:
    # A wiki's text has templates of its own.
    if (placeholder := placeholder_in(after)) and not has_templates(before):
        return placeholder
    if is_a_name and is_no_name(after) and not is_no_name(before):
        return after[:_LONGEST_AFFIX]
    gained = set(re.findall(r"\w+", after[:_SHORT])) - set(re.findall(r"\w+", before))
    return min(gained) if gained and gained <= _NO_VALUE else ""


def _garbling(before: str, after: str) -> str:
    """Name what turns the old text into the new, if a program did that by mistake."""
    if html.unescape(after) == before:
        return "HTML entities in it"
    if _TAG.sub("", html.unescape(after)).strip() == before:
        return "HTML tags in it"
    if after.replace(before, "", 1).strip() == before:
        return "a second copy of it"
    if len(after) <= _SHORT and _PRINTED_OBJECT.fullmatch(after.replace(before, "\0", 1)):
        return "brackets around it"
    if before.isdecimal() and after.removesuffix(".0") == before.lstrip("0"):
        return "a number made of it"
    if " " in before and after in (re.sub(r"\W+", joint, before.lower()) for joint in "-_"):
        return "a slug made of it"
    with suppress(UnicodeError):
        if after.encode("latin-1").decode("unicode_escape") == before:
            return "escapes in it"
    if after in (before.encode().decode(encoding, "replace") for encoding in ("latin-1", "cp1252")):
        return "garbled letters"
    same_ascii = re.sub(r"[^!->@-~]", "", before) == re.sub(r"[^!->@-~]", "", after)
    marks = r"[?\ufffd]|[Â-ï][\x80-\xbf\u0152-\u2122]"
    has_more = len(re.findall(marks, after)) > len(re.findall(marks, before))
    return "garbled letters" if same_ascii and has_more and not before.isascii() else ""
