"""The greatest published value of a field, from which the next run asks for what is new."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

from sqlalchemy import Connection

from thresher.extract.find import as_text
from thresher.model import jsontext
from thresher.source.discovery import Watermark
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.published import history


def current(conn: Connection, source: Source) -> str | None:
    """None until there is one, and after any edit to `watermark`."""
    stored = sources.find(conn, source.name)
    found = stored and history.watermark_of(conn, stored.publication)
    rules, value = jsontext.loads(found) if found else (None, None)
    return value if source.spec.watermark and rules == source.spec.watermark.model_dump() else None


def reached(conn: Connection, source: Source, source_id: int, publication: int) -> str | None:
    rules = source.spec.watermark
    assert rules is not None

    def values() -> Iterator[Any]:
        for table in source.tables.values():
            if any(column.name == rules.field for column in table.columns):
                for version in history.visible(conn, source_id, table.name, publication):
                    yield table.typed_row(jsontext.loads(version.data))[rules.field]

    try:
        greatest = max((value for value in values() if value is not None), default=None)
    except TypeError:  # the field changed type: asking for everything again loses nothing
        return None
    return (
        None
        if greatest is None
        else jsontext.dumps([rules.model_dump(), _written(greatest, rules)])
    )


def _written(value: Any, rules: Watermark) -> str:
    if not isinstance(value, date) or not rules.format:
        return as_text(value).replace("+00:00", "Z")
    moment = value if isinstance(value, datetime) else datetime.combine(value, time(), UTC)
    if rules.format in ("unix", "unix_ms"):
        return str(int(moment.timestamp() * (1000 if rules.format == "unix_ms" else 1)))
    return moment.strftime(rules.format)
