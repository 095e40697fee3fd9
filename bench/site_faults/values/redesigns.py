"""Redesigns after which the source still finds every value. Each says which sites it fits."""

from random import Random

from site_faults.kind import needs
from site_faults.values import products
from site_faults.values.drawing import draw
from site_faults.values.rows import Cell

REDESIGNS = {}

_LABELS = {
    "name": "Product",
    "brand": "Made by",
    "price": "Our price",
    "stock": "Units left",
    "weight": "Net weight",
    "added": "Listed on",
    "note": "Good to know",
}


def _redesign(fits):
    def register(step):
        REDESIGNS[step] = fits
        return step

    return register


def another_product(site, seed):
    """The row of a product that the site does not list."""
    random = Random(seed)
    row = site.healthy_row(next(iter(site.products)))
    row.id, row.before, row.after = 900_000 + random.randrange(99_999), "", ""
    for name, value in products.a_product(random, row.id, site.style.language).items():
        if name in row.cells:
            row[name].value = value
    return row


def recommendation(site, other, heading):
    """A box with that product's name and price, in the classes that the site uses for its own."""
    other["name"].tag = "span"
    values = " ".join(site.style.element(other[name]) for name in ("name", "price"))
    return f'<aside class="related">{heading and f"<h3>{heading}</h3>"}<p>{values}</p></aside>'


@_redesign(needs("made", "html"))
def new_wrappers(scene):
    site = scene.site
    around = draw(scene, '<div class="field">{}</div>', "<div><div>{}</div></div>", "{}")
    inside = draw(scene, "<bdi>{}</bdi>", "<strong>{}</strong>", "\n  {}\n")
    site.style.wrapper = '<div id="app"><section class="container">{}</section></div>'

    def edit(row):
        for cell in row.cells.values():
            cell.around, cell.inside = around.format(cell.around), inside.format(cell.inside)

    site.design.append(edit)


@_redesign(needs("made", "html"))
def new_classes(scene):
    form = draw(scene, "product__{name}", "text-lg font-bold", "css-{hash:x}")

    def edit(row):
        row.classes = "card shadow"
        for cell in row.cells.values():
            cell.classes = form.format(name=cell.name, hash=Random(cell.name).getrandbits(24))

    scene.site.design.append(edit)


@_redesign(needs("made", "html", without=["by label"]))
def new_labels(scene):
    site = scene.site
    site.style.shows_labels = True
    is_reworded = site.style.language == "en" and draw(scene, "reworded", "capitals") == "reworded"

    def edit(row):
        for name, cell in row.cells.items():
            cell.label = _LABELS.get(name, cell.label) if is_reworded else cell.label.upper()

    site.design.append(edit)


@_redesign(needs("made"))
def new_number_formats(scene):
    site, style = scene.site, scene.site.style
    style.groups_digits, style.quotes_decimals = not style.groups_digits, not style.quotes_decimals
    style.dates = draw(scene, *site.date_formats)
    if style.units in ("symbol", "code"):
        style.units = draw(scene, "symbol", "code")


@_redesign(needs("made", without=["positional"]))
def new_order_of_fields(scene):
    order = scene.random.sample(scene.site.fields, len(scene.site.fields))
    scene.site.design.append(lambda row: row.arrange(dict.fromkeys([*order, *row.cells])))


@_redesign(needs("made"))
def new_field(scene):
    """At the end, where the source counts positions."""
    site = scene.site
    before = None if site.has("positional") else draw(scene, *site.fields[1:])

    def edit(row):
        cell = Cell("delivery_days", "Delivery days", Random(row.id).randint(1, 9))
        if before:
            row.insert(cell, before)
        else:
            row.cells[cell.name] = cell

    site.design.append(edit)


@_redesign(needs("made", "html"))
def new_sidebar(scene):
    site = scene.site
    boxes = [recommendation(site, another_product(site, seed), "") for seed in range(3)]
    site.style.sidebar = f'<div class="sidebar"><h2>Best sellers</h2>{"".join(boxes)}</div>'


@_redesign(needs("made", "html", without=["grid"]))
def recommendations_after(scene):
    site = scene.site
    boxes = [recommendation(site, another_product(site, seed), "See also") for seed in range(7)]

    def edit(row):
        row.after += boxes[row.id % len(boxes)]

    site.design.append(edit)
