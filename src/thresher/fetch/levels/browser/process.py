"""Finds, launches and stops a browser and its Playwright driver. It never downloads one."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from thresher.fetch.levels.base import LevelOff
from thresher.fetch.levels.browser import nss_store
from thresher.model.errors import missing_extra_message
from thresher.model.trust_store import extra_authorities
from thresher.settings import external, settings
from thresher.source.spec import Spec

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright, ProxySettings


VARIABLE = "THRESHER_BROWSER"
NO_CAMOUFOX = "Camoufox's browser is not installed. Get it with: python -m camoufox fetch"
_NO_CHROMIUM = (
    "the browser level found no Chrome or Chromium. Install one (apt install chromium, "
    f"brew install --cask google-chrome, or playwright install chromium), or set {VARIABLE} "
    "to its path"
)
_CHROMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_EDGES = ("microsoft-edge", "microsoft-edge-stable")
_PLACES = ("/opt/google/chrome/chrome", "/snap/bin/chromium", "/opt/microsoft/msedge/msedge")
_MAC_APPS = ("Google Chrome", "Chromium", "Microsoft Edge")
_DOWNLOADS = ("chromium-*/chrome-linux*/chrome", "chromium-*/chrome-mac*/*.app/Contents/MacOS/*")
_LAUNCH_SECONDS = 60
_GRACE_SECONDS = 1.5  # a worker that is asked to stop is killed after 3 s
# Each tab has the guard's proxy. What the browser asks for on its own account goes nowhere.
_UNREACHABLE_PROXY: ProxySettings = {"server": "http://nowhere.invalid"}
_CHROMIUM_SWITCHES = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # A tab describes its forms to Google. Chromium refuses this port before it connects.
    "--autofill-server-url=https://nowhere.invalid:1/",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    # A frame in a process of its own would be out of sight of its tab's interception.
    "--disable-site-isolation-trials",
)
_FIREFOX_PREFERENCES = {
    "network.proxy.allow_hijacking_localhost": True,
    "network.http.http3.enable": False,
    "network.dns.disablePrefetch": True,
}
# Where programs, libraries, fonts and folders are, and the language and time zone.
_PASSED_VARIABLES = """
    PATH HOME USER LOGNAME TMPDIR TMP TEMP TZ TZDIR LANG LANGUAGE LC_ALL LC_CTYPE
    LC_MESSAGES LC_NUMERIC LC_TIME LOCALE_ARCHIVE XDG_*_HOME XDG_*_DIR XDG_*_DIRS FONTCONFIG_FILE
    FONTCONFIG_PATH LD_LIBRARY_PATH DYLD_*_PATH NIX_LD NIX_LD_LIBRARY_PATH CHROME_DEVEL_SANDBOX
    DBUS_SESSION_BUS_ADDRESS SSL_CERT_FILE SSL_CERT_DIR PLAYWRIGHT_BROWSERS_PATH PW_LANG_NAME
    PW_LANG_NAME_VERSION PW_CLI_DISPLAY_VERSION"""
_is_starting_our_driver = ContextVar("is_starting_our_driver", default=False)


def require_browser(spec: Spec) -> None:
    """Raise LevelOff, with the remedy, if the source's browser is not installed."""
    if spec.fetch.browser.engine == "camoufox":
        _require_extra("camoufox", "camoufox", "the camoufox engine")
        _require_camoufox()
    else:
        _require_extra("playwright", "browser", "the browser level")
        find_chromium()


def find_chromium() -> str:
    """Return the path of Chrome, Chromium or Edge. Raises LevelOff."""
    if named := settings.browser:
        if found := shutil.which(Path(named).expanduser()):
            return str(Path(found).absolute())
        raise LevelOff(
            f'{VARIABLE} is "{named}", which is not a program. '
            "Set it to the path of Chrome or Chromium, or unset it"
        )
    if found := next(filter(None, map(shutil.which, _candidates())), None):
        return found
    raise LevelOff(_NO_CHROMIUM)


def _candidates() -> Iterator[str]:
    yield from (*_CHROMES, *_EDGES, *_PLACES)
    for app in _MAC_APPS:
        for folder in (Path("/Applications"), Path.home() / "Applications"):
            yield f"{folder}/{app}.app/Contents/MacOS/{app}"
    downloads = Path(external("PLAYWRIGHT_BROWSERS_PATH") or cache_folder("ms-playwright"))
    for pattern in _DOWNLOADS:
        yield from map(str, sorted(downloads.glob(pattern), reverse=True))


def cache_folder(name: str) -> Path:
    """Return the user's cache folder for a program."""
    if (on_a_mac := Path.home() / "Library" / "Caches" / name).is_dir():
        return on_a_mac
    return Path(external("XDG_CACHE_HOME") or Path.home() / ".cache") / name


def _require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise LevelOff(missing_extra_message(extra, purpose))


def _require_camoufox() -> None:
    """Look for Camoufox's files. Its own check imports Playwright, so waits for the launch."""
    if not external("CAMOUFOX_EXECUTABLE_PATH") and not any(cache_folder("camoufox").glob("*")):
        raise LevelOff(NO_CAMOUFOX)


class BrowserProcess:
    """One running browser with its driver."""

    browser: Browser

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.served = self.open_tabs = 0
        self._playwright: Playwright | None = None
        self._roots: list[psutil.Process] = []  # the driver, then the browser
        self._folders: list[Path] = []

    async def launch(self, pin: str = "") -> None:
        """Start the browser. `pin` is the hash of a key that Chromium takes for any host."""
        others = psutil.Process().children()
        self._playwright = await _start_driver()
        new = [child for child in psutil.Process().children() if child not in others]
        self._roots = [child for child in new if "run-driver" in _arguments(child)]
        launch = _camoufox if self.engine == "camoufox" else partial(_chromium, pin=pin)
        self.browser = await launch(self._playwright)
        self._roots += [child for driver in self._roots for child in driver.children()]
        self._folders = [folder for root in self._roots for folder in _temporary_folders(root)]

    @property
    def is_alive(self) -> bool:
        """Whether both still run. Playwright does not say when its driver dies."""
        return self.browser.is_connected() and all(map(_is_running, self._roots))

    @property
    def has_sandbox(self) -> bool:
        """Whether Chromium runs with its sandbox."""
        return not any("--no-sandbox" in " ".join(_arguments(root)) for root in self._roots)

    async def end(self) -> None:
        """Stop the driver, kill what is left, and delete the temporary folders.

        The driver closes its browser once its input closes, as it does if the worker dies.
        """
        processes = list(self._roots)
        for root in self._roots:
            with suppress(psutil.Error):
                processes += root.children(recursive=True)
        try:
            if self._playwright:
                with suppress(Exception):
                    await asyncio.wait_for(self._playwright.stop(), _GRACE_SECONDS)
        finally:
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
            for _ in range(50):
                if any(map(_is_running, processes)):
                    await asyncio.sleep(0.01)
            for folder in self._folders:
                shutil.rmtree(folder, ignore_errors=True)


def filtered_environment(variables: Mapping[str, str] = os.environ) -> dict[str, str]:  # noqa: TID251
    """Return the variables for the browser, which runs what sites send and gets no secret."""
    return {
        name: value
        for name, value in variables.items()
        if any(fnmatchcase(name, pattern) for pattern in _PASSED_VARIABLES.split())
    }


async def _start_driver() -> Playwright:
    from playwright.async_api import async_playwright

    _patch_driver_environment()
    token = _is_starting_our_driver.set(True)
    try:
        return await async_playwright().start()
    finally:
        _is_starting_our_driver.reset(token)


@cache
def _patch_driver_environment() -> None:
    """Filter the variables of the drivers that thresher starts, and of no others.

    Playwright has no option for it, so this replaces one of its private functions.
    """
    from playwright._impl import _transport

    names = vars(_transport)
    whole = names["get_driver_env"]
    names["get_driver_env"] = lambda: (
        filtered_environment(whole()) if _is_starting_our_driver.get() else whole()
    )


async def _chromium(playwright: Playwright, pin: str) -> Browser:
    from playwright.async_api import Error

    path, authorities = find_chromium(), extra_authorities().certificates
    home = await nss_store.home_with_store(cache_folder("thresher"), authorities)
    pinned = [f"--ignore-certificate-errors-spki-list={pin}"] if pin else []
    # The sandbox refuses root, and cannot start in a container that has no user namespaces.
    for sandbox in (False,) if os.geteuid() == 0 else (True, False):
        try:
            return await playwright.chromium.launch(
                executable_path=path,
                args=[*_CHROMIUM_SWITCHES, *pinned],
                env={**filtered_environment(), **({"HOME": str(home)} if home else {})},
                proxy=_UNREACHABLE_PROXY,
                chromium_sandbox=sandbox,
                handle_sigint=False,  # Ctrl-C reaches the driver too, but the run decides
                timeout=_LAUNCH_SECONDS * 1000,
            )
        except Error as error:
            problem = error.message
            if "sandbox" not in problem.lower().replace("--no-sandbox", ""):
                break
    said = problem.splitlines()[0].removeprefix("BrowserType.launch: ")
    raise LevelOff(f"{path} did not start ({said}). Repair it, or set {VARIABLE} to another")


async def _camoufox(playwright: Playwright) -> Browser:
    from camoufox.addons import DefaultAddons
    from camoufox.async_api import AsyncNewBrowser
    from camoufox.fpgen_model import is_pinned
    from camoufox.pkgman import camoufox_path

    # Left to itself it downloads what it lacks: the browser, a fingerprint model, an add-on.
    try:
        if not external("CAMOUFOX_EXECUTABLE_PATH"):
            camoufox_path(download_if_missing=False)
        is_installed = is_pinned()
    except Exception as error:  # its errors have no common base
        raise LevelOff(NO_CAMOUFOX) from error
    if not is_installed:
        raise LevelOff(NO_CAMOUFOX)
    try:
        return await AsyncNewBrowser(
            playwright,
            headless=True,
            env={**filtered_environment()},
            exclude_addons=list(DefaultAddons),
            block_webrtc=True,
            proxy=_UNREACHABLE_PROXY,
            firefox_user_prefs=dict(_FIREFOX_PREFERENCES),
            i_know_what_im_doing=True,  # or it warns of a proxy without `geoip`
            handle_sigint=False,
            timeout=_LAUNCH_SECONDS * 1000,
        )
    except Exception as error:
        said = str(error).partition("\n")[0]
        raise LevelOff(f"Camoufox did not start ({said}). Try: python -m camoufox fetch") from error


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _arguments(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def _temporary_folders(process: psutil.Process) -> list[Path]:
    """Return the folders that a dead driver or Chromium leaves: the profile and the socket's."""
    paths = [Path(text.removeprefix("--user-data-dir=")) for text in _arguments(process)]
    profiles = [
        path for path in paths if path.is_absolute() and path.match("playwright_*_profile-*")
    ]
    sockets = [profile / "SingletonSocket" for profile in profiles]
    return [*profiles, *(link.readlink().parent for link in sockets if link.is_symlink())]
