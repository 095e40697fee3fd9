"""Plan a source from the values of one record that the user has typed."""

import re

from thresher.assist.links import link_candidates
from thresher.assist.new import details, listing
from thresher.assist.new.columns import Column, has_value
from thresher.assist.new.examples import Example, nearest_text
from thresher.assist.new.finishing import finish, next_rows
from thresher.assist.new.plan import Plan
from thresher.assist.new.site import Site
from thresher.assist.trial import Trial
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.model.errors import UsageError

_DOUBTFUL = 4.4  # a finder that costs this much may have found its value by chance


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


def plan_by_example(plan: Plan, trial: Trial, site: Site, examples: list[Example]) -> None:
    document = plan.document
    found = listing.by_example(trial, document, examples)
    alone = listing.columns_for(trial, examples, [SearchScope(document)])
    if len(alone) == len(examples) and (not found or _is_one_record(trial, document, alone, found)):
        plan.columns = alone
        return finish(plan, trial, [SearchScope(document)])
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
        next_rows(plan, trial, site, [])
        return finish(plan, trial, [])
    assert found
    plan.each, spots = found.each, trial.rows(document, found.each)
    if plan.details and len(there) == len(examples):
        addresses = trial.values(plan.details.link | {"type": "url"}, spots)
        for link in link_candidates(trial, document, set(filter(has_value, addresses)))[:1]:
            plan.details.link, plan.details.alone = link.definition, True
    if plan.details and not plan.details.alone:
        plan.details.columns = [one for name, one in there.items() if name in weak]
    here = [one for one in examples if one.name not in weak & set(there)]
    more = next_rows(plan, trial, site, spots)
    if more or len(here) < len(columns):
        columns = listing.columns_for(trial, here, listing.sample(spots + more, found.spots[0]))
    plan.columns = columns
    return finish(plan, trial, spots + more)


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
