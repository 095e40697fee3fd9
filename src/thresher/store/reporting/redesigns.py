"""A run's pages beside their published captures, and the repair that is proposed for it."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, exists, select, update

from thresher.model import jsontext
from thresher.model.capture import Capture
from thresher.store import rows, runs
from thresher.store.schema import captures, extractions, jobs, published_pages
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
    query = _published(source_id, kind).add_columns(new.c.capture_id, jobs.c.context)
    same_page = (jobs.c.page == published_pages.c.page) & (jobs.c.page_kind == kind)
    query = query.join(jobs, (jobs.c.run_id == run_id) & same_page)
    query = query.join(new, new.c.id == jobs.c.extraction_id).where(
        new.c.status < 300,
        new.c.verdict.in_(("ok", "unreadable")),
        (new.c.fetched_at > extractions.c.fetched_at) | jobs.c.outcome.in_(_ANSWERED),
    )
    found = {row[0]: row[1:] for row in conn.execute(query.limit(most))}
    known = _captures(conn, [id for one in found.values() for id in (one[0], one[2])])
    return [
        Pairing(known[old], known[new], context or "", revision)
        for old, revision, new, context in found.values()
        if old in known and new in known
    ]


def unreached(conn: Connection, source_id: int, run_id: int, kind: str, most: int) -> list[Pairing]:
    """Published pages that the run never came to."""
    is_reached = exists().where(jobs.c.run_id == run_id, jobs.c.page == published_pages.c.page)
    found = conn.execute(_published(source_id, kind).where(~is_reached).limit(most)).all()
    known = _captures(conn, [old for _, old, _ in found])
    return [Pairing(known[old], None, "", revision) for _, old, revision in found if old in known]


def has_come_to(conn: Connection, run_id: int, pages: Collection[bytes]) -> bool:
    """Whether it has a job for every one of them."""
    query = select(jobs.c.page).where(jobs.c.run_id == run_id, jobs.c.page.in_(pages))
    is_archived = jobs.c.outcome.is_distinct_from("unarchived")
    return set(conn.scalars(query.where(is_archived))) >= set(pages)


def keep_proposal(conn: Connection, run_id: int, proposal: dict[str, Any]) -> None:
    runs.lock(conn, run_id)
    if (run := runs.find(conn, run_id)) and run.summary:
        run.summary.repair = proposal
        text = jsontext.dumps(run.summary)
        conn.execute(update(run_rows).where(run_rows.c.id == run_id).values(summary=text))


def _published(source_id: int, kind: str) -> Select[bytes, bytes, bytes | None]:
    page = published_pages
    query = select(page.c.page, extractions.c.capture_id, run_rows.c.revision).select_from(page)
    query = query.join(extractions, extractions.c.id == page.c.extraction_id)
    query = query.outerjoin(run_rows, run_rows.c.id == extractions.c.run_id)
    return query.where(
        page.c.source_id == source_id,
        page.c.page_kind == kind,
        page.c.until.is_(None),
        extractions.c.verdict == "ok",
    ).order_by(page.c.page)


def _captures(conn: Connection, ids: Collection[bytes]) -> dict[bytes, Capture]:
    """Those that are archived."""
    found = conn.execute(select(*rows.CAPTURE_COLUMNS).where(captures.c.id.in_(ids)))
    return {one.id: one for one in map(rows.capture_in, found) if one and one.record}
