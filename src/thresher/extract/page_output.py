"""Collect the parts, links and dead letters of a page's rows."""

from dataclasses import dataclass, field

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldError
from thresher.model import jsontext, limits, marks
from thresher.model.context import FILE, Context, FileLink
from thresher.model.extraction import DeadLetter, Link, Part
from thresher.model.ids import key_of
from thresher.model.table import Row


@dataclass
class PageOutput:
    """What the rows of one page have given so far."""

    parts: list[Part] = field(default_factory=list)  # each parent is followed by its children
    dead: list[DeadLetter] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    joins: int = 0
    signatures: dict[str, list[str]] = field(default_factory=dict)  # by table, each row as text
    _children: int = 0

    def add_row(
        self,
        table: str,
        key_fields: tuple[str, ...],
        row: Row,
        errors: list[FieldError],
        number: int,
        *,
        is_key_sure: bool = True,
    ) -> Part:
        """Add and return a row's part, with a dead letter if it has errors or no key."""
        key = key_in(row, key_fields)
        if key is None and all(name in row for name in key_fields):
            errors = [*errors, FieldError(key_fields[0], "is the key, but is missing")]
        self.parts.append(Part(table, key if is_key_sure else None, None if errors else row))
        if errors:
            first, *others = errors
            details = tuple(f"{f.reason} ({f.value})" if f.value else f.reason for f in others)
            place = (table, key, number, row, details)
            self.dead.append(DeadLetter("validate", first.reason, first.field, first.value, *place))
        return self.parts[-1]

    def add_dropped(self, table: str, key_fields: tuple[str, ...], row: Row) -> None:
        """Mark a row that a `transform` has dropped. One with no key is known by its values."""
        key = key_in(row, key_fields) or key_of([jsontext.dumps(row)])
        self.parts.append(Part(marks.dropped(table), key, None))

    def add_downloads(self, urls: list[str], document: Document) -> None:
        """Add a link for each of a row's files."""
        page = document.response.url
        self.links += [Link(url, FILE, Context(file=FileLink(url, page)).encode()) for url in urls]

    def count_children(self, rows: int) -> None:
        """Raise BadPage if, with these, the page's records have too many children in all."""
        self._children += rows
        if self._children > limits.ROWS_PER_PAGE:
            raise BadPage(f"the page has over {limits.ROWS_PER_PAGE:,} rows, which is the limit")


def key_in(row: Row, key_fields: tuple[str, ...]) -> str | None:
    """Return a row's key, or None if one of its fields failed, or all of them are empty."""
    if not all(name in row for name in key_fields):
        return None
    values = [row[name] for name in key_fields]
    return key_of(values) if any(value not in (None, []) for value in values) else None
