"""Fetch a few of the pages that validators or `lastmod` spared, to see if those were true."""

from thresher.model.extraction import RULES_BYTES
from thresher.model.ids import digest
from thresher.model.job import CHECK, Outcome
from thresher.publish.coverage.follow_ups import Requests
from thresher.publish.coverage.run_view import Survey
from thresher.source.levels import FREE
from thresher.store.database import now
from thresher.store.pages import run_counts, visits
from thresher.store.pages.visits import Visit
from thresher.store.queue import trust

_SAMPLE = 3  # for each host
_SMALL_SOURCE = 100  # pages
_SHARE_OF_REQUESTS = 0.04  # of a larger one. The hosts that were sampled longest ago go first
_EVERY_SECONDS = 20 * 3600  # so that a daily run that starts early samples too
_OUTCOMES: dict[str, Outcome] = {trust.VALIDATORS: "not_modified", trust.LASTMOD: "not_due"}
_SAID = {trust.VALIDATORS: "its validators", trust.LASTMOD: "the `lastmod` in its sitemap"}


class Sampling:
    def __init__(self, survey: Survey, requests: Requests) -> None:
        self._survey, self._requests = survey, requests
        self.lying: dict[tuple[str, str], bool] = {}  # by host and basis, what this review learnt

    def check(self) -> None:
        survey, conn, run = self._survey, self._survey.conn, self._survey.run
        options = run.options
        if options.kind != "full" or options.dry_run or not self._requests.may_fetch:
            return
        if visits.first_pending(conn, run.id):  # it has met a limit
            return
        sampled = trust.sampled_at(conn, run.source_id, survey.source.spec.version)
        if any(at >= run.started_at for at in sampled.values()):
            return  # in an earlier round
        last = {
            (host, basis): sampled.get((host, basis), 0)
            for basis, outcome in _OUTCOMES.items()
            for host in visits.spared_hosts(conn, run.id, outcome)
        }
        since = now(conn) - _EVERY_SECONDS
        due = sorted((at, *which) for which, at in last.items() if at < since)
        if not due:
            return
        pages = run_counts.pages(conn, run.id)
        asked, is_small = pages.done - pages.not_due, pages.done < _SMALL_SOURCE
        room = _SAMPLE if is_small else max(1, int(_SHARE_OF_REQUESTS * asked))
        hosts = set()
        for _, host, basis in due:
            if room > 0 or (is_small and host in hosts):
                hosts.add(host)
                room -= self._sample(host, basis, _SAMPLE if is_small else min(room, _SAMPLE))

    def _sample(self, host: str, basis: str, most: int) -> int:
        """Returns how many pages that takes."""
        survey, outcome = self._survey, _OUTCOMES[basis]
        where = (survey.conn, survey.run.id, outcome, host)
        sample = visits.sample_of_spared(*where, digest(str(survey.run.id)), most)
        sample = [one for one in sample if not self._was_paid_for(one)]
        looks = [self._requests.look(one.job, CHECK, one) for one in sample]
        if sample and all(looks):
            lies = any(
                look and self._differ(one, look) for one, look in zip(sample, looks, strict=True)
            )
            self.lying[host, basis] = lies
            for visit in list(visits.spared(*where)) if lies else ():
                self._requests.again(visit)
        return len(sample)

    def _was_paid_for(self, visit: Visit) -> bool:
        capture = visit.extraction_id and visits.capture_of(self._survey.conn, visit.extraction_id)
        return bool(capture and capture.level not in FREE)

    def _differ(self, visit: Visit, look: Visit) -> bool:
        if not (
            visit.extraction_id and look.extraction_id and visit.fingerprint and look.fingerprint
        ):
            return False
        old, new = (
            visits.capture_of(self._survey.conn, id)
            for id in (visit.extraction_id, look.extraction_id)
        )
        # A value such as "2 hours ago" moves though the page does not.
        if old and new and old.body_digest == new.body_digest:
            return False
        return visit.fingerprint[RULES_BYTES:] != look.fingerprint[RULES_BYTES:]


def note(host: str, basis: str) -> str:
    return (
        f"A page of {host} had changed, though {_SAID[basis]} said otherwise. "
        "From now on its pages are fetched whole."
    )
