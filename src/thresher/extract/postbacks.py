"""ASP.NET's postback links, which send the page's form."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from thresher.extract.document import Document
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.markup import Element, collapse
from thresher.source.finders import Finder
from thresher.source.selectors import split_css

_CALL = re.compile(
    r"""(?:__doPostBack|WebForm_PostBackOptions)\s*\(\s*\\?(["'])(?P<target>.*?)\\?\1\s*,"""
    r"""\s*\\?(["'])(?P<argument>.*?)\\?\3"""
    r"""(?:\s*,\s*\w+\s*,\s*"[^"]*"\s*,\s*"(?P<action>[^"]*)")?"""
)


class Postback(NamedTuple):
    """A link or button that sets the form's event fields and sends it."""

    element: Element
    target: str
    argument: str
    action: str  # another page to send the form to, or ""

    @property
    def label(self) -> str:
        """Its text, or what stands for that on an image or a button."""
        own = (self.element.attr(name) for name in ("value", "alt", "title", "aria-label"))
        images = (image.attr("alt") for image in self.element.select("img"))
        return collapse(self.element.text) or next(filter(None, [*own, *images]), "")


class PostbackFinder:
    """Finds the postbacks among the elements whose links a finder reads."""

    def __init__(self, finder: Finder) -> None:
        elements = Finder.model_construct(
            css=finder.css and split_css(finder.css).selector,
            xpath=finder.xpath and re.sub(r"/@[\w-]+\s*\Z", "", finder.xpath),
            first=finder.first,
            column=finder.column,
            from_=finder.from_,
        )
        self._find = compile_finder(elements, "node", every_match=True)
        self._reads_elements = not (finder.json_ or finder.regex)

    def find(self, scope: SearchScope, references: Sequence[str] = ()) -> list[Postback]:
        """Return the postbacks. `references` are the links that were found, to rule them out."""
        document = scope.document
        if document.format != "html" or not self._reads_elements:
            return []
        are_addresses = references and all(ref[:1] in ("/", "h") for ref in references)
        if are_addresses or not _may_have_postbacks(document):
            return []
        elements = (found for found in self._find(scope) if isinstance(found, Element))
        return list(filter(None, map(_postback_of, elements)))


@lru_cache(maxsize=1)
def _may_have_postbacks(document: Document) -> bool:
    return b"PostBack" in document.utf8


def _postback_of(element: Element) -> Postback | None:
    """Return the postback of an element or of the first link within it, if it has one."""
    for candidate in (element, *islice(element.select("a[href]"), 1)):
        script = f"{candidate.attr('href') or ''} {candidate.attr('onclick') or ''}"
        if found := _CALL.search(script.replace("%24", "$").replace("%20", " ")):
            return Postback(candidate, found["target"], found["argument"], found["action"] or "")
    return None
