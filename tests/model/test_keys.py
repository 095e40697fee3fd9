from datetime import date
from decimal import Decimal

import pytest

from thresher.model.ids import key_of, record_id

LONG = "x" * 5_000


@pytest.mark.parametrize("rest", [[], [LONG]])
@pytest.mark.parametrize(
    "texts", [("2879.2", "2879.20"), ("100", "1E+2", "100.0"), ("0", "-0.00"), ("1E-7", "10E-8")]
)
def test_spellings_of_a_number_are_one_key(texts, rest):
    assert len({key_of([Decimal(text), *rest]) for text in texts}) == 1


def test_different_values_are_different_records():
    rows = [[1], ["1"], [True], [None], ["None"], ["a", "b"], ["a\0b"], [["a", "b"]], ["a,b"]]
    rows += [[LONG + "a"], [LONG + "b"], [10**40], [Decimal(10**40 + 1)], [date(2026, 3, 4)]]
    assert len({record_id(key_of(row)) for row in rows}) == len(rows)
    assert len(key_of([LONG])) < 200


@pytest.mark.parametrize(
    "ordered",
    [
        [
            Decimal(text)
            for text in ["-10", "-9", "-1.5", "-1", "-0.5", "0", "1E-7", "0.5", "9", "10"]
        ],
        ["a", "a b", "ab", "b", "é"],
    ],
)
def test_ids_sort_as_their_keys_do(ordered):
    ids = [record_id(key_of([value])) for value in ordered]
    assert ids == sorted(ids)
