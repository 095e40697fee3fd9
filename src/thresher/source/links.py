"""How a page leads to others: `follow` and `join`."""

from thresher.source.finders import Finder


class Follow(Finder):
    """Links to fetch."""

    IF_EMPTY = "say where the links are, with `css`, `xpath` or `json`."

    page: str | None = None
    """The kind of page that these links lead to. Default: the first kind whose `match` fits."""


class Join(Finder):
    """The link to a page that has the rest of a record. Default: the row's own link."""

    page: str
    """The kind of that page, whose `fields` complete the record."""
    required: bool = True
    """With false, a row with no link, or whose page is gone, is a record without those fields."""
