"""List the requests with which a run of a source begins."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from thresher.model import urls
from thresher.model.context import FEED, ROBOTS, SITEMAP, Context
from thresher.model.request import Request
from thresher.source import starts, step_inputs
from thresher.source.inputs import expand_start
from thresher.source.requests import Start
from thresher.source.starts import StartRequest

if TYPE_CHECKING:
    from thresher.source.source import Source


def of_source(source: "Source", watermark: str | None) -> Iterator[StartRequest]:
    """Yield the requests of `start`, `sitemaps` and `feeds`, for this watermark."""
    spec = source.spec
    origins: dict[str, None] = {}
    for start in spec.start:
        for first in of_start(source, start, watermark):
            origins[urls.origin_of(first.request.url)] = None
            yield from [first] if first.kind else []
    for kind, indexes in ((SITEMAP, spec.listed_sitemaps), (FEED, spec.feeds)):
        for index in indexes:
            request = starts.request_for(Start(url=index.url))
            yield StartRequest(request, kind, Context(entry_kind=index.page))
    for auto in (sitemap for sitemap in spec.sitemaps if sitemap.url == "auto"):
        for origin in origins:
            yield StartRequest(
                Request(f"{origin}/robots.txt"), ROBOTS, Context(entry_kind=auto.page)
            )


def of_start(source: "Source", start: Start, watermark: str | None) -> Iterator[StartRequest]:
    """Yield the requests of one entry of `start`. A ValueError says what is wrong."""
    if source.spec.watermark and watermark is None:
        watermark = source.spec.watermark.start
    entered = step_inputs.entered_after(start, source)
    for filled, values in expand_start(start, source.inputs, source.input_keys, watermark, entered):
        request = starts.request_for(filled)
        if route := source.route_in(urls.absolute(filled.url.strip()) or ""):
            request = msgspec.structs.replace(request, url=request.url + route)
        kind = start.page or source.kind_for(request.url)
        if kind is not None:
            yield StartRequest(request, kind, Context(variables=values))
        elif any(sitemap.url == "auto" for sitemap in source.spec.sitemaps):
            yield StartRequest(request, "")  # it only names the host
        else:
            raise ValueError(f"{request.url} fits no kind of page. Widen a `match`, or set `page`.")
