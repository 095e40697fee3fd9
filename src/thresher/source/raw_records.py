"""Walk the records of a source's raw data, with their children, past whatever is malformed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from thresher.source.records import is_by_table
from thresher.source.yamlfile import Location


class RawRecord(NamedTuple):
    """A record as it is written. `table` is None for the source's own."""

    at: Location
    written: dict[str, Any]
    table: Any
    parent: "RawRecord | None"


def mapping(value: Any) -> dict[str, Any]:
    """Return a mapping as it is, and anything else as an empty one."""
    return value if isinstance(value, dict) else {}


def entries(parent: dict[str, Any], at: Location, key: str) -> list[tuple[Location, Any]]:
    """Return the entries of a key that takes one or a list, each with its location."""
    value = parent.get(key)
    if isinstance(value, list):
        return [((*at, key, index), item) for index, item in enumerate(value)]
    return [] if value is None else [((*at, key), value)]


def records_of(kind: Any, kind_at: Location) -> Iterator[RawRecord]:
    """Yield a kind's records, each before its children."""
    for at, record in entries(mapping(kind), kind_at, "record"):
        yield from _with_children(at, mapping(record), None, None)


def _with_children(
    at: Location, written: dict[str, Any], table: str | None, parent: RawRecord | None
) -> Iterator[RawRecord]:
    yield (record := RawRecord(at, written, written.get("table", table), parent))
    if is_by_table(children := written.get("children")):
        for name, child in mapping(children).items():
            yield from _with_children((*at, "children", name), mapping(child), name, record)
    else:
        for child_at, child in entries(written, at, "children"):
            yield from _with_children(child_at, mapping(child), None, record)


def code_references(kind: Any, kind_at: Location) -> Iterator[tuple[Location, dict[str, Any], str]]:
    """Yield each `parser` and `transform` of a kind: its location, its mapping and its key."""
    sections = [(kind_at, mapping(kind), "parser")]
    sections += [(record.at, record.written, "transform") for record in records_of(kind, kind_at)]
    for at, section, key in sections:
        if isinstance(section.get(key), str):
            yield (*at, key), section, key
