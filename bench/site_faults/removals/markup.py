"""The HTML of made-up sites, and the rules that read it."""

from html import escape

FIELDS = {
    "id": {"css": ".number", "type": "integer"},
    "name": ".name",
    "price": {"css": ".price", "type": "decimal"},
    "stock": {"css": ".stock", "type": "integer"},
}

LOGIN_FORM = """<form method="post" action="/login"><input name="user">
<input type="password" name="password"><button>Sign in</button></form>"""


def page(main, menu=""):
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>Mill Lane Stores</title></head>
<body><header><a href="/">Mill Lane Stores</a><nav class="menu">{menu}</nav></header>
<main>{main}</main>
<footer><p>Free delivery on orders over 50. Returns within 30 days. Open from Monday to Saturday,
9 to 5, at 12 Mill Lane. Family run since 1987.</p></footer></body></html>
"""


def link(address, text, attributes=""):
    return f'<a href="{escape(address)}" {attributes}>{text}</a> '


def values(product, names):
    row = product.row()
    return " ".join(
        f'<span class="{_class(name)}">{escape(str(row[name]))}</span>' for name in names
    )


def listing(products, names, pager):
    """A list whose rows show these values, and link to the products' own pages."""
    rows = "".join(
        f'<li class="product">{values(one, names)} {link(f"/p/{one.id}", "Details")}</li>\n'
        for one in products
    )
    return f'<h1>Our range</h1><ul class="products">\n{rows}</ul><nav class="pager">{pager}</nav>'


def product_page(product):
    return f"<h1>{escape(product.name)}</h1><article>{values(product, FIELDS)}</article>"


def _class(name):
    return "number" if name == "id" else name
