"""Send several requests in a row as a visitor would: follow redirects, and submit a form."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from thresher.extract import forms
from thresher.extract.document import BadPage, Document
from thresher.fetch import digest_auth
from thresher.fetch.client import WHOLE_BODY, BodyOptions, OnSent, Sender
from thresher.fetch.failures import FetchError
from thresher.model import limits, urls
from thresher.model.capture import REDIRECTS, Exchange, Response
from thresher.model.request import Pairs, Request
from thresher.source.source import Source


def redirect_url(response: Response) -> str | None:
    """Return the web address that a response redirects to, without fragment or password."""
    location = response.header("location") if response.status in REDIRECTS else None
    url = location and urls.resolver(response.url)(location)
    if not url or not urls.is_web(url):
        return None
    return urls.without_credentials(urls.without_fragment(url))


class Navigator:
    """Follows redirects at once, for robots.txt, logins and forms. A page's redirect is a job.

    Its host slot sends nothing else meanwhile, so it keeps the pace by itself. `on_hop` is given
    every exchange but the last.
    """

    def __init__(
        self,
        senders: Sequence[Sender],
        interval: float,
        on_sent: OnSent | None,
        may_follow: Callable[[str], bool],
        on_hop: Callable[[Exchange], object] = lambda exchange: None,
    ) -> None:
        self._senders, self._interval, self._on_sent = list(senders), interval, on_sent
        self._may_follow, self._on_hop = may_follow, on_hop
        self._last: Exchange | None = None

    async def open(
        self, request: Request, hops: int = limits.REDIRECTS, body: BodyOptions = WHOLE_BODY
    ) -> Exchange:
        """Send a request, follow its redirects, and return the last exchange.

        That is a redirect if it may not be followed, or is one too many.
        """
        for hop in range(hops + 1):
            try:
                exchange = await self._send(request, body)
            except FetchError as error:
                reason = f"it redirects to {urls.host_of(request.url)}: {error.reason}"
                raise (error.restated(reason) if hop else error) from None
            url = redirect_url(exchange.response)
            if not url or not self._may_follow(url):
                break
            request = request.redirected(url, exchange.response.status)
        return exchange

    async def submit(self, page: Exchange, selector: str, fill: Pairs, source: Source) -> Exchange:
        """Fill in a form of the page, send it, and return the exchange that it ends on."""
        try:
            request = forms.form_request(Document(page.response, source=source), selector, fill)
        except BadPage as bad:
            raise FetchError(bad.reason, may_pass=False) from bad
        if not self._may_follow(request.url):
            reason = "the form is sent to another host, or to where robots.txt forbids"
            raise FetchError(reason, may_pass=False, chain=(request.url,))
        return await self.open(request)

    async def _send(self, request: Request, body: BodyOptions) -> Exchange:
        """Send one request. After a 403 to a GET, go on with the next sender, if there is one."""
        if self._last:
            self._on_hop(self._last)
            await asyncio.sleep(self._interval)
        send = partial(self._senders[0].send, request, (), self._on_sent, body)
        self._last = await digest_auth.answering(send, partial(asyncio.sleep, self._interval))
        if self._last.response.status == 403 and request.method == "GET" and self._senders[1:]:
            del self._senders[0]
            return await self._send(request, body)
        return self._last
