"""Work out which of a source's pages another tool's request was for."""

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
from thresher.ops.warc.http import SentRequest, SkipRecord
from thresher.source.source import Source
from thresher.store.maintenance.warc_pages import ArchivedPage

_READABLE = re.compile("^(text|application)/[^;]*(html|json|xml)|^$", re.IGNORECASE)


class PageMatcher:
    """Maps imported URLs and requests to the pages of one source."""

    def __init__(self, source: Source) -> None:
        self._source, self._dropped = source, source.spec.drop_params
        self._starts: dict[tuple[str, str], list[Request]] = defaultdict(list)
        self._first_urls = set()
        for start in source.starts:
            kind = source.spec.pages.get(start.kind)
            request = paging.first_request(start.request, kind.paginate if kind else None)
            self._first_urls.add(urls.canonical(request.url, self._dropped))
            if not request.is_plain:
                self._starts[request.method, _without_query(request.url)].append(request)

    def url_of(self, written: str) -> str:
        """Return a URL as the source would have stored it. Raises SkipRecord if it would not."""
        url = urls.absolute(written)
        if url is None or not urls.is_web(url):
            raise SkipRecord("not http or https")
        if len(url) > limits.URL_LENGTH:
            raise SkipRecord("a URL that is too long")
        url = urls.without_credentials(urls.without_fragment(url)) + self._source.route_in(url)
        url = self._source.secrets.mask(url)
        if not self._source.scope.admits(url):
            raise SkipRecord("out of scope")
        with suppress(TimeoutError):
            if self._source.denies(url):
                raise SkipRecord("denied")
        return url

    def is_start(self, written: str) -> bool:
        """Return True if a URL is one of the source's start pages."""
        with suppress(SkipRecord):
            return urls.canonical(self.url_of(written), self._dropped) in self._first_urls
        return False

    def request_for(self, url: str, sent: SentRequest) -> Request:
        """Return the source's own form of a recorded request. Raises SkipRecord if it has none.

        Only a start sends more than a GET, so any other body, such as a login's, is not kept.
        """
        similar = self._similar_start(sent.method, url)
        if sent.method == "GET":
            return Request(url, headers=similar.headers if similar else ())
        if similar is None:
            method = sent.method if re.fullmatch("[A-Z]{3,7}", sent.method) else "request"
            raise SkipRecord(f"a {method} that the source does not send")
        text = self._source.secrets.mask(sent.body.decode(errors="replace"))
        request = Request(url, sent.method, similar.headers)
        if similar.json is not None:
            try:
                body = _in_order_of(jsontext.loads(similar.json), jsontext.loads(text))
            except (msgspec.MsgspecError, RecursionError):
                raise SkipRecord(f"a {sent.method} that the source does not send") from None
            return msgspec.structs.replace(request, json=jsontext.dumps(body))
        form = tuple(parse_qsl(text, keep_blank_values=True))
        return msgspec.structs.replace(
            request, form=form if form or similar.form is not None else None
        )

    def _similar_start(self, method: str, url: str) -> Request | None:
        """Return a start with that method and address, which its later pages share."""
        starts = self._starts.get((method, _without_query(url)), [])
        same = (start for start in starts if start.url == url)
        return next(same, starts[0] if starts else None)

    def page_for(self, request: Request, response: Response, *, unlinked: bool) -> ArchivedPage:
        """Return the page that a response stands for. With `unlinked`, a replay starts from it."""
        kind = self._standalone_kind(response) if unlinked and response.status == 200 else ""
        return ArchivedPage(self.id_of(request), request, kind, checked_at=response.fetched_at)

    def id_of(self, request: Request) -> bytes:
        """Return the id of the page that a request is for."""
        return request.identity(self._dropped)

    def _standalone_kind(self, response: Response) -> str:
        """Return the kind that can read a page without a link to it, or "".

        A kind that matches every URL takes only HTML, JSON and XML.
        """
        source, name = self._source, None
        with suppress(TimeoutError):
            name = source.kind_for(response.url)
        if name is None or name in source.kinds_that_need_input:
            return ""
        kind = source.spec.pages[name]
        fits = kind.match or _READABLE.search(response.header("content-type") or "")
        needs_an_entry = any(finder.entry for finder in kind.finders())
        return name if fits and kind.is_standalone and not needs_an_entry else ""

    def from_export(self, page: ArchivedPage, *, unlinked: bool) -> ArchivedPage:
        """Check a page from an export's note like any other, since anyone may have written it."""
        try:
            Context.decode(page.context)
        except (msgspec.MsgspecError, RecursionError):
            unlinked = False
        url = self.url_of(page.request.url)
        similar = self._similar_start(page.request.method, url)
        request = msgspec.structs.replace(
            page.request, url=url, headers=similar.headers if similar else ()
        )
        page = msgspec.structs.replace(page, request=request)
        is_read = unlinked and page.kind in self._source.extractor_versions
        return page if is_read else msgspec.structs.replace(page, kind="", context="")


def _without_query(url: str) -> str:
    return urls.canonical(url).partition("?")[0]


def _in_order_of(model: Any, value: Any) -> Any:
    """Order `value`'s keys like `model`'s. The order is part of a page's identity."""
    if not (isinstance(model, dict) and isinstance(value, dict)):
        return value
    keys = dict.fromkeys([*(key for key in model if key in value), *value])
    return {key: _in_order_of(model.get(key), value[key]) for key in keys}
