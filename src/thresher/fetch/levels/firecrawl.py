"""Firecrawl's v2 scrape API. docs/reference/fetching.md says how each of its replies is read."""

import asyncio
import json
import re
import time
from typing import Any

from thresher.fetch import failures, retry
from thresher.fetch.failures import FetchError
from thresher.fetch.levels import provider
from thresher.fetch.levels.base import Answer, Ask, QuotaSpent, Throttled, target_headers
from thresher.fetch.levels.provider import malformed, pick, pick_int
from thresher.model.capture import Response

_RETRYABLE = (408, 429, 500, 502, 503, 504)
# The target's faults, whatever status they come with.
_RETRYABLE_CODES = {"SCRAPE_DNS_RESOLUTION_ERROR": True, "SCRAPE_SSL_ERROR": False}
_WAIT_IN_MESSAGE = re.compile(r"retry after ([0-9]{1,9})s", re.IGNORECASE)
_MAX_REPEATS = 5
_REPEATING_SECONDS = 20 * 60
_DEFAULT_WAIT = 60
# The server takes a timeout of exactly 30 s for none at all, and then gives `auto` 120 s.
_UNSET_TIMEOUT, _AUTO_TIMEOUT = 30_000, 120_000


class FirecrawlLevel(provider.Provider):
    """The `firecrawl` level."""

    name = "firecrawl"
    default_origin = "https://api.firecrawl.dev"
    can_be_self_hosted = True
    daily_budget = 200
    most_credits = 5  # an enhanced proxy has been priced at 1 and at 5
    grace = 30

    def patience(self, ask: Ask) -> float:
        return self._repeating_seconds() + self._seconds(ask) + 1

    def _working_seconds(self, ask: Ask) -> float:
        request = self._request(ask)
        is_extended = (request["proxy"], request["timeout"]) == ("auto", _UNSET_TIMEOUT)
        return (_AUTO_TIMEOUT if is_extended else int(request["timeout"])) / 1000

    def _repeating_seconds(self) -> float:
        return min(_REPEATING_SECONDS, self.surroundings.spec.fetch.max_wait)

    async def _scrape(self, ask: Ask) -> Answer:
        url, body = self._origin.with_path("/v2/scrape"), json.dumps(self._request(ask)).encode()
        authorization = [("Authorization", f"Bearer {self._key}")] if self._key else []
        headers = (("Content-Type", "application/json"), *authorization)
        until, repeats = time.monotonic() + self._repeating_seconds(), 0
        try:
            while True:
                reply = await self._call(ask, "POST", url, headers, body)
                data = provider.json_of(reply)
                if reply.status == 200 and pick(bool, data, "success"):
                    return self._answer(ask, pick(dict, data, "data"))
                wait = _still_processing(reply, data)
                if wait is None or repeats == _MAX_REPEATS or time.monotonic() + wait > until:
                    raise self._refusal(reply, data, repeats)
                repeats += 1
                await asyncio.sleep(wait)
        except FetchError as error:
            if repeats and error.credits == 0:
                error.credits = None  # the first call's work goes on, and may be billed
            raise

    def _request(self, ask: Ask) -> dict[str, Any]:
        headers = target_headers(ask)
        return {
            "url": ask.url,
            "formats": ["rawHtml"],
            "maxAge": 0,
            "storeInCache": False,
            "onlyMainContent": False,
            "parsers": [],
            "skipTlsVerification": False,
            # The API takes no ceiling, and only the basic proxy is sure to cost 1.
            "proxy": "auto" if ask.credits >= self.most_credits else "basic",
            "timeout": min(max(round(ask.timeout * 1000), 1000), 300_000),
            **({"headers": headers} if headers else {}),
        }

    def _answer(self, ask: Ask, page: dict[str, Any] | None) -> Answer:
        metadata = pick(dict, page, "metadata")
        used = pick_int(metadata, "creditsUsed")
        credits = 1 if used is None else used
        status, text = pick_int(metadata, "statusCode") or 0, pick(str, page, "rawHtml") or ""
        if not 200 <= status < 600:
            raise malformed("gives no status for the page", credits)
        if status < 300 and status != 204 and not text:
            raise malformed("holds no page", credits)
        body = text.encode(errors="replace")
        if status >= 300 and len(body) > ask.max_size:
            body = b""  # the status says all that matters
        headers = provider.as_utf8([("Content-Type", pick(str, metadata, "contentType") or "")])
        url = pick(str, metadata, "url")
        return Answer(status, headers, self._within_size(body, ask, credits), url, credits)

    def _refusal(self, reply: Response, data: dict[str, Any] | None, repeats: int) -> Exception:
        status, message = reply.status, pick(str, data, "error") or ""
        if status == 401:  # a 403 may be about this one page
            return self._key_refused(status)
        if status == 402:
            return QuotaSpent("the Firecrawl account has no credits left")
        if status == 429 and not repeats:  # a throttle would say that nothing was charged
            told = _WAIT_IN_MESSAGE.search(message)
            return Throttled(retry.retry_after(reply) or (float(told[1]) if told else None))
        if status == 200 and pick(bool, data, "success") is None:
            return malformed("holds neither a page nor an error", None)
        code = provider.first_error_code(pick(str, data, "code"))
        unnamed = "the scrape failed" if status == 200 else failures.from_status(status).reason
        return FetchError(
            code or unnamed,
            may_pass=_RETRYABLE_CODES.get(code or "", status == 200 or status in _RETRYABLE),
            chain=(message,),
            credits=None if status == 408 else 0,  # after a timeout the work may go on
        )


def _still_processing(reply: Response, data: dict[str, Any] | None) -> float | None:
    """Return how long to wait, if the same request will then get the page in progress."""
    state = (reply.status, pick(str, data, "code"), pick(str, data, "details", "state"))
    if state != (408, "SCRAPE_TIMEOUT", "processing_continues"):
        return None
    told = pick_int(data, "details", "retryAfterSeconds")
    return retry.retry_after(reply) or _DEFAULT_WAIT if told is None else told
