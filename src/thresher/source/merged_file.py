"""A source's file with its bases: their data as one, and where each value of it is written."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from thresher.model import limits
from thresher.model.errors import Problem
from thresher.source.merging import INHERITED, Merger, Written, too_many_values
from thresher.source.yamlfile import Location, YamlFile, scalars


class MergedFile:
    """The data of a file and its bases, which are given nearest first."""

    def __init__(self, own: YamlFile, bases: Mapping[str, YamlFile]) -> None:
        self.own = own
        self.bases = bases
        self.files = {"": own, **bases}  # by their paths from the source's folder
        self.data: Any = own.data
        self._written: dict[Location, Written] = {}
        merger = Merger()
        if bases:
            root, *others = reversed(self.files.values())
            merged = Written.of(root.data, root)
            for file in others:
                merged = merger.merge_file(merged, file)
            self.data = self._plain(merged, ())
        self.problems = [problem for file in self.files.values() for problem in file.problems]
        self.problems += merger.problems
        self.warnings = merger.warnings

    @property
    def text(self) -> str:
        """The text of all its files, to search for a name in."""
        return "\n".join(file.text for file in self.files.values())

    def origin(self, location: Sequence[str | int]) -> tuple[YamlFile, Location]:
        """Return the file, and the location in it, of the nearest thing that is written."""
        if not self.bases:
            return self.own, tuple(location)
        found: Location = ()
        for step in location:
            if (*found, step) in self._written:
                found = (*found, step)
        return self._written[found][1:]

    def line_of(self, location: Sequence[str | int]) -> tuple[str, int]:
        """Return the name of the file that has a location, and its line there."""
        file, at = self.origin(location)
        return file.file, file.line_of(at)

    def problem(self, location: Sequence[str | int], message: str) -> Problem:
        """Return a problem at the file and line of this location."""
        return Problem(*self.line_of(location), message)

    def folder_of(self, location: Location) -> str:
        """Return the folder of the file that has a location, as a path from the source's."""
        file = self.origin(location)[0]
        return next(posixpath.dirname(name) for name in self.files if self.files[name] is file)

    def with_values(
        self, values: Mapping[Location, str], unused: Callable[[Location], str | None]
    ) -> dict[str, str]:
        """Return each file's text with these values replaced, and every line where it was.

        `unused` gives what to write, if anything, for a base's value that another file overrides.
        """
        changes: dict[YamlFile, dict[Location, str]] = {file: {} for file in self.files.values()}
        for base in self.bases.values():
            for at in self._overridden(base):
                if (text := unused(at)) is not None:
                    changes[base][at] = text
        for location, text in values.items():
            file, at = self.origin(location)
            changes[file][at] = text
        return {name: file.with_values(changes[file]) for name, file in self.files.items()}

    def _overridden(self, base: YamlFile) -> list[Location]:
        """Return where a base has a value that is not in the data, not even through an alias."""
        origins = (self.origin(location) for location, _ in scalars(self.data))
        used = {base.position_of(at) for file, at in origins if file is base}
        return [
            at
            for at, value in scalars(base.data)
            if not (isinstance(value, bool) or value in (None, INHERITED))  # which steer the merge
            and base.position_of(at) not in used
        ]

    def _plain(self, written: Written, location: Location) -> Any:
        self._written[location] = written
        if len(self._written) > limits.SOURCE_NODES:
            raise too_many_values(written)
        value = written.value
        if isinstance(value, dict):
            return {key: self._plain(item, (*location, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._plain(item, (*location, number)) for number, item in enumerate(value)]
        return value
