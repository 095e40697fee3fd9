"""Find the caption or column header that says what a value is."""

from functools import lru_cache

from thresher.extract.layout.tree import ancestors_within, children, parent, previous
from thresher.extract.markup import Element, Node, collapse

_LONGEST_LABEL = 40
_CELLS = ("td", "th")


def as_label(text: str) -> str | None:
    """Return the collapsed text if it could be the caption of a value, else None."""
    text = collapse(text) if len(text) < 500 else ""
    is_wordy = any(map(str.isalpha, text)) and sum(map(str.isdigit, text)) < 2
    return text if is_wordy and len(text) <= _LONGEST_LABEL and text.isprintable() else None


def is_caption(element: Element) -> bool:
    """Return True if the markup or a colon makes it a caption. Other text may be a value itself."""
    says_so = "label" in (element.attr("class") or "").lower()
    return says_so or element.tag in ("dt", "th", "label") or element.text.rstrip().endswith(":")


def caption_of(element: Element, row: Node) -> str:
    """Return the column header or the caption of the value in this element, or ""."""
    for holder in [] if element == row else [element, *ancestors_within(element, row)[:3]]:
        header = collapse(_column_header(holder))[:_LONGEST_LABEL]
        if label := header or as_label(_caption_before(holder)):
            return label.rstrip(": ")
        if previous(holder) is not None and holder.tag in (*_CELLS, "dd", "li"):
            break
    return ""


def _column_header(cell: Element) -> str:
    if cell.tag not in _CELLS or (row := parent(cell)) is None:
        return ""
    table, cells = row.closest("table"), children(row)
    top, headers = _header_row(table) if table else (None, [])
    return headers[cells.index(cell)] if top != row and len(headers) == len(cells) else ""


@lru_cache(maxsize=4)
def _header_row(table: Element) -> tuple[Element | None, list[str]]:
    top = table.select_one(":scope > thead > tr:last-child") or table.select_one("tr")
    heads = children(top) if top else []
    is_head = top and (top.closest("thead") or all(head.tag == "th" for head in heads))
    return top, [head.text for head in heads] if is_head else []


def _caption_before(element: Element) -> str:
    for name in ("data-label", "data-th"):
        if label := element.attr(name):
            return label
    text = element.previous_sibling
    if text is not None and not isinstance(text, Element) and text.text.strip():
        return text.text if text.text.rstrip().endswith(":") else ""
    before = previous(element)
    if before is None:
        return ""
    row = parent(element)
    is_pair = element.tag == "td" and row is not None and len(children(row)) == 2
    is_a_badge = "label" in (before.attr("class") or "") and element.tag[0] == "h"
    return before.text if (is_caption(before) and not is_a_badge) or is_pair else ""
