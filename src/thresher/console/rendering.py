"""Templates to HTML, and what the templates may call."""

import operator
import re
import time
from collections.abc import Collection, Iterable, Sequence
from http import HTTPStatus
from itertools import chain, repeat
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from thresher.console import charts, formatting
from thresher.model import jsontext
from thresher.model.errors import plural
from thresher.model.summary import by_cause

_PAGING = ("after", "before", "cursor", "offset", "page")
_WEB_URL = re.compile(r"https?://[^\s/\\]", re.IGNORECASE)
_CELL = re.compile(r"<t[dh](?=[\s>])")
_ROW = re.compile(r"(?=<tr[\s>])")
_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def here_with(request: Request, **changes: object) -> str:
    """Return this page's address with some parameters changed, or taken out by None."""
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
    added = [(name, str(value)) for name, value in changes.items() if value is not None]
    query = urlencode(kept + added)
    return quote(request.scope["path"]) + (f"?{query}" if query else "")


def refiltered(request: Request, **changes: object) -> str:
    """Return this page's address with some filters changed, and back at the first page."""
    return here_with(request, **(dict.fromkeys(_PAGING) | changes))


def only(request: Request, keep: Collection[str]) -> str:
    """Return this page's address with no parameters but those to keep."""
    return here_with(request, **{name: None for name in request.query_params if name not in keep})


def address(path: str, **parameters: object) -> str:
    """Return a path with those of the parameters that have a value."""
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"{path}?{query}" if query else path


def _json(value: object) -> str:
    return _encoder.encode(value).decode()


def _by_name(items: Iterable[Any], *names: str) -> dict[str, list[Any]]:
    """Make a chart's series: for each name, that key or attribute of every item."""
    listed = list(items)
    read = operator.getitem if listed and isinstance(listed[0], dict) else getattr
    return {name: [read(item, name) for item in listed] for name in names}


def _labelled(rows: Markup, headings: Sequence[str]) -> Markup:
    """Give each cell its column's heading, to show where a phone has no room for the head."""

    def label(row: str) -> str:
        names = chain((escape(heading.removeprefix("#")) for heading in headings), repeat(""))
        return _CELL.sub(lambda cell: f'{cell[0]} data-label="{next(names)}"', row)

    return Markup("".join(map(label, _ROW.split(str(escape(rows))))))


_templates = Environment(
    loader=PackageLoader("thresher.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    by_cause=by_cause,
    by_name=_by_name,
    cell=formatting.cell,
    duration=formatting.duration,
    from_json=jsontext.loads,
    iso=formatting.iso,
    json=_json,
    labelled=_labelled,
    moment=formatting.moment,
    number=formatting.number,
    percent=formatting.percent,
    phrase=lambda status: HTTPStatus(status).phrase.capitalize(),
    plural=plural,
    relative=formatting.relative,
    ticks=formatting.ticks,
    tone=formatting.tone,
    words=formatting.words,
)
_templates.tests["web_url"] = lambda url: isinstance(url, str) and bool(_WEB_URL.match(url))
_templates.tests["due"] = lambda at: at.timestamp() < time.time() + formatting.JUST_NOW
_templates.globals.update(
    address=address,
    charts=charts,
    differences=formatting.differences,
    here_with=here_with,
    only=only,
    refiltered=refiltered,
)


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    """Answer with a template, which is given the values, the request and its viewer."""
    viewer = getattr(request.state, "viewer", None)
    page = _templates.get_template(template)
    text = page.render(values, request=request, viewer=viewer, status=status)
    return HTMLResponse(text.encode(errors="replace"), status)  # scraped text may hold surrogates
