"""Build the obstore client for one bucket: its server, region, keys and trust roots.

With keys of its own, an address uses nothing of AWS's configuration. Without, botocore reads that.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, NoReturn
from urllib.parse import urlsplit

from thresher.archive.bucket_address import BucketAddress, is_region
from thresher.model.errors import BucketAway, BucketRefused, import_extra
from thresher.settings import external, external_with_prefix

if TYPE_CHECKING:
    from obstore.store import ClientConfig, S3Credential, S3Store

_DEFAULT_REGION = "us-east-1"

# obstore asks again five minutes before the end, so each minute. botocore renews keys in time.
_KEYS_LAST = timedelta(minutes=6)
# Where botocore looks when a profile has no keys. A profile of ours must not lend us the machine's.
_FALLBACKS = ("ec2-credentials-file", "boto-config", "container-role", "iam-role")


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
_regions: dict[BucketAddress, str] = {}  # as servers have told this process


class BucketClient:
    """An obstore `store` for one address, and the requests that obstore cannot make."""

    def __init__(self, address: BucketAddress) -> None:
        self._address = address
        found = None if address.access_key else _aws_configuration(address)
        # Not a method: the store would then keep this object, and so itself, for ever.
        self.keys = found.keys if found else partial(_own_keys, address)
        configured = found.region if found else address.region
        self.region = _regions.get(address) or configured or _DEFAULT_REGION
        written = address.endpoint or (found.endpoint if found else "https://s3.amazonaws.com")
        self.endpoint = endpoint_in(self.region, written)
        self.store = self._store(address.prefix)

    def learn_region(self, refusal: str) -> bool:
        """Find the bucket's region, for later clients. Return True if it is not this client's."""
        region = _region_in(refusal) or _region_in(self._request("GET"))
        if is_another := region not in (None, self.region):
            _regions[self._address] = str(region)
        return is_another

    def create_bucket(self) -> None:
        """Ask for the bucket to be made. Someone else may be first, so a refusal is no error."""
        place = (
            '<CreateBucketConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
            f"<LocationConstraint>{self.region}</LocationConstraint></CreateBucketConfiguration>"
        )
        reply = self._request("PUT", b"" if self.region == _DEFAULT_REGION else place.encode())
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
        """Send a request for the bucket itself, and return the start of the reply."""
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
    """Return AWS's endpoint for the region. Any other server's is returned as it is."""
    if found := _AWS.fullmatch(endpoint):
        return f"{found[1]}.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    return endpoint


def _own_keys(address: BucketAddress) -> "S3Credential":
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
    """Hide variables from compiled code for the block. `os.environ` keeps them."""
    with _hiding:
        present = external_with_prefix(*names)
        try:
            for name in present:
                os.unsetenv(name)
            yield
        finally:
            for name, value in present.items():
                os.putenv(name, value)


class AwsConfiguration:
    """The server, region and keys that AWS's own tools would use on this machine."""

    def __init__(self, profile: str | None, region: str | None, variables: str) -> None:
        self._variables = variables
        session = import_extra("botocore.session", "s3", "S3").Session(profile=profile)
        with self._explain_errors():
            self.name: str = session.profile or "default"
            if profile:
                usual = session.get_scoped_config().get("region")
            else:
                usual = external("AWS_REGION") or session.get_config_variable("region")
            self.region: str = region or usual or _DEFAULT_REGION
            session.set_config_variable("region", self.region)
            chain = session.get_component("credential_provider")
            for name in _FALLBACKS if profile else ():
                chain.remove(name)
            # botocore would ask at the terminal, once in each process of a run.
            chain.get_provider("assume-role")._prompter = _refuse_to_prompt
            self._credentials = session.get_credentials()
            if self._credentials is None:
                raise LookupError("there are none")
            # AWS_ENDPOINT is obstore's name for it, which botocore does not know.
            is_named = external("AWS_ENDPOINT_URL_S3") or external("AWS_ENDPOINT_URL")
            endpoint = None if is_named else external("AWS_ENDPOINT") or None
            client = session.create_client("s3", endpoint_url=endpoint)
            self.endpoint: str = client.meta.endpoint_url.rstrip("/")

    def keys(self) -> "S3Credential":
        """Return the current keys, which botocore renews when they expire."""
        with self._explain_errors():
            found = self._credentials.get_frozen_credentials()
        return {
            "access_key_id": found.access_key,
            "secret_access_key": found.secret_key,
            "token": found.token or None,
            "expires_at": datetime.now(UTC) + _KEYS_LAST,
        }

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        from botocore import exceptions

        try:
            yield
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise BucketAway(f"cannot get keys from AWS: {error}. Check the network.") from None
        except (exceptions.SSOError, exceptions.TokenRetrievalError):
            raise BucketRefused(
                f'the single sign-on of the AWS profile "{self.name}" is missing or has expired. '
                f"Run: aws sso login --profile {self.name}"
            ) from None
        except Exception as error:  # a broken file or credential_process may raise anything
            ours, cause = self._variables, " ".join(str(error).split()).rstrip(".")
            raise BucketRefused(
                f"cannot get keys from AWS's configuration: {cause}. "
                f"Name a profile that works in {ours}_PROFILE or AWS_PROFILE, "
                f"or set {ours}_ACCESS_KEY and {ours}_SECRET_KEY."
            ) from None


def _aws_configuration(address: BucketAddress) -> AwsConfiguration:
    """Return the configuration for an address without keys, read once for each environment."""
    ambient = frozenset(external_with_prefix("AWS_", "HOME").items())
    return _cached_configuration(address.profile, address.region, address.variables, ambient)


@lru_cache(maxsize=4)
def _cached_configuration(
    profile: str | None, region: str | None, variables: str, _: object
) -> AwsConfiguration:
    return AwsConfiguration(profile, region, variables)


def _refuse_to_prompt(_: str) -> NoReturn:
    raise LookupError("the profile asks for an MFA code, which thresher cannot type in")
