"""Turn data with references and unknown parts into JSON values that refuse to be misread."""

from collections.abc import Callable
from typing import Any, NamedTuple

from thresher.model import limits
from thresher.model.errors import Unreadable


class Unknown:
    """Stands for a value that cannot be known, such as what a function returns."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


_CIRCULAR = Unknown("contains itself. Give a path to a value within it")


def known(value: Any) -> Any:
    """Return the value. Raise Unreadable if it is Unknown."""
    if isinstance(value, Unknown):
        raise Unreadable(value.reason)
    return value


def check_known(value: Any) -> None:
    """Raise Unreadable if any part of the value is Unknown."""
    if isinstance(known(value), dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            check_known(part)


class PartlyKnown(dict[str, Any]):
    """An object with Unknown values. A path may read its other keys."""

    def get(self, key: str, default: Any = None) -> Any:
        return known(super().get(key, default))

    def values(self) -> Any:
        return list(map(known, super().values()))


class _Resolved(NamedTuple):
    value: Any
    size: int
    written: Any  # kept, so that no other object takes its id


class Resolver:
    """Expands references. `follow` gives what a value stands for, as the same object each time."""

    def __init__(self, follow: Callable[[Any], Any] = lambda value: value) -> None:
        self._follow = follow
        self._done: dict[int, _Resolved] = {}

    def resolve(self, written: Any) -> Any:
        """Return the value as JSON. A list with an Unknown item is itself Unknown."""
        try:
            return self._visit(written).value
        except RecursionError:
            return Unknown("is nested too deeply")

    def _visit(self, written: Any) -> _Resolved:
        written = self._follow(written)
        if not isinstance(written, dict | list):
            return _Resolved(written, 1 + len(written) // 20 if type(written) is str else 1, None)
        if id(written) not in self._done:
            self._done[id(written)] = _Resolved(_CIRCULAR, 1, written)
            self._done[id(written)] = self._expand(written)
        return self._done[id(written)]

    def _expand(self, written: dict[str, Any] | list[Any]) -> _Resolved:
        inner = dict.values(written) if isinstance(written, dict) else written
        items = [self._visit(item) for item in inner]
        values, size = [item.value for item in items], 1 + sum(item.size for item in items)
        if size > limits.SCRIPT_VALUES:
            reason = f"expands to over {limits.SCRIPT_VALUES:,} values, which is the limit"
            return _Resolved(Unknown(reason), 1, written)
        unknown = next((value for value in values if isinstance(value, Unknown)), None)
        if isinstance(written, list):
            return _Resolved(unknown or values, size, written)
        kind = PartlyKnown if unknown else dict
        return _Resolved(kind(zip(written, values, strict=True)), size, written)
