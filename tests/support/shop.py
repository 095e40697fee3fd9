"""A shop whose products a test changes between runs."""

from support.site import links

PAGES = {
    "product": {
        "match": "/p/",
        "record": {
            "key": "sku",
            "fields": {
                "sku": ".sku",
                "price": {"css": ".price", "type": "decimal"},
                "brand": {"css": ".brand", "required": False},
            },
        },
    },
    "listing": {"follow": "a"},
}


def page(number, price=None, brand=None, more=""):
    price = f"{number}.50" if price is None else price
    brand = f"Brand {number % 5}" if brand is None else brand
    return f"<h1 class=sku>S{number}</h1><p class=price>{price}</p><p class=brand>{brand}</p>{more}"


def stock(site, count, **values):
    site["/"] = links(*(f"/p/{number}" for number in range(1, count + 1)))
    change(site, range(1, count + 1), **values)


def change(site, numbers, **values):
    for number in numbers:
        site[f"/p/{number}"] = page(number, **values)


def pages_with(**keys):
    return PAGES | {"product": PAGES["product"] | keys}
