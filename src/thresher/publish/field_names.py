"""What a field's name says of the changes that are ordinary for it."""

import re

from thresher.extract.layout import former
from thresher.extract.layout.naming import words_in
from thresher.source.fields import Field

_OF_A_CHANGE = re.compile(r"modif|updat|edit|chang|revis|check|seen|last|as_?of|refresh|sync|activ")


def is_about_a_sale(name: str) -> bool:
    """Whether it is such as `was_price` or `discount`, which all records lose when a sale ends."""
    words = " ".join(words_in(name))
    return former.says_old(words) or former.says_sale(words) or "regular" in words


def is_a_time_of_change(name: str, field: Field) -> bool:
    """Whether it is such as `modified`, which one bulk edit makes the same in every record."""
    return field.type in ("date", "datetime") and _OF_A_CHANGE.search(name.lower()) is not None
