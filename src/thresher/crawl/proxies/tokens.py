"""Renew the tokens in a request that was made from a page of another session.

A CSRF token or a view state is good only with the cookie that it was issued with.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, quote, quote_plus

from msgspec.structs import replace

from thresher.model.extraction import Link
from thresher.model.job import Job
from thresher.model.request import Pairs, Request
from thresher.model.secrets import escape_for_json
from thresher.model.token_names import may_belong_to_a_session

_JSON_PAIR = re.compile(r'"([\w.-]+)":\s*"([^"\\]*)"')
_PAGES_REMEMBERED = 50


def has_token(request: Request) -> bool:
    """Return True if a request has a value that may be good in only one session."""
    return bool(request.same_as or request.turn) or any(_tokens_in(request))


class Tokens:
    """The requests with tokens that the pages which were repeated in one session make now."""

    def __init__(self) -> None:
        self._offered: dict[int, dict[bytes, list[Request]]] = {}  # by job, then by all but tokens
        self._renewed: dict[str, str] = {}  # by the old value, which may be passed on down

    def knows(self, job_id: int | None) -> bool:
        """Return True if that job was repeated."""
        return job_id in self._offered

    def learn(self, job_id: int, links: Iterable[Link]) -> None:
        """Keep those of a repeated page's links that have tokens."""
        self._offered.pop(job_id, None)
        offered = self._offered[job_id] = {}
        for request in filter(has_token, (link.request_to(link.url) for link in links)):
            offered.setdefault(_rest_of(request), []).append(request)
        if len(self._offered) > _PAGES_REMEMBERED:
            del self._offered[next(iter(self._offered))]

    def renew(self, job: Job) -> Request:
        """Return a job's request as its page would make it in this session.

        A value that differs among the links that it might be taken from names an item, and stays.
        """
        request, offered = job.request, self._offered.get(job.parent or 0, {})
        if not has_token(request):
            return request
        alike = offered.get(_rest_of(request), [])
        links = alike or [link for some in offered.values() for link in some]
        for name, old in _tokens_in(job.request):
            values = {value for link in links for key, value in _tokens_in(link) if key == name}
            if value := values.pop() if len(values) == 1 else self._renewed.get(old):
                self._renewed[old] = value
                request = _replaced(request, name, old, value)
        if len(alike) == 1 and (request.same_as or alike[0].url == request.url):
            new = alike[0]  # its page knows every token, whatever its name
            return replace(request, url=new.url, headers=new.headers, form=new.form, json=new.json)
        return request


def _tokens_in(request: Request) -> Iterator[tuple[str, str]]:
    query, body = parse_qsl(request.url.partition("?")[2]), _JSON_PAIR.findall(request.json or "")
    for name, value in (*query, *(request.form or ()), *request.headers, *body):
        # With a `$` it could name a variable, which scraped text must never come to do.
        if value and "$" not in value and may_belong_to_a_session(name):
            yield name, value


def _rest_of(request: Request) -> bytes:
    """Return what identifies a request among its page's links, whatever its tokens."""
    if request.turn:
        return b"the next page"
    for name, value in list(_tokens_in(request)):
        request = _replaced(request, name, value, "")
    return request.identity()


def _replaced(request: Request, name: str, old: str, new: str) -> Request:
    def in_query(pair: str) -> str:
        is_token = parse_qsl(pair) == [(name, old)]
        return f"{quote_plus(name)}={quote(new, safe='')}" if is_token else pair

    def in_json(pair: re.Match[str]) -> str:
        is_token = pair.groups() == (name, old)
        return f'"{name}":"{escape_for_json(new)}"' if is_token else pair[0]

    def in_pairs(pairs: Pairs) -> Pairs:
        return tuple((name, new) if pair == (name, old) else pair for pair in pairs)

    address, mark, query = request.url.partition("?")
    return replace(
        request,
        url=address + mark + "&".join(map(in_query, query.split("&"))),
        form=request.form and in_pairs(request.form),
        headers=in_pairs(request.headers),
        json=request.json and _JSON_PAIR.sub(in_json, request.json),
    )
