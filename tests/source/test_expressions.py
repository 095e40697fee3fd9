from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from thresher.source.expressions.expression import Expression
from thresher.source.expressions.operations import ExpressionError

ROW = {
    "qty": 3,
    "price": Decimal("19.99"),
    "none": None,
    "name": " Blue mug ",
    "unit price": Decimal(2),
    "placed": date(2026, 1, 31),
    "at": datetime(2026, 1, 31, 12, tzinfo=UTC),
    "tags": ["a", "b"],
    "parts": [{"mass": Decimal("0.1")}, {"mass": None}, {"mass": Decimal("0.2")}],
    "old": {"price": Decimal(25)},
    "data": {"n": 2, "text": "x" * 2000},
}
TYPES = {"qty": "integer", "price": "decimal", "none": "decimal", "name": "text", "data": "any"}
TYPES |= {"unit price": "decimal", "placed": "date", "at": "datetime", "tags": ["text"]}
TYPES |= {"parts": [{"mass": "decimal"}], "old": {"price": "decimal"}}


@pytest.mark.parametrize(
    ("text", "type_", "shown"),
    [
        ("qty * price", "decimal", "59.97"),
        ("0.1 + 0.2", "decimal", "0.3"),
        (
            "12345678901234567890.123456789 * 1000000007",
            "decimal",
            "12345678987654320198765432019.864197523",
        ),
        ("-qty + 1", "integer", "-2"),
        ("price / 4", "decimal", "4.9975"),
        ("2 / qty", "decimal", "0.666666666666666667"),
        ("1e-20 / qty", "decimal", "3.33333333333E-21"),
        ("-price // 2", "integer", "-10"),
        ("-price % 2", "decimal", "0.01"),
        ("1.1 ** 2 + 2 ** -1", "decimal", "1.71"),
        ("round(0.125, 2)", "decimal", "0.13"),
        ("round(-2.5)", "integer", "-3"),
        ("`unit price` * max(1, qty, 2)", "decimal", "6"),
        ("none * 2", "decimal", "None"),
        ("price - (none or 0)", "decimal", "19.99"),
        ("coalesce(none, 0, qty)", "decimal", "0"),
        ("'dear' if none > 5 else 'cheap'", "text", "cheap"),
        ("none == null and price is not None", "boolean", "True"),
        ("1 < qty <= 2", "boolean", "False"),
        ("price < old.price * 0.9", "boolean", "True"),
        ("name.strip().upper()[:4] + '`'", "text", "BLUE`"),
        ("f'{qty:03d}/{price:.1f}/{placed:%Y}/{price * 0.10}'", "text", "003/20.0/2026/1.9990"),
        ("split(name)[5]", "text", "None"),
        ("'a' in tags and qty not in (1, 2)", "boolean", "True"),
        ("', '.join(tags)", "text", "a, b"),
        ("sum(parts.mass)", "decimal", "0.3"),
        ("placed + 30", "date", "2026-03-02"),
        ("(placed - date('2026-01-01')).days + placed.month", "integer", "31"),
        ("placed == '2026-01-31' and at > '2026-01-31'", "boolean", "True"),
        ("at + 0.25", "datetime", "2026-01-31 18:00:00+00:00"),
        ("data.n * 2", "decimal", "4"),
        ("data.__class__", "any", "None"),
    ],
)
def test_an_expression_has_a_type_and_an_exact_value(text, type_, shown):
    expression = Expression(text)
    assert (expression.type_for(TYPES), str(expression.evaluate(ROW))) == (type_, shown)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("qty * prise", 'Did you mean "price"?'),
        ("old.prise", 'Did you mean "price"?'),
        ("rond(price)", 'Did you mean "round"?'),
        ("qty *", "not a valid expression"),
        ("qty = 1", "write =="),
        ("qty > 1 && qty < 5", "as words"),
        ("name * 1000", "A field is text unless it has a `type`"),
        ("name == 5", "cannot take text and integer"),
        ("qty in ['1']", "cannot take integer and text"),
        ("round()", "It takes (number) or (number, integer)"),
        ("name.lower", "Write .lower(…)"),
        ("name.__class__", "cannot read .__class__"),
        ("__import__('os')", "unknown function"),
        ("[tag for tag in tags]", "Use a `transform`"),
        ("1 << 99", "cannot have"),
        ("qty * 9 ** 9 ** 9", "exponent over 100"),
        ("1e999", "over 100 digits"),
        ("-" * 60 + "1", "over 50 steps"),
        ("1" + " " * 2000, "over 2,000 characters"),
    ],
)
def test_a_bad_expression_is_refused_before_any_row(text, message):
    with pytest.raises(ExpressionError) as caught:
        Expression(text).type_for(TYPES)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price / (qty - 3)", "divides by zero"),
        ("9 ** 9 ** qty", "exponent over 100"),
        ("(9 ** 99) ** 99", "over 100 digits"),
        ("10 ** 99 + 0.01", "over 100 digits"),
        ("data.text.replace('x', data.text)", "over 1,000,000 characters"),
        ("f'{qty:999999999}'", "width of over 99"),
        ("data.text * 2", "cannot take text and integer"),
        ("int(name)", "no plain number"),
        ("placed + 10 ** 9 // 1", "out of its range"),
    ],
)
def test_an_expression_that_fails_on_a_row_says_why(text, message):
    with pytest.raises(ExpressionError, match=message):
        Expression(text).evaluate(ROW)
