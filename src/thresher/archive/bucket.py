"""A bucket on S3, or on anything that speaks its protocol."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from thresher.archive import disk
from thresher.model.errors import BucketAway, UsageError, import_extra

if TYPE_CHECKING:
    from obstore.store import S3Store

# After a failure, calls fail at once for this long: a crawl must not wait on each page.
_REST_SECONDS = 2
_LARGEST_SINGLE_PUT = 64 << 20
_MOST_PARTS = 9_000
_REFUSALS = {
    "InvalidAccessKeyId": "Check THRESHER_S3_ACCESS_KEY.",
    "SignatureDoesNotMatch": "Check THRESHER_S3_SECRET_KEY.",
    "AccessDenied": "Let its key list, read, write and delete there.",
    "AuthorizationHeaderMalformed": "Check THRESHER_S3_REGION.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "InvalidBucketName": "Check THRESHER_S3_BUCKET.",
    "NoSuchBucket": "Create it, or check THRESHER_S3_BUCKET.",
    "StorageFull": "Free some of its space.",
}


class Refused(BucketAway):
    """The server answered, and will answer the same until someone mends something."""


class NoBucket(Refused):
    pass


@dataclass(frozen=True)
class Address:
    bucket: str
    prefix: str = ""
    endpoint: str | None = None  # None for AWS
    region: str | None = None
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)

    @classmethod
    def find(cls, place: str | None = None, variables: str = "THRESHER_S3") -> "Address | None":
        """From the environment. `place`, as BUCKET or BUCKET/PREFIX, stands in for its bucket."""

        def setting(name: str) -> str | None:
            return os.environ.get(f"{variables}_{name}", "").strip() or None

        endpoint, keys = setting("ENDPOINT"), (setting("ACCESS_KEY"), setting("SECRET_KEY"))
        if not (place := place or setting("BUCKET")):
            if endpoint:
                raise UsageError(f"{variables}_ENDPOINT is set. Set {variables}_BUCKET too.")
            return None
        bucket, _, prefix = place.removeprefix("s3://").strip("/").partition("/")
        if not re.fullmatch(r"[\w.-]+(/\.?[\w-][\w.-]*)*", f"{bucket}/{prefix}".rstrip("/"), re.A):
            raise UsageError(f'"{place}" names no bucket. Write it like my-bucket or my-bucket/dir')
        if endpoint and not re.fullmatch(
            r"https?://([\w.-]+|\[[\w:]+\])(:\d+)?(/[\w./-]*)?", endpoint, re.A
        ):
            raise UsageError(f"{variables}_ENDPOINT is a URL. Write it like http://minio:9000")
        # Only AWS itself has roles to fall back on.
        if not all(keys) and (endpoint or any(keys)):
            raise UsageError(f"set both {variables}_ACCESS_KEY and {variables}_SECRET_KEY.")
        if not all(re.fullmatch(r"[ -~]*", one or "") for one in (*keys, setting("REGION"))):
            raise UsageError(f"a key or the region of {variables} is not plain ASCII. Retype it.")
        import_extra("obstore", "s3", "S3")
        return cls(bucket, prefix, endpoint and endpoint.rstrip("/"), setting("REGION"), *keys)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")


class Entry(NamedTuple):
    name: str
    size: int
    modified_at: float


class Bucket:
    """Each call raises BucketAway, and FileNotFoundError for an object that is not there."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._failure, self._rests_until = "", 0.0

    @cached_property
    def _store(self) -> "S3Store":
        return self._connect(self.address.prefix)

    def _connect(self, prefix: str) -> "S3Store":
        from obstore.store import S3Store

        address = self.address
        settings: dict[str, Any] = {
            "endpoint": address.endpoint,
            "region": address.region,
            "access_key_id": address.access_key,
            "secret_access_key": address.secret_key,
        }
        return S3Store(
            address.bucket,
            prefix=prefix or None,
            client_options={
                "allow_http": True,
                "connect_timeout": "3s",
                "read_timeout": "20s",
                "timeout": "1h",
            },
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
            **{name: value for name, value in settings.items() if value},
        )

    def check(self) -> None:
        """One request, whose refusal says why, as that of a HEAD does not."""
        with self._naming_errors(""):
            self._store.list_with_delimiter("check")

    def create(self) -> None:
        from urllib.request import Request, urlopen

        import obstore

        with self._naming_errors("", at_once=True):
            url = obstore.sign(self._connect(""), "PUT", "", timedelta(minutes=5))
        # Someone else may have made it. If not, `check` says what is wrong.
        with suppress(OSError):
            urlopen(Request(url, b"", method="PUT"), timeout=20).close()
        self._rests_until = 0
        self.check()

    def size(self, name: str) -> int:
        with self._naming_errors(name):
            return self._store.head(name)["size"]

    def read(self, name: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        """Each span is an offset and a length. Those that lie close take one request."""
        starts, lengths = zip(*spans, strict=True)
        with self._naming_errors(name):
            found = self._store.get_ranges(name, starts=starts, lengths=lengths, coalesce=1 << 16)
        return [bytes(one) for one in found]

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._naming_errors(name):
            yield from map(bytes, self._store.get(name).stream(min_chunk_size=1 << 20))

    def upload(self, path: Path, name: str) -> None:
        """The object appears whole, or not at all."""
        size = path.stat().st_size
        with path.open("rb") as file, self._naming_errors(name):
            self._store.put(
                name,
                file,
                use_multipart=size > _LARGEST_SINGLE_PUT,
                chunk_size=max(8 << 20, size // _MOST_PARTS),
                max_concurrency=4,
            )

    def download(self, name: str, path: Path) -> None:
        with disk.naming_errors(path):
            file = path.open("wb")
        with file:
            for chunk in self.chunks(name):
                with disk.naming_errors(path):
                    file.write(chunk)
                    file.flush()

    def delete(self, name: str) -> None:
        with self._naming_errors(name):
            self._store.delete(name)

    def entries(self, folder: str = "") -> Iterator[Entry]:
        with self._naming_errors(folder):
            for batch in self._store.list(folder or None, chunk_size=1000):
                for one in batch:
                    yield Entry(one["path"], one["size"], one["last_modified"].timestamp())

    @contextmanager
    def _naming_errors(self, name: str, *, at_once: bool = False) -> Iterator[None]:
        from obstore.exceptions import BaseError

        if time.monotonic() < self._rests_until and not at_once:
            raise BucketAway(self._failure)
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            said, address = str(error), self.address
            code = next((code for code in _REFUSALS if code in said), None)
            if isinstance(error, FileNotFoundError) and not code and name:
                raise FileNotFoundError(2, "it is not in the bucket", name) from None
            where = f"{address} at {urlsplit(address.endpoint or '//AWS').netloc}"
            if code:
                kind = NoBucket if code == "NoSuchBucket" else Refused
                raise kind(f"cannot use {where}: {code}. {_REFUSALS[code]}") from None
            remedy = "Check that it is up, and THRESHER_S3_ENDPOINT."
            self._failure = f"cannot reach {where}: {_cause(said)}. {remedy}"
            self._rests_until = time.monotonic() + _REST_SECONDS
            raise BucketAway(self._failure) from None


def _cause(said: str) -> str:
    """The client's own message is a page long, and may quote a signature."""
    known = (
        r"Connection re\w+|timed out|TimedOut|dns error|\w*Certificate\w*|\b[345]\d\d [A-Z][\w ]+"
    )
    return found[0] if (found := re.search(known, said)) else "the request failed"
