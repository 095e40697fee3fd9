"""Describe how a page changed, from its two stored extractions, when a user asks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection

from thresher.archive.captures import Archive, MissingCapture
from thresher.extract.document import BadPage, Document
from thresher.extract.fingerprint import main_lines
from thresher.model import jsontext
from thresher.model.context import INDEXES, Context
from thresher.model.errors import Unreadable
from thresher.model.extraction import Link
from thresher.model.ids import key_of, shown_key
from thresher.model.table import SKETCH, Row
from thresher.publish.changes import untracked_in
from thresher.publish.merge import differs
from thresher.source.source import Source
from thresher.store.pages import staging
from thresher.store.published import extractions
from thresher.store.published.extractions import StoredExtraction

_EXAMPLES = 20
_NOUNS = {"rows": "row", "links": "link", "lines": "line"}
_PRUNED = "it changed, but one side is no longer stored"

Diff = dict[str, dict[str, list[Any]]]


class PageChange(NamedTuple):
    """A fetch that changed a page's fingerprint, with the extractions from before and after."""

    url: str
    run_id: int
    at: float
    old_extraction_id: bytes | None
    extraction_id: bytes


def describe_changes(
    conn: Connection, archive: Archive, changes: Iterable[PageChange], source: Source | None
) -> Iterator[Row]:
    """Yield a row for each change of a page: a summary with counts, and the first few examples."""
    for change in changes:
        old, new = (
            extractions.find(conn, id) for id in (change.old_extraction_id, change.extraction_id)
        )
        diff = _diff(conn, archive, old, new, source) if old and new else None
        yield {
            "url": change.url,
            "at": datetime.fromtimestamp(change.at, UTC),
            "run": change.run_id,
            "summary": _summary(old, new, diff) if old and new and diff is not None else _PRUNED,
            **dict.fromkeys(_NOUNS),
            **{
                what: {how: found[:_EXAMPLES] for how, found in kinds_of_change.items()}
                for what, kinds_of_change in (diff or {}).items()
            },
        }


def row_in(data: str) -> Row:
    """Return a stored part's fields, without the sketches that are kept beside them."""
    row = jsontext.loads(data)
    return {name: value for name, value in row.items() if not name.startswith(SKETCH)}


def _diff(
    conn: Connection,
    archive: Archive,
    old: StoredExtraction,
    new: StoredExtraction,
    source: Source | None,
) -> Diff | None:
    """Return the rows, links and lines that changed, or None if it takes a page that was pruned."""
    before, after = _links(old), _links(new)
    links = _added_and_removed(before, after)
    links["updated"] = [
        url for url, lastmod in after.items() if before.get(url, lastmod) != lastmod
    ]
    diff = {"rows": _rows_diff(_rows(conn, old), _rows(conn, new), source), "links": links}
    diff = {
        what: kinds_of_change
        for what, kinds_of_change in diff.items()
        if any(kinds_of_change.values())
    }
    if old.reading.rows or new.reading.rows or old.reading.verdict != new.reading.verdict:
        return diff
    # In a source without records every page has links, and it is the text that counts.
    if diff and (old.page_kind in INDEXES or (source and source.tables)):
        return diff
    try:
        lines = (_lines(conn, archive, page, source) for page in (old, new))
        return diff | {"lines": _added_and_removed(*lines)}
    except MissingCapture:
        return diff or None
    except (BadPage, Unreadable):
        return diff


def _rows(conn: Connection, page: StoredExtraction) -> dict[tuple[str, str], Row | None]:
    """Return a page's rows by table and key, half rows included. A rejected row is None."""
    found: dict[tuple[str, str], Row | None] = {}
    for part in extractions.parts_of(conn, page.reading.id):
        if part.key:
            found.setdefault((part.table, part.key), row_in(part.data) if part.data else None)
    for link in page.reading.links:
        if half := Context.decode(link.context).join:
            has_key = set(half.key) <= half.row.keys()
            key = key_of([half.row[name] for name in half.key] if has_key else [link.url])
            found.setdefault((half.table, key), row_in(jsontext.dumps(half.row)))
    return found


def _rows_diff(
    old: dict[tuple[str, str], Row | None],
    new: dict[tuple[str, str], Row | None],
    source: Source | None,
) -> dict[str, list[Any]]:
    untracked = {table: untracked_in(source, table) for table in {table for table, _ in new}}
    diff: dict[str, list[Any]] = {"added": [], "removed": [], "changed": [], "rejected": []}
    for table, key in new | old:
        before, after = old.get((table, key)), new.get((table, key))
        about = {"table": table.lstrip("_"), "key": shown_key(key)}
        if before is not None and after is not None:
            pairs = {name: [before.get(name), after[name]] for name in after}
            changed = {n: p for n, p in pairs.items() if n not in untracked[table] and differs(*p)}
            diff["changed"] += [about | {"fields": changed}] if changed else []
        elif after is not None:
            diff["added"].append(about)
        elif (table, key) not in new:
            diff["removed"].append(about)
        elif before is not None or (table, key) not in old:
            diff["rejected"].append(about)
    return diff


def _links(page: StoredExtraction) -> dict[str, str | None]:
    """Return the URLs that a page links to, each with its lastmod if it has one."""
    links = map(Link.without_anchor, page.reading.links)
    return {link.url: link.lastmod for link in links if not Context.decode(link.context).join}


def _lines(
    conn: Connection, archive: Archive, page: StoredExtraction, source: Source | None
) -> list[str]:
    capture = staging.capture(conn, page.capture_id)
    if capture is None:
        raise MissingCapture(_PRUNED)
    document = Document(archive.load(capture), source=source)
    if document.format == "html":
        return main_lines(document)
    return [] if document.format == "binary" else document.text.splitlines()


def _added_and_removed(old: Iterable[str], new: Iterable[str]) -> dict[str, list[Any]]:
    before, after = Counter(iter(old)), Counter(iter(new))
    return {"added": [*(after - before).elements()], "removed": [*(before - after).elements()]}


def _summary(old: StoredExtraction, new: StoredExtraction, diff: Diff) -> str:
    verdicts = old.reading.verdict, new.reading.verdict
    phrases = ["was {}, now {}".format(*verdicts)] if verdicts[0] != verdicts[1] else []
    for what, kinds_of_change in diff.items():
        for how, found in kinds_of_change.items():
            if found:
                noun = _NOUNS[what] if len(found) == 1 else what
                phrases.append(f"{len(found):,} {noun} {how}")
            if found and how == "changed":
                fields = dict.fromkeys(name for row in found for name in row["fields"])
                phrases[-1] += f" ({', '.join(fields)})"
    return ", ".join(phrases) or "it changed, but has the same rows, links and lines"
