"""A response made by hand, for the readers that take a Document."""

from thresher.extract.document import Document
from thresher.model.capture import Response


def document(body, content_type=None, url="https://site.example/a/b", headers=()):
    if content_type:
        headers = (("Content-Type", content_type), *headers)
    data = body.encode() if isinstance(body, str) else body
    return Document(Response(url, 200, tuple(headers), data, 1_700_000_000.0))
