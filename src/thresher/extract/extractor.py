"""Extract a response by the rules of its kind of page. Runs, replays, `parse` and `test` use it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from thresher.extract import json_replies, truncation
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import excerpt
from thresher.extract.files import read_file
from thresher.extract.finders import SearchScope
from thresher.extract.fingerprint import Fingerprinter
from thresher.extract.follow import FollowReader
from thresher.extract.indexes.entries import read_index
from thresher.extract.joined_pages import JoinReader
from thresher.extract.links import LinkExtractor, refresh_target
from thresher.extract.page_output import PageOutput
from thresher.extract.pagination import PagingReader
from thresher.extract.records import RecordReader
from thresher.extract.user_parsers import Parser
from thresher.extract.verdicts.classifier import PageClassifier, site_failure
from thresher.model import limits
from thresher.model.capture import GONE, UNFINISHED, Response
from thresher.model.context import INDEXES, NO_CONTEXT, ROBOTS, Context, HalfRow
from thresher.model.errors import UsageError, error_chain
from thresher.model.extraction import DeadLetter, Extraction, Flaw, Link, Paging, unreadable
from thresher.source.source import Source

_NOARCHIVE = re.compile(r"\bnoarchive\b", re.IGNORECASE)
_FOR_ANOTHER_BOT = re.compile(r"\s*(?!thresher|max-|unavailable_after)[\w-]+\s*:", re.IGNORECASE)


class Extractor:
    """A source's rules, compiled. The same response always gives the same extraction."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._kinds = {name: _PageKindReader(source, name) for name in source.spec.pages}
        self._fingerprinter = Fingerprinter(source)

    def extract(
        self, response: Response, kind: str, context: Context = NO_CONTEXT, file: Path | None = None
    ) -> Extraction:
        """Read a response as a page of this kind. Any failure is returned as a dead letter.

        `file` holds the body of a download, which may be too large for memory.
        """
        document = Document(response, context, self._source)
        try:
            extraction = self._read(document, kind, file)
            fingerprint = self._fingerprinter.fingerprint(extraction, document, kind)
            is_exempt = file or extraction.verdict != "ok"
            flaw = extraction.flaw or (None if is_exempt else truncation.find_truncation(document))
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
            extraction = _mark_unfinished(extraction, why)
        if join and extraction.verdict in ("gone", "empty"):
            return self._kinds[kind].join_without_page(document, join, extraction.verdict)
        return extraction


def _mark_unfinished(extraction: Extraction, why: str) -> Extraction:
    """Record that a browser stopped before the page had loaded all its rows."""
    letter = DeadLetter("fetch", f"the page has more than was loaded: {why}")
    if extraction.verdict in ("empty", "gone"):  # as a script shows when its request fails
        return Extraction("error", dead=(letter,))
    if extraction.failed:
        return extraction
    return msgspec.structs.replace(extraction, partial=True, dead=(letter, *extraction.dead))


class _PageKindReader:
    """The compiled rules of one kind of page."""

    def __init__(self, source: Source, name: str) -> None:
        kind = source.spec.pages[name]
        self._classifier = PageClassifier(kind)
        self._records = [RecordReader(record, source) for record in kind.record]
        self._joins = JoinReader(name, source)
        self._paginate = kind.paginate
        self._paging_reader = kind.paginate and PagingReader(kind.paginate, source)
        self._links = LinkExtractor(source, name)
        self._follows = self._links.follows
        self._parser = Parser(kind.parser, source.parsers[name]) if kind.parser else None
        reads_content = kind.page_parts & {"text", "markdown", "metadata"}
        self._reads_binary = bool(kind.parser or kind.has_table or reads_content)
        reads_data = kind.record or kind.fields or any(f.json_ or f.file for f in kind.finders())
        self._unpacks = bool(reads_data) and not kind.parser  # which gets the body as it came

    def read(self, document: Document) -> Extraction:
        is_unpacked = self._unpacks and document.format == "binary"
        document = document.unpacked if is_unpacked else document
        join, is_binary = document.context.join, document.format == "binary"
        if is_binary and not (self._reads_binary or (is_unpacked and document.files)):
            if self._records or join:
                raise BadPage("the page is not HTML, XML or JSON", document.media_type)
            return Extraction()
        # No site packs its notices, and a packed CSV file may be too large to parse as a page.
        is_packed_text = is_unpacked and document.format == "html" and not document.is_markup
        has_verdicts = not (is_binary or is_packed_text)
        if has_verdicts and (outcome := self._classifier.classify(document)):
            return outcome
        if has_verdicts and self._classifier.is_empty(document):
            links = tuple(self._links.extract(document, []).links)
            # An `empty_if` such as "there is no `data`" fits a refusal too.
            flaw = json_replies.throttling_message(document)
            return Extraction("empty", links=links, paging=self._paging(document, []), flaw=flaw)
        if not document.response.body.strip():
            if document.response.status == 204:
                return Extraction("empty")
            raise BadPage("the page is empty")
        return self._complete_join(document, join) if join else self._read_page(document)

    def join_without_page(self, document: Document, join: HalfRow, verdict: str) -> Extraction:
        """Finish a joined row whose page is gone or empty: with blanks, or as a dead letter."""
        if join.required:
            reason = f"the joined page is {verdict}. If that is fine, set `required: false`"
            return Extraction("unreadable", dead=(DeadLetter("fetch", reason, row=join.row),))
        output = self._joins.without_page(join, document)
        return Extraction("ok", tuple(output.parts), tuple(output.links), tuple(output.dead))

    def _complete_join(self, document: Document, join: HalfRow) -> Extraction:
        """Add this page's `fields` to the half row that linked to it."""
        row, errors = self._joins.find(document)
        if redirect := _refresh_redirect(document, has_content=not errors):
            return redirect
        output = self._joins.complete(join, row, errors, document)
        return Extraction("ok", tuple(output.parts), tuple(output.links), tuple(output.dead))

    def _read_page(self, document: Document) -> Extraction:
        """Read the rows, links and pagination of a page that is not a join's."""
        output = PageOutput()
        parser_rows, parser_links = self._parser(document) if self._parser else ([], [])
        for record in self._records:
            if record.has_each or not self._parser:
                for number, scope in enumerate(record.rows.on_page(document), 1):
                    record.read(scope, number, output)
        for number, row in enumerate(parser_rows, 1):
            self._record_for(row).read(SearchScope(document), number, output, row)
        found = self._links.extract(document, parser_links)
        links = found.links
        has_rows = output.joins or any(part.row for part in output.parts)
        if not has_rows and (redirect := _refresh_redirect(document, has_content=bool(links))):
            return redirect
        if self._is_past_the_end(output):
            output = PageOutput()
        if not output.signatures:
            self._check_no_rows(document, has_links=bool(links or found.dead))
        listing = self._listed_table(has_parser_rows=bool(parser_rows))
        signatures = (
            output.signatures.get(listing, []) if listing else [link.identity for link in links]
        )
        paging = self._paging(document, signatures)
        return Extraction(
            parts=tuple(output.parts),
            links=(*output.links, *links),
            dead=(*found.dead, *output.dead),
            partial=bool(found.dead),
            joins=output.joins,
            paging=paging,
            flaw=self._find_json_flaw(document, signatures, paging) or found.flaw,
        )

    def _check_no_rows(self, document: Document, *, has_links: bool) -> None:
        """Raise BadPage if a page that gave no rows is broken, and not merely an empty list."""
        if self._records and (errors := self._joins.find(document)[1]):
            raise BadPage(errors[0].reason, errors[0].value)  # it lacks what it gives to joins
        gave_nothing = self._records or (self._follows and not has_links)
        if gave_nothing and (said := site_failure(document)):
            remedy = "To have it retried, set `error_if`. If it means no rows, set `empty_if`"
            raise BadPage(f"the page reports an error. {remedy}", said)
        if not has_links:
            # An API's error, sent as a 200, must not pass for a list with nothing in it.
            reasons = [reader.why_no_rows(document) for reader in self._records or self._follows]
            if reasons and all(reasons):
                raise BadPage(str(reasons[0]), document.text[:200])

    def _listed_table(self, *, has_parser_rows: bool) -> str | None:
        """Return the table whose rows pagination counts, or None if it counts links."""
        for record in self._records:
            if record.has_each or has_parser_rows:
                return record.table
        is_single_record = self._records and not (self._follows or self._parser)
        return self._records[0].table if is_single_record else None

    def _is_past_the_end(self, output: PageOutput) -> bool:
        """Return True if a numbered page that would be one record has none of its values."""
        if not self._paginate or any(record.has_each for record in self._records):
            return False
        return len(output.parts) == len(output.dead) > 0 and all(
            letter.key is None and letter.value is None and not any((letter.row or {}).values())
            for letter in output.dead
        )

    def _find_json_flaw(
        self, document: Document, signatures: list[str], paging: Paging | None
    ) -> Flaw | None:
        """Return a hint that a JSON reply lacks rows: an error, a lost cursor or a null row."""
        if not document.holds_json:
            return None
        readers: list[RecordReader | FollowReader] = [*self._records, *self._follows]
        if not signatures:
            is_a_list = self._records or paging or any(rule.lists_data for rule in self._follows)
            return json_replies.failure_message(document) if is_a_list else None
        lists_rows = paging or any(reader.lists_data for reader in readers)
        if lists_rows and (errors := json_replies.reported_error(document)):
            return errors
        path = self._paginate and self._paginate.json_
        may_go_on = paging and paging.next is None and paging.more is not False
        if path and may_go_on and (missing := json_replies.find_missing_cursor(path, document)):
            return missing
        has_null_row = any(reader.has_null_row(document) for reader in readers)
        return json_replies.NULL_ROW if has_null_row else None

    def _paging(self, document: Document, signatures: list[str]) -> Paging | None:
        return self._paging_reader.read(document, signatures) if self._paging_reader else None

    def _record_for(self, row: Mapping[str, Any]) -> RecordReader:
        fitting = [
            record for record in self._records if row.get("_table", record.table) == record.table
        ]
        if len({record.table for record in fitting}) != 1:
            raise BadPage("the parser gave a row for no one `record`. Check its `_table`")
        return fitting[0]


def _refresh_redirect(document: Document, *, has_content: bool) -> Extraction | None:
    url = refresh_target(document, at_once=has_content)
    return Extraction("redirect", links=(Link(url),)) if url else None


def says_noarchive(document: Document) -> bool:
    """Return True if X-Robots-Tag or a robots meta tag asks us not to keep a copy of the page."""
    headers = document.response.header_values("x-robots-tag")
    directives = [value for value in headers if not _FOR_ANOTHER_BOT.match(value)]
    try:
        if document.format == "html" and document.markup.any_meta_contains("noarchive"):
            meta = document.markup.meta
            directives += [*meta.get("robots", ()), *meta.get("thresher", ())]
    except MemoryError:  # then the mere word is enough
        directives += ["noarchive"] * (b"noarchive" in document.response.body.lower())
    return any(map(_NOARCHIVE.search, directives))
