"""Checks between the parts of a source, which pydantic cannot make on one section alone.

Most read the raw data and pass over what is malformed, so that one run reports every error.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from thresher.model.secrets import Secrets, escape_for_url
from thresher.source import link_variables, proxies
from thresher.source.child_checks import child_errors
from thresher.source.fetching import Fetch
from thresher.source.finders import Each
from thresher.source.inputs import TEMPLATE, resolve_reference
from thresher.source.levels import BUILT_IN, FREE
from thresher.source.raw_records import entries, mapping, records_of
from thresher.source.records import Share
from thresher.source.requests import Start
from thresher.source.selectors import checked_regex
from thresher.source.source import Source, url_matches
from thresher.source.starts import checked_url, request_for
from thresher.source.suggestions import choices, suggestion
from thresher.source.yamlfile import Location, Message

_RULES = {"type", "required", "many", "min", "max", "pattern", "one_of", "format", "nulls"}
_RULES |= {"track", "replace", "map", "from"}
_MAX_FIELD_NAME = 63  # bytes: PostgreSQL cuts a longer column name short


def data_errors(data: dict[str, Any], name: str, secrets: Secrets) -> Iterator[Message]:
    """Yield the location and message of each error in a source's raw data."""
    kinds = mapping(data.get("pages"))
    yield from _check_requests(data, kinds, secrets)
    tables: dict[str, list[dict[str, Any]]] = {}
    for kind_name, kind in kinds.items():
        kind, kind_at = mapping(kind), ("pages", kind_name)
        if kind_name.startswith("_"):
            yield kind_at, 'a kind of page cannot start with "_". Rename it.'
        yield from _check_fields(kind_at, mapping(kind.get("fields")), may_be_bare=False)
        for at, follow in entries(kind, kind_at, "follow"):
            yield from _check_known_kind(_place_of_page(at, follow), _page_of(follow), kinds)
        for raw in records_of(kind, kind_at):
            at, record = raw.at, raw.written
            bare = bool("parser" in kind or raw.parent or record.keys() & {"each", "transform"})
            yield from child_errors(raw, name)
            yield from _check_fields(at, mapping(record.get("fields")), may_be_bare=bare)
            yield from _check_join(at, record, kinds)
            joined = mapping(kinds.get(str(_page_of(record.get("join")))))
            fields = mapping(record.get("fields")) | mapping(joined.get("fields"))
            record = record | {"fields": fields}
            yield from _check_key(at, record)
            others = tables.setdefault(str(raw.table or name), [])
            yield from _check_same_table(at, record, others)
            others.append(record)
    proxy = mapping(data.get("fetch")).get("proxy")
    yield from proxies.errors(proxy, secrets)


def source_errors(source: Source) -> Iterator[Message]:
    """Yield the errors that can be found only once the rest of a source is right."""
    spec = source.spec
    for name, kind in spec.pages.items():
        at = ("pages", name)
        rows = [finder for finder in kind.finders() if isinstance(finder, Each)]
        has_table = any(each.table or each.json_ or each.response for each in rows)
        if kind.needs_browser and set(spec.fetch.levels) <= set(BUILT_IN) - {"browser"}:
            cause = "`steps`, `scroll`, `click` and `response` need a browser"
            yield at, f"{cause}. Add it: fetch: {{levels: [http, browser]}}"
        for finder in kind.finders():
            if finder.column and not has_table:
                yield at, "`column` reads a table's row. Set `each: {table: SELECTOR}`."
            if finder.entry and not (spec.sitemaps or spec.feeds):
                yield at, "`entry` reads a feed or a sitemap. Add one, or remove it."
            try:
                if finder.input:
                    resolve_reference(finder.input, source.inputs)
            except ValueError as error:
                yield at, f"input: {error}"
                return
    for number, start in enumerate(spec.start):
        try:
            deque(source.requests_for(start), 0)
        except (ValueError, TimeoutError) as error:
            yield ("start", number), f"start: {error}"
    yield from link_variables.errors(source)
    yield from _check_sharing(source)
    if spec.fetch.tls:
        yield from _check_tls(spec.fetch)
    if spec.watermark:
        fields = [column.name for table in source.tables.values() for column in table.columns]
        if spec.watermark.field not in fields:
            wrong = spec.watermark.field
            yield ("watermark", "field"), f'there is no field "{wrong}". {choices(wrong, fields)}'
        if "{watermark}" not in spec.model_dump_json(include={"start"}):
            yield ("watermark",), 'nothing uses this watermark. Put "{watermark}" in `start`.'
        if spec.mode == "snapshot":
            yield ("mode",), "with a watermark, a snapshot would remove all that is old. Remove it."


def watermark_order_errors(source: Source) -> Iterator[Message]:
    """Yield an error if the watermark's greatest value need not be its latest."""
    name = source.spec.watermark and source.spec.watermark.field
    found = [
        (table, column)
        for table in source.tables.values()
        for column in table.columns
        if column.name == name and not column.is_ordered
    ]
    if not found:
        return
    column, types = found[0][1], "`type: integer`, `decimal`, `date` or `datetime`"
    if column.many:
        cause = "holds several values"
    elif column.type == "text":
        cause = 'is text, in which "9" comes after "10"'
    else:
        cause = f"has `type: {column.type}`, which has no order"
    if column.many or column.type != "text":
        remedy = f"Name a field that holds one value, of {types}."
    elif any(name in table.key for table, _ in found):
        # With another type it would be another key, and each published record would be there twice.
        remedy = (
            "It is in the key, so leave it as it is. Add a field that reads the same value, with "
            f"`track: false` and {types}, and name that one here."
        )
    else:
        remedy = f"Give it {types}."
    yield ("watermark", "field"), f'"{name}" {cause}, so the watermark could stick. {remedy}'


def _check_tls(fetch: Fetch) -> Iterator[Message]:
    """Refuse each level that would ignore `fetch.tls`."""
    at, engine = ("fetch", "tls"), fetch.browser.engine
    for level in fetch.levels:
        if level == "browser" and engine != "chromium":
            remedy = "Set `browser.engine: chromium`, or remove `tls`."
            yield at, f"tls: {engine} cannot use it. {remedy}"
        elif level not in FREE:
            yield at, f"tls: {level} cannot use it. Take {level} out of `levels`, or remove `tls`."


def _check_sharing(source: Source) -> Iterator[Message]:
    shares: dict[str, Share] = {}
    feeding: dict[str, str] = {}
    for kind_name, kind in source.spec.pages.items():
        tops = enumerate(kind.record)
        for place, record in (pair for n, top in tops for pair in top.with_places(("record", n))):
            if (share := record.shared) is None:
                continue
            at, table = ("pages", kind_name, *place, "shared"), source.table_of(record)
            if share.table == source.name or share.table.startswith("_"):
                cause = 'a shared table cannot have the name of a source, or start with "_"'
                yield at, f"{cause}. Rename it."
            if shares.setdefault(table, share) != share:
                yield at, "another record fills this table, and shares it differently. Keep one."
            if feeding.setdefault(share.table, table) != table:
                cause = f'the table "{feeding[share.table]}" already feeds "{share.table}"'
                yield at, f"{cause}. Give both records one `table`."
            columns = {column.name: column for column in source.tables[table].columns}
            for name in share.match:
                if name not in columns:
                    yield at, f'match: there is no field "{name}". {choices(name, columns)}'
                elif columns[name].many or columns[name].type == "json":
                    yield at, f'match: "{name}" holds several values. Name a field that holds one.'


def _check_requests(
    data: dict[str, Any], kinds: dict[str, Any], secrets: Secrets
) -> Iterator[Message]:
    # A misspelt or empty `start` has an error of its own.
    given = [key for key in data if data[key] or key not in ("sitemaps", "feeds")]
    if not any(suggestion(key, ["start", "sitemaps", "feeds"]) for key in given):
        yield (), "`start` is missing. Add it, like this: start: https://example.com/"
    if "login" in data and "oauth2" in data:
        yield ("oauth2",), "a source signs in one way. Keep `login` or `oauth2`."
    is_auto = False
    for key in ("sitemaps", "feeds", "login", "oauth2"):
        for at, entry in entries(data, (), key):
            url = entry if isinstance(entry, str) else mapping(entry).get("url")
            yield from _check_known_kind((*at, "page"), mapping(entry).get("page"), kinds)
            is_auto |= (key, url) == ("sitemaps", "auto")
            try:
                if isinstance(url, str) and (key, url) != ("sitemaps", "auto"):
                    checked_url(url)
            except ValueError as error:
                yield (*at, "url"), f"{key}: {error}"
    if is_auto and not data.get("start"):
        yield ("sitemaps",), "`auto` reads the robots.txt of the hosts in `start`. Add a `start`."
    for at, start in entries(data, (), "start"):
        yield from _check_start(
            at, start, kinds, secrets, must_fit=not is_auto, has_inputs="inputs" in data
        )


def data_warnings(data: dict[str, Any]) -> Iterator[Message]:
    """Yield a warning for each kind that no URL reaches, and each record with no key."""
    keys = ("start", "sitemaps", "feeds")
    leads = [entry for key in keys for _, entry in entries(data, (), key)]
    for kind in data["pages"].values():
        leads += [record.written.get("join") for record in records_of(kind, ())]
        leads += [follow for _, follow in entries(kind, (), "follow")]
    named = {_page_of(lead) for lead in leads}
    has_parser = any(kind.get("parser") for kind in data["pages"].values())
    takes_all = None
    for name, kind in data["pages"].items():
        if takes_all and name not in named and not has_parser:
            cause = f'"{takes_all}" has no `match` and comes first, so no URL reaches "{name}"'
            yield ("pages", name), f'{cause}. Give "{takes_all}" a `match`, or move it last.'
        takes_all = takes_all or (None if kind.get("match") or set(kind) == {"fields"} else name)
        for at, record, *_ in records_of(kind, ("pages", name)):
            if not record.get("key"):
                cause = "this record has no `key`, so a changed value makes a new record"
                yield at, f"{cause}. Name the field that identifies it."


def _check_start(
    at: Location,
    start: Any,
    kinds: dict[str, Any],
    secrets: Secrets,
    *,
    must_fit: bool,
    has_inputs: bool,
) -> Iterator[Message]:
    start = {"url": start} if isinstance(start, str) else mapping(start)
    yield from _check_known_kind((*at, "page"), start.get("page"), kinds)
    if not isinstance(start.get("url"), str) or (has_inputs and TEMPLATE.search(str(start))):
        return
    try:
        url = checked_url(start["url"])
    except ValueError as error:
        yield (*at, "url"), f"start: {error}"
        return
    if "page" in start or not must_fit:
        return
    with suppress(ValueError):
        url = request_for(Start.model_validate(start)).url
    if kinds and not any(
        _kind_matches(kind, secrets.expand(url, escape_for_url)) for kind in kinds.values()
    ):
        remedy = "Widen a `match`, or name the kind: {url: …, page: " + next(iter(kinds)) + "}"
        yield at, f"this start URL fits no kind of page. {remedy}"


def _kind_matches(kind: Any, url: str) -> bool:
    pattern = mapping(kind).get("match")
    try:
        return not isinstance(pattern, str) or url_matches(checked_regex(pattern), url)
    except (ValueError, TimeoutError):
        return True


def _check_known_kind(at: Location, kind: Any, kinds: dict[str, Any]) -> Iterator[Message]:
    if isinstance(kind, str) and kinds and kind not in kinds:
        yield at, f'there is no kind of page "{kind}". {choices(kind, kinds)}'


def _check_join(at: Location, record: dict[str, Any], kinds: dict[str, Any]) -> Iterator[Message]:
    name = _page_of(record.get("join"))
    yield from _check_known_kind(_place_of_page((*at, "join"), record.get("join")), name, kinds)
    if isinstance(name, str) and name in kinds:
        theirs = {field.lower() for field in mapping(mapping(kinds[name]).get("fields"))}
        if not theirs:
            cause = f'"{name}" has nothing to complete a record with'
            yield (*at, "join"), f"{cause}. Give it `fields`."
        for field in mapping(record.get("fields")):
            if field.lower() in theirs:
                yield (*at, "fields", field), f'"{name}" has a field "{field}" too. Rename one.'


def _check_key(at: Location, record: dict[str, Any]) -> Iterator[Message]:
    fields = mapping(record.get("fields"))
    for key_at, key in entries(record, at, "key"):
        if isinstance(key, str) and fields and key not in fields:
            yield key_at, f'the key "{key}" is not a field. {choices(key, fields)}'
        elif isinstance(key, str) and mapping(fields.get(key)).get("track") is False:
            yield key_at, f'the key "{key}" has `track: false`. Remove one or the other.'
    tracked = [name for name in fields if mapping(fields[name]).get("track") is not False]
    if fields and not tracked and not record.get("key"):
        yield at, "no field is tracked, so nothing tells two records apart. Add a `key`."


def _check_fields(at: Location, fields: dict[str, Any], *, may_be_bare: bool) -> Iterator[Message]:
    seen: dict[str, str] = {}
    for name, field in fields.items():
        field_at = (*at, "fields", name)
        if not name.strip() or name.startswith("_") or not name.isprintable():
            yield field_at, 'a field needs a printable name that does not start with "_".'
        elif len(name.encode()) > _MAX_FIELD_NAME:
            yield field_at, f"this name is over {_MAX_FIELD_NAME} bytes. Shorten it."
        elif seen.setdefault(name.lower(), name) != name:
            yield field_at, f'"{name}" and "{seen[name.lower()]}" are one name in SQL. Rename one.'
        if isinstance(field, dict) and set(field) <= _RULES and not may_be_bare:
            yield field_at, f"{name}: say where its value is, with `css`, `xpath` or `json`."
        compared = mapping(field).get("near_duplicate_of")
        if isinstance(compared, str) and (compared not in fields or compared == name):
            yield field_at, f'there is no field "{compared}" beside it. {choices(compared, fields)}'


def _check_same_table(
    at: Location, record: dict[str, Any], others: list[dict[str, Any]]
) -> Iterator[Message]:
    """Records that fill one table must agree on its key and on each column's type."""
    remedy = "Make them agree, or give this record its own `table`."
    for other in others:
        if _key_of(record) != _key_of(other):
            yield (*at, "key"), f"another record fills this table with a different key. {remedy}"
        theirs = mapping(other.get("fields"))
        for name, field in mapping(record.get("fields")).items():
            if name in theirs and _shape(field) != _shape(theirs[name]):
                cause = f'another record gives "{name}" a different type in this table'
                yield (*at, "fields", name), f"{cause}. {remedy}"


def _page_of(lead: Any) -> Any:
    """Return the kind of page that a start or a link names, which may be in its `request`."""
    return mapping(lead).get("page") or mapping(mapping(lead).get("request")).get("page")


def _place_of_page(at: Location, lead: Any) -> Location:
    return (*at, "page") if "page" in mapping(lead) else (*at, "request", "page")


def _key_of(record: dict[str, Any]) -> list[Any]:
    named = [key for _, key in entries(record, (), "key")]
    return named or sorted(mapping(record.get("fields")))


def _shape(field: Any) -> tuple[Any, ...]:
    field = mapping(field)
    inner = {name: _shape(subfield) for name, subfield in mapping(field.get("fields")).items()}
    usual = "json" if inner else "integer" if field.get("position") else "text"
    return field.get("type", usual), field.get("many", False), inner
