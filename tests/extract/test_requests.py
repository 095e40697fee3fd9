"""What `request` and `vars` make of a page, and what is refused on load."""

import json

import pytest

import thresher
from thresher.extract.extractor import Extractor
from thresher.model import limits
from thresher.model.capture import Response
from thresher.model.context import Context
from thresher.model.request import Request

SITE = "https://shop.example"


@pytest.fixture
def extract(source_of):
    def run(kind, body, top="", **inherited):
        text = body if isinstance(body, str) else json.dumps(body)
        response = Response(f"{SITE}/a/b", 200, (), text.encode(), 0)
        return Extractor(source_of(kind, top)).extract(response, "page", Context(inherited))

    return run


@pytest.fixture
def ask(extract):
    """The request for one value of `x`, or else the reason of its dead letter."""

    def run(request, value, field="type: json"):
        follow = f"{{each: {{json: rows}}, vars: {{x: {{json: x, {field}}}}}, request: {request}}}"
        page = extract(f"follow: {follow}", {"rows": [{"x": value}]})
        return page.dead[0].reason if page.dead else page.links[0].target if page.links else None

    return run


@pytest.mark.parametrize(
    ("url", "value", "expected"),
    [
        ("/p/{x}", "a/b?c#d é", "/p/a%2Fb%3Fc%23d%20%C3%A9"),
        ("?q={x}", "a&b=c+d", "/a/b?q=a%26b%3Dc%2Bd"),
        ("{x}.json", "a?b", "/a/a%3Fb.json"),
        ("{x}", "c?d=1", "/a/c?d=1"),
        ("{x}/reviews", "/p/1", "/p/1/reviews"),
        ("{x}?page=2", "/p?id=1", "/p?id=1&page=2"),
        ("/p?ids={x}", [1, 2], "/p?ids=1%2C2"),
        ("/p/{x}", 1.5, "/p/1.5"),
        ("/#/p/{x}", "a b", "/#/p/a%20b"),
    ],
)
def test_a_value_is_escaped_in_a_url(ask, url, value, expected):
    assert ask(f"'{url}'", value) == SITE + expected


@pytest.mark.parametrize("value", ["..", "."])
def test_a_value_cannot_leave_its_path(ask, value):
    assert "would lead out of the URL's path" in ask("'/p/{x}/stock'", value)


@pytest.mark.parametrize(
    ("field", "value", "sent"),
    [
        ("type: integer", "17", "17"),
        ("type: text", 17, '"17"'),
        ("type: decimal", "1.10", "1.10"),
        ("type: boolean", False, "false"),
        ("type: date", "2026-05-01", '"2026-05-01"'),
        ("type: integer, many: true", [1, 2], "[1,2]"),
        ("type: json", {"a": [1]}, '{"a":[1]}'),
    ],
)
def test_a_whole_json_value_keeps_its_type(ask, field, value, sent):
    assert ask("{url: /p, json: {v: '{x}'}}", value, field).json == f'{{"v":{sent}}}'


def test_a_list_repeats_its_parameter(ask):
    request = ask("{url: /p, query: {a: '{x}'}, form: {b: '{x}'}}", [1, 2], "many: true")
    assert (request.url, request.form) == (f"{SITE}/p?a=1&a=2", (("b", "1"), ("b", "2")))


@pytest.mark.parametrize(
    ("query", "value", "sent"),
    [
        ("{p(id: {x}) {x}}", 7, "{p(id: 7) {x}}"),
        ("{p(id: {x}) {name}}", "1) {secret} q(id: 2", '{p(id: "1) {secret} q(id: 2") {name}}'),
        ('{p(id: "{x}") {name}}', 'a"b', '{p(id: "a\\"b") {name}}'),
        ("{p(ids: {x}) {name}}", ["a", "b"], '{p(ids: ["a","b"]) {name}}'),
    ],
)
def test_a_value_stays_a_value_in_graphql(ask, query, value, sent):
    field = "many: true" if isinstance(value, list) else "type: json"
    assert json.loads(ask(f"{{json: {{query: '{query}'}}}}", value, field).json) == {"query": sent}


def test_a_request_with_no_url_goes_to_the_page_or_to_the_link_found(extract):
    follows = "[{request: {json: {a: 1}}}, {css: a, request: {headers: {Accept: text/csv}}}]"
    assert [link.target for link in extract(f"follow: {follows}", "<a href=c>c</a>").links] == [
        Request(f"{SITE}/a/b", "POST", json='{"a":1}'),
        Request(f"{SITE}/a/c", headers=(("Accept", "text/csv"),)),
    ]


def test_a_missing_value_is_a_dead_letter_unless_it_is_optional(ask):
    assert ask("'/p/{x}'", None) == "follow: x: is required, but is missing"
    assert ask("'/p/{x}'", None, "required: false") is None


def test_one_optional_value_of_two_is_left_out(extract):
    request = "{url: /p, query: {c: '{c}'}, json: {id: '{id}', c: '{c}'}, headers: {X-C: '{c}'}}"
    follow = f"{{vars: {{id: {{json: id}}, c: {{json: c, required: false}}}}, request: {request}}}"
    [link] = extract(f"follow: {follow}", {"id": "a"}).links
    assert link.target == Request(f"{SITE}/p", "POST", json='{"id":"a","c":null}')


def test_each_link_takes_the_values_of_its_own_row(extract):
    page = "<h1>Shop</h1><li><a href=1>Tools</a><li>No link<li><a href=2>Toys</a>"
    follow = "{each: li, vars: {name: a, shop: {css: h1, from: page}}}"
    found = extract(f"follow: {follow}", page)
    assert [(link.url[-1], Context.decode(link.context).variables) for link in found.links] == [
        ("1", {"name": "Tools", "shop": "Shop"}),
        ("2", {"name": "Toys", "shop": "Shop"}),
    ]
    assert not found.dead


@pytest.mark.parametrize(("required", "letters"), [("true", 1), ("false", 0)])
def test_a_row_that_has_its_values_but_no_link_is_a_dead_letter(extract, required, letters):
    page = "<li><a href=1><b>Oak</b></a><li><b>Ash</b>"
    found = extract(f"follow: {{each: li, vars: {{name: b}}, required: {required}}}", page)
    assert (len(found.links), len(found.dead)) == (1, letters)


def test_the_rows_of_a_csv_file_make_requests(extract):
    follow = "{each: {table: any}, vars: {id: {column: Id}}, request: '/p/{id}'}"
    found = extract(f"follow: {follow}", "Exported today\n\nId,Name\n01,a\n02,b\n")
    assert [link.url for link in found.links] == [f"{SITE}/p/01", f"{SITE}/p/02"]


def test_a_list_in_a_variable_is_not_cut_to_its_first_item(extract):
    kind = "follow: {css: a, vars: {v: h1}}, record: {key: v, fields: {v: {var: v}}}"
    assert "is a list" in extract(kind, "<p>Text", v=["a", "b"]).dead[0].reason


def test_requests_that_differ_only_in_an_untracked_value_are_all_made(extract):
    follow = "{each: {json: '@'}, vars: {x: {track: false}}, request: '/p/{x}'}"
    found = extract(f"follow: {follow}", ["a", "b", "c"])
    assert len({link.request_to(link.url).identity() for link in found.links}) == 3


FORMS = """<li><form method=post action=/stock><input type=hidden name=id value={}>
<input type=hidden name=csrf_token value={}><input name=zip value="${{KEY}}"></form>"""


def test_each_row_sends_its_own_form_and_its_token_makes_no_new_page(extract):
    def requests(token):
        page = FORMS.format(1, token) + FORMS.format(2, token)
        follow = "{each: li, request: {from_form: form, form: {qty: 2}}}"
        return [link.target for link in extract(f"follow: {follow}", page).links]

    first, second = requests("a")
    assert (first.url, [*dict(second.form).items()][:2]) == (
        f"{SITE}/stock",
        [("id", "2"), ("csrf_token", "a")],
    )
    assert [first.identity(), second.identity()] == [again.identity() for again in requests("b")]
    assert first.identity() != second.identity()


def test_a_row_with_no_form_does_not_send_another_rows(extract):
    page = f"<ul>{FORMS.format(1, 'a')}<li>Sold out</ul>"
    found = extract("follow: {each: li, request: {from_form: form}}", page)
    assert (len(found.links), found.partial) == (1, True)


def test_a_selector_for_rows_in_json_is_explained(extract):
    found = extract("follow: {each: ids, vars: {x: {}}, request: '/p/{x}'}", {"ids": [1]})
    assert "Find its rows with {json:" in found.dead[0].reason


def test_requests_past_the_limit_fail_the_page(extract, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES_PER_PAGE", 10_000)
    follow = "{each: {json: ids}, vars: {x: {}, s: {json: s, from: page}}, request: '/p/{x}'}"
    found = extract(f"follow: {follow}", {"ids": list(range(100)), "s": "x" * 500})
    assert (found.failed, "over 10,000 bytes" in found.dead[0].reason) == (True, True)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("request: '/p/{idd}'", 'nothing fills {idd}. Did you mean "id"?'),
        ("request: {json: {a: ['{ids}']}}", "nothing fills {ids}"),
        ("request: {json: {query: '{p(id: {di}) {name}}'}}", "nothing fills {di}"),
        ("request: {url: '/p/{id}', headers: {X-A: '{a}'}}", "nothing fills {a}"),
        ("request: {json: {id: {id}}}", 'needs quotes. Write "{id}"'),
        ("request: {json: {id: '{{id}}'}}", "single braces and no spaces"),
        ("request: '/p/{ id }'", "single braces and no spaces"),
        ("request: '/p/{id'", "stray brace"),
        ("request: {url: /p, json: {id: id}}", "the same for every row"),
        ("request: {url: /p, headers: {Host: '{id}'}}", "cannot set Host"),
        ("request: {url: '/p/{id}', page: itm}", 'no kind of page "itm"'),
        ("request: {url: '/p/{id}', jsn: {}}", "json"),
    ],
)
def test_a_wrong_request_is_refused_with_its_line(tmp_path, lines, message):
    path = tmp_path / "shop.yaml"
    follow = f"    follow:\n      each: li\n      vars: {{id: b}}\n      {lines}\n"
    path.write_text(f"start: {SITE}\npages:\n  item:\n{follow}")
    with pytest.raises(thresher.SourceError) as raised:
        thresher.load(path)
    assert [p.line for p in raised.value.problems if message in p.message] == [7], raised.value


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("record: {key: a, fields: {a: {var: categry}}}", 'no link has a variable "categry"'),
        ("follow: {css: a, vars: {name: {xpath: .}}}", "put their selector in `each`"),
        ("follow: {css: a, vars: {name: {attr: title}}}", "put their selector in `each`"),
        ("follow: {css: a, request: /p}", "move the finder to `each`"),
        ("follow: {vars: {c: {json: next, track: false}}, request: '/?c={c}'}", "Remove `track"),
        ("follow: {vars: {a: b}}", "say where the links are"),
    ],
)
def test_wrong_variables_are_refused(source_of, kind, message):
    with pytest.raises(thresher.SourceError) as raised:
        source_of(kind)
    assert message in str(raised.value)
