"""A bucket on S3, or on anything that speaks its protocol."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from thresher.archive import disk
from thresher.archive.bucket_address import BucketAddress, host_of
from thresher.archive.bucket_client import BucketClient
from thresher.model.errors import BucketAway, BucketRefused

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import S3Store

T = TypeVar("T")

# After a failure, calls fail at once for this long: a crawl must not wait on each page.
_BACKOFF_SECONDS = 2
_LARGEST_SINGLE_PUT = 64 << 20
_MOST_PARTS = 9_000
# How obstore tells of S3's answer to a request in the wrong region, a 301 with no Location.
_BARE_REDIRECT = "redirect without LOCATION"
_MAY_BE_ELSEWHERE = re.compile(f"{_BARE_REDIRECT}|400 Bad Request|AuthorizationHeaderMalformed")
_REFUSALS = {
    "InvalidAccessKeyId": "Check {access_key}.",
    "SignatureDoesNotMatch": "Check {secret_key}.",
    "ExpiredToken": "Renew {access_key}.",
    "InvalidToken": "Check {access_key}.",
    "AccessDenied": "Let its key list, read, write and delete there.",
    "AuthorizationHeaderMalformed": "Set {region} to the bucket's region.",
    "IllegalLocationConstraintException": "Set {region} to the bucket's region.",
    "PermanentRedirect": "Set {region} to the bucket's region, and check {endpoint}.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "InvalidBucketName": "Check {bucket}.",
    "NoSuchBucket": "Create it, or check {bucket}.",
    "StorageFull": "Free some of its space.",
}


class NoBucket(BucketRefused):
    """The server has no bucket of that name."""

    pass


class ObjectInfo(NamedTuple):
    """An object in the listing of a bucket or a folder."""

    name: str
    size: int
    modified_at: float


class Bucket:
    """The objects in one bucket. Calls raise BucketAway, or FileNotFoundError for an object."""

    def __init__(self, address: BucketAddress, **labels: str) -> None:
        """Connect on first use. `labels` renames the `bucket` or `region` setting in errors."""
        self.address, self._labels = address, labels
        self._failure, self._backoff_until = "", 0.0

    @cached_property
    def _client(self) -> BucketClient:
        return BucketClient(self.address)

    @property
    def server(self) -> str:
        """The host that requests go to."""
        with self._explain_errors("", at_once=True):
            return host_of(self._client.endpoint)

    @property
    def region(self) -> str:
        """The region that requests are signed for."""
        with self._explain_errors("", at_once=True):
            return self._client.region

    def check(self) -> None:
        """Raise unless the bucket can be listed. Unlike a HEAD, a refused listing says why."""
        self._request("", lambda store: store.list_with_delimiter("check"))

    def create(self) -> None:
        """Create the bucket, and check that it can be listed."""
        with self._explain_errors("", at_once=True):
            self._client.create_bucket()
        self._backoff_until = 0
        self.check()

    def size(self, name: str) -> int:
        """Return an object's size in bytes."""
        return self._request(name, lambda store: store.head(name))["size"]

    def read(self, name: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        """Read spans of an object, each an offset and a length. Close ones share a request."""
        starts, lengths = zip(*spans, strict=True)
        found = self._request(
            name,
            lambda store: store.get_ranges(name, starts=starts, lengths=lengths, coalesce=1 << 16),
        )
        return [bytes(data) for data in found]

    def chunks(self, name: str) -> Iterator[bytes]:
        """Stream an object's bytes."""
        reply = self._request(name, lambda store: store.get(name))
        with self._explain_errors(name, at_once=True):
            yield from map(bytes, reply.stream(min_chunk_size=1 << 20))

    def upload(self, path: Path, name: str) -> None:
        """Upload a file. The object appears whole, or not at all."""
        size = path.stat().st_size

        def put(store: "S3Store") -> None:
            file.seek(0)
            store.put(
                name,
                file,
                use_multipart=size > _LARGEST_SINGLE_PUT,
                chunk_size=max(8 << 20, size // _MOST_PARTS),
                max_concurrency=4,
            )

        with path.open("rb") as file:
            self._request(name, put)

    def download(self, name: str, path: Path) -> None:
        """Copy an object to a local file."""
        with disk.explain_errors(path):
            file = path.open("wb")
        with file:
            for chunk in self.chunks(name):
                with disk.explain_errors(path):
                    file.write(chunk)
                    file.flush()

    def delete(self, name: str) -> None:
        """Delete an object."""
        self._request(name, lambda store: store.delete(name))

    def entries(self, folder: str = "") -> Iterator[ObjectInfo]:
        """List the objects under a folder, at any depth."""

        def begin(store: "S3Store") -> "Iterator[ObjectMeta]":
            batches = iter(store.list(folder or None, chunk_size=1000))
            return chain(next(batches, []), chain.from_iterable(batches))

        listed = self._request(folder, begin)
        with self._explain_errors(folder, at_once=True):
            for meta in listed:
                yield ObjectInfo(meta["path"], meta["size"], meta["last_modified"].timestamp())

    def _request(self, name: str, request: "Callable[[S3Store], T]") -> T:
        """Send a request, and send it again if the bucket proves to be in another region."""
        from obstore.exceptions import BaseError

        with self._explain_errors(name):
            client = self._client
            client.keys()  # obstore would blur the reason why there are none
            try:
                return request(client.store)
            except BaseError as error:
                said = str(error)
                if not (_MAY_BE_ELSEWHERE.search(said) and client.learn_region(said)):
                    raise
            self._client = BucketClient(self.address)
            return request(self._client.store)

    @contextmanager
    def _explain_errors(self, name: str, *, at_once: bool = False) -> Iterator[None]:
        from obstore.exceptions import BaseError

        if time.monotonic() < self._backoff_until and not at_once:
            raise BucketAway(self._failure)
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            said = str(error).replace(_BARE_REDIRECT, "PermanentRedirect")
            code = next((code for code in _REFUSALS if code in said), None)
            if isinstance(error, FileNotFoundError) and not code and name:
                raise FileNotFoundError(2, "it is not in the bucket", name) from None
            client = vars(self).get("_client")
            where = f"{self.address} at {host_of(client.endpoint) if client else 'AWS'}"
            if code:
                kind = NoBucket if code == "NoSuchBucket" else BucketRefused
                raise kind(f"cannot use {where}: {code}. {self._advise(_REFUSALS[code])}") from None
            cause, remedy = _cause(said), "Check that it is up, and {endpoint}."
            if "Certificate" in cause:
                remedy = "Check {endpoint}, or name its certificate's authority in SSL_CERT_FILE."
            self._failure = f"cannot reach {where}: {cause}. {self._advise(remedy)}"
            self._backoff_until = time.monotonic() + _BACKOFF_SECONDS
            raise BucketAway(self._failure) from None

    def _advise(self, remedy: str) -> str:
        """Fill in a remedy with the names of the settings that this bucket was opened with."""
        address = self.address
        settings = ("bucket", "endpoint", "region", "access_key", "secret_key")
        names = {name: f"{address.variables}_{name.upper()}" for name in settings}
        if not address.access_key:
            keys = "the keys in AWS's variables, the profile in AWS_PROFILE or the machine's role"
            if address.profile:
                keys = f"the keys of the profile in {address.variables}_PROFILE"
            names |= {"access_key": keys, "secret_key": keys}
        return f"{remedy.format_map(names | self._labels)} {address.advice_if_missing}".rstrip()


def _cause(said: str) -> str:
    """Pick the cause out of obstore's message, which is a page long and may quote a signature."""
    known = (
        r"Connection re\w+|timed out|TimedOut|dns error|\w*Certificate\w*|\b[345]\d\d [A-Z][\w ]+"
    )
    return found[0] if (found := re.search(known, said)) else "the request failed"
