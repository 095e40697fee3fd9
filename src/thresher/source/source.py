"""A source that has passed its checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import regex

from thresher.model import limits, urls
from thresher.model.context import FEED, FILE, INDEXES, ROBOTS, SITEMAP, Context
from thresher.model.errors import Problem, SourceError, import_extra
from thresher.model.ids import digest
from thresher.model.request import Request
from thresher.model.secrets import Secrets, escape_for_url
from thresher.model.table import FILES, Column, Table
from thresher.source import link_variables, starts, step_inputs
from thresher.source.credential_names import is_rotating_credential, is_usual_header
from thresher.source.fields import Field
from thresher.source.finders import Each, FieldFinder, Finder
from thresher.source.inputs import Rows, expand_start
from thresher.source.levels import PLAIN
from thresher.source.records import Record
from thresher.source.requests import Start
from thresher.source.scope import Scope
from thresher.source.spec import PageKind, Spec
from thresher.source.starts import StartRequest
from thresher.source.tls import Certificates

# Raise it when a change to thresher alters what a page yields, to make every page stale.
_EXTRACTION_RULES = "5"

_compiled = lru_cache(maxsize=1_000)(regex.compile)  # the library's own cache is slow to consult


def url_matches(pattern: str, url: str) -> bool:
    """Search a URL for a pattern. Raises TimeoutError if it backtracks without end."""
    return _compiled(pattern).search(url, timeout=limits.REGEX_SECONDS) is not None


def is_standalone(kind: PageKind) -> bool:
    """Return True if a kind of page does more than complete the records that join it."""
    return bool(kind.record or kind.follow or kind.parser or kind.paginate)


def page_parts(kind: PageKind) -> set[str]:
    """Return what a kind's fields ask of the page as a whole, such as its title or text."""
    return {
        finder.page for finder in kind.finders() if isinstance(finder, FieldFinder) and finder.page
    }


def _sharing_of(records: Sequence[Record]) -> dict[int, Any]:
    """Name the `shared` of these records and their children, for pydantic to leave out."""
    return {
        number: {"shared": True, "children": _sharing_of(record.children)}
        for number, record in enumerate(records)
    }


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
        parts = {part for kind in self.spec.pages.values() for part in page_parts(kind)}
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
        private = {
            "fetch": {"headers", "cookies", "proxy", "tls"},
            "login": {"fill"},
            "oauth2": {"client_secret"},
        }
        # Without defaults, so that a key which a later release adds changes no revision.
        settings = self.spec.model_dump_json(exclude=private, exclude_defaults=True)
        versions = self.extractor_versions.values()
        files = (*self.input_files.values(), *self.bases.values())
        return digest(self.name, self.text, settings, *versions, *files)

    @cached_property
    def extractor_versions(self) -> dict[str, bytes]:
        """For each kind of page, a digest of all that decides what it yields."""
        spec = self.spec
        reading = (spec.locale, spec.timezone, spec.fetch.noarchive)
        encoding = filter(None, [spec.fetch.encoding])
        shared = repr((_EXTRACTION_RULES, self.name, spec.version, *reading, *encoding))
        versions = {name: digest(shared, name, *self._rules(name)) for name in spec.pages}
        entries = repr((sorted(self.entry_keys), spec.entries))
        return versions | {
            name: digest(shared, name, entries * (name != FILE)) for name in (*INDEXES, FILE)
        }

    def _rules(self, name: str) -> Iterator[str]:
        kind = self.spec.pages[name]
        unread: dict[str, Any] = dict.fromkeys(("match", "priority", "every", "revisit"), True)
        unread["record"] = _sharing_of(kind.record)
        yield kind.model_dump_json(exclude=unread, exclude_defaults=True)
        for file in sorted(self.parsers.get(name, {}).items()):
            yield from file
        for record in filter(self.is_finished_by_join, self.joiners_of(name)):
            yield record.model_dump_json(exclude=_sharing_of([record])[0], exclude_defaults=True)
            for file in sorted(self.code_of(record).items()):
                yield from file
        for record in kind.all_records:
            if record.join:
                joined = self.spec.pages[record.join.page]
                shape = [(name, rule.many) for name, rule in joined.fields.items()]
                yield repr((self.key_of(record), shape, is_standalone(joined)))
                if self.is_finished_by_join(record):
                    yield str(self.joiner_number(record))

    def selection(self, name: str) -> object:
        """Return all that decides which records and links a kind gives, whatever their values."""
        kind = self.spec.pages.get(name)
        if kind is None:
            return self.spec.entries
        rows = [
            (
                self.table_of(record),
                record.each,
                record.join,
                self._key_fields(record),
                record.transform,
            )
            for record in kind.all_records
        ]
        verdicts = (kind.empty_if, kind.gone_if)
        return rows, kind.follow, verdicts, self.parsers.get(name), self.spec.locale

    def _key_fields(self, record: Record) -> list[Field]:
        """Return the fields that decide a record's key. Any may, if a part of it is computed."""
        fields = self.fields_of(record)
        key = [fields[name] for name in self.key_of(record)]
        return [*fields.values()] if any(field.formula for field in key) else key

    @cached_property
    def headers_digest(self) -> bytes:
        """Two bytes of a digest of the headers and cookies that may change what a site answers.

        That is enough to notice an edit, and too little to give a secret away. The names of
        ordinary variables count too, as a page that was stored with them masked must be read anew.
        """
        fetch = self.spec.fetch
        pairs = sorted([*fetch.headers.items(), *fetch.cookies.items()])
        sent = [
            f"{name}={self.secrets.expand(value)}"
            for name, value in pairs
            if not is_rotating_credential(name)
        ]
        sent += fetch.share_credentials
        return digest(*sent, fetch.user_agent or "", *self.secrets.ordinary)[:2]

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
        spec = self.spec
        origins: dict[str, None] = {}
        for start in spec.start:
            for first in self.requests_for(start, watermark):
                origins[urls.origin_of(first.request.url)] = None
                yield from [first] if first.kind else []
        for kind, indexes in ((SITEMAP, spec.listed_sitemaps), (FEED, spec.feeds)):
            for index in indexes:
                request = starts.request_for(Start(url=index.url))
                yield StartRequest(request, kind, Context(entry_kind=index.page))
        for auto in (sitemap for sitemap in spec.sitemaps if sitemap.url == "auto"):
            for origin in origins:
                yield StartRequest(
                    Request(f"{origin}/robots.txt"), ROBOTS, Context(entry_kind=auto.page)
                )

    def requests_for(self, start: Start, watermark: str | None = None) -> Iterator[StartRequest]:
        """Yield the requests of one entry of `start`. A ValueError says what is wrong."""
        if self.spec.watermark and watermark is None:
            watermark = self.spec.watermark.start
        entered = step_inputs.entered_after(start, self)
        for filled, values in expand_start(start, self.inputs, self.input_keys, watermark, entered):
            request = starts.request_for(filled)
            if route := self.route_in(urls.absolute(filled.url.strip()) or ""):
                request = msgspec.structs.replace(request, url=request.url + route)
            kind = start.page or self.kind_for(request.url)
            if kind is not None:
                yield StartRequest(request, kind, Context(variables=values))
            elif any(sitemap.url == "auto" for sitemap in self.spec.sitemaps):
                yield StartRequest(request, "")  # it only names the host
            else:
                raise ValueError(
                    f"{request.url} fits no kind of page. Widen a `match`, or set `page`."
                )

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
            or (is_standalone(kind) and not kind.fields and all(r.each for r in kind.record))
        }

    @cached_property
    def heavy_kinds(self) -> set[str]:
        """The kinds that take too long to extract between requests."""
        kinds = self.spec.pages.items()
        return {FILE, *(name for name, kind in kinds if page_parts(kind) & {"text", "markdown"})}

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
            fits_any_url = not kind.match and (is_standalone(kind) or not kind.fields)
            if fits_any_url or (kind.match and url_matches(kind.match, url)):
                return name
        return None

    def route_in(self, url: str) -> str:
        """Return a URL's #/route, if this source can run scripts and so tell routes apart."""
        return "" if set(self.spec.fetch.levels) <= set(PLAIN) else urls.route_of(url)

    def denies(self, url: str) -> bool:
        """Return True if a pattern in `deny` matches the URL."""
        return any(url_matches(pattern, url) for pattern in self.spec.deny)
