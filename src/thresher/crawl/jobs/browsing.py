"""Several requests in a row, as a visitor makes them: fill in a form, and follow where it leads."""

import asyncio
from collections.abc import Callable, Sequence

from thresher.extract import forms
from thresher.extract.document import BadPage, Document
from thresher.fetch.client import WHOLE_BODY, BodyOptions, OnSent, Sender
from thresher.fetch.failures import FetchError
from thresher.model import limits, urls
from thresher.model.capture import REDIRECTS, Exchange, Response
from thresher.model.request import Pairs, Request
from thresher.source.source import Source


class Browsing:
    """Its slot sends nothing else meanwhile, so it keeps the pace by itself."""

    def __init__(
        self,
        senders: Sequence[Sender],
        interval: float,
        on_sent: OnSent | None,
        may_ask: Callable[[str], bool],
        passed: Callable[[Exchange], object] = lambda exchange: None,
    ) -> None:
        self._senders, self._interval, self._on_sent = list(senders), interval, on_sent
        self._may_ask, self._passed = may_ask, passed
        self._last: Exchange | None = None

    async def go(
        self, request: Request, hops: int = limits.REDIRECTS, body: BodyOptions = WHOLE_BODY
    ) -> Exchange:
        """The last response. It is a redirect if that may not be followed, or is one too many."""
        for hop in range(hops + 1):
            try:
                response = await self._send(request, body)
            except FetchError as error:
                reason = f"it redirects to {urls.host_of(request.url)}: {error.reason}"
                raise (error.restated(reason) if hop else error) from None
            location = response.header("location") if response.status in REDIRECTS else None
            url = location and urls.resolver(request.url)(location)
            if not url or not urls.is_web(url) or not self._may_ask(url):
                break
            url = urls.without_credentials(urls.without_fragment(url))
            request = request.redirected(url, response.status)
        assert self._last
        return self._last

    async def _send(self, request: Request, body: BodyOptions) -> Response:
        """After a 403 it goes on with the next sender, if there is one."""
        if self._last:
            self._passed(self._last)
            await asyncio.sleep(self._interval)
        self._last = await self._senders[0].send(request, (), self._on_sent, body)
        if self._last.response.status == 403 and request.method == "GET" and self._senders[1:]:
            del self._senders[0]
            return await self._send(request, body)
        return self._last.response

    async def submit(self, page: Exchange, selector: str, fill: Pairs, source: Source) -> Exchange:
        try:
            request = forms.submission(Document(page.response, source=source), selector, fill)
        except BadPage as bad:
            raise FetchError(bad.reason, may_pass=False) from bad
        if not self._may_ask(request.url):
            reason = "the form is sent to another host, or to where robots.txt forbids"
            raise FetchError(reason, may_pass=False, chain=(request.url,))
        return await self.go(request)
