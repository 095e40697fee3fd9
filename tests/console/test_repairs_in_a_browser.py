"""A repair is accepted in real Chromium, and what it quotes stays text."""

from console.test_in_a_browser import HOSTILE, page  # noqa: F401
from playwright.sync_api import expect

import thresher

from support.redesigned import PRICES, SOURCE, publish

LABEL = "<img class=planted src=x>"


def test_from_a_held_run_to_a_published_one(project, site, console, page):  # noqa: F811
    publish(project, site, SOURCE.replace("in dollars", f"</pre>{HOSTILE}"))
    label = LABEL.replace("<", "&lt;")
    for n, (sku, price) in enumerate(PRICES.items(), 1):
        facts = [f"<dt>{label}</dt><dd>{price}</dd>", "<dt>Aisle</dt><dd>B</dd>"]
        site[f"/p/{n}"] = f"<h1>{sku}</h1><dl>{''.join(facts[:: 1 if n % 2 else -1])}</dl>"
    assert thresher.run("shop").held

    console.log_in(page)
    page.get_by_role("link", name="Review").click()
    expect(page.locator("#repair ins")).to_contain_text(LABEL)
    expect(page.locator("#repair del")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Accept and replay").click()
    expect(page.locator("#errands")).to_contain_text("done. It is published.")
    expect(page.locator("#repair h2")).to_have_text("Accepted repair")
    expect(page.locator("#buttons button, #repair button, .planted")).to_have_count(0)
    assert project.prices() == PRICES
