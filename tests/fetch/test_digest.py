"""A URL's user and password, sent by Digest where the server asks for that."""

import gzip
from hashlib import md5
from itertools import count

import pytest

import thresher
from thresher.fetch.digest_auth import answer_in

from support.lighttpd import Lighttpd
from support.site import Reply, links, product

PASSWORD = "op3n:sés@me"
PAGES = {
    "/robots.txt": "User-agent: *\nDisallow: /p/3",
    "/list": links("/p/1", "/p/2?q=a%20b,c", "/p/3"),
    **{f"/p/{number}": product(f"S{number}") + "</html>" for number in (1, 2, 3)},
}


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)


def run_on_lighttpd(project, site, algorithm, known=PASSWORD, **fetch):
    server = Lighttpd(project.folder, PAGES, f"ann:{known}", algorithm)
    try:
        start = "http://ann:${PASSWORD}@" + f"{server.host}/list"
        thresher.run(project.source(site, start=start, fetch=fetch))
    finally:
        log = server.stop()
    return log


@pytest.mark.services
def test_a_real_server_takes_it_at_every_level(project, site, level):
    log = run_on_lighttpd(project, site, "SHA-256|MD5", levels=[level])
    assert sorted(project.prices()) == ["S1", "S2"]
    assert sum("algorithm=SHA-256" in sent for status, _, sent in log if status == "200") == 4


@pytest.mark.services
def test_said_up_front_the_password_never_goes_as_basic(project, site):
    log = run_on_lighttpd(project, site, "MD5", auth="digest")
    assert [sent[:6] for *_, sent in log] == ["-", *["Digest"] * 4] and len(project.prices()) == 2


@pytest.mark.services
def test_a_wrong_password_is_tried_once(project, site):
    log = run_on_lighttpd(project, site, "MD5", known="another", auth="digest", robots=False)
    assert (len(log), project.dead()[0]["reason"]) == (2, "HTTP 401 Unauthorized")


class OneTimeNonces:
    """Each nonce opens one page, which repeats the header that opened it."""

    numbers = count()

    def __init__(self, page):
        self.page, self.unused = page, set()

    def __call__(self, request):
        sent = answer_in(request.headers["Authorization"] or "")
        if sent.get("nonce") in self.unused and sent["response"] == self.expected(request, sent):
            self.unused.remove(sent["nonce"])
            return f"{self.page(request)}<pre>{request.headers['Authorization']}</pre>"
        self.unused.add(nonce := f"n{next(self.numbers)}")
        digest = f'Digest realm="a, b", nonce="{nonce}", qop="auth-int", algorithm=MD5-sess'
        return Reply("", 401, {"WWW-Authenticate": f"Negotiate, {digest}"})

    def expected(self, request, sent):
        def hashed(*parts):
            return md5(":".join(parts).encode()).hexdigest()

        key = hashed(hashed("ann", "a, b", PASSWORD), sent["nonce"], sent["cnonce"])
        asked = hashed(request.method, request.path, hashed(request.body.decode()))
        return hashed(key, sent["nonce"], sent["nc"], sent["cnonce"], "auth-int", asked)


def test_answers_keep_the_pace_and_reach_no_other_host_and_no_archive(project, site, new_site):
    other = new_site()
    other["*"] = OneTimeNonces(lambda request: product("OTHER"))
    listing = links("/p/1", "/p/2", "/p/3", f"{other.url}/p/4")
    site["/"] = OneTimeNonces(lambda request: listing)
    site["*"] = OneTimeNonces(lambda request: product(request.path))
    start = {"url": "http://ann:${PASSWORD}@" + f"{site.host}/", "form": {"q": "all"}}
    fetch = {"rate": "10/s", "robots": False, "retries": 0}
    thresher.run(project.source(site, start=start, hosts=[other.host], fetch=fetch))
    assert sorted(project.prices()) == ["/p/1", "/p/2", "/p/3"]
    assert [request.headers["Authorization"] for request in other.seen] == [None]
    assert len(site.seen) == 8 and site.seen[-1].at - site.seen[0].at >= 0.45
    project.cli("archive", "export", "shop", "-o", "all.warc.gz")
    stored = gzip.decompress((project.folder / "all.warc.gz").read_bytes())
    answers = [answer_in(seen.headers["Authorization"]).get("response") for seen in site.seen]
    assert b"<pre>Digest" in stored
    assert not any(answer.encode() in stored for answer in filter(None, answers))
