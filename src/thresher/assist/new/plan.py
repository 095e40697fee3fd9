"""The plan of a draft, which is what was learnt of a site, and its text as a source."""

import re
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from thresher.assist.new.columns import Column, has_value
from thresher.assist.new.examples import IDENTIFIERS
from thresher.assist.new.paging import Paging
from thresher.assist.new.writing import Block, Commented, as_yaml
from thresher.assist.trial import POSITIONAL, Definition
from thresher.extract.document import Document
from thresher.extract.layout.class_names import words_in

_KEYS = (*IDENTIFIERS, "url", "link", "href", "slug", "number", "title", "name", "headline")


@dataclass
class Details:
    """The pages that rows link to."""

    link: Definition  # from a row, or with `alone` from the page
    columns: list[Column]
    pages: list[Document]
    alone: bool = False  # they hold the whole record
    offered: bool = False  # written as a comment


@dataclass
class Plan:
    """How to collect a site: its rows, fields, detail pages, paging and key."""

    document: Document
    locale: str | None
    each: Definition | None = None
    columns: list[Column] = field(default_factory=list)
    details: Details | None = None
    paging: Paging | None = None
    key: list[str] = field(default_factory=list)
    fetch: dict[str, Any] = field(default_factory=dict)
    in_browser: Definition = field(default_factory=dict)  # `wait_for` and `click`
    is_feed: bool = False
    also: dict[str, str] = field(default_factory=dict)  # `feeds` and `sitemaps` that are not used
    notes: list[str] = field(default_factory=list)


def key_among(columns: list[Column]) -> list[str] | None:
    """The fewest fields that tell the records apart, those that look like identifiers first."""

    def rank(column: Column) -> tuple[bool, int, bool]:
        words, kind = words_in(column.name), column.definition.get("type", "text")
        named = [at + 20 * (len(words) > 1) for at, one in enumerate(_KEYS) if one in words[-1:]]
        return kind == "decimal", min(named, default=99), kind != "text"

    def count(chosen: tuple[Column, ...]) -> int:
        return len({repr(row) for row in zip(*(one.values for one in chosen), strict=True)})

    usable = sorted(
        (c for c in columns if all(c.filled) and not c.definition.get("many")), key=rank
    )
    records = count(tuple(columns))
    for size in (1, 2, 3):
        for chosen in combinations(usable[:8], size):
            if count(chosen) == records:
                return [one.name for one in chosen]
    return None


def source_text(plan: Plan, start: str) -> str:
    """Write a plan as the YAML of a source that starts at `start`."""
    source = Block(start=start)
    if plan.locale:
        source["locale"] = Commented(plan.locale, "how the site writes numbers and dates")
    columns = [*plan.columns, *(plan.details.columns if plan.details else ())]
    if any(one.definition.get("type") == "datetime" for one in columns):
        source["timezone"] = Commented("UTC", "of times that name no zone: put in the site's")
    if plan.fetch:
        source["fetch"] = plan.fetch
    if plan.is_feed:
        source["mode"] = Commented("append", "a record stays when it drops off the feed")
    for key, url in plan.also.items():
        source[key] = Commented(url, "another way to find the site's pages", off=True)
    source["pages"] = _kinds(plan)
    heading = ["Drafted by `thresher new`. Check it against the site.", *plan.notes]
    return as_yaml(source, heading)


def _kinds(plan: Plan) -> Block:
    details, paging = plan.details, plan.paging
    name = "listing" if plan.each or details else "page"
    kinds = Block({name: (first := Block(plan.in_browser))})
    onward = [paging.definition | {"page": name}] if paging and paging.key == "follow" else []
    if paging and not onward:
        first["paginate"] = Commented(paging.definition, "how to ask for the next page")
    if details and details.alone:
        links = [details.link | {"page": "detail"}, *onward]
        first["follow"] = Commented(
            links if onward else links[0], "each record's page" + ", and the next" * len(onward)
        )
        kinds["detail"] = Block(record=_record(plan, details.columns))
        return kinds
    if onward:
        first["follow"] = Commented(onward[0], "the next page")
    first["record"] = record = _record(plan, plan.columns)
    if details:
        comment = "to add each row's own page, uncomment this and `detail`" * details.offered
        record["join"] = Commented(details.link | {"page": "detail"}, comment, details.offered)
        kinds["detail"] = Commented(Block(fields=_fields(details.columns)), off=details.offered)
    return kinds


def _record(plan: Plan, columns: list[Column]) -> Block:
    record = Block()
    if plan.key:
        key = plan.key if len(plan.key) > 1 else plan.key[0]
        record["key"] = Commented(key, "what makes a record the same one in the next run")
    if plan.each and columns is plan.columns:
        record["each"] = Commented(plan.each, "one record for each of these")
    record["fields"] = _fields(columns)
    return record


def _fields(columns: list[Column]) -> Block:
    fields = Block()
    for column in columns:
        is_optional = any(one in (None, []) for one in column.values)
        example = next(filter(has_value, column.values), "")
        shown = ", ".join(map(str, example)) if isinstance(example, list) else str(example)
        comment = re.sub(r"(?s)(?<=^.{39}).{2,}", "…", shown.replace("${", "$ {"))
        if column.cost >= POSITIONAL:
            comment += " (by position or style, which a redesign may change)"
        fields[column.name] = Commented(
            column.definition | ({"required": False} if is_optional else {}), comment
        )
    return fields
