"""Format a draft as YAML that a person would write: a line for each field, and few comments."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from thresher.assist.quoting import scalar

_PLAIN_ALONE = re.compile(r"https?://[\w./:?&=%~+,;@-]*[\w/=]")


@dataclass
class Commented:
    """A value with a comment after its key. One that is `off` is itself written as a comment."""

    value: Any
    comment: str = ""
    off: bool = False


class Block(dict[str, Any]):
    """A mapping with a line for each key. Any other is written on one line."""


def as_yaml(source: Block, heading: list[str]) -> str:
    return "".join(f"{line}\n" for line in [*map(_comment, heading), *_lines(source)])


def _comment(text: str) -> str:
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _lines(block: Block) -> Iterator[str]:
    for key, given in block.items():
        one = given if isinstance(given, Commented) else Commented(given)
        comment = f"  {_comment(one.comment)}" if one.comment else ""
        if isinstance(one.value, Block):
            lines = [f"{scalar(key)}:{comment}", *(f"  {line}" for line in _lines(one.value))]
        else:
            is_address = isinstance(one.value, str) and _PLAIN_ALONE.fullmatch(one.value)
            lines = [f"{scalar(key)}: {one.value if is_address else _flow(one.value)}{comment}"]
        yield from (f"# {line}" if one.off else line for line in lines)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        if list(value) == ["css"]:
            return _flow(value["css"])
        return "{" + ", ".join(f"{scalar(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return scalar(value) if isinstance(value, str) else json.dumps(value)
