"""What the later sites publish: the fields of each trade, their words, and how they move."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

LANGUAGES = ("en", "de", "fr", "es", "nl")
NOW = datetime(2026, 3, 27, 15, 0, tzinfo=timezone(timedelta(hours=1)))
TODAY = NOW.date()

# A phrase has one word for all those languages, or one for each.
PER_YEAR = "per year|pro Jahr|par an|al año|per jaar"
PER_MONTH = "per month|pro Monat|par mois|al mes|per maand"
CITIES = (
    "Leeds|Köln|Orléans|Málaga|Utrecht",
    "Bristol|München|Besançon|Córdoba|Den Haag",
    "York|Lübeck|Nîmes|León|Súdwest-Fryslân",
    "Newport|Dresden|Lyon|Bilbao|Groningen",
    "Lancaster|Gießen|Saint-Étienne|Logroño|Zwolle",
    "Richmond|Bremen|Lille|Sevilla|Breda",
)
SURNAMES = ("Müller", "O'Neill", "García", "Lefèvre", "De Vries", "Okafor", "Lindqvist", "Novák")
FIRMS = ("Harlow & Finch", "Vantor", "Bélanger Group", "Northgate", "Søndergaard", "Altamira")
_GOODS = (
    "Trail running shoes|Trailschuhe|Chaussures de randonnée|Botas de montaña|Wandelschoenen",
    "Rain jacket|Regenjacke|Veste imperméable|Chaqueta térmica|Regenjas",
    "Sleeping bag|Hüttenschlafsack|Sac de couchage|Saco de dormir|Slaapzak",
    "Head torch|Stirnlampe|Lampe frontale|Linterna frontal|Hoofdlamp",
)
_MODELS = ("Ridge", "Fjäll", "Aero", "Sierra", "Nomad", "Écrins", "Tundra", "Delta")
_JOBS = (
    "Staff nurse|Pflegefachkraft|Infirmier diplômé|Enfermero de quirófano|Verpleegkundige",
    "Data engineer|Dateningenieur|Ingénieur données|Ingeniero de datos|Data-engineer",
    "Payroll officer|Lohnbuchhalter|Gestionnaire de paie|Técnico de nóminas|Salarisadministrateur",
    "Site manager|Bauleiter|Chef de chantier|Jefe de obra|Uitvoerder",
)
_HOMES = (
    "Flat with balcony|Wohnung mit Balkon|Appartement meublé|Ático con terraza|Appartement",
    "Terraced house|Reihenhaus|Maison de ville|Casa adosada|Tussenwoning",
    "Garden flat|Gartenwohnung|Rez-de-jardin|Bajo con jardín|Benedenwoning",
)
EVENTS = (
    "council approves new bridge|Rat beschließt neue Brücke|le pont est approuvé"
    "|aprobado el nuevo puente|raad keurt nieuwe brug goed",
    "bus drivers call off strike|Busfahrer beenden Streik|la grève des bus est levée"
    "|desconvocada la huelga|buschauffeurs staken niet",
    "school to reopen after fire|Schule öffnet nach Brand|l'école rouvre après l'incendie"
    "|el colegio reabrirá|school weer open na brand",
    "rents reach a new high|Mieten auf Höchststand|les loyers au plus haut"
    "|el alquiler marca récord|huren hoger dan ooit",
)
_SUMMARY = (
    "The decision came after {} days of talks, said {}."
    "|Die Entscheidung fiel nach {} Tagen, sagte {}."
    "|La décision est tombée après {} jours, a déclaré {}."
    "|La decisión llegó tras {} días de negociación, según {}."
    "|Het besluit viel na {} dagen overleg, zei {}."
)
_IN_STOCK = ("In stock|Auf Lager|En stock|Disponible|Op voorraad",) * 3
_SOLD_OUT = "Out of stock|Nicht vorrätig|Rupture de stock|Agotado|Uitverkocht"
_ACTIVE = ("Active|Aktiv|En activité|Activa|Actief",) * 5
DISSOLVED = "Dissolved|Gelöscht|Radiée|Extinguida|Ontbonden"


def say(phrase, language):
    words = phrase.split("|")
    return words[LANGUAGES.index(language) if len(words) > 1 else 0]


class Field(NamedTuple):
    label: str
    type: str
    draw: object  # given a `Random`, it returns a value or a phrase
    unit: str | None = None
    is_money: bool = False


def _joined(*parts):
    """A phrase of those phrases, one after another."""
    return "|".join("".join(say(str(part), language) for part in parts) for language in LANGUAGES)


def _one_of(label, phrases):
    return Field(label, "text", lambda r: r.choice(phrases))


def _whole(label, low, high, step=1, **options):
    return Field(label, "integer", lambda r: r.randrange(low, high, step), **options)


def _decimal(label, low, high, places, **options):
    return Field(
        label, "decimal", lambda r: Decimal(r.randrange(low, high)).scaleb(-places), **options
    )


def _day(label, first, last):
    return Field(label, "date", lambda r: TODAY + timedelta(r.randrange(first, last)))


def _name(label, parts):
    return Field(label, "text", lambda r: _joined(*parts(r)))


def _summary(r):
    days, speaker = r.randrange(2, 90), r.choice(SURNAMES)
    return _SUMMARY.format(*(days, speaker) * len(LANGUAGES))


def _phone(r):
    return f"0{r.randrange(20, 99)} {r.randrange(1000, 9999)} {r.randrange(1000, 9999)}"


_NAME = "Name|Name|Nom|Nombre|Naam"
_PRICE = "Price|Preis|Prix|Precio|Prijs"
_STATUS = "Status|Status|Statut|Estado|Status"
_CITY = _one_of("Location|Ort|Ville|Ciudad|Plaats", CITIES)
_POSTED = _day("Posted|Veröffentlicht|Publié le|Publicado|Geplaatst", -60, -1)

TRADES = {
    "shop": {
        "name": _name(
            _NAME, lambda r: (r.choice(_GOODS), " ", r.choice(_MODELS), " ", r.randrange(2, 60))
        ),
        "firm": _one_of("Brand|Hersteller|Marque|Marca|Merk", FIRMS),
        "price": _decimal(_PRICE, 1200, 48_000, 2, is_money=True),
        "rating": _decimal("Rating|Bewertung|Note|Valoración|Score", 30, 50, 1),
        "status": _one_of(_STATUS, (*_IN_STOCK, _SOLD_OUT)),
    },
    "jobs": {
        "name": _name(
            "Role|Stelle|Poste|Puesto|Functie", lambda r: (r.choice(_JOBS), ", ", r.choice(CITIES))
        ),
        "firm": _one_of("Employer|Arbeitgeber|Entreprise|Empresa|Werkgever", FIRMS),
        "city": _CITY,
        "salary": _whole(
            "Salary|Gehalt|Salaire|Salario|Salaris",
            24_000,
            90_000,
            500,
            unit=PER_YEAR,
            is_money=True,
        ),
        "posted": _POSTED,
        "closes": _day("Closes|Frist|Date limite|Plazo|Sluit", 3, 40),
    },
    "lettings": {
        "name": _name(
            "Property|Objekt|Bien|Inmueble|Woning",
            lambda r: (r.choice(_HOMES), ", ", r.choice(SURNAMES), " ", r.randrange(1, 140)),
        ),
        "city": _CITY,
        "rent": _whole(
            "Rent|Miete|Loyer|Alquiler|Huur", 550, 3200, 25, unit=PER_MONTH, is_money=True
        ),
        "area": _whole("Size|Wohnfläche|Surface|Superficie|Oppervlakte", 28, 160, unit="m²"),
        "firm": _one_of("Agent|Makler|Agence|Agencia|Makelaar", FIRMS),
        "phone": Field("Phone|Telefon|Téléphone|Teléfono|Telefoon", "text", _phone),
        "posted": _POSTED,
    },
    "news": {
        "name": _name(
            "Headline|Titel|Titre|Titular|Kop", lambda r: (r.choice(CITIES), ": ", r.choice(EVENTS))
        ),
        "author": _name(
            "By|Von|Par|Por|Door",
            lambda r: (r.choice(["Ana", "Tom", "Inès", "Jan"]), " ", r.choice(SURNAMES)),
        ),
        "published": Field(
            _POSTED.label, "datetime", lambda r: NOW - timedelta(minutes=r.randrange(300, 30_000))
        ),
        "summary": Field("Summary|Anriss|Résumé|Resumen|Samenvatting", "text", _summary),
        "comments": _whole("Comments|Kommentare|Commentaires|Comentarios|Reacties", 0, 40),
    },
    "register": {
        "name": _name(
            _NAME, lambda r: (r.choice(SURNAMES), " & ", r.choice(SURNAMES), " ", r.choice(_MODELS))
        ),
        "city": _CITY,
        "postcode": Field(
            "Postal code|PLZ|Code postal|Código postal|Postcode",
            "text",
            lambda r: f"{r.randrange(1000, 24_000):05}",
        ),
        "phone": Field("Phone|Telefon|Téléphone|Teléfono|Telefoon", "text", _phone),
        "status": _one_of(_STATUS, (*_ACTIVE, DISSOLVED)),
        "registered": _day("Registered|Eingetragen|Immatriculée|Inscrita|Ingeschreven", -9000, -30),
    },
    "league": {
        "name": _name(
            "Team|Verein|Équipe|Equipo|Club",
            lambda r: (
                r.choice(["FC", "Sporting", "Union", "Racing", "Athletic"]),
                " ",
                r.choice(CITIES),
                " ",
                r.randrange(1880, 1930),
            ),
        ),
        "played": _whole("P|Sp|J|PJ|GS", 24, 25),
        "won": _whole("W|S|G|PG|W", 4, 15),
        "lost": _whole("L|N|P|PP|V", 4, 11),
        "points": _whole("Pts|Pkt|Pts|Pts|Ptn", 0, 1),  # see `with_points`
    },
    "weather": {
        "name": _name(
            "Station|Station|Station|Estación|Station",
            lambda r: (r.choice(CITIES), " ", r.choice(_MODELS)),
        ),
        "temperature": _decimal(
            "Temperature|Temperatur|Température|Temperatura|Temperatuur", 15, 140, 1, unit="°C"
        ),
        "wind": _whole("Wind|Wind|Vent|Viento|Wind", 3, 45, unit="km/h"),
        "rain": _decimal("Rain|Niederschlag|Pluie|Lluvia|Neerslag", 1, 120, 1, unit="mm"),
        "observed": Field("Observed|Gemessen|Relevé|Hora|Gemeten", "datetime", lambda r: NOW),
    },
    "shares": {
        "name": _name(
            _NAME,
            lambda r: (
                r.choice(FIRMS),
                " ",
                r.choice(_MODELS),
                " ",
                r.choice(["SA", "NV", "plc", "AG"]),
            ),
        ),
        "last": _decimal("Last|Kurs|Cours|Último|Koers", 400, 90_000, 2, is_money=True),
        "change": _decimal(
            "Change|Veränderung|Variation|Variación|Verschil", -400, 400, 2, unit="%"
        ),
        "volume": _whole("Volume|Stück|Volume|Volumen|Volume", 20_000, 9_000_000),
        "observed": Field("Time|Zeit|Heure|Hora|Tijd", "datetime", lambda r: NOW),
    },
}
ID = Field("Ref|Nr|Réf|Ref|Nr", "integer", None)


def times(number, factor):
    """The number times that factor, with as many places as it had."""
    product = (number * Decimal(str(factor))).quantize(Decimal(number))
    return int(product) if isinstance(number, int) else product


def with_points(team):
    drawn = team["played"] - team["won"] - team["lost"]
    return team | {"points": 3 * team["won"] + drawn}


def a_record(trade, random, language):
    values = {name: field.draw(random) for name, field in TRADES[trade].items()}
    record = {name: say(v, language) if isinstance(v, str) else v for name, v in values.items()}
    return with_points(record) if trade == "league" else record


def moved(trade, record, random):
    """The values that an ordinary day gives the record."""
    factor = random.choice([0.9, 0.95, 0.97, 1.03, 1.05, 1.1])
    match trade:
        case "shop" | "jobs" | "lettings":
            name = {"shop": "price", "jobs": "salary", "lettings": "rent"}[trade]
            return {name: times(record[name], factor)}
        case "news":
            return {"comments": record["comments"] + random.randint(1, 12)}
        case "register":
            return {"phone": _phone(random)}
        case "league":
            results = ["played", *random.choice([["won"], ["lost"], []])]
            return with_points({n: record[n] + (n in results) for n in ("played", "won", "lost")})
        case "weather":
            return {
                "temperature": record["temperature"] + Decimal(random.randint(-20, 20)).scaleb(-1),
                "wind": abs(record["wind"] + random.randint(-6, 6)),
                "observed": NOW + timedelta(hours=1),
            }
    change = Decimal(random.randrange(-400, 400)).scaleb(-2)
    return {
        "last": times(record["last"], 1 + change / 100),
        "change": change,
        "volume": times(record["volume"], random.uniform(0.5, 2)),
        "observed": NOW + timedelta(days=3),
    }
