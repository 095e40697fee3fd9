"""A key that a source writes out in a request is sent, and neither stored nor shown."""

import json
from urllib.parse import parse_qs, quote, urlsplit

import pytest

import thresher
from thresher.source import variables
from thresher.source.credentials import WrittenCredentials, find_credentials

from support.project import SHOP_PAGES
from support.site import Reply, links, product

KEY = "MARK4e/C39+HqL=yjWDar"  # MARK survives any escaping


def found(start):
    return find_credentials({"start": start}).values


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, "abcd") for name in ("api_key", "apiKey", "X-API-KEY", "hapikey", "password")],
        *[(name, "9f8e7d6c5b4a") for name in ("key", "token", "auth", "appid", "sig", "user_key")],
        ("access_token", "12345678"),
        ("token", "my-secret-value"),
        ("token", "qwertyuiopasdfghj"),
        ("key", "123e4567-e89b-12d3-a456-426614174000"),
        ("k", "sk_live_51Habcdefghijk"),
    ],
)
def test_what_is_a_credential(name, value):
    url = "https://shop.example/"
    for start in (
        f"{url}?a=1&{name}={value}&b=2",
        [{"url": url, "query": {name: [value]}}],
        {"url": url, "form": {name: value}},
        {"url": url, "json": {"deep": [{name: value}]}},
    ):
        assert list(found(start).values()) == [value]


@pytest.mark.parametrize(
    "query",
    [
        *("sort_key=price", "keyword=9f8e7d6c5b4a", "key=oak-dining-table-2024", "token=ethereum"),
        *("pageToken=9f8e7d6c5b4a", "session=2024", "pin=110001", "license_key=apache-2.0"),
        *("product_key=9f8e7d6c5b4a", "token=0x6b175474e89094c4", "password=true", "q=sk-telecom"),
        *("pass=Gotthard", "pass=7-day-ticket", "credential=CPA-2024", "q=sk-telecom-2024-report"),
        *("next_token=9f8e7d6c5b4a9f8e7d6c5b4a", "shop_key=123e4567-e89b-12d3-a456-426614174000"),
        *("api_key=${KEY}", "api_key={keys.key}", "api_key=", "key=9f8e7d6c5b4a&key=1a2b3c4d5e6f"),
    ],
)
def test_what_is_not(query):
    assert found(f"https://shop.example/?{query}") == {}


def test_two_keys_have_two_names():
    urls = [f"https://shop.example/?api_key={key}" for key in ("first", "first2", "first")]
    assert [text[21:] for text in find_credentials({"start": urls}).texts.values()] == [
        f"?api_key=${{REDACTED_API_KEY{ending}}}" for ending in ("", "_2", "")
    ]


@pytest.fixture
def api(project, site):
    """A site that wants the key, and repeats it in its links. Returns a writer of its source."""

    def wanting(page):
        def answer(request):
            sent = parse_qs(urlsplit(request.path).query or request.body.decode()).get("api_key")
            sent = sent or [json.loads(request.body or "{}").get("api_key", "")]
            return page(quote(sent[0], safe="")) if sent[0].startswith(KEY) else 403

        return answer

    site["/"] = wanting(lambda key: links(f"/p/1?api_key={key}", "/p/2", f"/p/3?api_key={key}"))
    site["/p/1"], site["/p/2"] = wanting(lambda key: product("S1")), product("S2")

    def write(way="query", key=KEY):
        if way == "url":
            return project.source(site, start=f"{site.url}/?api_key={quote(key, safe='')}")
        return project.source(site, start={"url": f"{site.url}/", way: {"api_key": key}})

    return write


def in_the_database(project):
    tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if not (file := project.folder / ".thresher/thresher.db").exists():
        tables = "SELECT tablename FROM pg_tables WHERE tablename LIKE 'thresher%'"
    rows = repr([project.sql(f"SELECT * FROM {name}") for (name,) in project.sql(tables)])
    return rows + (repr(file.read_bytes()) if file.exists() else "")


def shown(project):
    commands = (["export", "shop", "--provenance"], ["changes", "shop"], ["dead", "list", "shop"])
    return "".join(project.cli(*words).stdout for words in commands)


def archived(project):
    files = (item for item in (project.folder / ".thresher/archive").rglob("*") if item.is_file())
    return b"".join(item.read_bytes() for item in files)


@pytest.mark.parametrize("way", ["url", "query", "form", "json"])
def test_it_is_sent_and_not_stored(project, api, way):
    thresher.run(api(way))
    assert set(project.prices()) == {"S1", "S2"}
    assert "/p/1?api_key=${REDACTED_API_KEY}" in shown(project)
    assert "MARK" not in in_the_database(project) + shown(project)
    assert b"MARK" not in archived(project) and b"REDACTED_API_KEY" in archived(project)


def test_a_new_key_changes_nothing_and_the_stored_copy_replays(project, site, api):
    thresher.run(api())
    before = list(thresher.changes("shop"))
    source = api(key=f"{KEY}-new")
    assert thresher.run(source).published
    source.unlink()
    assert thresher.replay("shop").published and list(thresher.changes("shop")) == before
    assert "not stored" in project.cli("run", "shop", code=2).stderr


def test_a_value_that_is_no_secret_is_a_letter_whose_remedy_works(project, site):
    site["/"], site["/p/1"] = links("/p/1"), product("9f8e7d6c5b4a")
    thresher.run(project.source(site, start=f"{site.url}/?token=9f8e7d6c5b4a"))
    [letter] = project.dead()
    assert "give it through `inputs`" in letter["reason"]
    start, inputs = f"{site.url}/?token={{coin}}", {"coin": ["9f8e7d6c5b4a"]}
    thresher.run(project.source(site, start=start, inputs=inputs))
    assert set(project.prices()) == {"9f8e7d6c5b4a"}


def test_a_short_value_is_masked_only_as_its_own_parameter(project, site):
    site["/"] = links("/p/1?id=1234&x_pwd=1234", "/p/2?auth%5Bpassword%5D=1234")
    site["/p/1"], site["/p/2"] = product("1234"), product("S2")
    thresher.run(project.source(site, start=f"{site.url}/?auth[password]=1234"))
    assert set(project.prices()) == {"1234", "S2"}
    assert "/p/1?id=1234&x_pwd=1234" in shown(project)
    assert "%5D=${REDACTED_AUTH_PASSWORD}" in shown(project)


@pytest.mark.parametrize("text", ["victorias-secret", "/list?brand=victorias-secret"])
def test_data_that_a_parameter_only_seems_to_hide_is_never_published_masked(project, site, text):
    site["/"], site["/p/1"] = links("/p/1"), product(text)
    summary = thresher.run(project.source(site, start=f"{site.url}/?secret=victorias-secret"))
    assert summary.status != "ok" and "`inputs`" in project.dead()[0]["reason"]


def test_an_edit_of_what_may_be_an_id_makes_a_new_page(project, site):
    site["/"] = lambda request: links(f"/p/{request.path[-1]}")
    site["/p/1"], site["/p/2"] = product("S1"), product("S2")
    pages = {name: kind | {"every": "1d"} for name, kind in SHOP_PAGES.items()}
    for sheet in "12":
        source = project.source(
            site, start=f"{site.url}/?key=1BxiMVs0XRA5nFMdK{sheet}", pages=pages
        )
        project.cli("run", source, "--due")
    assert "/p/2" in site.paths


def test_it_is_sent_as_it_was_written_and_is_not_kept_in_a_comment(project, site):
    site["/"], site["/p/1"] = links("/p/1"), product("S1")
    source = project.source(site, start=f"{site.url}/?api_key={KEY}==;v=2")
    source.write_text(f"# curl '/?api_key={KEY}==;v=2'\n{source.read_text()}")
    thresher.run(source)
    assert f"/?api_key={KEY}==;v=2" in site.paths and "MARK" not in in_the_database(project)


def as_release_0_1(monkeypatch, work):
    with monkeypatch.context() as patch:
        patch.setattr(variables, "find_credentials", lambda data: WrittenCredentials())
        work()


@pytest.mark.parametrize("way", ["url", "form", "json"])
def test_what_was_stored_is_masked_by_the_next_run(project, api, way, each_database, monkeypatch):
    def warnings():
        return [
            item for item in thresher.doctor() if item["check"] == "credentials" and item["remedy"]
        ]

    source = api(way)
    as_release_0_1(monkeypatch, lambda: thresher.run(source))
    assert "MARK" in shown(project) and "api_key is stored" in warnings()[0]["detail"]
    thresher.add(source)
    assert warnings()  # the rows still have it
    changes = len(list(thresher.changes("shop")))
    assert "change them at the site" in project.cli("run", source).stderr
    assert set(project.prices()) == {"S1", "S2"} and len(list(thresher.changes("shop"))) == changes
    assert "MARK" not in in_the_database(project) + shown(project) and warnings() == []
    project.cli("archive", "verify")


def test_that_run_leaves_the_same_value_alone_elsewhere(project, site, monkeypatch):
    site["/"], site["/p/1"] = links("/p/1"), product("size=1234&id=1234")
    source = project.source(site, start=f"{site.url}/?pwd=1234")
    as_release_0_1(monkeypatch, lambda: thresher.run(source))
    thresher.run(source)
    assert set(project.prices()) == {"size=1234&id=1234"} and "pwd=1234" not in shown(project)
    assert len(list(thresher.changes("shop"))) == 1


def test_a_replay_before_that_run_loses_nothing(project, api, monkeypatch):
    source = api()
    as_release_0_1(monkeypatch, lambda: thresher.run(source))
    thresher.replay(source)
    assert set(project.prices()) == {"S1", "S2"}


def test_a_stored_copy_that_has_the_key_goes_on_running(project, api, monkeypatch):
    source = api()
    as_release_0_1(monkeypatch, lambda: thresher.add(source))
    source.unlink()
    for _ in range(2):
        thresher.run("shop")
        assert set(project.prices()) == {"S1", "S2"} and "MARK" not in shown(project)


def test_a_token_in_the_path_of_a_variable_and_in_a_header_is_not_stored(
    project, site, monkeypatch
):
    token = "MARK9f8e7d6c5b4a3210"
    site[f"/iphone15promax-cases/{token}.html"] = links("/p/1", f"{token}/2")
    site["/p/1"] = Reply(product("S1"), headers={"X-Auth-Token": "MARK"})
    monkeypatch.setenv("FEED", f"{site.url}/iphone15promax-cases/{token}.html")
    thresher.run(project.source(site, start="${FEED}"))
    assert set(project.prices()) == {"S1"}
    assert "MARK" not in in_the_database(project) and b"MARK" not in archived(project)
    assert b"/iphone15promax-cases/$" in archived(project)


def test_an_id_in_that_path_stays_where_a_pattern_needs_it(project, site, monkeypatch):
    base = "/9f8e7d6c5b4a3210"
    site[f"{base}/"], site[f"{base}/p/1"] = links(f"{base}/p/1"), product("S1")
    monkeypatch.setenv("BASE", site.url + base)
    source = project.source(site, start="${BASE}/")
    source.write_text(source.read_text().replace('"/p/"', '"${BASE}/p/"'))
    assert "${BASE}/p/" in source.read_text()
    thresher.run(source)
    assert set(project.prices()) == {"S1"}


HEX = "MARK9f8e7d6c5b4a3210f0e1d2c3b4a5"


@pytest.mark.parametrize(
    "start",
    [
        *(f"/?{name}={HEX}" for name in ("feed_token", "mashape-key", "accessCode", "bearer")),
        *(f"/sk_live_{HEX}/x", f"/x;api_key={HEX}/y?a=b", "/?user=bob&pass=MARK"),
        {"form": {"token_auth": HEX}},
        {"json": {"params": f"apiKey={HEX}&q=x"}},
        {"json": {"variables": json.dumps({"api_key": HEX})}},
        {"json": {"query": f'query($password: String) {{ items(apiKey: "{HEX}") {{ id }} }}'}},
        {"headers": {"Referer": f"https://shop.example/?api_key={HEX}"}},
    ],
    ids=repr,
)
def test_other_places_for_a_key(project, site, start):
    def echo(request):
        sent = f"{request.path} {request.body.decode()} {request.headers.get('Referer')}"
        return links("/p/1") + f"<!-- {sent} -->" if "MARK" in sent else 403

    site["*"], site["/p/1"] = echo, product("S1")
    start = {"url": site.url + start} if isinstance(start, str) else {"url": site.url} | start
    thresher.run(project.source(site, start=start | {"page": "listing"}))
    assert set(project.prices()) == {"S1"}
    assert "MARK" not in in_the_database(project) and b"MARK" not in archived(project)


@pytest.mark.parametrize(
    "fetch",
    [
        {"cookies": {"sid": HEX}},
        {"headers": {"Cookie": f"lang=en; session={HEX}"}},
        {"headers": {"Authorization": f"Bearer {HEX}"}},
    ],
)
def test_a_header_or_cookie_that_a_page_repeats_is_not_archived(project, site, fetch):
    site["/"], site["/p/1"] = links(f"/p/1?s={HEX}"), product("S1")
    thresher.run(project.source(site, fetch=fetch))
    assert set(project.prices()) == {"S1"} and f"/p/1?s={HEX}" in site.paths
    assert "MARK" not in in_the_database(project) and b"MARK" not in archived(project)


@pytest.mark.parametrize(
    ("keys", "kept"),
    [
        ({"start": f"https://{HEX}:x@shop.example/"}, "@shop.example"),
        ({"start": "https://MARK@shop.example/"}, "@shop.example"),
        ({"start": "https://bob:MARK@shop.example/"}, "bob"),
        ({"fetch": {"proxy": "http://MARK:@proxy.example:8000"}}, "proxy.example"),
        ({"login": {"url": "https://shop.example/", "fill": {"email": "bob", "x": "MARK"}}}, "bob"),
        ({"login": {"url": "https://shop.example/", "fill": {"n": "bob", "senha": "MARK"}}}, "bob"),
    ],
)
def test_a_user_or_a_field_that_is_the_credential_is_not_stored(project, site, keys, kept):
    file = project.source(site, **{"start": "https://shop.example/"} | keys)
    file.write_text(f"# was: https://shop.example/?api_key=MARK{HEX}&page=2\n{file.read_text()}")
    text = thresher.load(file).text
    assert "MARK" not in text and kept in text and "&page=2" in text


def test_a_draft_takes_the_key_from_a_variable(project, site):
    site["/"] = "<ul>" + "".join(f"<li><h3>Stool {n}</h3><b>${n}.50</b></li>" for n in range(9))
    said = project.cli("new", f"{site.url}/?apikey={HEX}", "--rate", "100/s", "-o", "shop.yaml")
    assert "APIKEY=…" in said.stderr and "MARK" not in (project.folder / "shop.yaml").read_text()
    (project.folder / ".env").write_text(f"APIKEY={HEX}")
    assert thresher.run("shop.yaml").records.created == 9 and site.paths[-1].endswith(HEX)
