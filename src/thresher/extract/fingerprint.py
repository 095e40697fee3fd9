"""Fingerprint a page's content, so that a change of its menus, sidebars or clocks is no change."""

import re
from collections.abc import Iterator
from functools import lru_cache

from thresher.extract.document import Document
from thresher.extract.markup import collapse
from thresher.model import jsontext
from thresher.model.context import FILE, INDEXES, Context
from thresher.model.extraction import RULES_BYTES, Extraction
from thresher.model.ids import digest, key_of
from thresher.model.table import Row
from thresher.source.source import Source

_BOILERPLATE = (
    "nav, aside, footer, body > header, [role=navigation], [role=complementary], [role=banner],"
    "[role=contentinfo], #sidebar, .sidebar, #footer, .footer"
)
_CLOCKS = re.compile(
    r"\b(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d| ?[AP]M)?"
    r"|\b\d+ (second|minute|hour|day)s? ago\b",
    re.IGNORECASE,
)
_STAMP = re.compile(r"\W*(page |last )?(updated|generated|modified|rendered|served)\b.{0,60}", re.I)


class Fingerprinter:
    """Computes the fingerprints of one source's pages."""

    def __init__(self, source: Source) -> None:
        self._source = source
        # A variable is no part of the page, and would hide that one page repeats another.
        self._tracked = {
            table: [
                name
                for name, rule in source.fields_in(table).items()
                if rule.track and not rule.var
            ]
            for table in source.tables
        }

    def fingerprint(self, extraction: Extraction, document: Document, kind: str) -> bytes | None:
        """Return a digest of what the page yielded, or None if it was not read whole.

        Its first bytes identify the rules that it was read by.
        """
        has_rows = extraction.joins or any(part.row is not None for part in extraction.parts)
        if extraction.failed or extraction.partial or (extraction.dead and not has_rows):
            return None
        rules = _rules_digest(self._source.extractor_versions[kind], bool(document.context.join))
        lines = sorted(self._content_lines(extraction, document, kind))
        return rules[:RULES_BYTES] + digest(extraction.verdict, "\n".join(lines))[RULES_BYTES:]

    def _content_lines(
        self, extraction: Extraction, document: Document, kind: str
    ) -> Iterator[str]:
        if extraction.verdict != "ok":
            return
        for link in () if kind in INDEXES else extraction.links:
            if link.context and Context.decode(link.context).variables:  # they end up in rows
                yield link.identity + link.context
        if kind == FILE:
            yield from (str(part.row.get("sha256")) for part in extraction.parts if part.row)
        elif extraction.parts or extraction.joins:
            given = document.context.join.row if document.context.join else {}
            for part in extraction.parts[: 1 if given else None]:  # its children are the listing's
                own = {k: v for k, v in (part.row or {}).items() if k not in given}
                yield self._tracked_values(part.table, own) if part.row else str(part.key)
            for link in extraction.links if extraction.joins else ():
                if half := Context.decode(link.context).join:
                    yield self._tracked_values(half.table, half.row)
                    yield from map(jsontext.dumps, half.children)
        elif kind in INDEXES or (self._tracked and extraction.links):
            for link in extraction.links:
                yield link.identity + (link.lastmod or "")
        elif document.format == "html":
            yield from main_lines(document)
        else:
            yield digest(document.response.body).hex()

    def _tracked_values(self, table: str, row: Row) -> str:
        return key_of([row.get(name) for name in self._tracked.get(table, row)])


@lru_cache(maxsize=256)
def _rules_digest(version: bytes, is_joined: bool) -> bytes:
    return digest(version, str(is_joined))


def main_lines(document: Document) -> list[str]:
    """Return the lines of a page's main text, without times of day. Rough, but needs no extra."""
    markup = document.markup
    main = markup.root.select_one("main, [role=main]") or markup.root.select_one("body")
    if main is None:
        return []
    boilerplate = {line for part in main.select(_BOILERPLATE) for line in markup.lines(part)}
    lines = (line for line in markup.lines(main) if line not in boilerplate)
    kept = (_CLOCKS.sub("", line) for line in lines if not _STAMP.fullmatch(line))
    return list(filter(None, map(collapse, kept)))
