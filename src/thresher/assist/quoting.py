"""Write text as a YAML scalar that is also safe inside brackets, with no needless quotes."""

import json
import re

_PLAIN = re.compile(r"(?:[^\W\d]|[./])(?:[\w./>+=~()-]|:(?=\w)| (?=\S))*")
_NOT_TEXT = re.compile(r"true|false|null|yes|no|on|off|\.(inf|nan|\d.*)", re.IGNORECASE)


def scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and not _NOT_TEXT.fullmatch(text):
        return text
    if text.isprintable() and ("\\" in text or '"' in text):
        return "'" + text.replace("'", "''") + "'"
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
