"""Tell the class names, ids and attributes that a person chose from generated and utility ones."""

import re
from functools import lru_cache

import regex
from turbohtml import Element

_GENERATED = re.compile(
    r"(css|sc|jsx|jss|emotion|svelte|astro|glamor|styled|makeStyles|ng|tss|go|mui|ember|yui)"
    r"(-|_|\d).*|_.*|.*(?<![A-Za-z])(?i:[0-9a-f]{8})-[0-9a-f]{4}.*"
)
# CSS modules: Card_price__x7Kq2, styles-module__price___1a2B3, _price_1x2y3_14.
_MODULE = re.compile(
    r"(?P<stem>[A-Za-z][A-Za-z-]*_{1,2}[A-Za-z][A-Za-z-]*_{2,3})(?P<hash>[\w-]{5,8})"
    r"|(?P<vite>_[A-Za-z][A-Za-z-]+_)[a-z0-9]{5}_\d+"
)
_UTILITY = re.compile(
    r"-?([mp][trblxyse]?|[whz]|g[xy]?|gap(-[xy])?|space-[xy]|(min|max)-[wh]|inset|top|left|right"
    r"|bottom|size|order|basis|opacity|duration|fs|fw|lh|mw|vh|col|cols|offset|span|small|medium"
    r"|large)-(\d.*|px|auto|full|screen|fit|xs|sm|md|lg|xl|xxl|bold|normal|light|none|span-.*"
    r"|(xs|sm|md|lg|xl|xxl)-.*)"
    r"|(text|bg|font|border|rounded|shadow|flex|grid|justify|align|self|overflow|leading|tracking"
    r"|ring|divide|object|cursor|transition|whitespace|line-clamp|aspect|float|pull|d|position"
    r"|decoration|shrink|grow|place|outline|from|via|to|row-cols|u|tw|pure-u|uk|has-text|is|fa"
    r"|glyphicon|animate|wp-block|list-style)-.*"
    r"|(items|content)-(center|start|end|baseline|stretch|between)|list-(none|disc|unstyled)"
    r"|flex|grid|block|inline(-\w+)?|hidden|relative|absolute|fixed|sticky|static|border|rounded"
    r"|shadow|truncate|underline|italic|uppercase|lowercase|capitalize|transition|group|peer|grow"
    r"|shrink|clearfix|clear|antialiased|tabular-nums|line-through|no-underline|prose|sr-only|col"
    r"|left|right|center|bold|small|muted|fa[srb]?|h[1-6]|[mp][atrblhv]\d|f\d|span\d+|col\d+"
    r"|img-(fluid|responsive)|container(-fluid)?|nowrap"
)
_STATE = re.compile(r"odd|even|first|last|active|selected|current|open|lazy(load(ed)?)?|loaded|alt")
_WORDS = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}[\p{Ll}\p{M}]*|\d+|\p{L}[\p{L}\p{M}]*")
_PLAIN = re.compile(r"[^\W\d][\w-]*")
_UNPRONOUNCEABLE = re.compile(
    r"[^aeiouy]{6}|q[^ul]|[jvx][bcdfghjkmnqvwxz]|[cfgkpwz][jqvxz]|[bdhlmst][qx]|^[^aeiouy]{4}"
)
_SHORT_FORMS = frozenset(
    {"html", "xml", "http", "https", "mpn", "svg", "jpg", "faq", "qty", "mgmt"}
)
_FRAMEWORK = re.compile(
    r"data-(v-|react|ng-|astro-|svelte|emotion|styled|n-|bs-|toggle|target|aos|gtm|ga-|track|hk)"
)


def words_in(name: str) -> list[str]:
    """Split a name into lower-case words, at punctuation, digits and changes of case."""
    return [word.lower() for word in _WORDS.findall(name)]


@lru_cache(maxsize=20_000)
def is_generated(name: str) -> bool:
    """Return True if a build tool made the name up, so that the next build will change it."""
    if _GENERATED.fullmatch(name) or module_stem(name):
        return True
    return any(map(_is_hash, re.split(r"[-_]+", name)))


def _is_hash(part: str) -> bool:
    if not part.isascii() or part.isdigit() or len(part) < 4:
        return False
    if re.search(r"\d[A-Za-z]", part) or re.fullmatch(r"[a-f]{1,4}\d{3,}|[a-f]{6,}\d+", part):
        return True
    words = _WORDS.findall(part)
    if len(words) > 1 and len(part) / len(words) < 2.6:  # kXyZab
        return True
    letters = [word.lower() for word in words if word.isalpha() and len(word) > 3]
    return any(_UNPRONOUNCEABLE.search(word) for word in letters if word not in _SHORT_FORMS)


def module_stem(name: str) -> str | None:
    """Return the part of a CSS module's class that its author wrote, which outlasts the hash."""
    found = _MODULE.fullmatch(name)
    if not found or found["vite"]:
        return found["vite"] if found else None
    is_bem = re.fullmatch(r"[a-z-]+", found["hash"]) and not _is_hash(found["hash"])
    return None if is_bem and name.islower() else found["stem"]


@lru_cache(maxsize=20_000)
def is_meaningful(name: str) -> bool:
    """Return True if a class or id says what a thing is, and not its looks, state or number."""
    if not _PLAIN.fullmatch(name) or len(name) > 60 or re.search(r"\d\d|[-_]\d", name):
        return False
    return not (is_generated(name) or _UTILITY.fullmatch(name) or _STATE.fullmatch(name))


def is_data_attribute(name: str) -> bool:
    """Return True for a `data-` attribute that is the site's own, and not a framework's."""
    if not name.startswith("data-") or _FRAMEWORK.match(name) or not _PLAIN.fullmatch(name):
        return False
    return not is_generated(name[5:])


def attribute_words(element: Element) -> str:
    """Return the words in an element's class, id, role, test id and ARIA label."""
    names = ("class", "id", "role", "data-testid", "aria-label")
    return as_words(" ".join(element.attr(name) or "" for name in names))


def meaningful_words(element: Element) -> str:
    """Return the words in those of an element's names that say what it is, unlike `w-full`."""
    return _meaningful_words_in(
        " ".join(element.attr(name) or "" for name in ("class", "id", "data-testid"))
    )


@lru_cache(maxsize=5_000)
def _meaningful_words_in(names: str) -> str:
    chosen = (
        module_stem(name) or name * (is_meaningful(name) or "strike" in name)
        for name in names.split()
    )
    return as_words(" ".join(chosen))


@lru_cache(maxsize=5_000)
def as_words(names: str) -> str:
    """Return the words in these names, in lower case and separated by spaces."""
    return " ".join(words_in(names))
