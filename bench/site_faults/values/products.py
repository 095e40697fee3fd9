"""The products of a made-up site, as dicts of their true values, and the words that they use."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

LANGUAGES = ("en", "de", "fr")
# Each word is in those three languages.
_MATERIALS = (
    ("Oak", "Eiche", "Chêne"),
    ("Steel", "Stahl", "Acier"),
    ("Linen", "Leinen", "Lin"),
    ("Copper", "Kupfer", "Cuivre"),
    ("Wool", "Wolle", "Laine"),
    ("Slate", "Schiefer", "Ardoise"),
    ("Walnut", "Nussbaum", "Noyer"),
    ("Crème & grey", "Weiß & Grau", "Écru & gris"),
)
_THINGS = (
    ("stool", "Hocker", "tabouret"),
    ("tray", "Tablett", "plateau"),
    ("mug", "Becher", "tasse"),
    ("lamp", "Leuchte", "lampe"),
    ("kettle", "Kessel", "bouilloire"),
    ("bowl", "Schüssel", "bol"),
    ("basket", "Korb", "panier"),
    ("clock", "Uhr", "horloge"),
    ("café table", "Bistrotisch", "guéridon"),
)
_DETAILS = (
    ("with handles", "mit Griffen", "à poignées"),
    ("for the garden", "für den Garten", "de jardin"),
    ("in a gift box", "im Geschenkkarton", "en coffret"),
    ("made by hand", "handgemacht", "fait main"),
)
_CATEGORIES = (
    ("Kitchen", "Küche", "Cuisine"),
    ("Lighting", "Licht", "Éclairage"),
    ("Furniture", "Möbel", "Meubles"),
    ("Storage", "Ordnung", "Rangement"),
    ("Gifts", "Geschenke", "Cadeaux"),
)
_STATUSES = (
    ("Available", "Lieferbar", "Disponible"),
    ("On order", "Bestellt", "Commandé"),
    ("Sold out", "Ausverkauft", "Épuisé"),
)
_NOTES = (
    ("Ships flat", "Zerlegt geliefert", "Livré à plat"),
    ("Wipe clean only", "Nur abwischen", "Essuyer seulement"),
    ("Two-year guarantee", "Zwei Jahre Garantie", "Garantie deux ans"),
    ("Colours may vary", "Farben können abweichen", "Couleurs variables"),
    ("Collect in store", "Abholung im Laden", "Retrait en magasin"),
)
LABELS = {
    "id": ("Item number", "Artikelnummer", "Référence"),
    "name": ("Name", "Bezeichnung", "Nom"),
    "brand": ("Brand", "Marke", "Marque"),
    "category": ("Category", "Kategorie", "Catégorie"),
    "price": ("Price", "Preis", "Prix"),
    "old_price": ("Was", "Vorher", "Avant"),
    "bid": ("We buy", "Ankauf", "Achat"),
    "stock": ("Stock", "Bestand", "Quantité"),
    "reviews": ("Reviews", "Bewertungen", "Avis"),
    "weight": ("Weight", "Gewicht", "Poids"),
    "added": ("Added", "Aufgenommen", "Ajouté"),
    "modified": ("Updated", "Geändert", "Modifié"),
    "status": ("Status", "Verfügbarkeit", "État"),
    "rank": ("Rank", "Rang", "Classement"),
    "note": ("Note", "Hinweis", "Remarque"),
}
_WORDS = (*_MATERIALS, *_THINGS, *_DETAILS, *_CATEGORIES, *_STATUSES, *_NOTES, *LABELS.values())

BRANDS = ("Brightwater", "Kiln & Co", "Nordlicht", "Yamagawa", "Maison Hervé", "Alder", "Fenwick")
TIERS = (Decimal("4.99"), Decimal("9.99"), Decimal("14.99"))
LAST_EDIT = datetime(2025, 11, 28, 16, 20, tzinfo=UTC)  # no product begins with a later one
TYPES = {
    **dict.fromkeys(("id", "stock", "reviews", "rank"), "integer"),
    **dict.fromkeys(("price", "old_price", "bid", "weight"), "decimal"),
    "added": "date",
    "modified": "datetime",
}
OPTIONAL = ("note", "old_price")


def word(words, language):
    return words[LANGUAGES.index(language)]


def translate(text, source, target):
    known = {word(words, source): word(words, target) for words in _WORDS}
    pattern = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    return re.sub(rf"\b(?:{pattern})\b", lambda found: known[found[0]], text)


def scaled(amount, factor):
    """The amount times that factor, with as many places as it had."""
    return (amount * Decimal(str(factor))).quantize(amount)


def a_name(random, language, material=None):
    parts = [material or random.choice(_MATERIALS), random.choice(_THINGS)]
    parts += random.sample(_DETAILS, random.choice([0, 1, 1]))
    return " ".join(word(part, language) for part in parts) + f" {random.randrange(10, 99)} cm"


def a_note(random, language):
    return word(random.choice(_NOTES), language)


def statuses(language):
    return [word(status, language) for status in _STATUSES]


def a_product(random, id, language, suits_every_fault=False):
    """One that `suits_every_fault` has a note, an accent, an ampersand and an ambiguous date."""
    cents = random.choice(
        [random.randrange(3, 90) * 100 + 99, *random.sample(range(300, 30_000), 2)]
    )
    cents = random.randrange(100_000, 250_000) if random.random() < 0.1 else cents
    added = date(2024, 1, 1) + timedelta(random.randrange(600))
    has_note = suits_every_fault or random.random() < 0.7
    return {
        "id": id,
        "name": a_name(random, language, _MATERIALS[-1] if suits_every_fault else None),
        "brand": random.choice(BRANDS),
        "category": word(random.choice(_CATEGORIES), language),
        "price": Decimal(cents).scaleb(-2),
        "old_price": None,
        "stock": random.randrange(1, 90) if random.random() < 0.9 else random.randrange(2000),
        "reviews": random.randrange(400),
        "weight": Decimal(random.randrange(10, 2500)).scaleb(-2),
        "added": added.replace(day=added.month % 12 + 1) if suits_every_fault else added,
        "modified": LAST_EDIT - timedelta(minutes=random.randrange(100_000)),
        "status": random.choice(statuses(language)),
        "note": a_note(random, language) if has_note else None,
    }


def a_rate(random, id):
    """A line of a table of exchange rates, all of which are quoted at one time."""
    price = Decimal(random.randrange(2000, 10 ** random.choice([4, 5, 7]))).scaleb(-4)
    code = "".join(random.choices("ABCDEFGHKLMNPRSTUZ", k=3))
    name = f"{code} {random.choice(['dollar', 'peso', 'franc', 'króna', 'dinar'])}"
    return {
        "id": id,
        "name": name,
        "price": price,
        "bid": scaled(price, 0.98),
        "modified": LAST_EDIT,
    }
