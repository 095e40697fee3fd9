"""Debian's Python and PostgreSQL manuals: each page's URL and title. It ignores --scale."""

from argparse import Namespace
from collections.abc import Iterator
from urllib.parse import urlsplit

from debian_docs import linked_titles
from figures import Figure, require
from rivals import BARE, SCRAPY, Job, compared, take_turns
from serving import the_shop
from shop import DOCS

SOURCE = r"""
name: docs
start: {seeds}
fetch: {{rate: unlimited, concurrency: 8}}
pages:
  page:
    match: '\.html$'
    follow: a
    record: {{key: url, fields: {{url: {{page: url}}, title: {{page: title}}}}}}
"""


def measure(args: Namespace) -> Iterator[Figure]:
    installed = all(folder.is_dir() for folder in DOCS.values())
    require(installed, "it needs Debian's packages python3.11-doc and postgresql-doc-15")
    with the_shop(100, port=None) as served:
        seeds, expected = served / "docs-seeds.txt", {}
        for seed in map(urlsplit, seeds.read_text().split()):
            titles = linked_titles(DOCS[seed.hostname], f"http://{seed.netloc}")
            expected |= {url: {"url": url, "title": title} for url, title in titles.items()}
        peers = {BARE: ["floor_docs.py"]} | ({} if args.skip_slow else {SCRAPY: ["scrapy_docs.py"]})
        job = Job(served, seeds, SOURCE, "url", expected, len(expected), peers)
        yield from compared(take_turns(job, args.rounds), job)
