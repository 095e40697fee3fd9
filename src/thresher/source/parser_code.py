"""Read a parser's code, and the modules beside it that it imports, without running any."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from importlib.util import decode_source
from pathlib import Path

from thresher.model import limits
from thresher.model.charsets import decode_text_file, normalize_lines
from thresher.source.suggestions import choices

ReadFile = Callable[[str], str | None]

_REFERENCE = re.compile(r"(?:\./)?(\w+(?:[./]\w+)*?)(?:\.py)?:(\w+)")
_ROOT = "/./"  # in a reference, it ends the folder from which modules are imported


def split_reference(reference: str) -> tuple[str, str]:
    """Split `module:function` into its two names. Raises ValueError."""
    found = _REFERENCE.fullmatch(reference.strip().rpartition(_ROOT)[2])
    if found is None:
        raise ValueError("expected module:function, such as shop_parser:parse.")
    return found[1].replace("/", "."), found[2]


def in_folder(reference: str, folder: str) -> str:
    """Return the reference for a source whose base, in this folder, has written it."""
    return f"{folder}{_ROOT}{reference.strip()}" if folder else reference


def modules_for(reference: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return those of a source's files that a reference may import, by their path from its root."""
    root = _root(reference)
    return {name.removeprefix(root): code for name, code in files.items() if name.startswith(root)}


def _root(reference: str) -> str:
    folder = reference.strip().rpartition(_ROOT)[0]
    return folder and f"{folder}/"


def files_of(module: str) -> tuple[str, str]:
    """Return the two files that may hold a module: its own, and its package's."""
    path = module.replace(".", "/")
    return f"{path}.py", f"{path}/__init__.py"


def folder_reader(folder: Path) -> ReadFile:
    """Return a reader of the Python files in a source's folder, which gives None for none."""

    def read(name: str) -> str | None:
        file = folder / name
        if not file.is_file():
            return None
        try:
            if file.stat().st_size > limits.SOURCE_BYTES:
                raise ValueError(f"{name} is over {limits.SOURCE_BYTES:,} bytes. Split it.")
            data = file.read_bytes()
        except OSError as error:
            raise ValueError(f"cannot read {name}: {error.strerror}.") from error
        try:
            return normalize_lines(decode_source(data))
        except (SyntaxError, UnicodeDecodeError):
            return decode_text_file(data, str(file))

    return read


def collect_files(reference: str, read: ReadFile, argument: str = "page") -> dict[str, str]:
    """Return a parser's code and imports by file name. A ValueError says what is wrong."""
    module, function = split_reference(reference)
    root = _root(reference)
    files: dict[str, str] = {}
    tree = _add(module, lambda name: read(root + name), files)
    if tree is None:
        raise ValueError(f"there is no {files_of(module)[0]} beside the source. Create it.")
    names = sorted(set(_defined(tree)))
    if function not in names and "*" not in names:
        hint = choices(function, names) if names else f"Add: def {function}({argument}): …"
        raise ValueError(f'{files_of(module)[0]} has no function "{function}". {hint}')
    return {root + name: code for name, code in files.items()}


def _add(module: str, read: ReadFile, files: dict[str, str]) -> ast.Module | None:
    for name in files_of(module):
        if name in files or (code := read(name)) is None:
            continue
        files[name] = code
        try:
            tree = ast.parse(code, name)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line, message = getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise ValueError(f"{name}:{line} is not valid Python: {message}.") from None
        package = name.split("/")[:-1]
        for imported in [".".join(package), *_imports(tree, package)]:
            parts = imported.split(".")
            for depth in range(len(parts) if imported else 0):
                _add(".".join(parts[: depth + 1]), read, files)
        return tree
    return None


def _imports(tree: ast.Module, package: list[str]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base = [*base, node.module] if node.module else base
            yield from (".".join([*base, alias.name]) for alias in node.names)


def _defined(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            yield from (name.id for name in statement.targets if isinstance(name, ast.Name))
