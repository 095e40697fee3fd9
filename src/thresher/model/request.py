"""An HTTP request, in the form that is stored."""

import re
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus

import msgspec

from thresher.model import jsontext, urls
from thresher.model.ids import digest
from thresher.model.secrets import Secrets

Pairs = tuple[tuple[str, str], ...]

_LONGEST_SUMMARY = 1_000


class Interaction(msgspec.Struct, frozen=True, omit_defaults=True):
    """Which steps a browser takes on a page. With other steps or values, it is another page."""

    kind: str  # of page, whose steps they are
    values: Pairs = ()  # for their placeholders
    is_later_page: bool = False  # of a list, to which the steps on its first page have led


class Turn(msgspec.Struct, frozen=True):
    """A page's place in a list that can only be read in order, as by postbacks."""

    first: bytes = b""  # the id of the list's first page
    number: int = 0  # of pages before it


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
    # If it has tokens that are new with each visit, one of these identifies its page.
    same_as: "Request | None" = None  # the request without them, which is never sent
    turn: Turn | None = None

    @property
    def is_plain(self) -> bool:
        """True for a GET with no headers, body or steps, which its URL describes in full."""
        is_bare = self.method == "GET" and not (self.headers or self.steps or self.same_as)
        return is_bare and (self.form, self.json) == (None, None)

    def identity(self, drop_params: Collection[str] = ()) -> bytes:
        """Return the id of its page, which is the same for every spelling of the request."""
        if self.turn:
            return digest(self.turn.first, str(self.turn.number))
        if self.same_as:
            return msgspec.structs.replace(self.same_as, steps=self.steps).identity(drop_params)
        url = urls.canonical(self.url, drop_params) + urls.route_of(self.url)
        if self.is_plain:
            return digest(url)
        form = sorted(self.form or (), key=lambda pair: pair[0])
        sent: list[Any] = [form, self.json, self.headers, *filter(None, [self.from_form])]
        sent += [(self.steps.kind, self.steps.values)] if self.steps else []
        return digest(url, self.method, msgspec.json.encode(sent))

    def summary(self) -> str | None:
        """Say what tells it from other requests to its URL, less its tokens. None if nothing."""
        if self.turn:
            return f"{self.method} for page {self.turn.number + 1} of the list"
        steady = self.same_as or self
        pairs = (*(steady.form or ()), *(self.steps.values if self.steps else ()))
        body = steady.json or "&".join(f"{name}={value}" for name, value in pairs if name and value)
        sent = body or ", ".join(map(": ".join, steady.headers))
        if not sent:
            return None if self.method == "GET" else self.method
        return f"{self.method} {sent}"[:_LONGEST_SUMMARY]

    def parameter(self, name: str) -> str | None:
        """Return a parameter of the query, form or JSON body. `a.b` is a key within a key."""
        pairs = [*parse_qsl(self.url.partition("?")[2], keep_blank_values=True), *(self.form or ())]
        found: Any = jsontext.loads(self.json or "null")
        for key in name.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return next((v for k, v in pairs if k == name), None if found is None else str(found))

    def with_parameter(self, name: str, value: str | int) -> "Request":
        """Return a copy with a parameter set where it is, or else in any body."""
        if self.same_as:
            return self._with_both(lambda request: request.with_parameter(name, value))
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
        pair = f"{quote(name, '[]$')}={quote(Secrets({}).expand(str(value)), '*')}"
        return msgspec.structs.replace(self, url=f"{address}?{'&'.join([*others, pair])}")

    def redirected(self, url: str, status: int) -> "Request":
        """Return the request that a browser sends next. Headers never leave their host."""
        if self.same_as:
            return self._with_both(lambda request: request.redirected(url, status))
        host = urls.host_of(self.url)
        headers = self.headers if urls.host_of(url) in (host, re.sub(":80$", ":443", host)) else ()
        # The page that shows a form has moved, so the form is still to be sent.
        if self.from_form and status == 301:
            return msgspec.structs.replace(self, url=url, headers=headers)
        if status == 303 or (status in (301, 302) and self.method == "POST"):
            return Request(url, headers=headers, steps=self.steps)
        return msgspec.structs.replace(self, url=url, headers=headers)

    def after(self, before: "Request") -> "Request":
        """Return it with its place in its list, if it turns the page that `before` asked for."""
        if not self.turn:
            return self
        last = before.turn or Turn(before.identity())
        return msgspec.structs.replace(self, turn=Turn(last.first, last.number + 1))

    def _with_both(self, change: Callable[["Request"], "Request"]) -> "Request":
        """Make one change to the request and to what identifies it."""
        assert self.same_as
        sent, same_as = change(msgspec.structs.replace(self, same_as=None)), change(self.same_as)
        return sent if sent == same_as else msgspec.structs.replace(sent, same_as=same_as)
