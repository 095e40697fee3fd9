"""The jobs that a page led to before it was fetched again, and no longer does."""

from collections.abc import Iterator

from thresher.model.context import Context
from thresher.model.job import Job, NewJob
from thresher.publish.coverage.numbering import has_page_number
from thresher.publish.coverage.survey import Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit


def outdated_jobs(survey: Survey, visit: Visit) -> Iterator[Job]:
    """A join, whose half row is old, and a later page that is now past the list's end."""
    job, id = visit.job, visit.extraction_id
    may_lead = survey.is_listing(visit) or survey.has_joins(job.page_kind)
    if not (job.meta.again and id and may_lead) or visit.gap or visit.verdict == "redirect":
        return
    targets = (survey.planner.target_of(job, link) for link in survey.reading(id).links)
    linked = {visits.key_of(one) for one in targets if isinstance(one, NewJob)}
    for child in visits.children(survey.conn, survey.run.id, job):
        is_join = Context.decode(child.job.context).join
        if visits.key_of(child.job) not in linked and (is_join or _is_past_the_end(survey, child)):
            yield child.job


def _is_past_the_end(survey: Survey, page: Visit) -> bool:
    was_linked = not (page.job.meta.turned or page.job.meta.recalled)
    is_later = survey.is_listing(page) and has_page_number(page.url)
    return was_linked and is_later and not survey.items(page)
