"""Sitemaps, read as a stream."""

from typing import NamedTuple

from thresher.extract.document import Document


class Sitemap(NamedTuple):
    is_index: bool
    entries: list[dict[str, str]]


def read_sitemap(document: Document) -> Sitemap:
    raise NotImplementedError


def sitemaps_in_robots(document: Document) -> list[str]:
    raise NotImplementedError
