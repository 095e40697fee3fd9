"""Write publications, the pages that they stand on, and the versions of their records.

A publication's rows are written in batches, and are invisible until the source points at it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    Connection,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    select,
    true,
    update,
)

from thresher.model import jsontext
from thresher.model.coverage import WITHHOLDING, Cause, Coverage
from thresher.model.run import Run
from thresher.model.table import Table
from thresher.store.database import execute_many, insert_new, now, stream
from thresher.store.runs import is_of_kind
from thresher.store.schema import (
    NO_LOOK,
    doubts,
    extractions,
    jobs,
    pages,
    parts,
    publications,
    published_pages,
    runs,
    sources,
    versions,
)

# The jobs whose extraction, if they have one, a publication takes.
_IS_PUBLISHABLE = NO_LOOK & func.coalesce(jobs.c.gap, "").not_in(WITHHOLDING)


class Version(NamedTuple):
    """A record's values from the publication `since` on."""

    record_id: bytes
    since: int
    change: str | None
    key: str
    data: str
    url: str
    fetched_at: float
    extraction_id: bytes
    stale: bool
    provenance: str | None


class StagedPart(NamedTuple):
    """One page's contribution to a record, with what the merge must know of that page."""

    record_id: bytes
    key: str
    data: str | None
    number: int
    extraction_id: bytes
    page_kind: str
    version: bytes
    url: str
    fetched_at: float
    read_run: int | None
    superseded: bool  # its page has been read since, though not in full
    in_run: bool
    is_news: bool  # the run asked for its page, or is the first to publish what that said
    is_look: bool | None
    doubt: str | None  # the cause of the gap that keeps it


def is_visible_in(table: Any, publication: int) -> Any:
    """Return the condition for the versions, or published pages, that a publication shows."""
    has_not_ended = table.c.until.is_(None) | (table.c.until > publication)
    return (table.c.since <= publication) & has_not_ended


def is_published(source_id: int, page: Any) -> Any:
    """Return the condition for the rows of `published_pages` that now stand for a page."""
    same_page = (published_pages.c.source_id == source_id) & (published_pages.c.page == page)
    return same_page & published_pages.c.until.is_(None)


def begin(
    conn: Connection, source_id: int, run_id: int, tables: Iterable[Table], **values: object
) -> int:
    """Create a publication, which is invisible as yet, and return its id."""
    values |= {"source_id": source_id, "run_id": run_id, "tables": jsontext.dumps(list(tables))}
    return int(conn.execute(insert(publications).returning(publications.c.id), values).scalar_one())


def make_visible(conn: Connection, source_id: int, publication: int) -> None:
    """Point the source at the publication, so that readers see all its rows at once."""
    conn.execute(
        update(publications).where(publications.c.id == publication).values(published_at=now(conn))
    )
    conn.execute(update(sources).where(sources.c.id == source_id).values(publication=publication))


def undo_unfinished(conn: Connection, source_id: int) -> None:
    """Remove all that a source's publications wrote without becoming visible."""
    unfinished = (publications.c.source_id == source_id, publications.c.published_at.is_(None))
    for publication in conn.scalars(select(publications.c.id).where(*unfinished)).all():
        for table in (versions, published_pages):
            own = table.c.source_id == source_id
            conn.execute(delete(table).where(own, table.c.since == publication))
            current = {name: None for name in ("until", "removed", "evidence") if name in table.c}
            conn.execute(update(table).where(own, table.c.until == publication).values(current))
        conn.execute(delete(doubts).where(doubts.c.publication == publication))
        conn.execute(delete(publications).where(publications.c.id == publication))


def tables_of(conn: Connection, publication: int) -> dict[str, Table]:
    """Return a publication's tables, by name."""
    stored = conn.scalar(select(publications.c.tables).where(publications.c.id == publication))
    return {table.name: table for table in msgspec.json.decode(stored or "[]", type=list[Table])}


def watermark_of(conn: Connection, publication: int) -> str | None:
    """Return the watermark that was stored with a publication, or None."""
    found: str | None = conn.scalar(
        select(publications.c.watermark).where(publications.c.id == publication)
    )
    return found


def baseline_of(conn: Connection, publication: int) -> str | None:
    """Return the baseline that was stored with a publication for later checks, or None."""
    found: str | None = conn.scalar(
        select(publications.c.baseline).where(publications.c.id == publication)
    )
    return found


def annotate(conn: Connection, publication: int, **values: object) -> None:
    """Set columns of a publication's row."""
    conn.execute(update(publications).where(publications.c.id == publication).values(**values))


def adopt_pages(
    conn: Connection,
    run: Run,
    publication: int,
    coverage: Coverage,
    *,
    appends: bool,
    listings: Collection[str],
) -> None:
    """Put the run's extractions in place of their pages' earlier ones, but for those in doubt."""
    old = published_pages
    current = (old.c.source_id == run.source_id, old.c.until.is_(None))
    is_taken = _IS_PUBLISHABLE | jobs.c.id.in_(
        bindparam("fills", sorted(coverage.fills), expanding=True, literal_execute=True)
    )
    same_page = (jobs.c.run_id == run.id, jobs.c.page == old.c.page, is_taken)
    same_job = (jobs.c.page_kind == old.c.page_kind) & (jobs.c.context_id == old.c.context_id)
    same_extraction = jobs.c.extraction_id == old.c.extraction_id
    in_doubt = exists().where(
        doubts.c.publication == publication, doubts.c.extraction_id == old.c.extraction_id
    )
    replaced: Any = ~exists().where(*same_page, same_job, same_extraction) & ~in_doubt
    if appends or not coverage.is_complete:
        was_read = jobs.c.outcome.is_not(None) & jobs.c.gap.is_distinct_from(Cause.PENDING)
        replaced &= exists().where(*same_page, same_job, was_read)
    if not (appends or run.options.covers_the_site):
        # The next full run must still see what a listing gave and led to in the last one.
        is_recent = old.c.since > _last_full(conn, run.source_id)
        replaced &= is_recent | old.c.page_kind.not_in(listings)
    # A held run may be published after smaller, later ones, whose pages then stand.
    later = conn.scalar(
        select(func.min(publications.c.id)).where(
            publications.c.source_id == run.source_id, publications.c.run_id > run.id
        )
    )
    newer = old.alias("newer")
    is_newest: Any = true()
    if later is not None:
        replaced &= old.c.since < later
        same = (newer.c.source_id == run.source_id, newer.c.page == jobs.c.page)
        is_newest = ~exists().where(
            *same, newer.c.until.is_(None), newer.c.since.between(later, publication - 1)
        )
    # What this run read is a page's newest word, even where it had said the same before.
    overtaken = _superseded(old)
    if not appends:
        overtaken &= exists().where(*same_page, same_job, same_extraction)
    columns = (jobs.c.page, jobs.c.page_kind, jobs.c.context_id, jobs.c.extraction_id)
    is_look = case((~NO_LOOK | ~is_newest, true()))
    staged = select(literal(run.source_id), literal(publication), is_look, *columns).where(
        jobs.c.run_id == run.id,
        jobs.c.extraction_id.is_not(None),
        true() if appends else is_newest,  # there it still adds the rows that have left the page
        is_taken,
        ~exists().where(*current, old.c.page == jobs.c.page, same_job, same_extraction),
    )
    names = ["source_id", "since", "is_look", *(column.name for column in columns)]
    adopt = insert(old).from_select(names, staged)
    for ending in (replaced, overtaken):
        ended = conn.execute(update(old).where(*current, ending).values(until=publication))
        if ending is replaced or ended.rowcount:
            conn.execute(adopt)


def _last_full(conn: Connection, source_id: int) -> int:
    """Return the id of the newest publication of a full run or a replay, or 0."""
    query = select(func.max(publications.c.id)).join(runs, runs.c.id == publications.c.run_id)
    is_small = is_of_kind("limit", "url", "retry", "discover")
    return conn.scalar(query.where(publications.c.source_id == source_id, ~is_small)) or 0


def _superseded(page: Any) -> Any:
    newer = published_pages.alias("newer")
    same = [newer.c[name] == page.c[name] for name in ("source_id", "page", "page_kind")]
    is_newer = (newer.c.since > page.c.since, newer.c.until.is_(None), newer.c.is_look.is_(None))
    return exists().where(*same, *is_newer).correlate(page)


def staged_parts(conn: Connection, run: Run, table: str, draft: int) -> Iterator[StagedPart]:
    """Yield every part that the draft's table stands on, in the order of its records."""
    page = published_pages
    in_run = exists().where(
        jobs.c.run_id == run.id,
        jobs.c.page == page.c.page,
        jobs.c.extraction_id == page.c.extraction_id,
    )
    query = (
        select(parts.c.record_id, parts.c.key, parts.c.data, parts.c.number, parts.c.extraction_id)
        .add_columns(page.c.page_kind, extractions.c.version, extractions.c.url)
        .add_columns(extractions.c.fetched_at, pages.c.read_run, _superseded(page), in_run)
        .add_columns((page.c.since == draft) | in_run.where(jobs.c.outcome != "not_due"))
        .add_columns(page.c.is_look, doubts.c.cause)
        .select_from(page)
        .outerjoin(
            doubts,
            (doubts.c.publication == draft) & (doubts.c.extraction_id == page.c.extraction_id),
        )
        .join(extractions, extractions.c.id == page.c.extraction_id)
        .join(parts, parts.c.extraction_id == page.c.extraction_id)
        .outerjoin(pages, (pages.c.source_id == page.c.source_id) & (pages.c.id == page.c.page))
        .where(page.c.source_id == run.source_id, page.c.until.is_(None))
        .where(parts.c.table_name == table, parts.c.record_id.is_not(None))
        .order_by(parts.c.record_id)
    )
    return map(StagedPart._make, stream(conn, query))


def visible(conn: Connection, source_id: int, table: str, publication: int) -> Iterator[Version]:
    """Yield a table's versions as that publication left it, in the order of its records."""
    query = (
        select(*(versions.c[name] for name in Version._fields))
        .where(versions.c.source_id == source_id, versions.c.table_name == table)
        .where(is_visible_in(versions, publication))
        .order_by(versions.c.record_id)
    )
    return map(Version._make, stream(conn, query))


_KEY = ("source_id", "table_name", "record_id", "since")
_ONE_VERSION = [versions.c[name] == bindparam(f"the_{name}") for name in _KEY]


def write(
    conn: Connection,
    source_id: int,
    table: str,
    publication: int,
    ended: Sequence[Version],
    begun: Sequence[Version],
    removed: Collection[bytes] = (),
) -> None:
    """End some versions and begin others. `removed` names the records that end for good."""

    def key(old: Version) -> dict[str, Any]:
        values = (source_id, table, old.record_id, old.since)
        return {f"the_{name}": value for name, value in zip(_KEY, values, strict=True)}

    # A version that this publication itself began, under a new key, was never seen.
    unseen = [key(old) for old in ended if old.since == publication]
    seen = [
        key(old) | {"until": publication, "removed": old.record_id in removed or None}
        for old in ended
        if old.since != publication
    ]
    execute_many(conn, delete(versions).where(*_ONE_VERSION), unseen)
    execute_many(conn, update(versions).where(*_ONE_VERSION), seen)
    shared = {"source_id": source_id, "table_name": table, "since": publication}
    insert_new(conn, versions, [new._asdict() | shared for new in begun])
