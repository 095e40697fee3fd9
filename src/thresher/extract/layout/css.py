"""Apply the CSS that hides or strikes an element, as on a desktop screen.

The parser's own cascade skips `@media`, so it would take every responsive layout for a phone's.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from turbohtml import Element, SelectorSyntaxError
from turbohtml.cssom import StyleDeclaration

SCREEN_WIDTH = 1280

# Of two declarations, that from the later origin wins.
_PAGE, _COMMON, _INLINE = range(3)

_PROPERTIES = {
    "display": "display",
    "visibility": "visibility",
    "text-decoration": "decoration",
    "text-decoration-line": "decoration",
}
_RELEVANT_PROPERTY = re.compile("display|visibility|text-decoration", re.IGNORECASE)
_COMMENT_OR_URL = re.compile(r"/\*.*?(?:\*/|\Z)|url\([^()]*\)|<!--|-->", re.DOTALL)
_BLOCK = re.compile(r"([^{};]*+)(?:\{([^{}]*+)\}|(\{)|(\})|;|\Z)")
_SELECTOR = re.compile(r"(?:\\.|\([^()]*\)|\[[^\[\]]*\]|[^,])+")
_NESTED = re.compile(r"(?<!\\)(?:\([^()]*\)|\[[^\[\]]*\])")
_LAST_PART = re.compile(r"(?:\\.|[^\s>+~])+")
_NAME = re.compile(r"(?:^|(?<!\\)[.#])(?:\\.|[\w-])+")
# Rules for generated content, for a browser without scripts, or too costly to match.
_SKIPPED = re.compile(r"::|(?<!\\):(?:before|after|first-l|has\()|no-?js")
_WIDTH = re.compile(r"\((?:(min|max)-width:|width([<>])=?)(\d*\.?\d+)(px|r?em)\)")
_MAX_SELECTOR_CHARACTERS = 300
_MAX_RULES_PER_NAME = 200


def _common_css() -> str:
    """Return the rules of browsers and well-known frameworks, whose sheets are not in the page."""
    css = """
        del, s, strike, .line-through, .text-decoration-line-through, .text-line-through,
        .strikethrough, .strike-through, .text-strike, .tw-line-through, .a-text-strike,
        span[data-a-strike=true], .old-price, .price-old { text-decoration: line-through }
        dialog:not([open]), .hidden, .hide, .tw-hidden, .aok-hidden, .a-hidden, .ng-hide,
        .uk-hidden, .w3-hide, .u-hidden, .hidden-lg, .visible-xs, .visible-sm, .is-hidden-desktop,
        .is-hidden-tablet, .hide-for-medium, .hide-for-large, .show-for-small-only { display: none }
        .d-none, .is-hidden { display: none !important }
        .invisible, .is-invisible, .uk-invisible { visibility: hidden }
    """
    kinds = "block inline inline-block flex inline-flex grid table table-row table-cell contents"
    for size in ("sm", "md", "lg", "xl"):
        for kind in ("none", *kinds.split()):
            utility = "hidden" if kind == "none" else kind
            css += rf".d-{size}-{kind} {{ display: {kind} !important }}"
            css += rf".{size}\:{utility}, .{size}\:tw-{utility} {{ display: {kind} }}"
        css += rf".{size}\:visible {{ visibility: visible }}"
        css += rf".{size}\:no-underline {{ text-decoration: none }}"
    return css


class Style(NamedTuple):
    """What an element's own declarations say. Its ancestors' are not counted."""

    displayed: bool = True
    visible: bool | None = None  # None where it is inherited
    struck: bool = False


UNSTYLED = Style()


class _Declaration(NamedTuple):
    """One property's value. Its fields are in the cascade's order, so the greatest wins."""

    important: bool
    origin: int
    specificity: tuple[int, int]
    position: int
    name: str
    value: str


# Selectors with their declarations, by the tag, .class or #id that an element needs to match.
_Rules = dict[str, list[tuple[str, list[_Declaration]]]]


class Styles:
    """The CSS rules of one page, indexed by the tag, class or id that each needs."""

    def __init__(self, page_css: str) -> None:
        self._rules = _all_rules(page_css)

    def of(self, element: Element) -> Style:
        """Return the style that the rules and its own attributes give an element."""
        names = [element.tag, "*"]
        if classes := element.attr("class"):
            names += ["." + name for name in classes.split()]
        if identifier := element.attr("id"):
            names.append("#" + identifier)
        declared: list[_Declaration] = []
        for name in self._rules.keys() & names:
            for selector, declarations in self._rules[name]:
                with suppress(SelectorSyntaxError, ValueError):  # as a browser skips the rule
                    declared += declarations if element.matches(selector) else ()
        if inline := element.attr("style"):
            declared += _declarations(inline, _INLINE, (0, 0), 0)
        has_hidden = element.attr("hidden") not in (None, "until-found")
        if not (declared or has_hidden):
            return UNSTYLED
        values = {declaration.name: declaration.value for declaration in sorted(declared)}
        return Style(
            displayed=not has_hidden and values.get("display") != "none",
            visible={"hidden": False, "collapse": False, "visible": True}.get(
                values.get("visibility", "")
            ),
            struck="line-through" in values.get("decoration", ""),
        )


def fits_the_screen(media: str) -> bool:
    """Return True if a media query holds. One about anything but the width is taken not to."""

    def holds(condition: str) -> bool:
        if width := _WIDTH.fullmatch(condition):
            pixels = float(width[3]) * (1 if width[4] == "px" else 16)
            is_least = width[1] == "min" or width[2] == ">"
            return pixels <= SCREEN_WIDTH if is_least else pixels >= SCREEN_WIDTH
        return condition in ("", "all", "screen", "onlyscreen")

    queries = "".join(media.lower().split()).split(",")
    return any(all(map(holds, query.split("and"))) for query in queries)


@lru_cache(maxsize=16)
def _all_rules(page_css: str) -> _Rules:
    """Index the page's CSS with the common rules. Cached, as a site's pages mostly share it."""
    common = _all_rules("") if page_css else _index_rules(_common_css(), _COMMON)
    own = _index_rules(page_css, _PAGE)
    return common | {name: common.get(name, []) + rules for name, rules in own.items()}


def _index_rules(css: str, origin: int) -> _Rules:
    rules: _Rules = {}
    for position, (selectors, body) in enumerate(_style_rules(css)):
        for selector in map(str.strip, _SELECTOR.findall(selectors)):
            if not 0 < len(selector) <= _MAX_SELECTOR_CHARACTERS or _SKIPPED.search(selector):
                continue
            specificity = (selector.count("#"), len(re.findall(r"(?<!\\)[.:\[]", selector)))
            declarations = _declarations(body, origin, specificity, position)
            named = rules.setdefault(_key_selector(selector), [])
            if declarations and len(named) < _MAX_RULES_PER_NAME:
                named.append((selector, declarations))
    return rules


def _key_selector(selector: str) -> str:
    last_part = (_LAST_PART.findall(_NESTED.sub("[]", selector)) or [""])[-1]
    name: str = (_NAME.findall(last_part) or ["*"])[-1].replace("\\", "")
    return name if name.startswith((".", "#")) else name.lower()


def _style_rules(css: str) -> Iterator[tuple[str, str]]:
    """Yield the selectors and the body of each rule that applies, and may hide or strike."""
    applies = [True]
    for block in _BLOCK.finditer(_COMMENT_OR_URL.sub("", css)):
        prelude, body, opens, closes = block.groups()
        if opens:
            keyword, condition = re.split(r"(?![@\w-])", prelude.strip().lower(), maxsplit=1)
            holds = fits_the_screen(condition) if keyword == "@media" else keyword == "@layer"
            applies.append(applies[-1] and holds)
        elif closes and len(applies) > 1:
            applies.pop()
        elif body and applies[-1] and _RELEVANT_PROPERTY.search(body):
            yield prelude, body


def _declarations(
    body: str, origin: int, specificity: tuple[int, int], position: int
) -> list[_Declaration]:
    if not _RELEVANT_PROPERTY.search(body):
        return []
    block = StyleDeclaration.parse(body.lower())
    return [
        _Declaration(block.important(written), origin, specificity, position, name, block[written])
        for written, name in _PROPERTIES.items()
        if written in block
    ]
