"""Crawl Debian's Python and PostgreSQL manuals on loopback, and check against a plain walk of them.

Needs the packages python3.11-doc and postgresql-doc-15.
"""

import tempfile
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from folder_server import serve

import thresher

MANUALS = [Path("/usr/share/doc/python3.11/html"), Path("/usr/share/doc/postgresql-doc-15/html")]
SOURCE = r"""
start: ORIGIN/index.html
fetch: {rate: unlimited, concurrency: 4}
pages:
  page:
    match: '\.html$'
    follow: a
    record: {key: url, fields: {url: {page: url}, title: {page: title}}}
"""


class Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.links: list[str] = []
        self.title = ""
        self._in_title = False
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._in_title = tag == "title" and not self.title
        self.links += [value for name, value in attrs if (tag, name) == ("a", "href") and value]

    def handle_endtag(self, tag: str) -> None:
        self._in_title = False

    def handle_data(self, data: str) -> None:
        self.title += data * self._in_title


def linked_titles(folder: Path, origin: str) -> dict[str, str]:
    titles, queue = {}, [f"{origin}/index.html"]
    for url in queue:
        file = folder / urlsplit(url).path[1:]
        if url not in titles and url.startswith(origin) and url.endswith(".html") and file.exists():
            page = Page(file.read_text())
            titles[url] = " ".join(page.title.split())
            queue += {urljoin(url, link.strip()).partition("#")[0] for link in page.links}
    return titles


def main() -> None:
    for manual in MANUALS:
        with serve(manual) as (origin, requests), tempfile.TemporaryDirectory() as home:
            source = Path(home, "docs.yaml")
            source.write_text(SOURCE.replace("ORIGIN", origin))
            summary = thresher.run(source, home=home)
            found = {row["url"]: row["title"] for row in thresher.records(source, home=home)}
        expected = linked_titles(manual, origin)
        right = sum(found.get(url) == title for url, title in expected.items())
        twice = sum(count > 1 for count in Counter(requests).values())
        print(
            f"{manual.parent.name}: {len(expected)} linked pages, {len(found)} records, "
            f"{right} right,"
        )
        print(
            f"  {twice} fetched twice, {summary.pages.gone} links to nothing, "
            f"status {summary.status}"
        )


if __name__ == "__main__":
    main()
