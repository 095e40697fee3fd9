"""Parses YAML into plain data, and remembers the line of every key."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from thresher.model import jsontext, limits
from thresher.model.charsets import decode_text_file
from thresher.model.errors import Problem, SourceError

Location = tuple[str | int, ...]
Message = tuple[Location, str]  # an error or a warning, before it is given its line
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")
_COMMENT = re.compile(r"[ \t]+(#.*)")
_CURLY_QUOTED = re.compile("[“”„].*[“”]|[‘’‚].*[‘’]", re.DOTALL)
_ODD_SPACES = "\xa0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
_ODDLY_SPACED = re.compile(rf"^(?:-|\w+:)?[{_ODD_SPACES}]")
_PLAIN_SPACES = "Replace the no-break spaces with ordinary ones."
_TOO_DEEP = f"nested more than {limits.SOURCE_NESTING} deep. Flatten the source."
_TOO_MANY = (
    f"over {limits.SOURCE_NODES:,} values, counting what aliases repeat. "
    "Use fewer aliases, or split the source."
)
_STANDARD_TAG = "tag:yaml.org,2002:"


class _PastLimit(Exception):
    """Its arguments are the line and the message."""


class _CountingComposer(Composer):
    """Stops at the limit, rather than after parsing all that lies beyond it."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False  # YAML allows them
        self._count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._count += 1
        too_deep = self.depth > limits.SOURCE_NESTING
        if too_deep or self._count > limits.SOURCE_NODES:
            line = self.parser.peek_event().start_mark.line + 1
            raise _PastLimit(line, _TOO_DEEP if too_deep else _TOO_MANY)
        return super().compose_node(parent, index)


class YamlFile:
    """A parsed file. In its `data`, numbers are exact, and `01234` and `NO` stay text."""

    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self._text_lines = text.split("\n")
        self._lines: dict[Location, int] = {(): 1}
        self._scalars: dict[Location, Node] = {}
        self.text = text
        self._nodes = 0
        root = self._compose(text)
        self.data = None if root is None else self._convert(root, ())

    def line_of(self, location: Sequence[str | int]) -> int:
        """Return the line of the nearest thing written, so a shorthand stands for its long form."""
        found: Location = ()
        for step in location:
            if (*found, step) in self._lines:
                found = (*found, step)
        return self._lines[found]

    def text_of(self, line: int) -> str:
        """Return the text of a line, counted from 1."""
        return self._text_lines[min(line, len(self._text_lines)) - 1]

    def comment_after(self, location: Location) -> str:
        """Return the comment that follows an unquoted value on its line."""
        node = self._scalars.get(location)
        found = (
            isinstance(node, ScalarNode)
            and not node.style
            and _COMMENT.match(self.text, node.end_mark.index)
        )
        return found[1] if found else ""

    def plain_text(self, location: Location) -> str | None:
        """Return a value as it is written, unless it is in quotes."""
        node = self._scalars.get(location)
        return node.value if isinstance(node, ScalarNode) and not node.style else None

    def position_of(self, location: Location) -> int:
        """Return where in the text a value starts, which for an alias is at its anchor."""
        return int(self._scalars[location].start_mark.index)

    def with_values(self, values: Mapping[Location, str]) -> str:
        """Return the text with these values replaced, and every line where it was."""
        nodes = {self.position_of(at): at for at in values}
        text = self.text
        for start, at in sorted(nodes.items(), reverse=True):
            end = self._scalars[at].end_mark.index
            anchor = re.match(r"(?:!\S*\s+)?(&\S+)", text[start:end])
            value = json.dumps(values[at], ensure_ascii=False)
            value += "\n" * text.count("\n", start, end)
            text = text[:start] + (f"{anchor[1]} {value}" if anchor else value) + text[end:]
        return text

    def problem(self, location: Sequence[str | int], message: str) -> Problem:
        """Return a problem at the line of this location."""
        return Problem(self.file, self.line_of(location), message)

    def _refuse(self, line: int, message: str) -> SourceError:
        return SourceError([*self.problems, Problem(self.file, line, message)])

    def _compose(self, text: str) -> Node | None:
        # The scanner is quadratic in open brackets, so this cannot wait for the parsed tree.
        if deep := re.search(rf"(?:[\[{{]\s*){{{limits.SOURCE_NESTING + 1}}}", text):
            raise self._refuse(text.count("\n", 0, deep.start()) + 1, _TOO_DEEP)
        yaml = YAML(typ="safe", pure=True)
        yaml.Composer = _CountingComposer
        try:
            roots = [root for root in yaml.compose_all(text) if root.value]
        except _PastLimit as error:
            raise self._refuse(*error.args) from None
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._refuse(line, "this line holds a control character. Remove it.") from None
        except (YAMLError, ValueError, AssertionError, OverflowError):
            raise self._refuse(1, "this is not valid YAML. Check its escapes and tags.") from None
        if len(roots) > 1:
            message = "a second YAML document starts here. Keep one source in each file."
            raise self._refuse(roots[1].start_mark.line + 1, message)
        return roots[0] if roots else None

    def _syntax_error(self, error: MarkedYAMLError) -> SourceError:
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        unclosed = "stream end" in str(error.problem) or "end of stream" in str(error.problem)
        line = marks[-1 if unclosed else 0].line + 1 if marks else 1
        text = self.text_of(line)
        if "\t" in text:
            remedy = "Use spaces, not tabs."
        elif text.startswith("```"):
            remedy = "Remove the ``` lines around the source."
        elif "\xa0" in text + self.text_of(max(line - 1, 1)):
            remedy = _PLAIN_SPACES
        elif "escape" in str(error.problem):
            remedy = "Put a value with backslashes in single quotes."
        elif "${" in text:
            remedy = "Put a value that holds ${NAME} in quotes."
        else:
            remedy = "Check the indentation, and quote a value that holds any of : # [ ] { } , * @"
        return self._refuse(line, f"not valid YAML: {error.problem}. {remedy}")

    def _convert(self, node: Node, location: Location) -> Any:
        # A long text costs as much to check as many short ones.
        self._nodes += 1 + (len(node.value) // 100 if isinstance(node, ScalarNode) else 0)
        line = node.start_mark.line + 1
        if self._nodes > limits.SOURCE_NODES:
            raise self._refuse(line, _TOO_MANY)
        if len(location) > limits.SOURCE_NESTING:
            message = f"nested more than {limits.SOURCE_NESTING} deep, or an alias holds itself."
            raise self._refuse(line, f"{message} Flatten the source.")
        if not str(node.tag).startswith(_STANDARD_TAG) or "python/" in str(node.tag):
            message = 'a value that starts with "!" is a YAML tag. Put it in quotes.'
            self.problems.append(Problem(self.file, line, message))
        if isinstance(node, MappingNode):
            return self._mapping(node, location)
        if isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[*location, index] = item.start_mark.line + 1
            return [self._convert(item, (*location, at)) for at, item in enumerate(node.value)]
        self._scalars[location] = node
        assert isinstance(node, ScalarNode)
        self._check_text(node)
        return _scalar(node)

    def _check_text(self, node: ScalarNode) -> None:
        """Refuse a word processor's quotes and spaces, which YAML takes for plain text."""
        line = node.start_mark.line + 1
        if not node.value.isprintable():
            # JSON writes an emoji as two escapes, which YAML leaves as two halves.
            whole = jsontext.storable(node.value)
            if whole.count("\ufffd") > node.value.count("\ufffd"):
                raise self._refuse(line, "an escape here stands for no character. Remove it.")
            node.value = whole if node.style else whole.rstrip(_ODD_SPACES + " ") or whole
        if not node.style and _CURLY_QUOTED.fullmatch(node.value):
            raise self._refuse(line, "these quotes are curly. Type straight ones: \" or '")
        if not node.style and _ODDLY_SPACED.search(node.value):
            raise self._refuse(line, f"this line holds an unusual space. {_PLAIN_SPACES}")

    def _mapping(self, node: MappingNode, location: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in sorted(node.value, key=lambda pair: not _is_merge(pair[0])):
            line = key.start_mark.line + 1
            if isinstance(key, ScalarNode):
                self._check_text(key)
            if _is_merge(key):
                for other in reversed(value.value if isinstance(value, SequenceNode) else [value]):
                    self._nodes += 100  # a mapping that merges itself never grows deeper
                    merged |= self._merged(other, location, line)
            elif not isinstance(key, ScalarNode):
                message = 'a key must be text. Put a value that starts with "{" or "[" in quotes.'
                self.problems.append(Problem(self.file, line, message))
            elif key.value in own:
                first = self._lines[*location, key.value]
                message = f'"{key.value}" is already set on line {first}. Remove one of them.'
                self.problems.append(Problem(self.file, line, message))
            else:
                self._lines[*location, key.value] = line
                own[key.value] = self._convert(value, (*location, key.value))
        return merged | own

    def _merged(self, node: Node, location: Location, line: int) -> dict[str, Any]:
        if not isinstance(node, MappingNode):
            raise self._refuse(line, '"<<" merges mappings only. Name one with *alias.')
        try:
            mapping: dict[str, Any] = self._convert(node, location)
        except RecursionError:
            raise self._refuse(line, "this mapping merges itself. Remove the alias.") from None
        return mapping


def read_text(path: Path) -> str:
    """Return the text of a source's file or a base. Raises OSError."""
    with path.open("rb") as file:
        data = file.read(limits.SOURCE_BYTES + 1)
    if len(data) > limits.SOURCE_BYTES:
        message = f"a source is at most {limits.SOURCE_BYTES:,} bytes. Split it."
        raise SourceError([Problem(str(path), 1, message)])
    return decode_text_file(data, str(path))


def scalars(data: Any, at: Location = ()) -> Iterator[tuple[Location, Any]]:
    """Yield each value in nested data that is not itself a mapping or a list, with its location."""
    if isinstance(data, dict | list | tuple):
        for step, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from scalars(item, (*at, step))
    else:
        yield at, data


def _is_merge(key: Node) -> bool:
    return str(key.tag) == f"{_STANDARD_TAG}merge"


def _scalar(node: Node) -> Any:
    kind = str(node.tag).removeprefix(_STANDARD_TAG)
    text: str = node.value
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind == "int" and _INTEGER.fullmatch(text):
        return int(text)
    if kind == "float" and _DECIMAL.fullmatch(text):
        return Decimal(text)
    return text
