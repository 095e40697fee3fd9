"""The main content of a page."""

from thresher.extract.document import Document


def main_text(document: Document) -> str:
    return document.markup.text(document.markup.root)


def main_markdown(document: Document) -> str:
    return main_text(document)


def title_of(document: Document) -> str:
    return document.markup.title
