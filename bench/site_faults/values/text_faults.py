"""Faults that spoil a text in its place."""

from html import escape

from site_faults.kind import needs, registrar
from site_faults.values.changes import a_day_of_trade
from site_faults.values.drawing import SCOPES, WHOLE_PAGES, a_field, draw, strike, variant
from site_faults.values.products import LANGUAGES, translate

TEXT_FAULTS = {}
fault = registrar(TEXT_FAULTS, alongside=a_day_of_trade)

_ANY_SITE = needs("name")
_A_SHOP = needs("name", without=["rates"])


def _rewrite(scene, names, change, **options):
    def edit(row):
        for name in names:
            if row[name].value:
                row[name].value = change(row[name].value)

    strike(scene, edit, **options)


def _replace(scene, name, *texts, **options):
    text = draw(scene, *texts)
    _rewrite(scene, [name], lambda old: text, **options)


def _page_scopes(site):
    """Where a whole page changes."""
    return SCOPES if site.has("products") else WHOLE_PAGES


@fault(_A_SHOP)
def names_cut_with_an_ellipsis(scene):
    width, mark = draw(scene, 10, 12, 16), draw(scene, "…", "...", " …", " [...]")
    _rewrite(scene, ["name"], lambda name: name[:width].strip() + mark if name[width:] else name)


@fault(_A_SHOP)
def names_cut_short(scene):
    variants = {
        "at 10 characters": lambda name: name[:10].strip(),
        "at 15 characters": lambda name: name[:15].strip(),
        "to the first word": lambda name: name.split()[0],
    }
    _rewrite(scene, ["name"], variant(scene, variants), least=5)


@fault(_ANY_SITE)
def template_placeholder(scene):
    name = a_field(scene, "name", "name", "brand", "note")
    forms = ("{{ product.NAME }}", "${item.NAME}", "%NAME%", "{NAME}", "<%= NAME %>", "[[NAME]]")
    forms += ("product.NAME.label", "translation missing: en.NAME", "%s", "Lorem ipsum dolor")
    _replace(scene, name, *(form.replace("NAME", name) for form in forms))


@fault(_ANY_SITE)
def programmers_null(scene):
    name = a_field(scene, "name", "name", "brand", "category", "note")
    _replace(scene, name, "undefined", "null", "NaN", "[object Object]", "None", "Array", "#N/A")


@fault(_A_SHOP)
def null_within_a_name(scene):
    text = draw(scene, "undefined", "null", "NaN", "{{size}}")
    _rewrite(scene, ["name"], lambda name: f"{name.rsplit(' ', 1)[0]} {text}")


@fault(_ANY_SITE)
def error_as_a_name(scene):
    _replace(
        scene,
        "name",
        "Service unavailable",
        "Error loading product",
        "Something went wrong. Please try again.",
        "Loading…",
        "502 Bad Gateway",
        "Warning: Undefined index: title in /var/www/product.php on line 12",
        "Produkt nicht gefunden",
        "Please sign in to view this item",
    )


@fault(needs("made", "products"))
def error_page_for_a_product(scene):
    heading = draw(
        scene, "Service unavailable", "Page not found", "Oops!", "Wir sind gleich zurück"
    )
    menu = "".join(f'<a href="/c/{number}">Department {number}</a> ' for number in range(150))
    menu *= variant(scene, {"under a long menu": 1, "alone": 0})

    def edit(row):
        row.page = f"<nav>{menu}</nav><h1>{heading}</h1><p>Please come back later.</p>"

    strike(scene, edit)


@fault(_A_SHOP)
def one_name_for_all(scene):
    texts = ("Mill Lane Stores", "Product", "Quick view", "Oak stool 45 cm")
    _replace(scene, "name", *texts, least=3)


@fault(_ANY_SITE)
def names_gain_an_affix(scene):
    forms = (
        "{} | Mill Lane Stores",
        "Buy {} online",
        "Product: {}",
        "{} Add to basket",
        "Home / {}",
    )
    _rewrite(scene, ["name"], draw(scene, *forms).format, least=8)


@fault(needs("made", "html"))
def name_takes_in_an_element(scene):
    inside = draw(
        scene,
        '{} <span class="badge">New</span>',
        '<span class="sr-only">Product name</span> {}',
        "{} <button>Compare</button>",
        '{} <a href="#reviews">(12 reviews)</a>',
    )

    def edit(row):
        row["name"].inside = inside

    strike(scene, edit)


@fault(_A_SHOP)
def mojibake(scene):
    variants = {
        "UTF-8 read as Latin-1": lambda text: text.encode().decode("cp1252", "replace"),
        "replacement characters": lambda text: text.encode("cp1252", "replace").decode(
            errors="replace"
        ),
        "question marks": lambda text: text.encode("ascii", "replace").decode(),
        "backslash escapes": lambda text: text.encode("ascii", "backslashreplace").decode(),
    }
    _rewrite(scene, list(filter(scene.site.has, ["name", "brand"])), variant(scene, variants))


@fault(needs("made", without=["rates"]))
def page_in_another_encoding(scene):
    def edit(row):
        row.encoding = "cp1252"

    strike(scene, edit, _page_scopes(scene.site))


@fault(_A_SHOP)
def escaped_twice(scene):
    variants = {
        "named entities": escape,
        "numeric entities": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
        "tags": "<strong>{}</strong>".format,
    }
    _rewrite(scene, ["name"], variant(scene, variants))


@fault(needs("made", without=["rates"]))
def another_language(scene):
    site, own = scene.site, scene.site.style.language
    language = draw(scene, *(language for language in LANGUAGES if language != own))

    def edit(row):
        row.language = language
        for cell in row.cells.values():
            cell.label = translate(cell.label, own, language)
            if isinstance(cell.value, str):
                cell.value = translate(cell.value, own, language)

    strike(scene, edit, _page_scopes(site))
