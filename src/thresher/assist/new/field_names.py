"""Name a draft's fields, after what the page calls them or what their values look like."""

import re

from thresher.assist.new import kinship
from thresher.assist.new.examples import (
    CURRENCY,
)
from thresher.assist.new.subject import is_linked
from thresher.assist.places import Place
from thresher.extract.finders import SearchScope
from thresher.extract.layout import class_names
from thresher.extract.layout.captions import is_caption
from thresher.extract.layout.class_names import is_meaningful, words_in
from thresher.extract.layout.price_labels import is_old
from thresher.extract.layout.tree import children, classes, is_within, parent
from thresher.extract.markup import Element

_FILLER = re.compile(
    r"card|item|product|post|entry|result|listing|row|col|cell|text|field|value|js|c|wrapper|inner"
    r"|content|info|meta|body|box|the|data|attributes|node|offers|link|color|tile|job|label"
)


def field_name(text: str) -> str:
    return _joined(words_in(text)[:5])


def _joined(words: list[str]) -> str:
    """Cut by bytes, as the limit on a field's name is."""
    return "_".join(words).encode()[:50].decode(errors="ignore").strip("_")


def fellows(element: Element) -> list[Element]:
    """The items of the list of tags or authors that it is in."""
    item = element.closest("li") if element.matches("li > :only-child") else element
    above = parent(item or element)
    if item is None or above is None or not (classes(item) or item.tag in ("li", "a")):
        return []
    alike = [one for one in children(above) if (one.tag, classes(one)) == (item.tag, classes(item))]
    is_tagged = re.search(
        r"tag|categor|author|genre|keyword|skill|topic|badge|chip|pill",
        class_names.attribute_words(item) + class_names.attribute_words(above),
    )
    return alike if is_tagged and not any(":" in one.text for one in alike) else []


def name_of_path(path: str, place: Place) -> str:
    if place.finder and "column" in place.finder.definition:
        return field_name(path) or "column"
    steps = re.findall(r'"[^"]*"|[^.\[\]]+', path)[is_linked(place) :]
    kept = [one for one in steps[:-1] if not _FILLER.fullmatch(one) and one != "aggregateRating"]
    is_plain = steps[-1] in ("name", "url", "value", "amount") and kept and is_linked(place)
    return field_name(" ".join(kept[-1:] + steps[-1:] * (not is_plain))) or "value"


def name_of(place: Place, spot: SearchScope) -> str:
    element, text = place.element, place.text
    assert element is not None
    caption = kinship.caption_of(element) if is_within(element, spot.node) else None
    if re.search(CURRENCY, text) and re.search(r"\d", text) and len(text) < 25:
        if is_old(element):
            return "old_price"
        if not caption and not re.search(
            "salary|fee|rent|bid|ship|total", class_names.attribute_words(element)
        ):
            return "price"
    label = text.partition(": ")[0] if ": " in text[:25] else caption
    if place.piece and (captions := [one for one in children(element) if is_caption(one)]):
        label = captions[min(place.piece, len(captions)) - 1].text
    for one in [element, *(a for a in element.ancestors if isinstance(a, Element))][:2]:
        names = [one.attr(name) for name in ("itemprop", "data-field", "data-label", "data-testid")]
        names += [label, *filter(is_meaningful, classes(one))]
        if one.namespace is None or not re.fullmatch(
            r"[a-z]{1,3}|h\d|span|time|strong|small|code|article|section|header|footer|address|figcaption|pre|cite|blockquote",
            one.tag,
        ):
            names.append(one.tag)
        for name in filter(None, names):
            if words := [
                word for word in words_in(name.split("__")[-1]) if not _FILLER.fullmatch(word)
            ]:
                return _joined(words[-3:]) + "s" * (
                    len(fellows(element)) > 1 and words[-1] in ("tag", "author", "genre")
                )
        if len(one.text.strip()) < len((parent(one) or one).text.strip()) and not fellows(element):
            break
    if element.tag == "time" or re.search(r"\d{4}-\d\d-|\d[./]\d\d?[./]\d{4}|\d, \d{4}", text):
        return "date"
    counted = re.fullmatch(r"\d[\d.,]* ([^\W\d]{3,15})", text)
    return field_name(counted[1]) if counted else "description" if len(text) > 50 else "text"
