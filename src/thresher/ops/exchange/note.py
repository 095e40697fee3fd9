"""What an export adds to each response, so that an import puts the same pages on it."""

import json

import msgspec

from thresher.store.upkeep.imports import Standing

FIELD = "Thresher-Export"


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    source: str
    pages: tuple[Standing, ...] = ()
    is_download: bool = False

    def encode(self) -> str:
        return json.dumps(msgspec.to_builtins(self), separators=(",", ":"))  # one line of ASCII

    @classmethod
    def decode(cls, text: str) -> "Note | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except (msgspec.MsgspecError, RecursionError):
            return None
