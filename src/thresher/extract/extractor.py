"""A response to parts, links and dead letters. Live runs, replay, parse and test all end here."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from thresher.extract.document import BadPage, Document
from thresher.extract.find import Context, compile_finder
from thresher.extract.parsers import Parser
from thresher.extract.rows import RowReader, at_most, shown
from thresher.extract.verdicts import Verdicts, says_noarchive
from thresher.model import limits
from thresher.model.capture import Response
from thresher.model.errors import Unreadable, error_chain
from thresher.model.extraction import DeadLetter, Extraction, Link, Part, unreadable
from thresher.source.source import Source

_Row = tuple[Part, DeadLetter | None]


class Extractor:
    """Pure: it uses no network, disk or clock, and the same response gives the same result."""

    def __init__(self, source: Source) -> None:
        self._kinds = {name: _KindReader(source, name) for name in source.spec.pages}
        self._obeys_noarchive = source.spec.fetch.noarchive == "obey"

    def extract(self, response: Response, kind: str) -> Extraction:
        document = Document(response)
        try:
            extraction = self._kinds[kind].read(document)
        except BadPage as bad:
            value = None if bad.value is None else shown(bad.value)
            extraction = unreadable(bad.reason, value, bad.details)
        except TimeoutError:
            reason = f"a regular expression took over {limits.REGEX_SECONDS:g} s. Simplify it"
            extraction = unreadable(reason)
        except Exception as error:
            details = tuple(map(shown, error_chain(error)))
            extraction = unreadable(f"extraction failed: {type(error).__name__}", None, details)
        if self._obeys_noarchive and says_noarchive(document):
            return msgspec.structs.replace(extraction, noarchive=True)
        return extraction


class _KindReader:
    def __init__(self, source: Source, name: str) -> None:
        kind = source.spec.pages[name]
        self._known_kinds = set(source.spec.pages)
        self._verdicts = Verdicts(kind)
        self._records = [RowReader(record, source) for record in kind.record]
        self._follows = [
            (compile_finder(follow, "url", every_match=True), follow.page) for follow in kind.follow
        ]
        self._parser = Parser(kind.parser, source.parsers[name]) if kind.parser else None

    def read(self, document: Document) -> Extraction:
        if document.format == "binary" and not self._parser:
            if self._records:
                raise BadPage("the page is not HTML, XML or JSON", document.media_type)
            return Extraction()
        if refusal := self._verdicts.refusal(document):
            return refusal
        if self._verdicts.is_empty(document):
            return Extraction("empty", links=self._links(document, []))
        if not document.response.body.strip():
            if document.response.status == 204:
                return Extraction("empty")
            raise BadPage("the page is empty")
        given, followed = self._parser(document) if self._parser else ([], [])
        rows = [*self._own_rows(document), *self._given_rows(document, given)]
        links = self._links(document, followed)
        if not rows and not links:
            # An API's error, sent as a 200, must not pass for a list with nothing in it.
            faults = [record.why_no_rows(document) for record in self._records]
            if faults and all(faults):
                raise BadPage(str(faults[0]), document.text[:200])
        return Extraction(
            parts=tuple(part for part, _ in rows),
            links=links,
            dead=tuple(letter for _, letter in rows if letter),
        )

    def _own_rows(self, document: Document) -> Iterator[_Row]:
        for record in self._records:
            if record.finds_its_rows or not self._parser:
                for number, context in enumerate(record.contexts(document), 1):
                    yield record.read(context, number)

    def _given_rows(self, document: Document, given: list[Mapping[str, Any]]) -> Iterator[_Row]:
        for number, row in enumerate(given, 1):
            named = [one for one in self._records if row.get("_table", one.table) == one.table]
            if len({record.table for record in named}) != 1:
                raise BadPage("the parser gave a row for no one `record`. Check its `_table`")
            yield named[0].read(Context(document), number, row)

    def _links(self, document: Document, followed: list[Link]) -> tuple[Link, ...]:
        for link in followed:
            if link.kind is not None and link.kind not in self._known_kinds:
                raise BadPage("the parser followed a link to an unknown kind of page", link.kind)
        try:
            return tuple(at_most(limits.LINKS_A_PAGE, "links", self._found(document, followed)))
        except Unreadable as error:
            raise BadPage(f"follow: {error}") from error

    def _found(self, document: Document, followed: list[Link]) -> Iterator[Link]:
        context = Context(document)
        for find, kind in self._follows:
            for reference in find(context):
                if reference and isinstance(reference, dict | list):
                    reason = "follow: found an object or a list. Lengthen its path to the URL"
                    raise BadPage(reason, shown(reference))
                is_reference = isinstance(reference, str) or type(reference) is int
                text = str(reference) if is_reference else ""
                if text.strip() and (url := document.resolve(text)):
                    yield Link(url, kind)
        yield from followed
