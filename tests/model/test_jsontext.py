from decimal import Decimal

from thresher.model import jsontext


def test_numbers_keep_every_digit():
    row = {"price": Decimal("19.990"), "id": 9007199254740993, "huge": 10**30 + 1}
    text = jsontext.dumps(row)
    assert text == '{"price":19.990,"id":9007199254740993,"huge":1000000000000000000000000000001}'
    assert jsontext.loads(text) == row


def test_text_that_a_database_refuses_is_mended():
    assert jsontext.storable("a\0b\ud800c é") == "a\ufffdb\ufffdc é"
