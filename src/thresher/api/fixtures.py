"""Archived pages, frozen beside a source with what they should yield, and checked offline."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec

from thresher.api import lookup
from thresher.api.lookup import Folder
from thresher.api.parsing import ParsedPage
from thresher.archive import disk
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor
from thresher.model import jsontext, urls
from thresher.model.capture import Response
from thresher.model.charsets import decode_text_file
from thresher.model.context import Context
from thresher.model.errors import ThresherError, UsageError
from thresher.model.filesystem import make_folder
from thresher.source.source import Source

_UNSTABLE_HEADERS = {"content-encoding", "content-length", "date", "connection", "keep-alive"}


class _Case(msgspec.Struct):
    url: str
    page: str
    fetched_at: datetime
    headers: dict[str, str]
    body: str  # a file in the same folder
    expected: dict[str, Any]
    status: int = 200
    context: str = ""


@dataclass(frozen=True)
class FixtureResult:
    """How what a fixture's page yields now differs from what it should yield."""

    name: str
    differences: list[str]


def folder_for(source: Source, given: Path | None) -> Path:
    """Return the folder that was given, or else fixtures/NAME beside the source."""
    return given or (source.path.parent if source.path else Path()) / "fixtures" / source.name


def freeze(
    source: Source,
    folder: Path,
    *,
    only: Collection[str],
    each_kind: int | None,
    home: Folder = None,
) -> list[Path]:
    """Save archived pages as fixtures, and return their folders.

    They are the pages of `only`, or else up to `each_kind` of each kind, with a failing one if any.
    """
    from thresher.api import output_guard
    from thresher.home import Home
    from thresher.store.pages import dead_letters, staging

    output_guard.refuse_inside_home(folder, home)
    wanted = {urls.canonical(urls.absolute(url) or url) for url in only}
    archive, extractor = Home.find(home).archive, Extractor(source)
    taken: Counter[str] = Counter()
    saved = []
    with lookup.reading(source, home) as (conn, found):
        failing = {
            letter.page_kind: letter.page for letter in dead_letters.of_source(conn, found.id)
        }
        for page in staging.known_pages(conn, found.id):
            capture, kind = page.capture, page.page_kind
            if (
                not capture
                or not capture.record
                or capture.status >= 300
                or kind not in source.spec.pages
            ):
                continue
            is_sample = each_kind is None or taken[kind] < each_kind or failing.get(kind) == page.id
            if urls.canonical(capture.url) in wanted if only else is_sample:
                taken[kind] += 1
                name = re.sub(r"[^a-z0-9]+", "-", f"{kind} {capture.url.split('/', 3)[3]}".lower())
                case = folder / f"{name[:60].strip('-')}-{page.id.hex()[:8]}"
                _save(case, archive.load(capture), kind, page.context, extractor)
                saved.append(case)
    if len(saved) < max(len(wanted), 1):
        which = "not every --url is" if only else "no page is"
        raise UsageError(f"{which} in the archive. See what is: thresher urls {source.name}")
    return saved


def check(source: Source, folder: Path, *, update: bool = False) -> Iterator[FixtureResult]:
    """Yield the result of each fixture. `update` accepts what each page yields now."""
    files = sorted(folder.glob("*/case.json"))
    if not files:
        raise UsageError(f"there are no fixtures in {folder}. Make some with: thresher freeze")
    extractor = Extractor(source)
    for file in files:
        try:
            case = _load(file)
            body = (file.parent / Path(case.body).name).read_bytes()
        except (OSError, msgspec.DecodeError) as error:
            yield FixtureResult(file.parent.name, [f"cannot be read: {error}. Freeze it again."])
            continue
        if case.page not in source.spec.pages:
            yield FixtureResult(file.parent.name, [f'the source has no kind of page "{case.page}"'])
            continue
        headers = tuple(case.headers.items())
        response = Response(case.url, case.status, headers, body, case.fetched_at.timestamp())
        found = _extract(response, case.page, case.context, extractor)
        differences = list(_differences(case.expected, found, ""))
        if update and differences:
            _write(file, _pretty(msgspec.structs.replace(case, expected=found)))
        yield FixtureResult(file.parent.name, differences)


def _load(file: Path) -> _Case:
    try:
        return msgspec.convert(
            jsontext.loads(decode_text_file(file.read_bytes(), str(file))), _Case
        )
    except (RecursionError, UsageError) as error:
        raise msgspec.DecodeError("it is not JSON text") from error


def _save(folder: Path, response: Response, kind: str, context: str, extractor: Extractor) -> None:
    headers = {n.lower(): v for n, v in response.headers if n.lower() not in _UNSTABLE_HEADERS}
    moment = datetime.fromtimestamp(response.fetched_at, UTC)
    body = f"page.{Document(response).format}"
    expected = _extract(response, kind, context, extractor)
    _write(folder / body, response.body)
    case = _Case(response.url, kind, moment, headers, body, expected, response.status, context)
    _write(folder / "case.json", _pretty(case))


def _pretty(case: _Case) -> bytes:
    return msgspec.json.format(jsontext.encode(case)) + b"\n"


def _write(file: Path, content: bytes) -> None:
    try:
        make_folder(file.parent)
        with disk.atomic_write(file) as out:
            out.write(content)
    except OSError as error:
        raise ThresherError(f"cannot write {file}: {error.strerror}") from error


def _extract(response: Response, kind: str, context: str, extractor: Extractor) -> dict[str, Any]:
    extraction = extractor.extract(response, kind, Context.decode(context))
    page = ParsedPage.of(extraction, kind)
    dead = [
        {"field": letter.field, "reason": letter.reason, "value": letter.value}
        for letter in page.dead
    ]
    found = {"verdict": page.verdict, "records": page.tables, "dead": dead, "links": page.links}
    if halves := [
        half.row for link in extraction.links if (half := Context.decode(link.context).join)
    ]:
        found["joins"] = halves
    if page.requests:
        found["requests"] = page.requests
    return dict(jsontext.loads(jsontext.encode(found)))


def _differences(expected: Any, found: Any, at: str) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in expected | found:
            yield from _differences(expected.get(key, ...), found.get(key, ...), f"{at}.{key}")
    elif isinstance(expected, list) and isinstance(found, list):
        for index, pair in enumerate(zip_longest(expected, found, fillvalue=...)):
            yield from _differences(*pair, f"{at}[{index}]")
    elif expected != found or isinstance(expected, bool) != isinstance(found, bool):
        was, now = (
            "nothing" if side is ... else jsontext.dumps(side)[:200] for side in (expected, found)
        )
        yield f"{at[1:]}: expected {was}, found {now}"
