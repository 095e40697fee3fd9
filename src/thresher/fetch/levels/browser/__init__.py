"""The `browser` level. Playwright is imported only when a browser is launched."""

from thresher.fetch.levels.browser.executable import require_browser
from thresher.fetch.levels.browser.level import BrowserLevel

__all__ = ["BrowserLevel", "require_browser"]
