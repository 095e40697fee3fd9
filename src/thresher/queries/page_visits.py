"""How runs came to a URL, or did not: its jobs, the links to it, and what stood in its way."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, select

from thresher.crawl.planner import NO_KIND, OUT_OF_SCOPE
from thresher.fetch.request_builder import user_agent
from thresher.fetch.robots import Robots
from thresher.model import urls
from thresher.model.context import FILE, INDEXES, Context
from thresher.model.job import Job
from thresher.model.request import Request
from thresher.model.secrets import escape_for_url
from thresher.model.table import Row
from thresher.queries import times
from thresher.source.source import Source
from thresher.store import rows
from thresher.store.database import now, stream
from thresher.store.published import extractions
from thresher.store.queue import host_state
from thresher.store.schema import (
    NO_LOOK,
    jobs,
    pages,
    runs,
    skips,
)
from thresher.store.sources import StoredSource

_MOST_RUNS = 10
_MOST_JOBS = 200

Referrer = tuple[str, str | None]  # the kind of link, and the URL of the page that has it


class UrlPattern(NamedTuple):
    """A URL, and what one source leaves out when it compares two."""

    url: str
    drop_params: Collection[str]

    @property
    def canonical(self) -> str:
        """The form in which the source compares the URL with others."""
        return urls.canonical(self.url, self.drop_params)

    def near(self, column: Any) -> Any:
        """Return SQL that is true of every URL that fits, unless its path is escaped otherwise."""
        addresses = {url.partition("?")[0] for url in (self.url, self.canonical)}
        condition = column.in_(addresses)
        for address in addresses:
            condition |= column.startswith(f"{address}?", autoescape=True)
        return condition


class Visit(NamedTuple):
    """One job of the page, with the job that led to it."""

    run_id: int
    held: bool
    job: Job
    outcome: str | None
    extraction_id: bytes | None
    parent_url: str | None
    parent_kind: str | None
    parent_outcome: str | None


def _recent_runs(source_id: int, most: int | None = None) -> Any:
    own = select(runs.c.id).where(runs.c.source_id == source_id)
    return own.order_by(runs.c.id.desc()).limit(most)


def requests_at(conn: Connection, source_id: int, pattern: UrlPattern) -> dict[bytes, Request]:
    """Return the pages at a URL, whatever their method and body. Some may only be waiting jobs."""
    plain, wanted = Request(pattern.url).identity(pattern.drop_params), pattern.canonical
    known = select(pages.c.id, pages.c.url, pages.c.request).where(
        pages.c.source_id == source_id, (pages.c.id == plain) | pattern.near(pages.c.url)
    )
    waiting = select(jobs.c.page.label("id"), jobs.c.url, jobs.c.request).where(
        jobs.c.run_id.in_(_recent_runs(source_id, 1)),
        (jobs.c.page == plain) | pattern.near(jobs.c.url),
    )
    return {
        row.id: rows.to_request(row)
        for query in (waiting, known)
        for row in stream(conn, query)
        if urls.canonical(row.url, pattern.drop_params) == wanted
    }


def skips_of(conn: Connection, source_id: int, pattern: UrlPattern) -> list[tuple[int, str]]:
    """Return each recent run that did not follow a link to the URL, and why."""
    followed = exists().where(jobs.c.run_id == skips.c.run_id, jobs.c.page == skips.c.page, NO_LOOK)
    query = select(skips.c.run_id, skips.c.reason, skips.c.url).where(
        skips.c.run_id.in_(_recent_runs(source_id, _MOST_RUNS)),
        pattern.near(skips.c.url),
        ~followed,
    )
    wanted = pattern.canonical
    found = {
        (run_id, reason)
        for run_id, reason, url in stream(conn, query)
        if urls.canonical(url, pattern.drop_params) == wanted
    }
    return sorted(found)


def visits(conn: Connection, source_id: int, page: bytes) -> list[Visit]:
    """Return the page's jobs in the last runs that met it, oldest first."""
    parent = jobs.alias("parent")
    query = (
        select(jobs, runs.c.held, parent.c.url.label("parent_url"))
        .add_columns(parent.c.page_kind.label("parent_kind"), parent.c.outcome.label("parent_end"))
        .join_from(jobs, runs, runs.c.id == jobs.c.run_id)
        .outerjoin(parent, (parent.c.id == jobs.c.parent_id) & (parent.c.run_id == jobs.c.run_id))
        .where(jobs.c.run_id.in_(_recent_runs(source_id)), jobs.c.page == page)
        .order_by(jobs.c.run_id.desc(), jobs.c.id)
    )
    found = conn.execute(query.limit(_MOST_JOBS)).all()
    shown = sorted({row.run_id for row in found})[-_MOST_RUNS:]
    return [
        Visit(
            row.run_id, bool(row.held), rows.to_job(row), row.outcome, row.extraction_id, *row[-3:]
        )
        for row in sorted(found, key=lambda row: (row.run_id, row.id))
        if row.run_id in shown
    ]


def referrers_followed(visits: Iterable[Visit]) -> Iterator[Referrer]:
    """Yield the links by which runs came to the page."""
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
            yield _link_kind(visit.parent_kind or "", job.page_kind, job.context), visit.parent_url


def referrers(conn: Connection, source: StoredSource, pattern: UrlPattern) -> Iterator[Referrer]:
    """Yield the links to the URL, whether or not a run followed them."""
    wanted = pattern.canonical
    words = re.findall(rb"[A-Za-z0-9]+", re.sub("%..", "/", wanted.partition("?")[0]).encode())
    for page in extractions.with_links(conn, source.id, source.publication, words, latest_too=True):
        for link in page.reading.links:
            if urls.canonical(link.url, pattern.drop_params) == wanted:
                is_redirect = page.reading.verdict == "redirect"
                how = (
                    "redirect"
                    if is_redirect
                    else _link_kind(page.page_kind, link.kind, link.context)
                )
                yield how, page.url


def _link_kind(from_kind: str, to_kind: str | None, context: str) -> str:
    if from_kind in INDEXES:
        return from_kind.lstrip("_")
    return "join" if Context.decode(context).join else "file" if to_kind == FILE else "link"


def skip_reason(source: Source | None, url: str) -> str | None:
    """Return why a link to the URL is not followed, by the source's rules alone."""
    with suppress(TimeoutError):
        if source and not source.scope.admits(url):
            return OUT_OF_SCOPE
        if source and source.denies(url):
            return "denied"
        if source and source.kind_for(url) is None:
            return NO_KIND
    return None


def robots_verdict(conn: Connection, source: Source | None, url: str) -> Row:
    """Say whether robots.txt allows the URL, by the rules as they were last fetched."""
    files = host_state.robots_of(conn, [urls.host_of(url)], 0)
    file = next((found for found in files if found.origin == urls.origin_of(url)), None)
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
