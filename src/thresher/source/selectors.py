"""CSS, XPath, JMESPath and regular expressions, checked as a source loads and not on a page."""

import re
from typing import Annotated, NamedTuple

import jmespath
import regex
import turbohtml
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator

from thresher.source.suggestions import choices

_MAX_UNROLLED = 100_000
_PSEUDO = re.compile(r"::(?:(text)|attr\(\s*['\"]?([^\s'\"()]+)['\"]?\s*\))\s*$")
_LAST_STEP = re.compile(r"(?:^|/+)(?:@([\w:-]+)|text\(\))(?:\[[^/]*\])*\s*$")
_QUOTED_OR_NESTED = re.compile(r"\\.|\"[^\"]*\"|'[^']*'|[()\[\],]")
_STRING = re.compile(r"\"[^\"]*\"|'[^']*'")
_UNSEEN_SPACE = re.compile("[\xa0\u2000-\u200f\u202f\u2060\u3000\ufeff]")
_XPATH_CALL = re.compile(r"(?<![\w:.-])(?!(?:and|or|div|mod)\s*\()([A-Za-z][\w-]*)\s*\(")
_REGEX_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\\\[\]])*+\]|\{0*+([0-9]++)(?:,[0-9]*+)?\}|.", re.DOTALL)
_XPATH_PREFIX = re.compile(r"(?<![\w:.-])([A-Za-z_][\w.-]*):(?!:)")


class SelectorParts(NamedTuple):
    """A selector apart from its `::text` or `::attr(x)`. An empty selector is the row itself."""

    selector: str
    attr: str | None
    text: bool


def split_xpath(xpath: str) -> SelectorParts:
    """Split an XPath from a last step that reads an attribute or text."""
    step = _LAST_STEP.search(xpath)
    if not step:
        return SelectorParts(xpath, None, False)
    return SelectorParts(xpath[: step.start()], step[1], not step[1])


def split_css(css: str) -> SelectorParts:
    """Split a CSS selector from its `::text` or `::attr(x)`. Raises ValueError."""
    selectors: list[str] = []
    endings: set[tuple[str | None, bool]] = set()
    for alternative in _alternatives(css):
        pseudo = _PSEUDO.search(alternative)
        endings.add((pseudo[2], bool(pseudo[1])) if pseudo else (None, False))
        selector = alternative[: pseudo.start() if pseudo else None].strip()
        selectors.append(f":scope {selector}" if selector.startswith(">") else selector)
    if len({attr for attr, _ in endings}) > 1:
        raise ValueError("these selectors read different attributes. List them under `first`.")
    attr, text = max(endings)
    whole = ", ".join(selectors)
    return SelectorParts("" if whole == ":scope" else whole, attr, text)


def relative_xpath(xpath: str) -> str:
    """Make an XPath's paths start at the row, even those written from the root."""
    return re.sub(r"(^|[(|,]\s*)//", r"\1.//", xpath.strip())


def _alternatives(css: str) -> list[str]:
    alternatives, start, depth = [], 0, 0
    for token in _QUOTED_OR_NESTED.finditer(css):
        depth += (token[0] in "([") - (token[0] in ")]")
        if token[0] == "," and not depth:
            alternatives.append(css[start : token.start()])
            start = token.end()
    return [*alternatives, css[start:]]


def xpath_prefixes(xpath: str) -> set[str]:
    """Return the namespace prefixes that an XPath uses."""
    return set(_XPATH_PREFIX.findall(_STRING.sub("", xpath)))


def _css(css: str) -> str:
    selector = split_css(css).selector
    if re.match(r"(:scope\s*)?[+~]", selector):
        hint = 'For what follows a row, write {xpath: "following-sibling::*[1]"}.'
        raise ValueError(f'"{css}" looks outside the row, which a selector cannot. {hint}')
    if _UNSEEN_SPACE.search(_STRING.sub("", selector)):  # CSS takes it for part of a name
        raise ValueError(f'"{css}" holds a no-break or invisible space. Type it again.')
    try:
        if selector or not css.strip():
            turbohtml.parse("").select(selector)
    except (turbohtml.SelectorSyntaxError, ValueError, RecursionError) as error:
        if css.startswith(("/", "./")):
            hint = 'For XPath, write {xpath: "…"}.'
        elif ":contains" in css:
            hint = "To find by text, write {xpath: \"//p[contains(., 'text')]\"}."
        else:
            hint = "Check its brackets and quotes."
        raise ValueError(f'"{css}" is not a CSS selector ({error}). {hint}') from None
    return css


def _xpath(xpath: str) -> str:
    namespaces = dict.fromkeys(xpath_prefixes(xpath), "urn:any")
    try:
        turbohtml.parse("").xpath(xpath, namespaces=namespaces)
    except MemoryError:  # see Markup.xpath: it may well work on a real page
        pass
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f'"{xpath}" is not XPath 1.0 ({error}). Check its syntax.') from None
    # A function inside a predicate is not looked up until an element reaches it.
    for name in _XPATH_CALL.findall(_STRING.sub("''", xpath)):
        try:
            turbohtml.parse("").xpath(f"{name}()")
        except (ValueError, TypeError) as error:
            if "unknown function" in str(error):
                raise ValueError(f'XPath 1.0 has no function "{name}". Check its name.') from None
    return xpath


def _jmespath(path: str) -> str:
    try:
        _check_functions(jmespath.compile(path).parsed)
    except (JMESPathError, RecursionError):
        hint = 'Leave out the "$."' if path.startswith("$") else "Quote odd keys: '\"@id\"'"
        if path.startswith((".", "#")):
            hint = "For a CSS selector, write {css: …}"
        raise ValueError(f'"{path}" is not a JMESPath, such as items[0].name. {hint}') from None
    return path


def _check_functions(node: object) -> None:
    if isinstance(node, dict):
        known: dict[str, object] = Functions.FUNCTION_TABLE
        if node["type"] == "function_expression" and node["value"] not in known:
            raise ValueError(f'unknown function "{node["value"]}". {choices(node["value"], known)}')
        for child in node["children"]:
            _check_functions(child)


def _unrolled_size(pattern: str) -> int:
    """Estimate a pattern's length with its repeats written out, at 270 bytes apiece."""
    sizes, last = [0], 0  # of each open group, and of what a count would repeat
    for token in _REGEX_TOKEN.finditer(pattern):
        if token[1]:
            sizes[-1] += last * max(int(token[1][:10]) - 1, 0)
        elif token[0] == "(":
            sizes.append(0)
        else:
            last = sizes.pop() if token[0] == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)


def checked_regex(pattern: str) -> str:
    """Return a pattern if it compiles, and to a modest size. Raises ValueError."""
    if _unrolled_size(pattern) > _MAX_UNROLLED:
        most = f"{_MAX_UNROLLED:,}"
        raise ValueError(f"with its counts written out, this pattern is over {most} long. Use +")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        hint = 'Write ".*" for any text, and put a backslash before a literal ( [ ? * or +'
        raise ValueError(f'"{pattern}" is not a regular expression ({error}). {hint}') from None
    return pattern


CssQuery = Annotated[str, AfterValidator(_css)]
XPathQuery = Annotated[str, AfterValidator(_xpath)]
JsonQuery = Annotated[str, AfterValidator(_jmespath)]
Regex = Annotated[str, AfterValidator(checked_regex)]
