"""The digests of a source, which tell what an edit of it has changed."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from thresher.model.context import FILE, INDEXES
from thresher.model.ids import digest
from thresher.source.credential_names import is_rotating_credential
from thresher.source.fields import Field
from thresher.source.records import Record

if TYPE_CHECKING:
    from thresher.source.source import Source

# Raise it when a change to thresher alters what a page yields, to make every page stale.
_EXTRACTION_RULES = "5"


def _sharing_of(records: Sequence[Record]) -> dict[int, Any]:
    """Name the `shared` of these records and their children, for pydantic to leave out."""
    return {
        number: {"shared": True, "children": _sharing_of(record.children)}
        for number, record in enumerate(records)
    }


def revision(source: "Source") -> bytes:
    """Return a digest that changes with any edit of the source, but for its credentials."""
    private = {
        "fetch": {"headers", "cookies", "proxy", "tls"},
        "login": {"fill"},
        "oauth2": {"client_secret"},
    }
    # Without defaults, so that a key which a later release adds changes no revision.
    settings = source.spec.model_dump_json(exclude=private, exclude_defaults=True)
    versions = source.extractor_versions.values()
    files = (*source.input_files.values(), *source.bases.values())
    return digest(source.name, source.text, settings, *versions, *files)


def extractor_versions(source: "Source") -> dict[str, bytes]:
    """Return, for each kind of page, a digest of all that decides what it yields."""
    spec = source.spec
    reading = (spec.locale, spec.timezone, spec.fetch.noarchive)
    encoding = filter(None, [spec.fetch.encoding])
    shared = repr((_EXTRACTION_RULES, source.name, spec.version, *reading, *encoding))
    versions = {name: digest(shared, name, *_rules(source, name)) for name in spec.pages}
    entries = repr((sorted(source.entry_keys), spec.entries))
    return versions | {
        name: digest(shared, name, entries * (name != FILE)) for name in (*INDEXES, FILE)
    }


def _rules(source: "Source", name: str) -> Iterator[str]:
    kind = source.spec.pages[name]
    unread: dict[str, Any] = dict.fromkeys(("match", "priority", "every", "revisit"), True)
    unread["record"] = _sharing_of(kind.record)
    yield kind.model_dump_json(exclude=unread, exclude_defaults=True)
    for file in sorted(source.parsers.get(name, {}).items()):
        yield from file
    for record in filter(source.is_finished_by_join, source.joiners_of(name)):
        yield record.model_dump_json(exclude=_sharing_of([record])[0], exclude_defaults=True)
        for file in sorted(source.code_of(record).items()):
            yield from file
    for record in kind.all_records:
        if record.join:
            joined = source.spec.pages[record.join.page]
            shape = [(name, rule.many) for name, rule in joined.fields.items()]
            yield repr((source.key_of(record), shape, joined.is_standalone))
            if source.is_finished_by_join(record):
                yield str(source.joiner_number(record))


def selection(source: "Source", name: str) -> object:
    """Return all that decides which records and links a kind gives, whatever their values."""
    kind = source.spec.pages.get(name)
    if kind is None:
        return source.spec.entries
    rows = [
        (
            source.table_of(record),
            record.each,
            record.join,
            _key_fields(source, record),
            record.transform,
        )
        for record in kind.all_records
    ]
    verdicts = (kind.empty_if, kind.gone_if)
    return rows, kind.follow, verdicts, source.parsers.get(name), source.spec.locale


def _key_fields(source: "Source", record: Record) -> list[Field]:
    """Return the fields that decide a record's key. Any may, if a part of it is computed."""
    fields = source.fields_of(record)
    key = [fields[name] for name in source.key_of(record)]
    return [*fields.values()] if any(field.formula for field in key) else key


def headers_digest(source: "Source") -> bytes:
    """Return two bytes of a digest of the headers and cookies that may change what a site answers.

    That is enough to notice an edit, and too little to give a secret away. The names of
    ordinary variables count too, as a page that was stored with them masked must be read anew.
    """
    fetch = source.spec.fetch
    pairs = sorted([*fetch.headers.items(), *fetch.cookies.items()])
    sent = [
        f"{name}={source.secrets.expand(value)}"
        for name, value in pairs
        if not is_rotating_credential(name)
    ]
    sent += fetch.share_credentials
    return digest(*sent, fetch.user_agent or "", *source.secrets.ordinary)[:2]
