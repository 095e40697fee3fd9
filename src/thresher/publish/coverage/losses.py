"""Find the records that a run would remove, and trace each to the page that no longer gives it.

The trace is a graph of old pages. Its roots are the pages that the run read anew, and below each
are the pages that it used to lead to, and that the run did not reach.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from thresher.crawl import paging
from thresher.model import marks
from thresher.model.coverage import RemovalEvidence
from thresher.model.extraction import Link
from thresher.model.job import Job, NewJob
from thresher.publish.changes import stored_definition
from thresher.publish.coverage.run_view import Item, RunView
from thresher.publish.merge import may_remove
from thresher.store import runs
from thresher.store.pages import marked_rows, visits
from thresher.store.pages.visits import Key, Published, Visit

Record = tuple[str, bytes]  # a table, and an id in it


@dataclass(eq=False)
class OldPage:
    """What a page said in the last publication, which this run would replace or drop."""

    published: Published
    job: Job  # the run's own, or the one that it would have had
    owner: Visit  # the run's visit of the page, or else the nearest that led here
    is_reached: bool  # the run came to the page itself
    records: set[Record]  # its own records that no page of the run has
    # The pages out of reach that it led to, each with its link. Paging has none.
    children: list[tuple["OldPage", Link | None]] = field(default_factory=list)
    parents: list["OldPage"] = field(default_factory=list)
    loses: bool = False  # it has lost a record, or one of its descendants has

    @property
    def kind(self) -> str:
        """The kind of page that it was read as."""
        return self.published.page_kind

    def with_descendants(self) -> list["OldPage"]:
        """Return this page and those below it, leaving out any that loses no record."""
        found, waiting = {self: None} if self.loses else {}, [self]
        while waiting:
            new = [
                child for child, _ in waiting.pop().children if child.loses and child not in found
            ]
            found |= dict.fromkeys(new)
            waiting += new
        return list(found)


def _dropped_among(view: RunView, lost: set[Record]) -> set[Record]:
    if not any(record.transform for record in view.source.records):
        return set()
    return {
        (table, id)
        for table in {table for table, _ in lost}
        for id, _ in marked_rows.with_jobs(view.conn, view.run.id, marks.dropped(table))
        if (table, id) in lost
    }


class Losses:
    """The lost records of a run, and the graph of the old pages that had them."""

    def __init__(self, view: RunView, ends: Iterable[Visit]) -> None:
        """Build the graph. `ends` are the pages at which paging stopped, changed or not."""
        self._view, conn, run = view, view.conn, view.run
        self._source = source = view.source
        self.may_remove = may_remove(source, run.options)
        self.records: dict[bytes, set[Record]] = defaultdict(set)  # by extraction
        self._dropped: set[Record] = set()  # by a `transform`, so that the site has lost nothing
        if source.spec.mode == "snapshot":
            lost = list(visits.lost_records(conn, run, unreached_too=self.may_remove))
            self._dropped = _dropped_among(view, {(table, record) for _, table, record in lost})
            for id, table, record in lost:
                if (table, record) not in self._dropped:
                    self.records[id].add((table, record))
        self._by_job: dict[int, list[OldPage]] = defaultdict(list)
        self._unreached: dict[Key, list[Published]] = defaultdict(list)
        self._old_pages: dict[bytes, OldPage] = {}
        self._found: set[Record] = set()
        self._edited: set[bytes] = set()  # extractions that an edit changed, and need no tracing
        self._was_edited = cache(self._has_other_rules)
        self._trace(ends)

    def old_pages(self, visit: Visit) -> list[OldPage]:
        """Return what a visit's page said when it was published, and what it redirected to."""
        found = [old for old in self._by_job.get(visit.job.id, ()) if old.is_reached]
        for old_page in found:
            if old_page.published.verdict == "redirect":
                found += [child for child, _ in old_page.children if child not in found]
        return found

    def losing_pages(self, visit: Visit) -> list[OldPage]:
        """Return the old pages at or below a visit that lose a record."""
        roots = self._by_job.get(visit.job.id, ())
        return list({old: None for root in roots for old in root.with_descendants()})

    def own_losing_pages(self, visit: Visit) -> list[OldPage]:
        """Return the losing pages that this visit was the first to lead to.

        A menu is on every page, and only the first of them answers for its links.
        """
        return [old for old in self.losing_pages(visit) if old.owner.job.id == visit.job.id]

    def owners(self) -> list[Visit]:
        """Return the visits at the roots of the graph."""
        return [old_pages[0].owner for old_pages in self._by_job.values() if old_pages]

    def lost_items(self, old: OldPage) -> dict[Item, Link | None]:
        """Return the items that an old page listed and that are lost, each with its link if any."""
        view, kind = self._view, old.kind
        if not old.loses and self.may_remove:
            return {}
        table = view.listed_table(kind)
        lost: dict[Item, Link | None] = {
            hash(id): None for name, id in old.records if name == table
        }
        if self.may_remove:
            links = [link for child, link in old.children if link and child.loses]
        else:  # a run of a few pages cannot tell what is out of reach
            links = self._missing_links(old) if self._source.spec.mode == "snapshot" else []
        lost |= {view.item_of(link): link for link in links}
        before = view.items_of(old.published)
        # A joined row's link changes with its values, and its record with its page.
        listed = set(view.items(old.owner)) if lost and old.is_reached else set()
        return {item: lost[item] for item in before if item in lost and item not in listed}

    def is_edited(self, published: Published) -> bool:
        """Return True if an edit of the source, and not the site, changed what this page gives."""
        if published.id in self._view.in_doubt:  # the edit may be a mend that fell short
            return False
        return self._was_edited(published.run_id, published.page_kind)

    def out_of_reach(self) -> list[bytes]:
        """Return the extractions that have lost records, and whose pages the run has not read."""
        read = {
            id for id, old in self._old_pages.items() if old.is_reached and old.owner.extraction_id
        }
        return [
            id
            for id in self.records
            if self.may_remove and id not in read and id not in self._edited
        ]

    def restore_records_of(self, extraction_id: bytes) -> None:
        """Note that a look has found these records after all. Call `mark_losing_pages` next."""
        self._found |= visits.records_in(self._view.conn, extraction_id)

    def mark_losing_pages(self) -> None:
        """Set `loses` on each old page that has a lost record, or leads to one that has."""
        for records in self.records.values() if self._found else ():
            records -= self._found
        for old in self._old_pages.values():
            old.loses = False
        losing = [old for old in self._old_pages.values() if old.records]
        while losing:
            old = losing.pop()
            old.loses = True
            losing += [parent for parent in old.parents if not parent.loses]

    def removal_evidence(
        self, believed: Mapping[int, RemovalEvidence]
    ) -> dict[Record, RemovalEvidence]:
        """Return why each lost record goes, if no gap keeps it. `believed` is by job id."""
        found = dict.fromkeys(self._dropped if self.may_remove else (), RemovalEvidence.DROPPED)
        for id, records in self.records.items() if self.may_remove else ():
            old = self._old_pages.get(id)
            why = RemovalEvidence.EDITED if id in self._edited else RemovalEvidence.OUT_OF_REACH
            if old:
                gap = self._view.in_doubt.get(id)
                owners = self._view.visits_of_page(gap.page) if gap and believed else []
                ended = (believed.get(visit.job.id) for visit in (old.owner, *owners))
                why = next(filter(None, ended), None) or self._why_removed(old)
            found |= dict.fromkeys(records, why)
        return found

    def _why_removed(self, old_page: OldPage) -> RemovalEvidence:
        if any(self.is_edited(old.published) for old in (old_page, *old_page.parents)):
            return RemovalEvidence.EDITED
        if not old_page.is_reached:
            is_listed = old_page.kind in self._source.list_kinds and old_page.job.meta.turned
            return RemovalEvidence.NOT_ON_PAGE if is_listed else RemovalEvidence.NOT_LINKED
        found = {"gone": RemovalEvidence.PAGE_GONE, "redirected": RemovalEvidence.PAGE_MOVED}
        return found.get(old_page.owner.outcome or "", RemovalEvidence.NOT_ON_PAGE)

    def _has_other_rules(self, run_id: int, kind: str) -> bool:
        source, conn = self._source, self._view.conn
        stored = runs.find(conn, run_id)
        if stored is None or stored.revision == source.revision:
            return False
        then = stored_definition(conn, source.name, stored.revision)
        return then is not None and then.selection(kind) != source.selection(kind)

    def _trace(self, ends: Iterable[Visit]) -> None:
        """Build the graph from the published extractions that the run replaces or drops."""
        view = self._view
        unreached_too = self.may_remove and bool(self.records)
        changed = []
        kinds = list(self._source.extractor_versions)
        superseded = visits.superseded(view.conn, view.run, kinds, unreached_too=unreached_too)
        for published, job_id in superseded:
            leads_on = published.has_links or published.has_paging
            if job_id is None and unreached_too and (leads_on or published.id in self.records):
                self._unreached[published.key].append(published)
            elif job_id and not leads_on and published.rows == 1 and self.is_edited(published):
                self._edited.add(published.id)
            elif job_id and (published.id in self.records or self._needs_tracing(published)):
                changed.append((published, job_id))
        for end in ends if unreached_too else ():
            if (same := view.last_published(end.job)) and same.id == end.extraction_id:
                changed.append((same, end.job.id))
        waiting: deque[OldPage] = deque()
        for published, job_id in sorted(changed, key=lambda pair: pair[1]):
            visit = view.visit_by_id(job_id)
            published = published._replace(page_kind=visit.job.page_kind)
            waiting.append(self._add_old_page(published, visit.job, visit, is_reached=True))
            self._by_job[job_id].append(waiting[-1])
        self._follow_old_links(waiting)
        self._attach_pages_in_doubt()
        self.mark_losing_pages()

    def _needs_tracing(self, published: Published) -> bool:
        kind = published.page_kind
        is_listing = kind in self._source.list_kinds or self._view.listed_table(kind)
        return bool(is_listing or (self.records and published.has_links))

    def _add_old_page(
        self, published: Published, job: Job, owner: Visit, *, is_reached: bool
    ) -> OldPage:
        old = OldPage(published, job, owner, is_reached, self.records.get(published.id, set()))
        self._old_pages[published.id] = old
        return old

    def _follow_old_links(self, waiting: deque[OldPage]) -> None:
        """Add the unreached pages that the waiting ones led to, breadth first."""
        while waiting and self._unreached:
            old = waiting.popleft()
            for link, new in self._old_targets(old):
                for published in self._unreached.get(visits.key_of(new), ()):
                    if (child := self._old_pages.get(published.id)) is None:
                        child = self._add_below(old, published, new)
                        waiting.append(child)
                    old.children.append((child, link))
                    child.parents.append(old)

    def _add_below(self, parent: OldPage, published: Published, job: NewJob) -> OldPage:
        """Add an old page that has no job, unless it is a listing's with other variables."""
        view, is_listing = self._view, job.context and job.page_kind in self._source.list_kinds
        for visit in view.visits_of_page(job.page) if is_listing else ():
            if visit.job.page_kind == job.page_kind and not view.last_published(visit.job):
                old = self._add_old_page(
                    published, job.as_job(visit.job.id), visit, is_reached=True
                )
                self._by_job[visit.job.id].append(old)
                return old
        return self._add_old_page(
            published, job.as_job(parent.owner.job.id), parent.owner, is_reached=False
        )

    def _old_targets(self, old: OldPage) -> Iterator[tuple[Link | None, NewJob]]:
        """Yield the jobs that an old page led to, each with its link unless it was by paging."""
        planner, job, published = self._view.planner, old.job, old.published
        leads_on = published.has_links or published.has_paging
        if not leads_on or old.kind not in self._source.extractor_versions:
            return
        reading = self._view.reading(published.id)
        job = paging.without_history(job)
        is_redirect = reading.verdict == "redirect"
        onward = planner.redirect(job, reading) if is_redirect else planner.next_page(job, reading)
        found: list[tuple[Link | None, object]] = [(None, onward)]
        if not is_redirect:
            found += [(link, planner.target_of(job, link)) for link in self._missing_links(old)]
        yield from ((link, new) for link, new in found if isinstance(new, NewJob))

    def _missing_links(self, old: OldPage) -> list[Link]:
        """Return the links that an old page had, and that its visit no longer has."""
        view, id = self._view, old.owner.extraction_id
        links = view.reading(old.published.id).links if old.published.has_links else ()
        # With other variables, the same link leads to another job.
        is_same = old.is_reached and old.job.context_id == old.owner.job.context_id
        kept = set(view.reading(id).links) if links and is_same and id else set()
        return [link for link in links if link not in kept]

    def _attach_pages_in_doubt(self) -> None:
        """Put each page that a gap kept last time below that gap, even if nothing led to it."""
        view = self._view
        for published in chain.from_iterable(self._unreached.values()):
            gap = self._view.in_doubt.get(published.id)
            if gap and published.id not in self._old_pages:
                for owner in view.visits_of_page(gap.page)[:1]:
                    # It may be that very page, as it was read with other variables.
                    is_own = (published.page, published.page_kind) == visits.key_of(owner.job)[:2]
                    is_own &= owner.job.page_kind in self._source.list_kinds
                    orphan = self._add_old_page(published, owner.job, owner, is_reached=is_own)
                    self._by_job[owner.job.id].append(orphan)
