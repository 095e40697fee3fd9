"""Faults after which a number or a date is in its place, and means something else."""

from datetime import date
from decimal import Decimal

from site_faults.kind import needs, registrar
from site_faults.values.changes import a_day_of_trade
from site_faults.values.drawing import SCOPES, a_field, draw, layout_scopes, strike, variant
from site_faults.values.products import scaled
from site_faults.values.rows import swap_separators

FIGURE_FAULTS = {}
fault = registrar(FIGURE_FAULTS, alongside=a_day_of_trade)

_RATES = {"GBP": 1, "USD": 1.27, "EUR": 1.17, "CAD": 1.74, "PLN": 5.05, "SEK": 13.4}


def _unit_scopes(site):
    return layout_scopes(site) if site.style.units == "label" else SCOPES


@fault(needs("currency", without=["mixed"]))
def another_currency(scene):
    site = scene.site
    currency = draw(scene, *(code for code in _RATES if code != site.currency))
    rate = _RATES[currency] / _RATES[site.currency]

    def edit(row):
        for cell in row.cells.values():
            if cell.unit == site.currency:
                cell.value, cell.unit = cell.value and scaled(cell.value, rate), currency

    strike(scene, edit, _unit_scopes(site))


@fault(needs("currency", "mixed"))
def mixed_currencies_converted(scene):
    """The site takes the visitor for an American, and shows every price in dollars."""

    def edit(row):
        for cell in row.cells.values():
            if cell.unit in _RATES:
                rate = _RATES["USD"] / _RATES[cell.unit]
                cell.value, cell.unit = cell.value and scaled(cell.value, rate), "USD"

    strike(scene, edit, ("all", "one page"))


@fault(needs("weight"))
def another_unit(scene):
    unit, factor = draw(scene, ("g", 1000), ("lb", 2.20462), ("oz", 35.274))

    def edit(row):
        weight = scaled(row["weight"].value, factor)
        row["weight"].value, row["weight"].unit = int(weight) if unit == "g" else weight, unit

    strike(scene, edit, _unit_scopes(scene.site))


@fault(needs("price", without=["rates"]))
def cents_for_pounds(scene):
    variants = {
        "whole cents": lambda price: int(price * 100),
        "times 100": lambda price: price * 100,
        "divided by 100": lambda price: price.scaleb(-2),
    }
    change = variant(scene, variants)

    def edit(row):
        row["price"].value = change(row["price"].value)

    strike(scene, edit)


@fault(needs("price"))
def separators_swapped(scene):
    """With three places, as in 1,250 kg, the number is a valid one still."""
    style, name = scene.site.style, a_field(scene, "price", "weight", "weight")
    places = draw(scene, "0.001", "0.001", "0.01") if name == "weight" else None

    def edit(row):
        cell = row[name]
        cell.value = cell.value.quantize(Decimal(places)) if places else cell.value
        cell.text = swap_separators(str(cell.value) if scene.site.has("json") else style.text(cell))

    strike(scene, edit)


@fault(needs("price"))
def prices_at_zero(scene):
    def edit(row):
        row["price"].value *= 0

    strike(scene, edit)


@fault(needs("price", without=["tiers"]))
def one_price_for_all(scene):
    price = Decimal(draw(scene, "1.00", "9999.99", "0.01", "24.37"))

    def edit(row):
        row["price"].value = price

    strike(scene, edit, least=5)


@fault(lambda site: site.has("stock") and site.rows >= 10)
def one_stock_for_all(scene):
    stock = draw(scene, 0, -1, 999)

    def edit(row):
        row["stock"].value = stock

    strike(scene, edit, ["all"])


@fault(needs("made", "added"))
def dates_at_the_epoch(scene):
    day = draw(scene, date(1970, 1, 1), date(1900, 1, 1))

    def edit(row):
        row["added"].value = day

    strike(scene, edit)


@fault(lambda site: site.has("made", "added") and (site.has("json") or "%m" in site.style.dates))
def day_and_month_swapped(scene):
    """A date past the 12th becomes no date at all, or is left as it is by a forgiving program."""
    site = scene.site
    written = "%Y-%m-%d" if site.has("json") else site.style.dates
    swapped = written.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    last_day = variant(scene, {"every date": 31, "where it can be": 12})

    def edit(row):
        if (day := row["added"].value).day <= last_day and day.day != day.month:
            row["added"].text = day.strftime(swapped)

    strike(scene, edit, least=2)


def _prices_include_tax(scene):
    site = scene.site
    ways = ["key"] * site.has("objects") + ["label"] * site.has("labels")
    way = scene.prepared = draw(scene, *ways, *["beside", "inside"] * site.has("html"))
    site.design.append(lambda row: _mark_tax(row, way, is_included=True))
    site.write_source()  # which may name the new label


def _mark_tax(row, way, is_included):
    words, price = "incl. VAT" if is_included else "excl. VAT", row["price"]
    if way == "key":
        row.keys["taxIncluded"] = is_included
    elif way == "label":
        price.label = f"Price {words}"
    elif way == "beside":
        price.around = f"{{}} <small>{words}</small>"
    else:
        price.inside = f"{{}} {words}"


@fault(
    lambda site: site.has("currency") and any(map(site.has, ("html", "labels", "objects"))),
    prepare=_prices_include_tax,
)
def prices_without_tax(scene):
    site, rate = scene.site, draw(scene, 1.2, 1.19, 1.07)
    way = scene.prepared

    def edit(row):
        _mark_tax(row, way, is_included=False)
        row["price"].value = scaled(row["price"].value, 1 / rate)

    strike(scene, edit, layout_scopes(site) if way == "label" else SCOPES)
