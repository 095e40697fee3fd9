"""Turn a repair of a source that extends a base into changes of the source's own file.

The base is never edited, since the other sources that extend it may be healthy.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from thresher.assist.repair.editing import Block, NotEditable, apply_change, edited
from thresher.assist.repair.proposal import Change
from thresher.model.errors import plural
from thresher.source.bases import files_extending, read_bases, stored_bases
from thresher.source.credentials import REDACTED
from thresher.source.merged_file import MergedFile
from thresher.source.source import Source
from thresher.source.yamlfile import Location, YamlFile
from thresher.store import sources


def own_changes(source: Source, changes: Sequence[Change]) -> list[list[Change]]:
    """Return the edits of the source's own file that make these changes, to apply in turn.

    Raises NotEditable, unless the merged result says exactly what the changes ask for.
    """
    if not source.bases:
        return [list(changes)]
    text, turns = source.text, []
    for change in changes:
        file = _merged(text, source.bases)
        wanted = deepcopy(file.data)
        apply_change(wanted, change)
        # The second turn removes or restores what the merge inherits or displaces.
        for keys in (change.set, None):
            if _plainest(file.data) != _plainest(wanted):
                turns.append([_override(file, wanted, change, keys)])
                text = edited(text, turns[-1])
                file = _merged(text, source.bases)
        if _plainest(file.data) != _plainest(wanted):
            raise NotEditable
    if text.count(REDACTED) > source.text.count(REDACTED):  # a base's credential would be lost
        raise NotEditable
    return turns


def refuse_a_base(conn: Connection, path: Path | str | None) -> None:
    """Raise NotEditable if other sources extend this file, and so would change with it."""
    known = [Path(stored.path) for stored in sources.all_defined(conn) if stored.path]
    if path and (others := files_extending(Path(path), known)):
        raise NotEditable(
            f"{path} is the base of {plural(len(others), 'other source')}, which would change too. "
            "If their sites have changed as well, make the changes by hand. If not, move what "
            "they share to a base of its own."
        )


def _merged(text: str, bases: Mapping[str, str]) -> MergedFile:
    own = YamlFile(text, "")
    return MergedFile(own, read_bases(own, stored_bases(bases)))


def _override(file: MergedFile, wanted: Any, change: Change, keys: dict[str, Any] | None) -> Change:
    """Return the edit that sets these keys of the change's rule, or else all that still differ."""
    at = tuple(_steps(file.data, change.at))
    rule = _as_rule(_value_at(wanted, tuple(_steps(wanted, change.at))))
    if not keys:
        present = _as_rule(_value_at(file.data, at))
        keys = {key: rule.get(key) for key in rule | present if rule.get(key) != present.get(key)}
    depth = max(n for n in range(len(at) + 1) if file.origin(at[:n])[0] is file.own)
    if depth == len(at):
        own_at = file.origin(at)[1]
        own = _as_rule(_value_at(file.own.data, own_at))
        drop = [key for key in own if key not in rule and own[key] is not None]
        return replace(change, at=list(own_at), set=keys, drop=drop)
    value = _shortest(keys) if change.subject != "join" else keys
    if isinstance(number := at[-1], int):  # a link of an inherited list, which is replaced whole
        at, value = at[:-1], [*_value_at(file.data, at[:-1])]
        value[number], depth = _shortest(rule), min(depth, len(at) - 1)
    for n in range(len(at) - 1, depth, -1):
        value = _holding(file.data, at[: n + 1], value)
    own_at = file.origin(at[:depth])[1]
    if isinstance(step := at[depth], str):
        return replace(change, at=list(own_at), set={step: value}, drop=[])
    # The file overrides other records of this kind, and this one joins them.
    own = _value_at(file.own.data, own_at)
    records = [
        *(own if isinstance(own, list) else [own]),
        _holding(file.data, at[: depth + 1], value),
    ]
    return replace(change, at=list(own_at[:-1]), set={str(own_at[-1]): records}, drop=[])


def _holding(data: Any, at: Location, value: Any) -> Block:
    """Return what a file writes in order to have a value under the last step of a location."""
    if isinstance(at[-1], str):
        return Block({at[-1]: value})
    records = _value_at(data, at[:-1])
    table = records[at[-1]].get("table") if len(records) > 1 else None
    return Block(({"table": table} if table else {}) | value)


def _steps(data: Any, at: Sequence[str | int]) -> Iterator[str | int]:
    """Yield a location's steps, without the number of an entry that is written alone."""
    for step in at:
        if isinstance(step, str) or isinstance(data, list):
            yield step
            data = data[step]


def _value_at(data: Any, at: Location) -> Any:
    return reduce(getitem, at, data)


def _as_rule(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"css": value}


def _shortest(rule: dict[str, Any]) -> Any:
    return rule["css"] if list(rule) == ["css"] else rule


def _plainest(data: Any) -> Any:
    """Return data in one of its spellings: a list of one as that one, and a selector as text."""
    if isinstance(data, list):
        return _plainest(data[0]) if len(data) == 1 else [*map(_plainest, data)]
    if isinstance(data, dict):
        return _shortest({key: _plainest(value) for key, value in data.items()})
    return data
