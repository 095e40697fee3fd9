"""Ways to lay rows out in HTML, each with the finders that read it.

A layout has `traits`, `finder(name, sample)` for a field of a healthy row, and either
`block(row)` for one product or `listing(rows)` with `each` for many.
"""

from html import escape


class Layout:
    def __init__(self, style, random):
        self.style = style
        self.looks_inside = random.random() < 0.5  # at the element in a cell, and not at the cell


class Cards(Layout):
    """Each value is found by its class."""

    traits = ("html", "classes")
    each = "li.product"

    def finder(self, name, sample):
        return {"css": f".{name}"}

    def block(self, row):
        lines = []
        for cell in row.cells.values():
            if element := self.style.element(cell):
                is_labelled = self.style.shows_labels and cell.name != "name"
                label = f'<b class="label">{escape(self.style.label(cell))}:</b> ' * is_labelled
                lines.append(f"<div>{label}{element}</div>")
        return row.before + "\n".join(lines) + row.after

    def listing(self, rows):
        cards = "".join(
            f'<li class="{f"product {row.classes}".strip()}">{self.block(row)}'
            f'<a class="more" href="/p/{row.id}">Details</a></li>\n'
            for row in rows
        )
        return f'<ul class="products">\n{cards}</ul>'


class TableByPosition(Layout):
    traits = ("html", "grid", "positional")
    each = "#range tbody tr"

    def finder(self, name, sample):
        return {"css": f"td:nth-child({_position(name, sample)})" + " span" * self.looks_inside}

    def listing(self, rows):
        style = self.style
        head = "".join(f"<th>{escape(style.label(cell))}</th>" for cell in rows[0].cells.values())
        body = "".join(
            (f'<tr class="{row.classes}">' if row.classes else "<tr>")
            + "".join(f"<td>{style.element(cell)}</td>" for cell in row.cells.values())
            + "</tr>\n"
            for row in rows
        )
        return f'<table id="range"><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table>'


class TableByColumn(TableByPosition):
    traits = ("html", "grid", "by label")

    @property
    def each(self):
        return {"table": "#range"}

    def finder(self, name, sample):
        inner = {"css": f".{name}"} if self.looks_inside else {}
        return {"column": self.style.label(sample[name])} | inner


class DefinitionsByPosition(Layout):
    """A line stays when it has no value, as a source could not count the lines otherwise."""

    traits = ("html", "positional")
    _whole, _line = '<dl class="specs">\n{}</dl>', "<dt>{}</dt><dd>{}</dd>\n"
    _selector = ".specs dd:nth-of-type({})"

    def finder(self, name, sample):
        return {"css": self._selector.format(_position(name, sample)) + " span" * self.looks_inside}

    def block(self, row):
        lines = [
            self._line.format(escape(self.style.label(cell)), element)
            for cell in row.cells.values()
            if (element := self.style.element(cell)) or "positional" in self.traits
        ]
        heading = f"<h1>{escape(self.style.text(row['name']))}</h1>"
        return row.before + heading + self._whole.format("".join(lines)) + row.after


class SpecsByPosition(DefinitionsByPosition):
    _whole, _line = '<table class="specs">\n{}</table>', "<tr><th>{}</th><td>{}</td></tr>\n"
    _selector = ".specs tr:nth-child({}) td"


class SpecsByLabel(SpecsByPosition):
    traits = ("html", "by label")

    def finder(self, name, sample):
        return {"xpath": f"//tr[th='{self.style.label(sample[name])}']/td"}


def _position(name, row):
    return list(row.cells).index(name) + 1


def page(main, style, language):
    return f"""<!DOCTYPE html>
<html lang="{language}"><head><meta charset="utf-8"><title>Mill Lane Stores</title></head>
<body><header><a href="/">Mill Lane Stores</a></header>
{style.wrapper.format(f"<main>{main}</main>")}{style.sidebar}
<footer><p>Free delivery on orders over 50. Returns within 30 days. Open from Monday to Saturday,
9 to 5, at 12 Mill Lane. Family run since 1987.</p></footer></body></html>
"""
