"""Apply a repair's changes to a source's text, and leave every other character as it was."""

import codecs
import difflib
import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from thresher.assist.quoting import scalar
from thresher.assist.repair.proposal import Change
from thresher.model.charsets import decode_text_file, unicode_encoding
from thresher.model.errors import SourceError, ThresherError
from thresher.source.yamlfile import YamlFile

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")
_LINED_UP = re.compile(r"([^#\n'\"]*?)( {3,})(?=#)")
_UNSAFE = (
    "the rules to change are shared through a YAML anchor, or are written in a form that "
    "cannot be edited safely. Make the changes by hand."
)
_BYTE_ORDERS = {
    "utf-16": {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"},
    "utf-32": {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be"},
}


class NotEditable(ThresherError):
    """A repair's changes cannot be written to the source's file."""

    def __init__(self, cause: str = _UNSAFE) -> None:
        super().__init__(cause)


class Block(dict[str, Any]):
    """A mapping to be written on lines of its own, after the keys that are there."""


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, changes: Sequence[Change]) -> str:
    """Return a source's text with the changes made.

    Raises NotEditable, unless the result says exactly what the changes ask for.
    """
    root = next(one for one in YAML(typ="safe", pure=True).compose_all(text) if one.value)
    editor = _Editor(text, as_json=text.lstrip().startswith("{"))
    edits = {edit for one in changes for edit in editor.edits(_node_at(root, one.at), one)}
    result = text
    for start, end, new in sorted(edits, reverse=True):
        growth = 0 if "\n" in new + text[start:end] else len(new) - (end - start)
        result = result[:start] + new + _realigned(result[end:], growth)
    expected = YamlFile(text, "").data
    for change in changes:
        apply_change(expected, change)
    try:
        found = YamlFile(result, "")
    except SourceError:
        raise NotEditable from None
    if found.problems or found.data != expected:
        raise NotEditable
    return result


def edited_file(data: bytes, *turns: Sequence[Change]) -> bytes:
    """Return a source file's bytes with the changes made, keeping its encoding and line endings."""
    text, encoding = decode_text_file(data, ""), unicode_encoding(data)
    orders = _BYTE_ORDERS.get(encoding, {})
    encoding = next((name for bom, name in orders.items() if data.startswith(bom)), encoding)
    raw = data.decode(encoding)
    inner = raw.lstrip("\ufeff")
    lines = _LINE.findall(inner.rstrip("\x1a"))
    result = [raw.removesuffix(inner)]
    old, new = _LINE.findall(text), _LINE.findall(reduce(edited, turns, text))
    for tag, i, j, m, n in difflib.SequenceMatcher(None, old, new).get_opcodes():
        ending = re.search(r"\r\n|\r|\n", "".join(lines[i : i + 1] + lines[:1]) + "\n")
        assert ending
        changed = [line.replace("\n", ending[0]) for line in new[m:n]]
        result += lines[i:j] if tag == "equal" else changed
    return "".join([*result, inner.removeprefix(inner.rstrip("\x1a"))]).encode(encoding)


def diff(before: str, after: str, name: str) -> str:
    old, new = (text.rstrip("\n").split("\n") for text in (before, after))
    return "\n".join(difflib.unified_diff(old, new, name, name, n=1, lineterm="")) + "\n"


def _realigned(rest: str, growth: int) -> str:
    """A comment that was lined up with others stays in its column, where there is room."""
    found = _LINED_UP.match(rest)
    if not found:
        return rest
    return found[1] + " " * max(len(found[2]) - growth, 2) + rest[found.end() :]


def apply_change(data: Any, change: Change) -> None:
    """Make a change in plain data, where a list of one may be that one, and a finder its CSS."""
    holder: Any = None
    key: str | int = ""
    for step in change.at:
        if isinstance(step, str) or isinstance(data, list):
            holder, key, data = data, step, data[step]
    rule = data if isinstance(data, dict) else {"css": data}
    for name in change.drop:
        rule.pop(name, None)
    rule |= change.set
    if rule is not data:
        holder[key] = rule["css"] if list(rule) == ["css"] else rule


def _node_at(node: Node, location: Sequence[str | int]) -> Node:
    for step in location:
        if isinstance(step, str):
            node = next(_values(node, step))
        elif isinstance(node, SequenceNode):
            node = node.value[step]
    return node


def _values(node: Node, name: str) -> Iterator[Node]:
    """The mapping's own, then those that `<<` brings in."""
    yield from (value for key, value in node.value if key.value == name)
    for key, value in node.value:
        if key.value == "<<":
            for merged in value.value if isinstance(value, SequenceNode) else [value]:
                yield from _values(merged, name)


class _Editor:
    def __init__(self, text: str, *, as_json: bool) -> None:
        self._text, self._as_json = text, as_json

    def edits(self, node: Node, change: Change) -> list[_Edit]:
        if not isinstance(node, MappingNode):
            rule = change.set if "css" in change.drop else {"css": node.value} | change.set
            value = rule["css"] if list(rule) == ["css"] else rule
            return [_Edit(self._start(node), self._end(node), self._written(value))]
        pairs: list[tuple[Node, Node]] = node.value
        if not pairs:
            return [_Edit(self._start(node), self._end(node), self._written(change.set))]
        new = [f"{self._written(key)}: {self._written(value)}" for key, value in change.set.items()]
        first = pairs[0][0].start_mark
        joint = ", " if node.flow_style else "\n" + " " * first.column
        old = [n for n, (key, _) in enumerate(pairs) if key.value in (*change.drop, *change.set)]
        if not (old or node.flow_style) and any(isinstance(v, Block) for v in change.set.values()):
            end = self._end(node)
            end += len(self._text[end:].partition("\n")[0])
            return [_Edit(end, end, self._block(change.set, joint))]
        if not old:
            return [_Edit(first.index, first.index, joint.join([*new, ""]))]
        edits = [self._without(node, n) for n in old[bool(new) :]]
        if new:
            key, value = pairs[old[0]]
            edits.append(_Edit(key.start_mark.index, self._end(value), joint.join(new)))
        return edits

    def _without(self, mapping: MappingNode, number: int) -> _Edit:
        key, value = mapping.value[number]
        start, end = key.start_mark.index, self._end(value)
        if mapping.flow_style and number:
            return _Edit(self._end(mapping.value[number - 1][1]), end, "")
        if mapping.flow_style:
            return _Edit(start, mapping.value[1][0].start_mark.index, "")
        rest = self._text[end:].partition("\n")[0]
        if rest.strip():  # a comment, which stays
            return _Edit(start, end + len(rest) - len(rest.lstrip()), "")
        return _Edit(self._text.rindex("\n", 0, start), end + len(rest), "")

    def _start(self, node: Node) -> int:
        """After any anchor."""
        properties = _PROPERTIES.match(self._text, node.start_mark.index)
        assert properties
        return properties.end()

    def _end(self, node: Node) -> int:
        """A block reaches as far as the next key, past comments that are not its own."""
        if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
            return len(self._text[: node.end_mark.index].rstrip())
        last = node.value[-1]
        return self._end(last[1] if isinstance(node, MappingNode) else last)

    def _block(self, mapping: dict[str, Any], joint: str) -> str:
        return "".join(
            f"{joint}{self._written(key)}:"
            + (
                self._block(one, joint + "  ")
                if isinstance(one, Block)
                else f" {self._written(one)}"
            )
            for key, one in mapping.items()
        )

    def _written(self, value: Any) -> str:
        if isinstance(value, Decimal):
            return str(value)
        if isinstance(value, dict):
            pairs = (f"{self._written(key)}: {self._written(one)}" for key, one in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._written, value))}]"
        is_plain = isinstance(value, str) and not self._as_json
        return scalar(value) if is_plain else json.dumps(value, ensure_ascii=False)
