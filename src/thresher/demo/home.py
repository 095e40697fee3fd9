"""The home page, and the files at the root of the site."""

from importlib.resources import files

from thresher.demo import shop
from thresher.demo.layout import Page, drawing, html_page

_SECTIONS = (
    ("/shop/", "Shop", "#b9852b", "Seed and grain over three pages. A few entries are broken."),
    ("/api/stations", "API", "#4f7a78", "Readings from the weather stations, as paged JSON."),
    ("/news/", "News", "#9c5238", "Dated notes from the fields, the mill and the seed store."),
    ("/market/", "Market", "#6b7a3a", "Today’s lots, on a page that JavaScript fills in."),
)


def pages() -> dict[str, Page]:
    """Return the home page, robots.txt, the style sheet and the icon, by path."""
    cards = "\n".join(
        f'<a class="card" href="{path}">{drawing(color, ears)}<h2>{name}</h2><p>{about}</p></a>'
        for ears, (path, name, color, about) in enumerate(_SECTIONS, 1)
    )
    main = f"""<section class="hero">
  <p class="eyebrow">A growers’ co-operative</p>
  <h1>Good grain, and a little chaff</h1>
  <p class="lead">This site is here to be collected. Like a real one, it has pages that fail,
  prices that are not numbers, and a corner that robots are asked to leave alone.</p>
</section>
<div class="grid wide">
{cards}
</div>"""
    style = files("thresher.demo").joinpath("style.css").read_text(encoding="utf-8")
    return {
        "/": html_page("Home", main),
        "/robots.txt": Page(f"User-agent: *\nDisallow: {shop.DISALLOWED}\n", "text/plain"),
        "/style.css": Page(style, "text/css"),
        "/icon.svg": Page(drawing("#b9852b"), "image/svg+xml"),
    }
