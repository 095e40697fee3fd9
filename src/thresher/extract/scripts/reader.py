"""Search the scripts of a page with a JMESPath, whatever form their data has."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from thresher.extract.document import Document
from thresher.extract.jsondata import Path
from thresher.extract.scripts import nextjs
from thresher.extract.scripts.javascript import Script
from thresher.extract.scripts.literals import COMPUTED
from thresher.extract.scripts.values import Unknown, known
from thresher.model.errors import Unreadable

_INVALID = "is not valid JSON"
_STATE = re.compile(r"__next_f\.push\(|__NUXT__\s*=")
_STREAM_TYPE = "text/x-component"
_NAMES_SHOWN = 8


def search_texts(
    document: Document, texts: Iterable[Any], path: Path, *, every: bool, must_fit: bool = False
) -> Iterator[Any]:
    """Yield the path's result in each script or attribute that has what it starts with.

    `every` allows several results from one of them. Raise Unreadable if none of them has any data
    or, with `must_fit`, if the path fits nothing and they are not all JSON.
    """
    has_fitted = has_data = has_code = has_read_stream = False
    names: list[str] = []
    for text in texts:
        if isinstance(text, str) and nextjs.PUSH in text:
            if has_read_stream:
                continue
            has_read_stream = has_data = has_code = True
            is_fit = bool(results := _search_stream(document.remember(_stream_of), path, every))
        elif not isinstance(data := _data_in(document, text), Script):
            results, has_data = [path.search(known(data))], True
            is_fit = results != [None] or path.fits(data)
            has_code |= isinstance(data, dict) and str(text).lstrip()[:1] == "["  # Nuxt's
        else:
            is_fit = bool(results := _search_script(data, text, path, every))
            has_data |= bool(data.literals or data.first_json)
            has_code |= data.first_json is None
            names += [".".join(literal.name) for literal in data.literals if literal.name]
        has_fitted |= is_fit
        yield from results
    if has_code and not has_fitted and not has_data:
        raise Unreadable(f"{_INVALID}, and has no JavaScript object or list")
    if has_code and not has_fitted and must_fit:
        hint = f". Its scripts set {_listed(names)}" if names else ""
        raise Unreadable(f"no script has such a key{hint}. If that means no rows, set `empty_if`")


def search_page(document: Document, path: Path, *, every: bool) -> list[Any]:
    """Return the path's results in a reply that is a script, or in what Next.js or Nuxt embeds."""
    if document.media_type == _STREAM_TYPE:
        return _search_stream(document.remember(_stream_of), path, every)
    if not document.is_markup:
        script = document.json_in(document.text)
        is_whole = isinstance(script, Script) and not script.is_broken
        return _search_literals(script, document.text, path, every) if is_whole else []
    results: list[Any] = []
    for text in document.remember(_framework_scripts):
        if nextjs.PUSH in text:
            return results + _search_stream(document.remember(_stream_of), path, every)
        if isinstance(data := document.json_in(text), Script):
            results += _search_script(data, text, path, every)
        elif path.fits(known(data)):
            results.append(path.search(data))
    return results


def _data_in(document: Document, found: Any) -> Any:
    return document.json_in(str(found)) if isinstance(found, str) else found


def _stream_of(document: Document) -> nextjs.Stream:
    if document.media_type == _STREAM_TYPE:
        return nextjs.Stream(document.response.body)
    return nextjs.Stream(nextjs.stream_in(document.remember(_framework_scripts)))


def _framework_scripts(document: Document) -> list[str]:
    scripts = document.markup.root.select("script") if document.format == "html" else []
    return [
        script.text
        for script in scripts
        if script.matches("#__NEXT_DATA__, #__NUXT_DATA__") or _STATE.search(script.text)
    ]


def _search_script(script: Script, text: str, path: Path, every: bool) -> list[Any]:
    """Search a script's first JSON if the path fits that, and else its names and literals."""
    if script.first_json is not None and path.fits(script.first_json):
        return [path.search(script.first_json)]
    return _search_literals(script, text, path, every)


def _search_literals(script: Script, text: str, path: Path, every: bool) -> list[Any]:
    if script.is_broken and script.first_json is None and text.lstrip().startswith(("{", "[")):
        raise Unreadable(_INVALID)
    if script.is_broken and _mentions(text, path):
        raise Unreadable(f"{_INVALID} or JavaScript: its script has an error, or is cut short")
    holders = [
        (".".join(literal.name), final)
        for literal in script.literals
        if path.fits(final := script.final_value(literal))
        or path.fits(literal.value)
        or (not path.keys and isinstance(literal.value, Unknown))
        if literal.value or (literal.name and len(script.literals) == 1)
    ]
    named = [dict.get(script.names, key) for key in path.keys & script.names.keys()]
    if named and not (holders and all(isinstance(value, Unknown) for value in named)):
        holders.append(("window", script.names))
    if not holders and any(_mentions(code, path) for code in script.computed):
        known(COMPUTED)
    results = _distinct(path.search(known(holder)) for _, holder in holders)
    names = [name for name, _ in holders if name]
    if results[1:] and (names or not every):
        remedy = f". Start its path with one of {_listed(names)}" if names else ""
        raise Unreadable(f"has several values that differ in its script{remedy}")
    return results or [None] * bool(holders)


def _search_stream(stream: nextjs.Stream, path: Path, every: bool) -> list[Any]:
    """Search the props that have the path's first key or, if it has none, the list of all props."""
    holders = stream.objects_with(path.keys) if path.keys else [list(map(known, stream.props()))]
    results = _distinct(path.search(known(holder)) for holder in holders)
    # A list is whole if it is there at all, but rows that have a component each may not be.
    is_whole = len(results) == 1 and (not every or (path.keys and isinstance(results[0], list)))
    if not is_whole:
        known(stream.failure)
    if results[1:] and not every:
        raise Unreadable(
            "has different values in several components. Set `many: true`, "
            "or choose the component by its other props, as in [?title=='Sale'].total"
        )
    return results or [None] * bool(holders)


def _mentions(code: str, path: Path) -> bool:
    return all(key in code for key in path.keys)


def _distinct(results: Iterable[Any]) -> list[Any]:
    return list({repr(result): result for result in results if result is not None}.values())


def _listed(names: list[str]) -> str:
    return ", ".join(name[:60] for name in list(dict.fromkeys(names))[:_NAMES_SHOWN])
