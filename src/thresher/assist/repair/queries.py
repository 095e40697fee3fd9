"""The SQL of repair: pair a run's pages with their published captures, and store a proposal."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, exists, func, select, update

from thresher.model import jsontext
from thresher.model.capture import Capture
from thresher.model.coverage import Cause
from thresher.store import rows, runs
from thresher.store.schema import (
    NO_LOOK,
    captures,
    extractions,
    jobs,
    publications,
    published_pages,
)
from thresher.store.schema import runs as run_rows

_ANSWERED = ("fetched", "not_modified")


class Pairing(NamedTuple):
    old: Capture
    new: Capture | None  # None if the run has nothing newer
    context: str
    revision: bytes | None  # of the source that read the old one


def pairings(conn: Connection, source_id: int, run_id: int, kind: str, most: int) -> list[Pairing]:
    """Of pages that the run read anew. They come by id, which is a digest: so a fair sample."""
    new = extractions.alias("new")
    query = _published(conn, source_id, run_id).add_columns(new.c.capture_id, jobs.c.context)
    query = query.where(published_pages.c.page_kind == kind)
    same_page = (jobs.c.page == published_pages.c.page) & (jobs.c.page_kind == kind)
    query = query.join(jobs, (jobs.c.run_id == run_id) & same_page & NO_LOOK)
    query = query.join(new, new.c.id == jobs.c.extraction_id).where(
        new.c.status < 300,
        new.c.verdict.in_(("ok", "unreadable")),
        (new.c.fetched_at > extractions.c.fetched_at) | jobs.c.outcome.in_(_ANSWERED),
    )
    found: dict[bytes, Any] = {}
    for row in conn.execute(query.limit(most)):
        found.setdefault(row[0], row[1:])
    known = _captures(conn, [id for one in found.values() for id in (one[0], one[2])])
    return [
        Pairing(known[old], known[new], context or "", revision)
        for old, revision, new, context in found.values()
        if old in known and new in known
    ]


def pairings_of(
    conn: Connection, source_id: int, kind: str, pages: Mapping[bytes, bytes]
) -> list[Pairing]:
    """Return those of these old and new captures that are of one page, read as this kind."""
    query = select(extractions.c.capture_id, run_rows.c.revision).join_from(
        extractions, run_rows, run_rows.c.id == extractions.c.run_id
    )
    own = (run_rows.c.source_id == source_id, extractions.c.page_kind == kind)
    found = conn.execute(query.where(*own, extractions.c.capture_id.in_(pages))) if pages else ()
    revisions = {row.capture_id: row.revision for row in found}
    known = _captures(conn, [*revisions, *pages.values()])
    return [
        Pairing(known[old], known[pages[old]], "", revision)
        for old, revision in revisions.items()
        if old in known and pages[old] in known and known[old].url == known[pages[old]].url
    ]


def unreached(conn: Connection, source_id: int, run_id: int, kind: str, most: int) -> list[Pairing]:
    """Published pages that the run never came to."""
    page = published_pages.c
    is_reached = exists().where(jobs.c.run_id == run_id, jobs.c.page == page.page, NO_LOOK)
    query = _published(conn, source_id, run_id).where(page.page_kind == kind, ~is_reached)
    found = conn.execute(query.limit(most)).all()
    known = _captures(conn, [old for _, old, _ in found])
    return [Pairing(known[old], None, "", revision) for _, old, revision in found if old in known]


def emptied(
    conn: Connection, source_id: int, run_id: int, most: int
) -> list[tuple[bytes, Capture]]:
    """Return the pages that gave a run nothing: each one's earlier extraction, and new capture."""
    new, page = extractions.alias("new"), published_pages.c
    query = _published(conn, source_id, run_id)
    query = query.join(jobs, (jobs.c.run_id == run_id) & (jobs.c.page == page.page) & NO_LOOK)
    query = query.join(new, new.c.id == jobs.c.extraction_id).where(jobs.c.gap == Cause.NOTHING)
    ids = query.with_only_columns(page.extraction_id, new.c.capture_id)
    found = conn.execute(ids.limit(most)).all()
    known = _captures(conn, [capture for _, capture in found])
    return [(old, known[capture]) for old, capture in found if capture in known]


def has_come_to(conn: Connection, run_id: int, pages: Collection[bytes]) -> bool:
    """Whether it has a job for every one of them."""
    query = select(jobs.c.page).where(jobs.c.run_id == run_id, jobs.c.page.in_(pages), NO_LOOK)
    is_archived = jobs.c.outcome.is_distinct_from("unarchived")
    return set(conn.scalars(query.where(is_archived))) >= set(pages)


def keep_proposal(conn: Connection, run_id: int, proposal: dict[str, Any]) -> None:
    """Store a proposed repair in its run's summary."""
    runs.lock(conn, run_id)
    if (run := runs.find(conn, run_id)) and run.summary:
        run.summary.repair = proposal
        text = jsontext.dumps(run.summary)
        conn.execute(update(run_rows).where(run_rows.c.id == run_id).values(summary=text))


def _published(conn: Connection, source_id: int, run_id: int) -> Select[bytes, bytes, bytes | None]:
    """The pages as they stood before the run. Of one in doubt, the older reading comes first."""
    page = published_pages
    stood: ColumnElement[bool] = page.c.until.is_(None)
    own = select(func.min(publications.c.id)).where(
        publications.c.source_id == source_id,
        publications.c.run_id == run_id,
        publications.c.published_at.is_not(None),
    )
    if publication := conn.scalar(own):
        stood = (page.c.since < publication) & (stood | (page.c.until >= publication))
    query = select(page.c.page, extractions.c.capture_id, run_rows.c.revision).select_from(page)
    query = query.join(extractions, extractions.c.id == page.c.extraction_id)
    query = query.outerjoin(run_rows, run_rows.c.id == extractions.c.run_id)
    return query.where(
        page.c.source_id == source_id,
        stood,
        page.c.is_look.is_(None),
        extractions.c.verdict == "ok",
    ).order_by(page.c.page, page.c.since)


def _captures(conn: Connection, ids: Collection[bytes]) -> dict[bytes, Capture]:
    """Those that are archived."""
    found = conn.execute(select(*rows.CAPTURE_COLUMNS).where(captures.c.id.in_(ids)))
    return {one.id: one for one in map(rows.to_capture, found) if one and one.record}
