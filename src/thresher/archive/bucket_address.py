"""Where a bucket is and whose keys open it, checked from the S3 settings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from thresher.model.errors import UsageError, import_extra
from thresher.settings import S3Settings, external, settings

_PLACE = re.compile(r"[\w.-]+(/\.?[\w-][\w.-]*)*", re.ASCII)
_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[\w:]+\])(:\d+)?(/[\w./-]*)?", re.ASCII)
_AMBIENT_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


@dataclass(frozen=True)
class BucketAddress:
    """A bucket, a prefix in it, its server and its keys."""

    bucket: str
    prefix: str = ""
    endpoint: str | None = None  # None for AWS, or for the server that its configuration names
    region: str | None = None
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    profile: str | None = None
    variables: str = "THRESHER_S3"  # how the names of its settings begin

    @classmethod
    def find(cls) -> "BucketAddress | None":
        """Return the address of the archive's bucket, or None if the archive is a folder."""
        if place := settings.s3_bucket:
            return cls._parse(place, settings.s3)
        if settings.s3.endpoint:
            raise UsageError("THRESHER_S3_ENDPOINT is set. Set THRESHER_S3_BUCKET too.")
        return None

    @classmethod
    def of_backups(cls, place: str) -> "BucketAddress":
        """Return the address of a bucket of backups, by their own settings or the archive's."""
        own = settings.backup_s3
        address = cls._parse(place, own if own.has_server_or_keys else settings.s3)
        return replace(address, region=_region(own) or address.region)

    @classmethod
    def _parse(cls, place: str, s3: S3Settings) -> "BucketAddress":
        bucket, _, prefix = place.removeprefix("s3://").strip("/").partition("/")
        if not _PLACE.fullmatch(f"{bucket}/{prefix}".rstrip("/")):
            raise UsageError(f'"{place}" names no bucket. Write it like my-bucket or my-bucket/dir')
        endpoint = s3.endpoint.rstrip("/") or None
        keys = s3.access_key or None, s3.secret_key or None
        address = cls(bucket, prefix, endpoint, _region(s3), *keys, s3.profile or None, s3.prefix)
        address._validate()
        import_extra("obstore", "s3", "S3")
        return address

    @property
    def is_ambient(self) -> bool:
        """Whether AWS's own variables and files choose the server and the keys."""
        return not (self.endpoint or self.access_key or self.profile)

    @property
    def advice_if_missing(self) -> str:
        """A sentence on where release 0.1 put what is not found here, or "" if it put it here."""
        if not (other := self._server_of_release_0_1):
            return ""
        return (
            f"Release 0.1 wrote to {other} instead, which AWS_ENDPOINT_URL_S3 names: "
            f"set {self.variables}_ENDPOINT to that server, or copy {self} from there."
        )

    def ignored_variables(self, what: str) -> Iterator[tuple[str, str]]:
        """Yield a warning and a remedy for each AWS variable that only release 0.1 obeyed.

        Only those count that left a trace in the data, which `what` names.
        """
        if other := self._server_of_release_0_1:
            yield (
                f"AWS_ENDPOINT_URL_S3 is not used, but release 0.1 sent {what} to {other}, "
                f"not to {host_of(self.endpoint or '')}",
                f"If it ran so, set {self.variables}_ENDPOINT to that server, or copy the buckets "
                "from there. Otherwise unset AWS_ENDPOINT_URL_S3 for thresher.",
            )
        if not self.is_ambient and external("AWS_SERVER_SIDE_ENCRYPTION"):
            yield (
                f"AWS_SERVER_SIDE_ENCRYPTION is not used for {what}",
                "Set the bucket's own default encryption, and unset the variable for thresher.",
            )

    @property
    def _server_of_release_0_1(self) -> str | None:
        """The server in AWS_ENDPOINT_URL_S3, if that is not ours. Release 0.1 preferred it."""
        other = external("AWS_ENDPOINT_URL_S3").strip().rstrip("/")
        return host_of(other) if self.endpoint and other not in ("", self.endpoint) else None

    def _validate(self) -> None:
        ours, keys = self.variables, (self.access_key, self.secret_key)
        if self.endpoint and not _ENDPOINT.fullmatch(self.endpoint):
            raise UsageError(f"{ours}_ENDPOINT is a URL. Write it like http://minio:9000")
        if any(keys) and self.profile:
            raise UsageError(f"{ours}_PROFILE and its keys are both set. Unset one or the other.")
        # The machine's keys are meant for AWS, so they go to another server only when named.
        if not all(keys) and (any(keys) or (self.endpoint and not self.profile)):
            raise UsageError(
                f"set both {ours}_ACCESS_KEY and {ours}_SECRET_KEY, "
                f"or name a profile of AWS's files in {ours}_PROFILE."
            )
        if not all(re.fullmatch(r"[ -~]*", key or "") for key in keys):
            raise UsageError(f"a key of {ours} is not plain ASCII. Retype it.")
        ambient = next((name for name in _AMBIENT_ENDPOINTS if external(name)), None)
        if ambient and not self.endpoint and not self.is_ambient:
            raise UsageError(
                f"the keys of {ours} may be meant for AWS, or for {host_of(external(ambient))}, "
                f"which {ambient} names. "
                f"Set {ours}_ENDPOINT to that server, or to https://s3.amazonaws.com for AWS."
            )

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")


def _region(s3: S3Settings) -> str | None:
    if s3.region and not is_region(s3.region):
        raise UsageError(f"{s3.prefix}_REGION names no region. Write it like eu-west-1")
    return s3.region or None


def is_region(name: str) -> bool:
    """Return True if the name is safe to use as a region, in a host name or in XML."""
    return re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) is not None


def host_of(url: str) -> str:
    """Return the host and port of a URL, without any password."""
    try:
        return (urlsplit(url).netloc or url).rpartition("@")[2]
    except ValueError:
        return "a malformed URL"
