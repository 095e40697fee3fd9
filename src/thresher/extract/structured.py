"""What a page says about itself."""

from typing import Any

from thresher.extract.document import Document
from thresher.extract.markup import Node


def json_ld(document: Document) -> list[Any]:
    return []


def microdata(document: Document) -> list[dict[str, Any]]:
    return []


def opengraph(document: Document) -> list[tuple[str, str]]:
    return []


def metadata(document: Document) -> dict[str, Any]:
    return {}


def microdata_as_linked_data(document: Document, within: Node | None) -> list[dict[str, Any]]:
    return []
