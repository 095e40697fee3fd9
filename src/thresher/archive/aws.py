"""The server, region and keys that AWS's own variables and files give, read by botocore."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, NoReturn

from thresher.archive.address import Address
from thresher.model.errors import BucketAway, BucketRefused, import_extra
from thresher.settings import external, external_with_prefix

if TYPE_CHECKING:
    from obstore.store import S3Credential

FIRST_REGION = "us-east-1"

# obstore asks again five minutes before the end, so each minute. botocore renews keys in time.
_KEYS_LAST = timedelta(minutes=6)
# Where botocore looks when a profile has no keys. A profile of ours must not lend us the machine's.
_FALLBACKS = ("ec2-credentials-file", "boto-config", "container-role", "iam-role")


class Configuration:
    """What AWS's tools would use: variables, a profile, single sign-on, or the machine's role."""

    def __init__(self, profile: str | None, region: str | None, variables: str) -> None:
        self._variables = variables
        session = import_extra("botocore.session", "s3", "S3").Session(profile=profile)
        with self._naming_errors():
            self.name: str = session.profile or "default"
            if profile:
                usual = session.get_scoped_config().get("region")
            else:
                usual = external("AWS_REGION") or session.get_config_variable("region")
            self.region: str = region or usual or FIRST_REGION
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
        with self._naming_errors():
            found = self._credentials.get_frozen_credentials()
        return {
            "access_key_id": found.access_key,
            "secret_access_key": found.secret_key,
            "token": found.token or None,
            "expires_at": datetime.now(UTC) + _KEYS_LAST,
        }

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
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


def configuration(address: Address) -> Configuration:
    """The configuration for an address without keys. It is read once for each environment."""
    ambient = frozenset(external_with_prefix("AWS_", "HOME").items())
    return _read(address.profile, address.region, address.variables, ambient)


@lru_cache(maxsize=4)
def _read(profile: str | None, region: str | None, variables: str, _: object) -> Configuration:
    return Configuration(profile, region, variables)


def _refuse_to_prompt(_: str) -> NoReturn:
    raise LookupError("the profile asks for an MFA code, which thresher cannot type in")
