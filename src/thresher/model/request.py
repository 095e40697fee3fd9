"""What to ask a site for."""

from collections.abc import Collection

import msgspec

from thresher.model import urls
from thresher.model.ids import digest

Pairs = tuple[tuple[str, str], ...]


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """Safe to store: `${NAME}` stays unexpanded until the moment of sending."""

    url: str
    method: str = "GET"
    headers: Pairs = ()
    form: Pairs | None = None
    json: str | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the URL says it all."""
        return self.method == "GET" and not self.headers and (self.form, self.json) == (None, None)

    def identity(self, drop_params: Collection[str] = ()) -> bytes:
        url = urls.canonical(self.url, drop_params)
        if self.is_plain:
            return digest(url)
        form = sorted(self.form or (), key=lambda pair: pair[0])
        return digest(url, self.method, msgspec.json.encode([form, self.json, self.headers]))

    def redirected(self, url: str, status: int) -> "Request":
        """The next request, as a browser would make it. Headers never leave their host."""
        headers = self.headers if urls.host_of(url) == urls.host_of(self.url) else ()
        if status == 303 or (status in (301, 302) and self.method == "POST"):
            return Request(url, headers=headers)
        return msgspec.structs.replace(self, url=url, headers=headers)
