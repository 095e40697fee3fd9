"""A response to parts, links and dead letters. Live runs, replay, parse and test all end here."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from thresher.extract import json_replies, truncation
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldsReader, excerpt
from thresher.extract.files import read_file
from thresher.extract.finders import SearchScope
from thresher.extract.fingerprint import Fingerprinter
from thresher.extract.indexes.reader import read_index
from thresher.extract.links import LinkExtractor, refresh_target
from thresher.extract.pagination import read_paging
from thresher.extract.records import PageOutput, RecordReader
from thresher.extract.user_parsers import Parser
from thresher.extract.verdicts.classifier import PageClassifier, says_noarchive, site_failure
from thresher.model import limits
from thresher.model.capture import GONE, UNFINISHED, Response
from thresher.model.context import INDEXES, NO_CONTEXT, ROBOTS, Context, HalfRow
from thresher.model.errors import UsageError, error_chain
from thresher.model.extraction import DeadLetter, Extraction, Flaw, Link, Paging, unreadable
from thresher.source.source import Source, page_parts


class Extractor:
    """Pure: it uses no network or clock, and the same response gives the same result."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._kinds = {name: _KindReader(source, name) for name in source.spec.pages}
        self._fingerprinter = Fingerprinter(source)

    def extract(
        self, response: Response, kind: str, context: Context = NO_CONTEXT, file: Path | None = None
    ) -> Extraction:
        """`file` holds the body of a download, which may be too large for memory."""
        document = Document(response, context, self._source)
        try:
            extraction = self._read(document, kind, file)
            fingerprint = self._fingerprinter.of(extraction, document, kind)
            is_whole = file or extraction.verdict != "ok"
            flaw = extraction.flaw or (None if is_whole else truncation.find_truncation(document))
            extraction = msgspec.structs.replace(extraction, fingerprint=fingerprint, flaw=flaw)
        except BadPage as bad:
            value = None if bad.value is None else excerpt(bad.value)
            extraction = unreadable(bad.reason, value, bad.details)
        except TimeoutError:
            reason = f"a regular expression took over {limits.REGEX_SECONDS:g} s. Simplify it"
            extraction = unreadable(reason)
        except MemoryError:
            extraction = unreadable("the page takes more memory to read than this process may have")
        except UsageError as error:  # a missing extra
            extraction = unreadable(str(error))
        except Exception as error:
            details = tuple(map(excerpt, error_chain(error)))
            extraction = unreadable(f"extraction failed: {type(error).__name__}", None, details)
        if self._source.spec.fetch.noarchive == "obey" and says_noarchive(document):
            return msgspec.structs.replace(extraction, noarchive=True)
        return extraction

    def _read(self, document: Document, kind: str, file: Path | None) -> Extraction:
        is_gone, join = document.response.status in GONE, document.context.join
        if is_gone and kind != ROBOTS:
            extraction = Extraction("gone")
        elif kind in INDEXES:
            extraction = read_index(document, kind, self._source)
        elif file:
            extraction = read_file(document, file)
        else:
            extraction = self._kinds[kind].read(document)
        if not is_gone and (why := document.response.header(UNFINISHED.lower())):
            extraction = _unfinished(extraction, why)
        if join and extraction.verdict in ("gone", "empty"):
            return self._kinds[kind].without_page(join, extraction.verdict)
        return extraction


def _unfinished(extraction: Extraction, why: str) -> Extraction:
    letter = DeadLetter("fetch", f"the page has more than was loaded: {why}")
    if extraction.verdict in ("empty", "gone"):  # as a script shows when its request fails
        return Extraction("error", dead=(letter,))
    if extraction.failed:
        return extraction
    return msgspec.structs.replace(extraction, partial=True, dead=(letter, *extraction.dead))


class _KindReader:
    def __init__(self, source: Source, name: str) -> None:
        kind = source.spec.pages[name]
        self._verdicts = PageClassifier(kind)
        self._records = [RecordReader(record, source) for record in kind.record]
        self._fields = FieldsReader(kind.fields, source)
        self._paginate = kind.paginate
        self._follows = bool(kind.follow)
        self._links = LinkExtractor(source, name)
        self._parser = Parser(kind.parser, source.parsers[name]) if kind.parser else None
        has_table = any(record.each and record.each.table for record in kind.record)
        reads_content = page_parts(kind) & {"text", "markdown", "metadata"}
        self._reads_binary = bool(kind.parser or has_table or reads_content)

    def read(self, document: Document) -> Extraction:
        join, is_binary = document.context.join, document.format == "binary"
        if is_binary and not self._reads_binary:
            if self._records or join:
                raise BadPage("the page is not HTML, XML or JSON", document.media_type)
            return Extraction()
        if not is_binary and (refusal := self._verdicts.classify(document)):
            return refusal
        if not is_binary and self._verdicts.is_empty(document):
            links, *_ = self._links.extract(document, [])
            return Extraction("empty", links=links, paging=self._paging(document, []))
        if not document.response.body.strip():
            if document.response.status == 204:
                return Extraction("empty")
            raise BadPage("the page is empty")
        return self._complete(document, join) if join else self._read_alone(document)

    def without_page(self, join: HalfRow, verdict: str) -> Extraction:
        if join.required:
            reason = f"the joined page is {verdict}. If that is fine, set `required: false`"
            return Extraction("unreadable", dead=(DeadLetter("fetch", reason, row=join.row),))
        harvest = PageOutput()
        harvest.add(join.table, join.key, join.row | self._fields.blank(), [], 1)
        return Extraction(parts=tuple(harvest.parts), dead=tuple(harvest.dead))

    def _complete(self, document: Document, join: HalfRow) -> Extraction:
        harvest = PageOutput()
        row, faults = self._fields.read(SearchScope(document))
        if moved := _refreshed(document, has_content=not faults):
            return moved
        harvest.download([] if faults else self._fields.files_in(row), document)
        harvest.add(join.table, join.key, join.row | row, faults, 1)
        return Extraction("ok", tuple(harvest.parts), tuple(harvest.links), tuple(harvest.dead))

    def _read_alone(self, document: Document) -> Extraction:
        harvest = PageOutput()
        given, followed = self._parser(document) if self._parser else ([], [])
        for record in self._records:
            if record.finds_its_rows or not self._parser:
                for number, spot in enumerate(record.row_scopes(document), 1):
                    record.read(spot, number, harvest)
        for number, row in enumerate(given, 1):
            self._record_for(row).read(SearchScope(document), number, harvest, row)
        links, flaw, undecoded = self._links.extract(document, followed)
        has_rows = harvest.joins or any(part.row for part in harvest.parts)
        if not has_rows and (moved := _refreshed(document, has_content=bool(links))):
            return moved
        if self._is_past_the_end(harvest):
            harvest = PageOutput()
        # A page that lacks what it gives to joins is broken, not merely without rows of its own.
        if (
            self._records
            and not harvest.marks
            and (lacks := self._fields.read(SearchScope(document))[1])
        ):
            raise BadPage(lacks[0].reason, lacks[0].value)
        if not harvest.marks and not links:
            # An API's error, sent as a 200, must not pass for a list with nothing in it.
            faults = [record.why_no_rows(document) for record in self._records]
            if faults and all(faults):
                raise BadPage(str(faults[0]), document.text[:200])
        gave_nothing = not harvest.marks and (self._records or (self._follows and not links))
        if gave_nothing and (said := site_failure(document)):
            raise BadPage("the page reports an error. If that means no rows, set `empty_if`", said)
        # Paging goes by the first record that lists rows, or else by the links.
        listing = next((one.table for one in self._records if one.finds_its_rows or given), None)
        if not (listing or self._follows or self._parser) and self._records:
            listing = self._records[0].table  # each page is one record
        marks = harvest.marks.get(listing, []) if listing else [link.identity for link in links]
        paging = self._paging(document, marks)
        return Extraction(
            parts=tuple(harvest.parts),
            links=(*harvest.links, *links),
            dead=(*undecoded, *harvest.dead),
            partial=bool(undecoded),
            joins=harvest.joins,
            paging=paging,
            flaw=self._flaw(document, marks, paging) or flaw,
        )

    def _is_past_the_end(self, harvest: PageOutput) -> bool:
        """Whether a numbered page that would be one record has none of that record's values."""
        if not self._paginate or any(record.finds_its_rows for record in self._records):
            return False
        return len(harvest.parts) == len(harvest.dead) > 0 and all(
            letter.key is None and letter.value is None and not any((letter.row or {}).values())
            for letter in harvest.dead
        )

    def _flaw(self, document: Document, marks: list[str], paging: Paging | None) -> Flaw | None:
        if not document.holds_json:
            return None
        if not marks:
            return json_replies.failure_message(document) if self._records or paging else None
        lists_rows = paging or any(record.lists_data for record in self._records)
        if lists_rows and (errors := json_replies.reported_error(document)):
            return errors
        path = self._paginate and self._paginate.json_
        may_go_on = paging and paging.next is None and paging.more is not False
        if path and may_go_on and (missing := json_replies.find_missing_cursor(path, document)):
            return missing
        has_a_hole = any(record.has_a_null_row(document) for record in self._records)
        return json_replies.NULL_ROW if has_a_hole else None

    def _paging(self, document: Document, marks: list[str]) -> Paging | None:
        return read_paging(self._paginate, document, marks) if self._paginate else None

    def _record_for(self, row: Mapping[str, Any]) -> RecordReader:
        named = [one for one in self._records if row.get("_table", one.table) == one.table]
        if len({record.table for record in named}) != 1:
            raise BadPage("the parser gave a row for no one `record`. Check its `_table`")
        return named[0]


def _refreshed(document: Document, *, has_content: bool) -> Extraction | None:
    url = refresh_target(document, at_once=has_content)
    return Extraction("redirect", links=(Link(url),)) if url else None
