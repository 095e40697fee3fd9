"""Plan a source from the page alone, with no examples."""

from thresher.assist.new import details, listing
from thresher.assist.new.finishing import finish, next_rows
from thresher.assist.new.guessing import guess_columns
from thresher.assist.new.likeliest import likeliest_rows
from thresher.assist.new.plan import Details, Plan
from thresher.assist.new.site import Site
from thresher.assist.new.subject import is_about_one_thing
from thresher.assist.trial import Trial
from thresher.extract.finders import SearchScope


def plan_by_guess(plan: Plan, trial: Trial, site: Site) -> None:
    document = plan.document
    plan.each = likeliest_rows(trial, document)
    spots = trial.rows(document, plan.each)
    if plan.each and not is_about_one_thing(document, spots):
        spots += next_rows(plan, trial, site, spots)
        plan.columns = guess_columns(trial, listing.sample(spots, spots[0]))
        plan.each, spots = listing.without_blanks(trial, plan.each, plan.columns, spots)
    if not plan.columns or (len(spots) < 2 and document.format == "html"):
        plan.each, plan.paging, spots = None, None, [SearchScope(document)]
        plan.columns = guess_columns(trial, spots)
    else:
        plan.details = _offered_details(plan, trial, site, spots)
    finish(plan, trial, spots)


def _offered_details(
    plan: Plan, trial: Trial, site: Site, spots: list[SearchScope]
) -> Details | None:
    for link, addresses in details.row_links(trial, spots[: listing.SAMPLE]):
        if pages := details.fetched(site, addresses[:2], plan.document, 2):
            known = {one.name for one in plan.columns}
            found = guess_columns(trial, [SearchScope(page) for page in pages])
            new = [
                one
                for one in found
                if one.name not in known and all(one.values[0] != c.values[0] for c in plan.columns)
            ]
            return Details(link, new, pages, offered=True) if new else None
        break
    return None
