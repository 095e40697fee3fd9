"""Finding a browser, and its processes from launch to end."""

import asyncio
import ssl
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest
import trustme

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import LevelOff
from thresher.fetch.levels.browser import level
from thresher.fetch.levels.browser import process as browser_process
from thresher.fetch.levels.browser.process import require_browser

from support.chromium import Browsing, require, running, script, spec_with


def program(path, code=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{code}")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    for name in ("THRESHER_BROWSER", "PLAYWRIGHT_BROWSERS_PATH", "CAMOUFOX_EXECUTABLE_PATH"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PATH", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(browser_process, "_PLACES", ())
    monkeypatch.setattr(browser_process, "_MAC_APPS", ())
    return tmp_path


@pytest.fixture
def started():
    """Gives the processes that the test has started so far."""
    before = set(psutil.Process().children(recursive=True))
    return lambda: running(set(psutil.Process().children(recursive=True)) - before)


def with_argument(processes, text):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process] if text in " ".join(process.cmdline()) else []
    return found


def test_a_browser_is_found_unasked(bare_machine, monkeypatch):
    with pytest.raises(LevelOff, match="apt install chromium"):
        require_browser(spec_with())
    for path in ("ms-playwright/chromium-1234/chrome-linux64/chrome", "google-chrome"):
        installed = program(bare_machine / path)
        assert browser_process.find_chromium() == installed
    monkeypatch.setenv("THRESHER_BROWSER", named := program(bare_machine / "my" / "own"))
    assert browser_process.find_chromium() == named
    monkeypatch.setenv("THRESHER_BROWSER", "/no/such")
    with pytest.raises(LevelOff, match='THRESHER_BROWSER is "/no/such"'):
        require_browser(spec_with())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(LevelOff, match=r'pip install "\.\[browser\]"'):
        require_browser(spec_with())


def test_camoufox_without_its_browser_fetches_nothing(bare_machine):
    with pytest.raises(LevelOff, match="camoufox fetch"):
        require_browser(spec_with(engine="camoufox"))
    assert list(bare_machine.iterdir()) == []


def test_camoufox_half_installed_is_found_out_at_the_launch(bare_machine, site):
    program(bare_machine / "camoufox" / "leftover")
    (bare_machine / "shop.yaml").write_text(
        f"start: {site.url}\nfetch: {{levels: browser, browser: {{engine: camoufox}}}}\n"
        "pages: {page: {record: {key: name, fields: {name: h1}}}}"
    )
    command = [sys.executable, "-m", "thresher", "run", "shop.yaml"]
    run = subprocess.run(command, cwd=bare_machine, capture_output=True, text=True)
    assert "python -m camoufox fetch" in " ".join((run.stdout + run.stderr).split())
    assert (run.returncode != 0, site.paths) == (True, [])


def test_the_check_does_not_import_playwright(monkeypatch, tmp_path):
    monkeypatch.setenv("THRESHER_BROWSER", program(tmp_path / "chrome"))
    code = (
        "import sys; from thresher.source.spec import Spec;"
        "from thresher.fetch.levels.browser.process import require_browser;"
        "require_browser(Spec(pages={'a': {}})); assert 'playwright' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.services
def test_a_program_that_is_no_browser(monkeypatch, tmp_path, site, started):
    monkeypatch.setenv("THRESHER_BROWSER", program(tmp_path / "chrome", "exit 1"))
    with Browsing() as browser, pytest.raises(LevelOff, match="chrome did not start"):
        browser.get(site.url)
    assert started() == []


@pytest.mark.services
def test_the_driver_gets_no_secret(site, started, monkeypatch):
    for name in ("PGPASSWORD", "THRESHER_SECRET_KEY", "SHOP", "LC_TOKEN", "https_proxy"):
        monkeypatch.setenv(name, "a-secret")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    site["/"] = script("show(Intl.DateTimeFormat().resolvedOptions().timeZone)")
    with Browsing() as browser:
        assert b"<p>Asia/Tokyo" in browser.get(site.url, until="<p>").body
        [driver] = with_argument(started(), "run-driver")
        assert "a-secret" not in driver.environ().values()


@pytest.mark.services
def test_the_browser_gets_no_secret_at_its_launch(site, monkeypatch, tmp_path):
    """Chromium writes over its environment, so a script before it has to look."""
    require()
    seen, real = tmp_path / "seen", browser_process.find_chromium()
    wrapper = program(tmp_path / "chrome", f'env > {seen}; exec "{real}" "$@"')
    monkeypatch.setenv("THRESHER_BROWSER", wrapper)
    monkeypatch.setenv("SHOP", "a-secret")
    with Browsing() as browser:
        browser.get(site.url)
    assert "PATH=" in seen.read_text() and "a-secret" not in seen.read_text()


@pytest.mark.services
def test_chromium_itself_contacts_nothing(site, monkeypatch):
    async def the_site(guard_proxy):
        return site.url

    monkeypatch.setattr(level.GuardProxy, "open", the_site)
    site["http://shop.test/"] = "<form><input name=email><input name=city><input type=password>"
    with Browsing() as browser:
        browser.get("http://shop.test/", until="never", times_out=lambda visit: visit.document)
    assert site.paths == ["http://shop.test/"]


@pytest.mark.services
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Chromium asks the system")
def test_ssl_cert_file_adds_an_authority_and_no_more(new_site, monkeypatch, tmp_path):
    def serving(certificate):
        certificate.configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        (site := new_site(tls=tls))["/"] = "<p>rows"
        return site.url

    (ours := trustme.CA()).cert_pem.write_to_path(tmp_path / "ours.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours.pem"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    unknown = trustme.CA().issue_cert("127.0.0.1")
    certificates = (ours.issue_cert("127.0.0.1"), ours.issue_cert("other.test"), unknown)
    with Browsing() as browser:
        good, *bad = browser.together(*(browser.send(serving(item)) for item in certificates))
    assert b"<p>rows" in good.body
    assert [error.reason.partition(" (")[0] for error in bad] == [
        "TLS: the certificate is for another host",
        "TLS: the certificate's issuer is unknown",
    ]


@pytest.mark.services
def test_tabs_are_limited_and_a_browser_is_recycled_under_way(site, monkeypatch, started):
    monkeypatch.setattr(level, "PAGES_PER_BROWSER", 3)
    browsers, slow_is_over = set(), threading.Event()

    def page(request):
        browsers.update(with_argument(started(), "run-driver"))
        if request.path == "/slow":
            slow_is_over.wait(60)
        elif request.path == "/3":
            slow_is_over.set()
        return "<p>rows"

    site["*"] = page
    with Browsing(tabs=2) as browser:
        slow = browser.send(f"{site.url}/slow", until="rows")
        fast = [browser.send(f"{site.url}/{n}", until="rows") for n in range(4)]
        answers = browser.together(slow, *fast)
        assert [answer.status for answer in answers] == [200] * 5
        assert [path for path in site.paths if path != "/slow"] == ["/0", "/1", "/2", "/3"]
        while len(running(browsers)) > 1:
            browser.run(asyncio.sleep(0.05))
        assert len(browsers) == 2
    assert started() == []


@pytest.mark.services
def test_a_cancelled_or_hung_page_closes_its_tab(site, started):
    site["/"] = "<script>while (true);</script>"
    site["/good"] = "<p>rows"

    def hung_tab():
        """It has used more of the processor than any takes to start."""
        for tab in with_argument(started(), "--type=renderer"):
            with suppress(psutil.Error):
                if tab.cpu_times().user > 2:
                    return tab
        return None

    async def cancel(browser):
        sending = asyncio.create_task(browser.send(site.url, timeout=170))
        while not ("/" in site.paths and (hung := hung_tab())):
            await asyncio.sleep(0.05)
        sending.cancel()
        while running([hung]):
            await asyncio.sleep(0.05)

    with Browsing(tabs=1) as browser:
        browser.run(cancel(browser))
        assert browser.get(f"{site.url}/good", until="rows").status == 200


@pytest.mark.services
@pytest.mark.parametrize("part", ["--type=renderer", "--remote-debugging-pipe", "run-driver"])
def test_a_crash_costs_one_attempt_and_leaves_nothing(site, part, started, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path.with_name(f"t{len(part)}")))
    scratch.mkdir()  # with a short name, since Chromium puts a socket in it
    seen = set()

    def crash(request):
        seen.update(started())
        for process in with_argument(seen, part):
            with suppress(psutil.Error):
                process.kill()
        return "{}"

    site["/"], site["/crash"], site["/good"] = "<script>fetch('/crash')</script>", crash, "<p>rows"
    with Browsing() as browser:
        with pytest.raises(FetchError, match="crashed") as error:
            browser.get(site.url, until="never")
        assert error.value.may_pass
        assert browser.get(f"{site.url}/good", until="rows").status == 200
        seen.update(started())
        assert list(scratch.glob("*profile*"))
    assert running(seen) == []
    left = [path for path in scratch.rglob("*") if "playwright-artifacts" not in path.name]
    assert left == []
