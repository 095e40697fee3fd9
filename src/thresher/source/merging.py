"""The rules by which a file is merged into its base. docs/guides/extends.md is their manual."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from thresher.model import limits
from thresher.model.errors import Problem, SourceError
from thresher.source.discovery import Index, Paginate
from thresher.source.finders import Finder
from thresher.source.login import Login
from thresher.source.records import Record, is_by_table
from thresher.source.requests import Start
from thresher.source.schedule import Schedule
from thresher.source.shapes import Shape
from thresher.source.spec import PageKind, Spec
from thresher.source.steps import Step
from thresher.source.values import Section
from thresher.source.yamlfile import Location, YamlFile

INHERITED = "..."  # in a list, the base's entries
_NOT_INHERITED = ("extends", "name")
_ADDED_TO = (("deny",), ("drop_params",))  # to replace these would fetch what the base rules out

# Keys that do one job in different ways. Setting one on either side removes those on the other.
_ALTERNATIVES: list[tuple[type[Section], set[str], set[str]]] = [
    (Spec, {"login"}, {"oauth2"}),
    (Login, {"fill", "form"}, {"steps", "token"}),
    (Schedule, {"every"}, {"cron"}),
    (Start, {"form", "from_form"}, {"json"}),
    (Paginate, {"next"}, {"param", "start", "step", "json", "header"}),
    (Paginate, {"json"}, {"header"}),
]
# With a finder's `PLACES`, these say where a value is.
_ALSO_PLACES = {"json", "column", "header", "text"}
_ALSO_PLACES |= {"expr", "field", "position", "near_duplicate_of"}
_SELECTORS = {"css", "xpath"}
_READS_FOR_ITSELF = re.compile(r"(::text|::attr\(.*\)|/@[\w:-]+|/text\(\))\s*$")


class Written(NamedTuple):
    """A value and where it is written. In a mapping or a list, each value is a Written too."""

    value: Any
    file: YamlFile
    at: Location

    @classmethod
    def of(cls, value: Any, file: YamlFile, at: Location = ()) -> "Written":
        """Return plain data from this location of a file, with a location for each of its parts."""
        if isinstance(value, dict):
            value = {key: cls.of(item, file, (*at, key)) for key, item in value.items()}
        elif isinstance(value, list):
            value = [cls.of(item, file, (*at, number)) for number, item in enumerate(value)]
        return cls(value, file, at)

    @property
    def entries(self) -> list["Written"]:
        """The entries of a key that takes one value or a list."""
        return self.value if isinstance(self.value, list) else [self] * (self.value is not None)

    @property
    def plain_text(self) -> str | None:
        """Its text, if it is a single value without quotes."""
        return None if isinstance(self.value, dict | list) else self.file.plain_text(self.at)

    def get(self, key: str) -> Any:
        """Return the value under a key, or None."""
        found = self.value.get(key) if isinstance(self.value, dict) else None
        return found and found.value

    def problem(self, message: str) -> Problem:
        """Return a problem at its line."""
        return self.file.problem(self.at, message)


class Merger:
    """Merges files into their bases, and collects what is wrong or doubtful on the way."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self._values = 0

    def merge_file(self, base: Written, file: YamlFile) -> Written:
        """Return a file's data, merged into what it extends."""
        inherited = {key: item for key, item in base.value.items() if key not in _NOT_INHERITED}
        own = Written.of(file.data, file)
        return self._mapping(base._replace(value=inherited), own, Shape.of(Spec))

    def _merge(self, base: Written | None, own: Written, shape: Shape) -> Written:
        if not shape.is_list:
            return self._one(base, own, shape)
        if _is_by_table(own) and (base is None or _is_by_table(base)):
            return self._one(base, own, Shape(entry=replace(shape, is_list=False)))
        if shape.holds(Record):
            return self._records(_listed(base).entries if base else [], _listed(own), shape)
        inherited = base.entries if base else []
        if isinstance(own.value, list) or own.at in _ADDED_TO or _is_inherited(own, shape):
            return self._list(base, own, shape)
        if len(inherited) == 1 and not shape.holds(Step):  # two steps are two actions
            return self._one(inherited[0], own, shape)
        if inherited and shape.holds(Finder, Step):
            cause = f"this replaces all of the base's `{own.at[-1]}`"
            remedy = f"Write [{INHERITED}, ENTRY] to add to that, or [ENTRY] to replace it."
            self.warnings.append(own.problem(f"{cause}. {remedy}"))
        return self._one(None, own, shape)

    def _one(self, base: Written | None, own: Written, shape: Shape) -> Written:
        if base and (isinstance(base.value, dict) or isinstance(own.value, dict)):
            base, own = _long_form(base, shape), _long_form(own, shape)
        # A constant or an input is one value, whatever its form. A request's body is not.
        if not isinstance(own.value, dict) or (shape.is_any and "json" not in own.at):
            return own
        has_keys = base and isinstance(base.value, dict)
        return self._mapping(base if base and has_keys else own._replace(value={}), own, shape)

    def _mapping(self, base: Written, own: Written, shape: Shape) -> Written:
        self._count(len(base.value) + len(own.value), own)
        displaced = set(_displaced(base, own, shape))
        merged = {key: item for key, item in base.value.items() if key not in displaced}
        null_is_a_value = shape.is_any or (shape.entry and own.at[-1] == "map")
        for key, item in own.value.items():
            if item.value is not None or null_is_a_value:
                merged[key] = self._merge(merged.get(key), item, shape.under(key))
            elif item.plain_text == "" and key in base.value:
                remedy = 'Give it one, in quotes if it starts with "#", or write null to remove it.'
                self.problems.append(item.problem(f"`{key}` has no value. {remedy}"))
            elif item.plain_text != "" and (key in displaced or key in merged or key in shape.keys):
                merged.pop(key, None)
            else:
                merged[key] = item  # which validation reports
        if shape.entry and shape.entry.holds(PageKind):
            # The first kind that fits wins, and one without `match` fits all.
            first = [key for key in merged if key not in base.value and merged[key].get("match")]
            merged = {key: merged[key] for key in (*first * bool(base.value), *merged)}
        return own._replace(value=merged)

    def _list(self, base: Written | None, own: Written, shape: Shape) -> Written:
        inherited = base.entries if base else []
        is_a_pattern = base and isinstance(base.value, dict) and shape.holds(Start, Index)
        is_placed = any(_is_inherited(entry, shape) for entry in own.entries)
        merged = [*inherited] if own.at in _ADDED_TO and own.entries and not is_placed else []
        for entry in own.entries:
            if _is_inherited(entry, shape):
                self._count(len(inherited), entry)
                merged += inherited
            else:
                merged.append(self._one(base if is_a_pattern else None, entry, shape))
        return own._replace(value=merged)

    def _records(self, inherited: list[Written], own: Written, shape: Shape) -> Written:
        """Merge each record into the base's record for the same table."""
        if own.value == []:
            return own
        merged, unpaired = dict(enumerate(inherited)), dict(enumerate(inherited))
        for number, entry in enumerate(own.entries, len(inherited)):
            if _is_inherited(entry, shape):
                continue
            self._count(len(unpaired), entry)
            table = entry.get("table")
            pairs = [place for place, other in unpaired.items() if other.get("table") == table]
            if len(inherited) == 1 and (entry is own or table is None):
                pairs = [*unpaired]
            elif table is None and unpaired and not pairs:
                tables = ", ".join(str(other.get("table")) for other in unpaired.values())
                message = f"the base has several records here. Name one with `table`: {tables}."
                self.problems.append(entry.problem(message))
                continue
            place = pairs[0] if pairs else number
            merged[place] = self._one(unpaired.pop(place, None), entry, shape)
            if pairs and isinstance(entry.value, dict) and _removes(entry, "fields"):
                del merged[place]
        return own._replace(value=list(merged.values()))

    def _count(self, values: int, own: Written) -> None:
        self._values += values
        if self._values > limits.SOURCE_NODES:
            raise too_many_values(own)


def too_many_values(at: Written) -> SourceError:
    """Return the error for a source that is past its limit once it is merged."""
    message = f"over {limits.SOURCE_NODES:,} values, counting what is inherited. Split the source."
    return SourceError([at.problem(message)])


def _is_inherited(entry: Written, shape: Shape) -> bool:
    """Return True for `...`. Where it could be data, as in `nulls`, quotes make it so."""
    may_be_data = not (shape.section or len(entry.at) <= 2)
    return (entry.plain_text if may_be_data else entry.value) == INHERITED


def _is_by_table(records: Written) -> bool:
    return records.at[-1] == "children" and is_by_table(records.value)


def _listed(records: Written) -> Written:
    """Return `children` as a list, if it is a mapping by table. There, null removes a record."""
    if not _is_by_table(records):
        return records
    listed = []
    for table, record in records.value.items():
        keys = {"fields": record} if record.value is None and record.plain_text else record.value
        named = {"table": record._replace(value=table)}
        listed.append(record._replace(value=named | keys) if isinstance(keys, dict) else record)
    return records._replace(value=listed)


def _removes(own: Written, key: str) -> bool:
    return key in own.value and own.get(key) is None


def _long_form(written: Written, shape: Shape) -> Written:
    long = None if isinstance(written.value, dict | list) else shape.long_form(written.value)
    if long is None:
        return written
    return written._replace(value={key: written._replace(value=item) for key, item in long.items()})


def _displaced(base: Written, own: Written, shape: Shape) -> Iterator[str]:
    """Yield the inherited keys that cannot stand beside the file's own."""
    given = {key for key in own.value if own.get(key) is not None}
    for section, one, other in _ALTERNATIVES:
        if shape.holds(section):
            yield from other if given & one else one if given & other else ()
    if shape.entry and own.at[-1] == "headers":
        names = {name.lower() for name in own.value}
        yield from (name for name in base.value if name.lower() in names)
    if shape.section and issubclass(shape.section, Finder):
        places = {*shape.section.PLACES, *_ALSO_PLACES}
        old, new = places & base.value.keys(), places & given
        # One selector takes another's place in a chain, such as `css` and then `json`.
        swapped = _SELECTORS if new & _SELECTORS and old & _SELECTORS else set()
        yield from old if new - old - swapped else swapped
        selector = str(own.get("css") or own.get("xpath"))
        has_no_elements = new - old and not new & {*_SELECTORS, "first"}
        if has_no_elements or _READS_FOR_ITSELF.search(selector):
            yield "attr"
