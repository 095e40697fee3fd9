"""A job is sent in the session that it names, with that session's cookies and proxy."""

import asyncio

import thresher
from thresher.crawl.jobs.downloader import Downloader, Pacing
from thresher.crawl.planner import Planner
from thresher.crawl.session import Session
from thresher.fetch.cookies import Cookies
from thresher.model.extraction import Link, Paging, Reading
from thresher.model.job import Job, JobMeta
from thresher.model.request import Request
from thresher.model.run import Options, Run

from support.site import Reply

UNPACED = Pacing(0, None, None, None, None)


def job(url, session):
    return Job(b"page", "listing", Request(url), meta=JobMeta(session=session), id=1)


def test_sessions_share_neither_cookies_nor_a_proxy(project, site, new_site):
    proxy = new_site()
    site["/"] = Reply("", 200, {"Set-Cookie": "who=direct"})
    proxy["*"] = Reply("", 200, {"Set-Cookie": "who=proxied"})
    direct = thresher.load(project.source(site))
    proxied = thresher.load(project.source(site, fetch={"proxy": proxy.url}))

    async def send_in_turn():
        sessions = [
            Session(source, Cookies(project.folder / "key")) for source in (direct, proxied)
        ]
        downloader = Downloader(direct, sessions, print)
        for number in (0, 1, 0, 1):
            await downloader.send(job(f"{site.url}/", number), "http", UNPACED)
        for session in sessions:
            await session.close()

    asyncio.run(send_in_turn())
    assert [seen.headers["Cookie"] for seen in site.seen] == [None, "who=direct"]
    assert [seen.headers["Cookie"] for seen in proxy.seen] == [None, "who=proxied"]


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
    )
    assert [new.meta.session for new in following] == [3, 3, 3, 3]
