"""What every page of the demo site shares."""

import re
from dataclasses import dataclass
from html import escape
from http import HTTPStatus

SITE = "The Threshing Floor"


@dataclass(frozen=True)
class Page:
    """A response of the demo site."""

    text: str
    media_type: str = "text/html"


def slug(title: str) -> str:
    """Return a title as it is written in a URL."""
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")


def html_page(title: str, main: str, head: str = "") -> Page:
    """Wrap a page's main content in the site's header and footer."""
    return Page(f"""<!doctype html>
<html lang="en-US">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)} | {SITE}</title>
<link rel="icon" href="/icon.svg">
<link rel="stylesheet" href="/style.css">
{head}
</head>
<body>
<header class="site">
  <a class="brand" href="/"><img src="/icon.svg" alt="" width="32" height="32">{SITE}</a>
  <nav>
    <a href="/shop/">Shop</a> <a href="/news/">News</a> <a href="/api/stations">API</a>
    <a href="/market/">Market</a>
  </nav>
</header>
<main>
{main}
</main>
<footer class="site">A fictional site that comes with thresher. Nothing here is for sale.</footer>
</body>
</html>
""")


def error_page(status: HTTPStatus) -> Page:
    """Return the page that goes with an error or a redirect."""
    return html_page(status.phrase, f"<h1>{status.value} {status.phrase}</h1>")


def drawing(color: str, ears: int = 1) -> str:
    """Return an SVG of ears of grain on a colored ground."""
    grains = "".join(
        f'<path d="M50 {y}q{9 * side} -2 {9 * side} -12q{-9 * side} 2 {-9 * side} 12"/>'
        for y in range(34, 66, 10)
        for side in (-1, 1)
    )
    ear = f'<path d="M49.3 64h1.4v22h-1.4zM50 26q-6 -7 0 -14q6 7 0 14"/>{grains}'
    fan = "".join(
        f'<g transform="rotate({(2 * n - ears + 1) * 15} 50 88)">{ear}</g>' for n in range(ears)
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100" aria-hidden="true" '
        f'fill="#fdf6e3" style="background:{color}">{fan}</svg>'
    )
