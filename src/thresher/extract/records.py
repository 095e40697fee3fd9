"""Read a `record` from a page. Each row becomes a part, or a link to the page that it joins.

A row is first *found*, with the rows of its children. It is then *finished*: its computed fields
are filled, its `transform` is run, and it is added before its children, which may read its values.
A row with a `join` is finished on the joined page, so its children travel there with it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from thresher.extract.document import Document
from thresher.extract.fields import FieldError, FieldsReader
from thresher.extract.finders import SearchScope, as_list
from thresher.extract.joins import JoinLink
from thresher.extract.page_output import PageOutput, key_in
from thresher.extract.rows import RowFinder
from thresher.extract.transforms import Transform
from thresher.model import jsontext, marks
from thresher.model.context import HalfRow
from thresher.model.errors import Unreadable
from thresher.model.extraction import Link, Part
from thresher.model.found_rows import ChildRows, FoundRow
from thresher.model.table import Row
from thresher.source.records import Record
from thresher.source.source import Source

_Fate = Literal["valid", "rejected", "dropped"]
_EQUAL_ROWS = (
    "the row equals an earlier one of its parent, and would be lost. "
    "Add a field with `position: true` to the key"
)


class _Children(NamedTuple):
    """The rows that one child record has under one parent."""

    reader: "RecordReader"
    rows: list["_Found"]
    is_listed: bool


@dataclass(slots=True)
class _Found:
    """A row that has been found, and is still to be finished."""

    scope: SearchScope
    number: int
    row: Row
    errors: list[FieldError]
    children: Sequence[_Children] = ()


class _Parent(NamedTuple):
    """A finished row, as its children see it. `rows` are its values, then those above it."""

    rows: list[Row]
    fate: _Fate
    siblings: set[str]  # the children's rows so far, as text


class RecordReader:
    """Finds and reads the rows of one `record`, and of its children."""

    def __init__(self, record: Record, source: Source) -> None:
        self.table, self.rows = source.table_of(record), RowFinder(record.each)
        self.has_each = record.each is not None
        self.has_null_row, self.why_no_rows = self.rows.has_null_row, self.rows.why_no_rows
        self._key, self._shape = source.key_of(record), source.tables[self.table]
        self._join, has_transform = record.join, record.transform is not None
        fields = source.fields_of(record)
        self._fields = self._all_fields = FieldsReader(record.fields, source, has_transform)
        if record.join:
            joined = source.spec.pages[record.join.page]
            self._link = JoinLink(record.join, source)
            self._all_fields = FieldsReader(fields, source, has_transform)
            self._without_join = FieldsReader(joined.fields, source).blank_row()
            self._joined_works_alone = joined.is_standalone
            self._number = source.joiner_number(record)
            _, *above = source.spec.pages[source.kind_of(record)].lineage_of(record)
            self._shapes_above = [source.tables[source.table_of(parent)] for parent in above]
        self._transform = None
        if record.transform:
            self._transform = Transform(record.transform, source.code_of(record), self._all_fields)
        self._children = [RecordReader(child, source) for child in record.children]
        self._is_finished_by_join = source.is_finished_by_join(record)
        self._is_plain = not (record.join or record.children or has_transform) and not any(
            field.is_derived or field.near_duplicate_of or field.type == "file"
            for field in fields.values()
        )
        self._is_keyed_by_parent = any(fields[name].reads_parent for name in self._key)

    @property
    def lists_data(self) -> bool:
        """True if its rows are a list in JSON, other than that reply's own errors."""
        return not (self.rows.json_path or "error").startswith("error")

    def read(
        self,
        scope: SearchScope,
        number: int,
        output: PageOutput,
        parser_row: Mapping[str, Any] | None = None,
    ) -> None:
        """Read one of the page's rows into `output`: as parts, or as a link to the joined page."""
        if self._is_plain:  # a fast path, as most records need none of the steps
            row, errors = self._fields.find(scope, parser_row)
            output.add_row(self.table, self._key, row, errors, number)
            output.signatures.setdefault(self.table, []).append(jsontext.dumps(row))
            return
        found = self._find(scope, number, output, parser_row)
        link = self._add(found, None, output)
        if link:
            signature = link.identity + jsontext.dumps([found.row.get(name) for name in self._key])
        else:
            signature = jsontext.dumps(_pack(found) if found.children else found.row)
        output.signatures.setdefault(self.table, []).append(signature)

    def complete(
        self, half: HalfRow, row: Row, errors: list[FieldError], document: Document
    ) -> PageOutput:
        """Finish a half row with the values of the page that it joins."""
        output, found = PageOutput(), FoundRow(half.row, half.faults, half.children)
        own = self._unpack(found, SearchScope(document), 1)
        own.row |= row
        own.errors += errors
        above = [
            shape.typed_row(row) for shape, row in zip(self._shapes_above, half.above, strict=False)
        ]
        self._finish(own, _Parent(above, "valid", set()), output)
        return output

    def _find(
        self, scope: SearchScope, number: int, output: PageOutput, given: Mapping[str, Any] | None
    ) -> _Found:
        if not self._children:
            return _Found(scope, number, *self._fields.find(scope, given, number))
        lists = {child._name_in_parser_row for child in self._children} - {*self._fields.names}
        own = given and {name: value for name, value in given.items() if name not in lists}
        row, errors = self._fields.find(scope, own, number)
        children = []
        for child in self._children:
            try:
                children.append(child._find_within(scope, output, given))
            except Unreadable as error:
                errors.append(FieldError(None, f"{child.table}: each: {error}", error.found))
        return _Found(scope, number, row, errors, children)

    @property
    def _name_in_parser_row(self) -> str:
        """The key under which a parser's row holds this child's rows."""
        return re.split(r"\W", self.rows.json_path)[0] if self.rows.json_path else self.table

    def _find_within(
        self, parent: SearchScope, output: PageOutput, given: Mapping[str, Any] | None
    ) -> _Children:
        """Find this child's rows in its parent's row, which a parser may have given."""
        rows: Sequence[tuple[SearchScope, Mapping[str, Any] | None]]
        if given is not None:
            parent = parent._replace(row=dict(given))
        if given is not None and not self.has_each:
            items, is_listed = as_list(given.get(self.table)), self.table in given
            if not all(isinstance(item, Mapping) for item in items):
                raise Unreadable("the parser gave something other than a list of dicts")
            rows = [(SearchScope(parent.document, item, parent), item) for item in items]
        else:
            rows = [(scope, None) for scope in self.rows.within(parent)]
            is_listed = self.rows.is_listed_in(parent)
        output.count_children(len(rows))
        found = [self._find(scope, n, output, item) for n, (scope, item) in enumerate(rows, 1)]
        return _Children(self, found, is_listed)

    def _add(self, found: _Found, parent: _Parent | None, output: PageOutput) -> Link | None:
        """Finish a row, or else add and return the link to the page that is to finish it."""
        if not self._join or (parent and parent.fate != "valid"):
            self._finish(found, parent, output)
            return None
        row, errors, scope = found.row, found.errors, found.scope
        self._fields.compute(row, errors, scope, parent.rows if parent else [])
        known, link = len(errors), None
        if self._transform or not errors:  # a transform may yet mend them
            link = self._link.read(scope, row, errors)
        if link and parent and self._is_keyed_by_parent:
            repeats = _equal_row_errors(link.identity + jsontext.dumps(row), parent.siblings)
            errors += repeats
            link = None if repeats else link
        if link is None:
            if len(errors) == known and (self._transform or not errors):
                found.row = self._without_joined_page(row)
            self._finish(found, parent, output)
            return None
        if not self._is_finished_by_join:
            self._fields.add_sketches(row)
            output.add_downloads(self._fields.file_urls(row), scope.document)
        packed = _pack(found)
        above = tuple(parent.rows) if parent and self._all_fields.computed else ()
        rest = (self._number, packed.faults, packed.children, above)
        output.links.append(
            link.with_half_row(HalfRow(self.table, self._key, row, self._join.required, *rest))
        )
        output.links += [link] * self._joined_works_alone
        output.joins += 1
        return link

    def _without_joined_page(self, row: Row) -> Row:
        computed = self._all_fields.computed
        return row | {n: value for n, value in self._without_join.items() if n not in computed}

    def _finish(self, found: _Found, parent: _Parent | None, output: PageOutput) -> None:
        """Add a row that needs no further page, and then its children."""
        fields, scope, above = self._all_fields, found.scope, parent.rows if parent else []
        row, errors, is_key_sure = found.row, found.errors, True
        fate = parent.fate if parent else "valid"
        fields.compute(row, errors, scope, above)
        if self._transform and fate != "dropped":
            if result := self._transform(row, errors, scope):
                row, errors, changed = result
                fields.compute(row, errors, scope, above)
                # The record that a rejected row stands for must not be taken for removed.
                is_key_sure = not errors or (
                    changed.isdisjoint(self._key)
                    and key_in(row, self._key) == key_in(found.row, self._key)
                )
            elif fate == "valid":  # under a rejected parent, it may have lacked a value
                fate = "dropped"
        if fate == "dropped":
            output.add_dropped(self.table, self._key, row)
            key = None
        elif fate == "rejected":  # its parent's dead letter speaks for it
            key = key_in(row, self._key) if is_key_sure else None
            output.parts.append(Part(self.table, key, None))
        else:
            if parent and self._is_keyed_by_parent and not errors:
                errors = _equal_row_errors(self.table + jsontext.dumps(row), parent.siblings)
            if not errors and (lacking := sorted(fields.computed - row.keys())):
                errors = [FieldError(lacking[0], "needs a value that its link does not carry")]
            if not errors:
                row = fields.completed(row)
                output.add_downloads(fields.file_urls(row), scope.document)
            part = output.add_row(
                self.table, self._key, row, errors, found.number, is_key_sure=is_key_sure
            )
            key, fate = part.key, "rejected" if part.row is None else "valid"
        if found.children and (key or fate == "dropped"):  # else the page keeps all that it had
            self._add_children(found.children, key, _Parent([row, *above], fate, set()), output)

    def _add_children(
        self, children: Sequence[_Children], key: str | None, parent: _Parent, output: PageOutput
    ) -> None:
        for reader, rows, is_listed in children:
            if key and not is_listed:
                output.parts.append(Part(marks.unlisted(reader.table), key, None))
            for found in rows:
                reader._add(found, parent, output)

    def _unpack(self, packed: FoundRow, scope: SearchScope, number: int) -> _Found:
        """Return a row that a link has carried, which may be from before an edit of the source."""
        errors = [FieldError.of(fault, self._shape) for fault in packed.faults]
        unknown = self._all_fields.computed | {error.field for error in errors}
        typed = self._shape.typed_row(packed.row)
        row = {
            name: typed[name]
            for name in self._fields.names
            if name in packed.row or name not in unknown
        }
        readers = iter(self._children)
        children = [
            _Children(reader, reader._unpack_all(own.rows, scope), own.is_listed)
            for own in packed.children
            if (reader := next((child for child in readers if child.table == own.table), None))
        ]
        return _Found(scope, number, row, errors, children)

    def _unpack_all(self, rows: list[FoundRow], scope: SearchScope) -> list[_Found]:
        return [self._unpack(row, scope, number) for number, row in enumerate(rows, 1)]


def _pack(found: _Found) -> FoundRow:
    children = (
        ChildRows(reader.table, [*map(_pack, rows)], is_listed)
        for reader, rows, is_listed in found.children
    )
    return FoundRow(found.row, tuple(error.as_fault() for error in found.errors), tuple(children))


def _equal_row_errors(text: str, siblings: set[str]) -> list[FieldError]:
    """Refuse a second equal line, which the merge would take for one that is shown twice."""
    if text in siblings:
        return [FieldError(None, _EQUAL_ROWS)]
    siblings.add(text)
    return []
