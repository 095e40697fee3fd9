"""The variables that links carry: which of them each kind of page needs, and their errors."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from thresher.model import urls
from thresher.model.secrets import PLACEHOLDER
from thresher.source import step_inputs, templates
from thresher.source.credential_names import is_credential_header
from thresher.source.inputs import TEMPLATE, resolve_reference
from thresher.source.links import Follow, LinkRule
from thresher.source.requests import LinkRequest
from thresher.source.spec import PageKind
from thresher.source.suggestions import choices
from thresher.source.yamlfile import Location, Message, scalars

if TYPE_CHECKING:
    from thresher.source.source import Source

EVERY = "*"  # among a kind's variables: a parser may read any

_OF_AN_ELEMENT = re.compile(r"(?:[\w-]+\()?\s*(?:\.|\.\.(?:/.*)?|@[\w-]+|text\(\))?\s*\)?")
_ALMOST = re.compile(r"\{\{\s*([^{}]+?)\s*\}\}|(?<![$\w])\{([^{}]+)\}")
_SET_BY_THE_CLIENT = ("host", "content-length", "transfer-encoding", "proxy-authorization")


def inherited_by(kind: PageKind) -> set[str]:
    """Return the variables that a kind reads itself, which the way to its page must give."""
    names = {name for finder in kind.finders() if (name := finder.input or finder.var)}
    names |= kind.step_variables
    for _, rule, row_fields in kind.link_rules():
        names |= templates.names_used(rule.request) - {*rule.vars, *row_fields}
    return names | ({EVERY} if kind.parser else set())


def needed_by_kind(kinds: dict[str, PageKind], inputs: set[str]) -> dict[str, set[str]]:
    """Return the variables that each kind reads, or passes on to a kind that may."""
    needed = {name: inherited_by(kind) for name, kind in kinds.items()}
    for _ in kinds:
        for name, kind in kinds.items():
            needed[name] = needed[name].union(*needed.values() if kind.parser else ())
            for _, rule, _ in kind.link_rules():
                onward = [needed.get(rule.page, set())] if rule.page else needed.values()
                needed[name] |= set().union(*onward) - set(rule.vars)
    # Stored pages are known by all their inputs, or by none.
    return {name: names | inputs if names & inputs else names for name, names in needed.items()}


def errors(source: "Source") -> Iterator[Message]:
    """Yield an error for each variable or placeholder that nothing gives, or that is miswritten."""
    kinds = source.spec.pages
    declared = {name for kind in kinds.values() for _, r, _ in kind.link_rules() for name in r.vars}
    code = "".join(text for files in source.parsers.values() for text in files.values())

    def is_given(name: str) -> bool:
        is_in_a_parser = re.search(rf"""["']{re.escape(name)}["']|\b{re.escape(name)}=""", code)
        return name in declared or bool(is_in_a_parser) or is_input(name, source)

    yield from step_inputs.errors(source, is_given, declared)
    for kind_name, kind in kinds.items():
        lacking = {f.var for f in kind.finders() if f.var and not is_given(f.var)}
        written = scalars(kind.model_dump(mode="json"), ("pages", kind_name)) if lacking else ()
        for at, name in written:
            if at[-1] == "var" and name in lacking:
                hint = choices(name, declared) if declared else "Add it to a link's `vars`."
                yield at, f'var: no link has a variable "{name}". {hint}'
        for place, rule, row_fields in kind.link_rules():
            at = ("pages", kind_name, *place)
            yield from _vars_errors(at, rule)
            if rule.request is None:
                continue
            known = {*declared, *row_fields, *source.inputs}
            for where, text in templates.texts_in(rule.request):
                for name in templates.names_in(text):
                    if name not in row_fields and not is_given(name):
                        hint = choices(name, known) if known else "Add it to `vars`."
                        yield (*at, "request", *where), f"nothing fills {{{name}}}. {hint}"
                if message := _miswritten(where, text, known):
                    yield (*at, "request", *where), message
            yield from _unquoted(rule.request.json_, (*at, "request", "json"), known)
            is_constant = not (rule.finds or rule.request.from_form)
            if is_constant and not templates.names_used(rule.request) and not _is_per_page(rule):
                cause = "this request has no placeholder, so it is the same for every row"
                yield (*at, "request"), f'{cause}. Put in one, such as "{{id}}".'
            if _is_per_page(rule) and _leads_to(kind_name, rule, source):
                yield from _untracked_cursor(at, rule)


def warnings(source: "Source") -> Iterator[Message]:
    """Yield a warning for each request to a host that is out of scope, or gets no credentials."""
    for kind_name, kind in source.spec.pages.items():
        for place, rule, _ in kind.link_rules():
            url = urls.absolute((rule.request and rule.request.url) or "") or ""
            if not (rule.request and urls.is_web(url)) or "{" in urls.host_of(url):
                continue
            at, origin = ("pages", kind_name, *place, "request", "url"), urls.origin_of(url)
            if not source.scope.admits(url):
                yield at, f"{origin} is out of scope, so this is never sent. Add it to `hosts`."
            elif _has_credentials(rule.request) and not source.scope.owns(url):
                cause = f"{origin} is not sent this request's credentials"
                yield (
                    at,
                    f"{cause}. If it may have the source's, add it to fetch.share_credentials.",
                )


def is_input(name: str, source: "Source") -> bool:
    """Return True if a name refers to one of the source's inputs, or to a column of one."""
    try:
        resolve_reference(name, source.inputs)
    except ValueError:
        return False
    return True


def _is_per_page(rule: LinkRule) -> bool:
    return isinstance(rule, Follow) and rule.each is None


def _leads_to(kind_name: str, rule: LinkRule, source: "Source") -> bool:
    """Return True if a rule's request is known to lead to a page of this kind."""
    if rule.page or not rule.request:
        return rule.page == kind_name
    if not rule.request.url:
        return True
    url = urls.resolver(source.spec.start[0].url if source.spec.start else "")(rule.request.url)
    return url is not None and source.kind_for(url) == kind_name


def _untracked_cursor(at: Location, rule: LinkRule) -> Iterator[Message]:
    """Yield an error if only untracked variables tell a list's next page from this one."""
    own = sorted(templates.names_used(rule.request) & rule.vars.keys())
    if own and not (rule.finds or any(rule.vars[name].track for name in own)):
        cause = f"{own[0]}: nothing else tells this request from the last, so paging would stop"
        remedy = "Remove `track: false`, or give the page that it leads to a kind of its own"
        yield (*at, "vars", own[0], "track"), f"{cause}. {remedy}."


def _vars_errors(at: Location, rule: LinkRule) -> Iterator[Message]:
    for name, field in rule.vars.items():
        field_at = (*at, "vars", name)
        is_bare = not (field.places or field.json_ or field.regex or field.formula or field.fields)
        if not re.fullmatch(r"\w[\w-]*", name):
            yield field_at, "a variable's name has only letters, digits, _ and -. Rename it."
        elif field.type == "file" or field.near_duplicate_of:
            yield field_at, f"{name}: that is for a record's field. Remove it."
        elif _is_per_page(rule) and (is_bare or _OF_AN_ELEMENT.fullmatch(field.xpath or "//")):
            cause = f"{name}: with no `each`, it is read once from the whole page"
            yield field_at, f"{cause}. For a value from each link, put their selector in `each`."


def _miswritten(where: Location, text: str, known: set[str]) -> str | None:
    """Return an error for text that was surely meant as a placeholder, and would be sent as is."""
    if where[0] == "headers" and str(where[1]).lower() in _SET_BY_THE_CLIENT:
        return f"a page cannot set {where[1]}. Remove it." if templates.names_in(text) else None
    rest = PLACEHOLDER.sub("", text)
    for found in _ALMOST.finditer(rest):
        name = (found[1] or found[2]).strip()
        is_whole_value = where[0] == "url" or found[0] == rest.strip()
        if name in known and not TEMPLATE.fullmatch(f"{{{name}}}"):
            return (
                f'"{name}" cannot be a placeholder. Read its value under `vars`, by a plain name.'
            )
        if name in known and (found[1] or (is_whole_value and name != found[2])):
            return f"a placeholder has single braces and no spaces. Write {{{name}}}."
    if where[0] == "url" and re.search("[{}]", TEMPLATE.sub("", rest.partition("?")[0])):
        return "this URL has a stray brace. Write a placeholder as {name}."
    return None


def _unquoted(value: Any, at: Location, known: set[str]) -> Iterator[Message]:
    """Yield an error for `id: {id}`, which YAML reads as a mapping with an empty value."""
    if isinstance(value, dict) and list(value.values()) == [None] and at[-1] != "json":
        if (name := next(iter(value))) in known:
            yield at, f'a placeholder needs quotes. Write "{{{name}}}".'
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unquoted(item, (*at, key), known)


def _has_credentials(request: LinkRequest) -> bool:
    has_secret = any(PLACEHOLDER.search(text) for _, text in templates.texts_in(request))
    return has_secret or any(is_credential_header(*header) for header in request.headers.items())
