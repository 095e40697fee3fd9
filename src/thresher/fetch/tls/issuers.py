"""Find the issuers that a server left out of its chain, at the URLs that its certificates give."""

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

_MOST_DOWNLOADS = 5
_MOST_CERTIFICATES = 30  # sent and downloaded, for one chain


async def links_for(
    sent: Sequence[bytes], trusted: tuple[bytes, ...], download: Callable[[str], Awaitable[bytes]]
) -> tuple[frozenset[bytes], FetchError | None]:
    """Return the issuers between a server's certificate and an authority, or why one is missing.

    Nothing here decides what is trusted: OpenSSL verifies the chain in the next handshake.
    """
    known, asked, failure = _parsed(sent[:_MOST_CERTIFICATES]), set[str](), None
    while path := _reachable(known):
        if any(_has_issued(anchor, one) for one in path for anchor in _anchors(trusted)):
            return frozenset(one.public_bytes(Encoding.DER) for one in path[1:]), None
        # From the top down: the issuers that were sent may lead nowhere, and others somewhere.
        places = [(url, one) for one in path[::-1] for url in _issuer_urls(one) if url not in asked]
        if not places or len(asked) == _MOST_DOWNLOADS:
            break
        url, certificate = places[0]
        asked.add(url)
        try:
            found = trust_store.certificates_in(await download(url))
            known += _parsed(found[: _MOST_CERTIFICATES - len(known)])
        except FetchError as error:
            if not any(_has_issued(one, certificate) for one in known):
                failure = FetchError(f"{url[:200]}: {error.reason}", may_pass=error.may_pass)
    return frozenset(), failure


def _reachable(known: list[x509.Certificate]) -> list[x509.Certificate]:
    """Return the first certificate, and those above it that are not self-signed."""
    path = known[:1]
    for certificate in path:  # which grows
        for one in known:
            if one not in path and _has_issued(one, certificate) and not _has_issued(one, one):
                path.append(one)
    return path


def names_in(der: bytes) -> list[str]:
    """Return the hosts that a certificate is for."""
    with suppress(Exception):
        names = _parsed([der])[0].extensions.get_extension_for_class(x509.SubjectAlternativeName)
        kinds = (x509.DNSName, x509.IPAddress)
        return [str(one.value) for one in names.value if isinstance(one, kinds)]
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
            urls.absolute(one.access_location.value)
            for one in access.value
            if one.access_method == AuthorityInformationAccessOID.CA_ISSUERS
            and isinstance(one.access_location, x509.UniformResourceIdentifier)
        )
        return [urls.without_credentials(url) for url in listed if url and urls.is_web(url)]
    return []
