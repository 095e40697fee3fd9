"""What the format expects at each place in a source, read from the annotations of its sections."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import BeforeValidator

from thresher.source.values import Section


@dataclass(frozen=True)
class Shape:
    """The form of one value. With no `section` and no `entry`, it has no keys of the format's."""

    section: type[Section] | None = None
    entry: "Shape | None" = None  # of each value, where the user names the keys
    is_list: bool = False  # then the rest describes one of its entries
    is_any: bool = False
    validators: tuple[Callable[..., Any], ...] = ()

    @classmethod
    def of(cls, annotation: Any) -> "Shape":
        """Return the shape of a value that has this annotation."""
        parts = list(_parts(annotation))
        sections = (p for p in parts if isinstance(p, type) and issubclass(p, Section))
        entries = (cls.of(get_args(part)[1]) for part in parts if get_origin(part) is dict)
        return cls(
            section=next(sections, None),
            entry=next(entries, None),
            is_list=any(get_origin(part) is tuple for part in parts),
            is_any=any(part is Any for part in parts),
            validators=tuple(part.func for part in parts if isinstance(part, BeforeValidator)),
        )

    @property
    def keys(self) -> dict[str, "Shape"]:
        """The keys of its section, each with its shape."""
        return _keys(self.section) if self.section else {}

    def under(self, key: str) -> "Shape":
        """Return the shape of the value under a key."""
        return self.keys.get(key) or self.entry or Shape(is_any=True)

    def holds(self, *sections: type[Section]) -> bool:
        """Return True if it is one of these sections, or a list of them."""
        return self.section is not None and issubclass(self.section, sections)

    def long_form(self, value: Any) -> dict[str, Any] | None:
        """Return the mapping that a shorthand stands for, or None if the value is no shorthand."""
        for validator in self.validators:
            with suppress(ValueError):
                if isinstance(long := validator(value), dict):
                    return long
        return None


@cache
def _keys(section: type[Section]) -> dict[str, Shape]:
    fields = section.model_fields.items()
    return {field.alias or name: Shape.of(field.rebuild_annotation()) for name, field in fields}


def _parts(annotation: Any) -> Iterator[Any]:
    """Yield an annotation and all that it is made of, but for what is inside a dict."""
    yield annotation
    if get_origin(annotation) is Annotated:
        annotation, *metadata = get_args(annotation)
        yield from metadata
        yield from _parts(annotation)
    elif get_origin(annotation) is not dict:
        for argument in get_args(annotation):
            yield from _parts(argument)
