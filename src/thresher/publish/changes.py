"""Describe what a publication did to its records, field by field."""

import re
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from itertools import product
from typing import Any

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.coverage import RemovalEvidence
from thresher.model.errors import UsageError
from thresher.model.ids import key_of, record_id, shown_key
from thresher.model.table import FILES, Row, Table
from thresher.publish.merge import differs
from thresher.source.load import load_stored
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.published import changes, history
from thresher.store.published.changes import Publication, RecordSelection
from thresher.store.published.history import Version

_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?")
_MOST_KEY_FIELDS = 8


def untracked_in(source: Source | None, table: str) -> set[str]:
    """Return a table's fields with `track: false`, or none if the source cannot be loaded."""
    return set(source.untracked_in(table) if source else ())


def changed_fields(table: Table, old: Row, new: Row, untracked: Collection[str] = ()) -> Row:
    """Return `{field: [old, new]}`. Columns that the table has lost count only if no other does."""
    before, after = old | table.typed_row(old), table.typed_row(new)
    changed = {
        name: [before.get(name), after.get(name)]
        for name in after | before
        if name not in untracked and differs(old.get(name), new.get(name))
    }
    return {name: pair for name, pair in changed.items() if new and name in after} or changed


def change_of(
    table: Table, ended: Version | None, begun: Version | None, untracked: Collection[str] = ()
) -> Row:
    """Describe one record's change, from the versions on either side of it."""
    version = begun or ended
    assert version is not None
    old, new = (jsontext.loads(side.data if side else "{}") for side in (ended, begun))
    return {
        "table": table.name.lstrip("_"),
        "key": shown_key(version.key),
        "change": begun.change if begun else "removed",
        "fields": changed_fields(table, old, new, untracked),
        "url": version.url,
    }


def of_publication(conn: Connection, source_id: int, publication_id: int) -> Iterator[Row]:
    """Yield a visible publication's changes to the source's own tables, by table and key."""
    if found := changes.publication(conn, source_id, publication_id):
        own = changes.all_tables(conn, source_id).keys() - {FILES.name}
        yield from of_publications(conn, [found], RecordSelection(own))


def of_publications(
    conn: Connection, publications: Iterable[Publication], records: RecordSelection
) -> Iterator[Row]:
    """Yield each publication's changes to the chosen records, with their time and run."""

    @cache
    def definition(source_id: int, revision: bytes | None) -> Source | None:
        return stored_definition(conn, sources.by_id(conn, source_id).name, revision)

    for publication in publications:
        yield from _changes_in(
            conn, publication, records, definition(publication.source_id, publication.revision)
        )


def stored_definition(conn: Connection, name: str, revision: bytes | None) -> Source | None:
    """Load a stored revision of a source. Return None if it no longer loads.

    History stays readable without it, as when a variable that it needs is no longer set.
    """
    try:
        return load_stored(name, *sources.revision(conn, revision)) if revision else None
    except UsageError:
        return None


def _changes_in(
    conn: Connection, publication: Publication, records: RecordSelection, source: Source | None
) -> Iterator[Row]:
    tables = history.tables_of(conn, publication.id)
    untracked = {name: untracked_in(source, name) for name in records.tables}
    at = datetime.fromtimestamp(publication.published_at, UTC)
    about = {"at": at, "run": publication.run_id, "rollback": publication.undoes is not None}

    @cache
    def under_their_new_keys(table: Table) -> dict[str, Version]:
        ended = changes.ended_by(conn, publication, table.name)
        return {key_of([*map(jsontext.loads(old.data).get, table.key)]): old for old in ended}

    for name, ended, begun, evidence in changes.version_changes(conn, publication, records):
        table = tables.get(name) or Table(name, ())
        if begun and begun.change == "updated" and not ended:  # `key` was edited as well
            ended = under_their_new_keys(table).get(begun.key)
        why = (
            RemovalEvidence.ROLLBACK
            if publication.undoes
            else evidence and RemovalEvidence(evidence)
        )
        explained = {} if begun else {"why": why.wording if why else None}
        yield change_of(table, ended, begun, untracked[name]) | about | explained


def record_ids(key: Any) -> set[bytes]:
    """Return the ids that a user may mean by a key. Text may spell a number, JSON or `a,b`."""
    if not isinstance(key, str):
        return {record_id(key_of(key if isinstance(key, list | tuple) else [key]))}
    text = jsontext.storable(key)
    meanings: list[Any] = [[value] for value in _values(text)]
    if text.count(",") < _MOST_KEY_FIELDS:
        meanings += product(*(_values(piece.strip()) for piece in text.split(",")))
    if text.startswith("["):
        meanings += _as_json(text)
    return {record_id(key_of(values)) for values in meanings}


def _values(text: str) -> list[Any]:
    if _NUMBER.fullmatch(text):
        return [text, Decimal(text)]
    return [text, {"true": True, "false": False, "": None}.get(text, text)]


def _as_json(text: str) -> list[Any]:
    try:
        values = jsontext.loads(text)
    except (ValueError, RecursionError):
        return []
    return [values, [values]]
