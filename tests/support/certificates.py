"""Certificates of any shape, and sites that serve them, for what trustme cannot make."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from itertools import count

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import AuthorityInformationAccessOID, NameOID

PEM, DER = forms.Encoding.PEM, forms.Encoding.DER
_numbers = count()


class Certificate:
    """One for `host`, or with no host an authority. Like many private ones, it has no keyUsage."""

    def __init__(self, issuer=None, host=None, *, name=None, key=None, days=(-1, 30), url=None):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = name or f"number {next(_numbers)}"
        issuer = issuer or self
        start, end = (datetime.now(UTC) + timedelta(days=day) for day in days)
        names = (_name(issuer.name), _name(self.name))
        serial = x509.random_serial_number()
        draft = x509.CertificateBuilder(*names, self.key.public_key(), serial, start, end)
        draft = draft.add_extension(x509.BasicConstraints(not host, None), critical=True)
        if host:
            named = x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
            draft = draft.add_extension(x509.SubjectAlternativeName([named]), critical=False)
        if url:
            kind, place = AuthorityInformationAccessOID.CA_ISSUERS, x509.UniformResourceIdentifier
            access = x509.AuthorityInformationAccess([x509.AccessDescription(kind, place(url))])
            draft = draft.add_extension(access, critical=False)
        self.x509 = draft.sign(issuer.key, hashes.SHA256())
        self.pem, self.der = self.x509.public_bytes(PEM), self.x509.public_bytes(DER)

    @classmethod
    def of(cls, authority):
        """A trustme authority, to issue others with."""
        same = cls.__new__(cls)
        same.key = forms.load_pem_private_key(authority.private_key_pem.bytes(), None)
        same.x509 = x509.load_pem_x509_certificate(pem := authority.cert_pem.bytes())
        same.name, same.pem, same.der = same.x509.subject, pem, same.x509.public_bytes(DER)
        return same

    def key_bytes(self, password=None, encoding=PEM, form=forms.PrivateFormat.PKCS8):
        lock = forms.BestAvailableEncryption(password) if password else forms.NoEncryption()
        return self.key.private_bytes(encoding, form, lock)

    def server(self, *chain, clients=None, ciphers=None, version=None):
        """A server's context that sends this and `chain`, and wants a certificate of `clients`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_ciphers(f"@SECLEVEL=0:{ciphers or 'ALL'}")
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(
                self.key_bytes() + b"".join(certificate.pem for certificate in (self, *chain))
            )
            context.load_cert_chain(file.name)
        if version:
            context.minimum_version = context.maximum_version = version
        if clients:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(cadata=clients.der)
        return context


def _name(name):
    if isinstance(name, x509.Name):
        return name
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
