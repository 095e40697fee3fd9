import gzip
import threading
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import thresher

from support.project import wait_until
from support.site import Reply, links, product, redirect

EXAMPLE = Path(__file__).parents[2] / "examples/supplier-portal/source.yaml"
FAST = "fetch: {rate: unlimited, concurrency: 4, backoff: 10ms, retries: 1}\n"
PASSWORD, SKUS = "pä$$ w&rd=+1234", [f"S{number}" for number in range(12)]


class Portal:
    """The first login lapses after five pages."""

    def __init__(self, site):
        self.left, self.posts, self.tokens = {}, 0, 0
        self.refusal = lambda: redirect("/login?next=/articles")
        self.lock = threading.Lock()
        site["/login"], site["*"], site["/robots.txt"] = self.login, self.page, 404

    def form(self, status=200):
        self.tokens += 1
        body = f"""{product("LOGIN")}<form id=sign-in method=post action=/login>
            <input type=hidden name=csrf value=t{self.tokens}>
            <input name=user><input type=password name=password><button>Go</button></form>"""
        return Reply(body, status, {"Set-Cookie": f"csrf=t{self.tokens}; Path=/"})

    def login(self, request):
        if request.method == "GET":
            return self.form()
        self.posts += 1
        sent = dict(parse_qsl(request.body.decode()))
        if f"csrf={sent.pop('csrf')}" not in request.headers["Cookie"]:
            return 403
        if sent != {"user": "buyer", "password": PASSWORD}:
            return self.form()
        name = f"sid=session-number-{self.posts}"
        self.left[name] = 1000 if self.left else 5
        return redirect("/articles", 303, **{"Set-Cookie": f"{name}; Path=/"})

    def page(self, request):
        with self.lock:
            cookies = (request.headers["Cookie"] or "").split("; ")
            name = next((one for one in cookies if self.left.get(one)), None)
            if name is None:
                return self.refusal()
            self.left[name] -= 1
        if request.path == "/articles":
            return links("/logout", "/login", *(f"/articles/{sku}" for sku in SKUS))
        return product(request.path.rpartition("/")[2]) + links("/logout")


@pytest.fixture
def portal(site):
    return Portal(site)


@pytest.fixture
def source(project, site, portal, monkeypatch):
    monkeypatch.setenv("PORTAL_USER", "buyer")
    monkeypatch.setenv("PORTAL_PASSWORD", PASSWORD)
    path = project.folder / "source.yaml"
    path.write_text(EXAMPLE.read_text().replace("https://portal.example", site.url) + FAST)
    return path


def skus():
    return {row["sku"] for row in thresher.records("supplier-portal")}


def test_a_lapsed_login_is_renewed_once_and_replay_needs_none(
    each_database, project, site, portal, source, monkeypatch
):
    assert not thresher.load(source).warnings
    assert (thresher.run(source).status, skus(), portal.posts) == ("ok", set(SKUS), 2)
    for file in (one for one in project.home.rglob("*") if one.is_file()):
        stored = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert not any(
            one in stored for one in (b"1234&", b"rd=+1234", b"session-number", b"LOGIN")
        )
    monkeypatch.delenv("PORTAL_USER")
    monkeypatch.delenv("PORTAL_PASSWORD")
    site.seen.clear()
    summary = thresher.replay(source)
    assert (summary.status, summary.records.unchanged, site.seen) == ("ok", len(SKUS), [])


@pytest.mark.parametrize("status", [200, 401, 403])
def test_the_login_page_in_place_of_another_is_never_data(portal, source, status):
    portal.refusal = lambda: portal.form(status)
    assert (thresher.run(source).status, skus(), portal.posts) == ("ok", set(SKUS), 2)


def test_a_wrong_password_is_sent_once(project, portal, source, monkeypatch):
    thresher.run(source)
    monkeypatch.setenv("PORTAL_PASSWORD", "not-the-password")
    result = project.cli("run", source, code=1)
    assert "login.fill" in result.stderr + result.stdout
    assert "not-the-password" not in result.stderr + result.stdout
    assert (portal.posts, skus()) == (3, set(SKUS))
    monkeypatch.setenv("PORTAL_PASSWORD", PASSWORD)
    assert thresher.run(source).status == "ok"


def test_a_page_that_no_login_opens_fails_alone(project, site, portal, source):
    site["/articles/S3"] = redirect("/login")
    assert (thresher.run(source).status, skus()) == ("partial", set(SKUS) - {"S3"})
    assert "login" in project.dead("supplier-portal")[0]["reason"]
    assert portal.posts <= 4


def test_a_killed_run_resumes_after_its_login_has_lapsed(project, site, portal, source):
    site["/articles/S11"] = lambda request: site.closed.wait() and None
    process = project.start("run", source)
    wait_until(lambda: "/articles/S11" in site.paths)
    project.close()
    assert process.returncode
    del site["/articles/S11"]
    portal.left = {"none": 0}
    assert (thresher.run(source).status, skus()) == ("ok", set(SKUS))
