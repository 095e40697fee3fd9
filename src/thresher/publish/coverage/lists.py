"""Group a run's pages into paged lists, by `paginate` or by each page's link to the next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, pairwise

from thresher.crawl import paging
from thresher.model.extraction import Reading
from thresher.model.job import Job, NewJob, Skip
from thresher.publish.coverage import page_numbers
from thresher.publish.coverage.list_order import ListOrder, count_distinct
from thresher.publish.coverage.run_view import NO_ITEMS, Item, RunView, is_in_doubt, is_own_target
from thresher.source.discovery import Paginate
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit


@dataclass(eq=False)
class PagedList:
    """The pages of one list, in order."""

    pages: list[Visit]  # with any that showed the end
    rules: Paginate | None = None
    is_numbered: bool = False  # its URLs say that it is one list, as `rules` would

    @property
    def first(self) -> Visit:
        """The page that begins the list, and on which the list's gaps are reported."""
        return self.pages[0]

    @property
    def is_declared(self) -> bool:
        """True if `paginate`, or page numbers in the URLs, say that the pages are one list."""
        return bool(self.rules) or self.is_numbered

    @property
    def is_counted(self) -> bool:
        """True if the pages are asked for by number or offset."""
        return self.rules.counts if self.rules else self.is_numbered

    @property
    def is_in_sequence(self) -> bool:
        """True if rows flow from page to page, as they do not between categories 1, 2 and 3."""
        return self.is_declared or is_chained(self.pages)

    @property
    def has_cursors(self) -> bool:
        """True if each page names the next."""
        return self.rules is not None and not self.rules.counts

    @property
    def is_broken(self) -> bool:
        """True if a page is unread or in doubt, so that the list cannot be counted."""
        return any(is_in_doubt(page) or not page.outcome for page in self.pages)


class Lists:
    """All the paged lists of a run. A page that a browser scrolls is a list by itself."""

    def __init__(self, view: RunView) -> None:
        self._view = view
        self._ended: set[bytes] = set()
        source = view.source
        kinds = source.spec.pages if source.tables else {}
        paginated = [name for name, kind in kinds.items() if kind.paginate]
        linked = [
            name
            for name, kind in kinds.items()
            if (kind.follow or kind.parser) and not kind.paginate
            if name in source.list_kinds or view.listed_table(name)
        ]
        self.all = [*self._paginated_lists(paginated), *self._linked_lists(linked)]
        listed = {page.job.id for paged in self.all for page in paged.pages}
        scrolled = [name for name in kinds if view.is_scrolled(name)]
        alone = view.visits_of_kinds(scrolled)
        self.all += [
            PagedList([visit])
            for visit in alone
            if visit.job.id not in listed and not visit.job.meta.via
        ]
        self._places: dict[int, tuple[PagedList, int]] = {}
        for paged in self.all:
            for at, page in enumerate(paged.pages):
                final = view.final(page)
                self._places[page.job.id] = paged, at
                if is_own_target(final, page):
                    self._places[final.job.id] = paged, at
        turning = (paged for paged in self.all if any(map(self.items, paged.pages[1:])))
        self.multi_page_kinds = {paged.first.job.page_kind for paged in turning}
        self.has_its_total = cache(self._has_its_total)
        self.published_items = cache(self._published_items)
        self.order = lru_cache(maxsize=2)(self._order)

    def list_of(self, visit: Visit) -> PagedList | None:
        """Return the list that a page is in, if any."""
        return self._places[visit.job.id][0] if visit.job.id in self._places else None

    def position(self, visit: Visit) -> int | None:
        """Return a page's index in its list, or None if it is in none."""
        return self._places[visit.job.id][1] if visit.job.id in self._places else None

    def was_page_of(self, paged: PagedList, job: Job) -> bool:
        """Return True if a job that the run did not come to was a page of this list."""
        is_turned = (
            paged.rules is not None and job.meta.turned > 0 and job.depth == paged.first.job.depth
        )
        return is_turned or page_numbers.is_a_later_page(job.request.url, paged.first.url)

    def is_a_view_of_another(self, paged: PagedList) -> bool:
        """Return True if the list is another one sorted otherwise, and that one was read whole."""
        own = self.items_by_page(paged.pages)
        for other in self.all:
            if other is paged or other.is_broken:
                continue
            if page_numbers.is_a_later_page(paged.first.url, other.first.url):
                items = set(chain.from_iterable(self.items_by_page(other.pages)))
                if len(items) >= sum(map(len, own)) and items.issuperset(chain(*own)):
                    return True
        return False

    def are_two_orders(self, first: Visit, second: Visit) -> bool:
        """Return True if the lists of these two pages have the same items in another order."""
        lists = filter(None, map(self.list_of, (first, second)))
        read = [[item for page in paged.pages for item in self.items(page)] for paged in lists]
        return len(read) == 2 and read[0] != read[1] and sorted(read[0]) == sorted(read[1])

    def total(self, paged: PagedList, first: Visit) -> int | None:
        """Return the total that a reading's first page states, if that is the list's start."""
        page_info, job = self._view.final(first).paging, first.job
        is_whole = paged.rules and not job.meta.turned and paging.is_first(job.request, paged.rules)
        return page_info.total if page_info and is_whole else None

    def _has_its_total(self, paged: PagedList) -> bool:
        total = self.total(paged, paged.first)
        return total is not None and count_distinct(self.items_by_page(paged.pages)) >= total

    def next_job(self, job: Job, reading: Reading) -> NewJob | None:
        """Return the job for the page after this one, by its paging or else by its links."""
        planner = self._view.planner
        found = planner.next_page(job, reading) or self._next_by_url(job, reading)[0]
        return found if isinstance(found, NewJob) else None

    def page_after(self, job: Job, extraction_id: bytes | None) -> bytes | None:
        """Return the id of the page that an extraction names as its next."""
        new = self.next_job(job, self._view.reading(extraction_id)) if extraction_id else None
        return new.page if new else None

    def _order(self, paged: PagedList) -> ListOrder:
        return ListOrder(self.items_by_page(paged.pages))

    def items_by_page(self, pages: Iterable[Visit]) -> list[Sequence[Item]]:
        """Return the items of each of these pages."""
        return [self.items(page) for page in pages]

    def items(self, page: Visit) -> Sequence[Item]:
        """Return a page's items. One past the end has none, though it may repeat another page."""
        final = self._view.final(page)
        is_repeat = final.paging and paging.is_repeat(page.job.meta, final.paging)
        return NO_ITEMS if is_repeat or page.job.page in self._ended else self._view.items(page)

    def _published_items(self, paged: PagedList) -> list[Sequence[Item]]:
        """Return what each page listed before this run, and before any doubt that still lasts."""
        before = (self._view.first_published(page.job) for page in paged.pages)
        return [self._view.items_of(published) for published in before if published]

    def treat_as_past_end(self, page: Visit) -> None:
        """Stop counting the items of a page that is believed only to repeat another."""
        self._ended.add(page.job.page)
        self.order.cache_clear()

    def walk(self, first: Visit, rules: Paginate) -> list[Visit]:
        """Return the pages from `first` on, as its paging led through them. It may be a look."""
        pages, seen = [first], {first.job.id}
        while True:
            found = (self._view.visit_of(job) for job in self._candidates(pages, rules))
            following = next((visit for visit in found if visit and visit.job.id not in seen), None)
            if following is None:
                return pages
            pages.append(following)
            seen.add(following.job.id)

    def next_by_paging(self, page: Visit) -> NewJob | Skip | None:
        """Return the job that `paginate` gives after a page, or why that job is skipped."""
        final = self._view.final(page)
        readings = self._readings_with_links(final)
        found = (self._view.planner.next_page(final.job, reading) for reading in readings)
        return next(filter(None, found), None)

    def _candidates(self, pages: list[Visit], rules: Paginate) -> Iterator[NewJob]:
        """Yield the jobs that may have followed these pages, those of probes first."""
        page, planner = pages[-1], self._view.planner
        request, look = page.job.request, page.job.meta.look
        is_probed = len(pages) == 1 and rules.step == 1
        skipped = paging.possibly_skipped(request, 1, rules) if is_probed else None
        following = self.next_by_paging(page)
        for other in (skipped, None if following else paging.next_numbered(request, rules)):
            if other:
                job = planner.page_of_list(page.job, other)
                yield planner.look_at(job, look, page.job) if look else job
        if isinstance(following, NewJob):
            yield following

    def _readings_with_links(
        self, visit: Visit, loaded: Reading | None = None
    ) -> Iterator[Reading]:
        """Yield what the page says now and, if it is in doubt, what it said before."""
        view = self._view
        if visit.extraction_id and not view.is_unread(visit):
            yield loaded or view.reading(visit.extraction_id)
        if visit.gap and (old := view.first_published(visit.job)):
            yield view.reading(old.id)

    def _paginated_lists(self, kinds: list[str]) -> Iterator[PagedList]:
        view, taken = self._view, set[int]()
        for visit in list(view.visits_of_kinds(kinds)):
            rules = view.paging_rules(visit.job.page_kind)
            if rules and visit.job.id not in taken and not visit.job.meta.via:
                pages = self.walk(visit, rules)
                taken.update(page.job.id for page in pages)
                yield PagedList(self._without_a_dead_end(pages), rules)

    def _linked_lists(self, kinds: list[str]) -> Iterator[PagedList]:
        """Yield the lists whose pages link each to the next, with no `paginate`."""
        view = self._view
        after, numbered = self._next_pages(kinds)
        later, taken = set(after.values()), set[int]()
        for first in sorted(after.keys() - later):
            ids = [first]
            while (id := after.get(ids[-1], 0)) and id not in taken:
                ids.append(id)
                taken.add(id)
            pages = self._without_false_starts([*map(view.visit_by_id, ids)])
            pages = self._without_a_dead_end(pages)
            is_numbered = first in numbered
            first_path, last_path = (page.url.partition("?")[0] for page in (pages[0], pages[-1]))
            is_known = self.items(pages[-1]) or view.last_published(pages[-1].job)
            if not (is_numbered or pages[2:] or first_path == last_path or is_known):
                continue  # nothing shows that its one link is to a second page
            if view.final(pages[-1]).job.id in ids[:-1]:  # its last link leads back
                self._ended.add(pages[-1].job.page)
            if pages[1:]:
                yield PagedList(pages, None, is_numbered)

    def _next_pages(self, kinds: list[str]) -> tuple[dict[int, int], set[int]]:
        """Map each job to that of its next page. Also return those where a number showed it."""
        view = self._view
        after: dict[int, int] = {}
        numbered: set[int] = set()
        children: dict[tuple[int | None, str], int | None] = {}  # the only one, if it is
        kind_of: dict[int, str] = {}
        for visit, reading in visits.with_readings(view.conn, view.run.id, kinds):
            view.keep_alive()
            job = visit.job
            if not job.meta.via:
                family = (job.parent, job.page_kind)
                children[family] = None if family in children else job.id
                if not page_numbers.has_page_number(visit.url):  # else its next would have one too
                    kind_of[job.id] = job.page_kind
                final = view.final(visit)
                readings = self._readings_with_links(final, reading if final is visit else None)
                found = (self._next_by_url(final.job, each) for each in readings)
                new, is_numbered = next((result for result in found if result[0]), (None, False))
                if following := new and view.visit_of(new):
                    after[job.id] = following.job.id
                    numbered.update([job.id] * is_numbered)
        for id, kind in kind_of.items():
            if id not in after and (child := children.get((id, kind))):
                after[id] = child
        # A page that begins a numbered list of its own follows no category, nor a menu.
        after = {id: to for id, to in after.items() if id in numbered or to not in numbered}
        return after, numbered

    def _next_by_url(self, job: Job, reading: Reading) -> tuple[NewJob | None, bool]:
        """Return the link that looks like the next page, and whether a page number showed that."""
        links = {
            link.target: link
            for link in reading.links
            if not link.context and isinstance(link.target, str)
        }
        for find in (page_numbers.next_by_page_number, page_numbers.next_by_any_number):
            if url := find(job.request.url, links):
                new = self._view.planner.target_of(job, links[url])
                if isinstance(new, NewJob) and new.page_kind == job.page_kind:
                    return new, find is page_numbers.next_by_page_number
        return None, False

    def _without_a_dead_end(self, pages: list[Visit]) -> list[Visit]:
        """Drop a last page that has never been read, once a person has dismissed its failure."""
        letter = self._view.letters.failure_of(pages[-1]) if pages[1:] and pages[-1].gap else None
        if letter and letter.state == "dismissed" and not self._view.last_published(pages[-1].job):
            return pages[:-1]
        return pages

    def _without_false_starts(self, pages: list[Visit]) -> list[Visit]:
        """Drop a menu that led to the list, and its first page under another URL."""
        while len(pages) > 1 and not self._view.is_unread(pages[0]):
            first, second = (set(self.items(page)) for page in pages[:2])
            if not first:
                del pages[0]
            elif 2 * len(first & second) > len(first) and page_numbers.may_be_first(pages[1].url):
                del pages[1]
            else:
                break
        return pages


def is_chained(pages: list[Visit]) -> bool:
    """Return True if each page was found through the one before it, and so was read after it."""
    return all(later.job.parent == page.job.id for page, later in pairwise(pages))
