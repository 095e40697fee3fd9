"""Choose a page's most likely rows, when there is no example to go by."""

import re

from thresher.assist import rows
from thresher.assist.new import kinship
from thresher.assist.new.examples import CURRENCY
from thresher.assist.new.frames import frames_around
from thresher.assist.new.listing import rows_like
from thresher.assist.places import places
from thresher.assist.selectors import rest_of_row
from thresher.assist.trial import Definition, Trial
from thresher.extract.document import Document
from thresher.extract.layout import adverts
from thresher.extract.markup import Element


def likeliest_rows(trial: Trial, document: Document) -> Definition | None:
    """With no example to go by. Structured data wins where it says what the markup shows."""
    shown = _richest_group(document) if document.format in ("html", "xml") else None
    words = " ".join(document.markup.text(row) for row in shown[1][:200]) if shown else ""
    best: tuple[float, Definition | None] = (0, None)
    for each in rows.data_rows(document)[:30]:
        spots = trial.rows(document, each.definition)
        values = [[p.text for p in places(spot) if p.finder and not p.attr] for spot in spots[:20]]
        if not spots or "Breadcrumb" in str(each.definition):
            continue
        width = sum(len(set(row)) for row in values) / len(values)
        seen = [{one for one in row if len(one) > 3 and one in words} for row in values]
        if shown:
            is_same = (
                len(spots) >= 0.8 * len(shown[1])
                and len(set().union(*seen)) >= min(len(values), len(shown[1])) * 0.8
            )
            has_prices = any(
                re.fullmatch(r"\D{0,4}\d+([.,]\d+)*\D{0,4}", t) for row in values for t in row[1:]
            )
            lacks_prices = (
                "table" not in each.definition and re.search(CURRENCY, words) and not has_prices
            )
            is_poorer = width < 0.7 * _width(shown[1]) + 1 and "table" not in each.definition
            if not is_same or is_poorer or lacks_prices:
                continue
        elif document.format == "html" and (len(spots) < 2 or width < 2):
            continue
        weight = len(spots) * min(width, 12) / (1 + 3 * str(each.definition).count("[]."))
        weight *= 4 if re.search(r"(node|\.item|source|data)'}$", str(each.definition)) else 1
        best = max(best, (weight / (1 + each.cost), each.definition), key=lambda one: one[0])
    return best[1] or (shown[0] if shown else None)


def _width(group: list[Element]) -> float:
    """How many texts a row has that are its own."""
    texts = [{one.strip() for one in row.strings} - {""} for row in group[:20]]
    return len(set().union(*texts)) / len(texts)


def _richest_group(document: Document) -> tuple[Definition, list[Element]] | None:
    scored = []
    for group in rows.repeated(document)[:80]:
        inner = [row for row in group if not frames_around(row) and not adverts.is_advert(row)]
        if len(inner) > 1:
            outlines = [kinship.outline(row) for row in inner[:30]]
            usual = max(outlines, key=lambda one: sum(kinship.likeness(one, o) for o in outlines))
            inner = rows_like(inner[outlines.index(usual)], inner)
            inner = [
                row for row in inner if row.text.strip() and not row.matches("tr:not(:has(td))")
            ]
        if len(inner) > 1 and (richness := _richness(inner, document)) > 3:
            scored.append((richness, inner))
    for _, group in sorted(scored, key=lambda one: -one[0])[:5]:
        for each in rows.selectors_for_all(group, document)[:1]:
            return each.definition, group
    return None


def _richness(group: list[Element], document: Document) -> float:
    some, members = group[:: len(group) // 20 + 1], set(group)
    is_split = group[0].tag in ("dt", "tr", "h2", "h3", "h4") and len(
        {row.parent for row in group}
    ) < len(group)
    parts = [[row, *rest_of_row(row)] if is_split else [row] for row in some]
    texts = [{t.strip() for one in row for t in one.strings} - {""} for row in parts]
    width = min(len(set().union(*texts)) / len(some), 6)
    outlines = [kinship.outline(row) for row in some]
    alike = sum(map(kinship.likeness, outlines, outlines[1:])) / max(len(some) - 1, 1)

    def share(selector: str) -> float:
        return sum(
            row.matches(selector) or row.select_one(selector) is not None for row in some
        ) / len(some)

    priced = sum(re.search(CURRENCY, row.text) is not None for row in some) / len(some)
    signs = (
        1 + share("a[href]") + share("h2, h3, h4, [itemprop]") / 2 + share("img, time") / 2 + priced
    )
    if (
        group[0].matches("p:not([class]), pre, code, em, b, strong, span, blockquote")
        and document.format == "html"
    ):
        signs *= 0.15  # prose
    if (
        sum(
            len(row.select("h2, h3, h4, img")) > 3 or len(re.findall(CURRENCY, row.text)) > 3
            for row in some
        )
        > len(some) / 2
    ):
        signs *= 0.3  # a group of rows
    if any(one in members for row in some for one in row.ancestors):
        signs *= 0.3
    return float(len(group) ** 0.8 * width**1.3 * alike**2 * signs)
