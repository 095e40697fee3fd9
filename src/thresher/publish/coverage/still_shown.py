"""Search a page's new capture for the rows and links that the source no longer finds there."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from thresher.extract.document import BadPage, Document
from thresher.extract.finders import SearchScope
from thresher.extract.page_search import PageSearch, RowPattern, is_longer_key, is_still_shown
from thresher.extract.tracing.tracer import RowLocator, build_tracers
from thresher.model import jsontext, marks
from thresher.model.context import INDEXES, Context
from thresher.model.coverage import Cause, Gap
from thresher.model.extraction import Link
from thresher.model.ids import shown_key
from thresher.publish.coverage.lists import Lists
from thresher.publish.coverage.losses import Losses, OldPage
from thresher.publish.coverage.run_view import RunView
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

_BYTES_SEARCHED = 50_000_000  # for one page's lost rows, of which at least a few are sought
_FEWEST_SOUGHT = 20
_MOST_RETITLED = 3
_SHORT_NUMBER = re.compile(r"\d{1,3}")
_FILTER = re.compile(r"\b(not|has)\(")


def gaps(view: RunView, lists: Lists, losses: Losses, owner: Visit) -> Iterator[tuple[Visit, Gap]]:
    """Yield a gap for each page that still shows what `owner` has lost.

    It searches that page, and the pages of its list where the lost items would be now.
    """
    paged, kind, own = lists.list_of(owner), owner.job.page_kind, losses.old_pages(owner)
    if kind in INDEXES:
        return
    for old in dict.fromkeys([*own, *losses.own_losing_pages(owner)]):
        if old.kind != kind or losses.is_edited(old.published):
            continue
        lost = losses.lost_items(old) if view.is_listing(owner) else {}
        pages = [owner] if old in own and (lost or old.records) else []
        if paged and lost:
            places = lists.order(paged).places(view.items_of(old.published), lost)
            near = {at for _, place in places for at in place.near(len(paged.pages))}
            pages += [paged.pages[at] for at in sorted(near)]
        for page in {candidate.job.id: candidate for candidate in pages}.values():
            final = view.final(page)
            if final.verdict == "ok" and final.extraction_id:
                links = [link for link in lost.values() if link]
                if found := _find_in_capture(view, final.extraction_id, old, links):
                    more = f" and {len(found) - 1:,} more" if found[1:] else ""
                    yield page, page.as_gap(Cause.STILL_SHOWN, found[0] + more)


def _find_in_capture(view: RunView, id: bytes, old_page: OldPage, links: list[Link]) -> list[str]:
    """Return the keys and URLs that are lost, and yet are in the capture of extraction `id`."""
    now = view.document(id)
    then = view.document(old_page.published.id) if now else None
    if not (now and then) or now.format != then.format or now.format == "binary":
        return []
    yielded = set(map(view.item_of, view.reading(id).links))
    lost = [link for link in links if view.item_of(link) not in yielded]
    most = max(_BYTES_SEARCHED // max(len(now.response.body), 1), _FEWEST_SOUGHT)
    kind = view.source.spec.pages[old_page.kind]
    finders_of_rows = [*kind.follow, *(follow.each for follow in kind.follow if follow.each)]
    finders_of_rows += [*(record.each for record in kind.record if record.each)]
    is_filtered = any(
        _FILTER.search(finder.css or finder.xpath or "") for finder in finders_of_rows
    )
    try:
        new, old = PageSearch(now), PageSearch(then)
        found = (link.url for link in lost if isinstance(link.target, str))
        finders = [(url, partial(PageSearch.places_of_link, url=url)) for url in found]
        asked = _lost_requests(view, old_page, old, lost)
        rows = islice(chain(_lost_rows(view, old_page, then, old, id), asked), most)
        finders += [(key, partial(PageSearch.places_of_row, sought=row)) for key, row in rows]
        return [
            name
            for name, find in finders
            if is_still_shown(find, new, old, is_filtered=is_filtered)
        ] + list(_displaced_keys(view, old_page, now))
    except BadPage:  # a parser may read what is not quite JSON
        return []


def _displaced_keys(view: RunView, old: OldPage, now: Document) -> Iterator[str]:
    """Yield the lost key of a page of one record, if its selector now finds another before it."""
    source, kind = view.source, old.kind
    for record in source.spec.pages[kind].record if old.records else ():
        table, key = source.table_of(record), source.key_of(record)
        if record.each or key[1:] or key[0] not in record.fields:
            continue
        parts = visits.parts_of(view.conn, old.published.id, table)
        lost = [
            str(shown_key(part.key)) for part in parts if (table, part.record_id) in old.records
        ]
        if lost and (tracer := build_tracers({key[0]: record.fields[key[0]]}, source).get(key[0])):
            rivals = set(map(str, tracer.trace(SearchScope(now)).other_values))
            yield from (shown for shown in lost if shown in rivals)


def _lost_requests(
    view: RunView, old: OldPage, before: PageSearch, lost: list[Link]
) -> Iterator[tuple[str, RowPattern]]:
    """Yield the name of each lost request that a row's `vars` made, with those to search for."""
    follows = view.source.spec.pages[old.kind].follow
    kinds = {
        follow.page
        for follow in follows
        if follow.request and follow.each and "[?" not in (follow.each.json_ or "")
    }
    links = view.reading(old.published.id).links if kinds else ()
    rows = {link: Context.decode(link.context).variables for link in links if link.kind in kinds}
    counts = Counter((name, str(value)) for row in rows.values() for name, value in row.items())
    shared = {pair for pair, count in counts.items() if count > 1}
    for row in filter(None, map(rows.get, lost)):
        own = {name: value for name, value in row.items() if (name, str(value)) not in shared}
        # A short number may stand anywhere, as in a count.
        key = [name for name, value in own.items() if not _SHORT_NUMBER.fullmatch(str(value))]
        if key:
            yield str(own[key[0]]), RowPattern.of(own, key[:1], (), before)


def _lost_rows(
    view: RunView, old: OldPage, then: Document, before: PageSearch, now: bytes
) -> Iterator[tuple[str, RowPattern]]:
    """Yield the key of each row that the old page has lost, with the values to search for."""
    source = view.source
    for record in source.spec.pages[old.kind].record if old.records else ():
        each, table = record.each, source.table_of(record)
        if each is None or "[?" in (each.json_ or ""):  # a filter leaves rows out on purpose
            continue
        if record.transform and visits.record_ids(view.conn, now, marks.dropped(table)):
            continue  # a dropped row may have been published under a key that the transform gave
        parts = visits.parts_of(view.conn, old.published.id, table)
        lost = [part for part in parts if (table, part.record_id) in old.records]
        if (
            lost
            and old.published.id not in view.in_doubt
            and view.is_from_older_version(old.published)
        ):
            # An earlier release may have read a key that today's reader gives otherwise.
            rows = RowLocator(source, old.kind, record)
            known = rows.by_key(then)
            lost = [part for part in lost if rows.key_of(jsontext.loads(part.data)) in known]
        others = (
            jsontext.loads(part.data)
            for part in parts
            if (table, part.record_id) not in old.records
        )
        shared = {(name, str(value)) for row in others for name, value in row.items()}
        # A title that is the key may gain a word. Many at once are misread.
        is_few = len(lost) <= _MOST_RETITLED < len(parts)
        new = {part.key for part in visits.parts_of(view.conn, now, table)} if is_few else set()
        new -= {part.key for part in parts}
        for part in lost:
            if not any(is_longer_key(key, part.key) for key in new):
                sought = RowPattern.of(
                    jsontext.loads(part.data), source.key_of(record), shared, before
                )
                yield str(shown_key(part.key)), sought
