"""Draft a source from one page."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thresher.api import lookup
from thresher.api.hosts import stopped_hosts
from thresher.api.lookup import Folder
from thresher.api.parsing import ParsedPage, read_saved
from thresher.assist.new.drafting import plan_for
from thresher.assist.new.plan import Plan, source_text
from thresher.assist.new.site import LiveSite, NoSite, Site
from thresher.crawl.direct import NoPage
from thresher.extract.document import BadPage, Document
from thresher.extract.extractor import Extractor
from thresher.extract.jsondata import as_text
from thresher.extract.tables.reader import is_spreadsheet
from thresher.extract.verdicts.classifier import PageClassifier
from thresher.model import jsontext, urls
from thresher.model.capture import Response
from thresher.model.context import NO_CONTEXT, Context
from thresher.model.errors import SourceError, ThresherError, UsageError
from thresher.model.extraction import DeadLetter
from thresher.model.secrets import PLACEHOLDER, REDACTED_PREFIX
from thresher.model.table import Row
from thresher.source.load import load_stored
from thresher.source.source import Source

_DEEPEST = 300


@dataclass(frozen=True)
class Draft:
    """A drafted source, with what it reads from the pages that were seen."""

    text: str
    """The source, as YAML."""
    records: list[Row]
    """What it gives for the pages that were looked at, without the later pages of a listing."""
    dead: list[DeadLetter]
    notes: list[str]
    """What to know before running it. They are comments in `text` too."""


def new(
    url: str,
    examples: Mapping[str, Any] | None = None,
    *,
    file: str | os.PathLike[str] | None = None,
    rate: str | None = None,
    home: Folder = None,
) -> Draft:
    """Draft a source for the page at `url`. With `file`, a saved copy, nothing is fetched.

    `examples` are the values of one record, by the names that its fields are to have.
    """
    source = _bare_source(url, rate)
    start = source.starts[0].request.url
    if file is not None:
        return draft(_saved(Path(file), start, source), NoSite(), examples or {}, rate=rate)
    given = _as_texts(examples or {})
    blocked = [str(host["host"]) for host in stopped_hosts(home) if host["blocked"]]
    with LiveSite(source, blocked) as site:
        try:
            document = site.page(start)
        except NoPage as error:
            raise ThresherError(f"{error} To draft from a saved copy, use --file.") from None
        return draft(document, site, given, start, rate)


def draft(
    document: Document,
    site: Site,
    examples: Mapping[str, Any],
    start: str | None = None,
    rate: str | None = None,
) -> Draft:
    """Draft a source from a page that is already loaded.

    `start` is where the page was asked for, which is kept unless it led to another host.
    """
    start = start or document.response.url
    try:
        _refuse_what_is_no_page(document, _bare_source(start, None))
        plan = plan_for(document, site, _as_texts(examples))
    except BadPage as bad:
        raise ThresherError(f"cannot draft a source: {bad.reason}.") from None
    if not plan.columns and not plan.details:
        raise ThresherError("the page has nothing to make a record of. Try it with --example.")
    ended_at = plan.document.response.url
    is_on_another_host = urls.host_of(ended_at) != urls.host_of(start)
    if is_on_another_host or (plan.document is not document and plan.is_feed):
        start = ended_at.replace("{", "%7B").replace("}", "%7D")
    plan.fetch |= {"rate": rate} if rate else {}
    for key in (
        match for match in PLACEHOLDER.finditer(start) if match[1].startswith(REDACTED_PREFIX)
    ):
        name = key[1].removeprefix(REDACTED_PREFIX)
        plan.notes.append(f"The URL's key is left out. Put {name}=… in a .env file, or export it.")
        start = start.replace(key[0], f"${{{name}}}")
    text = source_text(plan, start)
    return Draft(text, *_first_records(load_stored("draft", text, {}), plan), plan.notes)


def _bare_source(url: str, rate: str | None) -> Source:
    checked = lookup.web_url(url)
    if checked != urls.without_credentials(checked):
        raise UsageError(
            "the URL holds a password. Save the page, and give that with --file and the bare URL."
        )
    fetch = {"levels": ["http", "browser"]} | ({"rate": rate} if rate else {})
    # "*" lets a redirect go to any host that the address guard allows.
    spec = {
        "start": url.strip() if "${" in url else checked,
        "hosts": ["*"],
        "fetch": fetch,
        "pages": {"page": {"follow": "a"}},
    }
    try:
        return load_stored("new", jsontext.dumps(spec), {})
    except SourceError as error:
        raise UsageError("\n".join(problem.message for problem in error.problems)) from None


def _as_texts(examples: Mapping[str, Any]) -> dict[str, str | Sequence[str]]:
    given: dict[str, str | Sequence[str]] = {}
    for name, value in examples.items():
        texts = [
            jsontext.storable(as_text(item))
            for item in (value if isinstance(value, list | tuple) else [value])
        ]
        if not re.fullmatch(r"[^\W_][\w -]*", name) or len(name.encode()) > 63:
            raise UsageError(f'"{name[:70]}" cannot name a field. Use a word, such as price.')
        if not texts or not all(item.strip() for item in texts):
            raise UsageError(
                f"the example for {name} is empty. Pick a row that has a value for it."
            )
        given[name] = texts if isinstance(value, list | tuple) else texts[0]
    return given


def _saved(file: Path, url: str, source: Source) -> Document:
    body, media_type = read_saved(file, source, "Save a smaller page.")
    headers = (("content-type", media_type or ""),)
    return Document(Response(url, 200, headers, body, time.time()))


def _refuse_what_is_no_page(document: Document, source: Source) -> None:
    if is_spreadsheet(document):
        return
    if document.format == "binary":
        raise BadPage("the page is not HTML, XML, JSON or a spreadsheet")
    if not document.response.body.strip():
        raise BadPage("the page is empty")
    if document.format == "json":
        document.json  # noqa: B018 (it raises where the JSON is broken)
    elif document.markup.is_deeper_than(_DEEPEST):
        raise BadPage(f"the page is nested more than {_DEEPEST} deep")
    if refusal := PageClassifier(source.spec.pages["page"]).classify(document):
        raise BadPage(f'{refusal.dead[0].reason} ("{refusal.dead[0].value}")')


def _first_records(source: Source, plan: Plan) -> tuple[list[Row], list[DeadLetter]]:
    extractor, kind = Extractor(source), source.starts[0].kind
    first = extractor.extract(plan.document.response, kind)
    read = [ParsedPage.of(first, kind)]
    seen = {page.response.url: page for page in (plan.details.pages if plan.details else ())}
    for link in dict.fromkeys(first.links):
        if link.kind == "detail" and (page := seen.get(urls.without_fragment(link.url))):
            context = Context.decode(link.context) if link.context else NO_CONTEXT
            read.append(
                ParsedPage.of(extractor.extract(page.response, "detail", context), "detail")
            )
    records = [row for parsed in read for row in parsed.records]
    return records, [letter for parsed in read for letter in parsed.dead]
