"""A job names the session that sent the page that led to it."""

import thresher
from thresher.crawl.planner import Planner
from thresher.model.extraction import Link, Paging, Reading
from thresher.model.job import Job, JobMeta
from thresher.model.request import Request
from thresher.model.run import Options, Run


def job(url, session):
    return Job(b"page", "listing", Request(url), meta=JobMeta(session=session), id=1)


def test_a_job_that_continues_another_names_the_same_session(project, site):
    pages = {"listing": {"follow": "a", "paginate": {"param": "page"}}}
    source = thresher.load(project.source(site, pages=pages))
    planner = Planner(source, Run(1, 1, "owner", Options(), 0, 0))
    first = job(f"{site.url}/?page=1", 3)
    listed = Reading(b"", b"", 200, "ok", 5, False, (), (), Paging(5, "rows"))
    moved = Reading(b"", b"", 302, "redirect", 0, False, (Link(f"{site.url}/new"),), ())
    following = (
        planner.next_page(first, listed),
        planner.redirect(first, moved),
        planner.look_at(first, 1, first),
        planner.page_of_list(first, Request(f"{site.url}/?page=9")),
        planner.target_of(first, Link(f"{site.url}/linked")),
    )
    assert [new.meta.session for new in following] == [3] * 5
