"""The authorities that this machine trusts, and the client certificates of the known sources."""

from thresher.model import trust_store
from thresher.model.doctor import Finding, Findings
from thresher.ops.doctor.installation import Installation


def trust(installation: Installation) -> Findings:
    added = trust_store.extra_authorities()
    remedy = "Name a PEM file in SSL_CERT_FILE, or a folder of them in SSL_CERT_DIR, or unset it."
    findings = [Finding("warning", problem, remedy) for problem in added.problems]
    for source in installation.sources:
        if (identity := source.certificates.identity) and identity.has_expired:
            detail = f"{source.name}: its client certificate expired on {identity.expires:%Y-%m-%d}"
            findings.append(Finding("failed", detail, "Name a new one in fetch.tls.cert."))
    counts = f"{len(trust_store.trusted())} authorities, {len(added.certificates)} of them added"
    yield from findings or [Finding("ok", counts)]
