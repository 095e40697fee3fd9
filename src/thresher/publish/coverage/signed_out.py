"""Pages that were read without the source's credentials, and so may be what a stranger sees."""

import re
from collections.abc import Iterator
from functools import cache

from thresher.model import urls
from thresher.model.capture import SIGNED_OUT
from thresher.model.coverage import Cause, Gap
from thresher.model.urls import site_of
from thresher.publish.coverage.survey import Survey
from thresher.source.levels import FREE
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

_CONSENT = re.compile("consent|gdpr|optanon|cookie.?(notice|law|banner|accept)", re.IGNORECASE)


def gaps(survey: Survey) -> Iterator[Gap]:
    """One for each host or provider. A host that only a wildcard admits is another's site."""
    source, fetch = survey.source, survey.source.spec.fetch
    cookies = [name for name in fetch.cookies if not _CONSENT.search(name)]
    has_some = bool(source.private_headers or cookies or source.authorizations)
    has_some |= source.spec.oauth2 is not None
    if not (has_some or source.spec.login):
        return
    own_hosts = {urls.host_of(one.request.url) for one in source.starts}
    own_sites = cache(lambda: set(map(_site, own_hosts)))
    found: dict[tuple[Cause, str], Visit] = {}
    for visit, level in visits.first_by_host_and_level(
        survey.conn, survey.run.id, source.spec.pages
    ):
        if source.scope.owns(visit.url):
            if has_some and level not in (*FREE, *fetch.share_credentials):
                found.setdefault((Cause.SIGNED_OUT, level), visit)
        elif source.scope.trusts(visit.url) or _site(urls.host_of(visit.url)) in own_sites():
            if has_some:
                found.setdefault((Cause.SIGNED_OUT, urls.origin_of(visit.url)), visit)
            elif _lacked_the_session(survey, visit):
                found.setdefault((Cause.NO_SESSION, urls.origin_of(visit.url)), visit)
    yield from (visit.as_gap(*which) for which, visit in found.items())


def _lacked_the_session(survey: Survey, visit: Visit) -> bool:
    document = survey.document(visit.extraction_id)
    return bool(document and document.response.header(SIGNED_OUT.lower()))


def _site(host: str) -> str:
    return site_of(host.rpartition(":")[0])
