"""Check a source's expressions, and give each computed field the type that its result has."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from thresher.source.raw_records import RawRecord, entries, mapping, records_of
from thresher.source.values import as_text
from thresher.source.yamlfile import Location, Message

if TYPE_CHECKING:
    from thresher.source.expressions.expression import Expression
    from thresher.source.expressions.operations import Type

# A row's fields by name, each with its location and as it is written.
_Fields = dict[str, tuple[Location, Any]]

_RULES = {"type", "required", "default", "many", "min", "max", "pattern", "one_of", "format"}
_RULES |= {"nulls", "track", "replace", "map", "from"}
_PLAIN_TYPES = ("text", "integer", "decimal", "boolean", "date", "datetime")
# What a field of each type can make of a result without losing any of it. Text is parsed.
_TAKES = {
    "integer": ("integer", "decimal"),
    "decimal": ("integer", "decimal"),
    "boolean": ("boolean", "integer"),
    "date": ("date", "integer"),
    "datetime": ("datetime", "date", "integer", "decimal"),
    "url": (),
    "file": (),
}


def add_implied_types(data: dict[str, Any]) -> list[Message]:
    """Write into the raw data what computed fields leave unsaid. Return their errors."""
    errors: list[Message] = []
    kinds = mapping(data.get("pages"))
    joined = set()
    for name, kind in kinds.items():
        for record in records_of(kind, ("pages", name)):
            ancestry = list(_ancestry(record, kinds))
            joined.add(_joined_kind(record))
            errors += _resolve(ancestry[0], ancestry[1:])
        for at, follow in entries(mapping(kind), ("pages", name), "follow"):
            errors += _resolve(_fields_in(follow, at, "vars"), [])
    for name in kinds.keys() - joined:
        errors += _resolve(_fields_in(kinds[name], ("pages", name)), [])
    return errors


def _joined_kind(record: RawRecord) -> str:
    return str(mapping(record.written.get("join")).get("page"))


def _ancestry(record: RawRecord | None, kinds: dict[str, Any]) -> Iterator[_Fields]:
    """Yield the fields of a record, joined ones too, and then those of each record above it."""
    while record:
        kind = _joined_kind(record)
        yield _fields_in(record.written, record.at) | _fields_in(kinds.get(kind), ("pages", kind))
        record = record.parent


def _fields_in(section: Any, at: Location, key: str = "fields") -> _Fields:
    fields = mapping(mapping(section).get(key))
    return {name: ((*at, key, name), field) for name, field in fields.items()}


def _resolve(fields: _Fields, above: list[_Fields]) -> Iterator[Message]:
    """Check and complete the computed fields of one row or object."""
    formulas = {}
    for name, (at, field) in fields.items():
        field = mapping(field)
        if above and field.get("from") == "parent" and field.keys() <= _RULES:
            field["field"] = name
        if "field" in field:
            formulas[name] = f"`{as_text(field['field'])}`"
        elif isinstance(text := as_text(field.get("expr")), str):
            formulas[name] = text
        elif "expr" in field and field["expr"] is None:
            yield (*at, "expr"), "`expr` has no value. Give it one, or remove it."
        else:
            yield from _resolve(_fields_in(field, at), [])
    if formulas:
        yield from _Formulas(fields, above).resolve(formulas)


class _Formulas:
    """The computed fields of one row. The evaluator is imported only for a source that has any."""

    def __init__(self, fields: _Fields, above: list[_Fields]) -> None:
        self._fields, self._above = fields, above

    def resolve(self, formulas: dict[str, str]) -> Iterator[Message]:
        from thresher.source.expressions.expression import Expression
        from thresher.source.expressions.operations import ExpressionError

        parsed = {}
        for name, text in formulas.items():
            try:
                parsed[name] = Expression(text)
            except ExpressionError as error:
                yield self._error(name, str(error))
        needs = {
            name: [path[0] for path in expression.paths if not self._is_of_parent(name)]
            for name, expression in parsed.items()
        }
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            circle = error.args[1][::-1]
            remedy = "Read the value into a field of another name, and compute from that."
            yield self._error(circle[0], f"goes in a circle: {' needs '.join(circle)}. {remedy}")
            return
        for name in filter(parsed.__contains__, order):
            try:
                yield from self._complete(name, parsed[name])
            except ExpressionError as error:
                yield self._error(name, str(error))

    def _error(self, name: str, message: str) -> Message:
        at, field = self._fields[name]
        if "expr" in field:
            end = "" if message.endswith((".", "?")) else "."
            return (*at, "expr"), f"{name}: its `expr` {message}{end}"
        whose = "the parent has" if self._is_of_parent(name) else "there is"
        return at, f"{name}: {message.replace('has the unknown name', f'{whose} no field')}"

    def _is_of_parent(self, name: str) -> bool:
        return bool(self._fields[name][1].get("from") == "parent")

    def _complete(self, name: str, expression: "Expression") -> Iterator[Message]:
        field = self._fields[name][1]
        rows = self._above if self._is_of_parent(name) else [self._fields, *self._above]
        if not rows:
            yield self._error(name, "is `from: parent`, but is not a field of one of `children`.")
            return
        result = expression.type_for(_names_of(rows))
        if "field" in field:
            original = mapping(rows[0][expression.paths[0][0]][1])
            if original.get("required") is False:
                field.setdefault("required", False)
            if original.get("type") in ("url", "html"):
                field.setdefault("type", original["type"])
        if not field.keys().isdisjoint({"regex", "replace", "map"}):
            result = ["text"] if isinstance(result, list) else "text"
        item = result[0] if isinstance(result, list) else result
        wanted = field.get("type")
        if wanted in [*_TAKES] and item not in ("text", "any", "null", *_TAKES[wanted]):
            given = item if isinstance(item, str) else "objects or lists"
            remedy = "Remove `type`, or convert it, as date(…) and int(…) do."
            yield self._error(name, f"gives {given}, which does not fit `type: {wanted}`. {remedy}")
        elif wanted != "json":
            implied = _keys_for(result)
            for key in ("many",) if wanted else implied:
                field.setdefault(key, implied[key])


def _names_of(rows: list[_Fields]) -> "dict[str, Type]":
    """Return the types of a row's fields, and as `parent` those of the rows above it."""
    parent: dict[str, Type] = {"parent": _names_of(rows[1:])} if rows[1:] else {}
    return parent | {name: _type_of(field) for name, (_, field) in rows[0].items()}


def _type_of(field: Any) -> "Type":
    field = mapping(field)
    item: Type = str(field.get("type", "text"))
    if subfields := mapping(field.get("fields")):
        item = {name: _type_of(subfield) for name, subfield in subfields.items()}
    elif field.get("position"):
        item = "integer"
    elif item in ("url", "html", "file"):
        item = "text"
    elif item not in _PLAIN_TYPES or ("type" not in field and field.keys() & {"expr", "field"}):
        item = "any"  # the latter has an error of its own
    elif field.get("page") == "metadata" and field.keys().isdisjoint({"type", "json", "regex"}):
        item = "any"
    return [item] if field.get("many") is True else item


def _keys_for(result: "Type") -> dict[str, Any]:
    """Return the keys of a field that holds this result."""
    item = result[0] if isinstance(result, list) else result
    keys = {"type": item if item in _PLAIN_TYPES else "json", "many": isinstance(result, list)}
    if isinstance(item, dict):
        subfields = {name: _keys_for(inner) | {"required": False} for name, inner in item.items()}
        return keys | {"fields": subfields}
    return keys
