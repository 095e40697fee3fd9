"""Make the links that are more than a URL: a rule's `request`, a form of the page, a postback."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from thresher.extract import forms
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldError, FieldsReader
from thresher.extract.finders import SearchScope
from thresher.extract.postbacks import Postback
from thresher.model import jsontext, limits, urls
from thresher.model.context import Context, Variables
from thresher.model.errors import Unreadable
from thresher.model.extraction import Link
from thresher.model.ids import digest
from thresher.model.request import Pairs, Request, Turn
from thresher.model.secrets import as_literal
from thresher.model.token_names import is_forgery_token, is_view_state
from thresher.source import starts, templates
from thresher.source.links import LinkRule
from thresher.source.requests import LinkRequest
from thresher.source.source import Source


class Budget:
    """Counts the bytes of a page's requests, each of which may repeat a large view state."""

    def __init__(self) -> None:
        self._spent = 0

    def spend(self, links: Iterable[Link]) -> Iterator[Link]:
        """Yield the links, and raise BadPage as soon as they pass the limit."""
        for link in links:
            if link.context or type(link.target) is not str:
                self._spent += len(jsontext.encode(link))
                if self._spent > (limit := limits.REQUEST_BYTES_PER_PAGE):
                    raise BadPage(f"the page's requests take over {limit:,} bytes, the limit")
            yield link


class RequestMaker:
    """The compiled `vars` and `request` of a `follow` or a `join`."""

    def __init__(self, rule: LinkRule, source: Source) -> None:
        self._template = rule.request
        self._vars = FieldsReader(rule.vars, source)
        self._used = templates.names_used(rule.request)
        self._tokens = dict.fromkeys(self._used & source.untracked_variables, "-")

    def read_variables(self, scope: SearchScope) -> Variables:
        """Return the values of `vars` in a row or a page. Raises FieldError."""
        variables, errors = self._vars.read(scope)
        if errors:
            raise errors[0]
        return variables

    def request(
        self, scope: SearchScope, own: Mapping[str, Any], url: str | None = None
    ) -> str | Request | None:
        """Return the rule's request, filled in. It goes to `url` if it has none of its own.

        There is none if it uses some of the row's `own` values, and none has a value. Raises
        FieldError.
        """
        template, values = self._template, {**scope.document.context.variables, **own}
        assert template
        if lacking := sorted(self._used - values.keys()):
            raise FieldError(lacking[0], "has no value, as no link on the way here gave it")
        given = [own[name] for name in self._used - self._tokens.keys() if name in own]
        if given and all(value in (None, []) for value in given):
            return None
        try:
            request = _build(templates.fill(template, values), scope, url)
            if self._tokens:
                steady = _build(templates.fill(template, values | self._tokens), scope, url)
                request = replace(request, same_as=steady.same_as or steady)
        except Unreadable as error:
            raise FieldError("request", str(error), error.found) from error
        return request.url if request.is_plain else request


def _build(filled: LinkRequest, scope: SearchScope, url: str | None) -> Request:
    document = scope.document
    if filled.from_form and not (filled.url or url):
        pairs = starts.pairs_of(filled.form or {})
        try:
            sent = forms.form_request(document, filled.from_form, pairs, scope.row_node)
        except BadPage as bad:
            raise Unreadable(bad.reason, found=bad.value) from bad
        address = starts.build(filled, sent.url)
        sent = replace(sent, url=address.url, headers=address.headers)
        return _as_sent_from(document, sent, pairs)
    return request_to(filled, document, filled.url or url or document.response.url)


def request_to(filled: LinkRequest, document: Document, reference: str) -> Request:
    """Return a request to a URL, which may be relative to the page. Raises Unreadable."""
    url = document.resolve(reference, is_scraped=False)  # what was scraped in it is escaped
    if not (url and urls.is_web(url)):
        raise Unreadable("its URL is not a web address", found=reference)
    request = starts.build(filled, urls.without_fragment(url))
    return replace(request, url=request.url + urls.route_of(url))


def postback_request(
    document: Document, postback: Postback, *, turns_page: bool = False
) -> Request:
    """Return the request that a browser sends when a postback link is clicked."""
    target, argument = as_literal(postback.target), as_literal(postback.argument)
    event = (("__EVENTTARGET", target), ("__EVENTARGUMENT", argument))
    try:
        sent = forms.form_request(document, "form:has([name^='__'])", event)
    except BadPage as error:
        raise BadPage("a link posts back, but the page has no form to send") from error
    if postback.action and (url := document.resolve(postback.action)):
        sent = replace(sent, url=url)
    request = _as_sent_from(document, sent, ())
    return replace(request, turn=Turn()) if turns_page else request


def _as_sent_from(document: Document, request: Request, own: Pairs) -> Request:
    """Return a form's request, to be identified without the tokens that the page gave it.

    A view state says which page the form is on, but so does the page's text, which is steadier.
    """
    if request.form is None:
        return request
    names = {name for name, _ in own}
    form = request.form
    tokens = {k for k, _ in form if k not in names and is_forgery_token(k)}
    state = {k for k, _ in form if k not in names and is_view_state(k)}
    steady = tuple(pair for pair in form if pair[0] not in tokens | state)
    steady += (("", text_digest(document)),) if state else ()
    return replace(request, same_as=replace(request, form=steady)) if tokens or state else request


def text_digest(document: Document) -> str:
    """Return a digest of what a page shows, and of the variables that it is read with."""
    return digest(document.markup.root.text, Context(document.context.variables).encode()).hex()
