"""Kinds of redesign. Each edits a site's pages in place, and does the same to all of them.

To add one, write such a function under `@kind("name")`, in this file or in one that cases.py
imports. The marks (see marked.py) say where the rows, values and links are. The true records are
taken before it runs, so it may move or drop marks; a field that it removes goes in `site.gone`.
"""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from random import Random
from string import ascii_letters, ascii_lowercase, digits

from turbohtml import Element, Text

from mending.marked import Site

Redesign = Callable[[Site, Random], None]
KINDS: dict[str, Redesign] = {}
GROUPS: dict[str, str] = {}  # of each kind. The figures are given for each group

_WORDS = "panel tile block slot line entry unit piece box cell band chip note lead face part"


def kind(name: str, group: str = "tuned on") -> Callable[[Redesign], Redesign]:
    def register(redesign: Redesign) -> Redesign:
        KINDS[name], GROUPS[name] = redesign, group
        return redesign

    return register


def element(tag: str, classes: str = "", *children: Element | str) -> Element:
    nodes = [Text(child) if isinstance(child, str) else child for child in children]
    return Element(tag, {"class": classes} if classes else {}, nodes)


def copy_of(original: Element) -> Element:
    """Without its marks."""
    holder = Element("template")
    holder.set_inner_html(re.sub(r' truth-\w+="[^"]*"', "", original.html))
    return holder.select_one("*").extract()


def some_fields(site: Site, rng: Random, most: int, *, key: bool = True) -> list[str]:
    """Of those with one value, still on the site."""
    names = [name for name, one in site.columns.items() if not one.many and site.cells(name)]
    names = [name for name in names if key or name != site.key]
    return rng.sample(names, rng.randint(1, min(most, len(names)))) if names else []


def _rename(site: Site, new_name: Callable[[str], str]) -> None:
    for one in site.select("body [class], body [id]"):
        for attribute in ("class", "id"):
            if names := one.attr(attribute):
                one.attrs[attribute] = " ".join(map(new_name, names.split()))


@kind("classes renamed")
def renamed(site: Site, rng: Random) -> None:
    free = [f"{a}-{b}" for a in _WORDS.split() for b in _WORDS.split()]
    rng.shuffle(free)
    share, keeps_the_word = rng.choice((0.5, 1)), rng.random() < 0.3

    @cache
    def new_name(name: str) -> str:
        if rng.random() > share:
            return name
        return f"site__{name}" if keeps_the_word or not free else free.pop()

    _rename(site, new_name)


@kind("classes hashed")
def hashed(site: Site, rng: Random) -> None:
    style = rng.choice(("css-{}", "sc-{}", "_{}"))

    @cache
    def new_name(_: str) -> str:
        parts = (digits, ascii_lowercase, ascii_letters, digits, ascii_letters, ascii_lowercase)
        return style.format("".join(map(rng.choice, parts)))

    _rename(site, new_name)


@kind("wrappers added")
def wrapped(site: Site, rng: Random) -> None:
    for name in site.columns:
        tag, labelled = rng.choice(("div", "span")), rng.random() < 0.3
        for cell in site.cells(name):
            if labelled or cell.tag in ("td", "li"):
                inner = cell.wrap_children(element("span", "value"))
                for marked in [one for one in cell.attrs if one.startswith("truth-")]:
                    inner.attrs[marked] = cell.attrs.pop(marked)
                if labelled:
                    cell.insert(0, element("span", "caption", f"{name.title()}: "))
            else:
                cell.wrap(element(tag, "slot"))
    for one in site.select("[truth-row]:not(tr, body), [truth-link]"):
        one.wrap(element("span" if one.tag == "a" else "div", "frame"))


@kind("fields reordered")
def reordered(site: Site, rng: Random) -> None:
    seed = rng.random()
    parents = list(site.select("[truth-row], [truth-row] dl, [truth-row] tbody, thead tr"))
    for parent in parents:
        children, groups = parent.select(":scope > *"), []
        for child in children:
            if child.tag == "dd" and groups and not parent.attr("truth-row"):
                groups[-1].append(child)
            else:
                groups.append([child])
        order = Random(seed).sample(groups, len(groups))
        for group in groups[::-1] if order == groups else order:
            parent.extend([child.extract() for child in group])


@kind("table turned into cards")
def cards(site: Site, rng: Random) -> None:
    style = rng.choice(("named", "labelled", "bare"))
    for table in list(site.select("table:has([truth-field])")):
        for head in table.select("thead"):
            head.decompose()
        for cell in table.select("td, th"):
            marked = cell if cell.attr("truth-field") else cell.select_one("[truth-field]")
            name = marked.attr("truth-field") if marked else None
            cell.tag = "div"
            cell.attrs["class"] = f"card-{name}" if name and style == "named" else "card-part"
            if name and style == "labelled":
                cell.insert_before(element("b", "card-label", name.title()))
        for row in table.select("tr"):
            row.tag, row.attrs["class"] = "article", "card"
        for body in table.select("tbody, colgroup"):
            body.unwrap()
        table.tag = "section"
        table.attrs.clear()
        table.attrs["class"] = "cards"


@kind("values moved into attributes")
def attributes(site: Site, rng: Random) -> None:
    for name in some_fields(site, rng, 2):
        attribute, on_row = rng.choice((f"data-{name}", f"data-v{len(name)}")), rng.random() < 0.5
        for cell in site.cells(name):
            holder = cell.closest("[truth-row]") if on_row else cell
            holder.attrs[attribute] = cell.attr("truth-value")
            cell.clear()
            del cell.attrs["truth-field"]


@kind("values moved into JSON-LD")
def linked_data(site: Site, rng: Random) -> None:
    names = some_fields(site, rng, 3)
    for row in site.select("[truth-row]"):
        thing = {"@context": "https://schema.org", "@type": "Product", "offers": {}}
        for cell in row.select("[truth-field]"):
            if (name := cell.attr("truth-field")) in names:
                value = site.value_of(cell)
                holder = thing["offers"] if isinstance(value, Decimal) else thing
                holder[name] = value if isinstance(value, int) else str(value)
                cell.clear()
                del cell.attrs["truth-field"]
        script = Element("script", {"type": "application/ld+json"}, [Text(json.dumps(thing))])
        is_alone = len(row.closest("html").select("[truth-row]")) == 1
        (row.closest("html").select_one("head") if is_alone else row).append(script)


@kind("old value struck through")
def struck(site: Site, rng: Random) -> None:
    """What the old selector finds first is the last good value, and the real one follows it."""
    prices = [name for name, one in site.columns.items() if one.type in ("decimal", "integer")]
    style, everywhere = rng.choice(("del", "s", "class", "style")), rng.random() < 0.7
    for name in prices[:1] or some_fields(site, rng, 1, key=False):
        for cell in site.cells(name):
            old = element(style if style in ("del", "s") else "span", "was" * (style == "class"))
            old.text = cell.attr("truth-was") or cell.text
            if style == "style":
                old.attrs["style"] = "text-decoration: line-through"
            cell.wrap_children(element("span", "amount"))
            if everywhere or cell.attr("truth-was"):
                cell.insert(0, Text(" "))
                cell.insert(0, old)


@kind("related items added")
def related(site: Site, rng: Random) -> None:
    """Another record's markup, classes and all, comes first on the page."""
    rows = list(site.select("[truth-row]:not(body, tr)"))
    copies = [copy_of(row) for row in rows]
    for page in site.pages.values():
        own = page.select("[truth-row]:not(body, tr)")
        if len(own) == 1:
            other = copies[(rows.index(own[0]) + rng.randint(1, 5)) % len(rows)]
            box = element("aside", "related", element("h2", "", "See also"), copy_of(other))
            own[0].insert_before(box)
    for row in site.select(
        "[truth-row] ~ [truth-row]:not(tr), [truth-row]:not(tr):has(~ [truth-row])"
    ):
        cells = copy_of(rng.choice(rows)).select(":scope > :not(a)")
        row.insert(0, element("div", "also", *(cell.extract() for cell in cells)))


@kind("a field gone")
def gone(site: Site, rng: Random) -> None:
    for name in some_fields(site, rng, 1, key=False):
        site.gone.add(name)
        for head in site.select("thead th"):
            if head.text.lower() == name:
                head.decompose()
        for cell in site.cells(name):
            for title in cell.closest("html").select("title"):
                title.text = title.text.replace(cell.text, "")
            cell.decompose()


@kind("mixture")
def mixture(site: Site, rng: Random) -> None:
    structure = [cards, reordered, wrapped]
    values = [attributes, linked_data, struck, related, gone]
    for step in (rng.choice(structure), rng.choice(values), rng.choice((renamed, hashed))):
        step(site, rng)
