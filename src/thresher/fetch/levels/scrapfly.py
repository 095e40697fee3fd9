"""Scrapfly's scrape API. docs/reference/fetching.md says how each of its replies is read."""

from base64 import b64decode
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from yarl import URL

from thresher.fetch import failures, retry
from thresher.fetch.failures import FetchError
from thresher.fetch.levels import provider
from thresher.fetch.levels.base import (
    Answer,
    Ask,
    OverCeiling,
    QuotaSpent,
    Surroundings,
    Throttled,
    target_headers,
)
from thresher.fetch.levels.provider import malformed, pick, pick_int
from thresher.model.capture import Response
from thresher.model.request import Pairs

_COST = "x-scrapfly-api-cost"
_TARGET_REFUSED = "BAD_UPSTREAM_RESPONSE"
_BLOCKED = ("SHIELD_PROTECTION_FAILED", "DOM_SELECTOR_NOT_FOUND")
_NO_CREDITS = ("QUOTA_LIMIT_REACHED", "BALANCE_REQUIRED_FOR_EXTRA")
_RETRYABLE = {"yes": True, "true": True, "no": False, "false": False}
_DEFAULT_WAIT = 5.0
# Without its own retries Scrapfly stops after 30 s, and advises at least 60 s for a bot wall.
_MIN_ASP_SECONDS, _MAX_ASP_SECONDS = 60, 150


class ScrapflyLevel(provider.Provider):
    """The `scrapfly` level."""

    name = "scrapfly"
    default_origin = "https://api.scrapfly.io"
    daily_budget = 400
    grace = 160

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._settings = surroundings.spec.fetch.scrapfly
        self.most_credits = self._settings.cost_budget

    def can_send(self, ask: Ask) -> bool:
        return ask.method in ("GET", "POST", "PUT", "PATCH")

    def patience(self, ask: Ask) -> float:
        return 2 * self._seconds(ask) + 1  # a large page takes a second call

    def _working_seconds(self, ask: Ask) -> float:
        if not self._settings.asp:
            return ask.timeout
        return min(max(ask.timeout, _MIN_ASP_SECONDS), _MAX_ASP_SECONDS)

    def _billed(self, headers: Mapping[str, str]) -> int | None:
        return pick_int(headers.get(_COST))

    async def _scrape(self, ask: Ask) -> Answer:
        content_type = tuple(pair for pair in ask.headers if pair[0].lower() == "content-type")
        reply = await self._call(ask, ask.method, self._url(ask), content_type, ask.body)
        data, credits = provider.json_of(reply), pick_int(reply.header(_COST))
        if data is None and reply.status == 429:
            raise Throttled(retry.retry_after(reply) or _DEFAULT_WAIT)
        if data is None:  # an error page is a gateway's, and bills nothing
            unknown = 0 if reply.status >= 400 else None
            raise malformed(f"is not JSON (HTTP {reply.status})", credits or unknown)
        if credits is None:
            credits = pick_int(data, "context", "cost", "total")
        code = provider.first_error_code(
            pick(str, data, "result", "error", "code"),
            pick(str, data, "code"),
            reply.header("x-scrapfly-reject-code"),
        )
        is_page = pick(bool, data, "result", "success") or (code or "").endswith(_TARGET_REFUSED)
        is_limited = reply.status != 429 and pick_int(data, "result", "status_code") == 429
        if is_limited and not is_page:  # whatever else went wrong, the site asks for fewer requests
            return Answer(429, _headers(pick(dict, data, "result") or {}), credits=credits)
        if reply.status != 200 or not is_page:
            raise self._refusal(reply, data, code, credits)
        return await self._answer(ask, pick(dict, data, "result") or {}, credits)

    def _url(self, ask: Ask) -> URL:
        settings, wait_for = self._settings, ask.page.wait_for if ask.page else None
        renders = bool(wait_for) if settings.render_js is None else settings.render_js
        query = {
            "key": self._key,
            "url": ask.url,
            "cost_budget": ask.credits,
            "retry": "false",  # the host's pace could not see Scrapfly's own retries
            "asp": "true" if settings.asp else None,
            "timeout": round(self._working_seconds(ask) * 1000) if settings.asp else None,
            "country": settings.country and settings.country.lower(),
            "render_js": "true" if renders else None,
            "wait_for_selector": wait_for if renders else None,
            **{f"headers[{name}]": value for name, value in target_headers(ask).items()},
        }
        given = {name: value for name, value in query.items() if value is not None}
        encoded = urlencode(given, quote_via=quote, errors="replace")
        return URL(f"{self._origin}/scrape?{encoded}", encoded=True)

    def _refusal(
        self, reply: Response, data: dict[str, Any], code: str | None, credits: int | None
    ) -> Exception:
        status, kind = reply.status, (code or "").rpartition(":")[2]
        error = pick(dict, data, "result", "error") or data
        retryable = pick(bool, error, "retryable")
        if retryable is None:
            retryable = _RETRYABLE.get((reply.header("x-scrapfly-reject-retryable") or "").lower())
        if status in (401, 403):
            return self._key_refused(status)
        if status == 429 and (kind not in _NO_CREDITS if retryable is None else retryable):
            return Throttled(retry.retry_after(reply) or _DEFAULT_WAIT)
        if status in (402, 429):
            return QuotaSpent("the Scrapfly account has no credits left")
        if kind == "COST_BUDGET_LIMIT":
            return OverCeiling()
        if credits is None and "error_id" in data and "result" not in data:
            credits = 0  # no scrape was begun
        if status == 200 and not code:
            return malformed("holds neither a page nor an error", credits)
        by_status = failures.from_status(status)
        return FetchError(
            code or by_status.reason,
            may_pass=by_status.may_pass if retryable is None else retryable,
            chain=(pick(str, error, "message") or "",),
            blocked=kind in _BLOCKED,
            credits=credits,
        )

    async def _answer(self, ask: Ask, result: dict[str, Any], credits: int | None) -> Answer:
        status, headers = pick_int(result, "status_code") or 0, _headers(result)
        if not 200 <= status < 600:
            raise malformed("gives no status for the page", credits)
        try:
            body = self._within_size(await self._content(ask, result), ask, credits)
        except FetchError as error:
            error.credits = credits
            if status < 300:
                raise
            body = b""  # the status says all that matters
        if result.get("format") in ("text", "clob"):
            headers = provider.as_utf8(headers)
        return Answer(status, headers, body, pick(str, result, "url"), credits)

    async def _content(self, ask: Ask, result: dict[str, Any]) -> bytes:
        try:
            match result:
                case {"format": "text", "content": str(text)}:
                    return text.encode(errors="replace")
                case {"format": "binary", "content": str(text)}:
                    return b64decode("".join(text.split()), validate=True)
                case {"format": "clob" | "blob", "content": str(link)}:
                    return await self._large_object(ask, URL(link))
        except ValueError:
            pass
        raise malformed("holds no content that can be read", None)

    async def _large_object(self, ask: Ask, url: URL) -> bytes:
        if not may_receive_key(url, self._origin):
            raise FetchError("the reply puts the page on a host not Scrapfly's", may_pass=False)
        reply = await self._call(ask, "GET", url.update_query(key=self._key))
        if reply.status != 200:
            raise FetchError(f"a large page is not to be had (HTTP {reply.status})", may_pass=True)
        return reply.body


def may_receive_key(url: URL, api: URL) -> bool:
    """Return True if a URL from a reply is Scrapfly's own, and so may be sent the API key."""
    if (url.scheme, url.raw_host, url.port) == (api.scheme, api.raw_host, api.port):
        return True
    return url.scheme == "https" and f".{url.raw_host}".endswith(".scrapfly.io")


def _headers(result: dict[str, Any]) -> Pairs:
    return tuple(
        (name, str(value))
        for name, values in (pick(dict, result, "response_headers") or {}).items()
        for value in (values if isinstance(values, list) else [values])
        if isinstance(value, str | int)
    )
