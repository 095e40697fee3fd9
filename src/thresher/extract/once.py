"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class once(Generic[T]):
    """`cached_property` without the lock that it takes until Python 3.12, several times a page."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:  # as when a tool looks over the class
            return cast(T, self)
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
