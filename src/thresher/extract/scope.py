"""Where a finder looks: a page, a file or a piece of HTML within it, or one row of these."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from thresher.extract.document import Document
from thresher.extract.jsondata import JsonText, html_in
from thresher.extract.markup import Element, Node
from thresher.extract.tables.columns import TableRow


class SearchScope(NamedTuple):
    """Where a finder looks: a whole page, or one of its rows."""

    document: Document
    row: Any = None
    parent: "SearchScope | None" = None  # of a child record's row

    @property
    def tree(self) -> tuple[Document, Node]:
        """The node that selectors start from, with the document that it is in.

        That is the row's element, or else the root. In a JSON reply, it is the HTML in the strings
        of the row, or with no row in those of the whole reply.
        """
        document, row = self.document, self.row
        if type(row) is Element:
            return document, row
        if document.holds_json and self.row_node is None:
            if isinstance(row, JsonText | dict | list):
                document = document.fragment(row if isinstance(row, str) else html_in(row))
            elif html := document.html_in_json:
                document = document.fragment(html)
        return document, document.markup.root if self.row_node is None else self.row_node

    @property
    def node(self) -> Node:
        """The node that selectors start from."""
        return self.tree[1]

    @property
    def row_node(self) -> Node | None:
        """The row's element. None for a whole page, and for a row of JSON or of a spreadsheet."""
        row = self.row.node if isinstance(self.row, TableRow) else self.row
        return row if isinstance(row, Node) else None

    def of_row(self, row: Any, parent: "SearchScope | None" = None) -> "SearchScope":
        """Return the scope of a row that `each` found here. One in another document brings it."""
        if type(row) is SearchScope:
            return row._replace(parent=parent)
        is_in_json = type(row) is Element and self.document.holds_json
        return SearchScope(self.tree[0] if is_in_json else self.document, row, parent)


CompiledFinder = Callable[[SearchScope], Iterable[Any]]
