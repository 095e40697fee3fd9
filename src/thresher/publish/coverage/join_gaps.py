"""Find the joined links that redirect to a page which is not their row's.

The evidence is the link's address and the target's, the other rows of the listing, and the target's
heading.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from thresher.crawl.redirects import accepted_pages
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor
from thresher.extract.verdicts.notice_phrases import normalized_words
from thresher.model import jsontext, urls
from thresher.model.capture import PERMANENT_REDIRECTS
from thresher.model.context import Context, HalfRow
from thresher.model.coverage import STRAY_JOINS, Cause, Gap
from thresher.model.extraction import Link
from thresher.publish.coverage.run_view import RunView, joined_links, key_in
from thresher.store.pages.visits import Visit
from thresher.store.queue import redirects

_EXTENSION = re.compile(r"\.(s?html?|php|aspx?|jsp|json)$")
_HOME_PAGE_STEP = re.compile(
    r"[a-z]{2}([-_][a-z]{2})?|index|default|home(page)?|start(seite)?|shop"
)
_TRACKING_PARAMETER = re.compile(
    r"l(ang|ocale).*|hl|ref.*|from|source|src|redirect.*|next|return.*|err.*|msg|message|notice"
    r"|reason|status|.*not_?found|.*404|gone|missing|expired"
)
_NOTICE_STEP = re.compile(
    r"((customer|user|account|wp)[-_]?)?(log|sign)[-_]?(in|on)|auth(orize)?|sso|anmeld(en|ung)"
    r"|connexion|(error[-_]?)?(40[134]|410|50[03])|error|(page[-_]?)?not[-_]?found|maintenance"
    r"|unavailable|discontinued|sold[-_]?out|expired"
)
_CATEGORY_STEP = re.compile(
    r"c|cat|(product-)?categor(y|ies|ia|ias|ie)|kategori(e|en|a)?|collections?|departments?"
    r"|search|suche|recherche|buscar"
)
# With fewer pages than this for each row, rows share their pages, as books do their authors'.
_PAGES_A_ROW = 0.8
_ENOUGH_ROWS = 5  # to show that they do not


class _Address(NamedTuple):
    """A URL in the parts that show where a redirect leads."""

    host: str
    steps: tuple[str, ...]  # of its path
    query: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, url: str) -> "_Address":
        """Parse a URL, without what a site may respell: scheme, `www.`, case, or its ending."""
        parts = urlsplit(urls.canonical(url).lower())
        path = _EXTENSION.sub("", unquote(parts.path))
        steps = tuple(filter(None, path.split("/")))
        return cls(parts.netloc.removeprefix("www."), steps, tuple(parse_qsl(parts.query)))

    @property
    def folder(self) -> tuple[str, ...]:
        return self.steps if self.query else self.steps[:-1]

    @property
    def is_home(self) -> bool:
        is_plain = all(_TRACKING_PARAMETER.fullmatch(name) for name, _ in self.query)
        return is_plain and len(self.steps) < 3 and all(map(_HOME_PAGE_STEP.fullmatch, self.steps))

    @property
    def is_a_notice(self) -> bool:
        return any(map(_NOTICE_STEP.fullmatch, self.steps[-2:]))

    @property
    def is_a_category(self) -> bool:
        return any(map(_CATEGORY_STEP.fullmatch, self.steps[-2:]))

    def is_kept_in(self, target: "_Address") -> bool:
        """Return True if the target still has what names this page: its last step, or query."""
        if self.query:
            values = {*target.steps, *(value for _, value in target.query)}
            return all(value in values for _, value in self.query)
        if self.steps == target.steps or not self.steps:
            return self.steps == target.steps
        names = (*target.steps[-2:], *dict(target.query).values())
        return self.steps[-1] in names and target.steps[-1:] != ("search",)

    def is_a_variant_of(self, target: "_Address") -> bool:
        """Return True if this is to the target as /shirt-red or /shirt?colour=red is to /shirt."""
        if not (target.steps and set(target.query) <= set(self.query)):
            return False
        name = re.escape(target.steps[-1])
        return any(re.match(rf"{name}($|[\W_])", step) for step in self.steps[-2:])


def _row_texts(half: HalfRow) -> set[str]:
    """Return a half row's key and text values, as words."""
    own = (value for name, value in half.row.items() if isinstance(value, str) or name in half.key)
    return {text for value in own if (text := normalized_words(str(value))).strip()}


class _ListedRows:
    """The rows of one listing that wait for a joined page."""

    def __init__(self, links: Iterable[Link], table: str) -> None:
        rows = joined_links(links, table)
        self.links = {(_Address.of(link.url), jsontext.dumps(half)) for link, half in rows}
        by_key = {key_in(half): _Address.of(link.url) for link, half in rows}
        pages = len(set(by_key.values()))
        self.share_pages = pages < _PAGES_A_ROW * len(by_key)
        self.have_a_page_each = pages == len(by_key) >= _ENOUGH_ROWS
        counts = Counter(text for _, half in rows for text in _row_texts(half))
        self.common_texts = {text for text, count in counts.items() if count > 1}


class _PageName(NamedTuple):
    """A page's heading and the end of its address, as words."""

    heading: str
    slug: str

    @classmethod
    def of(cls, document: Document | None, address: _Address) -> "_PageName":
        heading = ""
        if document and document.format == "html":
            element = document.markup.root.select_one("h1")
            heading = document.markup.text(element) if element else ""
        slug = " ".join([*address.steps[-1:], *dict(address.query).values()])
        return cls(normalized_words(heading), normalized_words(slug))

    def has_any(self, sought: Set[str]) -> bool:
        return any(text in self.heading or text in self.slug for text in sought)

    def is_of_a_variant(self, half: HalfRow, owner: HalfRow) -> bool:
        """Return True if the name fits this row as well as its owner: "Shirt" and "Shirt, red"."""
        own, others = _row_texts(half), _row_texts(owner)
        if self.heading.strip() and any(text.startswith(self.heading) for text in own):
            return True
        return self.heading not in others and self.has_any(own - others)


class _RedirectedJoin(NamedTuple):
    """A joined link that redirects."""

    first: Visit
    final: Visit
    half: HalfRow

    @property
    def link(self) -> _Address:
        return _Address.of(self.first.url)

    @property
    def target(self) -> _Address:
        return _Address.of(self.final.url)


def is_only_withheld(visit: Visit) -> bool:
    """Return True if a visit has a join's gap only to keep what it read from being published."""
    return visit.gap in STRAY_JOINS and not visit.gap_detail


class JoinGaps:
    """Finds the gaps `leads_away` and `another_row`."""

    def __init__(self, view: RunView) -> None:
        self._view, self._source = view, view.source
        self._visits_of = lru_cache(maxsize=64)(view.visits_of_page)
        self._rows_of_listing = lru_cache(maxsize=16)(self._listed_rows)

    def gaps(self) -> tuple[list[Gap], list[Gap]]:
        """Return the gaps to mark on jobs, and those that a person has accepted."""
        marks: list[Gap] = []
        accepted: list[Gap] = []
        for together in self._by_target.values():
            strays = []
            for join in together:
                cause = None if join.first.gap or join.final.gap else self._cause(join)
                if cause == Cause.ANOTHER_ROW and join.first.job.page in self._accepted:
                    accepted.append(join.first.as_gap(cause, join.final.url))
                elif cause:
                    strays.append((join, cause))
            for join, cause in strays:
                marks.append(join.first.as_gap(cause, join.final.url))
                withheld = self._jobs_to_withhold(join, cause, strays)
                marks += (visit.as_gap(cause) for visit in withheld)
        return marks, accepted

    @cached_property
    def _by_target(self) -> dict[bytes, list[_RedirectedJoin]]:
        view, found = self._view, defaultdict(list)
        has_joins = any(record.join for record in self._source.records)
        for redirect in redirects.of_run(view.conn, view.run).values() if has_joins else ():
            job = redirect.job
            if not job.meta.via and (half := Context.decode(job.context).join):
                self._view.keep_alive()
                first = view.visit_by_id(job.id)
                if (final := view.final(first)).verdict == "ok":
                    found[final.job.page].append(_RedirectedJoin(first, final, half))
        return found

    @cached_property
    def _accepted(self) -> set[bytes]:
        return accepted_pages(self._view.conn, self._view.run)

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self._source)

    def _jobs_to_withhold(
        self, join: _RedirectedJoin, cause: Cause, strays: list[tuple[_RedirectedJoin, Cause]]
    ) -> Iterator[Visit]:
        """Yield the visits that read the wrong page in place of this join's."""
        view, (first, final, _) = self._view, join
        # Rows that say the same share a job, which stays if one of them rightly leads there.
        pages = {stray.first.job.page for stray, _ in strays if stray.final.job.id == final.job.id}
        others = (other for other in self._by_target[final.job.page] if not other.first.gap)
        is_shared = any(
            other.final.job.id == final.job.id and other.first.job.page not in pages
            for other in others
        )
        if not (is_shared or self._is_linked(final, join)):
            yield final
        # Read without its row, as a kind with records of its own is, it would supersede the row.
        for alone in self._visits_of(first.job.page):
            if not alone.job.context and alone.job.page_kind == first.job.page_kind:
                yield alone
                end = view.final(alone)
                is_misread = end.job.page_kind == first.job.page_kind and end.job.meta.via
                if cause == Cause.LEADS_AWAY and is_misread:
                    yield end

    def _cause(self, join: _RedirectedJoin) -> Cause | None:
        """Return why the target is not this row's page, or None if it may be."""
        self._view.keep_alive()
        if join.link == join.target:
            return None
        if self._leads_away(join):
            return Cause.LEADS_AWAY
        if self._leads_to_another_row(join):
            return Cause.ANOTHER_ROW
        # A retry has neither the listing nor the other rows, and what a full run found stands.
        for cause in STRAY_JOINS if join.first.job.parent is None else ():
            has_letter = self._view.letters.has_letter(join.first.as_gap(cause, join.final.url))
            if has_letter and not (cause == Cause.LEADS_AWAY and self._matches_joined_kind(join)):
                return cause
        return None

    def _leads_away(self, join: _RedirectedJoin) -> bool:
        """Return True if the join ends at a home page, a listing, a login or an error page."""
        link, target, listing = join.link, join.target, self._listing(join)
        if listing and listing.job.page == join.final.job.page:
            return True
        if self._matches_joined_kind(join):
            return False
        host = _Address.of(listing.url).host if listing else link.host
        if target.is_home and target.host == host and not link.is_home:
            return True
        is_elsewhere = target.folder != link.folder
        if is_elsewhere and target.is_a_notice and not link.is_a_notice:
            return True
        if link.is_kept_in(target):
            return False
        if self._matches_a_listing(join) or self._was_read_as_a_listing(join):
            return True
        if not (is_elsewhere and (target.is_a_category or self._lists_such_rows(join))):
            return False
        rows = self._rows_of_listing(join.first.job.parent, join.half.table)
        return not self._target_name(join).has_any(_row_texts(join.half) - rows.common_texts)

    def _matches_joined_kind(self, join: _RedirectedJoin) -> bool:
        """Return True if the source says, by `match`, that the target is of the joined kind."""
        kind = join.first.job.page_kind
        is_first = self._view.planner.kind_for(join.final.url) == kind
        return is_first and bool(self._source.spec.pages[kind].match)

    def _matches_a_listing(self, join: _RedirectedJoin) -> bool:
        """Return True if the target fits a listing's `match`, which the link did not."""
        link_kind, kind = map(self._view.planner.kind_for, (join.first.url, join.final.url))
        is_a_listing = kind != link_kind and kind in self._source.list_kinds
        return bool(kind and is_a_listing and self._source.spec.pages[kind].match)

    def _was_read_as_a_listing(self, join: _RedirectedJoin) -> bool:
        view, page = self._view, join.final.job.page
        read = {visit.job.page_kind for visit in self._visits_of(page) if visit.rows}
        read |= {old.page_kind for old in view.published_at(page) if old.rows}
        return any(map(view.has_joins, read & self._source.list_kinds))

    def _lists_such_rows(self, join: _RedirectedJoin) -> bool:
        """Return True if the listing's rules find rows on the target, with links like this one."""
        listing, document = self._listing(join), self._view.document(join.final.extraction_id)
        if not (listing and document):
            return False
        links = self._extractor.extract(document.response, listing.job.page_kind).links
        joined = {_Address.of(link.url) for link in links if Context.decode(link.context).join}
        return sum(address.folder == join.link.folder for address in joined) > 1

    def _leads_to_another_row(self, join: _RedirectedJoin) -> bool:
        link, target, half = join.link, join.target, join.half
        is_for_good = join.first.status in PERMANENT_REDIRECTS
        if link.is_kept_in(target) or link.is_a_variant_of(target):
            return False
        if is_for_good and key_in(half) is None:
            return False  # the page says which record it is: two were merged
        owners = [owner for owner in self._owners(join) if owner.table == half.table]
        keys = {key_in(owner) for owner in owners}
        if not owners or half in owners or (key_in(half) and key_in(half) in keys) or len(keys) > 1:
            return False
        rows = self._rows_of_listing(join.first.job.parent, half.table)
        shown = self._target_name(join)
        if rows.share_pages or shown.is_of_a_variant(half, owners[0]):
            return False
        is_a_sibling = target.folder == link.folder
        is_theirs = any(shown.has_any(_row_texts(owner) - _row_texts(half)) for owner in owners)
        if is_for_good:  # as an author's old address does
            return is_a_sibling and (is_theirs or rows.have_a_page_each)
        return is_a_sibling or is_theirs

    def _owners(self, join: _RedirectedJoin) -> Iterator[HalfRow]:
        """Yield the rows whose own link is the join's target, however it is spelt."""
        page, kind = join.final.job.page, join.first.job.page_kind
        for visit in self._visits_of(page):
            half = Context.decode(visit.job.context).join
            is_linked = half and (not visit.job.meta.via or self._is_linked(visit, join))
            if half and is_linked and visit.job.page_kind == kind:
                yield half
        for other in self._by_target[page]:
            if other.first.job.page_kind == kind and other.link.is_kept_in(other.target):
                yield other.half

    def _is_linked(self, visit: Visit, join: _RedirectedJoin) -> bool:
        """Return True if a link leads straight to a job, which a redirect may have made first."""
        rows = self._rows_of_listing(join.first.job.parent, join.half.table)
        half = jsontext.dumps(Context.decode(visit.job.context).join)
        return not visit.job.meta.via or (_Address.of(visit.url), half) in rows.links

    def _target_name(self, join: _RedirectedJoin) -> _PageName:
        return _PageName.of(self._view.document(join.final.extraction_id), join.target)

    def _listing(self, join: _RedirectedJoin) -> Visit | None:
        parent = join.first.job.parent
        return self._view.visit_by_id(parent) if parent else None

    def _listed_rows(self, listing: int | None, table: str) -> _ListedRows:
        id = self._view.visit_by_id(listing).extraction_id if listing else None
        return _ListedRows(self._view.reading(id).links if id else (), table)
