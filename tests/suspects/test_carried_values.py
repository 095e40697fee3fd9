"""A value that a link carries is compared where it was found, on the listing."""

import pytest

import thresher

PRICE = {"css": ".price", "type": "decimal"}


def stock(site, markup, factor=1):
    cards = (
        f"<li><a href=/p/{n}>Item {n}</a>{markup.format((10 + n) * factor)}" for n in range(12)
    )
    site["/"] = f"<html><body><ul>{''.join(cards)}</ul></body></html>"
    site.pages |= {f"/p/{n}": f"<html><body><h1>S{n}</h1></body></html>" for n in range(12)}


@pytest.mark.parametrize("variable", [PRICE, ".price"])
@pytest.mark.parametrize(
    ("markup", "is_believed"),
    [
        ("<b class=price>£{}</b>", True),
        ("<b class=price>${}</b>", False),
        ("<b class='price rrp'>£{}</b>", False),
    ],
)
def test_a_price_from_the_listing(project, site, variable, markup, is_believed):
    fields = {"sku": "h1", "price": {"var": "price", "type": "decimal"}}
    pages = {
        "list": {"follow": {"each": "li", "vars": {"price": variable}, "page": "item"}},
        "item": {"record": {"key": "sku", "fields": fields}},
    }
    stock(site, "<b class=price>£{}</b>")
    thresher.run(source := project.source(site, pages=pages))
    stock(site, markup, 2)
    summary = thresher.run(source)
    assert (summary.published, project.prices()["S1"]) == (
        is_believed,
        "22" if is_believed else "11",
    )
