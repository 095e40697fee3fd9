"""Drafts of saved pages."""

import re
from datetime import date
from decimal import Decimal

import pytest

import thresher

from support.listings import ITEMS, RECORDS, SHAPES, card, each, page


@pytest.fixture
def drafted(tmp_path):
    def draft(html, **examples):
        (file := tmp_path / "saved").write_text(html)
        return thresher.new("http://localhost/list", examples, file=file)

    return draft


@pytest.mark.parametrize("row", [ITEMS[0], ITEMS[2]], ids=["plain", "on sale"])
@pytest.mark.parametrize("shape", SHAPES)
def test_one_example_gives_every_record(drafted, shape, row):
    draft = drafted(SHAPES[shape], title=row.title, price=str(row.price))
    assert (draft.records, draft.dead) == (RECORDS, [])
    assert not re.search(r"css-\d|sc-bd|kXyZab|x7Kq2|text-lg|mt-2", draft.text)


@pytest.mark.parametrize("shape", SHAPES)
def test_with_no_example_the_rows_and_their_fields_are_found(drafted, shape):
    draft = drafted(SHAPES[shape])
    found = [
        {"title": one.get("title", one.get("name")), "price": one["price"]} for one in draft.records
    ]
    assert (found, draft.dead) == (RECORDS, [])


@pytest.mark.parametrize("examples", [{}, {"title": "Oak stool", "price": "12.99"}])
@pytest.mark.parametrize(
    ("shape", "sign"),
    [("json-ld", "jsonld:"), ("embedded json", "__NEXT_DATA__"), ("table", "column:")],
)
def test_structured_data_wins_over_markup(drafted, shape, sign, examples):
    assert sign in drafted(SHAPES[shape], **examples).text


@pytest.mark.parametrize(
    "frame", ["<ul>{}</ul>", "<table><tr><th>Name</th><th>Cost</th></tr>{}</table>"]
)
def test_an_old_price_that_equals_the_example_is_read_only_if_it_is_asked_for(drafted, frame):
    row = "<tr><td>{}</td><td>{}</td></tr>" if "table" in frame else "<li><h3>{}</h3><p>{}</p></li>"
    prices = '<span class="was">${}</span> <span class="amount">${}</span>'
    rows = [row.format(f"Stool {n}", prices.format(20 + n, 20 + n - (n == 5))) for n in range(9)]
    html = page(frame.format("".join(rows)))
    assert drafted(html, title="Stool 0", price="20").records[5]["price"] == 24
    assert drafted(html, title="Stool 0", was="20").records[5]["was"] == 25


def test_a_value_that_rows_lack_or_give_in_words_is_null(drafted):
    prices = {
        3: "<i></i>",
        5: '<span class="price">Sold out</span>',
        7: '<span class="price">Free</span>',
    }
    draft = drafted(
        page(each(lambda one: card(one, prices.get(one.n)))), title="Oak stool", price="$12.99"
    )
    assert [one["price"] for one in draft.records[2:8]] == [
        ITEMS[2].price,
        None,
        ITEMS[4].price,
        None,
        ITEMS[6].price,
        0,
    ]


def test_dates_lists_and_the_heading_of_a_group(drafted):
    def row(n):
        tags = "".join(f'<a class="tag">{tag}</a>' for tag in ["live", "folk"][: n % 2 + 1])
        return f'<li><b class="act">Band {n}</b> <span>On March {n}, 2026</span> {tags}</li>'

    html = page("".join(f"<h2>Hall {h}</h2><ul>{each(row, range(h, h + 3))}</ul>" for h in (1, 4)))
    draft = drafted(html, act="Band 2", day="2026-03-02", tags="live", hall="Hall 1")
    assert len(draft.records) == 6
    assert draft.records[4] == {
        "act": "Band 5",
        "day": date(2026, 3, 5),
        "tags": ["live", "folk"],
        "hall": "Hall 4",
    }


@pytest.mark.parametrize("examples", [{}, {"title": "Kitchen", "price": "7.5"}])
def test_a_product_is_one_record_whatever_it_lists(drafted, examples):
    draft = drafted(
        page(f'<p class="price">$7.50</p><h2>More</h2><div>{each(card, ITEMS[:4])}</div>'),
        **examples,
    )
    assert [(one["title"], one["price"]) for one in draft.records] == [("Kitchen", Decimal("7.5"))]


def test_rows_that_differ_only_in_their_links_stay_apart(drafted):
    twins = [*ITEMS[:3], ITEMS[1]._replace(n=50)]
    draft = drafted(page(each(card, twins)), title="Oak stool", price="12.99")
    assert "key: url" in draft.text
    assert len({one["url"] for one in draft.records}) == 4


def test_an_accent_is_found_however_it_is_composed(drafted):
    draft = drafted(SHAPES["cards"].replace("Lamp", "Cafe\u0301"), title="Caf\xe9")
    assert len(draft.records) == len(ITEMS)


def test_scraped_text_stays_text(drafted, monkeypatch):
    monkeypatch.setenv("HOME_TOWN", "Dijon")
    odd = ["${HOME_TOWN}", "a: b # c", 'it\'s "so"', "true"]
    head = "".join(f"<th>{one}</th>" for one in ["Name", *odd[1:]])
    body = each(
        lambda n: "<tr>" + "".join(f"<td>{one} {n}&#x2028;x: y</td>" for one in odd), range(3)
    )
    draft = drafted(page(f"<table><tr>{head}</tr>{body}</table>"))
    assert list(draft.records[0].values()) == [f"{one} 0 x: y" for one in odd]
    assert "${" not in draft.text


def test_a_value_that_is_nowhere_names_the_nearest_text(drafted):
    with pytest.raises(
        thresher.UsageError, match=r'title: "Oak stoll" .* nearest text is "Oak stool"'
    ):
        drafted(SHAPES["cards"], title="Oak stoll", price="12.99")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "is empty"),
        ("%PDF-1.7", "not HTML"),
        ('{"a": [', "not valid JSON"),
        ("<div>" * 400, "nested more than"),
        ("<title>Just a moment...</title>", "challenge"),
        ("<p>", "nothing to make a record of"),
    ],
)
def test_what_is_no_page_is_refused(drafted, body, cause):
    with pytest.raises(thresher.ThresherError, match=cause):
        drafted(body)


def test_a_saved_page_that_needs_a_browser_says_so(drafted):
    html = '<title>App</title><div id="root"></div><script src="/app.js"></script>'
    assert "levels: [browser]" in drafted(html).text
    with pytest.raises(thresher.UsageError, match="needs a browser"):
        drafted(html, title="Lamp")


def test_a_german_calendar_keeps_its_times_and_its_free_entries(drafted):
    row = '<li class="termin"><h3>{}</h3><p class="wann">{}</p><p class="preis">{}</p></li>'
    names = ["Faust", "Carmen", "Tosca", "Woyzeck", "Medea", "Aida", "Hamlet", "Norma"]
    rows = [
        row.format(name, f"{n + 1}. März 2027, {12 + n} Uhr", f"1{n},50 €")
        for n, name in enumerate(names)
    ]
    rows[2] = rows[2].replace("12,50 €", "Eintritt frei")
    draft = drafted(f'<html lang="de"><main><ul>{"".join(rows)}</ul></main>')
    assert (draft.records[2]["wann"].hour, draft.records[2]["price"]) == (14, 0)
    assert "timezone: UTC  # " in draft.text


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Freie Plätze", "freie_plätze"),
        ("Größe", "größe"),
        ("कीमत", "कीमत"),
        ("Полное наименование зарегистрированной организации", "полное_наименование_зареги"),
    ],
)
def test_a_header_in_any_script_makes_a_whole_and_valid_name(drafted, header, name):
    rows = "".join(f"<tr><td>Hall {n}</td><td>{n * 7}</td></tr>" for n in range(1, 9))
    draft = drafted(page(f"<table><tr><th>Name</th><th>{header}</th></tr>{rows}</table>"))
    assert draft.records[0][name] == 7
