"""Generate candidates for `each`, from the elements and objects that a page repeats."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from thresher.assist import data
from thresher.assist.selectors import selectors_for
from thresher.assist.steps import css_tag, steps
from thresher.assist.trial import POSITIONAL, Candidate, best_first
from thresher.extract.document import BadPage, Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout.tree import ancestors_within, children, parent
from thresher.extract.markup import Element
from thresher.extract.tables.reader import is_spreadsheet

_NEVER_ROWS = frozenset({"script", "style", "option", "br", "meta", "link", "td", "th", "path"})
_MOST_GROUPS = 40
_SAMPLE = 60


def selectors_for_all(elements: Sequence[Element], document: Document) -> list[Candidate]:
    """Best first, `css` finders that match these elements and no others: rows, or links."""
    wanted, markup = set(elements), document.markup
    exact: list[Candidate] = []
    near: list[tuple[int, str, float, list[Element]]] = []
    for one in _shared(elements, document):
        found = markup.select(markup.root, css := one.definition["css"])
        if wanted <= set(found):
            if others := [element for element in found if element not in wanted]:
                near.append((len(others), css, one.cost, others))
            else:
                exact.append(one)
    for _, css, cost, others in near[:3] + sorted(near, key=lambda one: one[:3:2])[:3]:
        exact += _narrowed(css, cost, elements, others)
    return [
        one
        for one in best_first(exact)[:20]
        if set(markup.select(markup.root, one.definition["css"])) == wanted
    ]


def _shared(elements: Sequence[Element], document: Document) -> list[Candidate]:
    first, found = elements[0], []
    sample = [*elements[:_SAMPLE], elements[-1]]
    own = [step for step in steps(first) if all(one.matches(step.css) for one in sample)]
    for step in own:
        # With its tag, a row's selector says more to a reader.
        found.append(Candidate({"css": step.css}, step.cost + 0.3 * step.css.startswith(".")))
    names = [(step.css, step.cost) for step in own[:3] + own[-1:]]
    kinds = dict.fromkeys(steps(one)[0].css for one in sample)
    if 1 < len(kinds) < 4 and all(steps(one)[0].cost < 4 for one in sample):
        found.append(Candidate({"css": ", ".join(kinds)}, 5))
    path = ""  # from the ancestor down to the elements' parent
    for distance, above in enumerate(ancestors_within(first, document.markup.root)[:8]):
        for anchor in steps(above)[:3]:
            for css, cost in names:
                total = 0.7 + 0.65 * max(anchor.cost, min(cost, 3)) + 0.3 * cost + distance / 4
                found.append(Candidate({"css": f"{anchor.css} {css}"}, total + 0.1))
                found.append(
                    Candidate({"css": f"{anchor.css} > {path}{css}"}, total + distance / 4)
                )
        path = f"{css_tag(above)} > {path}"
    line = ancestors_within(first, document.markup.root)
    common = next((one for one in line if one in elements[-1].ancestors), None)
    down = [css_tag(one) for one in reversed(line[: line.index(common)] if common else line)]
    tops = (
        selectors_for(common, SearchScope(document)) if common else [Candidate({"css": "body"}, 6)]
    )
    for top in [one for one in tops if "css" in one.definition][:4]:
        for css, _ in names[:1] or [("*", 0)]:
            whole = " > ".join([top.definition["css"], *down, css])
            found.append(Candidate({"css": whole}, top.cost + 2))
    return best_first(found)


def _narrowed(
    css: str, cost: float, elements: Sequence[Element], others: list[Element]
) -> Iterator[Candidate]:
    """By what every row has and the others lack, or the other way round."""
    if "," in css:
        return
    sample, others = elements[:_SAMPLE], others[:_SAMPLE]
    marks: dict[str, None] = {}
    for other in others:
        own = sorted((step.css for step in steps(other) if step.cost < 5.1), key=len)
        own += [f"{steps(one)[0].css} *" for one in ancestors_within(other, other)[:8]]
        inside = other.select("*")  # a badge comes first or last
        own += [f":has({steps(one)[0].css})" for one in inside[:8] + inside[8:][-4:]]
        if not any(other.matches(mark) for mark in marks):
            free = (mark for mark in own if not any(one.matches(mark) for one in sample))
            marks[next(free, "*")] = None
    if len(marks) < 4 and "*" not in marks:
        yield Candidate({"css": f"{css}:not({', '.join(marks)})"}, cost + 0.4 + 0.6 * len(marks))
    for inner in sample[0].select("*")[:25]:
        for step in steps(inner)[:2]:
            for test in (f":has({step.css})", f":has(> {step.css})"):
                if all(one.matches(test) for one in sample) and not any(
                    one.matches(test) for one in others
                ):
                    yield Candidate({"css": css + test}, cost + 0.8 + step.cost / 5)
    if len(others) == 1 and (above := parent(others[0])) and children(above)[0] == others[0]:
        yield Candidate({"css": f"{css}:not(:first-child)"}, cost + POSITIONAL)


def repeated(document: Document) -> list[list[Element]]:
    """Sets of elements that may be rows, those with the most text first. Menus are among them."""
    markup = document.markup
    groups: dict[tuple[Any, ...], list[Element]] = defaultdict(list)
    paths: dict[Element | None, int] = {}
    for element in markup.select(markup.root, "*"):
        above = parent(element)
        paths[element] = hash((paths.get(above), element.tag))
        if element.tag not in _NEVER_ROWS:
            named = [step.css for step in steps(element) if step.cost < 5.1][:5]
            for name in dict.fromkeys([element.tag, *named]):
                groups[above, name].append(element)
                groups[paths[element], name].append(element)  # rows in several groups
            for name in named:
                groups[None, name, element.tag].append(element)
    distinct = {tuple(group): None for group in groups.values() if len(group) > 1}

    def weight(group: tuple[Element, ...]) -> float:
        sample = group[:: len(group) // _SAMPLE + 1]
        sizes = [min(len(re.sub(r"\s+", "", one.text[:3000])), 150) + 5 for one in sample]
        return sum(sizes) * len(group) / len(sample)

    return [list(group) for group in sorted(distinct, key=weight, reverse=True)]


def row_candidates(document: Document) -> list[Candidate]:
    """Every `each` worth a trial: lists in JSON, JSON-LD and scripts, tables, repeated elements."""
    found = data_rows(document)
    if document.format in ("html", "xml") and not is_spreadsheet(document):
        for group in repeated(document)[:_MOST_GROUPS]:
            found += selectors_for_all(group, document)[:2]
    return best_first(found)


def data_rows(document: Document) -> list[Candidate]:
    """Those that are not repeated elements."""
    try:
        return best_first(_data_rows(document))
    except BadPage:
        return []


def _data_rows(document: Document) -> Iterator[Candidate]:
    page = SearchScope(document)
    if is_spreadsheet(document):
        yield Candidate({"table": "*"}, 0.5)
    elif document.format == "json":
        yield from (Candidate({"json": path}, 0.5) for path in _lists(document.json, ""))
    elif document.format == "html":
        kinds = [(syntax, kind) for syntax, kind, _ in data.things(page)]
        for syntax, kind, thing in data.things(page):
            if kinds.count((syntax, kind)) > 1 and syntax == "jsonld":
                yield Candidate({syntax: kind}, 0.6)
            for path in _lists(thing, "") if syntax == "jsonld" else ():
                if re.fullmatch(r"[\w.]+", path := path.replace("[]", "")):
                    yield Candidate({syntax: f"{kind}.{path}"}, 0.7)
                    if path.endswith("itemListElement"):
                        yield Candidate({syntax: f"{kind}.{path}.item"}, 0.6)
        for finder, found in data.embedded(page):
            for path in _lists(found, "") if finder.cost != 4 else ():
                yield Candidate(finder.definition | {"json": path}, finder.cost)
        tables = document.markup.select(page.node, "table:has(th, thead)")
        for table in sorted(tables, key=lambda table: -len(table.text))[:8]:
            heads = table.select("tr")[0].text.split() if table.select("tr") else None
            alike = [
                one for one in tables if [r.text.split() for r in one.select("tr")[:1]] == [heads]
            ]
            for one in selectors_for_all(alike or [table], document)[:1]:
                yield Candidate({"table": one.definition["css"]}, 0.5 + one.cost / 10)


def _lists(found: Any, path: str, depth: int = 0) -> Iterator[str]:
    """The paths of lists of objects, and of objects that hold records by their ids."""
    if depth > 12:
        return
    if isinstance(found, list) and found and isinstance(found[0], dict):
        yield path or "@"
        for key, inner in found[0].items():
            if isinstance(inner, dict) and len(found[0]) < 4:
                yield data.joined(f"{path}[]", key)  # edges[].node
            yield from _lists(inner, data.joined(f"{path}[]", key), depth + 4)
    elif isinstance(found, list) and len(found) > 1 and isinstance(found[0], list):
        yield path or "@"
    elif isinstance(found, dict):
        shapes = {tuple(one) if isinstance(one, dict) else None for one in found.values()}
        if len(found) > 2 and len(shapes) == 1 and None not in shapes:
            yield f"values({path or '@'})"
        for key, inner in list(found.items())[:200]:
            for one in _lists(inner, data.joined(path, key), depth + 1):
                yield one + "[]" * ("[]" in one and not one.endswith("]"))
