"""Choose a page's locale: the one it declares, unless its numbers and dates say otherwise."""

import re

from thresher.extract.document import Document
from thresher.extract.locales import load_locale, number_style
from thresher.model.errors import Unreadable

_COMMA = re.compile(r"(?<![\d,.])\d{1,3}(?:[. ]?\d{3})*,\d\d(?![\d,.]?\d)")
_POINT = re.compile(r"(?<![\d,.])\d{1,3}(?:,?\d{3})*\.\d\d(?![\d,.]?\d|\.)|[$£]\d{1,3},\d{3}")
_SLASHED = re.compile(r"\b(\d\d?)/(\d\d?)/\d{2,4}\b")


def locales_for(document: Document) -> list[str | None]:
    """The likeliest first. The others are for examples that it cannot find."""
    if document.format != "html":
        return [None, "en-US", "de-DE"]
    text = document.markup.text(document.markup.root)[:200_000]
    commas, points = len(_COMMA.findall(text)), len(_POINT.findall(text))
    dates = [(int(first), int(second)) for first, second in _SLASHED.findall(text)]
    is_day_first = any(first > 12 for first, _ in dates)
    locale = _declared(document)
    point = number_style(locale).point if locale else None
    if commas > 2 * points + bool(locale) and point != ",":
        locale = (
            "de-DE" if re.search(r"\d\.\d{3},|\d\.\d\d\.\d{4}", text) or not locale else "en-DE"
        )
    elif points > 2 * commas + bool(locale) and point != "." and not _is_for_clocks(text, point):
        locale = "de-CH" if locale and locale.startswith("de") else "en"
    if locale in ("en", "en-US") or (locale is None and dates):
        if is_day_first or (locale == "en" and "£" in text):
            locale = "en-GB"
        elif any(second > 12 for _, second in dates):
            locale = "en-US"
    return list(dict.fromkeys([locale, "en-US", "en-GB", "de-DE", "fr-FR"]))


def _is_for_clocks(text: str, point: str | None) -> bool:
    """Where the decimal mark is a comma, 19.30 is more often a time than a price."""
    return point == "," and not re.search(r"[$€£] ?\d+\.\d\d|\d\.\d\d ?[$€£]|CHF", text)


def _declared(document: Document) -> str | None:
    markup, root = document.markup, document.markup.root.select_one("html")
    said = [root.attr("lang") if root else None, *markup.meta.get("og:locale", ())]
    said += [*markup.meta.get("content-language", ()), document.response.header("content-language")]
    for name in said:
        if found := re.match(r"\s*([a-z]{2,3})(?:[-_]([a-z]{2}))?\b", name or "", re.IGNORECASE):
            language = found[1].lower()
            for locale in (f"{language}-{found[2].upper()}" if found[2] else language, language):
                try:
                    load_locale(locale)
                except Unreadable:
                    continue
                return locale
    return None
