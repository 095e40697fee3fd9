"""Why a TLS connection failed, with the remedy, in the same words for every level."""

import re
import ssl

from thresher.model import trust_store

_OWNER = "Only the site's owner can mend that"
TRUST = "If you trust it, name its authority's certificate in `fetch.tls.ca` or SSL_CERT_FILE"
OF_A_CERTIFICATE = "TLS: the certificate"
NO_HANDSHAKE = "TLS: handshake failed"
UNKNOWN_ISSUER = "TLS: the certificate's issuer is unknown"
EXPIRED = f"TLS: the certificate has expired. {_OWNER}, if this machine's clock is right"
NOT_YET_VALID = "TLS: the certificate is not yet valid. Check this machine's clock"
OTHER_HOST = "TLS: the certificate is for another host (name mismatch)"
INVALID = "TLS: the certificate is not valid"
WANTS_CERTIFICATE = (
    "TLS: the server wants a client certificate. Name one in `fetch.tls.cert`; "
    "it goes only to the hosts of the source's own URLs"
)
REFUSES_CERTIFICATE = (
    "TLS: the server refuses the client certificate. "
    "In `fetch.tls.cert`, name one that it knows and that has not expired"
)
TOO_OLD = f"TLS: the server's version is too old, as browsers need TLS 1.2. {_OWNER}"
NO_CIPHER = (
    "TLS: the server refuses the handshake. "
    "It has no cipher that browsers take, or does not serve this name. Check the URL's host"
)
NOT_TLS = "TLS: the port answers in plain HTTP, or in something else. Write http:// in the URL"
ONLY_TLS = "TLS: the port wants it, and was sent plain HTTP. Write https:// in the URL"

# By the names that OpenSSL and BoringSSL share. The first that is found gives the reason.
_LASTING = {
    "CERTIFICATE_REQUIRED": WANTS_CERTIFICATE,
    "ALERT_(UNKNOWN_CA|ACCESS_DENIED|.*CERTIFICATE)": REFUSES_CERTIFICATE,
    "UNSUPPORTED_PROTOCOL|ALERT_PROTOCOL_VERSION|VERSION_TOO_LOW": TOO_OLD,
    "WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE|PACKET_LENGTH_TOO_LONG": NOT_TLS,
    "HANDSHAKE_FAILURE|INSUFFICIENT_SECURITY|UNRECOGNIZED_NAME|KEY_TOO_SMALL": NO_CIPHER,
}
# OpenSSL's codes for a certificate.
_NOT_YET_VALID, _EXPIRED, _SELF_SIGNED = 9, 10, 18
_NO_ISSUER, _OTHER_HOST = (2, 19, 20, 21), (62, 64)
MAY_LACK_AN_ISSUER = (*_NO_ISSUER, _NOT_YET_VALID, _EXPIRED)  # one that was sent may be outdated
SMALL_KEY = (66, 67)


def of_name(text: str) -> str | None:
    """Return the reason for an error whose name is in this text, if no retry would help."""
    return next((why for name, why in _LASTING.items() if re.search(name, text)), None)


def of_certificate(error: ssl.SSLCertVerificationError) -> str:
    code = error.verify_code
    if code in (_EXPIRED, _NOT_YET_VALID):
        return EXPIRED if code == _EXPIRED else NOT_YET_VALID
    if code == _SELF_SIGNED:
        remedy = "If you trust it, name its file in `fetch.tls.ca` or SSL_CERT_FILE"
        return _with_what_is_unread(f"TLS: the certificate is self-signed. {remedy}")
    if code in _NO_ISSUER:
        return unknown_issuer(error.verify_message)
    if code not in _OTHER_HOST:
        return f"{INVALID} ({error.verify_message}). {_OWNER}"
    from thresher.fetch.tls.issuers import names_in

    names = [name for one in getattr(error, "sent", ())[:1] for name in names_in(one)]
    shown = ", ".join(re.sub(r"[^\w*.:-]", "?", name[:100]) for name in names[:3])
    return other_host(f": {shown}" if shown else "")


def other_host(names: str = "") -> str:
    return f"{OTHER_HOST}. In the URL, use a name that it is for{names}"


def unknown_issuer(detail: str = "") -> str:
    return _with_what_is_unread(f"{UNKNOWN_ISSUER}{detail and f' ({detail})'}. {TRUST}")


def _with_what_is_unread(reason: str) -> str:
    return ". ".join((reason, *trust_store.extra_authorities().problems))
