"""What leads to a URL, and what stands in its way."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from sqlalchemy import Connection

from thresher.crawl.planner import NO_KIND, OUT_OF_SCOPE
from thresher.fetch.request_builder import user_agent
from thresher.fetch.robots import Robots
from thresher.model import urls
from thresher.model.context import FILE, INDEXES, Context
from thresher.model.secrets import escape_for_url
from thresher.model.table import Row
from thresher.queries import times
from thresher.source.source import Source
from thresher.store.database import now
from thresher.store.published import readings
from thresher.store.queue import blocklist, host_state
from thresher.store.reporting.trace import Spelling, Visit
from thresher.store.sources import StoredSource

Way = tuple[str, str | None]  # how, and from which URL


def taken(visits: Iterable[Visit]) -> Iterator[Way]:
    """The ways by which runs came to it."""
    for visit in visits:
        job = visit.job
        if job.meta.look:
            continue
        if visit.parent_url is None:
            yield from [("start", None)] * job.meta.start
        elif visit.parent_outcome == "redirected":
            yield "redirect", visit.parent_url
        elif job.meta.turned:
            yield "paging", visit.parent_url
        else:
            yield _how(visit.parent_kind or "", job.page_kind, job.context), visit.parent_url


def offered(conn: Connection, source: StoredSource, spelling: Spelling) -> Iterator[Way]:
    """The pages that link to it, whether or not a run followed that link."""
    wanted = spelling.canonical
    words = re.findall(rb"[A-Za-z0-9]+", re.sub("%..", "/", wanted.partition("?")[0]).encode())
    for page in readings.with_links(conn, source.id, source.publication, words, latest_too=True):
        for link in page.reading.links:
            if urls.canonical(link.url, spelling.drop_params) == wanted:
                is_redirect = page.reading.verdict == "redirect"
                how = "redirect" if is_redirect else _how(page.page_kind, link.kind, link.context)
                yield how, page.url


def _how(from_kind: str, to_kind: str | None, context: str) -> str:
    if from_kind in INDEXES:
        return from_kind.lstrip("_")
    return "join" if Context.decode(context).join else "file" if to_kind == FILE else "link"


def refusal(source: Source | None, url: str) -> str | None:
    """Why a link to it is not followed, by the source's rules alone."""
    with suppress(TimeoutError):
        if source and not source.scope.admits(url):
            return OUT_OF_SCOPE
        if source and source.denies(url):
            return "denied"
        if source and source.kind_for(url) is None:
            return NO_KIND
    return None


def robots(conn: Connection, source: Source | None, url: str) -> Row:
    """By the rules as they were last fetched."""
    files = host_state.robots_of(conn, [urls.host_of(url)], 0)
    file = next((one for one in files if one.origin == urls.origin_of(url)), None)
    verdict = "unknown"
    if source and not source.spec.fetch.robots:
        verdict = "ignored"
    elif source and file:
        rules, asked = (source.secrets.expand(text, escape_for_url) for text in (file.rules, url))
        allows = Robots(rules, user_agent(source), 0).allows(asked)
        verdict = "allowed" if allows else "disallowed"
    return {
        "verdict": verdict,
        "fetched_at": times.utc(file.fetched_at) if file else None,
        "age": round(now(conn) - file.fetched_at) if file else None,
    }


def block(conn: Connection, url: str) -> Row | None:
    for one in blocklist.blocked(conn):
        if blocklist.covers([one.name], urls.host_of(url)):
            return {"host": one.name, "reason": one.reason, "at": times.utc(one.blocked_at)}
    return None
