"""Find the link from a row to the page that completes it."""

from thresher.extract.fields import FieldError
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.postbacks import PostbackFinder
from thresher.extract.requests import RequestMaker, postback_request
from thresher.model.context import Context
from thresher.model.errors import Unreadable
from thresher.model.extraction import Link
from thresher.model.request import Request
from thresher.model.table import Row
from thresher.source.links import Join
from thresher.source.source import Source


class JoinLink:
    """A compiled `join`."""

    def __init__(self, join: Join, source: Source) -> None:
        self._join, self._find = join, compile_finder(join, "url")
        self._postbacks = PostbackFinder(join)
        self._maker = RequestMaker(join, source)

    def read(self, scope: SearchScope, row: Row, errors: list[FieldError]) -> Link | None:
        """Return a row's link, if it has one. Add to `errors` if it should have."""
        try:
            variables = self._maker.read_variables(scope)
            target = self._target(scope, row | variables)
        except Unreadable as error:
            errors.append(FieldError("join", str(error)))
            return None
        except FieldError as error:
            errors.append(FieldError("join", error.reason, error.value))
            return None
        if target is None and self._join.required:
            errors.append(
                FieldError("join", "the row has no link. If that is fine, set `required: false`")
            )
        return Link(target, self._join.page, Context(variables).encode()) if target else None

    def _target(self, scope: SearchScope, values: Row) -> str | Request | None:
        join, document = self._join, scope.document
        if join.request and not join.finds:
            return self._maker.request(scope, values)
        found = next(iter(self._find(scope)), None)
        reference = str(found).strip() if isinstance(found, str | int) else ""
        if postbacks := self._postbacks.find(scope, [reference]):
            return postback_request(document, postbacks[0])
        url = document.resolve(reference) if reference.partition("#")[0] else None
        return self._maker.request(scope, values, url) if url and join.request else url
