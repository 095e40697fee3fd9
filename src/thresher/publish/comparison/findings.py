"""The types that the comparison's checks share: a changed value, and a finding against it."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from thresher.extract.tracing.trace import Trace
from thresher.model.suspects import Sign
from thresher.model.table import Row
from thresher.source.fields import Field


class Needs(Enum):
    """What a finding needs of the rest of the table, before it is evidence."""

    NOTHING = auto()
    NO_PRECEDENT = auto()  # no value that is believed was found in the new way
    MANY_AND_NO_PRECEDENT = auto()
    MANY = auto()  # it is too common to be chance
    MOST = auto()  # it would be ordinary in fewer


class Finding(NamedTuple):
    """A sign in one changed value. `then` and `now` are what its message quotes."""

    sign: Sign
    needs: Needs
    then: str = ""
    now: str = ""


@dataclass
class ValueChange:
    """One field's old and new value, with their traces if both pages are archived."""

    name: str
    field: Field
    key: tuple[str, ...]  # the names of its table's key
    old: Row  # with the value as today's reader gives it
    new: Row
    then: Trace | None = None
    now: Trace | None = None

    @property
    def before(self) -> Any:
        """The published value."""
        return self.old.get(self.name)

    @property
    def after(self) -> Any:
        """The new value."""
        return self.new.get(self.name)

    @property
    def is_number(self) -> bool:
        """True if the field holds one number."""
        return self.field.type in ("integer", "decimal") and not self.field.many

    @property
    def is_lost(self) -> bool:
        """True if the new value is empty, or only the field's default."""
        took_the_default = self.after is not None and self.now and not self.now.text
        return is_blank(self.after) or bool(took_the_default and self.field.default is not None)

    @property
    def is_lower(self) -> bool:
        """True if a number has gone down."""
        return self.is_number and None not in (self.before, self.after) and self.after < self.before

    @property
    def is_a_sale(self) -> bool:
        """True if a reduction has begun or ended, which changes the markup as well as the price."""
        if not (self.then and self.now):
            return False
        reduced, usual = (self.now, self.then) if self.is_lower else (self.then, self.now)
        return bool(Counter(reduced.sale_marks) - Counter(usual.sale_marks))


def is_blank(value: Any) -> bool:
    """Return True for None, an empty text or an empty list."""
    return value in (None, "", [])


def is_distinctive(text: object) -> bool:
    """Return True if two values are unlikely to be this by chance, as two small counts may be."""
    return sum(map(str.isalnum, str(text))) >= 4 and not isinstance(text, bool)
