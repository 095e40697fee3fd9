"""Rows as a page gave them, in the form that a link carries to the page which completes them."""

from typing import Any

import msgspec

from thresher.model.table import Row


class Fault(msgspec.Struct, frozen=True, array_like=True):
    """Why a field could not be read, and what a `transform` is given in its place."""

    field: str | None
    reason: str
    value: str | None
    as_found: Any


class ChildRows(msgspec.Struct, frozen=True, array_like=True):
    """The rows of one child record under one parent. `is_listed` is false if their key is gone."""

    table: str
    rows: list["FoundRow"]
    is_listed: bool


class FoundRow(msgspec.Struct, frozen=True, array_like=True):
    """A child's row, before its computed fields and its `transform`."""

    row: Row
    faults: tuple[Fault, ...]
    children: tuple[ChildRows, ...]
