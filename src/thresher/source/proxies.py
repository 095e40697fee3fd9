"""`fetch.proxy`: the proxies that its URLs and variables name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import SplitResult, quote, urlsplit

from pydantic import PlainValidator

from thresher.model.ids import digest
from thresher.model.secrets import PLACEHOLDER, Secrets
from thresher.source.yamlfile import Location

PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}

# A password may have a comma too, so only one before a scheme ends a URL.
_BETWEEN_URLS = re.compile(r"""["']?(?:[\s,;]*\s[\s,;]*|[,;]+(?=["']?\w+://))["']?""")
_AROUND_URLS = re.compile(r"""^\[?\s*["']|["']\s*\]?$|[,;]$""")  # as in a JSON list
_HOST = re.compile(r"[\w.-]+|[\da-f:.]+")
_EXAMPLE = "such as http://user:${PASSWORD}@proxy.example:8080 or socks5://proxy.example:1080"


def _one_or_several(value: object) -> str | tuple[str, ...]:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and value and all(isinstance(url, str) for url in value):
        return tuple(value)
    raise ValueError(f"expected a proxy's URL or a list of them, {_EXAMPLE}")


ProxyUrls = Annotated[
    str | tuple[str, ...], PlainValidator(_one_or_several, json_schema_input_type=str | list[str])
]


@dataclass(frozen=True)
class Proxy:
    """One proxy of a source."""

    url: str = field(repr=False)  # with its user and password
    name: str  # without them, and so fit to store and show
    session: int  # the number of the session that uses it


def written(setting: str | Sequence[str] | None) -> Sequence[str]:
    """Return the entries of `fetch.proxy`, with their variables unexpanded."""
    return [setting] if isinstance(setting, str) else setting or ()


def pool(setting: str | Sequence[str] | None, secrets: Secrets) -> list[Proxy]:
    """Return a source's proxies, each once.

    In a pool a session is numbered after its proxy, and not by its place. Its cookies then keep
    their proxy if the list is in another order on another machine, or is edited before a resume.
    """
    found = dict.fromkeys(url for entry in written(setting) for url in _urls_in(entry, secrets))
    usable = [url for url in found if _fault_in(url) is None]
    seen: Counter[str] = Counter()
    proxies = []
    for url in usable:
        parts = urlsplit(url)
        name = _address(parts)
        visitor = f"{parts.username}@{name}"
        seen.update((name, visitor))
        session = int.from_bytes(digest(visitor, str(seen[visitor]))[:4]) >> 1
        name += f"#{seen[name]}" * (seen[name] > 1)
        proxies.append(Proxy(url, name, session if usable[1:] else 0))
    return proxies


def errors(setting: object, secrets: Secrets) -> Iterator[tuple[Location, str]]:
    """Yield what is wrong with `fetch.proxy`. It quotes no value, which may be secret."""
    entries = enumerate(setting) if isinstance(setting, list) else [(None, setting)]
    for index, entry in entries:
        if isinstance(entry, str) and (problem := _problem_with(entry, secrets)):
            yield ("fetch", "proxy", *([] if index is None else [index])), f"proxy: {problem}"


def _problem_with(entry: str, secrets: Secrets) -> str | None:
    if PLACEHOLDER.search(secrets.expand(entry)):  # that it is not set is told elsewhere
        return None
    if not (urls := list(_urls_in(entry, secrets))):
        return f"it is empty. Give a URL, {_EXAMPLE}"
    variable = PLACEHOLDER.fullmatch(entry.strip())
    for number, url in enumerate(urls, 1):
        if fault := _fault_in(url):
            return f"URL {number} in {variable[0]} {fault}" if variable else f"it {fault}"
    return None


def _urls_in(entry: str, secrets: Secrets) -> Iterator[str]:
    """Expand an entry. A variable may hold whole URLs, so only credentials are escaped."""
    credentials, at, address = entry.strip().rpartition("@")
    if at:
        escaped = secrets.expand(credentials, lambda value: quote(value, safe=":"))
        yield escaped + at + secrets.expand(address)
    else:
        listed = _AROUND_URLS.sub("", secrets.expand(address))
        yield from filter(None, _BETWEEN_URLS.split(listed))


def _fault_in(url: str) -> str | None:
    if url.partition("://")[0].lower() not in PORTS:
        return f"must begin with http://, https:// or socks5://, {_EXAMPLE}"
    if url.count("://") > 1:
        return "holds several URLs. Write them as a list, with one in each item"
    try:
        parts = urlsplit(url)
        is_bare = parts.path in ("", "/") and not (parts.query or parts.fragment)
        if is_bare and parts.port != 0 and _HOST.fullmatch(parts.hostname or ""):
            return None
    except ValueError:
        pass
    return (
        "is not SCHEME://USER:PASSWORD@HOST:PORT. "
        "Percent-encode any / ? # [ or ] in the password, or give it a variable of its own"
    )


def _address(parts: SplitResult) -> str:
    host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
    return f"{parts.scheme}://{host}:{parts.port or PORTS[parts.scheme]}"
