"""Joined links that redirect to a page which is not their row's."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from thresher.crawl.redirects import accepted_pages
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor
from thresher.extract.notices.wording import words
from thresher.model import urls
from thresher.model.capture import PERMANENT_REDIRECTS
from thresher.model.context import Context, HalfRow
from thresher.model.coverage import STRAY_JOINS, Cause, Gap
from thresher.model.extraction import Link
from thresher.model.ids import key_of
from thresher.publish.coverage.run_view import Survey
from thresher.store.pages import dead_letters, visits
from thresher.store.pages.visits import Visit
from thresher.store.queue import redirects

_EXTENSION = re.compile(r"\.(s?html?|php|aspx?|jsp|json)$")
_OF_A_HOME_PAGE = re.compile(
    r"[a-z]{2}([-_][a-z]{2})?|index|default|home(page)?|start(seite)?|shop"
)
_ABOUT_THE_VISIT = re.compile(
    r"l(ang|ocale).*|hl|ref.*|from|source|src|redirect.*|next|return.*|err.*|msg|message|notice"
    r"|reason|status|.*not_?found|.*404|gone|missing|expired"
)
_OF_A_NOTICE = re.compile(
    r"((customer|user|account|wp)[-_]?)?(log|sign)[-_]?(in|on)|auth(orize)?|sso|anmeld(en|ung)"
    r"|connexion|(error[-_]?)?(40[134]|410|50[03])|error|(page[-_]?)?not[-_]?found|maintenance"
    r"|unavailable|discontinued|sold[-_]?out|expired"
)
_OF_A_CATEGORY = re.compile(
    r"c|cat|(product-)?categor(y|ies|ia|ias|ie)|kategori(e|en|a)?|collections?|departments?"
    r"|search|suche|recherche|buscar"
)


class Address(NamedTuple):
    host: str
    steps: tuple[str, ...]  # of its path
    query: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, url: str) -> "Address":
        """Without what a site may respell: the scheme, `www.`, case, a last slash or `.html`."""
        parts = urlsplit(urls.canonical(url).lower())
        path = _EXTENSION.sub("", unquote(parts.path))
        steps = tuple(filter(None, path.split("/")))
        return cls(parts.netloc.removeprefix("www."), steps, tuple(parse_qsl(parts.query)))

    @property
    def folder(self) -> tuple[str, ...]:
        return self.steps if self.query else self.steps[:-1]

    @property
    def is_home(self) -> bool:
        is_plain = all(_ABOUT_THE_VISIT.fullmatch(name) for name, _ in self.query)
        return is_plain and len(self.steps) < 3 and all(map(_OF_A_HOME_PAGE.fullmatch, self.steps))

    @property
    def is_a_notice(self) -> bool:
        return any(map(_OF_A_NOTICE.fullmatch, self.steps[-2:]))

    @property
    def is_a_category(self) -> bool:
        return any(map(_OF_A_CATEGORY.fullmatch, self.steps[-2:]))

    def is_kept_in(self, target: "Address") -> bool:
        """Whether the target still has what names this page: its last step, or its parameters."""
        if self.query:
            values = {*target.steps, *(value for _, value in target.query)}
            return all(value in values for _, value in self.query)
        if self.steps == target.steps or not self.steps:
            return self.steps == target.steps
        names = (*target.steps[-2:], *dict(target.query).values())
        return self.steps[-1] in names and target.steps[-1:] != ("search",)

    def is_a_variant_of(self, target: "Address") -> bool:
        """As /shirt-red, /shirt/red and /shirt?colour=red are of /shirt."""
        if not (target.steps and set(target.query) <= set(self.query)):
            return False
        name = re.escape(target.steps[-1])
        return any(re.match(rf"{name}($|[\W_])", step) for step in self.steps[-2:])


# With fewer pages than this for each row, rows share their pages, as books do their authors'.
_PAGES_A_ROW = 0.8
_ENOUGH_ROWS = 5  # to show that they do not


def key_in(half: HalfRow) -> str | None:
    """None if the joined page has it."""
    has_key = all(name in half.row for name in half.key)
    return key_of([half.row[name] for name in half.key]) if has_key else None


def texts(half: HalfRow) -> set[str]:
    """Its key and its text values, as words."""
    own = (value for name, value in half.row.items() if isinstance(value, str) or name in half.key)
    return {text for value in own if (text := words(str(value))).strip()}


class ListedRows:
    """The rows of one listing that wait for a joined page."""

    def __init__(self, links: Iterable[Link], table: str) -> None:
        halves = ((link, Context.decode(link.context).join) for link in links)
        rows = [(link, half) for link, half in halves if half and half.table == table]
        self.links = {(Address.of(link.url), link.context) for link, _ in rows}
        by_key = {key_in(half): Address.of(link.url) for link, half in rows}
        pages = len(set(by_key.values()))
        self.share_pages = pages < _PAGES_A_ROW * len(by_key)
        self.have_a_page_each = pages == len(by_key) >= _ENOUGH_ROWS
        counts = Counter(text for _, half in rows for text in texts(half))
        self.common_texts = {text for text, count in counts.items() if count > 1}


class PageName(NamedTuple):
    """A page's heading and the end of its address, as words."""

    heading: str
    slug: str

    @classmethod
    def of(cls, document: Document | None, address: Address) -> "PageName":
        heading = ""
        if document and document.format == "html":
            element = document.markup.root.select_one("h1")
            heading = document.markup.text(element) if element else ""
        slug = " ".join([*address.steps[-1:], *dict(address.query).values()])
        return cls(words(heading), words(slug))

    def has_any(self, sought: Set[str]) -> bool:
        return any(text in self.heading or text in self.slug for text in sought)

    def is_of_a_variant(self, half: HalfRow, owner: HalfRow) -> bool:
        """Whether it is this row's as well as the owner's, as "Shirt" is of "Shirt, red"."""
        own, others = texts(half), texts(owner)
        if self.heading.strip() and any(text.startswith(self.heading) for text in own):
            return True
        return self.heading not in others and self.has_any(own - others)


class Moved(NamedTuple):
    """A joined link that redirects."""

    first: Visit
    final: Visit
    half: HalfRow

    @property
    def link(self) -> Address:
        return Address.of(self.first.url)

    @property
    def target(self) -> Address:
        return Address.of(self.final.url)


def is_only_withheld(visit: Visit) -> bool:
    """Whether a stray join's gap is on it merely to keep what it read from being published."""
    return visit.gap in STRAY_JOINS and not visit.gap_detail


class StrayJoins:
    def __init__(self, survey: Survey, keep_alive: Callable[[], None]) -> None:
        self._survey, self._source, self._keep_alive = survey, survey.source, keep_alive
        self._visits_of = lru_cache(maxsize=64)(self._all_visits)
        self._listed = lru_cache(maxsize=16)(self._listed_rows)

    def gaps(self) -> tuple[list[Gap], list[Gap]]:
        """Those to put on jobs, and those that a person has accepted."""
        marks: list[Gap] = []
        accepted: list[Gap] = []
        for together in self._by_target.values():
            strays = []
            for moved in together:
                cause = None if moved.first.gap or moved.final.gap else self._cause(moved)
                if cause == Cause.ANOTHER_ROW and moved.first.job.page in self._accepted:
                    accepted.append(moved.first.as_gap(cause, moved.final.url))
                elif cause:
                    strays.append((moved, cause))
            for moved, cause in strays:
                marks.append(moved.first.as_gap(cause, moved.final.url))
                marks += (visit.as_gap(cause) for visit in self._misread(moved, cause, strays))
        return marks, accepted

    @cached_property
    def _by_target(self) -> dict[bytes, list[Moved]]:
        survey, found = self._survey, defaultdict(list)
        has_joins = any(record.join for record in self._source.records)
        for redirect in redirects.of_run(survey.conn, survey.run).values() if has_joins else ():
            job = redirect.job
            if not job.meta.via and (half := Context.decode(job.context).join):
                self._keep_alive()
                first = survey.by_id(job.id)
                if (final := survey.final(first)).verdict == "ok":
                    found[final.job.page].append(Moved(first, final, half))
        return found

    @cached_property
    def _accepted(self) -> set[bytes]:
        return accepted_pages(self._survey.conn, self._survey.run)

    @cached_property
    def _lettered(self) -> set[tuple[bytes, str, str | None]]:
        found = dead_letters.of_pages(self._survey.conn, self._survey.run.source_id)
        return {(old.page, old.letter.reason, old.letter.value) for old in found}

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self._source)

    def _misread(
        self, moved: Moved, cause: Cause, strays: list[tuple[Moved, Cause]]
    ) -> Iterator[Visit]:
        """The jobs that took the wrong page for this one."""
        survey, (first, final, _) = self._survey, moved
        # Rows that say the same share a job, which stays if one of them rightly leads there.
        pages = {stray.first.job.page for stray, _ in strays if stray.final.job.id == final.job.id}
        others = (other for other in self._by_target[final.job.page] if not other.first.gap)
        is_shared = any(
            other.final.job.id == final.job.id and other.first.job.page not in pages
            for other in others
        )
        if not (is_shared or self._is_linked(final, moved)):
            yield final
        # Read without its row, as a kind with records of its own is, it would supersede the row.
        for alone in self._visits_of(first.job.page):
            if not alone.job.context and alone.job.page_kind == first.job.page_kind:
                yield alone
                end = survey.final(alone)
                is_misread = end.job.page_kind == first.job.page_kind and end.job.meta.via
                if cause == Cause.LEADS_AWAY and is_misread:
                    yield end

    def _cause(self, moved: Moved) -> Cause | None:
        self._keep_alive()
        if moved.link == moved.target:
            return None
        if self._leads_away(moved):
            return Cause.LEADS_AWAY
        if self._leads_to_another_row(moved):
            return Cause.ANOTHER_ROW
        # A retry has neither the listing nor the other rows, and what a full run found stands.
        for cause in STRAY_JOINS if moved.first.job.parent is None else ():
            said = (moved.first.job.page, cause.rule.reason, moved.final.url)
            if said in self._lettered and not (cause == Cause.LEADS_AWAY and self._fits(moved)):
                return cause
        return None

    def _leads_away(self, moved: Moved) -> bool:
        link, target, listing = moved.link, moved.target, self._listing(moved)
        if listing and listing.job.page == moved.final.job.page:
            return True
        if self._fits(moved):
            return False
        host = Address.of(listing.url).host if listing else link.host
        if target.is_home and target.host == host and not link.is_home:
            return True
        is_elsewhere = target.folder != link.folder
        if is_elsewhere and target.is_a_notice and not link.is_a_notice:
            return True
        if link.is_kept_in(target):
            return False
        if self._matches_a_listing(moved) or self._was_read_as_a_listing(moved):
            return True
        if not (is_elsewhere and (target.is_a_category or self._lists_such_rows(moved))):
            return False
        rows = self._listed(moved.first.job.parent, moved.half.table)
        return not self._shown(moved).has_any(texts(moved.half) - rows.common_texts)

    def _fits(self, moved: Moved) -> bool:
        """Whether the source says, by `match`, that the target is of the joined kind."""
        kind = moved.first.job.page_kind
        is_first = self._survey.planner.kind_for(moved.final.url) == kind
        return is_first and bool(self._source.spec.pages[kind].match)

    def _matches_a_listing(self, moved: Moved) -> bool:
        """Whether the target fits a listing's `match`, which the link did not."""
        was, kind = map(self._survey.planner.kind_for, (moved.first.url, moved.final.url))
        is_a_listing = kind != was and kind in self._source.list_kinds
        return bool(kind and is_a_listing and self._source.spec.pages[kind].match)

    def _was_read_as_a_listing(self, moved: Moved) -> bool:
        survey, page = self._survey, moved.final.job.page
        read = {visit.job.page_kind for visit in self._visits_of(page) if visit.rows}
        published = visits.published(survey.conn, survey.run.source_id, page)
        read |= {was.page_kind for was in published if was.rows}
        return any(map(survey.has_joins, read & self._source.list_kinds))

    def _lists_such_rows(self, moved: Moved) -> bool:
        """Whether the listing's rules find rows there that link to pages like the one asked for."""
        listing, document = self._listing(moved), self._survey.document(moved.final.extraction_id)
        if not (listing and document):
            return False
        links = self._extractor.extract(document.response, listing.job.page_kind).links
        joined = {Address.of(link.url) for link in links if Context.decode(link.context).join}
        return sum(address.folder == moved.link.folder for address in joined) > 1

    def _leads_to_another_row(self, moved: Moved) -> bool:
        link, target, half = moved.link, moved.target, moved.half
        is_for_good = moved.first.status in PERMANENT_REDIRECTS
        if link.is_kept_in(target) or link.is_a_variant_of(target):
            return False
        if (
            is_for_good and key_in(half) is None
        ):  # the page says which record it is: two were merged
            return False
        owners = [owner for owner in self._owners(moved) if owner.table == half.table]
        keys = {key_in(owner) for owner in owners}
        if not owners or half in owners or (key_in(half) and key_in(half) in keys) or len(keys) > 1:
            return False
        rows, shown = self._listed(moved.first.job.parent, half.table), self._shown(moved)
        if rows.share_pages or shown.is_of_a_variant(half, owners[0]):
            return False
        is_a_sibling = target.folder == link.folder
        is_theirs = any(shown.has_any(texts(owner) - texts(half)) for owner in owners)
        if is_for_good:  # as an author's old address does
            return is_a_sibling and (is_theirs or rows.have_a_page_each)
        return is_a_sibling or is_theirs

    def _owners(self, moved: Moved) -> Iterator[HalfRow]:
        """The rows whose own link is the target, however it is spelt."""
        page, kind = moved.final.job.page, moved.first.job.page_kind
        for visit in self._visits_of(page):
            half = Context.decode(visit.job.context).join
            is_linked = half and (not visit.job.meta.via or self._is_linked(visit, moved))
            if half and is_linked and visit.job.page_kind == kind:
                yield half
        for other in self._by_target[page]:
            if other.first.job.page_kind == kind and other.link.is_kept_in(other.target):
                yield other.half

    def _is_linked(self, visit: Visit, moved: Moved) -> bool:
        """Whether a link leads straight to that job, which a redirect may have made first."""
        rows = self._listed(moved.first.job.parent, moved.half.table)
        return not visit.job.meta.via or (Address.of(visit.url), visit.job.context) in rows.links

    def _shown(self, moved: Moved) -> PageName:
        return PageName.of(self._survey.document(moved.final.extraction_id), moved.target)

    def _listing(self, moved: Moved) -> Visit | None:
        parent = moved.first.job.parent
        return self._survey.by_id(parent) if parent else None

    def _listed_rows(self, listing: int | None, table: str) -> ListedRows:
        id = self._survey.by_id(listing).extraction_id if listing else None
        return ListedRows(self._survey.reading(id).links if id else (), table)

    def _all_visits(self, page: bytes) -> list[Visit]:
        return visits.of_page(self._survey.conn, self._survey.run.id, page)
