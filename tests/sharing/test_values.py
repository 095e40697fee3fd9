import json

import pytest

from thresher.publish.sharing.identities import normalised
from thresher.publish.sharing.near_matches import parse, similarity


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("  Café  CRÈME ", "cafe creme"),
        ("Ｘ－１００", "x100"),
        ("Acme™, Inc.", "ACME INC"),
        ("O’Brien", "obrien"),
        ("Straße", "STRASSE"),
        ("Bang & Olufsen (Løft)", "bang&olufsen - loft"),
        ("6\" x 4'", "6″ X 4’"),
        ("6''", "6”"),
        ("80's", "80s"),
        ("Mail: (John.Smith@X.com).", "mail john.smith@x.com"),
        ("(https://x.com/a_b).", "HTTPS://x.com/a_b"),
        ("1.5L", "1.5 l"),
        ("ket\u00adtle", "kettle"),
    ],
)
def test_spellings_of_one_value(one, other):
    assert normalised(one) == normalised(other)


@pytest.mark.parametrize(
    "values",
    [
        ("1.5", "15", "1 5", "1,5", "1/5", "-15", ".15"),
        ("C", "C++", "C#", "C-"),
        ("cable 6'", 'cable 6"', "cable 6"),
        ("1½′", "1½″"),
        ("jo.ng@x.com", "jo_ng@x.com", "jo-ng@x.com", "jo'ng@x.com", "jong@x.com", "jo@ng.x.com"),
        ("http://x.com/a-b", "http://x.com/a_b", "http://x.com/a/b", "http://x.com/a?b"),
        ("10²", "102"),
        ("1½", "11/2"),
        ("$5", "€5", "5%", "5"),
        ("パン", "ハン", "バン"),
        ("मेल", "मल"),
        ("мой", "мои"),
    ],
)
def test_different_values_stay_different(values):
    assert len(set(map(normalised, values))) == len(values)


@pytest.mark.parametrize(
    ("one", "other", "is_near"),
    [
        (["Acme", "Deluxe Kettle"], ["Acme", "Delux Kettle"], True),
        (["Acme", "Deluxe Kettle"], ["Acme", "Kettle Deluxe"], True),
        (["Acme", "Wi-Fi plug"], ["Acme", "WiFi plug"], True),
        (["Acme", "Deluxe Kettle 1.5"], ["Acme", "Deluxe Kettle 1.7"], False),
        (["Acme", "Deluxe Kettle 2"], ["Acme", "Deluxe Kettle"], False),
        (["Acme", "Deluxe Kettle"], ["Acme", "Deluxe Toaster"], False),
        (["Acme", "Stainless cordless kettle"], ["Bolt", "Stainless cordless kettle"], False),
    ],
)
def test_what_is_near(one, other, is_near):
    values = (json.dumps([normalised(text) for text in side]) for side in (one, other))
    assert bool(similarity(*(parse(value, (True, True)) for value in values))) == is_near
