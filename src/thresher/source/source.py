"""A source that has passed its checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import regex

from thresher.model import limits, urls
from thresher.model.errors import Problem, SourceError
from thresher.model.ids import digest
from thresher.model.secrets import Secrets, for_url
from thresher.model.table import Column, Table
from thresher.source import starts
from thresher.source.scope import Scope
from thresher.source.spec import Record, Spec

# Raise it when a change to thresher alters what a page yields, to make every page stale.
_EXTRACTION_RULES = "1"


def url_matches(pattern: str, url: str) -> bool:
    """May raise TimeoutError, for a pattern that backtracks without end."""
    return regex.search(pattern, url, timeout=limits.REGEX_SECONDS) is not None


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    spec: Spec = field(repr=False)
    text: str = field(repr=False)  # the YAML, without credentials
    parsers: Mapping[str, Mapping[str, str]] = field(repr=False)  # kind -> file name -> code
    path: Path | None
    secrets: Secrets = field(repr=False)
    unset: tuple[Problem, ...] = field(repr=False)
    warnings: tuple[Problem, ...] = field(repr=False)

    def require_secrets(self) -> None:
        if self.unset:
            raise SourceError(self.unset)

    @property
    def files(self) -> dict[str, str]:
        return {name: code for files in self.parsers.values() for name, code in files.items()}

    @cached_property
    def revision(self) -> bytes:
        settings = self.spec.model_dump_json(exclude={"fetch": {"headers", "cookies", "proxy"}})
        return digest(self.name, self.text, settings, *self.extractor_versions.values())

    @cached_property
    def extractor_versions(self) -> dict[str, bytes]:
        """For each kind of page, a digest of all that decides what it yields."""
        spec = self.spec
        shared = (_EXTRACTION_RULES, self.name, spec.version, spec.locale, spec.timezone)
        return {
            name: digest(
                repr((*shared, spec.fetch.noarchive, name)),
                kind.model_dump_json(exclude={"match"}, exclude_defaults=True),
                *(text for file in sorted(self.parsers.get(name, {}).items()) for text in file),
            )
            for name, kind in spec.pages.items()
        }

    @cached_property
    def starts(self) -> tuple[starts.FirstRequest, ...]:
        requests = [(starts.request_for(start), start.page) for start in self.spec.start]
        return tuple(
            starts.FirstRequest(request, kind or self.kind_for(request.url) or "")
            for request, kind in requests
        )

    @cached_property
    def scope(self) -> Scope:
        return Scope((start.request.url for start in self.starts), self.spec.hosts)

    @cached_property
    def authorizations(self) -> dict[str, str]:
        """By host, for start URLs that hold a user and a password."""
        written = [starts.checked_url(start.url) for start in self.spec.start]
        headers = {url: starts.basic_authorization(url, self.secrets) for url in written}
        return {urls.host_of(url): header for url, header in headers.items() if header}

    @cached_property
    def tables(self) -> dict[str, Table]:
        columns: dict[str, dict[str, Column]] = {}
        for record in self.records:
            for name, rule in record.fields.items():
                table = columns.setdefault(self.table_of(record), {})
                table.setdefault(name, Column(name, rule.type, rule.many))
        return {name: Table(name, tuple(table.values())) for name, table in columns.items()}

    @property
    def records(self) -> list[Record]:
        return [record for kind in self.spec.pages.values() for record in kind.record]

    def table_of(self, record: Record) -> str:
        return record.table or self.name

    def key_fields(self, table: str) -> tuple[str, ...]:
        return next(one.key_fields for one in self.records if self.table_of(one) == table)

    def untracked_fields(self, table: str) -> frozenset[str]:
        records = [one for one in self.records if self.table_of(one) == table]
        return frozenset(name for one in records for name, f in one.fields.items() if not f.track)

    def kind_for(self, url: str) -> str | None:
        url = self.secrets.expand(url, for_url)
        for name, kind in self.spec.pages.items():
            if kind.match is None or url_matches(kind.match, url):
                return name
        return None

    def denies(self, url: str) -> bool:
        return any(url_matches(pattern, url) for pattern in self.spec.deny)
