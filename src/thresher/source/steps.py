"""Steps: what a browser does on a page before that is read, or to sign in."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from thresher.source.inputs import TEMPLATE
from thresher.source.levels import Repeat, Times
from thresher.source.selectors import CssQuery, split_css
from thresher.source.suggestions import suggestion
from thresher.source.values import Section, Text, above_zero, one_or_many, parse_duration

MAX_STEPS = 50
MAX_SECONDS = 300  # that a step may say to wait

ENTERING = ("fill", "select", "check", "uncheck")  # which set a value in a form
SENDING = ("click", "press")
_ON_ELEMENTS = (*ENTERING, "click", "hover", "wait_for")
_ACTIONS = (*_ON_ELEMENTS, "press", "scroll", "wait")

_NAMED_KEYS = """Enter Tab Escape Space Backspace Delete Insert Home End PageUp PageDown ArrowUp
    ArrowDown ArrowLeft ArrowRight Control Shift Alt Meta"""
_KEYS = {key.lower(): key for key in (*_NAMED_KEYS.split(), *(f"F{n}" for n in range(1, 13)))}
_KEYS |= {"return": "Enter", "esc": "Escape", "del": "Delete", "ctrl": "Control", "cmd": "Meta"}
_KEYS |= {way: f"Arrow{way.title()}" for way in ("up", "down", "left", "right")}
_BY_TEXT = re.compile(r"^text\s*=|:(has-text|text|text-is|contains)\(")


def _key(written: str) -> str:
    """Return a key or a combination, such as ctrl+a, by the browser's names."""
    keys = [
        key if re.fullmatch("[!-~]", key) else _KEYS.get(re.sub("[ _-]", "", key.lower()))
        for key in re.split(r"(?<=\S)\s*\+\s*", written.strip())
    ]
    if None in keys:
        hint = suggestion(written, _KEYS.values()) or "Name one such as Enter, Tab or Control+a."
        raise ValueError(f'there is no key "{written[:40]}". {hint} To type text, use `fill`.')
    return "+".join(filter(None, keys))


def _not_by_text(css: Any) -> Any:
    if isinstance(css, str) and _BY_TEXT.search(css):
        raise ValueError("a selector cannot find by text. Write {click: button, text: Accept}.")
    return css


def _of_an_element(css: str) -> str:
    if (parts := split_css(css)).attr or parts.text:
        raise ValueError('a step needs an element. Leave out what starts with "::".')
    return css


def _seconds(value: Any) -> float:
    try:
        seconds = above_zero(parse_duration(value))
    except ValueError as error:
        raise ValueError(f"{error} To wait for an element, use `wait_for`.") from None
    if seconds > MAX_SECONDS:
        raise ValueError(f"a step waits for at most {MAX_SECONDS} s. Give a shorter time.")
    return seconds


def _scroll(value: Any) -> Any:
    if value is True or value in ("end", "bottom", "down"):
        return {}
    if value is False:
        raise ValueError("with false, this step does nothing. Remove it.")
    if isinstance(value, str):
        return {"to": value}
    return {"times": value} if isinstance(value, int) else value


_Element = Annotated[CssQuery, BeforeValidator(_not_by_text), AfterValidator(_of_an_element)]
_Seconds = Annotated[float, BeforeValidator(_seconds, json_schema_input_type=str | float)]


class Scroll(Repeat):
    """Scrolling for more rows, or to one element."""

    to: _Element | None = None
    """An element to bring into sight, in place of the end of the page."""


_Scroll = Annotated[
    Scroll, BeforeValidator(_scroll, json_schema_input_type=bool | Times | str | Scroll)
]


class Step(Section):
    """One thing that the browser does. It has one action, such as `click`."""

    fill: _Element | None = None
    """A text box, whose text becomes `value`."""
    select: _Element | None = None
    """A <select> menu, in which the option with the value or the label `value` is chosen."""
    check: _Element | None = None
    """A checkbox or a radio button to turn on."""
    uncheck: _Element | None = None
    """A checkbox to turn off."""
    click: _Element | None = None
    """An element to click once."""
    hover: _Element | None = None
    """An element to move the mouse over."""
    press: Annotated[Text, AfterValidator(_key)] | None = None
    """A key, such as Enter, to press in the element that has the focus."""
    scroll: _Scroll | None = None
    """True to scroll until no more rows come, the most times, or an element to scroll to."""
    wait_for: _Element | None = None
    """An element that must show before the next step."""
    wait: _Seconds | None = None
    """A fixed time to wait. Each step already waits for its own effect."""
    value: Text | None = None
    """For `fill` and `select`. It may hold "{name}" from an input or a link, and "${VARIABLE}"."""
    text: Text | None = None
    """Text that the element shows, to choose among those that the selector matches."""
    frame: _Element | None = None
    """The <iframe> that has the element. Default: the page, and then each of its frames."""
    optional: bool | None = None
    """Whether the step is skipped on a page that lacks its element."""
    timeout: _Seconds | None = None
    """The longest wait for its element, and then for its effect. Default: `fetch.timeout`."""

    @model_validator(mode="before")
    @classmethod
    def _is_a_mapping(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError('a step is an action with its target, such as {click: "#accept"}.')
        value = given.get("value") if isinstance(given, dict) else None
        if isinstance(value, dict) and list(value.values()) == [None]:
            raise ValueError(f'a placeholder needs quotes. Write value: "{{{next(iter(value))}}}".')
        return given

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if not (actions := self._actions()):
            raise ValueError(f"a step needs an action, which is one of: {', '.join(_ACTIONS)}.")
        if len(actions) > 1:
            first, second = actions[:2]
            raise ValueError(f"a step has one action. Give `{first}` and `{second}` a step each.")
        takes_value = self.action in ("fill", "select")
        if takes_value and self.value is None:
            example = f'{{{self.action}: "{self.css}", value: …}}'
            raise ValueError(f"`{self.action}` needs a `value`. Write {example}.")
        if self.value is not None and not takes_value:
            remedy = "To find an element by its text, use `text`"
            raise ValueError(f"only `fill` and `select` take a `value`. {remedy}.")
        for key in ("text", "frame", "optional"):
            if getattr(self, key) is not None and not self.css:
                raise ValueError(f"this `{self.action}` has no element, so remove its `{key}`.")
        return self

    def _actions(self) -> list[str]:
        return [action for action in _ACTIONS if getattr(self, action) is not None]

    @property
    def action(self) -> str:
        """The key that says what it does."""
        return self._actions()[0]

    @property
    def css(self) -> str | None:
        """The selector of its element, if it has one."""
        if self.scroll:
            return self.scroll.to
        return getattr(self, self.action) if self.action in _ON_ELEMENTS else None

    @property
    def placeholders(self) -> set[str]:
        """The names in braces that its `value` and `text` have."""
        written = (self.value or "", self.text or "")
        return {found[0][1:-1] for text in written for found in TEMPLATE.finditer(text)}

    def __str__(self) -> str:
        """Name it for a message. That leaves out its value, which may be a password."""
        text = self.text and f'with the text "{self.text}"'
        return " ".join(filter(None, [self.action, self.css or self.press, text]))


def _within_the_limit(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    if len(steps) > MAX_STEPS:
        raise ValueError(
            f"there may be at most {MAX_STEPS}. To repeat a click, use the kind's `click`."
        )
    return steps


Steps = Annotated[tuple[Step, ...], one_or_many(Step), AfterValidator(_within_the_limit)]


def filled(written: str, values: Mapping[str, str], expand: Callable[[str], str]) -> str:
    """Return a step's text with these values for its placeholders, and its `${NAME}` expanded.

    A value may be scraped, so it is put in as it is, and only the rest is given to `expand`.
    """
    pieces, end = [], 0
    for found in TEMPLATE.finditer(written):
        if (name := found[0][1:-1]) in values:
            pieces += [expand(written[end : found.start()]), values[name]]
            end = found.end()
    return "".join([*pieces, expand(written[end:])])
