"""An HTTP request, in the form that is stored."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus

import msgspec

from thresher.model import jsontext, urls
from thresher.model.ids import digest

Pairs = tuple[tuple[str, str], ...]


class Interaction(msgspec.Struct, frozen=True, omit_defaults=True):
    """Which steps a browser takes on a page. With other steps or values, it is another page."""

    kind: str  # of page, whose steps they are
    values: Pairs = ()  # for their placeholders
    is_later_page: bool = False  # of a list, to which the steps on its first page have led


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """What to ask a site for. It is safe to store, as `${NAME}` is expanded only on sending."""

    url: str
    method: str = "GET"
    headers: Pairs = ()
    form: Pairs | None = None
    json: str | None = None
    from_form: str | None = None  # the form at `url` to fill in with `form`
    charset: str = "utf-8"  # of `form`, as a Python codec
    steps: Interaction | None = None

    @property
    def is_plain(self) -> bool:
        """True for a GET with no headers, body or steps, which its URL describes in full."""
        is_bare = self.method == "GET" and not (self.headers or self.steps)
        return is_bare and (self.form, self.json) == (None, None)

    def identity(self, drop_params: Collection[str] = ()) -> bytes:
        """Return the id of its page, which is the same for every spelling of the request."""
        url = urls.canonical(self.url, drop_params) + urls.route_of(self.url)
        if self.is_plain:
            return digest(url)
        form = sorted(self.form or (), key=lambda pair: pair[0])
        sent: list[Any] = [form, self.json, self.headers, *filter(None, [self.from_form])]
        sent += [(self.steps.kind, self.steps.values)] if self.steps else []
        return digest(url, self.method, msgspec.json.encode(sent))

    def parameter(self, name: str) -> str | None:
        """Return a parameter of the query, form or JSON body. `a.b` is a key within a key."""
        pairs = [*parse_qsl(self.url.partition("?")[2], keep_blank_values=True), *(self.form or ())]
        found: Any = jsontext.loads(self.json or "null")
        for key in name.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return next((v for k, v in pairs if k == name), None if found is None else str(found))

    def with_parameter(self, name: str, value: str | int) -> "Request":
        """Return a copy with a parameter set where it is, or else in any body."""
        address, _, query = self.url.partition("?")
        pairs = [pair for pair in query.split("&") if pair]
        others = [pair for pair in pairs if unquote_plus(pair.partition("=")[0]) != name]
        body = jsontext.loads(self.json or "null")
        if others == pairs and self.form is not None:
            form = (*(pair for pair in self.form if pair[0] != name), (name, str(value)))
            return msgspec.structs.replace(self, form=form)
        if others == pairs and isinstance(body, dict):
            *path, last = name.split(".")
            inner = body
            for key in path:
                inner[key] = inner[key] if isinstance(inner.get(key), dict) else {}
                inner = inner[key]
            inner[last] = value
            return msgspec.structs.replace(self, json=jsontext.dumps(body))
        pair = f"{quote(name, '[]$')}={quote(str(value), '*')}"
        return msgspec.structs.replace(self, url=f"{address}?{'&'.join([*others, pair])}")

    def redirected(self, url: str, status: int) -> "Request":
        """Return the request that a browser sends next. Headers never leave their host."""
        host = urls.host_of(self.url)
        headers = self.headers if urls.host_of(url) in (host, re.sub(":80$", ":443", host)) else ()
        # The page that shows a form has moved, so the form is still to be sent.
        if self.from_form and status == 301:
            return msgspec.structs.replace(self, url=url, headers=headers)
        if status == 303 or (status in (301, 302) and self.method == "POST"):
            return Request(url, headers=headers, steps=self.steps)
        return msgspec.structs.replace(self, url=url, headers=headers)
