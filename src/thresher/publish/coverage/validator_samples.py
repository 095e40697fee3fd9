"""Fetch a few of the pages that validators or `lastmod` spared, to see whether those were true."""

from sqlalchemy import Connection

from thresher.model.extraction import RULES_BYTES
from thresher.model.ids import digest
from thresher.model.job import CHECK, Outcome
from thresher.model.run import Run
from thresher.publish.coverage.follow_ups import FollowUps
from thresher.publish.coverage.run_view import RunView
from thresher.source.levels import FREE
from thresher.source.source import Source
from thresher.store.database import now
from thresher.store.pages import run_counts, visits
from thresher.store.pages.visits import Visit
from thresher.store.queue import trust

_SAMPLE = 3  # for each host
_SMALL_SOURCE = 100  # pages
_SHARE_OF_REQUESTS = 0.04  # of a larger one. The hosts that were sampled longest ago go first
_EVERY_SECONDS = 20 * 3600  # so that a daily run that starts early samples too
_OUTCOMES: dict[str, Outcome] = {trust.VALIDATORS: "not_modified", trust.LASTMOD: "not_due"}
_BASIS_IN_WORDS = {
    trust.VALIDATORS: "its validators",
    trust.LASTMOD: "the `lastmod` in its sitemap",
}


class ValidatorSampler:
    """Samples each host daily. If a sampled page has changed, all that were spared are fetched."""

    def __init__(self, view: RunView, follow_ups: FollowUps) -> None:
        self._view, self._follow_ups = view, follow_ups
        # By host and basis, whether this review found it to be false.
        self.distrusted: dict[tuple[str, str], bool] = {}

    def check(self) -> None:
        """Sample the hosts that are due, within the run's share of extra requests."""
        view, conn, run = self._view, self._view.conn, self._view.run
        options = run.options
        if options.kind != "full" or options.dry_run or not self._follow_ups.may_fetch:
            return
        if visits.first_pending(conn, run.id):  # it has met a limit
            return
        sampled = trust.sampled_at(conn, run.source_id, view.source.spec.version)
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
        """Look at up to `most` of a host's spared pages. Return how many were chosen."""
        view, outcome = self._view, _OUTCOMES[basis]
        where = (view.conn, view.run.id, outcome, host)
        sample = visits.sample_of_spared(*where, digest(str(view.run.id)), most)
        sample = [visit for visit in sample if not self._was_paid_for(visit)]
        looks = [self._follow_ups.request_look(visit.job, CHECK, visit) for visit in sample]
        if sample and all(looks):
            has_changed = any(
                look and self._differ(visit, look)
                for visit, look in zip(sample, looks, strict=True)
            )
            self.distrusted[host, basis] = has_changed
            for visit in list(visits.spared(*where)) if has_changed else ():
                self._follow_ups.refetch(visit)
        return len(sample)

    def _was_paid_for(self, visit: Visit) -> bool:
        capture = self._view.capture(visit.extraction_id)
        return bool(capture and capture.level not in FREE)

    def _differ(self, visit: Visit, look: Visit) -> bool:
        if not (
            visit.extraction_id and look.extraction_id and visit.fingerprint and look.fingerprint
        ):
            return False
        old, new = map(self._view.capture, (visit.extraction_id, look.extraction_id))
        # A value such as "2 hours ago" moves though the page does not.
        if old and new and old.body_digest == new.body_digest:
            return False
        return visit.fingerprint[RULES_BYTES:] != look.fingerprint[RULES_BYTES:]


def distrust_notes(conn: Connection, source: Source, run: Run) -> list[str]:
    """Return a note for each host that this run has stopped trusting."""
    found = trust.distrusted_since(conn, run.source_id, source.spec.version, run.started_at)
    return [
        f"A page of {host} had changed, though {_BASIS_IN_WORDS[basis]} said otherwise. "
        "From now on its pages are fetched whole."
        for host, basis in found
    ]
