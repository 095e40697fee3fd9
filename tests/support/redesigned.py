"""A small shop whose markup can change under its source."""

import thresher

SOURCE = """# The shop.
start: URL/
fetch: {rate: unlimited, headers: {Authorization: written-out-secret}}
pages:
  product:
    match: /p/
    record:
      key: sku
      fields: {sku: h1, price: {css: .price, type: decimal, required: false}}  # in dollars
  listing: {follow: a.item}
"""
NUMBERS = range(1, 25)
PRICES = {f"S{n}": f"{n + 10 * (n % 12 == 0)}.50" for n in NUMBERS}


def stock(site, link="item", price="price", prices=None):
    site["/"] = "".join(f'<a class="{link}" href="/p/{n}">S{n}</a>' for n in NUMBERS)
    for n in NUMBERS:
        shown = prices[f"S{n}"] if prices else f"{n}.50"
        site[f"/p/{n}"] = f'<h1>S{n}</h1><p class="{price}">{shown}</p>'


def publish(project, site, source=SOURCE):
    """Returns the source's file."""
    file = project.folder / "shop.yaml"
    file.write_bytes(source.replace("URL", site.url).encode())
    stock(site)
    assert thresher.run(file).published
    return file
