"""Notices sent as a 200 in place of one thing's page, and things that are named like them."""

import gzip
import json

import pytest

from thresher.extract.document import Document
from thresher.extract.verdicts.notice_pages import NoticePages
from thresher.model.capture import Response
from thresher.source.spec import PageKind

from support.cases import CASES, load_cases
from support.layout import in_layout

NAME = "record: {key: name, fields: {name: 'main :is(h1, h2)'}}"
PRICED = "record: {key: name, fields: {name: h1, price: {css: .price, required: false}}}"
PROSE = "<p>" + "The lighthouse keeper counts the ships that pass in the night. " * 5 + "</p>"
TILES = '<ul><li><a href="/p/7">Stool</a> <b class="price">£9</b></li></ul>'

NOTICES = {
    "not found": [
        "Page not found",
        "Oops! That page can’t be found.",
        "404",
        "Sorry, we couldn't find that page",
        "This product is no longer available",
        "Die Seite wurde leider nicht gefunden",
        "Cette page n'existe pas",
        "Página no encontrada",
        "Pagina non trovata",
        "Nie znaleziono strony",
        "Ошибка 404. Страница не найдена",
        "Sayfa bulunamadı",
        "お探しのページは見つかりませんでした",
        "抱歉，您访问的页面不存在",
        "페이지를 찾을 수 없습니다",
        "الصفحة غير موجودة",
    ],
    "error or maintenance": [
        "Service unavailable",
        "503 Service Temporarily Unavailable",
        "Something went wrong",
        "We’ll be back soon!",
        "Acme Shop is down for maintenance",
        "Error",
        "An unexpected error occurred. Please try again later.",
        "Dienst nicht verfügbar",
        "Service temporairement indisponible",
        "Serviço indisponível",
        "Сервис временно недоступен",
        "ただいまメンテナンス中です",
        "服务暂时不可用",
    ],
    "rate limit": ["Too many requests", "Rate limit exceeded", "Zu viele Anfragen", "请求过于频繁"],
    "login": [
        "Sign in",
        "Please log in to continue",
        "Sign in to Acme Shop",
        "Anmelden",
        "ログイン",
    ],
}


@pytest.mark.parametrize(
    ("cause", "heading"), [(cause, text) for cause, texts in NOTICES.items() for text in texts]
)
def test_a_notice_in_the_sites_layout_is_a_dead_letter_whose_remedy_works(parse, cause, heading):
    body = in_layout(f"<h1>{heading}</h1>")
    page = parse(NAME, body)
    assert page.records == []
    assert cause in page.dead[0].reason and page.dead[0].value == heading
    remedy = page.dead[0].reason.split("`")[-2]
    assert parse(f"{NAME}, {remedy}", body).records == [{"name": heading}]


@pytest.mark.parametrize(
    ("title", "main"),
    [
        ("Page not found | Acme Shop", "<h1>Well, this is awkward</h1>"),
        ("Not found", '<h1>Oak stool</h1><b class="price">£9</b>'),
        ("Service unavailable | Acme Shop", f'<h1>Acme Shop</h1><b class="price">£9</b>{PROSE}'),
        ("Acme Shop", "<h1>Hang tight</h1><p>We are down for maintenance. Try again later.</p>"),
        ("Acme Shop", "<h1>Lost in space? Page not found</h1>"),
        ("Acme Shop", "<p>Service unavailable</p>"),
        ("Acme Shop", "<h1>Service unavailable</h1><div>Free delivery over £50</div>"),
        ("Acme Shop", "<h1>Not found</h1>" + '<div class="x"><a href="/7">Stool</a>£9</div>' * 2),
        ("Acme Shop", "<h2>Service unavailable</h2>"),
        ("Acme Shop", f"<h1>Page not found</h1><h2>Our bestsellers</h2>{TILES * 30}"),
        ("Acme Shop", f"<h1>Page not found</h1><p>Sorry, it may have been moved.</p>{PROSE}"),
        ("Acme Shop", "<h1>Oops</h1><p>Please try again.</p><p>Post is free over £50</p>"),
        ("Acme Shop", f"<h1>Log in</h1><form><input type=password></form>{PROSE}"),
    ],
)
def test_nothing_else_on_a_notice_makes_it_a_product(parse, title, main):
    page = parse(PRICED, in_layout(main, title))
    assert (page.verdict, page.records) == ("unreadable", [])


BOOK = json.dumps({"@graph": [{"@type": "Book", "name": "Page Not Found"}]})


@pytest.mark.parametrize(
    ("name", "rest"),
    [
        ("Page Not Found", '<p>by Ann Lee</p><b class="price">9.99</b>'),
        ("Page Not Found", "<p>Paperback, £9.99</p>"),
        ("Page Not Found", PROSE),
        ("Page Not Found", f'<script type="application/ld+json">{BOOK}</script>'),
        ("Access Denied", '<b class="price">£9.99</b>'),
        ("Error 404 T-shirt", ""),
        ("Item 404", ""),
        ("Oak stool", "<p>Sorry, this product is currently unavailable.</p>"),
        ("Error 404 - T-shirt", ""),
        ("500 Internal Server Error on login", "<p>Sorry, but it says to try again later.</p>"),
        ("503 Service Unavailable", "<p>It tells a client to try again later.</p>" + PROSE * 4),
        ("Service unavailable in Leeds", ""),
        (
            "Maintenance",
            "<p>Oil the chain once a month, and keep the tyres at four bars or so.</p>",
        ),
        ("Oak stool", "<h2>Currently unavailable</h2><h2>Sign in</h2><input type=password>"),
    ],
)
@pytest.mark.parametrize("layout", [in_layout, lambda main, title: f"<title>{title}</title>{main}"])
def test_a_thing_may_be_named_like_a_notice(parse, name, rest, layout):
    page = parse(PRICED, layout(f"<h1>{name}</h1>{rest}", f"{name} | Acme Shop"))
    assert ([row["name"] for row in page.records], page.dead) == ([name], [])


def test_a_challenges_title_is_not_the_name_of_a_product_under_it(parse):
    page = parse(PRICED, '<title>Just a moment...</title><h1>Stool</h1><b class="price">£9</b>')
    assert page.verdict == "blocked"


@pytest.mark.parametrize("title", ["Chain oil | Maintenance | Acme", "Chain oil - Not available"])
def test_a_title_may_say_more_after_the_things_name(parse, title):
    assert parse(PRICED, in_layout('<h1>Chain oil</h1><b class="price">£9</b>', title)).records


def test_error_pages_are_let_through_without_challenges(parse):
    kind = f"{PRICED}, error_if: false"
    assert parse(kind, "<h1>Service unavailable</h1>").records
    assert parse(kind, "<h1>Just a moment...</h1>").verdict == "blocked"
    assert parse(f"{OPTIONAL % 'name'}, error_if: false", '{"error": "quota"}').records


def test_a_notice_may_be_in_the_pages_banner(parse):
    assert parse(PRICED, "<header><h1>Page not found</h1></header><h2>Stools</h2>").records == []


def test_a_number_or_a_login_page_may_be_what_was_asked_for(parse):
    assert parse(PRICED, "<h1>404</h1>", url="https://shop.example/rooms/404").records
    assert parse(f"follow: a, {PRICED}", "<h1>Log in</h1>").records


OPTIONAL = "record: {key: id, fields: {id: {value: 1}, x: {json: %s, required: false}}}"


@pytest.mark.parametrize(
    ("field", "reply", "is_an_error"),
    [
        ("name", {"error": "quota"}, True),
        ("name", {"message": "Not Found"}, True),
        ("name", {"code": 503, "msg": "busy"}, True),
        ("name", {"errorMessage": "Upstream is gone"}, True),
        ("data.name", {"data": None, "errors": [{"message": "timeout"}]}, True),
        ("title", {"title": "Service Unavailable", "status": 503}, True),
        ("name", {"id": 4, "error": None}, False),
        ("name", {}, False),
        ("status", {"status": "failed"}, False),
        ("error", {"job": 4, "error": "Out of memory"}, False),
        ("title", {"id": 4, "title": "Page Not Found"}, False),
    ],
)
def test_an_error_in_json_is_no_record_of_nulls(parse, field, reply, is_an_error):
    page = parse(OPTIONAL % field, json.dumps(reply))
    assert (len(page.records), len(page.dead)) == (not is_an_error, is_an_error)


@pytest.mark.parametrize("name", ["details", "articles", "listings"])
def test_no_real_page_is_taken_for_a_notice(name):
    notices = NoticePages(PageKind())
    for case in load_cases(name):
        body = gzip.decompress((CASES / name / case["file"]).read_bytes())
        document = Document(Response(case["url"] or "https://a.example/", 200, (), body, 0))
        assert notices.notice(document) is None, case["id"]
