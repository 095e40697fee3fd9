"""The value of a finder's `replace`."""

from typing import Annotated

import regex
from pydantic import AfterValidator

from thresher.source.selectors import Regex
from thresher.source.values import Text

_ESCAPE = regex.compile(
    r"\\(?:g<(\w+)>|([1-9]\d?)|[\\abfnrtv]|x\p{AHex}{2}|u\p{AHex}{4}|()(?s:.?))"
)


def _checked(texts: dict[str, str]) -> dict[str, str]:
    for pattern, text in texts.items():
        compiled = regex.compile(pattern)
        groups = {*map(str, range(compiled.groups + 1)), *compiled.groupindex}
        for escape in _ESCAPE.finditer(text):
            if escape[3] is not None:
                raise ValueError(f"{escape[0]} means nothing here. For a backslash, write two.")
            if (group := escape[1] or escape[2]) and group not in groups:
                cause = f"{pattern} has no group {group}"
                raise ValueError(f"{cause}. Put (…) around the part to keep.")
        for dollar in regex.finditer(r"\$([1-9])(?!\d)", text):
            if dollar[1] in groups:
                remedy = rf"Write \{dollar[1]} for the group, or \x24{dollar[1]} for that text."
                raise ValueError(f"{dollar[0]} names no group here. {remedy}")
    return texts


Replacements = Annotated[dict[Regex, Text], AfterValidator(_checked)]
