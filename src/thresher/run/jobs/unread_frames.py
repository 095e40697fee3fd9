"""Tells of the frames that may hold rows, in a page that was fetched without a browser."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape

from thresher.model import urls
from thresher.model.capture import Response
from thresher.source.source import Source, url_matches

# No parser is needed for a hint, and most pages have no frame.
_FRAME = re.compile(rb"<(?:i?frame|I?FRAME)\s[^<>]{0,2000}")
_ADDRESS = re.compile(r"""\s(?:data-)?src\s*=\s*["']?([^"'\s]+)""", re.IGNORECASE)
_UNSEEN = re.compile(
    r"""\shidden\b|display:\s*none|\s(?:width|height)=["']?[01]\b""", re.IGNORECASE
)


class UnreadFrames:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._untold = {
            name
            for name, kind in source.spec.pages.items()
            if any(record.each for record in kind.record)
        }

    def notice(self, kind: str, response: Response) -> str | None:
        """At most one for each kind of page that lists rows."""
        if kind not in self._untold or "html" not in (response.header("content-type") or ""):
            return None
        if not (url := next(filter(self._is_wanted, _frames_in(response)), None)):
            return None
        self._untold.remove(kind)
        return (
            f"{kind}: the frame {self._source.secrets.mask(url).partition('?')[0][:200]} was not "
            "read. If it has rows, set `fetch.levels: [browser]`. "
            "If it has none, list it in `fetch.browser.ignore`."
        )

    def _is_wanted(self, url: str) -> bool:
        source = self._source
        left_out = (*source.spec.deny, *source.spec.fetch.browser.ignore)
        with suppress(TimeoutError):
            return source.scope.trusts(url) and not any(url_matches(one, url) for one in left_out)
        return False


def _frames_in(response: Response) -> Iterator[str]:
    for found in _FRAME.finditer(response.body):
        tag = found[0].decode(errors="replace")
        for address in [] if _UNSEEN.search(tag) else _ADDRESS.findall(tag):
            url = urls.resolver(response.url)(unescape(address))
            if url and urls.is_web(url):
                yield url
