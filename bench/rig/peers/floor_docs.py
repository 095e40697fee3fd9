# /// script
# requires-python = ">=3.11"
# dependencies = ["aiohttp==3.14.5", "selectolax==1.0.2", "uvloop==0.24.0"]
# ///
"""The manuals' job with no framework, as floor.py does the shop's."""

import asyncio
import json
from typing import TextIO
from urllib.parse import urljoin
from urllib.robotparser import RobotFileParser

import aiohttp
import job
import uvloop
from selectolax.lexbor import LexborHTMLParser

WORKERS_PER_HOST = 4


async def crawl_host(session: aiohttp.ClientSession, seed: str, output: TextIO) -> None:
    robots = RobotFileParser()
    async with session.get(urljoin(seed, "/robots.txt")) as response:
        robots.parse((await response.text()).splitlines() if response.ok else [])
    links = job.ManualLinks([seed])
    queue: asyncio.Queue[str] = asyncio.Queue()
    queue.put_nowait(seed)

    def process(url: str, body: bytes) -> None:
        page = LexborHTMLParser(body)
        output.write(json.dumps(job.titled(url, page.css_first("title").text())) + "\n")
        for link in links.new_urls(url, [node.attrs["href"] or "" for node in page.css("a[href]")]):
            if robots.can_fetch("*", link):
                queue.put_nowait(link)

    async def work() -> None:
        while True:
            url = await queue.get()
            async with session.get(url, allow_redirects=False) as response:
                if response.status == 200:
                    process(url, await response.read())
            queue.task_done()

    async with asyncio.TaskGroup() as group:
        workers = [group.create_task(work()) for _ in range(WORKERS_PER_HOST)]
        await queue.join()
        for worker in workers:
            worker.cancel()


async def main() -> None:
    args = job.command_line(__doc__, "bare").parse_args()
    with (args.out / "records.jsonl").open("w") as output:
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
            await asyncio.gather(*(crawl_host(session, seed, output) for seed in args.seeds))


if __name__ == "__main__":
    uvloop.run(main())
