import gzip
import json
from base64 import b64encode
from urllib.parse import quote

import thresher

from support.site import Reply, links, product, raw, redirect

# Each holds MARK, which survives any escaping.
SECRETS = {
    name: f"MARK{name.lower()}/+=&9" for name in ("QUERY", "HEADER", "COOKIE", "BODY", "PASS")
}
BASIC = b64encode(f"me:{SECRETS['PASS']}".encode()).decode()


def source_with_secrets(project, site, **keys):
    (project.folder / ".env").write_text("".join(f"{k}='{v}'\n" for k, v in SECRETS.items()))
    start = [
        {"url": f"http://me:${{PASS}}@{site.host}/", "query": {"key": "${QUERY}"}},
        {"url": f"{site.url}/post", "json": {"key": "${BODY}"}, "headers": {"X-Own": "${BODY}"}},
    ]
    fetch = {
        "headers": {"X-Key": "${HEADER}", "X-Plain": "plain", "Accept-Language": "de"},
        "cookies": {"id": "${COOKIE}"},
        "retries": 0,
    }
    return project.source(site, start=start, fetch=fetch | keys.pop("fetch", {}), **keys)


def test_credentials_go_only_to_the_sources_own_hosts(project, site, new_site, monkeypatch):
    other = new_site()
    other.stock(2)
    monkeypatch.setenv("CONTACT", "me@shop.example")
    site["/"] = links(f"{other.url}/p/1?key=${{QUERY}}")
    site["/post"] = redirect(f"{other.url}/p/2?key={quote(SECRETS['QUERY'])}", 307)
    fetch = {"user_agent": "examplebot (${CONTACT})"}
    thresher.run(source_with_secrets(project, site, hosts=[other.host], fetch=fetch))
    get, post = sorted(site.requests, key=lambda request: request.method)
    assert get.path == f"/?key={quote(SECRETS['QUERY'], safe='')}"
    assert [get.headers[name] for name in ("Authorization", "X-Key", "Cookie", "X-Own")] == [
        *(f"Basic {BASIC}", SECRETS["HEADER"], f"id={SECRETS['COOKIE']}", None)
    ]
    assert json.loads(post.body)["key"] == post.headers["X-Own"] == SECRETS["BODY"]
    assert len(other.requests) == 2
    for request in other.seen:
        assert "MARK" not in f"{request.path}{request.headers}{request.body}"
        assert not {"Authorization", "Cookie", "X-Key", "X-Plain", "X-Own"} & set(request.headers)
        assert request.headers["Accept-Language"] == "de"
        assert request.headers["User-Agent"] == "examplebot (me@shop.example)"


def test_a_secret_is_never_stored_or_shown_however_a_site_repeats_it(project, site, each_database):
    def echo(request):
        return f"{request.path} {request.headers} {request.body}"

    def zipped(request):
        headers = {"Content-Encoding": "gzip", "ETag": request.headers["X-Key"]}
        return Reply(gzip.compress(product("S1", echo(request)).encode()), headers=headers)

    def wide(request):
        page = product(SECRETS["HEADER"]).encode("utf-16")
        return Reply(page, headers={"Content-Type": "text/html"})

    key = SECRETS["QUERY"]
    pages = {
        "zipped": zipped,
        "wide": wide,
        "error": lambda request: Reply(echo(request), 500),
        "moved": lambda request: redirect(f"/p/good?from={quote(request.path, safe='')}"),
        "garbled": raw(b"HTTP/1.1 200 OK\r\n", b"x" * 900, f" {key} ".encode() * 20, b"\r\n\r\n"),
        "cut-off": raw(b"HTTP/1.1 200 OK\r\nX: ", b"x" * 90, key.encode(), b"x" * 70_000),
        "status": raw(f"HTTP/1.1 403 {key}\r\n\r\n".encode()),
        "escaped": product(key.replace("/", "&#x2F;").replace("&9", "&amp;9")),
        "dropped": raw(),
        "good": product("S2"),
    }
    site["/"] = links(*(f"/p/{name}?key={quote(key, safe='')}" for name in pages))
    site.pages |= {f"/p/{name}": page for name, page in pages.items()}
    site["/post"] = site["/robots.txt"] = echo
    results = [project.cli("run", source_with_secrets(project, site))]
    assert f"/p/good?key={quote(key, safe='')}" in site.paths
    assert project.prices() == {"S2": "1.00", "${QUERY}": "1.00", "${HEADER}": "1.00"}
    results.append(project.cli("export", "shop", "--provenance"))
    places = {"output": "".join(item.stdout + item.stderr for item in results).encode()}
    places |= {path: path.read_bytes() for path in project.home.rglob("*") if path.is_file()}
    for table in ("revisions", "jobs", "attempts", "captures", "dead_letters", "robots", "log"):
        places[table] = repr(project.sql(f"SELECT * FROM thresher_{table}")).encode()
    signs = (b"MARK", "MARK".encode("utf-16-le"), BASIC.encode(), b"\x1f\x8b\x08\x00")
    assert [(name, sign) for name, data in places.items() for sign in signs if sign in data] == []
