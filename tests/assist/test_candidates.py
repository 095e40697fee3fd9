from datetime import date
from decimal import Decimal

import pytest

from thresher.assist.fields import candidates_for_value
from thresher.assist.trial import Trial
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout.class_names import is_generated, is_meaningful
from thresher.model.capture import Response

GENERATED = "css-1x2y3z sc-bdVaJa kXyZab Card_price__x7Kq2 _price_1x2y3_14 jsx-2947163892 a3f9c1"
UTILITY = "mt-4 text-lg md:flex w-1/2 col-md-6 flex post-1234 odd"
MEANINGFUL = "price product_pod card__title productTitle s-item__price preis h-entry search-result"


@pytest.mark.parametrize("name", GENERATED.split())
def test_a_generated_name_is_known(name):
    assert is_generated(name)


def test_only_names_that_say_what_a_thing_is_are_meaningful():
    names = f"{GENERATED} {UTILITY} {MEANINGFUL}".split()
    assert list(filter(is_meaningful, names)) == MEANINGFUL.split()


@pytest.mark.parametrize(
    ("html", "value", "kind", "finder"),
    [
        ('<p class="sum" id="total">$5.50</p>', Decimal("5.5"), "decimal", {"css": "#total"}),
        (
            '<b class="css-1x2y3z" data-testid="who">Al</b>',
            "Al",
            "text",
            {"css": "[data-testid=who]"},
        ),
        ('<i class="old n">7</i><i class="n">3</i>', 3, "integer", {"css": ".n:not(.old)"}),
        ('<time datetime="2026-03-04">today</time>', date(2026, 3, 4), "date", {"css": "time"}),
        (
            "<dl><dt>Size<dd>1<dt>Weight<dd>2</dl>",
            2,
            "integer",
            {"xpath": "//dt[normalize-space()='Weight']/following-sibling::dd[1]"},
        ),
        (
            '<script type="application/ld+json">{"@type": "Book", "name": "It"}</script><h1>It',
            "It",
            "text",
            {"jsonld": "Book.name"},
        ),
    ],
)
def test_the_best_candidate_is_what_a_person_would_write(html, value, kind, finder):
    page = SearchScope(Document(Response("http://localhost/", 200, (), html.encode(), 0)))
    best = candidates_for_value(Trial("en-US"), page, value, {"type": kind})[0]
    assert best.definition == finder | {"type": kind}
