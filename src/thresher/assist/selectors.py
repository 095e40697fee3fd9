"""Generate readable selectors that lead to one element, from its row or from the page."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from thresher.assist.steps import Step, css_tag, steps, xpath_tag, xpath_text
from thresher.assist.trial import POSITIONAL, Candidate, best_first
from thresher.extract.finders import SearchScope
from thresher.extract.layout.captions import as_label, is_caption
from thresher.extract.layout.price_labels import STRUCK_TAGS
from thresher.extract.layout.tree import ancestors_within, children, is_within, parent, previous
from thresher.extract.markup import Element, Node, collapse

_ANCHORS = 6  # how far up to look for an ancestor with a name


def selectors_for(element: Element, spot: SearchScope, *, every: bool = False) -> list[Candidate]:
    """Best first, `css` and `xpath` finders whose first match at this spot is the element.

    With `every`, it need only be among the matches. The row itself has the finder `{}`.
    The element may also lie after the row (a `dd` after its `dt`) or before it (a heading).
    """
    scope = spot.node
    if element == scope:
        return [Candidate({}, 1.5)]
    if is_within(element, scope):
        found = [*_by_name(element, spot, every), *_by_label(element, scope)]
        found += _by_position(element, scope, every)
    else:
        found = list(_from_outside(element, spot))
    return [one for one in best_first(found) if _leads_to(element, one, spot, every)]


def _leads_to(element: Element, candidate: Candidate, spot: SearchScope, every: bool) -> bool:
    finder, markup = candidate.definition, spot.document.markup
    scope = markup.root if "from" in finder else spot.node
    if css := finder.get("css"):
        found: list[object] = [*markup.select(scope, ":scope " * css.startswith(">") + css)]
    else:
        found = [*markup.xpath(scope, "." * finder["xpath"].startswith("//") + finder["xpath"])]
    return element in (found if every else found[:1])


def _by_name(element: Element, spot: SearchScope, every: bool) -> Iterator[Candidate]:
    own = steps(element)[:5] + steps(element)[-1:]
    for step in own:
        yield Candidate({"css": step.css}, step.cost)
        if spot.row_node is not None and element.parent == spot.node:
            yield Candidate({"css": f"> {step.css}"}, step.cost + 1)
        if not every:
            yield from _without_rivals(element, step, spot)
    for distance, above in enumerate(ancestors_within(element, spot.node)[:_ANCHORS]):
        for anchor in steps(above)[:3]:
            for step in own:
                # A well-named parent makes up for a bare tag: `.price b`, `h3 a`.
                cost = 0.6 + 0.65 * max(anchor.cost, min(step.cost, 3)) + step.cost * 0.3
                cost += distance * 0.25
                yield Candidate({"css": f"{anchor.css} {step.css}"}, cost)
                if not distance:
                    yield Candidate({"css": f"{anchor.css} > {step.css}"}, cost + 0.2)


def _without_rivals(element: Element, step: Step, spot: SearchScope) -> Iterator[Candidate]:
    """For a name that a decoy has too: `.price:not(.old)`."""
    matches = spot.document.markup.select(spot.node, step.css)
    for rival in [one for one in matches[:4] if one != element][:2]:
        if rival.closest(STRUCK_TAGS) is not None:
            tag = (rival.closest(STRUCK_TAGS) or rival).tag
            yield Candidate({"css": f"{step.css}:not({tag}, {tag} *)"}, step.cost + 0.9)
        for mark in steps(rival)[:4]:
            if mark.cost < 5.1 and not element.matches(mark.css):
                yield Candidate({"css": f"{step.css}:not({mark.css})"}, step.cost + 1)
        for above in ancestors_within(rival, spot.node)[:_ANCHORS]:
            if (mark := steps(above)[0]).cost < 4 and element.closest(mark.css) is None:
                yield Candidate({"css": f"{step.css}:not({mark.css} *)"}, step.cost + 1.6)


def label_test(label: Element) -> str | None:
    """An XPath step for an element that is a caption."""
    if not (text := as_label(label.text)):
        return None
    if "\xa0" in label.text:  # which XPath takes for no space
        start = label.text.strip(" \t\r\n").partition("\xa0")[0]
        return f"{xpath_tag(label)}[starts-with(normalize-space(), {xpath_text(collapse(start))})]"
    return f"{xpath_tag(label)}[normalize-space()={xpath_text(text)}]"


def _by_label(element: Element, scope: Node) -> Iterator[Candidate]:
    for distance, holder in enumerate([element, *ancestors_within(element, scope)[:2]]):
        label = previous(holder)
        if label is not None and (test := label_test(label)):
            path = f"//{test}/following-sibling::{xpath_tag(holder)}[1]"
            path += f"//{xpath_tag(element)}" * bool(distance)
            yield Candidate({"xpath": path}, (3 if is_caption(label) else 6) + distance * 0.4)
    for distance, holder in enumerate([element, *ancestors_within(element, scope)[:1]]):
        start, colon, _ = holder.text[:200].partition(":")
        if colon and (text := as_label(start)) and "\xa0" not in start:
            test = f"starts-with(normalize-space(), {xpath_text(text)})"
            tag = xpath_tag(holder)
            path = f"//{tag}[{test}]" + f"[not({tag}[{test}])]" * (tag in ("div", "span"))
            yield Candidate({"xpath": path + f"/{xpath_tag(element)}" * distance}, 3.4)
    if word := re.match(r"\s*([^\W\d]{3,20}) \S", element.text[:200]):
        path = f"//{xpath_tag(element)}[starts-with(normalize-space(), '{word[1]} ')]"
        yield Candidate({"xpath": path}, 6.5)
    if element.tag in ("a", "button") and (test := label_test(element)):
        yield Candidate({"xpath": f"//{test}"}, 6.5)


def _nth(element: Element) -> list[str]:
    tag = css_tag(element)
    same = [one for one in children(element.parent or element) if one.tag == element.tag]
    if len(same) < 2:
        return [tag]
    counted = f"{tag}:nth-of-type({same.index(element) + 1})"
    return [counted, f"{tag}:last-of-type"] if element == same[-1] else [counted]


def _by_position(element: Element, scope: Node, every: bool) -> Iterator[Candidate]:
    paths = [css_tag(element)] if every else _nth(element)
    cost: float = POSITIONAL
    for path in paths:
        yield Candidate({"css": path}, cost + 0.7)
    for above in ancestors_within(element, scope)[:25]:
        for anchor in steps(above)[:2]:
            for path in paths if anchor.cost < 5.1 else ():
                yield Candidate({"css": f"{anchor.css} > {path}"}, cost + anchor.cost / 10)
        paths = [f"{nth} > {path}" for nth in _nth(above) for path in paths][:4]
        cost += 0.3
    start = ">" if isinstance(scope, Element) else "body >"
    for at, path in enumerate(paths):
        yield Candidate({"css": f"{start} {path}"}, cost + 0.5 + at / 10)


def rest_of_row(row: Element) -> list[Element]:
    """The siblings that may belong to a row: those up to the next one like it."""

    def is_other(sibling: Element) -> bool:
        return (sibling.tag, steps(sibling)[0].cost) != (row.tag, steps(row)[0].cost) or (
            not sibling.matches(steps(row)[0].css) and steps(row)[0].cost > 1
        )

    after = (one for one in row.next_siblings if isinstance(one, Element))
    return list(islice(takewhile(is_other, after), 8))


def _from_outside(element: Element, spot: SearchScope) -> Iterator[Candidate]:
    row = spot.node
    assert isinstance(row, Element)
    line = [element, *ancestors_within(element, spot.document.markup.root)]
    after = list(islice((one for one in row.next_siblings if isinstance(one, Element)), 8))
    if holder := next((one for one in line if one in after), None):
        yield from _in_sibling(element, holder, after[: after.index(holder)], spot)
        return
    for step in steps(element)[:3]:
        if element in row.ancestors:
            yield Candidate({"xpath": f"ancestor::{step.xpath}[1]"}, step.cost + 2)
        else:
            axis = "preceding-sibling" if parent(element) == parent(row) else "preceding"
            yield Candidate({"xpath": f"{axis}::{step.xpath}[1]"}, step.cost + 2)
    for one in _by_name(element, SearchScope(spot.document), False):
        yield Candidate(one.definition | {"from": "page"}, one.cost + 5)


def _in_sibling(
    element: Element, holder: Element, between: list[Element], spot: SearchScope
) -> Iterator[Candidate]:
    row, tag = spot.node, xpath_tag(holder)
    assert isinstance(row, Element)
    # Counted among all siblings, so that a row that lacks it never takes the next row's.
    starts = {f"following-sibling::*[{len(between) + 1}][self::{tag}]": 1 + len(between) / 2}
    if tag != xpath_tag(row):
        for step in steps(holder)[:2] if between else ():
            either = f"self::{xpath_tag(row)} or self::{step.xpath}"
            starts[f"following-sibling::*[{either}][1][self::{tag}]"] = step.cost / 3
    for start, cost in starts.items():
        if element == holder:
            yield Candidate({"xpath": start}, cost + 2)
            continue
        for step in steps(element)[:3]:
            yield Candidate({"xpath": f"{start}//{step.xpath}"}, cost + step.cost)
        for one in _by_label(element, holder):
            yield Candidate({"xpath": start + one.definition["xpath"]}, cost + one.cost)
        if element in (same := holder.select(css_tag(element))):
            path = f"{start}/descendant::{xpath_tag(element)}[{same.index(element) + 1}]"
            yield Candidate({"xpath": path}, cost + POSITIONAL)
