import thresher
from thresher.model.context import SITEMAP
from thresher.model.extraction import Link, Reading
from thresher.model.job import Job, Result
from thresher.model.request import Request
from thresher.run.window import Window

from support.site import Reply, links, product


def job(id, kind):
    return Job(b"page", kind, Request("http://a.example/"), id=id)


def test_a_page_with_many_links_fills_the_window_until_it_is_committed():
    window = Window()
    for count, has_room in ((100, True), (50_000, False)):
        reading = Reading(b"", b"", 200, "ok", 0, False, (Link("/"),) * count, ())
        window.started(one := job(count, SITEMAP))
        window.finished(Result(one, "fetched", reading=reading))
        assert window.has_room() is has_room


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
