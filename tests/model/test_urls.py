import subprocess
import sys

import pytest

from thresher.model import urls

from support.cases import load_cases


def test_public_cases_follow_the_url_standard():
    for case in load_cases("urls"):
        resolve = urls.resolver(case["base"]) if case["base"] else urls.absolute
        assert resolve(case["input"]) == case["expected"].get("href"), case["id"]


def test_links_resolve_on_a_host_that_is_not_valid_punycode():
    assert urls.resolver("http://xn--a.example/a/")("b") == "http://xn--a.example/a/b"
    assert urls.resolver("http://a.example/")("//xn--a.example") == "http://xn--a.example/"


def test_what_is_no_url_gives_none():
    assert urls.resolver("no base")("a") is None
    assert urls.resolver("no base")("http://a.example") == "http://a.example/"
    assert urls.resolver("http://a.example/")("\ud800") is None


def canonical(path):
    return urls.canonical(urls.absolute(f"https://a.example{path}"), ["sid", "ref_*", "f[sort]"])


@pytest.mark.parametrize(
    "paths",
    [
        ("/?b=2&a=1#top", "/?a=1&b=2&utm_source=x", ":443/x/../?a=1&&b=2&GCLID=1"),
        ("", "/?", "/?sid=1&ref_a=2", "/?f[sort]=a", "/?f%5Bsort%5D=a"),
        ("/~é", "/%7e%c3%a9"),
        ("/^a", "/%5ea"),
        ("/?q=a+b", "/?q=a%20b", "/?q=a b"),
    ],
)
def test_spellings_of_one_page(paths):
    assert len(set(map(canonical, paths))) == 1


@pytest.mark.parametrize(
    "paths",
    [
        ("/a", "/A", "/a/", "/a?side=1", "/a?fs=1", ":8443/a"),
        ("/a/b", "/a%2Fb", "/a+b", "/a%20b"),
        ("/?a=1&a=2", "/?a=2&a=1", "/?a=1%26a=2", "/?a=1"),
        ("/?q=a+b", "/?q=a%2Bb"),
    ],
)
def test_different_pages_stay_apart(paths):
    assert len(set(map(canonical, paths))) == len(paths)


@pytest.mark.parametrize(
    ("url", "host", "bare"),
    [
        ("http://a.example/@b:1", "a.example:80", "http://a.example/@b:1"),
        ("https://u:p@a.example/?c@d", "a.example:443", "https://a.example/?c@d"),
        ("https://[2001:db8::1]/", "[2001:db8::1]:443", "https://[2001:db8::1]/"),
        ("http://u@[2001:db8::1]:81/", "[2001:db8::1]:81", "http://[2001:db8::1]:81/"),
    ],
)
def test_a_host_is_a_name_and_a_port(url, host, bare):
    assert (urls.host_of(url), urls.without_credentials(url)) == (host, bare)


def test_a_resolver_that_is_never_freed_prints_nothing_at_exit():
    program = (
        "import gc; from thresher.model import urls\n"
        "kept = [urls.resolver('http://a.example/')]; kept[0]('b'); kept.append(kept); gc.freeze()"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
