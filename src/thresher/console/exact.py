"""Answers in which a decimal is a number with its exact digits, which pydantic would quote."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from fastapi import Response

from thresher.model import jsontext

P = ParamSpec("P")
T = TypeVar("T")


def exactly(route: Callable[[Any], Any]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`@exactly(router.get(...))`, on a function whose dataclasses the pages can still use."""

    def register(endpoint: Callable[P, T]) -> Callable[P, T]:
        @wraps(endpoint)
        def answer(*args: P.args, **kwargs: P.kwargs) -> Response:
            body = jsontext.encode(endpoint(*args, **kwargs))
            return Response(body, media_type="application/json")

        route(answer)
        return endpoint

    return register
