"""Serve the demo site, and put its sources where the user can edit them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from thresher.api import lookup
from thresher.demo.site import Edits, serve
from thresher.model.charsets import decode_text_file
from thresher.model.errors import ThresherError, UsageError

_NAMES = ("shop", "api", "news", "market")
_USUAL_PORT = 8765
_ORIGIN = re.compile(r"http://127\.0\.0\.1:\d+")


@contextmanager
def demo_site(
    folder: Path, more: Sequence[str] = (), edits: Edits | None = None
) -> Iterator[tuple[str, list[Path]]]:
    """Serve the site and write its sources to `folder`. Yield its origin and their paths."""
    paths = [folder / f"{name}.yaml" for name in (*_NAMES, *more)]
    for path in paths:
        _refuse_to_replace(path)
    with ExitStack() as stack:
        try:
            origin = stack.enter_context(serve(_USUAL_PORT, edits))
        except ThresherError:
            origin = stack.enter_context(serve(0, edits))
        for path in paths:
            write_source(path, origin)
        yield origin, paths


def _refuse_to_replace(path: Path) -> None:
    """Raise if a real source has the same name, as the demo's records would land in it."""
    with suppress(lookup.NeverRun), lookup.stored(path.stem) as (_, found):
        if found.path != str(path.absolute()):
            raise UsageError(
                f'you have a source called "{path.stem}" here, and so has the demo. '
                "Run the demo in an empty folder, with THRESHER_HOME unset."
            )


def write_source(path: Path, origin: str) -> None:
    """Write a demo source that points at `origin`. An existing file keeps its other edits."""
    try:
        original = path if path.exists() else files("thresher.demo") / "sources" / path.name
        text = decode_text_file(original.read_bytes(), str(path))
        if (moved := _ORIGIN.sub(origin, text)) != text or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(moved, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Choose another --dir.") from error
