"""A run's cookies. They pass between its workers encrypted, under a key outside the database."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from aiohttp import CookieJar
from yarl import URL

from thresher.model.errors import ThresherError
from thresher.model.ids import digest

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


class Cookies:
    def __init__(self, key_file: Path) -> None:
        self._key_file = key_file
        self._jar = CookieJar(unsafe=True, quote_cookie=False)
        self._is_empty = True
        self._unsaved: dict[bytes, tuple[str, str]] = {}
        self._saved: dict[bytes, bytes] = {}

    def for_url(self, url: URL) -> dict[str, str]:
        if self._is_empty:
            return {}
        return {name: one.coded_value for name, one in self._jar.filter_cookies(url).items()}

    def receive(self, url: URL, headers: Sequence[str]) -> None:
        for header in headers:
            self._set(url, header)
            pair, _, attributes = header.partition(";")
            scope = [one.strip().lower() for one in attributes.split(";")]
            scope = [one for one in scope if one.startswith(("path", "domain"))]
            if not any(one.startswith("path") for one in scope):
                scope.append(f"path={url.path.rpartition('/')[0] or '/'}".lower())
            id = digest(url.host or "", pair.partition("=")[0], *sorted(scope))
            self._unsaved[id] = (str(url.with_query(None)), header)

    def take_unsaved(self) -> dict[bytes, bytes]:
        unsaved, self._unsaved = self._unsaved, {}
        sealed = {id: self._cipher.encrypt(msgspec.json.encode(one)) for id, one in unsaved.items()}
        self._saved |= sealed
        return sealed

    def adopt(self, sealed: Mapping[bytes, bytes]) -> None:
        for id, token in sealed.items():
            if self._saved.get(id) != token and id not in self._unsaved:
                from cryptography.fernet import InvalidToken

                self._saved[id] = token
                # Under another key it is as if the site had not yet set it.
                with suppress(InvalidToken):
                    url, header = msgspec.json.decode(self._cipher.decrypt(token))
                    self._set(URL(url, encoded=True), header)

    def seal(self, secret: bytes) -> bytes:
        return self._cipher.encrypt(secret)

    def unseal(self, sealed: bytes) -> bytes:
        return self._cipher.decrypt(sealed)

    def _set(self, url: URL, header: str) -> None:
        self._is_empty = False
        self._jar.update_cookies_from_headers([header], url)

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        try:
            if not self._key_file.exists():
                _create_once(self._key_file, Fernet.generate_key())
            return Fernet(self._key_file.read_bytes())
        except (OSError, ValueError) as error:
            remedy = "Delete it, and a new one is made."
            raise ThresherError(
                f"cannot use the key {self._key_file}: {error}. {remedy}"
            ) from error


def _create_once(path: Path, content: bytes) -> None:
    """The file is never seen half written, and of two workers the first wins."""
    draft = path.with_suffix(f".{os.getpid()}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    with suppress(FileExistsError):
        os.link(draft, path)
    draft.unlink()
