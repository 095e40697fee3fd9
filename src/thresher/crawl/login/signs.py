"""Tell from a response whether the login has lapsed."""

import re

from thresher.extract import forms
from thresher.extract.document import BadPage, Document
from thresher.fetch.levels.script import BrowserLogin
from thresher.model import urls
from thresher.model.capture import DECODED, GONE, REDIRECTS, Response
from thresher.source.login import Login
from thresher.source.source import Source

_SIGN_OUT = re.compile(
    r"(?<![a-z])((log|sign)[-_]?(out|off)|abmelden|deconnexion|uitloggen|cerrar.sesion)(?![a-z])",
    re.IGNORECASE,
)


class LapseDetector:
    """Knows the login's page, and what the site's pages show to someone who is signed in."""

    def __init__(self, login: Login, source: Source) -> None:
        self._login, self._source = login, source
        self._addresses = {address_of(urls.absolute(login.url) or "")}
        self._boxes: list[str] = []
        # Whether pages have shown us as signed in. The sign may be one that only a script adds.
        self._plain_pages_show_it = self._rendered_pages_show_it = False

    def learn(self, seen: BrowserLogin) -> None:
        """Know the login by the pages and boxes that a browser has met on its way."""
        # An application may ask for the password at the very address of its data.
        self._addresses = set(map(address_of, seen.pages)) - {address_of(seen.landing)}
        self._boxes = seen.boxes

    def shows_lapse(self, response: Response) -> bool:
        """Return True if a response leads to the login, shows its form, or is a guest's page."""
        if response.status in REDIRECTS:
            target = urls.resolver(response.url)(response.header("location") or "") or ""
            return address_of(target) in self._addresses
        login, document = self._login, Document(response, source=self._source)
        if login.success and shows(document, login.success):
            self._note_success(response)
            return False
        can_sign_out = not login.success and any(map(_SIGN_OUT.search, _targets(document)))
        if can_sign_out:
            self._note_success(response)
        return self._has_form(document) or (not can_sign_out and self._is_for_guests(document))

    def _note_success(self, response: Response) -> None:
        self._rendered_pages_show_it = True
        self._plain_pages_show_it |= not _is_rendered(response)

    def _has_form(self, document: Document) -> bool:
        if not self._login.steps:
            return forms.has_form(document, self._login.form, self._login.fill)
        markup = document.markup if document.format == "html" else None
        return any(markup and markup.select(markup.root, box) for box in self._boxes)

    def _is_for_guests(self, document: Document) -> bool:
        """Return True if a page links to the login, where others show that we are signed in."""
        # A page that is gone is often a static one. The review asks for it again.
        shows_it = self._rendered_pages_show_it and _is_rendered(document.response)
        if not (shows_it or self._plain_pages_show_it) or document.response.status in GONE:
            return False
        links = filter(None, map(document.resolve, _targets(document, "a[href]")))
        return not self._addresses.isdisjoint(map(address_of, links))


def shows(document: Document, selector: str) -> bool:
    """Return True if a page that was served with success has such an element."""
    try:
        markup = document.markup if document.response.status < 300 else None
    except BadPage:
        return False
    return bool(markup and markup.select(markup.root, selector))


def address_of(url: str) -> str:
    """Return a URL without what differs between two visits to a login page."""
    return urls.without_fragment(url).partition("?")[0].rstrip("/")


def _is_rendered(response: Response) -> bool:
    return response.header(DECODED.lower()) is not None


def _targets(document: Document, ways: str = "a[href], form[action]") -> list[str]:
    """Return where a page's links and forms lead, as it writes that."""
    found = document.markup.root.select(ways) if document.format == "html" else ()
    return [way.attr("href") or way.attr("action") or "" for way in found]
