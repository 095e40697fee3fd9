"""Cached access to what a run read, and to what the same pages said in the last publication."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Protocol

from sqlalchemy import Connection

from thresher.archive.captures import Archive, MissingCapture
from thresher.crawl.planner import Planner
from thresher.extract.document import Document
from thresher.model import urls
from thresher.model.context import INDEXES, Context, HalfRow
from thresher.model.coverage import Cause, Gap
from thresher.model.extraction import Link, Reading
from thresher.model.ids import key_of, record_id
from thresher.model.job import Job, NewJob
from thresher.model.run import Run
from thresher.publish.coverage import page_numbers
from thresher.publish.coverage.gap_letters import GapLetters
from thresher.source.discovery import Paginate
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.pages import visits
from thresher.store.pages.visits import Published, Visit
from thresher.store.published import doubts, extractions

# What a listing lists: the id of a record, or the URL of a page that is no listing. Each is hashed,
# so that all of a large run's fit in memory.
Item = int
NO_ITEMS: Sequence[Item] = array("q")
_MOST_HOPS = 20
_MANY_PAGES, _FEW_ROWS = 15, 8


class HasJob(Protocol):
    """A visit or an old page."""

    @property
    def job(self) -> Job: ...


class RunView:
    """One run and the last publication, as one read transaction sees them."""

    def __init__(
        self,
        conn: Connection,
        archive: Archive,
        source: Source,
        run: Run,
        keep_alive: Callable[[], None],
    ) -> None:
        self.conn, self.source, self.run = conn, source, run
        self.planner, self.letters = Planner(source, run), GapLetters(conn, source, run)
        self.publication = sources.by_id(conn, run.source_id).publication
        self.in_doubt = doubts.of_publication(conn, self.publication)
        self._archive, self.keep_alive = archive, keep_alive
        self.visit_by_id = partial(visits.by_id, conn, run.id)
        self.visits_of_page = partial(visits.of_page, conn, run.id)
        self.visits_of_kinds = partial(visits.of_kinds, conn, run.id)
        self.children = partial(visits.children, conn, run.id)
        self.published_at = partial(visits.published, conn, run.source_id)
        self.capture = partial(extractions.capture_of, conn)
        self.reading = lru_cache(maxsize=64)(self._reading)
        self.items_in = cache(self._packed_items)
        self.document = lru_cache(maxsize=4)(self._document)
        self._shared_fingerprints = cache(partial(visits.shared_fingerprints, conn, run.id))
        self._sizes = cache(partial(visits.sizes, conn, run.id))
        self._kind_for = lru_cache(maxsize=10_000)(self.planner.kind_for)
        self._tables = {name: _listed_table(source, name) for name in source.spec.pages}

    def visit_of(self, job: NewJob) -> Visit | None:
        """Return the visit with this job's page, kind and context, if the run has one."""
        return visits.by_key(self.conn, self.run.id, visits.key_of(job))

    def final(self, visit: Visit) -> Visit:
        """Follow a visit's redirects, and return the visit at which they end."""
        for _ in range(_MOST_HOPS):
            target = visit.target and visits.by_key(self.conn, self.run.id, visit.target)
            if not target:
                break
            visit = target
        return visit

    def last_published(self, job: NewJob) -> Published | None:
        """Return the newest published extraction of this job's page."""
        return next(iter(self._all_published(job)), None)

    def first_published(self, job: NewJob) -> Published | None:
        """Return the oldest such extraction, which is from before any doubt that still lasts."""
        return next(reversed(self._all_published(job)), None)

    def _all_published(self, job: NewJob) -> list[Published]:
        found = self.published_at(job.page)
        return [published for published in found if published.key == visits.key_of(job)]

    def paging_rules(self, kind: str) -> Paginate | None:
        """Return the `paginate` of a kind of page, if it has one."""
        return self.source.spec.pages[kind].paginate if kind in self.source.spec.pages else None

    def is_scrolled(self, kind: str) -> bool:
        """Return True if a browser loads this kind's rows in steps, between which they may move."""
        rules = self.source.spec.pages.get(kind)
        return bool(rules and (rules.scroll or rules.click))

    def has_joins(self, kind: str) -> bool:
        """Return True if this kind's rows are completed by joined pages."""
        rules = self.source.spec.pages.get(kind)
        return bool(rules and any(record.join for record in rules.all_records))

    def listed_table(self, kind: str) -> str | None:
        """Return the table whose rows this kind of page lists, or None if it lists links."""
        return self._tables.get(kind)

    def is_listing(self, page: HasJob) -> bool:
        """Return True if the page lists rows or links, and is not itself about one thing."""
        kind = page.job.page_kind
        if kind in self.source.list_kinds:
            return True
        is_numbered = page_numbers.has_page_number(page.job.request.url)
        return bool(self.listed_table(kind)) and kind in self.source.leading_kinds and is_numbered

    def is_detail_kind(self, kind: str) -> bool:
        """Return True if many linked pages of this kind have a few rows each, such as variants."""
        pages, rows = self._sizes().get(kind, (0, 0))
        is_small = pages >= _MANY_PAGES and rows < _FEW_ROWS * pages
        return is_small and kind not in (*self.source.leading_kinds, *INDEXES)

    def is_from_older_version(self, published: Published) -> bool:
        """Return True if an extraction predates an edit of the source, or this release."""
        current = self.source.extractor_versions.get(published.page_kind)
        return self.reading(published.id).version != current

    def was_read(self, published: Published) -> bool:
        """Return True if the run read this very extraction, perhaps under another job."""
        visit = visits.by_key(self.conn, self.run.id, published.key)
        return visit is not None and visit.extraction_id == published.id

    def is_unread(self, visit: Visit) -> bool:
        """Return True if the page gave no extraction, or has a gap that withholds what it gave."""
        final = self.final(visit)
        is_withheld = any(page.gap and page.gap.rule.withholds for page in (visit, final))
        return is_withheld or final.extraction_id is None

    def items(self, visit: Visit) -> Sequence[Item]:
        """Return the items that a page lists now, in order."""
        final = self.final(visit)
        if final.extraction_id is None or self.is_unread(visit):
            return NO_ITEMS
        return self.items_in(final.extraction_id, final.job.page_kind)

    def items_of(self, published: Published) -> Sequence[Item]:
        """Return the items that a published extraction lists, in order."""
        return self.items_in(published.id, published.page_kind)

    def item_of(self, link: Link) -> Item:
        """Return the item for a link: its row's key if it carries one, or else its page."""
        join = Context.decode(link.context).join
        if join and (key := key_in(join)) is not None:
            return hash(record_id(key))
        if not isinstance(link.target, str):
            return hash(link.identity)
        address, _, fragment = link.target.partition("#")
        url = urls.canonical(address, self.source.spec.drop_params)
        path, has_query, _ = url.partition("?")
        is_respelt = has_query and hash(path) in self._paths_of_one_page
        return hash((path if is_respelt else url, fragment))

    @cached_property
    def _paths_of_one_page(self) -> set[int]:
        """The hashes of the paths that gave the same records with each of several queries.

        There the query only says how the page was reached, as `?from=page3` does.
        """
        records_in = lru_cache(maxsize=64)(partial(visits.records_in, self.conn))
        first_read: dict[int, bytes | None] = {}  # None once another query has given other records
        found = set()
        for url, id in visits.urls_with_rows(self.conn, self.run.id):
            self.keep_alive()
            path = hash(urls.canonical(url).partition("?")[0])
            if (first := first_read.setdefault(path, id)) in (id, None):
                continue
            if first and records_in(first) == records_in(id):
                found.add(path)
            else:
                first_read[path] = None
                found.discard(path)
        return found

    def _kind_of(self, link: Link) -> str | None:
        return link.kind or self._kind_for(link.url)

    def duplicate_of(self, visit: Visit) -> Visit | None:
        """Return another page of the run with the same fingerprint, if there is one."""
        ids = self._shared_fingerprints().get(visit.fingerprint or b"", ())
        found = (self.visit_by_id(id) for id in ids)
        return next((other for other in found if other.job.page != visit.job.page), None)

    def blank_gap(self, visit: Visit) -> Gap:
        """Return the gap for a page that gives nothing: `gone` or `nothing`, by its verdict."""
        is_gone = self.final(visit).verdict == "gone"
        return visit.as_gap(Cause.GONE if is_gone else Cause.NOTHING)

    def _packed_items(self, id: bytes, kind: str) -> Sequence[Item]:
        return array("q", self._items(id, kind))

    def _items(self, id: bytes, kind: str) -> list[Item]:
        self.keep_alive()
        if table := self.listed_table(kind):
            ids = visits.record_ids(self.conn, id, table)
            found: list[Item] = [hash(record or (id, at)) for at, record in enumerate(ids)]
            if self.has_joins(kind):
                joins = joined_links(self.reading(id).links, table)
                found += (self.item_of(link) for link, _ in joins)
            return found
        links = [link for link in self.reading(id).links if not Context.decode(link.context).file]
        if kind not in INDEXES:
            others = (None, kind, *self.source.list_kinds)
            details = [link for link in links if self._kind_of(link) not in others]
            links = details if details or not self.paging_rules(kind) else links
        return list(dict.fromkeys(map(self.item_of, links)))

    def _reading(self, id: bytes) -> Reading:
        """Load an extraction's links, paging and flaw."""
        self.keep_alive()
        return visits.reading(self.conn, id)

    def _document(self, extraction_id: bytes | None) -> Document | None:
        """Parse the page behind an extraction. Return None if it is not in the archive."""
        self.keep_alive()
        capture = self.capture(extraction_id)
        try:
            return Document(self._archive.load(capture), source=self.source) if capture else None
        except MissingCapture:
            return None


def is_in_doubt(visit: Visit) -> bool:
    """Return True if the visit has a gap. A page that was read in part can still be judged."""
    return visit.gap not in (None, Cause.IN_PART)


def is_own_target(final: Visit, visit: Visit) -> bool:
    """Return True if `final` is in the run only because `visit` redirects to it."""
    return bool(final.job.meta.via) and final.job.parent == visit.job.id


def joined_links(links: Iterable[Link], table: str) -> list[tuple[Link, HalfRow]]:
    """Return the links that carry half a row of this table, each with that half."""
    halves = ((link, Context.decode(link.context).join) for link in links)
    return [(link, half) for link, half in halves if half and half.table == table]


def key_in(half: HalfRow) -> str | None:
    """Return a half row's key, or None if the joined page is to give it."""
    has_key = all(name in half.row for name in half.key)
    return key_of([half.row[name] for name in half.key]) if has_key else None


def _listed_table(source: Source, name: str) -> str | None:
    kind = source.spec.pages[name]
    listed = [record for record in kind.record if record.each or kind.parser]
    if not listed and kind.paginate and not kind.follow:  # each page is one record
        listed = list(kind.record)
    return source.table_of(listed[0]) if listed else None
