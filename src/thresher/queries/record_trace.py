"""The trace of a record: the captures that each of its fields came from."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from thresher.archive.captures import Archive
from thresher.model import jsontext, urls
from thresher.model.context import Context
from thresher.model.coverage import RemovalEvidence
from thresher.model.errors import ThresherError, UsageError
from thresher.model.ids import shown_key
from thresher.model.table import Row
from thresher.publish.changes import record_ids, stored_definition
from thresher.publish.merge import differs
from thresher.queries import captures, dead_letters, times
from thresher.queries.changes import tables_meant
from thresher.queries.gaps import GapFinder
from thresher.store.pages import dead_letters as letters
from thresher.store.published import changes, extractions
from thresher.store.published.extractions import StoredExtraction
from thresher.store.published.history import Version
from thresher.store.schema import publications, versions
from thresher.store.sources import StoredSource


class _Part(NamedTuple):
    """One row behind the record. If it was joined, the listing gave the fields in `listed`."""

    page: StoredExtraction
    row: Row
    listing: StoredExtraction | None = None
    listed: Collection[str] = ()

    def page_of(self, field: str) -> StoredExtraction:
        return self.listing if self.listing and field in self.listed else self.page


def trace_record(
    conn: Connection, archive: Archive, source: StoredSource, key: Any, table: str | None
) -> Row:
    """Return the record as it stands, or last stood, with the pages that gave each field."""
    name, version, stands = _find(conn, source, key, table)
    about = describe_version(conn, source.id, name, version, stands)
    gaps = GapFinder(conn, source).about_record(name, version.record_id)
    withheld = dead_letters.withholding(conn, source.id, name, version.key)
    rows = _with_listings(conn, source, name, version, _parts_behind(conn, source, name, version))
    pruned = {"url": version.url, "fetched_at": times.utc(version.fetched_at), "capture": None}
    fields = {
        field: {
            "value": value,
            "from": [
                _describe_page(conn, archive, page) for page in _pages_that_gave(rows, field, value)
            ]
            or [pruned],
        }
        for field, value in about.pop("row").items()
    }
    doubts = {"gaps": list(map(asdict, gaps)), "withheld": withheld and asdict(withheld)}
    return {"source": source.name, **about, **doubts, "fields": fields}


def describe_version(
    conn: Connection, source_id: int, table: str, version: Version, stands: bool
) -> Row:
    """Describe a record's last version: who published it, and if it was removed, when and why."""
    publication = changes.publication(conn, source_id, version.since)
    ended = (
        select(publications, versions.c.evidence)
        .join_from(versions, publications, publications.c.id == versions.c.until)
        .where(versions.c.source_id == source_id, versions.c.table_name == table)
        .where(versions.c.record_id == version.record_id, versions.c.since == version.since)
    )
    gone = None if stands else conn.execute(ended).first()
    # Earlier releases kept no evidence, and none is kept for a shared table.
    evidence = gone and (RemovalEvidence.ROLLBACK if gone.undoes else gone.evidence)
    return {
        "table": table.lstrip("_"),
        "key": shown_key(version.key),
        "state": ("stale" if version.stale else "published") if stands else "removed",
        "run": publication and publication.run_id,
        "at": publication and times.utc(publication.published_at),
        "removed": gone and {"run": gone.run_id, "at": times.utc(gone.published_at)},
        "why": RemovalEvidence(evidence).wording if evidence else None,
        "url": version.url,
        "row": jsontext.loads(version.data),
    }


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
    found = [last for last in found if last[2]] or found
    if len(names := sorted({name for name, *_ in found})) > 1:
        raise UsageError(f"several tables have that key. Name one with --table: {', '.join(names)}")
    return found[0]


def _parts_behind(
    conn: Connection, source: StoredSource, table: str, version: Version
) -> list[_Part]:
    """Return the rows that were merged into a version, the winner's first.

    Where the pages of its time are pruned, the present ones stand in.
    """
    parts = list(extractions.parts_of(conn, version.extraction_id))
    for publication in (version.since, source.publication):
        if behind := extractions.parts_of_record(
            conn, source.id, publication, table, version.record_id
        ):
            parts += [part for part in behind if part.extraction_id != version.extraction_id]
            break
    rows = [
        _Part(page, jsontext.loads(part.data))
        for part in parts
        if (part.table, part.record_id) == (table, version.record_id) and part.data
        if (page := extractions.find(conn, part.extraction_id))
    ]
    return sorted(
        rows, key=lambda row: (row.page.reading.id != version.extraction_id, row.page.url)
    )


def _with_listings(
    conn: Connection, source: StoredSource, table: str, version: Version, rows: list[_Part]
) -> list[_Part]:
    """Find the listing behind each joined row, by the half of the row that its link carries."""
    if not any(part.page.reading.context_id for part in rows):
        return rows
    published = changes.publication(conn, source.id, version.since)
    definition = stored_definition(conn, source.name, published.revision if published else None)
    kinds = definition.spec.pages if definition else {}
    for publication in dict.fromkeys((version.since, source.publication)):
        found: dict[int, tuple[tuple[bool, str], _Part]] = {}
        for listing in extractions.with_links(conn, source.id, publication, [b'"join":']):
            for link in listing.reading.links:
                half = Context.decode(link.context).join
                if not half or half.table != table:
                    continue
                joined = kinds[link.kind].fields if link.kind in kinds else {}
                listed = half.row.keys() - joined.keys()
                for number, part in enumerate(rows):
                    if part.listing or part.page.page_kind != link.kind:
                        continue
                    if not any(differs(half.row[name], part.row.get(name)) for name in listed):
                        # After a redirect the URLs differ, so they only settle a tie.
                        rank = (
                            urls.canonical(link.url) != urls.canonical(part.page.url),
                            listing.url,
                        )
                        if number not in found or rank < found[number][0]:
                            found[number] = rank, part._replace(listing=listing, listed=listed)
        rows = [found[number][1] if number in found else part for number, part in enumerate(rows)]
        if found:
            break
    return rows


def _pages_that_gave(rows: Sequence[_Part], field: str, value: Any) -> list[StoredExtraction]:
    """Return the first page that has the value, or for a list each that added an item."""
    having = [part for part in rows if field in part.row]
    if not (isinstance(value, list) and value):
        agreeing = [part for part in having if not differs(part.row[field], value)]
        return [part.page_of(field) for part in (agreeing or having)[:1]]
    givers, left = {}, value
    for part in having:
        items = part.row[field] if isinstance(part.row[field], list) else []
        if len(rest := [item for item in left if item not in items]) < len(left):
            page, left = part.page_of(field), rest
            givers[page.reading.id] = page
    return list(givers.values())


def _describe_page(conn: Connection, archive: Archive, page: StoredExtraction) -> Row:
    return {
        "url": page.url,
        "fetched_at": times.utc(page.fetched_at),
        "capture": captures.describe(conn, archive, page.capture_id),
    }
