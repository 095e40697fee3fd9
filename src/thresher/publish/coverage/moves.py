"""Records that left one listing, and may have moved to another that says nothing.

A listing may be renamed, and entries shift between sitemaps as rows do between pages.
"""

from collections.abc import Iterator
from typing import NamedTuple

from thresher.model.context import SITEMAP
from thresher.model.coverage import Cause, Gap
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.numbering import has_page_number
from thresher.publish.coverage.survey import Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit


class Move(NamedTuple):
    to: Visit
    gap: Gap  # for that page, if it has none yet
    vanished: list[Former]  # listings of its kind
    slipped: list[Former]  # pages from the edge of another sitemap

    @property
    def formers(self) -> list[Former]:
        return [one for root in self.vanished + self.slipped for one in root.with_descendants()]


def possible_moves(survey: Survey, losses: Losses) -> Iterator[Move]:
    lost = {one: None for owner in losses.owners() for one in losses.behind(owner)}
    kinds = {kind for one in lost for kind in (one.was.page_kind, one.owner.job.page_kind)}
    for kind in sorted(kinds & survey.source.list_kinds):
        own = [one for one in lost if one.was.page_kind == kind and not one.owner.gap]
        vanished = [one for one in own if one.was.verdict == "ok" and _has_vanished(one)]
        slipped = [edge for one in own for edge in _at_an_edge(survey, one)]
        for visit in visits.of_kinds(survey.conn, survey.run.id, [kind]):
            # What is behind a new page is what it has kept since an earlier run.
            may_matter = vanished or slipped or losses.behind(visit)
            if may_matter and (_is_new_and_blank(survey, visit) or _is_unread_map(survey, visit)):
                cause = Cause.GONE if survey.final(visit).verdict == "gone" else Cause.NOTHING
                yield Move(visit, visit.as_gap(cause), vanished, slipped)


def _has_vanished(former: Former) -> bool:
    """Whether it is no longer linked, and was not merely a later page of a list."""
    is_later = former.job.meta.turned or has_page_number(former.was.url)
    return not former.is_reached and (former.was.page_kind == SITEMAP or not is_later)


def _at_an_edge(survey: Survey, former: Former) -> list[Former]:
    """The pages that a sitemap lost from before the first, or after the last, that it has."""
    if not (former.is_reached and former.was.page_kind == SITEMAP):
        return []
    before, now = survey.items_in(former.was.id, SITEMAP), set(survey.items(former.owner))
    stayed = [at for at, item in enumerate(before) if item in now]
    within = set(before[stayed[0] : stayed[-1]]) if stayed else set()
    pages = (one for one in former.children if one[0].loses and one[0].was.page_kind != SITEMAP)
    return [page for page, link in pages if link and survey.item_of(link) not in within]


def _is_new_and_blank(survey: Survey, visit: Visit) -> bool:
    """A page that paging asks for may be past the end, but one that is linked should have rows."""
    final, job = survey.final(visit), visit.job
    if job.meta.turned or job.meta.via or job.meta.recalled or not job.parent:
        return False
    if final.verdict not in ("ok", "gone") or not (
        final.extraction_id and survey.is_listing(final)
    ):
        return False
    return not (survey.items_in(final.extraction_id, final.job.page_kind) or survey.published(job))


def _is_unread_map(survey: Survey, visit: Visit) -> bool:
    """One that has always failed is no place for an entry to have gone."""
    if visit.job.page_kind != SITEMAP or visit.gap in (None, Cause.IN_PART):
        return False
    letter = survey.beliefs.failure_of(visit)
    is_a_new_failure = letter and letter.first_at >= survey.run.started_at
    return bool(is_a_new_failure or survey.published(visit.job))
