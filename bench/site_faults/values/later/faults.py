"""Faults: whoever compares the old page with the new can tell that a value is now read wrongly."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zlib import crc32

from site_faults.kind import needs, registrar
from site_faults.values.drawing import SCOPES, a_field, draw, strike, variant
from site_faults.values.later.changes import any_of, some_figures_move
from site_faults.values.later.sites import OWNER
from site_faults.values.later.trades import NOW, PER_MONTH, times, with_points

LATER_VALUE_FAULTS = {}
fault = registrar(LATER_VALUE_FAULTS, alongside=some_figures_move)


def _strike_pages(scene, edit):
    """A template changes whole pages: all, or those that one server or cache gives."""
    strike(scene, edit, ("all", "all", "a quarter" if scene.site.has("products") else "one page"))


def _rewrite(scene, name, text_of, scopes=SCOPES):
    """Strikes a field with the text that `text_of` makes of its true value."""

    def edit(row):
        if (text := text_of(row[name].value)) != row[name].value:
            row[name].text = text

    strike(scene, edit, scopes)


@fault(needs("price", "cards"))
def instalment_for_the_price(scene):
    site = scene.site
    parts, words = variant(
        scene,
        {
            "four payments": (
                4,
                "4 payments of {}|4 Raten à {}|4 fois {}|4 cuotas de {}|4 termijnen van {}",
            ),
            "monthly": (12, "{} /mo|{} mtl.|{} /mois|{} /mes|{} p/m"),
        },
    )
    shows_whole = draw(scene, "whole price after it", "alone") != "alone"

    def edit(row):
        price = row["price"]
        whole = f' <span class="pay-now">({site.style.text(price)})</span>' * shows_whole
        price.value, price.around = times(price.value, 1 / parts), site.say(words) + whole

    _strike_pages(scene, edit)


@fault(needs("price", "cards"))
def price_for_members_only(scene):
    site = scene.site
    words = draw(
        scene,
        "Member price|Clubpreis|Prix adhérent|Precio socio|Ledenprijs",
        "With code SPRING|Mit Code SPRING|Avec le code SPRING|Con el código SPRING|Met code SPRING",
    )

    def edit(row):
        price = row["price"]
        public = f'<span class="standard">{price.label} {site.style.text(price)}</span>'
        price.value = times(price.value, 0.85)
        price.around = f'<span class="loyalty">{site.say(words)} {{}}</span> {public}'

    strike(scene, edit)


@fault(any_of("salary", "rent"))
def another_period(scene):
    name = a_field(scene, "salary", "rent")
    periods = {
        "salary": {
            "month": (PER_MONTH, 1 / 12),
            "hour": ("an hour|pro Stunde|de l'heure|por hora|per uur", 1 / 1900),
        },
        "rent": {"week": ("pw|pro Woche|par semaine|por semana|per week", 12 / 52)},
    }
    unit, factor = variant(scene, periods[name])

    def edit(row):
        row[name].unit, row[name].value = scene.site.say(unit), times(row[name].value, factor)

    _strike_pages(scene, edit)


@fault(any_of("temperature", "area"))
def imperial_for_a_visitor_abroad(scene):
    conversions = {
        "temperature": ("°F", 1.8, 32),
        "wind": (draw(scene, "mph", "kt"), 0.6, 0),
        "area": ("sq ft", 10.764, 0),
    }
    name = a_field(scene, *conversions)
    unit, factor, offset = conversions[name]

    def edit(row):
        row[name].unit, row[name].value = unit, times(row[name].value, factor) + offset

    _strike_pages(scene, edit)


@fault(needs("volume"))
def figures_in_thousands(scene):
    def edit(row):
        volume = row["volume"]
        volume.value = times(volume.value, 0.001)
        if scene.site.has("json"):
            volume.unit = "thousands"
        else:
            volume.label += scene.site.say(" ('000)| (Tsd.)| (milliers)| (miles)| (x 1.000)")

    _strike_pages(scene, edit)


@fault(needs("change", without=["csv"]))
def minus_becomes_a_colour(scene):
    classes, around = variant(
        scene,
        {
            "class": ("text-danger", "{}"),
            "icon": ("", '<i class="bi bi-caret-down-fill"></i>{}'),
            "arrow": ("negative", "▼ {}"),
        },
    )

    def edit(row):
        if (cell := row["change"]).value < 0:
            cell.value, cell.classes, cell.around = -cell.value, classes, around
            row.keys = {"direction": "down"}

    strike(scene, edit, ["all"])


@fault(needs("rating", without=["csv"]))
def rating_on_another_scale(scene):
    factor, best = variant(scene, {"of ten": (2, 10), "percent": (20, 100)})

    def edit(row):
        row["rating"].value *= factor
        row["rating"].around = "{}%" if best == 100 else "{} <small>/ 10</small>"
        row.keys = {"rating_max": best}

    _strike_pages(scene, edit)


@fault(needs("published"))
def local_time_loses_its_offset(scene):
    zone = variant(scene, {"no zone": None, "marked as UTC": UTC})

    def edit(row):
        row["published"].value = row["published"].value.replace(tzinfo=zone)

    _strike_pages(scene, edit)


@fault(any_of("published", "registered"))
def today_for_a_fixed_date(scene):
    """A template formats a missing date, and gets the time of rendering."""
    name = a_field(scene, "published", "registered")

    now = datetime.now(NOW.tzinfo).replace(microsecond=0)

    def edit(row):
        row[name].value = now - timedelta(seconds=row.id % 3) if name == "published" else now.date()

    strike(scene, edit, ("all", "most", "a quarter", "one page"), least=3)


@fault(any_of("published", "posted", fits=needs("cards")))
def date_of_the_last_edit(scene):
    name = a_field(scene, "published", "posted")

    def edit(row):
        cell = row[name]
        cell.value += timedelta(1) if name == "posted" else timedelta(minutes=30 + row.id * 7 % 240)
        cell.label = scene.site.say("Updated|Aktualisiert|Mis à jour le|Actualizado|Bijgewerkt")

    strike(scene, edit)


@fault(needs("summary"))
def paywall_for_the_text(scene):
    notice = scene.site.say(
        "Subscribe to continue reading.|Jetzt mit Plus weiterlesen.|Article réservé aux abonnés."
        "|Suscríbete para seguir leyendo.|Lees verder met een abonnement."
    )
    kept = variant(
        scene, {"in its place": lambda _: "", "after a teaser": lambda text: f"{text[:24]}… "}
    )
    _rewrite(scene, "summary", lambda text: kept(text) + notice)


@fault(needs("phone"))
def masked_for_guests(scene):
    button = scene.site.say("Show number|Nummer anzeigen|Voir le numéro|Ver teléfono|Toon nummer")
    mask = variant(
        scene,
        {
            "stars": lambda phone: phone[:6] + re.sub(r"\d", "*", phone[6:]),
            "crosses": lambda phone: phone[:-4] + "XXXX",
            "button": lambda _: button,
        },
    )
    _rewrite(scene, "phone", mask, ("all", "most", "one page"))


@fault(needs("postcode"))
def codes_pass_through_a_spreadsheet(scene):
    name, text_of = variant(
        scene,
        {
            "zeros lost": ("postcode", lambda code: code.lstrip("0")),
            "floats": ("postcode", lambda code: str(float(code))),
            "exponent": ("phone", lambda phone: f"{int(phone.replace(' ', '')):.2E}"),
        },
    )
    _rewrite(scene, name, text_of, ["all"])


def _slug(text, joint):
    return joint.join(re.findall(r"\w+", text.lower()))


@fault(needs("status"))
def translation_is_missing(scene):
    form = draw(
        scene,
        "Translation missing: {language}.labels.status.{key}",
        "common.status.{key}",
        "???status.{key}???",
    )
    language = scene.site.style.language
    _rewrite(
        scene,
        "status",
        lambda text: form.format(language=language, key=_slug(text, "_")),
        ("all", "one page"),
    )


@fault(any_of("firm", "city", "author"))
def reference_for_a_name(scene):
    form = draw(scene, "{:.4}", "gid://shopify/Metaobject/{}", "/api/v2/entities/{:.5}")
    name = a_field(scene, "firm", "city", "author")
    _rewrite(scene, name, lambda text: form.format(str(crc32(text.encode()))))


@fault(any_of("firm", "city", "author"))
def object_printed_raw(scene):
    form = draw(
        scene,
        "Array",
        "['{}']",
        '{{"name":"{}"}}',
        "System.Collections.Generic.List`1[System.String]",
        "Optional[{}]",
    )
    _rewrite(scene, a_field(scene, "firm", "city", "author"), form.format)


@fault(any_of("firm", "status", "comments", "volume", fits=needs("html")))
def left_for_a_script_to_fill(scene):
    name = a_field(scene, "firm", "status", "comments", "volume")
    loading = scene.site.say("Loading…|Wird geladen …|Chargement…|Cargando…|Laden…")

    def edit(row):
        cell = row[name]
        if isinstance(cell.value, int):
            cell.inside, cell.value = f'<span class="countup" data-to="{cell.value}">{{}}</span>', 0
        else:
            cell.text, cell.classes = loading, "placeholder-glow"

    _strike_pages(scene, edit)


@fault(any_of("temperature", "price", "salary"))
def sentinel_for_no_value(scene):
    sentinels = {
        "temperature": ("-999.0", "999.9", "-99.9"),
        "price": ("99999.99", "0.01", "-1.00"),
        "salary": ("1", "999999"),
    }
    name = a_field(scene, *sentinels)
    number = (int if name == "salary" else Decimal)(draw(scene, *sentinels[name]))
    strike(scene, lambda row: setattr(row[name], "value", number), ("a quarter", "one or two"))


@fault(any_of("shop", "jobs", "lettings", "news"))
def test_data_goes_live(scene):
    words = ("Lorem ipsum dolor sit amet", "Consectetur adipiscing elit", "Ut enim ad minim veniam")
    text_of = variant(
        scene,
        {
            "lorem ipsum": lambda id: words[id % 3],
            "numbered": lambda id: f"Test {id}",
            "a warning": lambda _: "TEST - DO NOT USE",
        },
    )
    strike(scene, lambda row: setattr(row["name"], "text", text_of(row.id)))


@fault(needs(without=["league"]))
def slug_for_the_name(scene):
    joint = draw(scene, "-", "_")
    _rewrite(scene, "name", lambda name: _slug(name, joint), ("all", "a quarter", "one page"))


@fault(needs("products"))
def cache_gives_another_records_body(scene):
    """Only the reference, which comes from the address, is the page's own."""
    site = scene.site
    cached = site.healthy_row(scene.random.choice(site.order()))

    def edit(row):
        row.cells |= {name: replace(cell) for name, cell in cached.cells.items() if name != "id"}

    strike(scene, edit, ("most", "a quarter", "one or two"))


@fault(needs("league"))
def home_games_for_the_whole_table(scene):
    home = scene.site.say("Home|Heim|Domicile|En casa|Thuis")

    def edit(row):
        half = with_points({name: row[name].value // 2 for name in ("played", "won", "lost")})
        for name, value in half.items():
            row[name].value = value
        row.caption += f" – {home}"

    strike(scene, edit, ["all"])


@fault(any_of("author", "phone", "jobs"))
def the_sites_own_details(scene):
    """Its name stands for each author or employer, or its helpline for each number."""
    site = scene.site
    name = "author" if site.has("author") else "phone" if site.has("phone") else "firm"
    text = "0800 123 4567" if name == "phone" else OWNER
    _rewrite(scene, name, lambda _: text, ("all", "most"))
