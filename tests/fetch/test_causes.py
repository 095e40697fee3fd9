"""A failure names its own cause, and waiting is advised only where it can help."""

import asyncio
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from thresher.fetch import failures, robots
from thresher.fetch.failures import FetchError
from thresher.fetch.tls import TlsClient
from thresher.model import reasons, trust_store
from thresher.model.reasons import FailureKind

from support.certificates import Certificate
from support.site import Reply, raw

HERE = "127.0.0.1"


def said(project, site, start=None, **fetch):
    source = project.source(site, start=start or site.url, fetch={"retries": 1, **fetch})
    done = project.cli("run", source, code=1)
    return " ".join((done.stdout + done.stderr).split())


def assert_lasting(text, words):
    assert words in text and "robots.txt" not in text and "try again later" not in text


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
@pytest.mark.parametrize("level", ["http", "impersonate"])
def test_a_fault_of_tls_is_not_put_down_to_robots_txt(project, new_site, root, level):
    usual = Certificate(root, HERE)
    servers = {
        "has expired": Certificate(root, HERE, days=(-9, -2)).server(),
        "not yet valid": Certificate(root, HERE, days=(2, 9)).server(),
        "it is for: shop.example": Certificate(root, "shop.example").server(),
        "is self-signed": Certificate(None, HERE).server(),
        "`fetch.tls.ca`": Certificate(Certificate(), HERE).server(),
        "`fetch.tls.cert`": usual.server(clients=root),
        "too old": usual.server(version=ssl.TLSVersion.TLSv1_1),
        "no cipher": usual.server(ciphers="CAMELLIA", version=ssl.TLSVersion.TLSv1_2),
    }
    for words, context in servers.items():
        assert_lasting(said(project, new_site(tls=context), levels=[level]), words)


def test_a_wrong_scheme_or_port(project, site, new_tls_site):
    secure = new_tls_site()
    assert_lasting(said(project, secure, f"http://{secure.host}/"), "Write https://")
    site["*"] = raw(b"SSH-2.0-OpenSSH_9.2\r\n")
    assert_lasting(said(project, site), "scheme and port")
    site.finish_request = lambda link, _: link.recv(9999) and link.sendall(b"HTTP/1.1 400 No\r\n")
    assert_lasting(said(project, site, f"https://{site.host}/"), "Write http://")


def test_a_name_that_does_not_exist_is_told_from_a_name_server_that_is_away():
    absent, away = (
        robots.explain_failure(failures.from_exception(socket.gaierror(code, ""), 1, 1))
        for code in (socket.EAI_NONAME, socket.EAI_AGAIN)
    )
    assert_lasting(absent, "Check its spelling")
    assert (reasons.is_temporary(absent), reasons.is_temporary(away)) == (False, True)


def test_retry_policy_goes_by_the_kind_and_not_by_the_words():
    quoting = FetchError(f"the mirror says: {FailureKind.NOT_HTTP.sentence}", may_pass=True)
    assert quoting.is_transient
    reworded = FetchError.of(FailureKind.NO_SUCH_NAME, "no such host")
    assert reworded.may_pass and not reworded.is_transient
    assert robots.explain_failure(reworded) == "no such host"


def test_a_failure_at_another_address_keeps_its_retry_policy_but_is_not_the_hosts():
    redirected = FetchError.of(FailureKind.NO_SUCH_NAME).restated("it redirects to nowhere")
    assert redirected.may_pass and not redirected.is_transient
    assert robots.explain_failure(redirected) == "at robots.txt, it redirects to nowhere"
    assert FetchError.of(FailureKind.OUT_OF_FILES).restated("x").kind is FailureKind.OUT_OF_FILES


def test_probes_share_a_tls_context_but_not_what_they_see(new_site, root, monkeypatch):
    usual = Certificate(root, HERE)
    wanting, content = new_site(tls=usual.server(clients=root)), new_site(tls=usual.server())
    closed = FetchError.of(FailureKind.CLOSED)

    async def kinds():
        client = TlsClient(trusts=lambda url: True)
        probes = (client.diagnose(f"https://{site.host}/", closed) for site in (wanting, content))
        return [failure.kind for failure in await asyncio.gather(*probes)]

    expected = [FailureKind.WANTS_CLIENT_CERTIFICATE, FailureKind.CLOSED]
    assert asyncio.run(kinds()) == expected
    monkeypatch.delattr(trust_store, "new_context")
    assert asyncio.run(kinds()) == expected


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_refuses_its_password(project, site, new_site, scheme):
    (proxy := new_site())["*"] = 407
    text = said(project, site, f"{scheme}://{site.host}/", proxy=proxy.url)
    assert_lasting(text, "check them in `fetch.proxy`")
    assert len(proxy.seen) == 1


def test_a_page_that_says_what_the_handshake_lacked(project, site):
    site["*"] = Reply("<title>400 No required SSL certificate was sent</title>", 400)
    assert_lasting(said(project, site), "wants a client certificate")


def test_a_server_that_only_offers_to_take_a_certificate_is_asked_again(project, new_site, root):
    context = Certificate(root, HERE).server(clients=root)
    context.verify_mode = ssl.CERT_OPTIONAL
    with socket.create_server((HERE, 0)) as listener, ThreadPoolExecutor() as pool:

        def hang_up():
            with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True):
                return True

        listener.settimeout(30)
        connections = pool.submit(lambda: [hang_up() for _ in range(3)])  # one is the probe's
        said(project, new_site(), f"https://{HERE}:{listener.getsockname()[1]}/", timeout="5s")
    assert connections.result() == [True] * 3


def test_what_may_pass_is_worth_another_try(project, site):
    site["/robots.txt"] = 503
    text = said(project, site)
    assert "robots.txt cannot be read (HTTP 503" in text and "try again later" in text
    site.close()
    text = said(project, site)
    assert "connection refused" in text and "try again later" in text
