"""Collect the objects and lists that a script assigns or passes, and the values of its names."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from thresher.extract import jsondata
from thresher.extract.lazy_property import lazy_property
from thresher.extract.scripts import literals
from thresher.extract.scripts.literals import COMPUTED, children_of, property_name, text_of
from thresher.extract.scripts.values import Resolver, Unknown
from thresher.model.errors import Unreadable

if TYPE_CHECKING:
    from tree_sitter import Node

Name = tuple[str, ...]

_GLOBALS = ("window", "self", "globalThis")
_ONE_ASSIGNMENT = re.compile(r"\s*(?:(?:var|let|const)\s+)?([\w$]+(?:\.[\w$]+)*)\s*=\s*(?=[\[{])")
_CHANGED = Unknown("is set more than once in its script, so its value is not known")
_CHANGE_A_LIST = ("push", "unshift", "splice", "pop", "shift")


class Literal(NamedTuple):
    """An object or a list in a script. Its name is empty if it is only passed to a function."""

    name: Name
    value: Any


class Script:
    """The data of one script."""

    def __init__(self, text: str) -> None:
        self.first_json: Any = None
        """The first object or list that is written as strict JSON, and is not empty."""
        self.is_broken = False
        """True if the script has a syntax error, as one that was cut short has."""
        self.literals: list[Literal] = []
        self.computed: list[str] = []
        """The source of each object or list of which no part can be known."""
        self._names: dict[str, Any] = {}
        self._resolve = Resolver().resolve
        if not self._read_lone_json(text):
            self._read(text)

    @lazy_property
    def names(self) -> dict[str, Any]:
        """The script's variables as one object, in which `window.a` is also `a`."""
        names = self._names | dict.fromkeys(_GLOBALS, self._names)
        resolved = self._resolve(names)
        return resolved if isinstance(resolved, dict) else {}

    def final_value(self, literal: Literal) -> Any:
        """Return a literal as the script leaves it, which may be Unknown."""
        value = self.names if literal.name else literal.value
        for key in literal.name:
            value = dict.get(value, key) if isinstance(value, dict) else value
        return value

    def _read_lone_json(self, text: str) -> bool:
        """Read `name = JSON` without a syntax tree: a fast path, as such a script may be vast."""
        if start := _ONE_ASSIGNMENT.match(text):
            with suppress(ValueError):
                value = jsondata.parse(text[start.end() :].rstrip("; \t\r\n"))
                name = _without_global(tuple(start[1].split(".")))
                self.first_json = value or None
                self.literals.append(Literal(name, value))
                self._change(name, lambda old: value)
        return bool(self.literals)

    def _read(self, text: str) -> None:
        is_bare = text.lstrip().startswith(("{", "["))
        root = literals.parse(f"f({text.rstrip().rstrip(';')}\n)") if is_bare else None
        if root is None or root.has_error:
            root = literals.parse(text)
        self.is_broken = root.has_error
        waiting = [root]
        try:
            while waiting:
                waiting += reversed(self._visit(waiting.pop()))
        except RecursionError:
            raise Unreadable("is nested too deeply") from None
        if self.is_broken:  # JSON is read more leniently than JavaScript
            with suppress(Unreadable):
                self.first_json = jsondata.parse_embedded(text)

    def _visit(self, node: "Node") -> list["Node"]:
        """Note what a node assigns or passes. Return the nodes within it that may do so too."""
        field = node.child_by_field_name
        if node.has_error:
            return children_of(node)
        if node.type in ("variable_declarator", "assignment_expression"):
            target, source = field("name") or field("left"), field("value") or field("right")
            return self._assign(target, source) if target and source else []
        if node.type == "export_statement" and (exported := field("value")):
            return self._value(exported, ())[1]
        if node.type in ("augmented_assignment_expression", "update_expression"):
            self._change(_name_of(field("left") or field("argument"))[0], lambda old: _CHANGED)
        elif node.type in ("call_expression", "new_expression"):
            return self._call(node)
        return children_of(node)

    def _assign(self, target: "Node", source: "Node") -> list["Node"]:
        name, is_exact = _name_of(target)
        is_default = text_of(source.child_by_field_name("operator")) in ("||", "??")
        if is_default and _name_of(source.child_by_field_name("left"))[0] == name:
            value, within = self._value(children_of(source)[-1], name)  # a = a || {}
            self._change(name, lambda old: old or value)
            return within
        value, within = self._value(source, name if is_exact else ())
        self._change(
            name, lambda old: value if is_exact and (not old or old == value) else _CHANGED
        )
        return within

    def _call(self, node: "Node") -> list["Node"]:
        function = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        given = [
            self._value(part, ()) for part in children_of(node.child_by_field_name("arguments"))
        ]
        name, _ = _name_of(function)
        if name[1:] and name[-1] in _CHANGE_A_LIST:
            is_done_once = node.parent and node.parent.parent and not node.parent.parent.parent
            adds = name[-1] == "push" and is_done_once
            added = [value for value, _ in given]
            self._change(
                name[:-1], lambda old: old + added if adds and isinstance(old, list) else COMPUTED
            )
        return [*filter(None, [function]), *(inner for _, within in given for inner in within)]

    def _value(self, node: "Node", name: Name) -> tuple[Any, list["Node"]]:
        """Return an expression's value, and the nodes of it that are still to be visited."""
        is_written_out = node.type in ("object", "array")
        with suppress(ValueError):
            if is_written_out:
                value = jsondata.parse(text_of(node))
                self.first_json = self.first_json or value or None
                self.literals.append(Literal(name, value))
                return value, []
        value = literals.evaluate(node, {})
        if isinstance(value, str) and value.startswith(("{", "[")):  # JSON, to be parsed later
            with suppress(ValueError):
                self.literals.append(Literal((), jsondata.parse(value)))
        elif isinstance(value, dict | list):
            self.literals.append(Literal(name, self._resolve(value)))
        elif is_written_out:
            self.computed.append(text_of(node))
        is_evaluated_call = not is_written_out and value is not COMPUTED
        return value, [] if is_evaluated_call and node.type != "assignment_expression" else [node]

    def _change(self, name: Name, change: Callable[[Any], Any]) -> None:
        if name:
            self._names[name[0]] = _changed(self._names.get(name[0]), name[1:], change)


def _changed(old: Any, name: Name, change: Callable[[Any], Any]) -> Any:
    """Return a copy of a value, with the part at that name changed."""
    if not name:
        return change(old)
    if old is None or old is COMPUTED:
        old = {}
    if not isinstance(old, dict):
        return _CHANGED
    return old | {name[0]: _changed(old.get(name[0]), name[1:], change)}


def _name_of(node: "Node | None") -> tuple[Name, bool]:
    """Return the name in `a.b["c"]`, up to any computed part, and whether it has no such part."""
    keys: list[str] = []
    is_exact = True
    while node and node.type in ("member_expression", "subscript_expression"):
        key = property_name(node)
        keys, is_exact = ([], False) if key is None else ([key, *keys], is_exact)
        node = node.child_by_field_name("object")
    if not node or node.type not in ("identifier", "this"):
        return (), False
    return _without_global((text_of(node), *keys)), is_exact


def _without_global(name: Name) -> Name:
    return name[1:] if name[0] in _GLOBALS else name
