"""A page's context: what it is told by the pages or inputs that led to it.

It is stored with the link and the job, so that extraction needs nothing else and a replay is pure.
A page that is reached with several contexts is fetched once, and read once for each.
"""

from decimal import Decimal
from typing import Any

import msgspec

from thresher.model import jsontext
from thresher.model.found_rows import ChildRows, Fault
from thresher.model.table import Row

# Kinds of page that thresher reads by itself.
SITEMAP, FEED, ROBOTS, FILE = "_sitemap", "_feed", "_robots", "_file"
INDEXES = (SITEMAP, FEED, ROBOTS)

Variables = dict[str, Any]


class HalfRow(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row that waits for the fields of the page it joins."""

    table: str
    key: tuple[str, ...]
    row: Row
    required: bool
    record: int | None = 0  # which of those that fill its table from this kind. None for `parse`
    faults: tuple[Fault, ...] = ()  # which its record's `transform` may yet mend
    children: tuple[ChildRows, ...] = ()
    above: tuple[Row, ...] = ()  # its parent's values, and so on, for its computed fields


class FileLink(msgspec.Struct, frozen=True):
    """A file to download, and the URL of the page that links to it."""

    url: str
    page: str


class Context(msgspec.Struct, frozen=True, omit_defaults=True):
    """The values that a page is read with. Its encoding is part of the identity of a job."""

    # From the source's inputs and from links. They pass on down to every page that needs them.
    variables: Variables = msgspec.field(default={}, name="input")
    entry: dict[str, Any] = {}  # what a sitemap or feed says of the page
    join: HalfRow | None = None
    file: FileLink | None = None
    entry_kind: str | None = None  # for a sitemap or feed, the kind of its entries
    untracked: tuple[str, ...] = ()  # variables that are new with each run, and identify nothing
    turns: int = 0  # the postbacks that led to it from its list's first page

    @property
    def completes_a_row(self) -> bool:
        """True for a joined page or a file, without which a row is not whole."""
        return self.join is not None or self.file is not None

    def inheriting(self, inherited: Variables) -> "Context":
        """Return a link's context with its page's variables added. The link's own prevail."""
        if not self.variables:
            return msgspec.structs.replace(self, variables=inherited) if inherited else self
        # In order, so that the same variables make the same job by whatever path they came.
        merged = dict(sorted((inherited | self.variables).items()))
        return msgspec.structs.replace(self, variables=merged)

    def adds_values_to(self, parent: str) -> bool:
        """Return True if it holds values from the page before, whose own context is `parent`."""
        inherited = Context.decode(parent).variables
        return self.join is not None or not self.tracked().variables.items() <= inherited.items()

    def tracked(self) -> "Context":
        """Return it without its untracked variables."""
        kept = {name: value for name, value in self.variables.items() if name not in self.untracked}
        return msgspec.structs.replace(self, variables=kept, untracked=())

    def encode(self) -> str:
        """Return the text that is stored with a link or job. It is empty for no context."""
        return "" if self == NO_CONTEXT else jsontext.dumps(self)

    @staticmethod
    def decode(text: str) -> "Context":
        """Read the text that `encode` made."""
        return _decoder.decode(text) if text else NO_CONTEXT


NO_CONTEXT = Context()
_decoder = msgspec.json.Decoder(Context, float_hook=Decimal)
