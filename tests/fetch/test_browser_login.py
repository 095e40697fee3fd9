"""`login.steps`, in a real Chromium. tests/examples has the whole of a single-page application."""

import threading
from contextlib import closing
from urllib.parse import parse_qsl

import pytest

import thresher
from thresher.api import scheduling

from support import chromium
from support.dealers import EMAIL, PASSWORD, Dealers
from support.fleet import Fleet
from support.project import wait_until
from support.site import Reply, product, redirect

pytestmark = pytest.mark.services

FETCH = {"timeout": chromium.PATIENCE}
PARTS = {"part": {"record": {"key": "sku", "fields": {"sku": {"json": "sku"}}}}}
TWO_STEPS = [
    {"fill": "#email", "value": EMAIL},
    {"click": "#next"},
    {"fill": "#password", "value": "${PASSWORD}"},
    {"press": "Enter"},
]


@pytest.fixture(autouse=True)
def browser(services, project, monkeypatch):
    chromium.require()
    monkeypatch.setenv("PASSWORD", PASSWORD)


@pytest.fixture
def fleet(project):
    with closing(Fleet(project.folder)) as started:
        yield started


def test_one_sign_in_serves_plain_http_on_every_machine(
    project, new_site, on_postgres, fleet, monkeypatch
):
    monkeypatch.setenv("THRESHER_SECRET_KEY", "a key that the machines share, 0123456789")
    first, second, stranger = (new_site() for _ in range(3))
    dealers, has_left = Dealers(first, second), threading.Event()
    second["/api/parts/2"] = lambda seen: has_left.wait(60) and dealers.api(seen)
    first["/api/parts/3"] = redirect(f"{stranger.url}/3")
    stranger["/3"] = '{"sku": "3"}'
    token = {"storage": "auth", "json": "token"}
    login = {"url": f"{first.url}/login", "steps": TWO_STEPS, "token": token}
    start = [f"{site.url}/api/parts/{n}" for n, site in enumerate((first, second, first), 1)]
    keys = {"login": login, "start": start, "pages": PARTS, "hosts": stranger.host}
    scheduling.add(project.source(first, fetch=FETCH, **keys))
    fleet.start("--drain", "1s", count=2)
    thresher.enqueue("shop")
    wait_until(lambda: "/api/parts/2" in second.paths and stranger.paths, 120)
    for worker in fleet.workers:
        worker.stop()
    has_left.set()
    fleet.start()
    assert (fleet.wait_for_the_end().records.created, dealers.sign_ins) == (3, 1)
    assert {seen.headers["Authorization"] for seen in stranger.seen} == {None}


class SignOn:
    """A site that sends its visitors to another host to sign in. Its first login opens one page."""

    def __init__(self, site, host):
        self.site, self.host, self.sent, self.opened = site, host, [], 0
        site["*"], site["/robots.txt"] = self.page, 404
        site["/back"] = lambda seen: redirect("/home", **{"Set-Cookie": f"sid={len(self.sent)}"})
        host["/auth"] = self.auth
        host["/p/3"] = lambda seen: product(3) if seen.headers["Cookie"] == "sso=1" else 403

    def auth(self, request):
        if request.method == "GET":
            return "<form method=post><input type=password name=word><button>Go</button></form>"
        self.sent.append(dict(parse_qsl(request.body.decode()))["word"])
        return redirect(f"{self.site.url}/back", 303, **{"Set-Cookie": "sso=1; HttpOnly"})

    def page(self, request):
        cookie = request.headers["Cookie"]
        if not cookie or (cookie == "sid=1" and self.opened):
            return redirect(f"{self.host.url}/auth?state={len(self.site.seen)}")
        self.opened += "/p/" in request.path
        return Reply(product(request.path[-1]))


def test_a_sign_on_host_gets_the_password_only_if_it_is_named(project, site, new_site):
    host = new_site("127.0.0.2")
    sign_on = SignOn(site, host)
    steps = [{"fill": "input", "value": "${PASSWORD}"}, {"click": "button"}]
    keys = {"login": {"url": f"{site.url}/home", "steps": steps}}
    keys["start"] = [f"{site.url}/p/1", f"{site.url}/p/2"]
    fetch = FETCH | {"concurrency": 1}

    refused = project.cli("run", project.source(site, fetch=fetch, **keys), code=1)
    assert "fetch.share_credentials" in refused.stdout + refused.stderr
    assert not host.seen

    keys["start"].append(f"{host.url}/p/3")
    summary = thresher.run(project.source(site, fetch=fetch, **keys))
    assert (summary.status, sorted(project.prices())) == ("ok", ["1", "2", "3"])
    assert sign_on.sent == [PASSWORD] * 2
