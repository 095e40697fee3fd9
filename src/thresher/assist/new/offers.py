"""List the places in a row or a page that could become fields."""

import re
from collections.abc import Iterator

from thresher.assist.new import kinship
from thresher.assist.new.examples import (
    IDENTIFIERS,
)
from thresher.assist.new.field_names import fellows, field_name, name_of, name_of_path
from thresher.assist.new.frames import frames_around, frames_in
from thresher.assist.new.subject import is_linked, main_thing, path_of
from thresher.assist.places import Place, places
from thresher.extract import truncation
from thresher.extract.finders import SearchScope
from thresher.extract.layout import class_names
from thresher.extract.layout.captions import is_caption
from thresher.extract.layout.class_names import is_data_attribute, is_meaningful, words_in
from thresher.extract.layout.price_labels import is_old
from thresher.extract.layout.tree import classes, nodes_at
from thresher.extract.markup import Element
from thresher.extract.tables.reader import TableRow

_INLINE = "a, b, i, em, strong, code, mark, sup, sub, br, u, abbr, span, q, small"
_HEADING = "h1, h2, h3, h4, h5, h6, dt"
_TELLING = re.compile("price|date|author|stock|avail|brand|rating|descr|salary|location|company")
_NOT_DATA = re.compile(
    r"@(type|context|id)|__typename|potentialAction|publisher|mainEntityOfPage|isPartOf|logo|thumbnail|keywords"
    r"|\.(review|comment|isRelatedTo|isSimilarTo|breadcrumb)|\b(width|height|position|cursor)$"
)


def offers(spot: SearchScope) -> Iterator[tuple[Place, str]]:
    """The places that may be fields, each with a name: structured data first, then markup."""
    every, is_page = places(spot), spot.row is None and spot.document.format != "json"
    thing = main_thing(spot) if is_page else None
    for place in every:
        path = path_of(place)
        if place.element is None and path and place.text and not _NOT_DATA.search(path):
            is_own = path.startswith(f"{thing}.") and is_linked(place) if is_page else True
            if (
                is_own
                and not re.search(r"\[\d|\[\?|values\(|articleBody", path)
                and path.count(".") < 3
            ):
                yield place, name_of_path(path, place)
            elif not is_page and re.fullmatch(r"\[\d+\]", path):
                yield place, f"column_{int(path[1:-1]) + 1}"
    if isinstance(spot.row, TableRow):
        links = [one for one in every if one.attr == "href" and one.finder]
        yield from ((place, "url") for place in links[:1])
    elif is_page or isinstance(spot.row, Element):
        yield from _in_markup([one for one in every if one.element], spot)
    if is_page and not thing:
        for name, meta in (
            ("published", "article:published_time"),
            ("author", "author"),
            ("description", "description"),
        ):
            yield from (
                (one, name)
                for one in every
                if one.finder and one.finder.definition == {"meta": meta}
            )


def _in_markup(every: list[Place], spot: SearchScope) -> Iterator[tuple[Place, str]]:
    is_page = spot.row is None
    own = set() if not isinstance(spot.row, Element) else frames_in(spot.row)
    shown = [
        p
        for p in every[:3000]
        if p.element
        and not p.element.closest("button, form label, select, [hidden]")
        and frames_around(p.element) <= own
    ]
    texts = list(_texts(shown, spot))
    title = next(
        (
            one
            for one in texts
            if one.element and one.element.closest("h1" if is_page else _HEADING)
        ),
        None,
    )
    if not is_page:
        worded = [p for p in texts if p.element and len(re.findall(r"[^\W\d]", p.text)) > 3]
        title = title or next((p for p in worded if p.element and p.element.closest("a")), None)
        title = title or next(
            (p for p in worded if name_of(p, spot) == "text" and ": " not in p.text), None
        )
        for place in shown:
            is_id = (
                place.attr
                and is_data_attribute(place.attr)
                and words_in(place.attr)[-1] in IDENTIFIERS
            )
            if is_id and place.attr and len(place.text) < 60:
                yield place, field_name(place.attr[5:])
    if title and title.element:
        name = (
            name_of(title, spot)
            if spot.document.format == "xml" or title.element.attr("itemprop")
            else "title"
        )
        whole = truncation.ELLIPSIS.sub("", title.text)
        longer = [
            p
            for p in shown
            if p.attr == "title"
            and p.text.startswith(whole)
            and (whole != title.text or p.text == whole)
        ]
        yield (longer[0] if longer else title), name
    elif is_page:
        yield from (
            (one, "title")
            for one in places(spot)
            if one.finder and one.finder.definition == {"page": "title"}
        )
    for place in texts:
        name = name_of(place, spot)
        # "2 days ago" drifts, and the attribute does not.
        exact = (one for one in shown if one.element == place.element and one.attr == "datetime")
        place = next(exact, place) if place != title else place
        is_fact = place.element and (kinship.caption_of(place.element) or fellows(place.element))
        is_telling = name in IDENTIFIERS or _TELLING.search(name)
        is_prose = name == "description" and "descr" not in str(
            place.element and class_names.attribute_words(place.element)
        )
        if place != title and (not is_page or is_fact or (is_telling and not is_prose)):
            yield place, name
    if not is_page:
        links = [
            one
            for one in shown
            if one.attr == "href" and not re.match(r"#|javascript:|mailto:", one.text)
        ]
        link = title.element.closest("a") if title and title.element else None
        links.sort(
            key=lambda one: (
                one.element != link,
                bool(re.search("share|vote|user|login|cart|tag", one.text)),
            )
        )
        yield from ((one, "url") for one in links[:1])
        images = [
            one
            for one in shown
            if one.attr in ("data-src", "src") and not one.text.startswith("data:")
        ]
        yield from (
            (one, "image") for one in sorted(images, key=lambda one: one.attr != "data-src")[:1]
        )


def _texts(shown: list[Place], spot: SearchScope) -> Iterator[Place]:
    """The smallest runs of text. A sentence counts as one, whatever is stressed in it."""
    within: set[Element] = set()
    for place in shown:
        element = place.element
        if element is None or place.attr or element in within or not re.search(r"\w", place.text):
            continue
        if place.piece:
            if not place.text.endswith(":") and len(place.text) > 2:
                yield place
        elif is_caption(element) and element != spot.row and len(element.select("*")) < 2:
            within.update([element, *element.select("*")])
        elif _reads_as_one(element):
            within.update([element, *element.select("*")])
            yield place


def _reads_as_one(element: Element) -> bool:
    inner = element.select("*")
    if any(not one.matches(_INLINE) or is_old(one) or is_caption(one) for one in inner):
        return False
    own = sum(len(str(one).strip()) for one in nodes_at(element, "text()"))
    is_plain = not any(is_meaningful(name) for one in inner for name in classes(one))
    is_long = own > 40 or len(inner) > 12
    return not inner or is_long or (own > 2 and (is_plain or element.matches(_HEADING)))
