"""Detect that a page needs a browser to show all its content."""

import re

from thresher.assist.new.frames import frames_around
from thresher.assist.selectors import selectors_for
from thresher.assist.trial import Definition
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout import class_names

_MOUNTS = "#root, #app, #__next, #__nuxt, app-root, [ng-app], [data-reactroot], [v-cloak]"
_HOLDERS = re.compile(
    r"\b(products?|results?|list(ing)?s?|items|grid|feed|catalog|content|main|skeleton|spinner|loading)\b"
)
_MORE = re.compile(
    r"(?i)\W*((load|show|view|see) more|mehr (laden|anzeigen)|voir plus|cargar más).{0,20}"
)
_LITTLE_TEXT = 600


def needs_browser(document: Document) -> bool:
    """Whether it has scripts, next to nothing to read, and a place for them to fill."""
    if document.format != "html":
        return False
    markup = document.markup
    if not markup.root.select_one("script:not([type*=json])"):
        return False
    blocks = markup.root.select("body > *")
    frames = markup.root.select("nav, footer")
    size = sum(
        len(markup.text(one))
        for one in blocks
        if one.tag not in ("script", "style", "noscript", "template")
    )
    size -= sum(len(markup.text(one)) for one in frames)
    if size > _LITTLE_TEXT:
        return False
    asks = any("javascript" in one.text.lower() for one in markup.root.select("noscript"))
    blanks = [
        one
        for one in markup.root.select("body *:not(script, svg, svg *, img, input, br, hr, i)")
        if re.fullmatch(r"(?i)(loading.{0,20}|\{\{.*)?", markup.text(one)[:100])
    ]
    is_waiting = any(
        one.matches(f"{_MOUNTS}, main, tbody, ul, div[id]")
        or _HOLDERS.search(class_names.attribute_words(one))
        for one in blanks
    )
    return asks or is_waiting or size < 30


def more_button(document: Document) -> Definition | None:
    """The selector of a button that loads more rows."""
    for button in document.markup.root.select("button") if document.format == "html" else ():
        if _MORE.fullmatch(button.text.strip()) and not frames_around(button):
            found = (one.definition for one in selectors_for(button, SearchScope(document)))
            return next((one for one in found if "css" in one), None)
    return None
