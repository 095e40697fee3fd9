"""The `browser` level. Playwright is imported only when a browser is launched.

`level` gives each page a `tab`. `interception` puts the tab's requests to the rules in `visit`, and
`network_log` tracks them for `completeness`, which says when the page has loaded. More rows then
come from `scroll_and_click` and `late_rows`, and `frames` captures the result.
"""

from thresher.fetch.levels.browser.level import BrowserLevel

__all__ = ["BrowserLevel"]
