import asyncio

import thresher
from thresher.crawl.worker.commit_window import CommitWindow
from thresher.model.context import SITEMAP
from thresher.model.extraction import Link, Reading
from thresher.model.job import Job, Result
from thresher.model.request import Request

from support.site import Reply, links, product, redirect


def sitemap_of(links):
    job = Job(b"page", SITEMAP, Request("http://a.example/"), id=links)
    reading = Reading(b"", b"", 200, "ok", 0, False, (Link("/"),) * links, ())
    return Result(job, "fetched", reading=reading)


def test_after_a_page_with_many_links_nothing_starts_or_is_read_until_the_commit():
    async def check():
        window = CommitWindow()
        window.finished(sitemap_of(100))
        await window.room_to_read()
        assert window.has_room()

        window.finished(sitemap_of(50_000))
        reading = asyncio.create_task(window.room_to_read())
        await asyncio.sleep(0)
        assert not (reading.done() or window.has_room())
        window.committed([])
        await reading
        assert window.has_room()

    asyncio.run(check())


def test_under_a_limit_a_sitemap_may_redirect_to_the_start_page(project, site):
    site.stock(2)
    site["/sitemap.xml"] = redirect("/", 301)
    source = project.source(site, sitemaps=f"{site.url}/sitemap.xml")
    assert thresher.run(source, limit=10).records.created == 2


def test_the_links_of_a_large_sitemap_are_followed_again_after_a_304(project, site):
    entries = [f"http://elsewhere.example/{number**5:x}" for number in range(3000)]
    sitemap = "\n".join([*entries, f"{site.url}/p/1"])

    def listed(request):
        is_known = "If-None-Match" in request.headers
        return Reply("" if is_known else sitemap, 304 if is_known else 200, headers={"ETag": "a"})

    site["/sitemap.txt"], site["/p/1"], site["/"] = listed, product("S1"), links()
    source = project.source(site, sitemaps=f"{site.url}/sitemap.txt")
    thresher.run(source)
    again = thresher.run(source)
    assert (again.skipped, again.records.unchanged) == ({"out of scope": 3000}, 1)
    assert again.pages.fetched == 0
