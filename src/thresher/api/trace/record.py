"""The captures that one record's fields came from."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from sqlalchemy import Connection

from thresher.api import dead_letters, lookup
from thresher.api.changes import tables_meant
from thresher.api.lookup import Folder, SourceName
from thresher.api.trace import shown
from thresher.archive.captures import Archive
from thresher.home import Home
from thresher.model import jsontext, urls
from thresher.model.context import Context
from thresher.model.errors import ThresherError, UsageError
from thresher.model.ids import shown_key
from thresher.model.table import Row
from thresher.publish.changes import record_ids, stored_definition
from thresher.publish.merge import differs
from thresher.queries import times
from thresher.queries.gaps import Doubting
from thresher.store.pages import dead_letters as letters
from thresher.store.published import changes, readings
from thresher.store.published.history import Version
from thresher.store.published.readings import Stored
from thresher.store.sources import StoredSource


class _Said(NamedTuple):
    """One row behind the record. If it was joined, the listing gave the fields in `listed`."""

    page: Stored
    row: Row
    listing: Stored | None = None
    listed: Collection[str] = ()

    def page_of(self, field: str) -> Stored:
        return self.listing if self.listing and field in self.listed else self.page


def trace_record(
    source: SourceName, key: Any, table: str | None = None, *, home: Folder = None
) -> Row:
    """The record as it stands, or last stood, with the pages that gave each of its fields."""
    archive = Home.find(home).archive
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        name, version, stands = _find(conn, found, key, table)
        about = shown.record(conn, found.id, name, version, stands)
        gaps = Doubting(conn, found).about_record(name, version.record_id)
        withheld = dead_letters.withholding(conn, found.id, name, version.key)
        said = _with_listings(conn, found, name, version, _rows(conn, found, name, version))
        pruned = {"url": version.url, "fetched_at": times.utc(version.fetched_at), "capture": None}
        fields = {
            field: {
                "value": value,
                "from": [_place(conn, archive, one) for one in _givers(said, field, value)]
                or [pruned],
            }
            for field, value in about.pop("row").items()
        }
    doubts = {"gaps": list(map(asdict, gaps)), "withheld": withheld}
    return {"source": found.name, **about, **doubts, "fields": fields}


def _find(
    conn: Connection, source: StoredSource, key: Any, table: str | None
) -> tuple[str, Version, bool]:
    found = [
        (name, *last)
        for name in tables_meant(conn, source, table)
        for id in sorted(record_ids(key))
        if (last := changes.last_version(conn, source.id, source.publication, name, id))
    ]
    for letter in () if found else list(letters.of_suspects(conn, source.id)):
        if letter.letter.key and str(shown_key(letter.letter.key)) == str(key):
            raise ThresherError(
                f'"{key}" is a new record of {source.name}, and is withheld as suspect. '
                f"See why: thresher dead show {letter.id}"
            )
    if not found:
        raise ThresherError(
            f'{source.name} has published no record with the key "{key}". '
            f"See the keys: thresher changes {source.name}"
        )
    found = [one for one in found if one[2]] or found
    if len(names := sorted({name for name, *_ in found})) > 1:
        raise UsageError(f"several tables have that key. Name one with --table: {', '.join(names)}")
    return found[0]


def _rows(conn: Connection, source: StoredSource, table: str, version: Version) -> list[_Said]:
    """The winner's first. Where the pages of its time are pruned, the present ones stand in."""
    parts = list(readings.parts_of(conn, version.extraction_id))
    for publication in (version.since, source.publication):
        if behind := readings.parts_behind(conn, source.id, publication, table, version.record_id):
            parts += [one for one in behind if one.extraction_id != version.extraction_id]
            break
    said = [
        _Said(page, jsontext.loads(part.data))
        for part in parts
        if (part.table, part.record_id) == (table, version.record_id) and part.data
        if (page := readings.by_id(conn, part.extraction_id))
    ]
    return sorted(
        said, key=lambda one: (one.page.reading.id != version.extraction_id, one.page.url)
    )


def _with_listings(
    conn: Connection, source: StoredSource, table: str, version: Version, said: list[_Said]
) -> list[_Said]:
    """A join's link carries the listing's half of the row, and is found by that."""
    if not any(one.page.reading.context_id for one in said):
        return said
    published = changes.publication(conn, source.id, version.since)
    definition = stored_definition(conn, source.name, published.revision if published else None)
    kinds = definition.spec.pages if definition else {}
    for publication in dict.fromkeys((version.since, source.publication)):
        found: dict[int, tuple[tuple[bool, str], _Said]] = {}
        for listing in readings.with_links(conn, source.id, publication, [b'"join":']):
            for link in listing.reading.links:
                half = Context.decode(link.context).join
                if not half or half.table != table:
                    continue
                joined = kinds[link.kind].fields if link.kind in kinds else {}
                listed = half.row.keys() - joined.keys()
                for number, one in enumerate(said):
                    if one.listing or one.page.page_kind != link.kind:
                        continue
                    if not any(differs(half.row[name], one.row.get(name)) for name in listed):
                        # After a redirect the URLs differ, so they only settle a tie.
                        rank = urls.canonical(link.url) != urls.canonical(one.page.url), listing.url
                        if number not in found or rank < found[number][0]:
                            found[number] = rank, one._replace(listing=listing, listed=listed)
        said = [found[number][1] if number in found else one for number, one in enumerate(said)]
        if found:
            break
    return said


def _givers(said: Sequence[_Said], field: str, value: Any) -> list[Stored]:
    """The first page that has the value, or for a list each that added an item."""
    having = [one for one in said if field in one.row]
    if not (isinstance(value, list) and value):
        agreeing = [one for one in having if not differs(one.row[field], value)]
        return [one.page_of(field) for one in (agreeing or having)[:1]]
    givers, left = {}, value
    for one in having:
        items = one.row[field] if isinstance(one.row[field], list) else []
        if len(rest := [item for item in left if item not in items]) < len(left):
            page, left = one.page_of(field), rest
            givers[page.reading.id] = page
    return list(givers.values())


def _place(conn: Connection, archive: Archive, page: Stored) -> Row:
    return {
        "url": page.url,
        "fetched_at": times.utc(page.fetched_at),
        "capture": shown.capture(conn, archive, page.capture_id),
    }
