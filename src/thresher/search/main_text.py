"""Extract a response's title and main text for the index."""

from functools import cache
from importlib.util import find_spec

from thresher.model.capture import Response
from thresher.source.source import Source

_LONGEST_TEXT, _LONGEST_TITLE = 500_000, 300  # characters


class NoText(Exception):
    """A page has no text to index. That is no fault: a picture has none."""


@cache
def readers() -> frozenset[str]:
    """Return the optional libraries that are installed. With a new one, pages are read again."""
    return frozenset(filter(find_spec, ("trafilatura", "pypdf")))


@cache
def warm_up() -> None:
    """Load the libraries now, so that their import counts against no page's time."""
    extract_text(Response("https://example.com/", 200, (), b"<html><p>Some text", 0))


def extract_text(response: Response, source: Source | None = None) -> tuple[str, str]:
    """Return a response's title and main text. Raises NoText."""
    # Late, as only the process that reads pages needs them.
    from thresher.extract import main_content, pdf
    from thresher.extract.document import Document
    from thresher.model.jsontext import storable

    document = Document(response, source=source)
    if document.format == "binary" and not pdf.is_pdf(document):
        raise NoText("it is not HTML, text or a PDF")
    try:
        text = main_content.main_text(document, roughly="trafilatura" not in readers())
    except pdf.PartlyScanned as scanned:
        text = storable(scanned.text)
    title = main_content.title_of(document)
    if document.format == "html" and (heading := document.markup.root.select_one("h1")):
        headline = document.markup.text(heading)
        title = title or headline
        # The main text may start below it, and a site may give all its pages one title.
        text = text if headline in text or headline in title else f"{headline}\n{text}"
    if not (title or text):
        raise NoText("it has no text")
    return title[:_LONGEST_TITLE], text[:_LONGEST_TEXT]
