"""Ordinary changes: whoever compares the old page with the new would call the new values true."""

from dataclasses import replace
from datetime import date, timedelta, timezone
from decimal import Decimal

from site_faults.kind import needs, registrar
from site_faults.values.drawing import a_few, a_field, draw, some, variant
from site_faults.values.later import trades
from site_faults.values.later.trades import NOW, times

LATER_VALUE_CHANGES = {}
change = registrar(LATER_VALUE_CHANGES)
MONEY = ("price", "salary", "rent", "last")


def any_of(*fields, fits=bool):
    """A test of whether a site has one of those fields, and `fits`."""
    return lambda site: any(map(site.has, fields)) and fits(site)


def _update(scene, ids, values_of):
    for id in list(ids):
        scene.site.update(id, **values_of(scene.site.products[id]))
        scene.changed.add(id)


def _share(scene, *shares):
    return some(scene, draw(scene, *shares))


def _move(scene, ids):
    _update(scene, ids, lambda record: trades.moved(scene.site.trade, record, scene.random))


def _redesign(scene, edit, ids=None):
    """Has those rows, or all, shown so from now on."""
    scene.site.design.append(lambda row: edit(row) if ids is None or row.id in ids else None)


def some_figures_move(scene):
    _move(scene, some(scene, 0.15))


@change(needs("league"))
def a_round_is_played(scene):
    _move(scene, _share(scene, 1, 1, 0.4))


@change(needs("league"))
def a_season_begins(scene):
    scene.site.caption = "2026/27"
    _update(
        scene, scene.site.products, lambda _: dict.fromkeys(["played", "won", "lost", "points"], 0)
    )
    if draw(scene, "before the first round", "after it") == "after it":
        _move(scene, scene.site.products)


@change(needs("weather"))
def the_weather_turns(scene):
    def tenths(low, high):
        return Decimal(scene.random.randint(low, high)).scaleb(-1)

    turn = variant(
        scene,
        {
            "frost": lambda r: {"temperature": r["temperature"] - tenths(110, 160)},
            "dry": lambda r: {"rain": Decimal("0.0")},
            "storm": lambda r: {
                "wind": r["wind"] + scene.random.randint(40, 80),
                "rain": tenths(200, 700),
            },
        },
    )
    _move(scene, scene.site.products)
    _update(scene, scene.site.products, lambda r: turn(r) | {"observed": NOW + timedelta(1)})


@change(needs("observed"))
def summer_time_begins(scene):
    moment = (NOW + timedelta(3)).astimezone(timezone(timedelta(hours=2)))
    _move(scene, scene.site.products)
    _update(scene, scene.site.products, lambda _: {"observed": moment})


@change(needs("shares"))
def the_market_turns(scene):
    """Where a page colours its figures, the colours follow."""
    low, high = variant(scene, {"crash": (-1400, -300), "rally": (100, 700), "not open": (0, 0)})

    def quote(share):
        percent = Decimal(scene.random.randint(low, high)).scaleb(-2)
        volume = times(share["volume"], scene.random.uniform(2, 5)) if percent else 0
        last = times(share["last"], 1 + percent / 100)
        return {"last": last, "change": percent, "volume": volume, "observed": NOW + timedelta(3)}

    def colour(row):
        row["change"].classes = "text-danger" if row["change"].value < 0 else "text-success"

    _update(scene, scene.site.products, quote)
    _redesign(scene, colour)


@change(needs("shares"))
def a_share_is_split(scene):
    """The day's change stays small, as it is counted from the adjusted close."""
    ratio, products = draw(scene, 2, 4, 10, 20), scene.site.products
    _move(scene, products)
    dearest = max(products, key=lambda id: products[id]["last"])
    _update(
        scene,
        [dearest],
        lambda r: {"last": times(r["last"], 1 / ratio), "volume": r["volume"] * ratio},
    )


@change(needs("posted"))
def listings_are_renewed(scene):
    def renew(record):
        closes = {"closes": date.today() + timedelta(30)} if "closes" in record else {}
        return {"posted": date.today()} | closes

    _update(scene, _share(scene, 0.1, 0.3, 0.6), renew)


@change(needs("jobs"))
def pay_is_reviewed(scene):
    raised = variant(
        scene,
        {
            "by a share": lambda salary: times(salary, 1.035),
            "by a sum": lambda salary: salary + 1500,
            "to a floor": lambda salary: max(salary, 38_000),
        },
    )
    _update(scene, scene.site.products, lambda job: {"salary": raised(job["salary"])})


@change(needs("rent", "cards"))
def rents_are_reduced(scene):
    site, ids = scene.site, _share(scene, 0.1, 0.3)
    before = {id: site.style.text(site.plain_row(id)["rent"]) for id in ids}
    words = site.say(
        "Reduced from|Reduziert, zuvor|Baisse de prix, avant|Rebajado, antes|Verlaagd, was"
    )
    names_the_old = draw(scene, "with the old rent", "with a badge") == "with the old rent"

    def mark(row):
        if names_the_old:
            row["rent"].around = f'{{}} <span class="price-note">{words} {before[row.id]}</span>'
        else:
            row.before = site.layout.badge.format(
                site.say("Reduced|Reduziert|En baisse|Rebajado|Verlaagd")
            )

    _update(scene, ids, lambda home: {"rent": home["rent"] - scene.random.choice([25, 50, 100])})
    _redesign(scene, mark, ids)


@change(any_of("salary", "rent", fits=needs("cards")))
def listings_are_featured(scene):
    """Real listings pay for a badge and a place at the top."""
    site, ids = scene.site, a_few(scene)
    words = draw(scene, "Featured|Top-Anzeige|À la une|Destacado|Uitgelicht", "Premium")

    def feature(row):
        row.classes, row.before = "is-featured", site.layout.badge.format(site.say(words))

    site.sort_key = lambda record: record["id"] not in ids
    _redesign(scene, feature, ids)
    _move(scene, {*ids[:1], *some(scene, 0.15)})


@change(needs("firm"))
def firms_merge(scene):
    products = scene.site.products
    bought = scene.random.choice(list(products.values()))["firm"]
    buyer = scene.random.choice([firm for firm in trades.FIRMS if firm != bought])
    name = variant(scene, {"the buyer's name": buyer, "both names": f"{buyer} {bought}"})
    _update(
        scene, [id for id in products if products[id]["firm"] == bought], lambda _: {"firm": name}
    )


@change(needs("register"))
def firms_are_struck_off(scene):
    site = scene.site
    winding_up = site.say("(in liquidation)|i. L.|(en liquidation)|en liquidación|in liquidatie")
    values_of = variant(
        scene,
        {
            "by status": lambda _: {"status": site.say(trades.DISSOLVED)},
            "by name": lambda firm: {"name": f"{firm['name']} {winding_up}"},
        },
    )
    _update(scene, _share(scene, 0.05, 0.15, 0.3), values_of)


@change(needs("register"))
def firms_move_to_one_address(scene):
    """That of an agent which is in the register too."""
    agent = scene.random.choice(list(scene.site.products.values()))
    address = {name: agent[name] for name in ("city", "postcode", "phone")}
    _update(scene, _share(scene, 0.05, 0.15), lambda _: address)


@change(needs("phone"))
def phone_numbers_are_standardised(scene):
    code = scene.site.say("+44|+49|+33|+34|+31")
    written = variant(
        scene,
        {
            "international": lambda phone: f"{code} {phone[1:]}",
            "E.164": lambda phone: code + phone[1:].replace(" ", ""),
            "brackets": lambda phone: f"({phone[:3]}){phone[3:]}",
        },
    )
    _update(scene, scene.site.products, lambda record: {"phone": written(record["phone"])})


@change(needs("news"))
def stories_develop(scene):
    site = scene.site
    live = site.say("Live|Liveticker|En direct|En directo|Liveblog")
    correction = site.say(
        "This article was corrected.|Der Artikel wurde korrigiert.|Cet article a été corrigé."
        "|Este artículo ha sido corregido.|Dit artikel is gecorrigeerd."
    )
    values_of = variant(
        scene,
        {
            "live": lambda story: {"name": f"{live} – {story['name']}"},
            "corrected": lambda story: {"summary": f"{story['summary']} {correction}"},
            "second author": lambda story: {"author": f"{story['author']}, Eva Brandt"},
            "much discussed": lambda story: {"comments": scene.random.randrange(300, 2500)},
        },
    )
    _move(scene, some(scene, 0.5))
    _update(scene, a_few(scene), values_of)


def _spoil_names(scene):
    spoil = variant(
        scene,
        {
            "capitals": str.upper,
            "cut at 18": lambda name: name[:18].strip(),
            "no accents": lambda name: name.translate(str.maketrans("äéèáíóöüñçÉ", "aeeaioouncE")),
        },
    )
    scene.prepared = {id: record["name"] for id, record in scene.site.products.items()}
    for id, name in scene.prepared.items():
        scene.site.update(id, name=spoil(name))


@change(any_of("shop", "register", "lettings"), prepare=_spoil_names)
def old_names_are_cleaned_up(scene):
    _update(scene, scene.prepared, lambda record: {"name": scene.prepared[record["id"]]})


@change(needs("price", "cards"))
def the_theme_shows_a_sale(scene):
    site, ids, percent = scene.site, _share(scene, 0.1, 0.4, 1), draw(scene, 15, 30, 50)
    before = {id: site.style.text(site.plain_row(id)["price"]) for id in ids}

    def mark(row):
        row["price"].around = site.layout.sale.format(old=before[row.id])
        row.before = site.layout.badge.format(f"−{percent}%")

    _update(scene, ids, lambda product: {"price": times(product["price"], 1 - percent / 100)})
    _redesign(scene, mark, ids)


@change(needs("price", "cards"))
def a_note_joins_the_price(scene):
    """The price is what it always was: the whole, with tax."""
    site = scene.site
    note = variant(
        scene,
        {
            "tax": "incl. VAT|inkl. MwSt.|TTC|IVA incluido|incl. btw",
            "delivery": "Free delivery|versandkostenfrei|Livraison offerte"
            "|Envío gratis|Gratis bezorgd",
            "instalments": "or {}/month with Klarna|oder {}/Monat mit Klarna|ou {}/mois avec Alma"
            "|o {}/mes con SeQura|of {}/maand met in3",
        },
    )

    def add(row):
        price = row["price"]
        third = site.style.text(replace(price, value=times(price.value, 1 / 3)))
        price.around = f'{{}} <small class="price-suffix">{site.say(note).format(third)}</small>'

    _redesign(scene, add)
    _move(scene, _share(scene, 0.1, 0.3, 1))


@change(any_of(*MONEY, fits=needs(without=["json"])))
def the_currency_is_spelled_anew(scene):
    codes = {"GBP": "GBP", "USD": draw(scene, "USD", "US$"), "EUR": "EUR"}
    scene.site.style.signs = codes
    _move(scene, _share(scene, 0.1, 0.3, 1))


@change(any_of("salary", "rent", "wind", fits=needs(without=["by label"])))
def a_unit_is_spelled_anew(scene):
    name = a_field(scene, "salary", "rent", "wind")
    spellings = {
        "salary": ("p.a.|p. a.|/an|anuales|op jaarbasis", "a year|jährlich|annuel|/año|/jaar"),
        "rent": ("pcm|mtl.|/mois|/mes|p/m", "monthly|monatlich|mensuel|mensuales|/maand"),
        "wind": ("kph|km/Std.|kmh|kmh|km/u",),
    }
    unit = scene.site.say(draw(scene, *spellings[name]))
    _redesign(scene, lambda row: setattr(row[name], "unit", unit))
    _move(scene, _share(scene, 0.1, 0.3, 1))


@change(needs("json"))
def the_api_gains_keys(scene):
    """Among them is what each figure was before. Decimals become strings."""
    site = scene.site
    before = {id: site.layout.item(site.plain_row(id))["attributes"] for id in site.products}
    names = [name for name, field in site.fields.items() if field.type in ("integer", "decimal")]
    key = draw(scene, "previous_{}", "{}_yesterday")

    def add(row):
        row.keys = {key.format(name): before[row.id][name] for name in names[1:]}
        row.keys |= {"schema_version": 2}

    site.style.quotes_numbers = True
    _redesign(scene, add)
    _move(scene, _share(scene, 0.1, 0.3, 1))


@change(any_of("jobs", "lettings", "news"))
def half_the_listings_are_new(scene):
    scene.added |= set(scene.site.add_products(scene.site.rows))
    scene.site.sort_key = lambda record: -record["id"]
    some_figures_move(scene)
