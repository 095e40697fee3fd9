"""Kinds of redesign that were written after the repair was tuned, without reading it."""

import json
import re
from datetime import date
from decimal import Decimal
from functools import cache, partial
from random import Random

from turbohtml import Element, Text

from mending.marked import Site
from mending.redesigns import copy_of, element, kind, some_fields

later = partial(kind, group="written after tuning")

_UTILITIES = (
    ("flex", "grid", "block", "inline-block", "relative"),
    ("mt-1", "mt-2", "mb-4", "px-2", "px-4", "py-3", "gap-2"),
    ("text-sm", "text-lg", "font-bold", "text-gray-500", "text-slate-900", "md:w-1/2"),
)
_CAPTIONS = ("Kenmerk", "Omschrijving", "Toestand", "Aantal", "Bedrag", "Termijn", "Soort", "Naam")


def _lists(site: Site) -> list[list[Element]]:
    """The rows of each page that has several."""
    found = (page.select("[truth-row]") for page in site.pages.values())
    return [rows for rows in found if len(rows) > 1]


def _reclass(cell: Element, name: str) -> None:
    """A cell of a table keeps its tag, since the parser would move any other."""
    cell.attrs["class"] = name
    if cell.tag not in ("td", "dd", "li"):
        cell.tag = "span" if cell.closest("p") else "div"


@later("utility classes only")
def utilities(site: Site, rng: Random) -> None:
    @cache
    def styled(tag: str, old: str | None) -> str:
        return " ".join(rng.choice(group) for group in _UTILITIES)

    for one in site.select("body [class], body [id], [truth-field]"):
        one.attrs["class"] = styled(one.tag, one.attr("class"))
        one.attrs.pop("id", None)


@later("labels translated, and a fact added")
def translated(site: Site, rng: Random) -> None:
    """The new fact comes first, in the markup of the old first one, and is a number."""
    words = rng.sample(_CAPTIONS, len(_CAPTIONS))
    caption = cache(lambda _: words.pop() if words else "Overig")
    for label in site.select("th, [truth-row] dl > dt"):
        if not label.select("[truth-field]"):
            label.text = caption(label.text)
    for link in site.select('[truth-link="next"]'):
        link.text, link.attrs["class"] = "Volgende", "volgende"
    for head in site.select("table:has(tr[truth-row]) thead tr"):
        head.insert(0, element("th", "", "Nummer"))
    for row in site.select("[truth-row]"):
        number = str(rng.randint(1, 60))
        if row.tag == "tr":
            row.insert(0, element("td", "", number))
        elif facts := row.select_one("dl:has(> dd[truth-field])"):
            facts.insert(0, element("dd", "", number))
            facts.insert(0, element("dt", "", "Nummer"))
        elif facts := row.select_one("tbody:has(td[truth-field])"):
            facts.insert(0, element("tr", "", element("th", "", "Nr"), element("td", "", number)))
        elif first := row.select_one("[truth-field]"):
            first.insert_before(element(first.tag, "", number))


@later("values split over elements")
def split(site: Site, rng: Random) -> None:
    """As a price is into units and cents. The old class may stay on the first piece."""
    for n, name in enumerate(some_fields(site, rng, 2)):
        keeps_the_class = rng.random() < 0.5
        for cell in site.cells(name):
            text, old = cell.text, cell.attr("class") or ""
            cut = max(
                (found.start() for found in re.finditer(r"(?<=\w)[ .,_-]\w", text)), default=1
            )
            cell.clear()
            cell.append(element("span", old if keeps_the_class else "major", text[:cut]))
            cell.append(element("small", "minor", text[cut:]))
            _reclass(cell, f"figure-{'ab'[n]}")


@later("values moved into embedded JSON")
def hydrated(site: Site, rng: Random) -> None:
    """A script would draw the records. Only their links are still in the markup."""
    names = {name: rng.choice((name, f"{name}Value", name[:3])) for name in site.columns}
    for page in site.pages.values():
        things = []
        for row in page.select("[truth-row]"):
            thing = {"__typename": "Item", "rank": rng.randint(1, 60)}
            if link := row.select_one("[truth-link]"):
                thing["href"] = link.attr("href")
            for cell in row.select("[truth-field]"):
                name, value = cell.attr("truth-field"), site.value_of(cell)
                value = str(value) if isinstance(value, date) else value
                is_list = site.columns[name].many
                thing[names[name]] = [*thing.get(names[name], []), value] if is_list else value
                cell.decompose()
            things.append(thing)
        if things:
            props = {"items": things} if len(things) > 1 else {"item": things[0]}
            data = Text(json.dumps({"props": {"pageProps": props}}, default=float))
            script = Element("script", {"id": "__NEXT_DATA__", "type": "application/json"}, [data])
            page.select_one("body").append(script)


@later("two fields swapped")
def swapped(site: Site, rng: Random) -> None:
    """Each takes the other's element, classes and all. Captions go with their values."""
    first = next(site.select("[truth-row]:has([truth-field])"))
    names = [cell.attr("truth-field") for cell in first.select("[truth-field]")]
    pair = rng.sample([name for name in names if not site.columns[name].many], 2)
    for row in site.select("[truth-row]"):
        cells = [row.select_one(f'[truth-field="{name}"]') for name in pair]
        if all(cells):
            cells[0].text, cells[1].text = cells[1].text, cells[0].text
            for cell, name in zip(cells, pair[::-1], strict=True):
                for label in cell.xpath("preceding-sibling::*[1][self::dt or self::th]"):
                    label.text = name.title()
        elif any(cells):
            next(filter(None, cells)).attrs["class"] = "alone"
    others = dict(zip(pair, pair[::-1], strict=True))
    for head in site.select("thead th"):
        head.text = others.get(head.text.lower(), head.text).title()


@later("hidden copy for phones")
def doubled(site: Site, rng: Random) -> None:
    """Each value comes first in a short form, in the old markup, and then whole in new markup."""
    hiding = rng.choice(({"class": "d-md-none"}, {"class": "mobile-only", "aria-hidden": "true"}))
    for n, name in enumerate(some_fields(site, rng, 3)):
        for cell in site.cells(name):
            value = site.value_of(cell)
            if isinstance(value, str):
                short = cell.text if len(cell.text) <= 12 else f"{cell.text[:11]}…"
            else:
                short = site.columns[name].show(round(value) if type(value) is Decimal else value)
            whole = element("span", f"wide-{'abc'[n]}", cell.text)
            if cell.tag in ("td", "dd"):
                cell.clear()
                cell.extend([Element("span", hiding, [Text(short)]), Text(" "), whole])
            else:
                cell.text = short
                cell.wrap(Element("span", hiding)).insert_after(whole)


@later("rows regrouped, with adverts")
def regrouped(site: Site, rng: Random) -> None:
    """An advert has a row's markup and a badge, and values of its own."""
    size, is_named = rng.randint(3, 6), rng.random() < 0.5
    for rows in _lists(site):
        for n, row in enumerate(rows):
            row.attrs["class"] = "result"
            if n % size == 0:
                group = element("tbody" if row.tag == "tr" else "section", "group")
                above = row.closest("tbody") if row.tag == "tr" else row
                above.insert_before(group)
            group.append(row.extract())
            if n % (2 * size) == 1:
                group.append(_advert(site, row, is_named, rng))


def _advert(site: Site, row: Element, is_named: bool, rng: Random) -> Element:
    cells = row.select("[truth-field]")
    shown = [cell.inner_html for cell in cells]
    for cell in cells:
        column = site.columns[cell.attr("truth-field")]
        cell.text = column.show(column.other_than(site.value_of(cell), rng))
    advert = copy_of(row)
    for cell, html in zip(cells, shown, strict=True):
        cell.set_inner_html(html)
    advert.attrs["class"] = "result promoted" if is_named else "result"
    advert.append(element("td" if row.tag == "tr" else "i", "badge", "Sponsored"))
    return advert


@later("formats changed")
def reformatted(site: Site, rng: Random) -> None:
    """Dates become ISO, numbers gain words, and texts a caption, each in a new element."""
    for n, name in enumerate(some_fields(site, rng, 3)):
        for cell in site.cells(name):
            value = site.value_of(cell)
            if isinstance(value, date):
                cell.text = f"{value}"
            elif isinstance(value, str):
                cell.text = f"{name.title()}: {value}"
            else:
                cell.text = f"{cell.text.strip('$€ ')} {'EUR' if '€' in cell.text else 'net'}"
            _reclass(cell, f"datum-{'abc'[n]}")
