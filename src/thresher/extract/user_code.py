"""Load a user's function from the code that the source holds, and never from disk."""

import builtins
import sys
import traceback
from collections.abc import Callable, Mapping
from importlib.util import resolve_name
from types import ModuleType
from typing import Any

from thresher.model.ids import digest
from thresher.source.parser_code import files_of, modules_for, split_reference


class UserCode:
    """The function that a `parser` or a `transform` names, with the modules beside it."""

    def __init__(self, reference: str, files: Mapping[str, str]) -> None:
        self._module, self._function = split_reference(reference)
        self._files = files = modules_for(reference, files)
        # Under a name of their own, two sources' `parser.py` never meet.
        self._prefix = f"thresher_parser_{digest(*files, *files.values()).hex()}"
        self._builtins = vars(builtins) | {"__import__": self._import}

    def load(self) -> Callable[[Any], Any]:
        """Return the function. The first call runs its module, which may raise anything."""
        function: Callable[[Any], Any] = getattr(self._load(self._module), self._function)
        return function

    def places_of(self, error: BaseException) -> list[str]:
        """Return the last of the user's own lines that an exception passed through."""
        frames = traceback.extract_tb(error.__traceback__)
        return [f"at {f.filename}:{f.lineno}" for f in frames if f.filename in self._files][-10:]

    def _is_own(self, module: str) -> bool:
        path = module.replace(".", "/")
        return any(name == f"{path}.py" or name.startswith(f"{path}/") for name in self._files)

    def _load(self, name: str) -> ModuleType:
        full_name = f"{self._prefix}.{name}"
        if full_name in sys.modules:
            return sys.modules[full_name]
        parent, _, leaf = name.rpartition(".")
        package = self._load(parent) if parent else None
        file = next((file for file in files_of(name) if file in self._files), "")
        module = sys.modules[full_name] = ModuleType(full_name)
        within = parent if file == files_of(name)[0] else name
        vars(module).update(__builtins__=self._builtins, __package__=within, __file__=file)
        try:
            exec(compile(self._files.get(file, ""), file, "exec"), vars(module))
        except BaseException:
            del sys.modules[full_name]
            raise
        if package:
            setattr(package, leaf, module)
        return module

    def _import(
        self, name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0
    ) -> ModuleType:
        if level:
            name = resolve_name("." * level + name, scope["__package__"])
        if not self._is_own(name):
            return builtins.__import__(name, scope, local, names)
        module = self._load(name)
        for inner in names or ():
            if self._is_own(f"{name}.{inner}"):
                self._load(f"{name}.{inner}")
        return module if names else self._load(name.partition(".")[0])
