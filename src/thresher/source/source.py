"""A source that has passed its checks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path

import regex

from thresher.model import limits, urls
from thresher.model.context import FILE, INDEXES
from thresher.model.errors import Problem, SourceError, import_extra
from thresher.model.secrets import Secrets, escape_for_url
from thresher.model.table import FILES, Column, Table
from thresher.source import digests, first_requests, link_variables, starts
from thresher.source.credential_names import is_usual_header
from thresher.source.fields import Field
from thresher.source.finders import Each, Finder
from thresher.source.inputs import Rows
from thresher.source.levels import PLAIN
from thresher.source.records import Record
from thresher.source.requests import Start
from thresher.source.scope import Scope
from thresher.source.spec import Spec
from thresher.source.starts import StartRequest
from thresher.source.tls import Certificates

_compiled = lru_cache(maxsize=1_000)(regex.compile)  # the library's own cache is slow to consult


def url_matches(pattern: str, url: str) -> bool:
    """Search a URL for a pattern. Raises TimeoutError if it backtracks without end."""
    return _compiled(pattern).search(url, timeout=limits.REGEX_SECONDS) is not None


@dataclass(frozen=True, eq=False)
class Source:
    """A checked source: its `spec`, the files that it names, and what follows from them."""

    name: str
    spec: Spec = field(repr=False)
    text: str = field(repr=False)  # the YAML, without credentials
    parsers: Mapping[str, Mapping[str, str]] = field(repr=False)  # kind -> file name -> code
    inputs: Mapping[str, Rows] = field(repr=False)
    input_files: Mapping[str, str] = field(repr=False)  # their rows as JSON, and `fetch.tls.ca`
    path: Path | None
    secrets: Secrets = field(repr=False)
    unset: tuple[Problem, ...] = field(repr=False)
    warnings: tuple[Problem, ...] = field(repr=False)
    certificates: Certificates = field(default_factory=Certificates, repr=False)
    bases: Mapping[str, str] = field(default_factory=dict, repr=False)  # path from here -> YAML

    def require_secrets(self) -> None:
        """Raise SourceError if a variable or certificate that requests need is missing."""
        if self.unset:
            raise SourceError(self.unset)

    def require_extras(self) -> None:
        """Raise UsageError if a field needs an extra that is not installed."""
        parts = {part for kind in self.spec.pages.values() for part in kind.page_parts}
        if parts & {"text", "markdown"} and not find_spec("trafilatura"):
            import_extra("trafilatura", "articles", "Reading a page's main text")
        if FILES.name in self.published_tables and not find_spec("pypdf"):
            import_extra("pypdf", "files", "A `type: file` field")

    @property
    def files(self) -> dict[str, str]:
        """The text of each parser, input and base, by its file's name."""
        code = {name: text for files in self.parsers.values() for name, text in files.items()}
        return {**code, **self.input_files, **self.bases}

    @property
    def stored_copy(self) -> tuple[str, dict[str, str]]:
        """The text and files as they are stored. Unlike `revision`, no release changes them."""
        return self.text, self.files

    @cached_property
    def revision(self) -> bytes:
        """A digest that changes with any edit of the source, but for its credentials."""
        return digests.revision(self)

    @cached_property
    def extractor_versions(self) -> dict[str, bytes]:
        """For each kind of page, a digest of all that decides what it yields."""
        return digests.extractor_versions(self)

    def selection(self, name: str) -> object:
        """Return all that decides which records and links a kind gives, whatever their values."""
        return digests.selection(self, name)

    @cached_property
    def headers_digest(self) -> bytes:
        """A short digest of the headers and cookies that may change what a site answers."""
        return digests.headers_digest(self)

    @cached_property
    def private_headers(self) -> list[str]:
        """The names of its headers that may say who is asking, unlike a browser's usual."""
        return [name for name in self.spec.fetch.headers if not is_usual_header(name)]

    @cached_property
    def starts(self) -> tuple[StartRequest, ...]:
        """The start requests, with any watermark at its first value."""
        return tuple(self.starts_at(None))

    def starts_at(self, watermark: str | None) -> Iterator[StartRequest]:
        """Yield the requests of `start`, `sitemaps` and `feeds`, for this watermark."""
        return first_requests.of_source(self, watermark)

    def requests_for(self, start: Start, watermark: str | None = None) -> Iterator[StartRequest]:
        """Yield the requests of one entry of `start`. A ValueError says what is wrong."""
        return first_requests.of_start(self, start, watermark)

    @cached_property
    def _own_urls(self) -> list[str]:
        """The source's URLs as written, so with any user and password."""
        spec = self.spec
        others = (*spec.listed_sitemaps, *spec.feeds, spec.login, spec.oauth2)
        written = [part.url for part in (*spec.start, *others) if part]
        return [
            url for text in written if (url := urls.absolute(text.strip())) and urls.is_web(url)
        ]

    @cached_property
    def _shared_origins(self) -> list[str]:
        return [f"{name}/" for name in self.spec.fetch.share_credentials if urls.is_web(name)]

    @cached_property
    def scope(self) -> Scope:
        """The hosts that it may reach, and those that may see its credentials."""
        started = (start.request.url for start in self.starts)
        return Scope([*self._own_urls, *self._shared_origins, *started], self.spec.hosts)

    @cached_property
    def authorizations(self) -> dict[str, str]:
        """The Authorization header for each host whose URL holds a user and a password."""
        headers = {url: starts.basic_authorization(url, self.secrets) for url in self._own_urls}
        own = {urls.host_of(url): header for url, header in headers.items() if header}
        first = [*own.values()][:1]
        return {urls.host_of(url): header for url in self._shared_origins for header in first} | own

    def columns_read(self, table: str) -> list[set[frozenset[str]]]:
        """Return the headers that each field reads, for each record of this `each.table`."""

        def headers(field: Finder) -> frozenset[str]:
            return frozenset(finder.column for finder in field.with_fallbacks() if finder.column)

        follows = (follow for kind in self.spec.pages.values() for follow in kind.follow)
        groups: list[tuple[Each | None, list[Finder]]]
        groups = [(record.each, [*record.fields.values()]) for record in self.records]
        groups += [(follow.each, [follow, *follow.vars.values()]) for follow in follows]
        read = (finders for each, finders in groups if each and each.table == table)
        return [set(filter(None, map(headers, finders))) for finders in read]

    @cached_property
    def input_keys(self) -> set[str]:
        """The references to inputs that its fields and links read."""
        kinds = self.spec.pages.values()
        names = {name for kind in kinds for name in link_variables.inherited_by(kind)}
        return {name for name in names if link_variables.is_input(name, self)}

    @cached_property
    def variables_needed(self) -> dict[str, set[str]]:
        """For each kind, the inputs and links' variables that it reads, or may pass on."""
        return link_variables.needed_by_kind(self.spec.pages, self.input_keys)

    @property
    def kinds_that_need_input(self) -> set[str]:
        """The kinds that cannot be read without the inputs or variables that lead to them."""
        needed = self.variables_needed
        return {kind for kind in needed if needed[kind] - {link_variables.EVERY}}

    @cached_property
    def untracked_variables(self) -> set[str]:
        """The links' variables with `track: false`, which do not make a request another page."""
        rules = (rule for kind in self.spec.pages.values() for _, rule, _ in kind.link_rules())
        return {name for rule in rules for name, field in rule.vars.items() if not field.track}

    @cached_property
    def entry_keys(self) -> set[str]:
        """What its fields read from the entries of feeds and sitemaps."""
        return {f.entry for kind in self.spec.pages.values() for f in kind.finders() if f.entry}

    @cached_property
    def leading_kinds(self) -> set[str]:
        """The kinds that may lead to other pages."""
        return {
            name
            for name, kind in self.spec.pages.items()
            if kind.follow or kind.parser or kind.paginate or any(r.join for r in kind.all_records)
        }

    @cached_property
    def discovered_kinds(self) -> set[str]:
        """The kinds that a discovery run reads: they lead on, and are not about one thing."""
        kinds = self.spec.pages
        return {name for name in self.leading_kinds if all(r.each for r in kinds[name].record)}

    @cached_property
    def list_kinds(self) -> set[str]:
        """The kinds whose pages only list rows or links, and are not about one thing."""
        return {*INDEXES} | {
            name
            for name, kind in self.spec.pages.items()
            if kind.paginate
            or (kind.is_standalone and not kind.fields and all(r.each for r in kind.record))
        }

    @cached_property
    def heavy_kinds(self) -> set[str]:
        """The kinds that take too long to extract between requests."""
        kinds = self.spec.pages.items()
        return {FILE, *(name for name, kind in kinds if kind.page_parts & {"text", "markdown"})}

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The tables that its records fill, by name."""
        columns: dict[str, dict[str, Column]] = {}
        for record in self.records:
            for name, rule in self.fields_of(record).items():
                table = columns.setdefault(self.table_of(record), {})
                table.setdefault(name, rule.as_column(name))
        keys = {self.table_of(record): self.key_of(record) for record in self.records}
        return {name: Table(name, tuple(columns[name].values()), keys[name]) for name in columns}

    @property
    def published_tables(self) -> dict[str, Table]:
        """`tables`, and the table of downloads if any field is a file."""
        has_files = any(
            column.type == "file" for table in self.tables.values() for column in table.columns
        )
        return self.tables | ({FILES.name: FILES} if has_files else {})

    @property
    def records(self) -> list[Record]:
        """Every `record` of every kind of page, with its children."""
        return [record for kind in self.spec.pages.values() for record in kind.all_records]

    def kind_of(self, record: Record) -> str:
        """Return the name of the kind of page that has this record."""
        kinds = self.spec.pages.items()
        return next(name for name, kind in kinds if any(r is record for r in kind.all_records))

    def code_of(self, record: Record) -> Mapping[str, str]:
        """Return the Python files of the kind of page that has this record."""
        return self.parsers.get(self.kind_of(record), {})

    def joiners_of(self, kind: str) -> list[Record]:
        """Return the records that join a kind of page."""
        return [record for record in self.records if record.join and record.join.page == kind]

    def is_finished_by_join(self, record: Record) -> bool:
        """Return True if the page that a record joins also computes, transforms or adds rows."""
        has_formulas = any(field.formula for field in self.fields_of(record).values())
        return bool(record.join and (record.children or record.transform or has_formulas))

    def joiner_number(self, record: Record) -> int:
        """Tell a record from others that join the same kind for its table, where that matters."""
        joiners = self.joiners_of(record.join.page) if record.join else []
        alike = [other for other in joiners if self.table_of(other) == self.table_of(record)]
        return alike.index(record) if any(map(self.is_finished_by_join, alike)) else 0

    def table_of(self, record: Record) -> str:
        """Return the name of the table that a record fills."""
        return record.table or self.name

    def fields_of(self, record: Record) -> dict[str, Field]:
        """Return a record's fields, with those of the page that it joins."""
        return record.fields | (self.spec.pages[record.join.page].fields if record.join else {})

    def key_of(self, record: Record) -> tuple[str, ...]:
        """Return the fields of a record's key, which by default are all the tracked ones."""
        fields = self.fields_of(record)
        return record.key or tuple(sorted(name for name, rule in fields.items() if rule.track))

    def fields_in(self, table: str) -> dict[str, Field]:
        """Return the fields of all records that fill a table."""
        records = [record for record in self.records if self.table_of(record) == table]
        return {name: rule for record in records for name, rule in self.fields_of(record).items()}

    def untracked_in(self, table: str) -> list[str]:
        """Return the names of a table's fields that have `track: false`."""
        return [name for name, rule in self.fields_in(table).items() if not rule.track]

    def kind_for(self, url: str) -> str | None:
        """Return the first kind of page that fits a URL, or None."""
        url = self.secrets.expand(url, escape_for_url)
        for name, kind in self.spec.pages.items():
            fits_any_url = not kind.match and (kind.is_standalone or not kind.fields)
            if fits_any_url or (kind.match and url_matches(kind.match, url)):
                return name
        return None

    def route_in(self, url: str) -> str:
        """Return a URL's #/route, if this source can run scripts and so tell routes apart."""
        return "" if set(self.spec.fetch.levels) <= set(PLAIN) else urls.route_of(url)

    def denies(self, url: str) -> bool:
        """Return True if a pattern in `deny` matches the URL."""
        return any(url_matches(pattern, url) for pattern in self.spec.deny)
