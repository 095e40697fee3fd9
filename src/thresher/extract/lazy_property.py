"""A property that is computed on first use and then kept."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class lazy_property(Generic[T]):
    """Like `functools.cached_property`, without the lock that it takes before Python 3.12.

    That lock is shared by all instances. It doubles the cost of a first read, and can deadlock two
    threads where properties use each other, as `Document.markup` and `Document.encoding` do.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:  # as when a tool looks over the class
            return cast(T, self)
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
