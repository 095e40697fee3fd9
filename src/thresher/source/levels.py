"""The settings of the fetch levels, and of a page in a browser."""

from importlib.metadata import entry_points
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator

from thresher.model import urls
from thresher.source.selectors import CssQuery, Regex
from thresher.source.suggestions import choices
from thresher.source.values import Section, one_or_many, shorthand

BUILT_IN = ("http", "impersonate", "browser", "firecrawl", "scrapfly")
FREE = ("http", "impersonate", "browser")
PLAIN = ("http", "impersonate")  # which load nothing that a page names
ENTRY_POINTS = "thresher.levels"


def level_names() -> list[str]:
    """Return the names of the built-in levels, then of those that other packages add."""
    added = {entry.name for entry in entry_points(group=ENTRY_POINTS)}
    return [*BUILT_IN, *sorted(added - set(BUILT_IN))]


def _known(name: str) -> str:
    if name not in BUILT_IN and name not in (names := level_names()):
        raise ValueError(f'there is no level "{name}". {choices(name, names)}')
    return name


def _level_or_origin(name: str) -> str:
    if not any(mark in name for mark in ".:/") or name in level_names():
        return _known(name)
    url = urls.absolute(name) or ""
    if not urls.is_web(url) or url != f"{urls.origin_of(url)}/" or "*" in name or "$" in name:
        raise ValueError("expected a level, or one origin such as https://www.shop.example.")
    return urls.origin_of(url)


def _each_once(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("a level is listed twice. Keep one.")
    return names


LevelName = Annotated[str, AfterValidator(_known), pydantic.Field(examples=list(BUILT_IN))]
LevelNames = Annotated[tuple[LevelName, ...], one_or_many(LevelName), AfterValidator(_each_once)]
_Recipient = Annotated[str, AfterValidator(_level_or_origin)]
Recipients = Annotated[tuple[_Recipient, ...], one_or_many(_Recipient)]
Credits = Annotated[int, pydantic.Field(ge=0, le=10**12)]
Times = Annotated[int, pydantic.Field(ge=1, le=10_000)]
Resource = Literal["image", "font", "media", "stylesheet"]


class Browser(Section):
    """The `browser` level."""

    engine: Literal["chromium", "camoufox"] = "chromium"
    """With chromium, any installed Chrome or Chromium."""
    block: Annotated[tuple[Resource, ...], one_or_many(Resource)] = ("image", "font", "media")
    """What a page may not load."""
    ignore: Annotated[tuple[Regex, ...], one_or_many(Regex)] = ()
    """Patterns for the URLs of requests that a page is whole without, such as a long poll."""
    tabs: int = pydantic.Field(default=8, ge=1, le=100)
    """The most pages open at a time in one worker's browser."""


class Scrapfly(Section):
    """The `scrapfly` level."""

    asp: bool = True
    """Whether Scrapfly works past a bot wall, which may cost 25 credits."""
    render_js: bool | None = None
    """Whether it renders, for 5 credits more. Default: for pages with `wait_for`."""
    country: str | None = pydantic.Field(default=None, pattern="^[A-Za-z]{2}$")
    """Where the request comes from, such as de."""
    cost_budget: int = pydantic.Field(default=30, ge=1, le=100_000)
    """The most credits for one page."""


class Repeat(Section):
    """Scrolling to the end of the page, again and again."""

    times: Times | None = None
    """The most times. Default: until the page stops growing."""


class Click(Repeat):
    """A button, such as "load more", to click again and again."""

    css: CssQuery


def _scroll(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return {"times": value} if isinstance(value, int) else value


Scrolling = Annotated[
    Repeat | None, BeforeValidator(_scroll, json_schema_input_type=bool | Times | Repeat)
]
Clicking = Annotated[Click, shorthand("css", Click)]
