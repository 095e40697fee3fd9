"""Sign in by a login's `steps`, in a browser that is started for that alone."""

import asyncio
import time
from dataclasses import replace

from thresher.crawl.login.grant import Grant, LoginRefused
from thresher.fetch import failures, retry
from thresher.fetch.client import OnSent
from thresher.fetch.levels.base import Answer, LevelOff
from thresher.fetch.levels.script import Script
from thresher.fetch.source_levels import SourceLevels
from thresher.model import urls
from thresher.model.capture import THROTTLING, Response
from thresher.model.request import Request
from thresher.source.login import Login
from thresher.source.source import Source

_OUT_OF_SCOPE = "is out of scope. If it is part of the login, add it to fetch.share_credentials"


async def take_steps(
    login: Login, source: Source, levels: SourceLevels, interval: float, on_sent: OnSent
) -> Grant:
    """Sign in, which leaves the login's cookies in the jar. Raises LoginRefused or FetchError."""
    next_turn = 0.0

    def mark_sent() -> None:
        nonlocal next_turn
        next_turn = time.monotonic() + interval
        on_sent()

    async def take_turn() -> None:
        while (wait := next_turn - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        mark_sent()

    def refusal(url: str) -> str | None:
        return None if source.scope.admits(url) else _OUT_OF_SCOPE

    script = Script(login.steps, levels.http.builder.site_secrets, refusal, login=login)
    try:
        browser = levels.new_browser()
        ask = browser.ask(Request(urls.absolute(login.url.strip()) or ""))
        # With none of the jar's cookies, the site shows the same pages each time.
        ask = replace(ask, script=script, jar=tuple, on_sent=mark_sent, take_turn=take_turn)
        try:
            answer = await browser.answer(ask)
        finally:
            await browser.level.close()
    except LevelOff as error:
        raise LoginRefused(f"`login.steps` needs a browser: {error}") from None
    if answer.login is None:
        raise _no_page(answer)
    *scheme, token = (answer.login.credential or "").split(" ", 1)
    header = login.token.header if login.token else ""
    return Grant(token or None, None, header, "".join(scheme), answer.login)


def _no_page(answer: Answer) -> failures.FetchError:
    """Return the error for a reply that ended the login before its steps were done."""
    if answer.status < 500 and answer.status not in THROTTLING:
        reason = f"its `url` gave no page to sign in on (HTTP {answer.status}). Check it"
        return failures.FetchError(reason, may_pass=False)
    wait = retry.retry_after(Response("", answer.status, answer.headers, b"", time.time()))
    return failures.FetchError(f"HTTP {answer.status}", may_pass=True, wait=wait)
