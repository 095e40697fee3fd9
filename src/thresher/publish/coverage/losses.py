"""The records that a run would remove, traced back to the pages of the run that led to them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from thresher.crawl import paging
from thresher.model.coverage import RemovalEvidence
from thresher.model.extraction import Link
from thresher.model.job import Job, NewJob
from thresher.publish.changes import stored_definition
from thresher.publish.coverage.run_view import Item, Survey
from thresher.publish.merge import may_remove
from thresher.store import runs
from thresher.store.pages import visits
from thresher.store.pages.visits import Key, Published, Visit

Record = tuple[str, bytes]  # a table, and an id in it


@dataclass(eq=False)
class Former:
    """What a page said in the last publication, which this run would replace or drop."""

    was: Published
    job: Job  # the run's own, or the one that it would have had
    owner: Visit  # the run's page, or the nearest that led here
    is_reached: bool
    records: set[Record]  # those of its own that no page of the run has
    # The pages out of reach that it led to, each with its link. Paging has none.
    children: list[tuple["Former", Link | None]] = field(default_factory=list)
    parents: list["Former"] = field(default_factory=list)
    loses: bool = False  # a record, by itself or through its children

    def with_descendants(self) -> list["Former"]:
        """Those that lose something."""
        found, waiting = {self: None} if self.loses else {}, [self]
        while waiting:
            new = [one for one, _ in waiting.pop().children if one.loses and one not in found]
            found |= dict.fromkeys(new)
            waiting += new
        return list(found)


class Losses:
    def __init__(self, survey: Survey, ends: Iterable[Visit]) -> None:
        """`ends` are the pages at which paging stopped, as it may at one that has not changed."""
        self._survey, conn, run = survey, survey.conn, survey.run
        self._source = source = survey.source
        self.may_remove = may_remove(source, run.options)
        self.in_doubt = survey.in_doubt
        self.records: dict[bytes, set[Record]] = defaultdict(set)  # by extraction
        if source.spec.mode == "snapshot":
            for id, table, record in visits.lost_records(conn, run, unreached_too=self.may_remove):
                self.records[id].add((table, record))
        self._by_job: dict[int, list[Former]] = defaultdict(list)
        self._unreached: dict[Key, list[Published]] = defaultdict(list)
        self._placed: dict[bytes, Former] = {}
        self._found: set[Record] = set()
        self._edited: set[bytes] = set()  # they need no tracing
        self._was_edited = cache(self._has_other_rules)
        self._trace(ends)

    def of(self, visit: Visit) -> list[Former]:
        """What its own page said, or the one that it redirected to."""
        found = [one for one in self._by_job.get(visit.job.id, ()) if one.is_reached]
        for former in found:
            if former.was.verdict == "redirect":
                found += [child for child, _ in former.children if child not in found]
        return found

    def behind(self, visit: Visit) -> list[Former]:
        """All that loses something, of what its page said and led to."""
        roots = self._by_job.get(visit.job.id, ())
        return list({one: None for root in roots for one in root.with_descendants()})

    def first_behind(self, visit: Visit) -> list[Former]:
        """The same, but a menu is on every page, and only the first of them answers for it."""
        return [one for one in self.behind(visit) if one.owner.job.id == visit.job.id]

    def owners(self) -> list[Visit]:
        return [formers[0].owner for formers in self._by_job.values() if formers]

    def lost_items(self, former: Former) -> dict[Item, Link | None]:
        """What it listed that is lost, each with its link unless it is a row."""
        survey, kind = self._survey, former.was.page_kind
        if not former.loses and self.may_remove:
            return {}
        table = survey.listed_table(kind)
        lost: dict[Item, Link | None] = {
            hash(id): None for name, id in former.records if name == table
        }
        if self.may_remove:
            links = [link for child, link in former.children if link and child.loses]
        else:  # a run of a few pages cannot tell what is out of reach
            links = self._missing_links(former) if self._source.spec.mode == "snapshot" else []
        lost |= {survey.item_of(link): link for link in links}
        before = survey.items_in(former.was.id, kind)
        # A joined row's link changes with its values, and its record with its page.
        listed = set(survey.items(former.owner)) if lost and former.is_reached else set()
        return {item: lost[item] for item in before if item in lost and item not in listed}

    def is_edited(self, was: Published) -> bool:
        """Whether it was the source that changed what such a page gives, and not the site."""
        if was.id in self.in_doubt:  # the edit may be a mend that fell short
            return False
        return self._was_edited(was.run_id, was.page_kind)

    def out_of_reach(self) -> list[bytes]:
        """The extractions with lost records whose pages the run has not read."""
        read = {
            id for id, one in self._placed.items() if one.is_reached and one.owner.extraction_id
        }
        return [
            id
            for id in self.records
            if self.may_remove and id not in read and id not in self._edited
        ]

    def found_in(self, extraction_id: bytes) -> None:
        """A look has these records after all."""
        self._found |= visits.records_in(self._survey.conn, extraction_id)

    def settle(self) -> None:
        """Work out which pages lose anything."""
        for records in self.records.values() if self._found else ():
            records -= self._found
        for former in self._placed.values():
            former.loses = False
        losing = [former for former in self._placed.values() if former.records]
        while losing:
            former = losing.pop()
            former.loses = True
            losing += [parent for parent in former.parents if not parent.loses]

    def evidence(self, believed: Mapping[int, RemovalEvidence]) -> dict[Record, RemovalEvidence]:
        """Why each lost record goes, unless a gap keeps it. `believed` is by job."""
        found: dict[Record, RemovalEvidence] = {}
        for id, records in self.records.items() if self.may_remove else ():
            former = self._placed.get(id)
            why = RemovalEvidence.EDITED if id in self._edited else RemovalEvidence.OUT_OF_REACH
            if former:
                gap = self.in_doubt.get(id)
                owners = (
                    visits.of_page(self._survey.conn, self._survey.run.id, gap.page)
                    if gap and believed
                    else []
                )
                ended = (believed.get(one.job.id) for one in (former.owner, *owners))
                why = next(filter(None, ended), None) or self._evidence(former)
            found |= dict.fromkeys(records, why)
        return found

    def _evidence(self, former: Former) -> RemovalEvidence:
        if any(self.is_edited(one.was) for one in (former, *former.parents)):
            return RemovalEvidence.EDITED
        if not former.is_reached:
            is_listed = former.was.page_kind in self._source.list_kinds and former.job.meta.turned
            return RemovalEvidence.NOT_ON_PAGE if is_listed else RemovalEvidence.NOT_LINKED
        found = {"gone": RemovalEvidence.PAGE_GONE, "redirected": RemovalEvidence.PAGE_MOVED}
        return found.get(former.owner.outcome or "", RemovalEvidence.NOT_ON_PAGE)

    def _has_other_rules(self, run_id: int, kind: str) -> bool:
        source, conn = self._source, self._survey.conn
        stored = runs.find(conn, run_id)
        if stored is None or stored.revision == source.revision:
            return False
        then = stored_definition(conn, source.name, stored.revision)
        return then is not None and then.selection(kind) != source.selection(kind)

    def _trace(self, ends: Iterable[Visit]) -> None:
        survey = self._survey
        unreached_too = self.may_remove and bool(self.records)
        changed = []
        for was, job_id in visits.superseded(
            survey.conn,
            survey.run,
            list(self._source.extractor_versions),
            unreached_too=unreached_too,
        ):
            leads_on = was.has_links or was.has_paging
            if job_id is None and unreached_too and (leads_on or was.id in self.records):
                self._unreached[was.key].append(was)
            elif job_id and not leads_on and was.rows == 1 and self.is_edited(was):
                self._edited.add(was.id)
            elif job_id and (was.id in self.records or self._is_of_interest(was)):
                changed.append((was, job_id))
        for end in ends if unreached_too else ():
            if (same := survey.published(end.job)) and same.id == end.extraction_id:
                changed.append((same, end.job.id))
        waiting: deque[Former] = deque()
        for was, job_id in sorted(changed, key=lambda one: one[1]):
            visit = survey.by_id(job_id)
            was = was._replace(page_kind=visit.job.page_kind)
            waiting.append(self._place(was, visit.job, visit, is_reached=True))
            self._by_job[job_id].append(waiting[-1])
        self._descend(waiting)
        self._adopt_orphans()
        self.settle()

    def _is_of_interest(self, was: Published) -> bool:
        is_listing = was.page_kind in self._source.list_kinds or self._survey.listed_table(
            was.page_kind
        )
        return bool(is_listing or (self.records and was.has_links))

    def _place(self, was: Published, job: Job, owner: Visit, *, is_reached: bool) -> Former:
        former = Former(was, job, owner, is_reached, self.records.get(was.id, set()))
        self._placed[was.id] = former
        return former

    def _descend(self, waiting: deque[Former]) -> None:
        while waiting and self._unreached:
            former = waiting.popleft()
            for link, new in self._led_to(former):
                for was in self._unreached.get(visits.key_of(new), ()):
                    if (child := self._placed.get(was.id)) is None:
                        job = new.as_job(former.owner.job.id)
                        waiting.append(
                            child := self._place(was, job, former.owner, is_reached=False)
                        )
                    former.children.append((child, link))
                    child.parents.append(former)

    def _led_to(self, former: Former) -> Iterator[tuple[Link | None, NewJob]]:
        planner, job, was = self._survey.planner, former.job, former.was
        if (
            not (was.has_links or was.has_paging)
            or was.page_kind not in self._source.extractor_versions
        ):
            return
        reading = self._survey.reading(was.id)
        job = paging.without_history(job)
        is_redirect = reading.verdict == "redirect"
        onward = planner.redirect(job, reading) if is_redirect else planner.next_page(job, reading)
        found: list[tuple[Link | None, object]] = [(None, onward)]
        if not is_redirect:
            found += [(link, planner.target_of(job, link)) for link in self._missing_links(former)]
        yield from ((link, new) for link, new in found if isinstance(new, NewJob))

    def _missing_links(self, former: Former) -> list[Link]:
        survey, id = self._survey, former.owner.extraction_id
        links = survey.reading(former.was.id).links if former.was.has_links else ()
        kept = set(survey.reading(id).links) if links and former.is_reached and id else set()
        return [link for link in links if link not in kept]

    def _adopt_orphans(self) -> None:
        """A page that a gap kept last time is that gap's still, though nothing led to it."""
        survey = self._survey
        for was in [one for some in self._unreached.values() for one in some]:
            gap = self.in_doubt.get(was.id)
            if gap and was.id not in self._placed:
                for owner in visits.of_page(survey.conn, survey.run.id, gap.page)[:1]:
                    orphan = self._place(was, owner.job, owner, is_reached=False)
                    self._by_job[owner.job.id].append(orphan)
