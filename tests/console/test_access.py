"""Logging in, keys, and the limits that the guard sets."""

import re
import socket

import pytest
from playwright.sync_api import sync_playwright

from thresher.api import keys
from thresher.console.security.limits import MOST_BODY_BYTES, MOST_FAILURES
from thresher.console.security.policy import Policy
from thresher.fetch.levels.browser.process import find_chromium
from thresher.model.errors import UsageError

from support import chromium
from support.console import Console, with_token
from support.project import wait_until


def test_a_link_works_once_and_no_get_spends_it(each_database, console):
    link = console.link()
    secret = link.partition("#token=")[2]
    for url in (link, link.replace("#", "?"), f"/login?secret={secret}"):
        seen = console.stranger.get(url)
        assert seen.status_code == 200 and secret not in seen.text and not seen.cookies
    entered = console.client().post("/login", data={"secret": secret, "next": "/keys?a=b"})
    assert entered.headers["location"] == "/keys?a=b"
    assert re.search("HttpOnly.*SameSite=lax", entered.headers["set-cookie"])
    assert console.stranger.post("/login", data={"secret": secret}).status_code == 401
    assert console.client(secret).get("/api/me").status_code == 401


def test_links_and_sessions_expire(each_database, console, project):
    link, browser = console.link(), console.browser()
    assert browser.get("/api/me").json()["owner"] == "operator"
    for table in ("login_links", "sessions"):
        project.sql(f"UPDATE thresher_{table} SET expires_at = 1")
    assert browser.post("/login", data={"secret": link}).status_code == 401
    assert browser.get("/api/me").status_code == 401


def test_no_secret_is_stored(console, project):
    key, link = console.key("one"), console.link()
    secrets = [key[4:], link.partition("#token=")[2], *console.browser(key).cookies.values()]
    stored = b"".join(file.read_bytes() for file in project.home.glob("thresher.db*"))
    assert keys.digest(key).encode() in stored
    assert not any(secret.encode() in stored for secret in secrets)


def test_a_revoked_key_ends_with_its_sessions(each_database, console):
    made = console.admin.post("/api/keys", json={"name": "<b>night</b>", "read_only": True})
    key, url = made.json()["key"], f"/api/keys/{made.json()['id']}"
    program, browser, other = console.client(key), console.browser(key), console.browser()
    me = {"owner": "key:<b>night</b>", "name": "<b>night</b>", "read_only": True}
    assert program.get("/api/me").json() == browser.get("/api/me").json() == me
    wait_until(lambda: console.admin.get("/api/keys").json()["items"][-1]["used_at"])
    assert console.admin.get("/api/keys").json()["items"][-1]["made_by"] == "admin"
    page = console.admin.get("/keys").text
    assert "&lt;b&gt;night" in page and "<b>night" not in page and key not in page

    assert console.admin.delete(url).json()["revoked_at"]
    assert [one.get("/api/me").status_code for one in (program, browser, other)] == [401, 401, 200]
    assert console.stranger.post("/login", data={"secret": key}).status_code == 401


@pytest.mark.services
def test_a_key_is_made_and_revoked_in_a_browser(console):
    chromium.require()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.set_default_timeout(chromium.PATIENCE * 1000)
        page.on("dialog", lambda dialog: dialog.accept())
        console.log_in(page)
        page.goto(f"{console.url}/keys")
        page.get_by_label("Name").fill("nightly")
        page.get_by_role("button", name="Create key").click()
        row = page.get_by_role("row", name="nightly")
        row.wait_for()
        assert page.locator("#secret").is_visible()  # the list's refresh leaves it
        program = console.client(page.inner_text("#secret"))
        assert program.get("/api/me").json()["read_only"]
        row.get_by_role("button", name="Revoke").click()
        row.get_by_text("revoked").wait_for()
        assert program.get("/api/me").status_code == 401
        page.get_by_role("button", name="Log out").click()
        page.wait_for_url(f"{console.url}/login")
        assert not page.context.cookies()


def test_what_the_keys_api_refuses(console):
    def create(client, **fields):
        return client.post("/api/keys", json=fields).status_code

    assert console.reader.get("/api/keys").status_code == 403
    assert create(console.admin, name="x", readonly=True) == 422
    assert create(console.admin, name=" ") == create(console.admin, name="a\0") == 400
    # A name is an owner. Only its holder and the operator may use it again.
    assert create(console.admin, name=" reader") == 409
    assert create(console.admin, name="admin") == 201
    assert create(with_token(console.browser()), name="reader") == 201
    assert console.admin.delete("/api/keys/1").status_code == 409  # its own
    assert console.admin.delete(f"/api/keys/{2**70}").status_code == 404
    with pytest.raises(UsageError, match="'#1', '#3'"):
        keys.find_in_force(console.database, "admin")


def test_logging_out_ends_the_session_on_the_server(console):
    browser = with_token(console.browser(console.key("one", read_only=True)))
    copy = console.client()
    copy.cookies.update(browser.cookies)
    assert copy.get("/api/me").status_code == 200
    assert browser.post("/api/logout").status_code == 200 and not browser.cookies
    assert copy.get("/api/me").status_code == 401


def test_a_token_belongs_to_its_session_and_its_site(console):
    mine, theirs = with_token(console.browser()), with_token(console.browser())
    foreign = {"X-CSRF-Token": theirs.headers["X-CSRF-Token"]}
    elsewhere = [
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    for headers in (foreign, {"X-CSRF-Token": b"\xff"}, *elsewhere):
        assert mine.post("/api/keys", json={"name": "x"}, headers=headers).status_code == 403
    form = {"secret": console.link()}
    for headers in elsewhere:
        assert console.stranger.post("/login", data=form, headers=headers).status_code == 403
    own = {"Origin": console.url}
    assert mine.post("/api/keys", json={"name": "x"}, headers=own).status_code == 201


def test_a_login_leads_only_into_the_console(console):
    wanted = console.stranger.get("/keys?state=a%26b").headers["location"]
    assert 'value="/keys?state=a%26b"' in console.stranger.get(wanted).text
    key = console.key("one")
    for place in ("//a.example", "/\\a.example", "https://a.example", "/\t/a.example", "/\r\nA: b"):
        entered = console.client().post("/login", data={"secret": key, "next": place})
        assert entered.headers["location"] == "/"


def test_failed_logins_are_limited_and_lock_out_no_good_key(console):
    stale = console.client("thr_stale")
    assert {stale.get("/api/me").status_code for _ in range(2 * MOST_FAILURES)} == {401}
    tries = [console.stranger.post("/login", data={"secret": "a"}) for _ in range(MOST_FAILURES)]
    assert [one.status_code for one in tries] == [401] * (MOST_FAILURES - 1) + [429]
    assert 0 < int(tries[-1].headers["retry-after"]) <= 60
    assert console.client("thr_guess").get("/api/me").status_code == 429
    assert console.admin.get("/api/me").status_code == 200
    assert console.browser().get("/api/me").status_code == 200
    another = {"X-Forwarded-For": "192.0.2.7"}  # as a proxy on loopback would say
    assert stale.get("/api/me", headers=another).status_code == 401


def test_requests_are_bounded(console):
    def post(client, path, body):
        return client.post(path, content=body, headers={"Content-Type": "application/json"})

    fits = b'{"name": "big"}'.rjust(MOST_BODY_BYTES)
    assert post(console.admin, "/api/keys", iter([fits[:9], fits[9:]])).status_code == 201
    for client, path in ((console.admin, "/api/keys"), (console.stranger, "/login")):
        assert post(client, path, fits + b" ").status_code == 413
        assert post(client, path, iter([fits, b" "])).status_code == 413
    assert console.admin.get("/api/me?" + "a" * 20_000).status_code == 414
    for body in (
        b"[" * 100_000,
        b'{"name": NaN}',
        b'{"name": "\\ud800"}',
        b'{"\\ud800": 1}',
        b"\xff",
    ):
        assert post(console.admin, "/api/keys", body).status_code in (400, 422)


def test_only_the_consoles_own_names_are_answered(project):
    with Console(policy=Policy.find(server_names=["Console"])) as console:
        for host in ("localhost:1", "LOCALHOST.", "[::1]:80", "192.0.2.7", "console:8000"):
            assert console.admin.get("/api/me", headers={"Host": host}).status_code == 200
        for host in ("a.example", "localhost.a.example", "127.0.0.1.a.example", "a@localhost", ""):
            for path in ("/api/me", "/login", "/static/login.js"):
                headers = {"Host": host, "X-Forwarded-Host": "localhost"}
                assert console.admin.get(path, headers=headers).status_code == 400
        with socket.create_connection(("127.0.0.1", console.admin.base_url.port)) as bare:
            bare.sendall(b"GET /login HTTP/1.0\r\n\r\n")
            assert bare.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize("passed_on", [{"Host": "thresher.example"}, {}])
def test_behind_a_tls_proxy(project, passed_on):
    with Console(policy=Policy.find("https://Thresher.example:443/")) as console:
        headers = passed_on | {"Origin": "https://thresher.example"}
        entered = console.stranger.post("/login", data={"secret": console.link()}, headers=headers)
        cookie = entered.headers["set-cookie"]
        assert cookie.startswith("__Host-") and "Secure" in cookie
        headers["Cookie"] = cookie.partition(";")[0]
        assert console.stranger.get("/api/me", headers=headers).status_code == 200
        moved = console.stranger.get("/keys/", headers=headers)
        assert moved.headers["location"] == "https://thresher.example/keys"


def test_every_answer_has_its_headers_and_errors_suit_their_reader(console, project):
    answers = [console.admin.get(path) for path in ("/keys", "/nothing", "/api/nothing", "/docs")]
    answers += [console.stranger.get(path) for path in ("/", "/api/me", "/static/%00")]
    project.sql("DROP TABLE thresher_keys")
    answers.append(console.admin.get("/api/me"))
    assert [one.status_code for one in answers] == [200, 404, 404, 404, 303, 401, 404, 503]
    assert "text/html" in answers[1].headers["content-type"] and answers[2].json()["detail"]
    for one in answers:
        assert "frame-ancestors 'none'" in one.headers["content-security-policy"]
        assert one.headers["x-content-type-options"] == "nosniff"
    assert answers[0].headers["cache-control"] == "no-store"


def test_metrics_are_open_only_by_option(console):
    assert console.stranger.get("/healthz").json()["ok"]
    assert console.stranger.get("/metrics").status_code == 401
    assert "thresher_database_up 1" in console.reader.get("/metrics").text
    with Console(policy=Policy(open_metrics=True)) as opened:
        assert opened.stranger.get("/metrics").status_code == 200
        assert opened.stranger.get("/openapi.json").status_code == 401


def test_head_is_answered_as_get_is_with_no_body(console):
    asked = [(console.stranger, path) for path in ("/healthz", "/login", "/", "/static/icon.svg")]
    asked += [(console.reader, path) for path in ("/metrics", "/api/me", "/api/nothing")]
    for client, path in asked:
        head, get = client.head(path), client.get(path)
        assert (head.status_code, head.content) == (get.status_code, b""), path
        assert head.headers.get("content-type") == get.headers.get("content-type")
    assert console.stranger.head("/api/me").status_code == 401
    assert console.admin.head("/api/logout").status_code == 405
