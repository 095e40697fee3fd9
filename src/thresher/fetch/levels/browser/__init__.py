"""The `browser` level. Playwright is imported only when a browser is launched.

`level` gives each page a `tab`. `interception` puts the tab's requests to the rules in `visit`, and
`network_log` tracks them for `completeness`, which says when the page has loaded. Any `steps` come
next: `step_actions` does each, and `step_effects` waits for it. More rows then come from
`scroll_and_click` and `late_rows`, and `frames` captures the result. `signing_in` is for a login.
"""

from thresher.fetch.levels.browser.level import BrowserLevel

__all__ = ["BrowserLevel"]
