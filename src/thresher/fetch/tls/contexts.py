"""The SSLContext for one kind of connection: its authorities, client certificate and allowances."""

import secrets
import ssl
import tempfile
from base64 import b64encode
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from thresher.model import trust_store
from thresher.source.tls import Identity

SELF_SIGNED_IN_CHAIN = 19  # OpenSSL's code
# Browsers offer no DHE, and take a key of 1,024 bits, which only a private authority would sign.
_FOR_SMALL_KEYS = f"@SECLEVEL=1:{trust_store.CIPHERS}:!DHE"


class Allowances(NamedTuple):
    """What one server needs beyond the usual."""

    issuers: frozenset[bytes] = frozenset()  # links for its chain, which are not trusted
    small_keys: bool = False


class Unverified(ssl.SSLCertVerificationError):
    """A certificate that failed, with the chain that the server sent, in DER."""

    def __init__(self, code: int, message: str, sent: list[bytes]) -> None:
        super().__init__(ssl.SSL_ERROR_SSL, f"certificate verify failed: {message}")
        self.verify_code, self.verify_message, self.sent = code, message, sent


class Connection(ssl.SSLObject):
    """Tells which certificates a server sent, and never lets a mere link end a chain."""

    _sslobj: Any

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLCertVerificationError as error:
            sent = _der(self._sslobj.get_unverified_chain())
            raise Unverified(error.verify_code, error.verify_message, sent) from None
        # OpenSSL trusts whatever in its store looks self-signed, and links can only be put there.
        links = getattr(self.context, "links", None)
        if links and self.verified_chain()[-1] in links:
            raise Unverified(SELF_SIGNED_IN_CHAIN, "self-signed certificate in chain", [])

    def verified_chain(self) -> list[bytes]:
        return _der(self._sslobj.get_verified_chain())  # public only from Python 3.13


def _der(chain: list[Any] | None) -> list[bytes]:
    return [ssl.PEM_cert_to_DER_cert(one.public_bytes()) for one in chain or ()]


def new_context(
    trusted: tuple[bytes, ...], identity: Identity | None, allowances: Allowances
) -> ssl.SSLContext:
    links = allowances.issuers.difference(trusted)
    context = trust_store.new_context((*trusted, *links))
    context.sslobject_class = Connection
    if links:
        context.links = links  # type: ignore[attr-defined]
        context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN  # which would trust every link
    if allowances.small_keys:
        context.set_ciphers(_FOR_SMALL_KEYS)
    if identity:
        present(context, identity)
    return context


# Only connections that agree in every argument share a context, so no source gets another's.
shared_context = lru_cache(maxsize=64)(new_context)


def one_off_server() -> tuple[ssl.SSLContext, str]:
    """Make a server's context with a new key, and return it with the hash that pins that key."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    key, pem = ec.generate_private_key(ec.SECP256R1()), forms.Encoding.PEM
    name, dates = x509.Name.from_rfc4514_string("CN=thresher"), (datetime(2000, 1, 1), datetime.max)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    chain = draft.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    present(
        context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Identity(chain, private, datetime.max)
    )
    info = key.public_key().public_bytes(
        forms.Encoding.DER, forms.PublicFormat.SubjectPublicKeyInfo
    )
    return context, b64encode(sha256(info).digest()).decode()


def present(context: ssl.SSLContext, identity: Identity) -> None:
    """Give a context its certificate. `ssl` reads only files, so the key is encrypted for that."""
    from cryptography.hazmat.primitives import serialization as forms

    password = secrets.token_hex().encode()
    key = forms.load_pem_private_key(identity.key, None, unsafe_skip_rsa_key_validation=True)
    encrypted = key.private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.BestAvailableEncryption(password)
    )
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(identity.chain + encrypted)
        context.load_cert_chain(file.name, password=password)
