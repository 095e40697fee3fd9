"""What rows and a page say of themselves, which shows whose page it is."""

from collections import Counter
from collections.abc import Iterable, Set
from typing import NamedTuple

from thresher.extract.document import Document
from thresher.extract.notices.wording import words
from thresher.model.context import Context, HalfRow
from thresher.model.extraction import Link
from thresher.model.ids import key_of
from thresher.publish.coverage.addresses import Address

# With fewer pages than this for each row, rows share their pages, as books do their authors'.
_PAGES_A_ROW = 0.8
_ENOUGH_ROWS = 5  # to show that they do not


def key_in(half: HalfRow) -> str | None:
    """None if the joined page has it."""
    has_key = all(name in half.row for name in half.key)
    return key_of([half.row[name] for name in half.key]) if has_key else None


def texts(half: HalfRow) -> set[str]:
    """Its key and its text values, as words."""
    own = (value for name, value in half.row.items() if isinstance(value, str) or name in half.key)
    return {text for value in own if (text := words(str(value))).strip()}


class ListedRows:
    """The rows of one listing that wait for a joined page."""

    def __init__(self, links: Iterable[Link], table: str) -> None:
        halves = ((link, Context.decode(link.context).join) for link in links)
        rows = [(link, half) for link, half in halves if half and half.table == table]
        self.links = {(Address.of(link.url), link.context) for link, _ in rows}
        by_key = {key_in(half): Address.of(link.url) for link, half in rows}
        pages = len(set(by_key.values()))
        self.share_pages = pages < _PAGES_A_ROW * len(by_key)
        self.have_a_page_each = pages == len(by_key) >= _ENOUGH_ROWS
        counts = Counter(text for _, half in rows for text in texts(half))
        self.common_texts = {text for text, count in counts.items() if count > 1}


class PageName(NamedTuple):
    """A page's heading and the end of its address, as words."""

    heading: str
    slug: str

    @classmethod
    def of(cls, document: Document | None, address: Address) -> "PageName":
        heading = ""
        if document and document.format == "html":
            element = document.markup.root.select_one("h1")
            heading = document.markup.text(element) if element else ""
        slug = " ".join([*address.steps[-1:], *dict(address.query).values()])
        return cls(words(heading), words(slug))

    def has_any(self, sought: Set[str]) -> bool:
        return any(text in self.heading or text in self.slug for text in sought)

    def is_of_a_variant(self, half: HalfRow, owner: HalfRow) -> bool:
        """Whether it is this row's as well as the owner's, as "Shirt" is of "Shirt, red"."""
        own, others = texts(half), texts(owner)
        if self.heading.strip() and any(text.startswith(self.heading) for text in own):
            return True
        return self.heading not in others and self.has_any(own - others)
