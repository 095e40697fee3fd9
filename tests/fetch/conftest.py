import ssl

import pytest
import trustme


@pytest.fixture
def new_tls_site(new_site, tmp_path, monkeypatch):
    """Sites whose certificates come from an authority that runs trust, unless `ca` is another."""
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    def start(name="127.0.0.1", ca=trusted, **validity):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert(name, **validity).configure_cert(context)
        return new_site(tls=context)

    return start


@pytest.fixture
def reasons(project):
    """The reason of each open dead letter, by its URL's path."""
    return lambda: {"/" + one["url"].split("/", 3)[3]: one["reason"] for one in project.dead()}
