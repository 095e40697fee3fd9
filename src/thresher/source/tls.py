"""`fetch.tls`: a source's own authorities and client certificate, and how their files are read."""

import re
import ssl
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from thresher.model import trust_store
from thresher.source.credentials import REDACTED
from thresher.source.values import Section, Text
from thresher.source.variables import ENCODED_FILE
from thresher.source.yamlfile import Message

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

STORED_CA = "fetch.tls.ca"  # its name among the files of a stored copy
_PEM = "-----BEGIN "
_PEM_KEY = re.compile(rb"-----BEGIN ([A-Z ]*PRIVATE KEY)-----.+?-----END \1-----", re.DOTALL)
_PKCS12 = re.compile(rb"\x30(\x80|\x82..|\x83...)\x02\x01\x03\x30", re.DOTALL)


class Tls(Section):
    """More authorities, and a client certificate. Each is a file's path, or the PEM text itself."""

    ca: Text | None = None
    """Authorities to trust beside the usual ones."""
    cert: Text | None = None
    """A client certificate, offered only to the hosts that the source's own URLs name."""
    key: Text | None = None
    """Its private key. Default: the one in `cert`."""
    password: Text | None = None
    """For an encrypted key or a .p12 file, such as "${KEY_PASSWORD}"."""

    @model_validator(mode="after")
    def _has_its_certificate(self) -> Self:
        if (self.key or self.password) and not self.cert:
            raise ValueError("`key` and `password` are for a client certificate. Add `cert`.")
        return self


@dataclass(frozen=True)
class ClientCertificate:
    """A client certificate, in PEM. It is kept in memory only."""

    chain: bytes = field(repr=False)  # the certificate, and then any issuers
    key: bytes = field(repr=False)  # unencrypted PKCS#8
    expires: datetime

    @property
    def has_expired(self) -> bool:
        """Whether its last day has passed."""
        return self.expires < datetime.now(UTC)


@dataclass(frozen=True)
class Certificates:
    """What `fetch.tls` gives, once it is read."""

    authorities: tuple[bytes, ...] = field(default=(), repr=False)  # in DER
    client: ClientCertificate | None = None


class _Unusable(Exception):
    """Its arguments are a Message about the key of `fetch.tls` that is at fault."""


class CertificateLoader:
    """Reads `fetch.tls`. A message quotes only what the source writes, never a variable's value."""

    def __init__(
        self,
        tls: Tls,
        values: Mapping[str, str],
        folders: Mapping[str, Path],
        stored_ca: str | None,
    ) -> None:
        """`values` are those of `tls` with variables filled in, less any that are not set.

        `folders` has, for each of them, the folder of the file that names it, if that is known.
        """
        self._written = tls.model_dump(exclude_none=True)
        self._values, self._folders = {**values}, folders
        self._is_complete = self._written.keys() <= values.keys()
        if stored_ca:
            self._values["ca"] = stored_ca
        self.problems: list[Message] = []  # why nothing can be sent
        self.warnings: list[Message] = []

    def read(self) -> Certificates:
        """Read the files. What is wrong with them goes into `problems` and `warnings`."""
        found: tuple[bytes, ...] = ()
        client = None
        try:
            found = self._authorities() if "ca" in self._values else ()
            if "cert" in self._values and self._is_complete:
                client = self._client_certificate()
        except _Unusable as error:
            self.problems.append(error.args)
        return Certificates(found, client)

    def to_store(self, certificates: Certificates) -> dict[str, str]:
        """Return the authorities for a stored copy, unless a variable names them."""
        if not certificates.authorities or "${" in self._written["ca"]:
            return {}
        return {STORED_CA: "".join(map(ssl.DER_cert_to_PEM_cert, certificates.authorities))}

    def _authorities(self) -> tuple[bytes, ...]:
        if found := _certificates(self._bytes("ca")):
            return found
        raise self._fault("ca", "holds no certificate. Name a PEM, DER or .p7b file of them.")

    def _client_certificate(self) -> ClientCertificate:
        from cryptography import x509
        from cryptography.hazmat.primitives import serialization as forms

        data = self._bytes("cert")
        key, listed = self._pkcs12("cert", data) if _PKCS12.match(data) else (None, None)
        try:
            chain = [*map(x509.load_der_x509_certificate, listed or _certificates(data))]
        except (ValueError, x509.InvalidVersion):
            chain = []
        if not chain:
            raise self._fault("cert", "holds no certificate. Name a PEM, DER or .p12 file.")
        if "key" in self._values:
            key = self._key("key", self._bytes("key"))
        key = key or self._key("cert", data)
        own = next((cert for cert in chain if cert.public_key() == key.public_key()), None)
        if own is None:
            at = "key" if "key" in self._values else "cert"
            raise self._fault(at, "has a key that does not match `cert`. Name the key made for it.")
        if getattr(key, "key_size", 0) in range(600, 2048):  # elliptic curves are all smaller
            raise self._fault("cert", "has a key of under 2,048 bits. Have a new one issued.")
        pem, chain = forms.Encoding.PEM, [own, *(cert for cert in chain if cert != own)]
        client = ClientCertificate(
            b"".join(cert.public_bytes(pem) for cert in chain),
            key.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.NoEncryption()),
            own.not_valid_after_utc,
        )
        if client.has_expired:
            ended = f"expired on {client.expires:%Y-%m-%d}. Have a new one issued."
            self.warnings.append(self._fault("cert", ended).args)
        return client

    def _key(self, name: str, data: bytes) -> "PrivateKeyTypes":
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives import serialization as forms

        if _PKCS12.match(data) and (key := self._pkcs12(name, data)[0]):
            return key
        block = _PEM_KEY.search(data)
        load = forms.load_pem_private_key if block else forms.load_der_private_key
        data = block[0] if block else data
        try:
            return load(data, None)
        except TypeError:  # it is encrypted
            with suppress(TypeError, ValueError, UnsupportedAlgorithm):
                return load(data, self._password)
            raise self._locked(name) from None
        except (ValueError, UnsupportedAlgorithm):
            remedy = "Name its file in `key`" if name == "cert" else "Name a PEM or DER file of one"
            raise self._fault(name, f"holds no private key. {remedy}.") from None

    def _pkcs12(self, name: str, data: bytes) -> tuple["PrivateKeyTypes | None", list[bytes]]:
        from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

        try:
            key, own, others = pkcs12.load_key_and_certificates(data, self._password)
        except ValueError:
            raise self._locked(name) from None
        return key, [cert.public_bytes(Encoding.DER) for cert in (own, *others) if cert]

    @property
    def _password(self) -> bytes | None:
        return self._values.get("password", "").encode() or None

    def _locked(self, name: str) -> _Unusable:
        if self._password:
            return self._fault(name, "is encrypted, and `password` does not open it. Correct that.")
        return self._fault(name, 'is encrypted. Beside it, add password: "${KEY_PASSWORD}".')

    def _bytes(self, name: str) -> bytes:
        if _PEM in (value := self._values[name]):
            return value.replace("\\n", "\n").encode()  # as secrets are often kept on one line
        try:
            if ENCODED_FILE.fullmatch(value):
                return b64decode(value)
            path = Path(value).expanduser()
            if not (name in self._folders or path.is_absolute()):
                remedy = "Run it from its file, or give an absolute path."
                raise self._fault(name, f"is beside the source's file, which is not here. {remedy}")
            return trust_store.read_file(self._folders.get(name, Path()) / path)
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or "it is no path"
            remedy = "Give its path from the source's folder, or an absolute one."
            raise self._fault(name, f"cannot be read ({cause}). {remedy}") from None

    def _fault(self, name: str, message: str) -> _Unusable:
        written = self._written[name]
        shown = "its text" if _PEM in written or written == REDACTED else written
        return _Unusable(("fetch", "tls", name), f"{name}: {shown} {message}")


def _certificates(data: bytes) -> tuple[bytes, ...]:
    return tuple(filter(trust_store.is_certificate, trust_store.certificates_in(data)))
