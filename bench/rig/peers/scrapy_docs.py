# /// script
# requires-python = ">=3.11"
# dependencies = ["scrapy==2.19.0", "twisted==26.10.0", "lxml==6.2.1", "uvloop==0.24.0"]
# ///
"""The manuals' job in Scrapy, tuned and durable as in scrapy_shop.py."""

from collections.abc import Iterator
from typing import Any

import job
from parsel import Selector
from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import TextResponse
from scrapy_shop import ALWAYS, TUNED, storage_settings


class ManualSpider(Spider):
    name = "docs"

    def __init__(self, start_urls: list[str], **kwargs: Any) -> None:
        super().__init__(start_urls=start_urls, **kwargs)
        self.links = job.ManualLinks(start_urls)

    def parse(self, response: TextResponse, **kwargs: Any) -> Iterator[job.Record | Request]:
        page = Selector(body=response.body, encoding=response.encoding, type="html")
        yield job.titled(response.url, page.root.findtext("head/title"))
        yield from map(Request, self.links.new_urls(response.url, job.hrefs(page.root)))


if __name__ == "__main__":
    args = job.command_line(__doc__, "durable", "bare").parse_args()
    process = AsyncCrawlerProcess(ALWAYS | TUNED | storage_settings(args.mode, args.out))
    process.crawl(ManualSpider, start_urls=args.seeds)
    process.start()
