"""A client for one bucket, which uses no server, keys or options but those of its address."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from thresher.archive import aws
from thresher.archive.address import Address, is_region
from thresher.settings import external_with_prefix

if TYPE_CHECKING:
    from obstore.store import ClientConfig, S3Credential, S3Store

_AWS = re.compile(r"(https://s3(?:-fips)?(?:\.dualstack)?)(?:\.[a-z0-9-]+)?\.amazonaws\.com(\.cn)?")
# obstore takes these from AWS_ variables. Several have no value that means "off".
_SWITCHES = (
    "AWS_CHECKSUM_ALGORITHM",
    "AWS_CONDITIONAL_PUT",
    "AWS_COPY_IF_NOT_EXISTS",
    "AWS_DISABLE_BULK_DELETE",
    "AWS_DISABLE_TAGGING",
    "AWS_S3_EXPRESS",
    "AWS_SKIP_SIGNATURE",
    "AWS_UNSIGNED_PAYLOAD",
    "AWS_VIRTUAL_HOSTED_STYLE_REQUEST",
)
# These belong with the machine's own keys, and apply only where those are used.
_ACCOUNT_SWITCHES = ("AWS_REQUEST_PAYER", "AWS_SERVER_SIDE_ENCRYPTION")

_hiding = threading.Lock()
_regions: dict[Address, str] = {}  # as servers have told this process


class Connection:
    def __init__(self, address: Address) -> None:
        self._address = address
        found = None if address.access_key else aws.configuration(address)
        # Not a method: the store would then keep this object, and so itself, for ever.
        self.keys = found.keys if found else partial(_own_keys, address)
        configured = found.region if found else address.region
        self.region = _regions.get(address) or configured or aws.FIRST_REGION
        written = address.endpoint or (found.endpoint if found else "https://s3.amazonaws.com")
        self.endpoint = endpoint_in(self.region, written)
        self.store = self._store(address.prefix)

    def learn_region(self, refusal: str) -> bool:
        """Finds the bucket's region, for later connections. Returns whether it is another."""
        region = _region_in(refusal) or _region_in(self._request("GET"))
        if is_another := region not in (None, self.region):
            _regions[self._address] = str(region)
        return is_another

    def create_bucket(self) -> None:
        """Asks for the bucket to be made. Someone else may be first, so a refusal is no error."""
        place = (
            '<CreateBucketConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
            f"<LocationConstraint>{self.region}</LocationConstraint></CreateBucketConfiguration>"
        )
        reply = self._request("PUT", b"" if self.region == aws.FIRST_REGION else place.encode())
        if "InvalidLocationConstraint" in reply:  # a server that has a region only for signing
            self._request("PUT", b"")

    def _store(self, prefix: str) -> "S3Store":
        from obstore.store import S3Store

        # The second endpoint is the one that AWS_ENDPOINT_URL_S3 would set, and it wins.
        server: dict[str, Any] = {"endpoint": self.endpoint, "aws_endpoint_url_s3": self.endpoint}
        with _hidden(_SWITCHES + (() if self._address.is_ambient else _ACCOUNT_SWITCHES)):
            return S3Store(
                self._address.bucket,
                prefix=prefix or None,
                region=self.region,
                credential_provider=self.keys,
                client_options=self._client_options(),
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
                **server,
            )

    def _client_options(self) -> "ClientConfig":
        from thresher.model import trust_store

        options: ClientConfig = {"connect_timeout": "3s", "read_timeout": "20s", "timeout": "1h"}
        if self._is_encrypted:
            options["root_certificate"] = trust_store.trusted_pem()
        else:
            # obstore ignores HTTP_PROXY only if it has a proxy, so it gets one that it never uses.
            options["proxy_url"] = self.endpoint
            options["proxy_excludes"] = f"*,{urlsplit(self.endpoint).hostname}"
            options["allow_http"] = True
        return options

    @property
    def _is_encrypted(self) -> bool:
        """Whether a proxy would only carry the traffic, and could not read it."""
        return self.endpoint.startswith("https:")

    def _request(self, method: Literal["GET", "PUT"], body: bytes | None = None) -> str:
        """Sends what obstore cannot: a request for the bucket itself. Returns the reply's start."""
        from http.client import HTTPException
        from urllib import request

        import obstore

        from thresher.model import trust_store

        url = obstore.sign(self._store(""), method, "", timedelta(minutes=5))
        opener = request.OpenerDirector()  # unlike the usual one, it follows no redirect
        if self._is_encrypted:
            opener.add_handler(request.ProxyHandler())
            opener.add_handler(request.HTTPSHandler(context=trust_store.context()))
        else:
            opener.add_handler(request.HTTPHandler())
        asked = request.Request(url, body, {"Content-Type": "application/xml"}, method=method)
        try:
            with opener.open(asked, timeout=20) as reply:
                return f"{reply.headers}{reply.read(4096).decode(errors='replace')}"
        except (OSError, HTTPException):
            return ""


def endpoint_in(region: str, endpoint: str) -> str:
    """AWS has a host for each region. Any other server keeps its own."""
    if found := _AWS.fullmatch(endpoint):
        return f"{found[1]}.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    return endpoint


def _own_keys(address: Address) -> "S3Credential":
    return {
        "access_key_id": address.access_key or "",
        "secret_access_key": address.secret_key or "",
        "token": None,
        "expires_at": None,
    }


def _region_in(reply: str) -> str | None:
    found = re.search(r"(?i:x-amz-bucket-region: *|<Region>)([^\s<]+)", reply)
    return found[1] if found and is_region(found[1]) else None


@contextmanager
def _hidden(names: tuple[str, ...]) -> Iterator[None]:
    """Hides variables from compiled code for a moment. `os.environ` keeps them."""
    with _hiding:
        present = external_with_prefix(*names)
        try:
            for name in present:
                os.unsetenv(name)
            yield
        finally:
            for name, value in present.items():
                os.putenv(name, value)
