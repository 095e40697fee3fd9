"""Finds the issuers that a server left out of its chain, at the URLs that its certificates give.

It is apart from `tls` because importing `cryptography` is slow, and few servers need it.
"""

import warnings
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import AuthorityInformationAccessOID

from thresher.fetch.failures import FetchError
from thresher.model import trust_store, urls

_MAX_DOWNLOADS = 5
_MAX_CERTIFICATES = 30  # sent and downloaded, for one chain


async def find_intermediates(
    sent: Sequence[bytes], trusted: tuple[bytes, ...], download: Callable[[str], Awaitable[bytes]]
) -> tuple[frozenset[bytes], FetchError | None]:
    """Return the issuers between a server's certificate and an authority, or why one is missing.

    Nothing here decides what is trusted: OpenSSL verifies the chain in the next handshake.
    """
    known, asked, failure = _parsed(sent[:_MAX_CERTIFICATES]), set[str](), None
    while path := _reachable(known):
        if any(_has_issued(anchor, cert) for cert in path for anchor in _anchors(trusted)):
            return frozenset(cert.public_bytes(Encoding.DER) for cert in path[1:]), None
        # From the top down: the issuers that were sent may lead nowhere, and others somewhere.
        places = [
            (url, cert) for cert in path[::-1] for url in _issuer_urls(cert) if url not in asked
        ]
        if not places or len(asked) == _MAX_DOWNLOADS:
            break
        url, certificate = places[0]
        asked.add(url)
        try:
            found = trust_store.certificates_in(await download(url))
            known += _parsed(found[: _MAX_CERTIFICATES - len(known)])
        except FetchError as error:
            if not any(_has_issued(cert, certificate) for cert in known):
                failure = error.restated(f"{url[:200]}: {error.reason}")
    return frozenset(), failure


def _reachable(known: list[x509.Certificate]) -> list[x509.Certificate]:
    """Return the first certificate, and those above it that are not self-signed."""
    path = known[:1]
    for certificate in path:  # which grows
        for issuer in known:
            is_new = issuer not in path and _has_issued(issuer, certificate)
            if is_new and not _has_issued(issuer, issuer):
                path.append(issuer)
    return path


def host_names_in(der: bytes) -> list[str]:
    """Return the hosts that a certificate is for."""
    with suppress(Exception):
        names = _parsed([der])[0].extensions.get_extension_for_class(x509.SubjectAlternativeName)
        kinds = (x509.DNSName, x509.IPAddress)
        return [str(name.value) for name in names.value if isinstance(name, kinds)]
    return []


@lru_cache(maxsize=4)
def _anchors(trusted: tuple[bytes, ...]) -> list[x509.Certificate]:
    return _parsed(trusted)


# A server chooses these bytes, and what cryptography raises for odd ones has no common base.
def _parsed(certificates: Iterable[bytes]) -> list[x509.Certificate]:
    parsed = []
    for der in certificates:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            parsed.append(x509.load_der_x509_certificate(der))
    return parsed


def _has_issued(issuer: x509.Certificate, certificate: x509.Certificate) -> bool:
    with suppress(Exception):
        certificate.verify_directly_issued_by(issuer)
        return issuer.not_valid_before_utc <= datetime.now(UTC) <= issuer.not_valid_after_utc
    return False


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    with suppress(Exception):
        access = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
        listed = (
            urls.absolute(entry.access_location.value)
            for entry in access.value
            if entry.access_method == AuthorityInformationAccessOID.CA_ISSUERS
            and isinstance(entry.access_location, x509.UniformResourceIdentifier)
        )
        return [urls.without_credentials(url) for url in listed if url and urls.is_web(url)]
    return []
