"""Pages before a list's last with far fewer rows than the others, or without their end."""

from collections.abc import Iterator

from thresher.model.coverage import Cause, Gap
from thresher.publish.coverage import order
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses
from thresher.publish.coverage.survey import Survey
from thresher.store.pages.visits import Visit


class ShortPages:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses) -> None:
        self._survey, self._lists, self._losses = survey, lists, losses

    def gaps(self, paged: PagedList) -> Iterator[tuple[Visit, Gap]]:
        lists, rules = self._lists, paged.rules
        if len(paged.pages) < 2 or (rules and rules.step == "rows"):
            return
        pages = [lists.items(page) for page in paged.pages]
        total = lists.total(paged, paged.first)
        if total is not None and order.count_distinct(pages) >= total:
            return
        last = max((at for at, page in enumerate(pages) if page), default=0)
        sizes = {at: len(pages[at]) for at in range(last) if self._is_sound(paged.pages[at])}
        usual = max(sizes.values(), default=0)
        if self._lacks_only_promoted_links(paged, pages[:last]):
            sizes = dict.fromkeys(sizes, usual)
        is_even = 2 * sum(size < usual for size in sizes.values()) <= len(sizes)
        # A list that is cut into smaller pages has more of them.
        may_all_be_short = paged.is_numbered and self._survey.published(paged.pages[last].job)
        for at, size in sizes.items() if is_even else ():
            page = paged.pages[at]
            # Pages that cursors, or links with no number, lead to may well differ in size.
            is_far_short = paged.is_counted and 2 * size <= usual and (len(sizes) > 2 or not size)
            is_short = size < usual or len(sizes) == 1 or may_all_be_short
            has_a_hole = size < usual and self._lost_after(paged, at) >= max(2, (usual - size) // 2)
            if is_far_short or has_a_hole or (is_short and self._has_lost_much(page, size)):
                yield page, page.as_gap(Cause.SHORT_PAGE, f"it has {size:,} rows")

    def _lacks_only_promoted_links(self, paged: PagedList, pages: order.Pages) -> bool:
        """A link that is on every page counts once on its own, which changes as the list moves."""
        survey, kind = self._survey, paged.first.job.page_kind
        lists_rows = survey.listed_table(kind) and not survey.has_joins(kind)  # a join is a link
        if lists_rows or not (lacking := _lacking(pages)):
            return False
        before = [page for page in self._lists.as_published(paged) if page][:-1]
        return lacking <= min(_lacking(before), len(order.on_every(pages)))

    def _lost_after(self, paged: PagedList, at: int) -> int:
        """How many lost rows would now end that page, whichever page they were on before."""
        survey, losses, reading = self._survey, self._losses, self._lists.order(paged)
        kind, edges = paged.first.job.page_kind, {at} if reading.pages[at] else {at - 1, at}
        behind = {one for page in paged.pages for one in losses.behind(page)}
        own = (one for one in behind if one.was.page_kind == kind and not losses.is_edited(one.was))
        return sum(
            bool(place.edges & edges or not (place.pages or reading.pages[at]))
            for one in own
            for _, place in reading.places(
                survey.items_in(one.was.id, kind), losses.lost_items(one)
            )
        )

    def _is_sound(self, page: Visit) -> bool:
        return not (page.gap or self._survey.final(page).gap)

    def _has_lost_much(self, page: Visit, size: int) -> bool:
        """A third of its rows, or its last, with nothing in their place."""
        for former in self._losses.of(page):
            before = self._survey.items_in(former.was.id, former.was.page_kind)
            lost, fewer = self._losses.lost_items(former), len(before) - size
            tail = set(before[size:]) if len(before) > 2 else set()
            is_the_end = tail.isdisjoint(self._lists.items(page)) and not tail.isdisjoint(lost)
            if is_the_end or (min(fewer, len(lost)) > 1 and 3 * fewer >= len(before)):
                return not self._losses.is_edited(former.was)
        return False


def _lacking(pages: order.Pages) -> int:
    """How many more items they would have, were each as long as the longest."""
    return max(map(len, pages), default=0) * len(pages) - sum(map(len, pages))
