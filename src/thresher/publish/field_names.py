"""Guess from a field's name which changes are ordinary for it."""

import re

from thresher.extract.layout import price_labels
from thresher.extract.layout.class_names import words_in
from thresher.extract.tracing.trace import is_named_as_money
from thresher.source.fields import Field

_CHANGE_TIME_NAME = re.compile(
    r"modif|updat|edit|chang|revis|check|seen|last|as_?of|refresh|sync|activ|observ|measur"
)
_STATUS_NAME = re.compile(r"stock|avail|status|state|left|deliver|shipping")
_RANK_NAME = re.compile(r"rank(ing)?|pos(ition)?|place")


def is_about_a_sale(name: str, field: Field) -> bool:
    """Return True for a field such as `was_price`, which all records lose when a sale ends."""
    words = " ".join(words_in(name))
    is_a_price = field.type == "decimal" or is_named_as_money(name) or words in ("was", "rrp")
    return price_labels.says_sale(words) or (
        is_a_price and (price_labels.says_old(words) or "regular" in words)
    )


def is_a_status(name: str) -> bool:
    """Return True for a field such as `stock`, in which many records may come to say the same."""
    return _STATUS_NAME.search(name.lower()) is not None


def is_a_rank(name: str) -> bool:
    """Return True for a field such as `position`, whose values pass from record to record."""
    return _RANK_NAME.fullmatch(name.lower()) is not None


def is_a_time_of_change(name: str, field: Field) -> bool:
    """Return True for a field such as `modified`, which a bulk edit makes the same in all."""
    return field.type in ("date", "datetime") and _CHANGE_TIME_NAME.search(name.lower()) is not None
