"""The entry point of drafting: turn a page, and perhaps examples, into a plan for a source."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from thresher.assist.new import rendering
from thresher.assist.new.by_example import NotFound, plan_by_example
from thresher.assist.new.by_guess import plan_by_guess
from thresher.assist.new.columns import Column
from thresher.assist.new.examples import example
from thresher.assist.new.locales import locales_for
from thresher.assist.new.plan import Plan
from thresher.assist.new.site import Site
from thresher.assist.trial import Trial
from thresher.crawl.direct import NoPage
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.model.errors import UsageError

Given = Mapping[str, str | Sequence[str]]


def plan_for(document: Document, site: Site, given: Given) -> Plan:
    """Work out how to collect a page's records, from examples if any are given. Raises NotFound."""
    is_blank = rendering.needs_browser(document)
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
                plan_by_example(
                    plan, trial, site, [example(*one, trial, document) for one in given.items()]
                )
            else:
                plan_by_guess(plan, trial, site)
        except NotFound as error:
            failures.append(error)
            if any(re.search(r"\d", str(text)) for text in given.values()):
                continue
            break
        return plan
    raise min(failures, key=lambda error: error.count)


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
        for url in Trial().links({"css": selector}, SearchScope(document))[:1]:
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
