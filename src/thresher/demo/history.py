"""Simulate a week on the demo site in a few seconds, so that the console has something to show."""

import json
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from thresher.api import scheduling
from thresher.api.running import run
from thresher.demo import api, shop
from thresher.demo.layout import Page
from thresher.demo.shop import PRODUCTS, Product
from thresher.demo.site import Edits
from thresher.model.summary import Summary

MORE_SOURCES = ("mill", "outlet")

_DAYS = 4


def simulate_week(folder: Path, origin: str, edits: Edits) -> Iterator[Summary]:
    """Run the sources, changing the site in between, unless this home has done so before."""
    if not any(row["source"] in MORE_SOURCES for row in scheduling.schedules()):
        yield from _week(folder, origin, edits)
    # The two pages that broke are whole again, so a retry mends them. The API keeps its new form.
    edits.clear()
    edits |= _price_lists() | _stations(origin, 0)
    scheduling.add(*(folder / f"{name}.yaml" for name in MORE_SOURCES))


def _week(folder: Path, origin: str, edits: Edits) -> Iterator[Summary]:
    for days_ago in reversed(range(_DAYS)):
        edits |= _shop(days_ago)
        yield run(folder / "shop.yaml")
        if days_ago < 2:
            edits |= _stations(origin, days_ago)
            yield run(folder / "api.yaml")
    edits |= _price_lists()
    for name in ("news", *MORE_SOURCES):
        yield run(folder / f"{name}.yaml")


def _shop(days_ago: int) -> Edits:
    pages: Edits = {
        product.path: shop.product_page(_earlier(product, number, days_ago))
        for number, product in enumerate(PRODUCTS)
    }
    if not days_ago:
        pages[PRODUCTS[13].path] = HTTPStatus.BAD_GATEWAY
        pages[PRODUCTS[22].path] = shop.product_page(replace(PRODUCTS[22], price="To be announced"))
    return pages


def _earlier(product: Product, number: int, days_ago: int) -> Product:
    """Return a product as it was that many days ago, with another price or more stock."""
    if days_ago > number % 9 and product.price.startswith("$"):
        price = float(product.price[1:].replace(",", "")) * (0.92 if number % 2 else 1.15)
        product = replace(product, price=f"${price:,.2f}")
    if number % 5 == 0:
        product = replace(product, stock=product.stock + 3 * days_ago)
    return product


def _stations(origin: str, days_ago: int) -> Edits:
    """Return the API as of that day. On the last it renames a field, which holds the run."""
    pages: Edits = {}
    for path, page in api.pages(origin).items():
        body = json.loads(page.text)
        for latest in (station["latest"] for station in body["results"]):
            latest["at"] = latest["at"].replace("-15T", f"-{15 - days_ago}T")
            latest["temperature_c"] = round(latest["temperature_c"] + 0.7 * days_ago, 1)
            if not days_ago:
                latest["rainfall_mm"] = latest.pop("rain_mm")
        pages[path] = Page(json.dumps(body, indent=2), page.media_type)
    return pages


def _price_lists() -> Edits:
    """Return two sellers' lists of the same flour. Two misspelt names only nearly match."""
    names = [f"{product.name} flour" for product in PRODUCTS[:14]]
    slips = {
        "Highland Barley flour": "Higland Barley flour",
        "Amber Millet flour": "Amber Milet flour",
    }
    return {
        "/api/mill": _price_list(names[:12], 340),
        "/api/outlet": _price_list([slips.get(name, name) for name in names[3:]], 295),
    }


def _price_list(names: list[str], cents: int) -> Page:
    items = [{"name": name, "price": f"{(cents + len(name) * 15) / 100:.2f}"} for name in names]
    return Page(json.dumps({"items": items}, indent=2), "application/json")
