"""Finish a plan: find its next page, try its fields on all rows, and choose its key."""

from thresher.assist.new import details, listing
from thresher.assist.new.columns import Column, settled
from thresher.assist.new.paging import find_paging
from thresher.assist.new.plan import Plan, key_among
from thresher.assist.new.site import Site
from thresher.assist.trial import Trial
from thresher.crawl.direct import NoPage
from thresher.extract.finders import SearchScope

_MOST_CHECKED = 3_000


def next_rows(plan: Plan, trial: Trial, site: Site, spots: list[SearchScope]) -> list[SearchScope]:
    """Those of the second page, which the fields must hold for too."""
    plan.paging = find_paging(trial, plan.document, spots)
    if not plan.paging or not plan.paging.url:
        return []
    try:
        second = site.page(plan.paging.url)
    except NoPage:
        return []
    if plan.details and plan.details.alone:
        more, goes_on = [], bool(trial.links(plan.details.link, SearchScope(second)))
    else:
        more = trial.rows(second, plan.each)
        goes_on = bool(more)
    if not goes_on:  # as with the next chapter of a manual
        plan.paging = None
    return more


def finish(plan: Plan, trial: Trial, spots: list[SearchScope]) -> None:
    """Tries the fields on every row, and picks the key."""
    if plan.details and plan.details.alone:
        spots, columns = [SearchScope(page) for page in plan.details.pages], plan.details.columns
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


def _tell_twins_apart(trial: Trial, columns: list[Column], spots: list[SearchScope]) -> None:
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
