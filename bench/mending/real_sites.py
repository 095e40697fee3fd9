"""Sites made of real pages, read where they lie. One whose files are missing is left out.

The manuals are Debian's python3.11-doc and postgresql-doc-15. The rest is in ../shared/cases.
"""

import gzip
import json
from datetime import date, timedelta
from pathlib import Path

import turbohtml
from turbohtml import Document, Element

from mending.marked import Column, Site, mark

_PYTHON = Path("/usr/share/doc/python3.11/html")
_POSTGRES = Path("/usr/share/doc/postgresql-doc-15/html")
_CASES = Path(__file__).resolve().parents[3] / "shared" / "cases"
_HEAD = "start: ORIGIN{}\nfetch: {{rate: unlimited, concurrency: 4}}\npages:"


def _read(path: Path) -> Document:
    data = path.read_bytes()
    return turbohtml.parse((gzip.decompress(data) if path.suffix == ".gz" else data).decode())


def _site(name: str, kinds: str, columns: dict[str, Column], pages: dict[str, Document]) -> Site:
    """The first page is the start, and the first column the key."""
    start, html = next(iter(pages)), {path: page.html for path, page in pages.items()}
    return Site(name, _HEAD.format(start) + kinds, start, next(iter(columns)), columns, html, True)


def _texts(*names: str) -> dict[str, Column]:
    return dict.fromkeys(names, Column())


def sql_commands() -> Site:
    """PostgreSQL's list of commands, cut to 24, and the page of each."""
    index = _read(_POSTGRES / "sql-commands.html")
    pages = {"/sql-commands.html": index}
    for entry in index.select("dl.toc > dt"):
        link = entry.select_one("a")
        if len(pages) > 24 or not link.text.startswith("DROP"):
            entry.decompose()
            continue
        link.attrs["truth-link"] = "detail"
        page = pages[f"/{link.attr('href')}"] = _read(_POSTGRES / link.attr("href"))
        name = mark(page.select_one(".refnamediv .refentrytitle"), "command")
        page.select_one(".refentry").attrs["truth-row"] = name
        mark(page.select_one(".refnamediv p"), "purpose")
        mark(page.select_one("pre.synopsis"), "synopsis")
    kinds = """
  index:
    match: sql-commands
    follow: .toc .refentrytitle > a
  command:
    match: /sql-drop
    record:
      key: command
      fields:
        command: .refnamediv .refentrytitle
        purpose: .refnamediv > p
        synopsis: pre.synopsis
"""
    return _site("sql_commands", kinds, _texts("command", "purpose", "synopsis"), pages)


def error_codes() -> Site:
    """PostgreSQL's table of error codes, with its headings between the rows. Cut to 80."""
    page = _read(_POSTGRES / "errcodes-appendix.html")
    for row in page.select("table.table tbody tr")[80:]:
        row.decompose()
    for row in page.select("table.table tbody tr:has(.symbol)"):
        row.attrs["truth-row"] = mark(row.select_one(".literal"), "code")
        mark(row.select_one(".symbol"), "condition")
    kinds = """
  codes:
    record:
      key: code
      each: table.table tr:has(code.symbol)
      fields:
        code: td:first-child > code
        condition: code.symbol
"""
    return _site("error_codes", kinds, _texts("code", "condition"), {"/errcodes.html": page})


def modules() -> Site:
    """Python's index of modules, cut to 70 lines. A few have no summary."""
    page = _read(_PYTHON / "py-modindex.html")
    for row in page.select("table.modindextable tr")[70:]:
        row.decompose()
    for row in page.select("table.modindextable tr:has(code.xref)"):
        row.attrs["truth-row"] = mark(row.select_one("code.xref"), "module")
        if (summary := row.select_one("td:last-child > em")).text.strip():
            mark(summary, "summary")
    kinds = """
  index:
    record:
      key: module
      each: .modindextable tr:has(code.xref)
      fields:
        module: code.xref
        summary: {css: "td:last-child > em", required: false}
"""
    return _site("modules", kinds, _texts("module", "summary"), {"/modules.html": page})


def c_functions() -> Site:
    """The functions on one page of Python's C API."""
    page = _read(_PYTHON / "c-api" / "dict.html")
    for row in page.select("dl.c.function"):
        row.attrs["truth-row"] = mark(row.select_one(".sig-name"), "function")
        mark(row.select_one("dd > p"), "summary")
    kinds = """
  api:
    record:
      key: function
      each: dl.c.function
      fields:
        function: .sig-name
        summary: dd > p
"""
    return _site("c_functions", kinds, _texts("function", "summary"), {"/dict.html": page})


def news() -> Site:
    """One saved article's page, filled with the opening words of 22 others and made-up dates."""
    folder = _CASES / "articles"
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_bytes().splitlines()]
    frame = _read(folder / next(one["file"] for one in cases if one["id"].startswith("1ee91d1f")))
    pages, links = {}, ""
    for n, case in enumerate(cases[:22]):
        page, words = turbohtml.parse(frame.html), case["expected"]["articleBody"].split()
        day = date(2019, 11, 1) + timedelta(days=n * 5 % 17)
        page.select_one("h1").text = page.select_one("title").text = " ".join(words[:8])
        page.select_one("h4.author").text = " ".join(words[8:11])
        time = Element("span", {"class": "day"})
        time.text = f"{day:%B %d, %Y}"
        page.select_one("time").replace_with(time)
        page.select_one("body").attrs["truth-row"] = mark(page.select_one("h1"), "headline")
        mark(page.select_one("h4.author"), "speaker")
        mark(time, "published", str(day))
        pages[f"/a/{n}"] = page
        links += f'<li><a class="story" truth-link="detail" href="/a/{n}">Story {n}</a></li>'
    index = turbohtml.parse(f"<!doctype html><title>News</title><ul>{links}</ul>")
    kinds = """
  story:
    match: /a/
    record:
      key: headline
      fields:
        headline: h1.pg-title
        speaker: h4.author
        published: {css: .day, type: date}
  index: {match: /news, follow: a.story}
locale: en-US
"""
    columns = _texts("headline", "speaker") | {"published": Column("date", "{:%B %d, %Y}".format)}
    return _site("news", kinds, columns, {"/news": index} | pages)


SITES = (sql_commands, error_codes, modules, c_functions, news)
