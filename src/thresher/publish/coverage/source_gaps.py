"""Find the gaps in a source's own rules: credentials that a host is not sent, and a coarse key."""

import re
from collections.abc import Iterator
from functools import cache

from sqlalchemy import Connection

from thresher.model import urls
from thresher.model.capture import SIGNED_OUT
from thresher.model.coverage import Cause, Coverage, Gap
from thresher.model.run import Run
from thresher.model.urls import site_of
from thresher.publish.coverage.gap_letters import GapLetters
from thresher.publish.coverage.run_view import RunView
from thresher.publish.publication import Draft
from thresher.source.levels import FREE
from thresher.source.source import Source
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

_CONSENT = re.compile("consent|gdpr|optanon|cookie.?(notice|law|banner|accept)", re.IGNORECASE)
# A few pages that disagree are the site's own slips, and are counted as conflicts.
_FEWEST_COLLISIONS, _SHARE_OF_COLLISIONS = 5, 0.1


def signed_out_gaps(view: RunView) -> Iterator[Gap]:
    """Yield a gap for each host or provider whose pages were read without the credentials.

    A host that only a wildcard admits is taken for another site.
    """
    source, fetch = view.source, view.source.spec.fetch
    cookies = [name for name in fetch.cookies if not _CONSENT.search(name)]
    has_credentials = bool(source.private_headers or cookies or source.authorizations)
    has_credentials |= source.spec.oauth2 is not None
    if not (has_credentials or source.spec.login):
        return
    own_hosts = {urls.host_of(start.request.url) for start in source.starts}
    own_sites = cache(lambda: set(map(_site, own_hosts)))
    found: dict[tuple[Cause, str], Visit] = {}
    for visit, level in visits.first_by_host_and_level(view.conn, view.run.id, source.spec.pages):
        if source.scope.owns(visit.url):
            if has_credentials and level not in (*FREE, *fetch.share_credentials):
                found.setdefault((Cause.SIGNED_OUT, level), visit)
        elif source.scope.trusts(visit.url) or _site(urls.host_of(visit.url)) in own_sites():
            if has_credentials:
                found.setdefault((Cause.SIGNED_OUT, urls.origin_of(visit.url)), visit)
            elif _lacked_the_session(view, visit):
                found.setdefault((Cause.NO_SESSION, urls.origin_of(visit.url)), visit)
    yield from (visit.as_gap(*which) for which, visit in found.items())


def _lacked_the_session(view: RunView, visit: Visit) -> bool:
    document = view.document(visit.extraction_id)
    return bool(document and document.response.header(SIGNED_OUT.lower()))


def _site(host: str) -> str:
    return site_of(host.rpartition(":")[0])


def add_key_gaps(
    conn: Connection, source: Source, run: Run, draft: Draft, coverage: Coverage
) -> None:
    """Add a gap for each table whose key does not tell its rows apart, as the merge has shown."""
    for table, stats in draft.stats.items():
        rows = stats.collisions
        is_many = rows >= max(_FEWEST_COLLISIONS, _SHARE_OF_COLLISIONS * draft.tables.get(table, 0))
        if lost := rows if is_many else stats.collisions_on_page:
            key = ", ".join(source.tables[table].key)
            # To accept a site's few slips is not to accept a key that fails altogether.
            detail = f"{table}: {key}" if is_many else f"{table}: {key}, in a few rows"
            gap = visits.first(conn, run.id).as_gap(Cause.COARSE_KEY, detail)
            if not GapLetters(conn, source, run).is_accepted(gap):
                coverage.gaps.append(gap)
                rows_are = "row of {} is" if lost == 1 else "rows of {} are"
                coverage.notes.append(
                    f"{lost:,} {rows_are.format(table)} lost to others with the same key ({key})."
                )
