"""The placeholders in steps: which inputs they ask of a start, and their errors."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from thresher.source.inputs import TEMPLATE, resolve_reference
from thresher.source.requests import Start
from thresher.source.suggestions import choices
from thresher.source.yamlfile import Message

if TYPE_CHECKING:
    from thresher.source.source import Source


def entered_after(start: Start, source: "Source") -> set[str]:
    """Return the inputs that steps enter on a start's page, or on one that it may lead to.

    The start is made once for each of their rows, as if its own URL had them.
    """
    by_kind = {name: k.step_variables & source.input_keys for name, k in source.spec.pages.items()}
    if not any(by_kind.values()):
        return set()
    if (own := _kind_of(start, source)) is None:
        return set().union(*by_kind.values())
    started = {_kind_of(other, source) for other in source.spec.start}
    onward = (names for kind, names in by_kind.items() if kind not in started)
    return by_kind[own].union(*onward if own in source.leading_kinds else ())


def _kind_of(start: Start, source: "Source") -> str | None:
    """Return the kind of a start's pages, unless that may depend on its inputs."""
    return start.page or (None if TEMPLATE.search(start.url) else source.kind_for(start.url))


def errors(
    source: "Source", is_given: Callable[[str], bool], declared: Iterable[str]
) -> Iterator[Message]:
    """Yield an error for each placeholder in a step that nothing fills."""
    known = [*declared, *source.inputs]
    for kind_name, kind in source.spec.pages.items():
        for number, step in enumerate(kind.steps):
            at = ("pages", kind_name, "steps", number)
            for name in sorted(name for name in step.placeholders if not is_given(name)):
                yield at, f"nothing fills {{{name}}}. {_hint(name, source, known)}"
            if any("{{" in (text or "") for text in (step.value, step.text)) and step.placeholders:
                yield at, f"a placeholder has single braces. Write {{{min(step.placeholders)}}}."
    login = source.spec.login
    for number, step in enumerate(login.steps if login else ()):
        for name in sorted(filter(is_given, step.placeholders)):
            cause = f"a run signs in once, so nothing fills {{{name}}} here"
            yield ("login", "steps", number), f"{cause}. Write the value, or a ${{VARIABLE}}."


def _hint(name: str, source: "Source", known: list[str]) -> str:
    try:
        if name.partition(".")[0] in source.inputs:
            resolve_reference(name, source.inputs)
    except ValueError as error:
        return str(error)
    if name.isupper():
        return f"For a variable of the environment, write ${{{name}}}."
    return choices(name, known) if known else "Add it to `inputs`, or to a link's `vars`."
