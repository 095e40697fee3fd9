"""Whether a page is whole that has no proper end, and came with nothing to say how long it is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from thresher.model.coverage import Cause, Gap
from thresher.model.extraction import Flaw
from thresher.model.job import CHECK
from thresher.publish.coverage.requests import Requests
from thresher.publish.coverage.survey import Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit


def gaps(survey: Survey, requests: Requests) -> Iterator[tuple[Visit, Gap]]:
    """Some sites end every page so. One page that ends the same twice speaks for those like it."""
    alike: defaultdict[tuple[str, Flaw], list[Visit]] = defaultdict(list)
    cut = []
    for visit in visits.open_ended(survey.conn, survey.run.id):
        assert visit.flaw
        was = None if visit.flaw.is_sure else survey.first_published(visit.job)
        if visit.flaw.is_sure:
            cut.append(visit)
        elif was is None or survey.reading(was.id).flaw != visit.flaw:
            alike[visit.job.page_kind, visit.flaw].append(visit)
        elif visit.rows < was.rows and _is_cut(survey, requests, visit):
            cut.append(visit)
    for first, *others in alike.values():
        is_cut = _is_cut(survey, requests, first)
        cut += [first] * is_cut
        for visit in others:
            is_in_question = is_cut or requests.taken(visit.job, CHECK, visit)
            if is_in_question and _is_cut(survey, requests, visit):
                cut.append(visit)
    return ((one, one.as_gap(Cause.CUT)) for one in cut if one.gap in (None, Cause.IN_PART))


def _is_cut(survey: Survey, requests: Requests, visit: Visit) -> bool:
    """Whether a second look at it ends elsewhere, and says something else."""
    look = requests.look(visit.job, CHECK, visit)
    if look is None or look.verdict != "ok" or look.fingerprint == visit.fingerprint:
        return False
    if look.flaw != visit.flaw or _is_the_start(survey.items(visit), survey.items(look)):
        return True
    first, second = (survey.document(one.extraction_id) for one in (visit, look))
    return bool(first and second and _is_the_start(first.response.body, second.response.body))


def _is_the_start(part: Sequence[int], whole: Sequence[int]) -> bool:
    return len(part) < len(whole) and whole[: len(part)] == part
