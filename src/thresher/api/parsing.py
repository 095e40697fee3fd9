"""Try a source on one page."""

import re
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import InitVar, dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from thresher.api import lookup
from thresher.api.lookup import SourceName
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor
from thresher.extract.tracing.ambiguity import AmbiguityChecker, first_match_fields
from thresher.model import jsontext
from thresher.model.capture import Response
from thresher.model.context import FEED, SITEMAP, Context, HalfRow
from thresher.model.errors import UsageError
from thresher.model.extraction import DeadLetter, Extraction, Link, Verdict
from thresher.model.secrets import Secrets
from thresher.model.table import Row
from thresher.source.source import Source
from thresher.source.suggestions import choices

_MEDIA_TYPES = {".json": "application/json", ".xml": "application/xml", ".csv": "text/csv"}
_MEDIA_TYPES |= dict.fromkeys([".jsonl", ".ndjson"], "application/x-ndjson")
_MEDIA_TYPES[".xls"] = "application/vnd.ms-excel"
_ROWS_CHECKED = 500
_SITEMAP_START = re.compile(
    rb"\A\x1f\x8b|\A(\xef\xbb\xbf)?\s*https?://|<(\w+:)?(urlset|sitemapindex)\b"
)


@dataclass(frozen=True)
class ParsedPage:
    """What a source reads from one page."""

    kind: str
    verdict: Verdict
    records: list[Row]
    """The valid rows of every table, as typed values."""
    tables: dict[str, list[Row]]
    links: list[str]
    """Absolute URLs as found, before scope and dedupe."""
    dead: list[DeadLetter]
    requests: list[Row]
    """The links that have a method, headers, a body or variables, each as a dict."""
    find_notes: InitVar[Callable[[], list[str]]] = list

    def __post_init__(self, find_notes: Callable[[], list[str]]) -> None:
        vars(self)["_find_notes"] = find_notes

    @cached_property
    def notes(self) -> list[str]:
        """A note for each field whose selector finds several values. Slow, so found on demand."""
        return list(vars(self)["_find_notes"]())

    def __getstate__(self) -> dict[str, object]:
        """Pickle the notes, and not the page or the source's secrets."""
        return vars(self) | {"notes": self.notes, "_find_notes": list}

    @classmethod
    def of(cls, extraction: Extraction, kind: str) -> "ParsedPage":
        """Make the result from a page's extraction, leaving out the hidden fields."""
        tables: dict[str, list[Row]] = {}
        for part in extraction.parts:
            if part.row is not None:
                tables.setdefault(part.table, []).append(
                    {k: v for k, v in part.row.items() if k[0] != "_"}
                )
        records = [row for rows in tables.values() for row in rows]
        links = [link.url for link in extraction.links if not link.left_out]
        requests = list(filter(None, map(_as_request, extraction.links)))
        return cls(
            kind, extraction.verdict, records, tables, links, list(extraction.dead), requests
        )


def _as_request(link: Link) -> Row | None:
    request, variables = link.request_to(link.url), Context.decode(link.context).variables
    if request.is_plain and not variables:
        return None
    unescaped = Secrets({}).expand
    shown = {
        "headers": {name: unescaped(value) for name, value in request.headers},
        "form": [[name, unescaped(value)] for name, value in request.form or ()],
        "json": request.json and jsontext.loads(unescaped(request.json)),
        "vars": variables,
        "page": link.kind,
    }
    return {"method": request.method, "url": request.url} | {k: v for k, v in shown.items() if v}


def parse(
    source: SourceName,
    body: bytes | str,
    url: str | None = None,
    content_type: str | None = None,
    *,
    page: str | None = None,
    fetched_at: datetime | None = None,
    vars: Mapping[str, Any] | None = None,
) -> ParsedPage:
    """Read one page with no network, and given a loaded source no disk.

    Its kind is `page`, or the one that `url` fits. With neither, it is the kind that gets the
    most from it. Relative dates count from `fetched_at`, which defaults to now. `vars` stand for
    the variables of the links that lead to it.
    """
    source = lookup.definition(source)
    if isinstance(body, str):
        body = body.encode("utf-8", "replace")
        content_type = f"{(content_type or '').partition(';')[0]}; charset=utf-8"
    address = source.secrets.mask(lookup.web_url(url)) if url else source.starts[0].request.url
    headers = (("content-type", content_type),) if content_type else ()
    moment = fetched_at.timestamp() if fetched_at else time.time()
    response = Response(address, 200, headers, source.secrets.mask_bytes(body), moment)
    extractor = Extractor(source)
    start = next((start for start in source.starts if start.request.url == address), None)
    if not page and not (url and start) and (index := _index_kind(source, response)):
        kinds = [index]
    else:
        kinds = [kind_of(source, address, page)] if url or page else list(source.spec.pages)
    context = (start or source.starts[0]).context
    context = Context(dict(vars)).inheriting(context.variables) if vars else context
    read = {
        kind: extractor.extract(response, kind, _standalone_context(source, kind, context))
        for kind in kinds
    }
    best = max(read, key=lambda kind: _richness(read[kind]))
    has_rows = best in source.spec.pages and (read[best].parts or read[best].joins)
    page_read = ParsedPage.of(read[best], best)
    find_notes = partial(_notes, source, response, best)
    return replace(page_read, find_notes=find_notes) if has_rows else page_read


def _notes(source: Source, response: Response, kind: str) -> list[str]:
    finder = AmbiguityChecker(source, kind, first_match_fields(source))
    finder.check(Document(response, source=source), _ROWS_CHECKED)
    return [rivalry.note for rivalry in finder.found()]


def read_saved(file: Path, source: Source, remedy: str) -> tuple[bytes, str | None]:
    """Read a saved page, or with `-` stdin, and guess its media type. `remedy` is for its size."""
    cap = source.spec.fetch.max_size
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as opened:
            body = opened.read(cap + 1)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}. Name a saved page.") from error
    if len(body) > cap:
        raise UsageError(f"{file} is over {cap:,} bytes. {remedy}")
    return body, _MEDIA_TYPES.get(file.suffix.lower())


def _index_kind(source: Source, response: Response) -> str | None:
    """Recognise a sitemap or feed by its body, as one that an index names is at no known URL."""
    start = response.body[:2000]
    if source.spec.sitemaps and _SITEMAP_START.search(start):
        return SITEMAP
    is_xml_feed = re.search(rb"<(rss|feed|rdf:RDF)[\s>]", start)
    if source.spec.feeds and (is_xml_feed or b"jsonfeed.org" in start):
        return FEED
    return SITEMAP if source.spec.sitemaps and is_xml_feed else None


def _standalone_context(source: Source, kind: str, context: Context) -> Context:
    """Return a context in which a kind that only completes records gives its fields as one."""
    rules = source.spec.pages.get(kind)
    if rules is None or rules.is_standalone or not rules.fields:
        return context
    half = HalfRow(kind, tuple(rules.fields), {}, required=True, record=None)
    return Context(context.variables, join=half)


def kind_of(source: Source, url: str, page: str | None) -> str:
    """Return the kind of page that was named, or else the one that the URL fits."""
    if page is not None and page not in source.spec.pages:
        raise UsageError(f'there is no kind of page "{page}". {choices(page, source.spec.pages)}')
    started = (start.kind for start in source.starts if start.request.url == url)
    kind = page or next(started, None) or source.kind_for(url)
    if kind is None:
        kinds = ", ".join(source.spec.pages)
        raise UsageError(f"{url} fits no kind of page. Name one with --page: {kinds}")
    return kind


def _richness(page: Extraction) -> tuple[int, int, int]:
    rows = page.joins + sum(part.row is not None for part in page.parts)
    fields_read = sum(len(letter.row or ()) for letter in page.dead)
    return rows, fields_read, sum(not link.left_out for link in page.links)
