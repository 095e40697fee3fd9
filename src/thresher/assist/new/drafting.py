"""From a page, and perhaps examples, to a plan for its source."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from thresher.assist.links import link_candidates
from thresher.assist.new import details, listing, rendering
from thresher.assist.new.columns import Column, has_value, settled
from thresher.assist.new.examples import Example, example, nearest_text
from thresher.assist.new.guessing import guess_columns
from thresher.assist.new.likeliest import likeliest_rows
from thresher.assist.new.locales import locales_for
from thresher.assist.new.paging import find_paging
from thresher.assist.new.plan import Details, Plan, key_among
from thresher.assist.new.subject import is_about_one_thing
from thresher.assist.new.visiting import NoPage, Site
from thresher.assist.trial import Trial
from thresher.extract.document import Document
from thresher.extract.find import Spot
from thresher.model.errors import UsageError

Given = Mapping[str, str | Sequence[str]]
_DOUBTFUL = 4.4  # a finder that costs this much may have found its value by chance
_MOST_CHECKED = 3_000


class NotFound(UsageError):
    def __init__(self, missing: list[Example], pages: list[Document]) -> None:
        lines = []
        for one in missing:
            near = nearest_text(one.text, pages)
            hint = f'The nearest text is "{near}".' if near else "Copy it from the page."
            where = "the page, or the one that its row links to" if pages[1:] else "the page"
            is_apart = near is not None and near == one.text
            cause = (
                "is not in one row with the other examples."
                if is_apart
                else f"is not on {where}. {hint}"
            )
            lines.append(f'{one.name}: "{one.text}" {cause}')
        super().__init__("\n".join(lines))
        self.count = len(missing)


def plan_for(document: Document, site: Site, given: Given) -> Plan:
    """Raises NotFound."""
    is_blank = rendering.needs_a_browser(document)
    try:
        plan = _plan(document, site, given)
        if not is_blank or plan.each or plan.details or given:
            return _with_other_ways(plan, site, given)
    except NotFound:
        if not is_blank:
            raise
    try:
        plan = _plan(site.rendered(document.response.url), site, given)
        plan.notes.append("The page needs a browser: its scripts fill it in.")
        if plan.each and list(plan.each) == ["css"]:
            plan.in_browser["wait_for"] = plan.each["css"]
            if button := rendering.more_button(plan.document):
                plan.in_browser["click"] = button["css"]
    except NoPage as error:
        remedy = "Save it from a browser, and give that with --file."
        if given:
            raise UsageError(f"the page needs a browser, and {error}. {remedy}") from None
        plan.columns = plan.columns or [Column("url", {"page": "url"}, [document.response.url], 1)]
        plan.notes += ["The page needs a browser, so its rows were not seen.", remedy]
    plan.fetch["levels"] = ["browser"]
    return plan


def _plan(document: Document, site: Site, given: Given) -> Plan:
    failures = []
    for locale in locales_for(document):
        trial, plan = Trial(locale), Plan(document, locale)
        try:
            if given:
                _by_example(
                    plan, trial, site, [example(*one, trial, document) for one in given.items()]
                )
            else:
                _by_guess(plan, trial, site)
        except NotFound as error:
            failures.append(error)
            if any(re.search(r"\d", str(text)) for text in given.values()):
                continue
            break
        return plan
    raise min(failures, key=lambda error: error.count)


def _by_example(plan: Plan, trial: Trial, site: Site, examples: list[Example]) -> None:
    document = plan.document
    found = listing.by_example(trial, document, examples)
    alone = listing.columns_for(trial, examples, [Spot(document)])
    if len(alone) == len(examples) and (not found or _is_one_record(trial, document, alone, found)):
        plan.columns = alone
        return _finish(plan, trial, [Spot(document)])
    columns = found.columns if found else []
    weak = {one.name for one in examples} - {
        c.name for c in columns if c.cost < _DOUBTFUL or "type" not in c.definition
    }
    missing = {one.name for one in examples} - {one.name for one in columns}
    is_chance = any(
        re.search(r"'(href|src|id|class)'.*'(integer|decimal)'", str(one.definition))
        for one in columns
    )
    if found and (missing or is_chance):
        plan.details = details.behind_rows(trial, site, found.spots, examples, weak)
    there = {one.name: one for one in plan.details.columns} if plan.details else {}
    if lost := [one for one in examples if one.name in missing - set(there)]:
        is_weak = not found or len(weak) == len(examples) or len(columns) < 2
        plan.details = details.behind_links(trial, site, document, examples) if is_weak else None
        if not plan.details:
            lost = [one for one in lost if one.name not in {c.name for c in alone}] or lost
            raise NotFound(
                lost, [document, *details.own_page(trial, site, found.spots if found else [])]
            )
        _next_rows(plan, trial, site, [])
        return _finish(plan, trial, [])
    assert found
    plan.each, spots = found.each, trial.rows(document, found.each)
    if plan.details and len(there) == len(examples):
        addresses = trial.values(plan.details.link | {"type": "url"}, spots)
        for link in link_candidates(trial, document, set(filter(has_value, addresses)))[:1]:
            plan.details.link, plan.details.alone = link.definition, True
    if plan.details and not plan.details.alone:
        plan.details.columns = [one for name, one in there.items() if name in weak]
    here = [one for one in examples if one.name not in weak & set(there)]
    more = _next_rows(plan, trial, site, spots)
    if more or len(here) < len(columns):
        columns = listing.columns_for(trial, here, listing.sample(spots + more, found.spots[0]))
    plan.columns = columns
    return _finish(plan, trial, spots + more)


def _is_one_record(
    trial: Trial, document: Document, alone: list[Column], found: listing.Listing
) -> bool:
    """Whether the values are of the page itself, though some list on it has them too."""
    if len(found.columns) < len(alone):
        return True
    if document.format == "json":
        return all("[" not in one.definition["json"] for one in alone)
    headings = document.markup.root.select("h1") if document.format == "html" else []
    title = document.markup.text(headings[0]) if 0 < len(headings) < 3 else None
    is_whole = [all(one.filled) and not one.wrong for one in found.columns]
    for column, whole in zip(found.columns, is_whole, strict=True):
        if column.values[0] == title and "from" not in column.definition:
            return not whole or "h1" not in str(column.definition) or len(found.spots) > 2
    return (
        sum(map(all, zip(*(one.filled for one in found.columns), strict=True))) < 2
        and not any(is_whole)
        and len(found.spots) > 1
    )


def _by_guess(plan: Plan, trial: Trial, site: Site) -> None:
    document = plan.document
    plan.each = likeliest_rows(trial, document)
    spots = trial.rows(document, plan.each)
    if plan.each and not is_about_one_thing(document, spots):
        spots += _next_rows(plan, trial, site, spots)
        plan.columns = guess_columns(trial, listing.sample(spots, spots[0]))
        plan.each, spots = listing.without_blanks(trial, plan.each, plan.columns, spots)
    if not plan.columns or (len(spots) < 2 and document.format == "html"):
        plan.each, plan.paging, spots = None, None, [Spot(document)]
        plan.columns = guess_columns(trial, spots)
    else:
        plan.details = _offered_details(plan, trial, site, spots)
    _finish(plan, trial, spots)


def _offered_details(plan: Plan, trial: Trial, site: Site, spots: list[Spot]) -> Details | None:
    for link, addresses in details.row_links(trial, spots[: listing.SAMPLE]):
        if pages := details.fetched(site, addresses[:2], plan.document, 2):
            known = {one.name for one in plan.columns}
            found = guess_columns(trial, [Spot(page) for page in pages])
            new = [
                one
                for one in found
                if one.name not in known and all(one.values[0] != c.values[0] for c in plan.columns)
            ]
            return Details(link, new, pages, offered=True) if new else None
        break
    return None


def _next_rows(plan: Plan, trial: Trial, site: Site, spots: list[Spot]) -> list[Spot]:
    """Those of the second page, which the fields must hold for too."""
    plan.paging = find_paging(trial, plan.document, spots)
    if not plan.paging or not plan.paging.url:
        return []
    try:
        second = site.page(plan.paging.url)
    except NoPage:
        return []
    if plan.details and plan.details.alone:
        more, goes_on = [], bool(trial.links(plan.details.link, Spot(second)))
    else:
        more = trial.rows(second, plan.each)
        goes_on = bool(more)
    if not goes_on:  # as with the next chapter of a manual
        plan.paging = None
    return more


def _finish(plan: Plan, trial: Trial, spots: list[Spot]) -> None:
    """Tries the fields on every row, and picks the key."""
    if plan.details and plan.details.alone:
        spots, columns = [Spot(page) for page in plan.details.pages], plan.details.columns
    else:
        spots, columns = spots[:_MOST_CHECKED], plan.columns
    columns[:] = [settled(trial, one, spots) for one in columns]
    if (
        spots[0].row is None
        and columns
        and not key_among(columns)
        and not any(one.name == "url" for one in columns)
    ):
        columns.insert(
            0, Column("url", {"page": "url"}, [one.document.response.url for one in spots], 1)
        )
    elif spots[0].row is not None and not any(one.name == "url" for one in columns):
        _tell_twins_apart(trial, columns, spots)
    plan.key = key_among(columns) or []


def _tell_twins_apart(trial: Trial, columns: list[Column], spots: list[Spot]) -> None:
    """Rows that differ only in their links would otherwise be one record."""
    records = {repr(row) for row in zip(*(one.values for one in columns), strict=True)}
    for link, _ in (
        details.row_links(trial, spots[: listing.SAMPLE])
        if len(records) < len(spots) or not columns
        else ()
    ):
        column = Column(
            "url", link | {"type": "url"}, trial.values(link | {"type": "url"}, spots), 2
        )
        if all(column.filled) and len(set(column.values)) > len(records):
            columns.append(column)
        break


def _with_other_ways(plan: Plan, site: Site, given: Given) -> Plan:
    """A feed replaces the markup if it has the same rows. Else it is named, as a sitemap is."""
    document = plan.document
    if document.format != "html":
        plan.is_feed = document.format == "xml" and bool(document.markup.root.select("rss, feed"))
        return plan
    for key, selector in (
        ("feeds", "link[type*=rss], link[type*=atom], link[type*='feed+json']"),
        ("sitemaps", "link[rel=sitemap]"),
    ):
        for url in Trial().links({"css": selector}, Spot(document))[:1]:
            plan.also[key] = url
    if site.sitemaps:
        plan.also.setdefault("sitemaps", site.sitemaps[0])
    if (
        plan.each
        and not plan.paging
        and rendering.more_button(document)
        and "json" not in plan.each
    ):
        plan.notes.append("A button loads more rows. To get them, set `click` and use the browser.")
    if "feeds" in plan.also and plan.each and not plan.paging and not given:
        with suppress(NoPage):
            feed = _with_other_ways(_plan(site.page(plan.also["feeds"]), site, given), site, given)
            titles = [
                {str(v) for c in one.columns if c.name == "title" for v in c.values}
                for one in (plan, feed)
            ]
            if (
                feed.is_feed
                and titles[0]
                and titles[0] <= titles[1]
                and len(feed.columns) >= len(plan.columns)
            ):
                feed.notes.append(f"This feed has the rows of {document.response.url}.")
                return feed
    return plan
