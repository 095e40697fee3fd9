"""Read from the database which archived pages belong in the index, and which have changed."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, cast, exists, func, select, true, tuple_

from thresher.model import reasons
from thresher.model.context import INDEXES
from thresher.model.events import BULK
from thresher.store.outbox import consumers
from thresher.store.runs import LEASE_UNTIL
from thresher.store.schema import captures, events, extractions, pages, runs, sources
from thresher.store.schema.account_tables import private_sources, saved

_NOT_THE_PAGE = ("gone", "redirect", "blocked", "unrendered", "error")
_MOST_UNSETTLED = 500
_ORDER = tuple_(events.c.txid, events.c.id)


class Findable(NamedTuple):
    """A page that belongs in the index, with its current capture."""

    page: bytes
    url: str
    capture: bytes
    digest: bytes
    fetched_at: float


class Origin(NamedTuple):
    """A source of pages, which may be one account's saved pages."""

    id: int
    name: str
    account: str  # empty unless its pages are private


class Position(NamedTuple):
    """A place in the outbox, and the work that has no event: unended runs and saved pages."""

    event: tuple[int, int, float] | None  # txid, id and time
    last_run: int
    unannounced: dict[str, float]  # by source, when it last did something
    unsettled: tuple[int, ...] = ()  # events past `event`, before which others may yet appear


_FINDABLE = (
    select(pages.c.id, pages.c.url, captures.c.id, captures.c.body_digest, captures.c.fetched_at)
    .join_from(pages, captures, captures.c.id == pages.c.capture_id)
    .outerjoin(extractions, extractions.c.id == pages.c.extraction_id)
    .where(
        captures.c.status.between(200, 299),
        captures.c.segment.is_not(None),  # else it says noarchive
        pages.c.page_kind.not_in(sorted(INDEXES)),
        func.coalesce(extractions.c.verdict, "").not_in(_NOT_THE_PAGE),
    )
)


def origins(conn: Connection, names: Collection[str] | None = None) -> list[Origin]:
    """Return the sources of those names, or all of them."""
    account = func.coalesce(private_sources.c.account, "")
    query = select(sources.c.id, sources.c.name, account).outerjoin(
        private_sources, private_sources.c.source_id == sources.c.id
    )
    if names is not None:
        query = query.where(sources.c.name.in_(names))
    return [Origin(*row) for row in conn.execute(query)]


def pages_after(conn: Connection, origin: Origin, page: bytes, most: int) -> list[Findable]:
    """Return a source's next findable pages after that id, in the order of their ids."""
    query = _findable_of(origin).where(pages.c.id > page).order_by(pages.c.id).limit(most)
    return list(map(Findable._make, conn.execute(query)))


def pages_among(conn: Connection, origin: Origin, ids: Collection[bytes]) -> list[Findable]:
    """Return those of a source's pages with these ids that are findable."""
    return list(map(Findable._make, conn.execute(_findable_of(origin).where(pages.c.id.in_(ids)))))


def _findable_of(origin: Origin) -> Any:
    query = _FINDABLE.where(pages.c.source_id == origin.id)
    if origin.account:
        kept = select(saved.c.final_page).where(saved.c.source_id == origin.id)
        return query.where(pages.c.id.in_(kept))  # even once it is gone, as that is why one saves
    return query.where(~func.coalesce(pages.c.error, "").endswith(reasons.IS_GONE))  # a start page


def current_position(conn: Connection) -> Position:
    """Return the present position, to compare with a later one."""
    # The ClickHouse sink deletes its own events as it passes them.
    last = select(events.c.txid, events.c.id, events.c.at).where(events.c.type != BULK)
    last = last.where(consumers.is_settled(conn)).order_by(events.c.txid.desc(), events.c.id.desc())
    event = conn.execute(last.limit(1)).first()
    later = select(events.c.id).where(events.c.type != BULK, _is_after(event))
    unended = select(sources.c.name, func.max(LEASE_UNTIL)).join_from(runs, sources)
    unended = unended.where(runs.c.ended_at.is_(None)).group_by(sources.c.name)
    private = select(sources.c.name, private_sources.c.changed_at).join(
        private_sources, private_sources.c.source_id == sources.c.id
    )
    return Position(
        (event.txid, event.id, event.at) if event else None,
        conn.scalar(select(func.max(runs.c.id))) or 0,
        {name: at or 0 for query in (unended, private) for name, at in conn.execute(query)},
        tuple(conn.scalars(later.order_by(events.c.txid, events.c.id).limit(_MOST_UNSETTLED))),
    )


def changed_sources(conn: Connection, old: Position, new: Position) -> set[str] | None:
    """Return the sources whose pages may have changed between two positions.

    Return None if the outbox cannot say: it was pruned past the old position, or was restored.
    """
    named = select(sources.c.name).join(events, events.c.source_id == sources.c.id).distinct()
    named = named.where(events.c.type != BULK, consumers.is_of_this_server(conn))
    named = named.where(_is_after(old.event), events.c.id.not_in(old.unsettled))
    if old.event:
        txid, id, at = old.event
        same = (events.c.id == id, events.c.txid == txid, events.c.at == at)
        if not conn.scalar(select(exists().where(*same, consumers.is_of_this_server(conn)))):
            return None
    elif new.last_run != old.last_run:
        return None
    moved = old.unannounced.items() ^ new.unannounced.items()
    return {*conn.scalars(named), *(name for name, _ in moved)}


def _is_after(event: Sequence[Any] | None) -> Any:
    if event is None:
        return true()
    return tuple_(cast(event[0], BigInteger), cast(event[1], BigInteger)) < _ORDER
