"""Read a `record` from a page. Each row becomes a part, or a link to the page that it joins."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from thresher.extract import jsondata
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldError, FieldsReader, take_at_most
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.joins import JoinLink
from thresher.model import jsontext, limits
from thresher.model.context import FILE, Context, FileLink, HalfRow
from thresher.model.errors import Unreadable
from thresher.model.extraction import DeadLetter, Link, Part
from thresher.model.ids import key_of
from thresher.model.table import Row
from thresher.source.records import Record
from thresher.source.source import Source, is_standalone

_ON_THE_REPLY: tuple[list[str], ...] = (
    [],
    ["css"],
    ["xpath"],
)  # with these, `json` may start there


@dataclass
class PageOutput:
    """Collects the parts, links and dead letters of a page's rows."""

    parts: list[Part] = field(default_factory=list)
    dead: list[DeadLetter] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    joins: int = 0
    signatures: dict[str, list[str]] = field(default_factory=dict)  # by table, each row as text

    def add_row(
        self,
        table: str,
        key_fields: tuple[str, ...],
        row: Row,
        errors: list[FieldError],
        number: int,
    ) -> None:
        """Add a row's part, and a dead letter if it has errors or no key."""
        key = None
        if all(name in row for name in key_fields):
            values = [row[name] for name in key_fields]
            if any(value not in (None, []) for value in values):
                key = key_of(values)
            else:
                errors = [*errors, FieldError(key_fields[0], "is the key, but is missing")]
        self.signatures.setdefault(table, []).append(jsontext.dumps(row))
        self.parts.append(Part(table, key, None if errors else row))
        if errors:
            first, *others = errors
            details = tuple(f"{f.reason} ({f.value})" if f.value else f.reason for f in others)
            place = (table, key, number, row, details)
            self.dead.append(DeadLetter("validate", first.reason, first.field, first.value, *place))

    def add_downloads(self, urls: list[str], document: Document) -> None:
        """Add a link for each of a row's files."""
        page = document.response.url
        self.links += [Link(url, FILE, Context(file=FileLink(url, page)).encode()) for url in urls]


class RecordReader:
    """Finds and reads the rows of one `record`."""

    def __init__(self, record: Record, source: Source) -> None:
        each, join = record.each, record.join
        self.table = source.table_of(record)
        self._each = compile_finder(each, "node", every_match=True) if each else None
        self._json_path = (
            each.json_ if each and each.places in _ON_THE_REPLY and not each.file else None
        )
        self._search = jsondata.compile_path(self._json_path) if self._json_path else None
        self._in_responses = (each.response, each.json_) if each and each.response else None
        self._selects = bool(each and (each.css or each.xpath) and not each.json_)
        self._fields = FieldsReader(record.fields, source)
        self._key = source.key_of(record)
        self._join = join
        if join:
            joined = source.spec.pages[join.page]
            self._link = JoinLink(join, source)
            self._without_join = FieldsReader(joined.fields, source).blank_row()
            self._joined_works_alone = is_standalone(joined)

    @property
    def has_each(self) -> bool:
        """True if the record finds its own rows, and is not one row for the whole page."""
        return self._each is not None

    @property
    def lists_data(self) -> bool:
        """True if its rows are a list in JSON, other than that reply's own errors."""
        return not (self._json_path or "error").startswith("error")

    def row_scopes(self, document: Document) -> list[SearchScope]:
        """Return a scope for each row on the page, or one for the page if there is no `each`."""
        if self._each is None:
            return [SearchScope(document)]
        try:
            rows = take_at_most(limits.ROWS_PER_PAGE, "rows", self._each(SearchScope(document)))
        except Unreadable as error:
            raise BadPage(f"each: {error}") from error
        return list(map(SearchScope(document).of_row, rows))

    def has_null_row(self, document: Document) -> bool:
        """Return True if the JSON list of rows has a null in it."""
        found = map(self._search, _json_of(document, None)) if self._search else ()
        return any(isinstance(rows, list) and None in rows for rows in found)

    def why_no_rows(self, document: Document) -> str | None:
        """Return a reason if the page is not even of the shape that `each` expects."""
        if self._selects and document.format == "json":
            return "each: the page is JSON. Find its rows with {json: …}"
        pattern, path = self._in_responses or (None, self._json_path)
        if path and any(jsondata.lacks_path(data, path) for data in _json_of(document, pattern)):
            return "each: the JSON has no such key. If that means no rows, set `empty_if`"
        return None

    def read(
        self,
        scope: SearchScope,
        number: int,
        output: PageOutput,
        parser_row: Mapping[str, Any] | None = None,
    ) -> None:
        """Read one row into `output`: as a part, or as a link to the page that it joins."""
        row, errors = self._fields.read(scope, parser_row)
        link = self._link.read(scope, row, errors) if self._join and not errors else None
        if not errors:
            output.add_downloads(self._fields.file_urls(row), scope.document)
        if self._join and link:
            half = HalfRow(self.table, self._key, row, self._join.required)
            output.links.append(link.with_half_row(half))
            output.links += [link] * self._joined_works_alone
            output.joins += 1
            signature = link.identity + jsontext.dumps([row.get(name) for name in self._key])
            output.signatures.setdefault(self.table, []).append(signature)
            return
        if self._join and not errors:
            row |= self._without_join
        output.add_row(self.table, self._key, row, errors, number)


def _json_of(document: Document, response: str | None) -> list[Any]:
    if response is None:
        with suppress(BadPage):  # the rows were sought in its scripts, or in the files of a zip
            return [document.json]
        return []
    return [document.embedded_json(text) for text in document.responses(response)]
