"""What the two addresses of a redirect say about where it leads."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from thresher.model import urls

_EXTENSION = re.compile(r"\.(s?html?|php|aspx?|jsp|json)$")
_OF_A_HOME_PAGE = re.compile(
    r"[a-z]{2}([-_][a-z]{2})?|index|default|home(page)?|start(seite)?|shop"
)
_ABOUT_THE_VISIT = re.compile(
    r"l(ang|ocale).*|hl|ref.*|from|source|src|redirect.*|next|return.*|err.*|msg|message|notice"
    r"|reason|status|.*not_?found|.*404|gone|missing|expired"
)
_OF_A_NOTICE = re.compile(
    r"((customer|user|account|wp)[-_]?)?(log|sign)[-_]?(in|on)|auth(orize)?|sso|anmeld(en|ung)"
    r"|connexion|(error[-_]?)?(40[134]|410|50[03])|error|(page[-_]?)?not[-_]?found|maintenance"
    r"|unavailable|discontinued|sold[-_]?out|expired"
)
_OF_A_CATEGORY = re.compile(
    r"c|cat|(product-)?categor(y|ies|ia|ias|ie)|kategori(e|en|a)?|collections?|departments?"
    r"|search|suche|recherche|buscar"
)


class Address(NamedTuple):
    host: str
    steps: tuple[str, ...]  # of its path
    query: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, url: str) -> "Address":
        """Without what a site may respell: the scheme, `www.`, case, a last slash or `.html`."""
        parts = urlsplit(urls.canonical(url).lower())
        path = _EXTENSION.sub("", unquote(parts.path))
        steps = tuple(filter(None, path.split("/")))
        return cls(parts.netloc.removeprefix("www."), steps, tuple(parse_qsl(parts.query)))

    @property
    def folder(self) -> tuple[str, ...]:
        return self.steps if self.query else self.steps[:-1]

    @property
    def is_home(self) -> bool:
        is_plain = all(_ABOUT_THE_VISIT.fullmatch(name) for name, _ in self.query)
        return is_plain and len(self.steps) < 3 and all(map(_OF_A_HOME_PAGE.fullmatch, self.steps))

    @property
    def is_a_notice(self) -> bool:
        return any(map(_OF_A_NOTICE.fullmatch, self.steps[-2:]))

    @property
    def is_a_category(self) -> bool:
        return any(map(_OF_A_CATEGORY.fullmatch, self.steps[-2:]))

    def is_kept_in(self, target: "Address") -> bool:
        """Whether the target still has what names this page: its last step, or its parameters."""
        if self.query:
            values = {*target.steps, *(value for _, value in target.query)}
            return all(value in values for _, value in self.query)
        if self.steps == target.steps or not self.steps:
            return self.steps == target.steps
        names = (*target.steps[-2:], *dict(target.query).values())
        return self.steps[-1] in names and target.steps[-1:] != ("search",)

    def is_a_variant_of(self, target: "Address") -> bool:
        """As /shirt-red, /shirt/red and /shirt?colour=red are of /shirt."""
        if not (target.steps and set(target.query) <= set(self.query)):
            return False
        name = re.escape(target.steps[-1])
        return any(re.match(rf"{name}($|[\W_])", step) for step in self.steps[-2:])
