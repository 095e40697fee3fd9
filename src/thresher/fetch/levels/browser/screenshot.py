"""Takes a screenshot of a page from which every secret has been removed."""

from __future__ import annotations

import re
from itertools import count, takewhile
from typing import TYPE_CHECKING

from thresher.fetch.levels.browser.frames import Frames, has_document
from thresher.model.secrets import PLACEHOLDER, Secrets

if TYPE_CHECKING:
    from playwright.async_api import Page

_SECONDS = 20
_TRIES = 3
_MASK = "•"
_PIECE = 8  # a page may cut a secret short, so this much of its start is hidden too
_SHORTEST = 4  # a shorter value is hidden only where it is a whole text


async def screenshot(page: Page, frames: Frames, secrets: Secrets) -> bytes | None:
    """Return a PNG of what is in sight, or None if the page keeps drawing a secret again."""
    await _hide_secrets(page, frames, secrets)
    for _ in range(_TRIES):
        picture = await page.screenshot(timeout=_SECONDS * 1000)
        if not await _hide_secrets(page, frames, secrets):
            return picture
    return None


async def _hide_secrets(page: Page, frames: Frames, secrets: Secrets) -> bool:
    """Mask the secrets in every frame. Return True if there were any."""
    had_some = False
    for frame in filter(has_document, page.frames) if secrets else ():
        texts = await frames.call(frame, "writtenTexts") or []
        pairs = enumerate(zip(texts, without_secrets(texts, secrets), strict=True))
        if changes := [(index, new) for index, (old, new) in pairs if new != old]:
            await frames.call(frame, "rewriteTexts", changes=changes)
            had_some = True
    return had_some


def without_secrets(texts: list[str], secrets: Secrets) -> list[str]:
    """Mask secrets in any case or spacing, also where one runs on from a text into the next."""
    values = {_packed(value) for value in secrets.values} - {""}
    texts = [_without_whole_values(text, values, secrets) for text in texts]
    whole, places = _packed("".join(texts)), count()
    hidden: set[int] = set()
    for value in (value for value in values if len(value) >= _SHORTEST):
        for found in re.finditer(re.escape(value[:_PIECE]), whole):
            pairs = zip(value, whole[found.start() :], strict=False)
            length = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            hidden.update(range(found.start(), found.start() + length))
    if not hidden:
        return texts
    return [
        "".join(_MASK if not char.isspace() and next(places) in hidden else char for char in text)
        for text in texts
    ]


def _without_whole_values(text: str, values: set[str], secrets: Secrets) -> str:
    """Mask a text that is a secret, or the secrets in it that are escaped, as in a URL."""
    if _packed(text) in values:
        return _MASK * _PIECE
    masked = secrets.mask(text)
    return text if masked == text else PLACEHOLDER.sub(_MASK * _PIECE, masked)


def _packed(text: str) -> str:
    """Return a text in lower case, with one character for each that is not a space."""
    return "".join(text.split()).replace("İ", "i").lower().replace("ς", "σ")
