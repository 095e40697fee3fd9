"""Rewrites pydantic's validation errors in the words of the person who wrote the source."""

import re
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from thresher.model.errors import Problem
from thresher.source.finders import FieldFinder
from thresher.source.merged_file import MergedFile
from thresher.source.spec import Spec
from thresher.source.suggestions import choices, closest
from thresher.source.yamlfile import Location, scalars

_EXPECTED = {
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "dict_type": "keys and values, such as {name: value}",
    "model_type": "keys and values, such as {name: value}",
    "tuple_type": "a list",
    "too_short": "at least one entry",
}
_SELECTORS = {"css", "each", "follow", "first", "next"}
_SELECTORS |= {"empty_if", "gone_if", "blocked_if", "error_if"}
_OF_A_STEP = {"fill", "select", "check", "uncheck", "click", "hover", "wait_for", "frame"}
# "#main .price" and "#main a" are selectors. "#the price" is a comment.
_ID_SELECTOR = re.compile(
    r"(#[A-Za-z_]\S*(?: +(?:[.>+~\[]\S*|#\S+|(?:[abp]|h\d|div|img|li|span|t[dhr]|ul)\b\S*))*)"
    r"(?:\s+#\s.*)?\s*"
)
_EXAMPLES = {
    "start": "start: 2026-01-01",
    "pages": "pages: {page: {record: {fields: {title: h1}}}}",
    "fields": "fields: {title: h1}",
    "url": "url: https://example.com/",
    "page": "page: product",
    "field": "field: updated_at",
    "client_id": 'client_id: "${CLIENT_ID}"',
    "client_secret": 'client_secret: "${CLIENT_SECRET}"',
}


def from_validation_error(error: ValidationError, file: MergedFile) -> list[Problem]:
    """Return a problem, with its line and remedy, for each of pydantic's errors."""
    details = error.errors(include_url=False)
    unknown = [detail["loc"] for detail in details if detail["type"] == "extra_forbidden"]
    misspelt = {(*at[:-1], closest(str(at[-1]), _keys_at(at[:-1]))) for at in unknown}
    return [
        file.problem(detail["loc"], _message(detail, file))
        for detail in details
        if not (detail["type"] == "missing" and detail["loc"] in misspelt)
        # A list whose entries are wrong has errors for those.
        and not (detail["type"] == "too_short" and detail["input"])
    ]


def values_lost_to_comments(file: MergedFile, data: Any) -> Iterator[Problem]:
    """Yield a problem for each value that YAML took for a comment, in whole or in part.

    Left alone, such values would pass.
    """
    for at, value in scalars(data):
        if value is None and at and (hint := _comment_hint(file, at)):
            yield file.problem(at, hint)
        elif _is_selector(at) and (cut := _ID_SELECTOR.fullmatch(_comment_after(file, at))):
            remedy = f'Write "{value} {cut[1]}", or put a space after the "#" of a comment.'
            yield file.problem(at, f'an unquoted "#" cuts this selector short. {remedy}')


def _is_selector(at: Location) -> bool:
    keys = [step for step in at if isinstance(step, str)]
    if keys[-2:-1] == ["steps"] and keys[-1] in _OF_A_STEP:
        return True
    return len(keys) > 2 and keys[0] == "pages" and (keys[-2] == "fields" or keys[-1] in _SELECTORS)


def _comment_after(file: MergedFile, at: Location) -> str:
    written, at = file.origin(at)
    return written.comment_after(at)


def _comment_hint(file: MergedFile, at: Location) -> str | None:
    written, at = file.origin(at)
    line = written.text_of(written.line_of(at))[:1000]
    comment = re.search(r"[:-]\s+(#[^\s#].*?)(\s+#\s.*)?$", line)
    if comment is None:
        return None
    return f'an unquoted "#" starts a comment, so this value is empty. Write "{comment[1]}".'


def _message(error: ErrorDetails, file: MergedFile) -> str:
    at, kind, given = error["loc"], error["type"], error["input"]
    key = _written_key(file.data, at)
    if kind == "extra_forbidden":
        return f'unknown key "{at[-1]}". {choices(str(at[-1]), _keys_at(at[:-1]))}'
    if kind == "missing":
        return f"`{at[-1]}` is missing. Add it, like this: {_EXAMPLES.get(str(at[-1]), '')}"
    if given is None:
        return _comment_hint(file, at) or f"`{key}` has no value. Give it one, or remove it."
    if kind == "value_error":
        return f"{key}: {error['ctx']['error']}"
    if kind == "literal_error":
        allowed = re.findall(r"'([^']+)'", error["ctx"]["expected"])
        return f'{key}: unknown value "{str(given)[:60]}". {choices(str(given), allowed)}'
    if kind in _EXPECTED:
        bracketed = isinstance(given, list) and kind in ("string_type", "model_type")
        hint = ' A value that starts with "[" needs quotes.' if bracketed else ""
        if kind == "string_type" and not isinstance(given, list | dict):
            hint = " Put it in quotes."
        return f"{key}: expected {_EXPECTED[kind]}.{hint}"
    return f"{key}: {error['msg'].replace('Input should be', 'expected a value')}."


def _written_key(data: Any, at: Location) -> str:
    """Return the innermost key that the file has, which for a shorthand is not pydantic's."""
    key = "source"
    for step in at:
        if isinstance(data, dict) and step in data:
            key, data = str(step), data[step]
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
    return key


def _keys_at(at: Location) -> list[str]:
    """Return the keys that are allowed in the section at one of pydantic's locations."""
    section: type[BaseModel] = Spec
    steps = (step for step in at if isinstance(step, str))
    for step in steps:
        field = {info.alias or name: info for name, info in section.model_fields.items()}.get(step)
        if field is None:  # the tag of a union's member, which is not in the file
            continue
        if typing.get_origin(field.annotation) is dict:
            next(steps, None)
        section = FieldFinder if step == "first" else next(_sections_in(field.annotation))
    return [info.alias or name for name, info in section.model_fields.items()]


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections_in(argument)
