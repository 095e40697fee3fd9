"""Generate the CSS and XPath steps that name one element, wherever it stands."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from thresher.extract.layout.class_names import (
    is_data_attribute,
    is_generated,
    is_meaningful,
    module_stem,
)
from thresher.extract.markup import Element

_TELLING_TAGS = frozenset(
    re.findall(
        r"\w+",
        """h1 h2 h3 h4 h5 h6 time img a article address main table figcaption blockquote cite ins
        del s dt dd summary caption data mark code""",
    )
)
_HOOKS = re.compile(
    r"data-(test.*|qa.*|cy|field|role|label|th|name|component|hook|col.*|automation.*)"
)
_NAMING = ("itemprop", "property", "rel", "name", "headers", "aria-label", "role", "title")
_LABEL = re.compile(r"[^\W\d][^\d\"'\\$]{0,29}")
_VAGUE = re.compile(r"row|cell|inner|outer|wrap(per)?|box|text|value|content|btn|button|link|\w\w?")


class Step(NamedTuple):
    css: str
    xpath: str
    cost: float


def css_tag(element: Element) -> str:
    return re.sub(r"[^\w-]", lambda odd: "\\" + odd[0], element.tag)


def xpath_tag(element: Element) -> str:
    return element.tag if re.fullmatch(r"[A-Za-z][\w-]*", element.tag) else "*"


def xpath_text(text: str) -> str:
    if "'" not in text:
        return f"'{text}'"
    if '"' not in text:
        return f'"{text}"'
    return "concat('" + "', \"'\", '".join(text.split("'")) + "')"


def css_text(text: str) -> str:
    is_bare = re.fullmatch(r"[A-Za-z][\w-]*", text)
    return text if is_bare else json.dumps(text, ensure_ascii=False)


def steps(element: Element) -> tuple[Step, ...]:
    """Best first. The bare tag is always among them."""
    attributes = tuple(
        (name, element.attr(name) or "")
        for name in element.attrs
        if name in ("id", "class", "itemtype", *_NAMING) or name.startswith("data-")
    )
    return _steps(css_tag(element), xpath_tag(element), attributes)


@lru_cache(maxsize=20_000)
def _steps(tag: str, in_xpath: str, attributes: tuple[tuple[str, str], ...]) -> tuple[Step, ...]:
    found = [Step(tag, in_xpath, 3.5 if tag in _TELLING_TAGS else 5.5)]
    for name, value in attributes:
        named = (
            _by_class(tag, value.split()) if name == "class" else _by_attribute(tag, name, value)
        )
        found += [Step(css, f"{in_xpath}[{test}]", cost) for css, test, cost in named]
    return tuple(sorted(found, key=lambda step: step.cost))


def _by_class(tag: str, names: list[str]) -> Iterator[tuple[str, str, float]]:
    def test(name: str) -> str:
        return f"contains(concat(' ', @class, ' '), ' {name} ')"

    kept = [name for name in names if is_meaningful(name)][:4]
    for at, name in enumerate(kept):
        cost = 2 + at / 100 + bool(_VAGUE.fullmatch(name)) * 1.2
        yield f".{name}", test(name), cost
        yield f"{tag}.{name}", test(name), cost + 0.2
    for one, other in combinations(kept, 2):
        yield f".{one}.{other}", f"{test(one)} and {test(other)}", 2.7
    for stem in filter(None, map(module_stem, names)):
        yield f"[class*={css_text(stem)}]", f"contains(@class, '{stem}')", 5


def _by_attribute(tag: str, name: str, value: str) -> Iterator[tuple[str, str, float]]:
    equals = f"[{name}={css_text(value)}]", f"@{name}={xpath_text(value)}"
    is_label = bool(_LABEL.fullmatch(value)) and value.isprintable() and not is_generated(value)
    if name == "id":
        if is_meaningful(value):
            yield f"#{value}", equals[1], 1
        elif (stem := re.fullmatch(r"([A-Za-z_-]{3,}[-_])\d+", value)) and is_meaningful(stem[1]):
            yield f"[id^={stem[1]}]", f"starts-with(@id, '{stem[1]}')", 3
    elif name == "itemtype":
        if kind := re.search(r"/[A-Za-z]+$", value):
            yield f'[itemtype$="{kind[0]}"]', f"contains(@itemtype, '{kind[0]}')", 1.4
    elif name in _NAMING and is_label:
        cost = {"itemprop": 1.2, "property": 1.4, "rel": 1.8, "title": 4.5, "role": 4}.get(name, 3)
        yield tag * (name in ("rel", "name")) + equals[0], equals[1], cost
    elif is_data_attribute(name):
        is_hook = bool(_HOOKS.fullmatch(name))
        if is_label:
            yield *equals, 1.5 if is_hook else 3.3
        yield f"[{name}]", f"@{name}", 5.2 if is_hook else 2.4
