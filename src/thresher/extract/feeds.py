"""RSS, Atom and JSON Feed."""

from typing import Any

from thresher.extract.document import Document


def read_feed(document: Document) -> list[dict[str, Any]]:
    raise NotImplementedError
