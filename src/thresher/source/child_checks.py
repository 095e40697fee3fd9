"""Check what only a record with a parent may say, and what it may not."""

from collections.abc import Iterator
from typing import Any

from thresher.source.raw_records import RawRecord, entries, mapping
from thresher.source.yamlfile import Message, scalars


def child_errors(record: RawRecord, source: str) -> Iterator[Message]:
    """Yield the errors in how one record stands to its parent, or to the lack of one."""
    if record.parent is None:
        yield from _check_no_parent(record)
        return
    if record.table is None and record.parent.table in (None, source):
        yield record.at, "this child would fill its parent's table. Give it a `table`."
    above: RawRecord | None = record.parent
    while above and "join" not in above.written:
        above = above.parent
    if above and "join" in record.written:
        cause = "a record with a `join` cannot have children with one too"
        yield (*record.at, "join"), f"{cause}. Put this `record` on the joined kind of page."
    fields = mapping(record.written.get("fields"))
    key = [name for _, name in entries(record.written, (), "key") if isinstance(name, str)]
    if key and all(mapping(fields.get(name)).get("position") for name in key):
        cause = "`position` starts again with each parent, so it tells no two records apart"
        yield (*record.at, "key"), f"{cause}. Add a field `from: parent` to the key."


def _check_no_parent(record: RawRecord) -> Iterator[Message]:
    finders: dict[str, Any] = {key: record.written.get(key) for key in ("each", "join")}
    # In an object, the parent is the row or object that holds it. A formula has its own check.
    finders["fields"] = {
        name: {key: field.get(key) for key in ("from", "first")}
        for name, field in mapping(record.written.get("fields")).items()
        if isinstance(field, dict) and field.keys().isdisjoint({"expr", "field"})
    }
    for at, value in scalars(finders):
        if (at[-1], value) == ("from", "parent"):
            cause = "this record has no parent"
            yield (*record.at, *at), f"{cause}. Put it under `children`, or write `from: page`."
