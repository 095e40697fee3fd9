"""Text files as editors save them: UTF-8, -16 or -32, with or without a BOM, any line ends."""

import json

from thresher.model.errors import Problem, SourceError


def encoding_of(data: bytes) -> str:
    # JSON's rule suits any text that starts with a byte order mark or an ASCII character.
    return json.detect_encoding(data).removesuffix("-sig")


def decode_text(data: bytes, file: str) -> str:
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = "this is not UTF-8 or UTF-16 text. Save the file as UTF-8."
        raise SourceError([Problem(file, line, message)]) from None
    return tidied(text)


def tidied(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
