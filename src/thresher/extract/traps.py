"""Relative links on a site that serves the same page at every deeper path, which never end."""

from collections.abc import Sequence

import msgspec

from thresher.extract.document import Document
from thresher.extract.fingerprint import main_lines
from thresher.model.extraction import Link
from thresher.model.ids import digest

_MOST_STEPS = 6


def marked(links: Sequence[Link], document: Document) -> tuple[Link, ...]:
    """Give the deeper links of a page its likeness, if it offers the very path that led to it.

    A page whose links have the likeness of the link to it is a copy of the page before.
    """
    folder = document.response.url.partition("?")[0].rpartition("/")[0]
    steps = folder.split("/")[3:][-_MOST_STEPS:]
    repeats = tuple(f"{folder}/{'/'.join(steps[at:])}/" for at in range(len(steps)))
    if not (repeats and any(link.url.startswith(repeats) for link in links)):
        return tuple(links)
    deeper = {link for link in links if "/" in link.url.removeprefix(f"{folder}/")}
    deeper = {link for link in deeper if link.url.startswith(f"{folder}/")}
    paths = sorted(link.url.removeprefix(folder) for link in deeper)
    text = main_lines(document) if document.format == "html" else [document.text]
    likeness = digest(*paths, *(line.replace("/".join(steps), "") for line in text))[:8].hex()
    return tuple(
        msgspec.structs.replace(link, likeness=likeness) if link in deeper else link
        for link in links
    )
