"""Which page of a source another tool's request was for."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from thresher.crawl import paging
from thresher.model import jsontext, limits, urls
from thresher.model.capture import Response
from thresher.model.context import Context
from thresher.model.request import Request
from thresher.ops.warc.http import Sent, Skip
from thresher.source.source import Source, is_standalone
from thresher.store.upkeep.imports import Standing

_READABLE = re.compile("^(text|application)/[^;]*(html|json|xml)|^$", re.IGNORECASE)


class Pages:
    def __init__(self, source: Source) -> None:
        self._source, self._dropped = source, source.spec.drop_params
        self._starts: dict[tuple[str, str], list[Request]] = defaultdict(list)
        self._first_urls = set()
        for start in source.starts:
            kind = source.spec.pages.get(start.kind)
            request = paging.first_request(start.request, kind.paginate if kind else None)
            self._first_urls.add(urls.canonical(request.url, self._dropped))
            if not request.is_plain:
                self._starts[request.method, _address(request.url)].append(request)

    def url_of(self, written: str) -> str:
        """As the source would have stored it."""
        url = urls.absolute(written)
        if url is None or not urls.is_web(url):
            raise Skip("not http or https")
        if len(url) > limits.URL_LENGTH:
            raise Skip("a URL that is too long")
        url = urls.without_credentials(urls.without_fragment(url)) + self._source.route_in(url)
        url = self._source.secrets.mask(url)
        if not self._source.scope.admits(url):
            raise Skip("out of scope")
        with suppress(TimeoutError):
            if self._source.denies(url):
                raise Skip("denied")
        return url

    def is_start(self, written: str) -> bool:
        with suppress(Skip):
            return urls.canonical(self.url_of(written), self._dropped) in self._first_urls
        return False

    def request_for(self, url: str, sent: Sent) -> Request:
        """Only a start sends more than a GET, so any other body, such as a login's, is not kept."""
        like = self._like(sent.method, url)
        if sent.method == "GET":
            return Request(url, headers=like.headers if like else ())
        if like is None:
            method = sent.method if re.fullmatch("[A-Z]{3,7}", sent.method) else "request"
            raise Skip(f"a {method} that the source does not send")
        text = self._source.secrets.mask(sent.body.decode(errors="replace"))
        request = Request(url, sent.method, like.headers)
        if like.json is not None:
            try:
                body = _in_order_of(jsontext.loads(like.json), jsontext.loads(text))
            except (msgspec.MsgspecError, RecursionError):
                raise Skip(f"a {sent.method} that the source does not send") from None
            return msgspec.structs.replace(request, json=jsontext.dumps(body))
        form = tuple(parse_qsl(text, keep_blank_values=True))
        return msgspec.structs.replace(
            request, form=form if form or like.form is not None else None
        )

    def _like(self, method: str, url: str) -> Request | None:
        """A start with that method and address, which later pages of it keep."""
        starts = self._starts.get((method, _address(url)), [])
        same = (one for one in starts if one.url == url)
        return next(same, starts[0] if starts else None)

    def standing(self, request: Request, response: Response, *, unlinked: bool) -> Standing:
        kind = self._kind_alone(response) if unlinked and response.status == 200 else ""
        return Standing(self.id_of(request), request, kind, checked_at=response.fetched_at)

    def id_of(self, request: Request) -> bytes:
        return request.identity(self._dropped)

    def _kind_alone(self, response: Response) -> str:
        """The kind that reads it with no link to say more. A catch-all takes no image."""
        source, name = self._source, None
        with suppress(TimeoutError):
            name = source.kind_for(response.url)
        if name is None or name in source.kinds_that_need_input:
            return ""
        kind = source.spec.pages[name]
        fits = kind.match or _READABLE.search(response.header("content-type") or "")
        needs_an_entry = any(finder.entry for finder in kind.finders())
        return name if fits and is_standalone(kind) and not needs_an_entry else ""

    def from_export(self, page: Standing, *, unlinked: bool) -> Standing:
        """Anyone may have written the file, so it is held to the same rules."""
        try:
            Context.decode(page.context)
        except (msgspec.MsgspecError, RecursionError):
            unlinked = False
        url = self.url_of(page.request.url)
        like = self._like(page.request.method, url)
        request = msgspec.structs.replace(
            page.request, url=url, headers=like.headers if like else ()
        )
        page = msgspec.structs.replace(page, request=request)
        is_read = unlinked and page.kind in self._source.extractor_versions
        return page if is_read else msgspec.structs.replace(page, kind="", context="")


def _address(url: str) -> str:
    return urls.canonical(url).partition("?")[0]


def _in_order_of(model: Any, value: Any) -> Any:
    """The order of keys is part of a page's identity, and no part of JSON's meaning."""
    if not (isinstance(model, dict) and isinstance(value, dict)):
        return value
    keys = dict.fromkeys([*(key for key in model if key in value), *value])
    return {key: _in_order_of(model.get(key), value[key]) for key in keys}
