"""What a page is told by the pages or inputs that led to it.

It is stored with the link and the job, so that extraction needs nothing else and a replay is pure.
A page that is reached with several contexts is fetched once, and read once for each.
"""

from decimal import Decimal
from typing import Any

import msgspec

from thresher.model import jsontext
from thresher.model.table import Row

# Kinds of page that thresher reads by itself.
SITEMAP, FEED, ROBOTS, FILE = "_sitemap", "_feed", "_robots", "_file"
INDEXES = (SITEMAP, FEED, ROBOTS)


class HalfRow(msgspec.Struct, frozen=True):
    """A row that waits for the fields of the page it joins."""

    table: str
    key: tuple[str, ...]
    row: Row
    required: bool


class FileLink(msgspec.Struct, frozen=True):
    url: str
    page: str


class Context(msgspec.Struct, frozen=True, omit_defaults=True):
    input: dict[str, Any] = {}
    entry: dict[str, Any] = {}
    join: HalfRow | None = None
    file: FileLink | None = None
    entry_kind: str | None = None  # for a sitemap or feed, the kind of its entries

    def encode(self) -> str:
        return "" if self == NO_CONTEXT else jsontext.dumps(self)

    @staticmethod
    def decode(text: str) -> "Context":
        return _decoder.decode(text) if text else NO_CONTEXT


NO_CONTEXT = Context()
_decoder = msgspec.json.Decoder(Context, float_hook=Decimal)
