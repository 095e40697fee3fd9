"""What a run read, and what was published before it, as the review's checks see them."""

from array import array
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Protocol

from sqlalchemy import Connection

from thresher.archive.captures import Archive, MissingCapture
from thresher.crawl.planner import Planner
from thresher.extract.document import Document
from thresher.model import urls
from thresher.model.context import INDEXES, Context
from thresher.model.extraction import Link, Reading
from thresher.model.ids import key_of, record_id
from thresher.model.job import Job, NewJob
from thresher.model.run import Run
from thresher.publish.coverage import page_numbers
from thresher.publish.coverage.gap_letters import Beliefs
from thresher.source.discovery import Paginate
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.pages import visits
from thresher.store.pages.visits import Published, Visit
from thresher.store.published import doubts

# What a listing lists: the id of a record, or the URL of a page that is no listing. Each is hashed,
# so that all of a large run's fit in memory.
Item = int
NO_ITEMS: Sequence[Item] = array("q")
_MOST_HOPS = 20
_MANY_PAGES, _FEW_ROWS = 15, 8


class HasJob(Protocol):
    @property
    def job(self) -> Job: ...


class Survey:
    def __init__(
        self,
        conn: Connection,
        archive: Archive,
        source: Source,
        run: Run,
        keep_alive: Callable[[], None],
    ) -> None:
        self.conn, self.source, self.run = conn, source, run
        self.planner, self.beliefs = Planner(source, run), Beliefs(conn, source, run)
        self.publication = sources.by_id(conn, run.source_id).publication
        self.in_doubt = doubts.of_publication(conn, self.publication)
        self._archive, self._keep_alive = archive, keep_alive
        self.reading = lru_cache(maxsize=64)(self._reading)
        self.items_in = cache(self._packed_items)
        self.document = lru_cache(maxsize=4)(self._document)
        self._alike = cache(partial(visits.shared_fingerprints, conn, run.id))
        self._sizes = cache(partial(visits.sizes, conn, run.id))
        self._kind_for = lru_cache(maxsize=10_000)(self.planner.kind_for)
        self._tables = {name: _listed_table(source, name) for name in source.spec.pages}

    def by_id(self, id: int) -> Visit:
        return visits.by_id(self.conn, self.run.id, id)

    def visit(self, job: NewJob) -> Visit | None:
        return visits.by_key(self.conn, self.run.id, visits.key_of(job))

    def final(self, visit: Visit) -> Visit:
        """Where its redirects end."""
        for _ in range(_MOST_HOPS):
            target = visit.target and visits.by_key(self.conn, self.run.id, visit.target)
            if not target:
                break
            visit = target
        return visit

    def published(self, job: NewJob) -> Published | None:
        """What this job's page said when it was last published."""
        return next(iter(self._all_published(job)), None)

    def first_published(self, job: NewJob) -> Published | None:
        """What it said before any doubt that still lasts."""
        return next(reversed(self._all_published(job)), None)

    def _all_published(self, job: NewJob) -> list[Published]:
        found = visits.published(self.conn, self.run.source_id, job.page)
        return [one for one in found if one.key == visits.key_of(job)]

    def paging_rules(self, kind: str) -> Paginate | None:
        return self.source.spec.pages[kind].paginate if kind in self.source.spec.pages else None

    def is_scrolled(self, kind: str) -> bool:
        """Whether a browser loads its rows in several steps, between which the list may move."""
        rules = self.source.spec.pages.get(kind)
        return bool(rules and (rules.scroll or rules.click))

    def has_joins(self, kind: str) -> bool:
        rules = self.source.spec.pages.get(kind)
        return bool(rules and any(record.join for record in rules.record))

    def listed_table(self, kind: str) -> str | None:
        """The table whose rows a kind of page lists. With none, it lists links."""
        return self._tables.get(kind)

    def is_listing(self, page: HasJob) -> bool:
        """Whether it lists rows or links, and is not itself about one thing."""
        kind = page.job.page_kind
        if kind in self.source.list_kinds:
            return True
        is_numbered = page_numbers.has_page_number(page.job.request.url)
        return bool(self.listed_table(kind)) and kind in self.source.leading_kinds and is_numbered

    def is_about_one_thing(self, kind: str) -> bool:
        """Whether its rows are, say, a product's variants: many linked pages have a few each."""
        pages, rows = self._sizes().get(kind, (0, 0))
        is_small = pages >= _MANY_PAGES and rows < _FEW_ROWS * pages
        return is_small and kind not in (*self.source.leading_kinds, *INDEXES)

    def had_other_rules(self, was: Published) -> bool:
        """Whether it was read before an edit of the source, or by an earlier release."""
        return self.reading(was.id).version != self.source.extractor_versions.get(was.page_kind)

    def was_read(self, was: Published) -> bool:
        """Whether the run itself read the page so, as it may under another kind or context."""
        visit = visits.by_key(self.conn, self.run.id, was.key)
        return visit is not None and visit.extraction_id == was.id

    def is_unread(self, visit: Visit) -> bool:
        """Whether nothing that the page says now can be used."""
        final = self.final(visit)
        is_withheld = any(one.gap and one.gap.rule.withholds for one in (visit, final))
        return is_withheld or final.extraction_id is None

    def items(self, visit: Visit) -> Sequence[Item]:
        """What its page lists, in order."""
        final = self.final(visit)
        if final.extraction_id is None or self.is_unread(visit):
            return NO_ITEMS
        return self.items_in(final.extraction_id, final.job.page_kind)

    def item_of(self, link: Link) -> Item:
        join = Context.decode(link.context).join
        if join and all(name in join.row for name in join.key):
            return hash(record_id(key_of([join.row[name] for name in join.key])))
        return hash(urls.without_session(link.url))

    def kind_of(self, link: Link) -> str | None:
        return link.kind or self._kind_for(link.url)

    def twin_of(self, visit: Visit) -> Visit | None:
        """Another page that says just the same."""
        ids = self._alike().get(visit.fingerprint or b"", ())
        found = (self.by_id(id) for id in ids)
        return next((one for one in found if one.job.page != visit.job.page), None)

    def _packed_items(self, id: bytes, kind: str) -> Sequence[Item]:
        return array("q", self._items(id, kind))

    def _items(self, id: bytes, kind: str) -> list[Item]:
        self._keep_alive()
        if table := self.listed_table(kind):
            ids = visits.record_ids(self.conn, id, table)
            found: list[Item] = [hash(one or (id, at)) for at, one in enumerate(ids)]
            if self.has_joins(kind):
                found += map(self.item_of, _joins(self.reading(id), table))
            return found
        links = [link for link in self.reading(id).links if not Context.decode(link.context).file]
        if kind not in INDEXES:
            others = (None, kind, *self.source.list_kinds)
            details = [link for link in links if self.kind_of(link) not in others]
            links = details if details or not self.paging_rules(kind) else links
        return list(dict.fromkeys(map(self.item_of, links)))

    def _reading(self, id: bytes) -> Reading:
        self._keep_alive()
        return visits.reading(self.conn, id)

    def _document(self, extraction_id: bytes | None) -> Document | None:
        """The capture behind an extraction, unless it is not in the archive."""
        self._keep_alive()
        capture = visits.capture_of(self.conn, extraction_id) if extraction_id else None
        try:
            return Document(self._archive.load(capture), source=self.source) if capture else None
        except MissingCapture:
            return None


def _listed_table(source: Source, name: str) -> str | None:
    kind = source.spec.pages[name]
    listed = [one for one in kind.record if one.each or kind.parser]
    if not listed and kind.paginate and not kind.follow:  # each page is one record
        listed = list(kind.record)
    return source.table_of(listed[0]) if listed else None


def _joins(reading: Reading, table: str) -> list[Link]:
    halves = ((link, Context.decode(link.context).join) for link in reading.links)
    return [link for link, half in halves if half and half.table == table]
