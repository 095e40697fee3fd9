"""`fetch.proxy`: the ways to write a pool, and the mistakes that are refused."""

import pytest

import thresher
from thresher.model.errors import SourceError
from thresher.model.secrets import Secrets
from thresher.source.proxies import pool

A, B = "http://ann:p,w;d@a.example:3128", "socks5h://[::1]"


@pytest.mark.parametrize(
    "listed", [f"{A} {B}", f"{A},{B}", f"{A}; {B}, {A},", f'["{A}", "{B}"]', f'["{A}","{B}"]']
)
def test_a_variable_may_hold_a_list(listed):
    found = pool("${ALL}", Secrets({"ALL": listed}))
    assert [proxy.url for proxy in found] == [A, B]
    assert [proxy.name for proxy in found] == ["http://a.example:3128", "socks5h://[::1]:1080"]


def test_a_session_follows_its_user_and_address_and_not_its_place():
    urls = ["http://one:x@gate.example", "http://two:x@gate.example", "http://two:y@gate.example"]
    first, again = (
        {proxy.url: proxy.session for proxy in pool(order, Secrets({}))}
        for order in (urls, [*urls[1:], B, urls[0]])
    )
    assert len({*first.values()}) == 3 and first.items() <= again.items()
    assert len({proxy.name for proxy in pool(urls, Secrets({}))}) == 3


@pytest.mark.parametrize(
    ("proxy", "words"),
    [
        ([], "a list of them"),
        ([A, "socks4://ann:hunter2@a.example"], "must begin with"),
        ("http://ann:hunter2/x@a.example", "Percent-encode"),
        (f"{A}, http://bob:hunter2@b.example", "Write them as a list"),
        ("${LISTED}", "URL 2 in ${LISTED} must begin with"),
    ],
)
def test_a_mistake_is_named_without_the_password(project, site, monkeypatch, proxy, words):
    monkeypatch.setenv("LISTED", f"{A}\nb.example:80:bob:hunter2\n")
    with pytest.raises(SourceError) as raised:
        thresher.load(project.source(site, fetch={"proxy": proxy}))
    assert words in str(raised.value) and "hunter2" not in str(raised.value)


def test_written_passwords_are_not_stored(project, site):
    written = ["http://ann:hunter2-a@a.example", "socks5://bob:hunter2-b@b.example"]
    assert "hunter2" not in thresher.load(project.source(site, fetch={"proxy": written})).text
