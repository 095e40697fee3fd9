"""Finds the browser to launch. Nothing here launches or downloads one."""

import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from thresher.fetch.levels.base import LevelOff
from thresher.model.errors import missing_extra_message
from thresher.settings import external, settings
from thresher.source.spec import Spec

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
