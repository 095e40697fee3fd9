"""Find the link from a row to the page that completes it."""

from thresher.extract.fields import FieldError
from thresher.extract.finders import SearchScope, compile_finder
from thresher.model.errors import Unreadable
from thresher.model.extraction import Link
from thresher.model.table import Row
from thresher.source.links import Join
from thresher.source.source import Source


class JoinLink:
    """A compiled `join`."""

    def __init__(self, join: Join, source: Source) -> None:
        self._join, self._find = join, compile_finder(join, "url")

    def read(self, scope: SearchScope, row: Row, errors: list[FieldError]) -> Link | None:
        """Return a row's link, if it has one. Add to `errors` if it should have."""
        try:
            found = next(iter(self._find(scope)), None)
        except Unreadable as error:
            errors.append(FieldError("join", str(error)))
            return None
        reference = str(found).strip() if isinstance(found, str | int) else ""
        url = scope.document.resolve(reference) if reference.partition("#")[0] else None
        if url is None and self._join.required:
            errors.append(
                FieldError("join", "the row has no link. If that is fine, set `required: false`")
            )
        return Link(url, self._join.page) if url else None
