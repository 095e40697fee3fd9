"""What a browser would send for a form."""

from collections.abc import Collection

from thresher.extract.document import Document
from thresher.model.request import Pairs, Request


def submission(document: Document, selector: str, fill: Pairs) -> Request:
    raise NotImplementedError


def has_form(document: Document, selector: str, names: Collection[str]) -> bool:
    raise NotImplementedError
