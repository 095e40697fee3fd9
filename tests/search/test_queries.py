import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from thresher.extract import main_content
from thresher.extract.document import Document
from thresher.model.capture import Response
from thresher.model.ids import digest
from thresher.search import reader
from thresher.search.findable import Findable, Origin
from thresher.search.index import IndexFile
from thresher.search.query import Query
from thresher.search.writer import IndexWriter

from support.library import article

PAGES = {
    "https://example.com/title": ("Barley", "A grain, grown for malt."),
    "https://www.example.com/often": ("Notes", "Barley, barley and barley: brewing needs it."),
    "https://shop.example.com:8443/once": ("Shop", "Socks. " * 200 + "We sell barley too."),
    "https://notexample.com/accents": ("Café", "Crème brûlée and nai\u0308ve Привет, हिन्दी भाषा."),
    "https://xn--bcher-kva.example/cjk": (
        "東京",
        "私は東京タワーに行きました。한국어를 배워요 🌾\ufe0ffarm",
    ),
    "https://other.example/syntax": ("AND", 'NEAR or not: title:x "quoted" c++ \x02 e-mail'),
}
FINDS_BARLEY = ['"', "barley", '"', " ", "*"]


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    with IndexFile(tmp_path_factory.mktemp("index")).writing() as index:
        writer = IndexWriter(index)
        pages = [Findable(digest(url), url, b"", b"", at) for at, url in enumerate(PAGES)]
        writer.add_pages(Origin(1, "notes", ""), pages)
        while page := writer.next_due():
            writer.store_text(page, *PAGES[page["url"]])
        yield lambda typed: reader.find_matches(index, Query.parse(typed), "me", 10, 0).best


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("barley", "title often once"),
        ("BREW barley", "often"),
        ('"sell barley"', "once"),
        ("“barley sell”", ""),
        ("barley unheard", ""),
        ("cafe creme naïve привет", "accents"),
        ("हिन्दी", "accents"),
        ("東京タワー", "cjk"),
        ("京東", ""),
        ("한국어 🌾 farm", "cjk"),
        ('AND NEAR( NOT title:x c++ "e-mail * ^ - \0', "syntax"),
        ("barley domain:www.example.com", "often"),
        ("domain:EXAMPLE.com", "once often title"),
        ("site:https://shop.example.com:8443/x", "once"),
        ("socks domain:shop.example.com:844", ""),
        ("domain:bücher.example domain:notexample.com", "cjk accents"),
        ("domain:ample.com", ""),
        ("barley domain:%", ""),
        ('"" ()', ""),
        pytest.param("barley " * 100_000, "title often once", id="long"),
    ],
)
def test_what_a_query_finds(find, typed, expected):
    assert [match.page["url"].rpartition("/")[2] for match in find(typed)] == expected.split()


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(st.characters()) | st.sampled_from(['"', "domain:", " ", "\ud800", "*"])))
@example(FINDS_BARLEY)  # random text finds no page
def test_any_text_is_a_query(find, pieces):
    found = [match.page["url"] for match in find("".join(pieces))]
    assert set(found) <= PAGES.keys()
    assert found or pieces != FINDS_BARLEY


@pytest.mark.parametrize(
    ("typed", "marked"),
    [("sold barley", None), ("selling barley", ["sell", "barley"]), ("東京タワー", ["東京タワー"])],
)
def test_a_snippet_shows_the_match(find, typed, marked):
    snippets = [match.snippet for match in find(typed)]
    assert [[text[a:b] for a, b in marks] for text, marks in snippets] == [marked] * bool(marked)
    assert all(len(text) <= 242 and text.isprintable() for text, _ in snippets)


def test_text_without_the_extra_leaves_out_the_furniture():
    page = Response("https://example.com/", 200, (), article("Oats", "Rolled.").encode(), 0)
    text = main_content.main_text(Document(page), roughly=True)
    assert text.startswith("Rolled.") and "imprint" not in text


def test_of_too_many_matches_the_last_indexed_are_ranked_and_it_says_so(tmp_path):
    urls = [f"https://example.com/{number}" for number in range(reader.MOST_RANKED + 1)]
    with IndexFile(tmp_path).writing() as index:
        writer = IndexWriter(index)
        writer.add_pages(
            Origin(1, "notes", ""), [Findable(digest(u), u, b"", b"", 0) for u in urls]
        )
        while page := writer.next_due():
            writer.store_text(
                page, "Rolled oats" if page["url"] in urls[:2] else "", "Rolled oats."
            )
        double, single = (
            reader.find_matches(index, Query.parse(q), "", 2, 0) for q in ("rolled oats", "oats")
        )
    assert (double.total, double.more, single.total, single.more) == (
        len(urls) - 1,
        True,
        len(urls),
        False,
    )
    assert [match.page["url"] for match in double.best] == [urls[1], urls[-1]]
    assert [match.page["url"] for match in single.best] == [urls[1], urls[0]]
