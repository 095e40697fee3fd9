"""Recognise the currency, the unit and the tax basis in the text around a number."""

import re
from functools import lru_cache

from thresher.extract.locales import currency_codes

# The ways to write one currency. The first is how it is named in a message.
_CURRENCIES = (
    "$ USD US$ dollar dollars",
    "£ GBP",
    "€ EUR euro euros",
    "¥ JPY CNY RMB 円 元 yen",
    "₹ INR Rs",
    "₩ KRW 원",
    "₽ RUB руб",
    "₴ UAH грн",
    "₺ TRY TL",
    "₪ ILS",
    "฿ THB บาท",
    "₫ VND đ",
    "zł PLN",
    "Kč CZK",
    "Ft HUF",
    "lei RON",
    "kr SEK NOK DKK",
    "CHF SFr Fr",
    "R$ BRL",
    "CA$ C$ CAD",
    "A$ AU$ AUD",
    "NZ$ NZD",
    "HK$ HKD",
    "S$ SGD",
    "MX$ MXN",
    "Rp IDR",
    "RM MYR",
    "¢ p ct cent cents pence",
)
_UNITS = (
    "mg",
    "g gr gram grams gramm г",
    "kg kgs kilo kilos kilogram kilograms кг",
    "t tonne tonnes ton tons",
    "lb lbs pound pounds",
    "oz ounce ounces",
    "mm мм",
    "cm см",
    "m metre metres meter meters м",
    "km км",
    'inches inch " ″',
    "ft feet foot",
    "mi mile miles",
    "ml мл",
    "cl",
    "l litre litres liter liters л",
    "gal gallon gallons",
    "m² m2 sqm qm",
    "ft² sqft",
    "ha hectare hectares",
    "acres acre",
    "km/h kph",
    "mph",
    "knots kt kn kts",
    "°c",
    "°f",
    "w watt watts",
    "kw",
    "hp bhp ps",
    "kwh",
    "kcal",
    "kj",
    "kb kib",
    "mb mib",
    "gb gib",
    "tb tib",
    "%",
    "seconds s sec secs second",
    "minutes min mins minute",
    "hours h hr hrs hour stunde stunden heure heures hora uur",
    "days day night nights tag tage jour jours",
    "weeks week wk pw woche wochen semaine semaines semana",
    "months month mo mth pcm monthly monat monate mtl mois mes maand",
    "years year yr annum pa yearly annually jahr jahre ans año jaar",
)
_TAX = r"\W*(\d+ ?% ?)?(vat|tax|gst|mwst|ust|btw|tva|iva)"
_TAXES = {
    "with tax": rf"in[ck]l?\.?(uding|usive)?{_TAX}|ttc|brutto",
    "without tax": rf"(ex[ck]?l?\.?(uding)?|plus|before|zzgl\.?|\+){_TAX}|ht|netto",
}

_TOKEN = re.compile(r"[A-Z]{0,2}\$|[£€¥¢\u20a0-\u20c0฿円元원]|[^\W\d_]+")
# A unit follows its number, a slash or "per"; in a header it stands in brackets.
_MEASURE = re.compile(
    r"(?:\d|/|\(|\b(?:per|an?|pro|par|por|al))\s?(km/h|°\s?[cf]|[%\"″]|[^\W\d_]+[²2]?)",
    re.IGNORECASE,
)


def _by_spelling(groups: tuple[str, ...]) -> dict[str, str]:
    return {word.lower(): group.split()[0] for group in groups for word in group.split()}


_CURRENCY_NAMES, _UNIT_NAMES = _by_spelling(_CURRENCIES), _by_spelling(_UNITS)


@lru_cache(maxsize=2_000)
def currency_in(text: str) -> str:
    """Return the first currency that the text names, or ""."""
    for token in _TOKEN.findall(text):
        if name := _CURRENCY_NAMES.get(token.lower()):
            if len(token) != 3 or token.isupper() or token.upper() not in currency_codes():
                return name
        elif (
            len(token) == 3 and token.isupper() and token in currency_codes()
        ) or not token.isalpha():
            return str(token)
    return ""


@lru_cache(maxsize=2_000)
def unit_in(text: str) -> str:
    """Return the first unit of measure or of time that the text names, or ""."""
    text = re.sub(r"(?i)\b(sq|p)[. /]+(ft|m|a|w)\b", r"\1\2", text)
    words = [*_MEASURE.findall(text), *text.split()[-1:]]
    return next(
        filter(None, (_UNIT_NAMES.get(word.lower().replace(" ", "")) for word in words)), ""
    )


def tax_in(text: str) -> str:
    """Return "with tax" or "without tax" if the text says so of a price, or else ""."""
    said = (name for name, words in _TAXES.items() if re.search(rf"(?i)(?<!\w)({words})\b", text))
    return next(said, "")
