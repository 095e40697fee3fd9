import json
import re
from contextlib import closing
from http.client import HTTPConnection
from importlib.resources import files
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from thresher.demo.site import serve
from thresher.model.errors import ThresherError


def connect(origin):
    return closing(HTTPConnection(urlsplit(origin).netloc, timeout=10))


@pytest.fixture
def site():
    with serve() as origin, connect(origin) as connection:
        yield connection


def get(site, path, headers=None, method="GET"):
    site.request(method, path, headers=headers or {})
    response = site.getresponse()
    response.text = response.read().decode()
    return response


def crawl(site):
    """The text of every linked page, and each failure on the way."""
    pages, failures, queue = {}, [], ["/"]
    while queue:
        path = queue.pop()
        if path in pages:
            continue
        assert path.startswith("/") and not path.startswith("//"), "a link leaves the site"
        response = get(site, path)
        if response.status != 200:
            failures.append((response.status, response.getheader("Retry-After")))
            response = get(site, path)
        assert response.status == 200, path
        pages[path] = response.text
        queue += re.findall(r'(?:href|src)="([^"]*)"', response.text)
    return pages, sorted(failures)


def test_two_pages_fail_once_on_each_server_and_the_content_never_varies():
    crawls = []
    for _ in range(2):
        with serve() as origin, connect(origin) as site:
            pages, failures = crawl(site)
            assert failures == [(429, "1"), (500, None)]
            assert crawl(site) == (pages, [])
            crawls.append({path: text.replace(origin, "") for path, text in pages.items()})
    assert crawls[0] == crawls[1]


def test_three_of_the_products_are_broken_each_in_its_own_way(site):
    products = [text for path, text in crawl(site)[0].items() if "/shop/products/" in path]
    rules = [r'"sku">(TF-\d+)<', r'"price">\$[\d,]+\.\d\d<', r'"stock">\d+ left<']
    broken = [[rule for rule in rules if not re.search(rule, text)] for text in products]
    assert len(products) == 36
    assert sorted(filter(None, broken)) == [[rule] for rule in sorted(rules)]
    assert len(set(re.findall(rules[0], "".join(products)))) == 35


def test_the_disallowed_path_is_linked(site):
    (path,) = re.findall(r"Disallow: (\S+)", get(site, "/robots.txt").text)
    assert f'href="{path}"' in get(site, "/shop/").text


def test_api_pages_lead_to_every_station(site):
    origin = f"http://{site.host}:{site.port}"
    url, ids = f"{origin}/api/stations", []
    while url:
        assert url.startswith(origin)
        body = json.loads(get(site, url.removeprefix(origin)).text)
        ids += [station["id"] for station in body["results"]]
        url = body["next"]
    assert len(ids) == len(set(ids)) == body["count"] == 25


def test_articles_are_dated(site):
    paths = re.findall(r'class="story" href="([^"]+)"', get(site, "/news/").text)
    assert len(paths) == 8
    for path in paths:
        assert re.search(r"<time>\w+ \d+, 2025</time>", get(site, path).text)


def test_unchanged_page_is_not_sent_again(site):
    etag = get(site, "/", method="HEAD").getheader("ETag")
    connection = site.sock
    again = get(site, "/", {"If-None-Match": etag})
    assert (again.status, again.text, again.getheader("ETag")) == (304, "", etag)
    assert get(site, "/shop/", {"If-None-Match": etag}).status == 200
    assert site.sock is connection


def test_other_paths_are_answered_quietly(site, capfd):
    assert get(site, "/nothing").status == 404
    assert get(site, "/shop").getheader("Location") == "/shop/"
    assert capfd.readouterr() == ("", "")


def test_busy_port_is_named(site):
    with pytest.raises(ThresherError, match=f"port {site.port}"), serve(site.port):
        pass


def test_leaving_ends_open_connections():
    with serve() as origin:
        site = HTTPConnection(urlsplit(origin).netloc, timeout=10)
        get(site, "/")
    with closing(site):
        assert site.sock.recv(1) == b""


@pytest.mark.parametrize("name", ["shop", "api", "news"])
def test_source_starts_on_the_site(site, name):
    text = files("thresher.demo").joinpath(f"sources/{name}.yaml").read_text(encoding="utf-8")
    source = YAML(typ="safe").load(text)
    assert source["name"] == name
    assert get(site, source["start"].removeprefix("http://127.0.0.1:8765")).status == 200
