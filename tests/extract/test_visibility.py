"""A field takes what a person sees: hidden and struck matches lose to plain ones."""

from decimal import Decimal

import pytest

import thresher
from thresher.extract.markup import Markup

PRICE = "{css: .price, type: decimal}"
NEW = "<b class=price data-n=15>$15</b>"
OLD = "<b class=price data-n=20>$20</b>"


def styled(css, attributes="class=was"):
    return f"<style>{css}</style><span {attributes}>{OLD}</span>"


LOSERS = [
    *(f"<{tag}>{OLD}</{tag}>" for tag in ("del", "s", "strike", "dialog")),
    "<b class=price data-n=20><del>$20</del></b>",
    "<b class=price data-n=20>$<s>20</s> *</b>",
    "<b class=price data-n=20><i class=d-none>$20</i></b>",
    "<b class=price data-n=20 hidden>$20</b>",
    *(
        f"<div {attributes}><p>{OLD}</p></div>"
        for attributes in (
            "hidden",
            "style='color: red; DISPLAY : None !important'",
            "style='visibility:hidden'",
            "style='text-decoration: red line-through'",
            "style='text-decoration-line:line-through'",
            "class='text-sm line-through'",
            "class=text-decoration-line-through",
            "class=d-none",
            "class=hidden",
            "class='block md:hidden'",
            "class='d-none d-sm-block d-lg-none'",
        )
    ),
    styled(".was { text-decoration: line-through }"),
    styled("/* } */ @import 'a.css'; h1, span.was > b{display:none}"),
    styled("#was{visibility:hidden}", "id=was"),
    styled("[data-old]{display:none}", "data-old"),
    styled("span.was.x{display:none} .was{display:block}", "class='was x'"),
    styled("@media screen and (min-width: 48em) { .was { display: none } }"),
    styled("@layer base { @media print { b { color: red } } .was { display: none } }"),
    styled(".was:unknown(, .was::before {display: block} .was{display:none}"),
]


@pytest.mark.parametrize("loser", LOSERS)
def test_a_hidden_or_struck_match_loses_to_a_plain_one(read, loser):
    assert read(PRICE, loser + NEW) == 15
    assert read("{css: .price, attr: data-n}", loser + NEW) == "15"
    assert read("{xpath: '//b', type: decimal}", loser + NEW) == 15
    assert read("{xpath: '//b//text()'}", loser + NEW) == "$15"
    assert read("{xpath: '//b/@data-n'}", loser + NEW) == "15"
    assert read(PRICE, loser) == 20


@pytest.mark.parametrize(
    "first",
    [
        *(
            f"<span {attributes}>{OLD}</span>"
            for attributes in (
                "class='hidden md:inline'",
                "class='d-none d-lg-block'",
                "class=hidden style=display:block",
                "class='overflow-hidden hidden-xs hover:line-through'",
                "class=sr-only",
                "aria-hidden=true",
                "hidden=until-found",
                "style='--display: none; text-decoration: underline'",
            )
        ),
        f"<p style=visibility:hidden><span style=visibility:visible>{OLD}</span></p>",
        f"<details><summary>More</summary>{OLD}</details>",
        f"<noscript><style>.was{{display:none}}</style></noscript><span class=was>{OLD}</span>",
        f"<style media=print>.was{{display:none}}</style><span class=was>{OLD}</span>",
        styled("@media print { .was { display: none } }"),
        styled("@media (max-width: 600px) { .was { display: none } }"),
        styled(".was{display:none} @media (min-width:768px){.was{display:inline}}"),
        styled(".was{display:none} .was.on{display:block}", "class='was on'"),
        styled(".was:hover, .was:after, .other .was, .wasp {display:none}"),
        styled("@keyframes a { from { visibility: hidden } } }} {{ .was"),
    ],
)
def test_a_first_match_that_is_seen_stays_first(read, first):
    assert read(PRICE, first + NEW) == 20


def test_a_price_for_screen_readers_is_read_unless_it_is_struck(read):
    price = (
        "<span class=a-price {}><span class=a-offscreen>${}</span><i aria-hidden=true>$9</i></span>"
    )
    page = price.format("data-a-strike=true", 20) + price.format("", 15)
    assert read("{css: .a-offscreen}", page) == "$15"


def test_what_the_selector_names_is_read(read):
    page = f"""<div hidden><input type=hidden value=1><meta itemprop=n content=3></div>
        <input type=hidden value=2><p itemprop=n>4</p>{NEW}
        <del><b class='price line-through'><s>20</s> EUR</b></del><del><b class=price>9</b></del>"""
    assert read("'del .price'", page) == "20 EUR"
    assert read("s", page) == "20"
    assert read("{css: 'input[type=hidden]', attr: value}", page) == "1"
    assert read("'[itemprop=n]'", page) == "3"


def test_the_first_match_in_the_page_can_still_be_had(read):
    page = f"<del>{OLD}</del>{NEW}<h1><s>Old</s> New</h1>"
    assert read("""{xpath: "(//*[@class='price'])[1]"}""", page) == "$20"
    assert read("{xpath: 'normalize-space(//h1)'}", page) == "Old New"


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        ("<s>Old name</s> New name", "New name"),
        ("New <span style='text-decoration:line-through'>old</span> name", "New name"),
        ("<span class=line-through>Old</span> New <span class=d-none>draft</span>", "New"),
        ("<i class=d-md-none>Jan</i><i class='d-none d-md-inline'>January</i>", "January"),
        ("Old<div class=hidden>x</div>New", "Old New"),
        ("<s>Closed ticket</s>", "Closed ticket"),
        ("(<del>Closed</del>) <i class=hidden>Edit</i>", "(Closed)"),
        ("<span class=sr-only>Price</span> 5", "Price 5"),
        (f"Start <span class=hidden>{'more ' * 30}</span>", "Start" + " more" * 30),
    ],
)
def test_text_leaves_out_what_is_struck_or_hidden(read, inside, text):
    assert read("h1", f"<h1>{inside}</h1>") == text


def test_a_price_beside_its_old_one(read):
    page = "<p><del>$20.00</del> <ins>$15.50</ins></p>"
    assert read("{css: p, type: decimal}", page) == Decimal("15.50")
    assert read(r"{css: p, regex: '[\d.]+'}", page) == "15.50"
    assert "<del>" in read("{css: p, type: html}", page)


@pytest.mark.parametrize("name", ["old-price", "price--was"])
@pytest.mark.parametrize(
    "finder",
    [
        r"css: p, regex: '£([\d.]+)'",
        r"css: 'p::text', regex: 'Price: £([\d.]+)'",
        r"xpath: //p, regex: '£([\d.]+)'",
        r"first: [h2, p], regex: '£([\d.]+)'",
        r"first: [h2, {css: p, regex: '£([\d.]+)'}]",
    ],
)
def test_the_regex_of_a_number_passes_over_a_former_figure(read, finder, name):
    page = f"<p>Price: <span class={name}>£20.00</span> <span>£15.00</span></p>"
    assert read(f"{{{finder}, type: decimal}}", page) == 15


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (r"regex: 'Was £(\d+)', type: integer", 20),
        (r"regex: '£\d+ £(\d+)', type: integer", 15),
        (r"regex: '(\d+) owners', type: integer", 2),
        (r"regex: '£(\d+)', type: integer, many: true", [20, 15]),
        (r"regex: '£(\d+)'", "20"),
    ],
)
def test_a_regex_can_still_ask_for_a_former_figure(read, field, value):
    page = "<p><i class=was>Was £20</i> £15, <i class=previous-owners>2 owners</i></p>"
    assert read(f"{{css: p, {field}}}", page) == value


def test_rows_and_lists_keep_every_match(parse):
    row = "<li {}><h2>{}</h2><b hidden>1</b><s><b>2</b></s><b>3</b><i hidden>x</i><i>y</i></li>"
    page = f"<ul hidden>{row.format('', 'a')}</ul><ul>{row.format('class=d-none', 'b')}</ul>"
    fields = "{name: h2, price: b, tags: {css: i, many: true}}"
    assert parse(f"record: {{each: li, key: name, fields: {fields}}}", page).records == [
        {"name": name, "price": "3", "tags": ["x", "y"]} for name in "ab"
    ]


def test_a_cell_of_a_table(parse):
    page = """<table><tr><th>Name<th>Price<tr><td>Mug<td><s>$20</s> $15
        <tr><td><s>Jug</s><td><s>$7</s></table>"""
    fields = "{name: {column: Name}, price: {column: Price, type: decimal}}"
    assert parse(f"record: {{each: {{table: table}}, fields: {fields}}}", page).records == [
        {"name": "Mug", "price": 15},
        {"name": "Jug", "price": 7},
    ]


def test_an_icon_is_seen_without_its_label(read):
    page = "<a href=/1><i class=icon></i><span class=hidden>Open</span></a><a href=/2>Ann</a>"
    assert read("{css: a, attr: href}", page) == "/1"


def test_a_template_is_hidden_from_xpath(read):
    assert read("{xpath: //b}", "<template><b>{{name}}</b></template><b>Rye</b>") == "Rye"


def test_xml_has_no_styles(read):
    page = "<?xml version='1.0'?><r><s><n>1</n></s><n>2</n></r>"
    assert (read("n", page), read("r", page)) == ("1", "1 2")


def test_an_appearance_is_within_a_row():
    markup = Markup(b"<p hidden><b>1</b><b hidden>2</b><b><s>3</s></b></p>", None, xml=False)
    row, values = markup.root.select_one("p"), markup.root.select("b")
    assert [markup.appearance(value, row) for value in values] == ["plain", "hidden", "struck"]
    assert markup.appearance(values[0]) == "hidden"


@pytest.mark.parametrize("join", [{"css": "a", "page": "item"}, {"page": "item"}])
def test_a_run_joins_the_link_that_is_seen(site, project, join):
    site["/"] = f"<li><del>{OLD}</del>{NEW}<a href=/old hidden>x</a><a href=/new>Mug</a></li>"
    site["/old"] = "<h1>Another</h1>"
    site["/new"] = "<h1><s>Old name</s> New name</h1>"
    record = {"each": "li", "key": "name", "fields": {"price": ".price"}, "join": join}
    pages = {"list": {"record": record}, "item": {"fields": {"name": "h1"}}}
    assert thresher.run(project.source(site, pages=pages)).status == "ok"
    assert [(row["name"], row["price"]) for row in thresher.records("shop")] == [
        ("New name", "$15")
    ]
