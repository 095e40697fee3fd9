"""The certificate authorities that every outgoing connection trusts, and its TLS settings.

They are Mozilla's, this machine's, and those in SSL_CERT_FILE and SSL_CERT_DIR. Nothing is read
until the first connection that needs them.
"""

import os
import re
import ssl
import warnings
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

FILE, FOLDERS = "SSL_CERT_FILE", "SSL_CERT_DIR"

# A Python from conda or uv does not look where the system keeps its own.
_SYSTEM_FILES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
_MAX_BYTES = 10_000_000
_PEM = re.compile(rb"-----BEGIN (?:X509 )?(?:CERTIFICATE|PKCS7)-----([^-]+)-----END")
_PKCS7 = bytes.fromhex("06092a864886f70d010702")
# Python's own list, and then the suites that browsers also offer.
CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AES:kRSA+AES:!aNULL:!aDSS:!AESCCM:!PSK"
_LEGACY_SERVER_CONNECT = 0x4  # which `ssl` names only from Python 3.12


class ExtraAuthorities(NamedTuple):
    """The certificates that SSL_CERT_FILE and SSL_CERT_DIR add, and what is wrong with them."""

    certificates: tuple[bytes, ...]
    problems: tuple[str, ...]


def trusted() -> tuple[bytes, ...]:
    """Return every trusted authority's certificate, in DER."""
    return tuple(
        dict.fromkeys((*_mozilla_roots(), *_system_roots(), *extra_authorities().certificates))
    )


def trusted_pem() -> bytes:
    """Return the trusted certificates as one PEM file, for a library that has its own TLS."""
    return "".join(map(ssl.DER_cert_to_PEM_cert, trusted())).encode()


def context() -> ssl.SSLContext:
    """Return the shared context for a verified connection. Callers must not change it."""
    return _shared_context(trusted())


@lru_cache(maxsize=1)
def _shared_context(certificates: tuple[bytes, ...]) -> ssl.SSLContext:
    return new_context(certificates)


def new_context(certificates: Iterable[bytes]) -> ssl.SSLContext:
    """Make a context that trusts only these certificates, and accepts what browsers accept."""
    # Not create_default_context, which from Python 3.13 refuses authorities that browsers accept.
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    made.minimum_version = ssl.TLSVersion.TLSv1_2
    made.options |= _LEGACY_SERVER_CONNECT
    made.set_ciphers(f"@SECLEVEL=2:{CIPHERS}")
    made.set_alpn_protocols(["http/1.1"])
    for certificate in certificates:
        with suppress(ssl.SSLError):  # one damaged certificate must not take the others with it
            made.load_verify_locations(cadata=certificate)
    return made


def extra_authorities() -> ExtraAuthorities:
    """Read SSL_CERT_FILE and SSL_CERT_DIR. What is unreadable is listed as a problem."""
    environment = os.environ  # noqa: TID251
    file, folders = environment.get(FILE, ""), environment.get(FOLDERS, "").split(os.pathsep)
    named = [(FILE, file), *((FOLDERS, folder) for folder in folders)]
    return _load_extra(
        tuple((variable, path, _changed_at(path)) for variable, path in named if path)
    )


def _changed_at(path: str) -> int | None:
    with suppress(OSError):
        return Path(path).stat().st_ctime_ns
    return None


@lru_cache(maxsize=1)
def _load_extra(named: tuple[tuple[str, str, int | None], ...]) -> ExtraAuthorities:
    found: dict[bytes, None] = {}
    problems = []
    for variable, path, _ in named:
        try:
            listed = _in_files(Path(path).iterdir()) if variable == FOLDERS else _in_file(path)
            usable = [der for der in set(listed) if der in _mozilla_roots() or is_certificate(der)]
        except OSError as error:
            problems.append(f"{variable} names {path}, which cannot be read ({error.strerror})")
        else:
            found |= dict.fromkeys(sorted(der for der in usable if der not in _mozilla_roots()))
            if not usable:
                problems.append(f"{variable} names {path}, which holds no certificate")
    return ExtraAuthorities(tuple(found), tuple(problems))


@cache
def _mozilla_roots() -> dict[bytes, None]:
    import certifi

    return dict.fromkeys(_in_files([certifi.where()]))


@cache
def _system_roots() -> tuple[bytes, ...]:
    paths = ssl.get_default_verify_paths()
    hashed = Path(paths.openssl_capath).glob("????????.[0-9]")
    return tuple(_in_files([paths.openssl_cafile, *_SYSTEM_FILES, *hashed]))


def _in_files(paths: Iterable[str | Path]) -> Iterator[bytes]:
    for path in paths:
        with suppress(OSError):
            yield from _in_file(path) if Path(path).is_file() else ()


def _in_file(path: str | Path) -> list[bytes]:
    return certificates_in(read_file(path))


def read_file(path: str | Path) -> bytes:
    """Read a file of certificates or keys. One that Windows wrote in UTF-16 comes as ASCII."""
    with Path(path).open("rb") as file:
        data = file.read(_MAX_BYTES)
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16", "replace").encode() if is_utf16 else data


def certificates_in(data: bytes) -> list[bytes]:
    """Return, in DER, what look like certificates in a file of PEM, DER or PKCS#7."""
    blocks = []
    for text in _PEM.findall(data):
        with suppress(ValueError):
            blocks.append(b64decode(text))
    if not blocks and data.startswith(b"\x30"):
        blocks = [data]
    return [der for block in blocks if block for der in _unpacked(block)]


def _unpacked(block: bytes) -> list[bytes]:
    if _PKCS7 not in block[:20]:
        return [block]
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

    # It warns of BER, which it reads all the same.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return [der.public_bytes(Encoding.DER) for der in pkcs7.load_der_pkcs7_certificates(block)]
    return []


def is_certificate(der: bytes) -> bool:
    """Return True if OpenSSL can load these bytes as a certificate."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except ssl.SSLError:
        return False
    return True
