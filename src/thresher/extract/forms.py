"""Fill in an HTML form, and build the request that a browser would send for it."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import pairwise
from urllib.parse import quote_plus

from thresher.extract import markup
from thresher.extract.document import BadPage, Document
from thresher.extract.layout.tree import is_within
from thresher.extract.markup import Element, Node
from thresher.model import charsets, urls
from thresher.model.request import Pairs, Request
from thresher.model.secrets import DOLLAR, disarm

_CONTROLS = "input, select, textarea, button"
_PLACEHOLDER = re.compile(r"(\$\{[A-Za-z_]\w*\})", re.ASCII)
_NEWLINE = re.compile(r"\r\n?|\n")


def form_request(
    document: Document, selector: str, fill: Pairs, row: Node | None = None
) -> Request:
    """Return the request that submits the form at `selector`, with the values in `fill`.

    Of several forms, the first with the most of those fields is sent. A match within `row`
    is preferred.
    """
    names = {name for name, _ in fill}
    found = list(_find_forms(document, selector, row))
    if not found:
        raise BadPage(f"the page has no form at `{selector}`")
    form, controls, chosen = max(found, key=lambda candidate: len(names & _names(candidate[1])))
    controls = [control for control in controls if not _is_disabled(control)]
    button = _submit_button(controls, chosen, fill)

    def setting(name: str) -> str:
        own = button.attr(f"form{name}") if button else None
        return ((form.attr(name) if own is None else own) or "").strip()

    action = setting("action")
    url = document.resolve(action) if action else document.response.url
    if not url or not urls.is_web(url):
        raise BadPage("the form is sent by a script, not to a web address", action[:200])
    url = urls.without_fragment(url)
    encoding = _encoding(form, document)
    pairs = _fill_in(list(_form_data(controls, button, encoding)), fill)
    if setting("method").lower() == "post":
        spelled = document.spelled_variables
        pairs = tuple((k, v if k in names else disarm(v, spelled, DOLLAR)) for k, v in pairs)
        is_known = _has_certain_encoding(document) or form.attr("accept-charset")
        # The body is encoded when it is sent, since its `${NAME}` values are not yet known.
        charset = charsets.python_codec(encoding) if is_known else "utf-8"
        return Request(url, "POST", form=pairs, charset=charset)
    query = "&".join(
        f"{_quote(name, encoding, False)}={_quote(value, encoding, name in names)}"
        for name, value in pairs
    )
    return Request(url.partition("?")[0] + (f"?{query}" if query else ""))


def has_form(document: Document, selector: str, names: Collection[str]) -> bool:
    """Return True if a form at `selector` has controls of most of these names.

    The rest may be those that a script adds.
    """
    found = (_names(controls) for _, controls, _ in _find_forms(document, selector))
    return any(2 * len(own.intersection(names)) > len(names) or not names for own in found)


def input_names(document: Document, selector: str) -> list[str]:
    """Return the names of the controls of the forms at `selector`, in alphabetical order."""
    return sorted({name for _, own, _ in _find_forms(document, selector) for name in _names(own)})


def _find_forms(
    document: Document, selector: str, row: Node | None = None
) -> Iterator[tuple[Element, list[Element], Element]]:
    """Yield each form, with its controls and the element by which the selector found it."""
    if document.format != "html":
        return
    page = document.markup
    matches = page.select(row or page.root, selector)
    if not matches and isinstance(row, Element):  # one for all rows, and not another row's
        on_the_page = page.select(page.root, selector)
        matches = [match for match in on_the_page if not _is_in_a_row_like(row, match)]
    owners, controls = _forms_and_controls(document) if matches else ({}, {})
    seen: set[Element] = set()
    for match in matches:
        around = owners.get(match) or match.closest("form")
        for form in [around] if around is not None else page.select(match, "form"):
            if form not in seen:
                seen.add(form)
                yield form, controls.get(form, []), match


def _is_in_a_row_like(row: Element, element: Element) -> bool:
    line = (outer for outer in (element, *element.ancestors) if isinstance(outer, Element))
    return any(outer.parent == row.parent and outer.tag == row.tag for outer in line)


@lru_cache(maxsize=1)  # each row of a page may send a form
def _forms_and_controls(
    document: Document,
) -> tuple[dict[Element, Element], dict[Element, list[Element]]]:
    owners = _form_owners(document)
    controls: dict[Element, list[Element]] = {}
    for control, owner in owners.items():
        controls.setdefault(owner, []).append(control)
    return owners, controls


def _form_owners(document: Document) -> dict[Element, Element]:
    """Map each control to the form that owns it."""
    page = document.markup
    by_id = {form.attr("id"): form for form in reversed(page.select(page.root, "form[id]"))}
    owners: dict[Element, Element] = {}
    stranded: Element | None = None
    for element in page.select(page.root, f"form, {_CONTROLS}"):
        if element.tag == "form":
            # Between a table's rows a form is parsed as empty, yet it owns the inputs that follow.
            stranded = element if element.matches(":is(table, tbody, thead, tr) > form") else None
            continue
        named = element.attr("form")
        owner = element.closest("form") if named is None else by_id.get(named)
        if owner is None and named is None and stranded is not None:
            table = stranded.closest("table")
            owner = stranded if table is not None and is_within(element, table) else None
        if owner is not None:
            owners[element] = owner
    return owners


def _names(controls: list[Element]) -> set[str]:
    return {name for control in controls if (name := control.attr("name"))}


def _is_disabled(control: Element) -> bool:
    if control.attr("disabled") is not None or control.closest("datalist") is not None:
        return True
    line = [control, *(outer for outer in control.ancestors if isinstance(outer, Element))]
    return any(
        outer.tag == "fieldset"
        and outer.attr("disabled") is not None
        and not (inner.tag == "legend" and inner.matches(":first-of-type"))
        for inner, outer in pairwise(line)
    )


def _control_type(control: Element) -> str:
    kind = (control.attr("type") or "").lower()
    if control.tag == "button":
        return kind if kind in ("reset", "button") else "submit"
    return kind if control.tag == "input" else control.tag


def _submit_button(controls: list[Element], chosen: Element, fill: Pairs) -> Element | None:
    """Return the button that `fill` or the selector names, or else the first.

    A postback presses none: the server would take the button for what happened.
    """
    buttons = [control for control in controls if _control_type(control) in ("submit", "image")]
    if dict(fill).get("__EVENTTARGET"):
        buttons = [button for button in buttons if button.attr("name") in dict(fill)]
    return max(
        buttons,
        key=lambda button: (
            (button.attr("name"), button.attr("value")) in fill,
            any(name == button.attr("name") for name, _ in fill),
            button == chosen,
        ),
        default=None,
    )


def _form_data(
    controls: list[Element], button: Element | None, encoding: str
) -> Iterator[tuple[str, str]]:
    ticked = [control for control in controls if control.attr("checked") is not None]
    radios = {
        control.attr("name"): control for control in ticked if _control_type(control) == "radio"
    }
    for control in controls:
        kind, name, value = _control_type(control), control.attr("name"), control.attr("value")
        if kind in ("submit", "image", "reset", "button") and control != button:
            continue
        if kind == "image":
            yield from ((f"{name}.{axis}" if name else axis, "0") for axis in "xy")
        elif not name:
            continue
        elif kind == "select":
            yield from ((name, option) for option in _selected_values(control))
        elif kind == "textarea":
            yield name, control.text
        elif kind in ("checkbox", "radio"):
            if control.attr("checked") is not None and (kind != "radio" or radios[name] == control):
                yield name, "on" if value is None else value
        elif kind == "hidden":
            yield name, encoding if name.lower() == "_charset_" else value or ""
        elif kind == "submit" and control.tag == "input" and value is None:
            yield name, "Submit"
        else:
            yield name, "" if kind == "file" else _NEWLINE.sub("", value or "")


def _selected_values(select: Element) -> list[str]:
    options = select.select("option")
    enabled = [option for option in options if _is_enabled(option)]
    chosen = [option for option in options if option.attr("selected") is not None]
    if select.attr("multiple") is None:
        is_menu = (select.attr("size") or "").strip() in ("", "0", "1")
        chosen = chosen[-1:] or (enabled[:1] if is_menu else [])
    return [
        markup.collapse(option.text) if (value := option.attr("value")) is None else value
        for option in chosen
        if _is_enabled(option)
    ]


def _is_enabled(option: Element) -> bool:
    return option.closest("option[disabled], optgroup[disabled]") is None


def _fill_in(fields: list[tuple[str, str]], fill: Pairs) -> Pairs:
    """Put the given values in place of the form's own, as some servers read fields in order."""
    given: dict[str, list[str]] = {}
    for name, value in fill:
        given.setdefault(name, []).append(value)
    names = set(given)
    pairs: list[tuple[str, str]] = []
    for name, value in fields:
        pairs += [(name, text) for text in (given.pop(name, []) if name in names else [value])]
    pairs += [(name, value) for name, values in given.items() for value in values]
    return tuple((name, _NEWLINE.sub("\r\n", value)) for name, value in pairs)


def _encoding(form: Element, document: Document) -> str:
    labels = (form.attr("accept-charset") or "").replace(",", " ").split()[:10]
    encoding = next(filter(None, map(charsets.known_encoding, labels)), document.encoding)
    return "UTF-8" if encoding.startswith("UTF") else encoding


def _has_certain_encoding(document: Document) -> bool:
    """Return False for plain ASCII with no label, which says nothing of the server's encoding."""
    is_labelled = document.markup.root.encoding_confidence == "certain"
    return is_labelled or not document.response.body.isascii()


def _quote(text: str, encoding: str, is_own: bool) -> str:
    pieces = _PLACEHOLDER.split(text) if is_own else [text]
    return "".join(
        piece if at % 2 else quote_plus(charsets.encode(piece, encoding), safe="*")
        for at, piece in enumerate(pieces)
    )
