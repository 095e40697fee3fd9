"""Stand-ins for Scrapfly and Firecrawl on loopback, written from the providers' documentation.

Each really fetches the test's own site, following redirects, with the header `Via: scrapfly` or
`Via: firecrawl`, so a site can refuse everybody else:

    with Scrapfly().use(monkeypatch) as scrapfly:  # sets its _KEY and _URL variables
        site["/p/1"] = only_via("scrapfly", product("S1"))
        scrapfly.cost = 25  # of each call from now on
        scrapfly.delay = 0.5  # seconds, after billing and before the reply
        scrapfly.queue(scrapfly.throttled(1), scrapfly.quota_spent())  # the next two replies
        ...
        assert (scrapfly.targets, scrapfly.billed) == ([f"{site.url}/p/1"] * 3, 25)

`calls` has each call's parameters. A queued reply is anything that a Site's page may be.
"""

import json
import re
import threading
import uuid
from base64 import b64encode
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPMessage
from urllib.parse import parse_qsl, urljoin, urlsplit

from support.site import Reply, Site


def only_via(name, page, otherwise=403):
    return lambda request: page if request.headers.get("Via") == name else otherwise


def as_json(data, status=200, headers=None):
    return Reply(json.dumps(data), status, {"Content-Type": "application/json", **(headers or {})})


@dataclass
class Page:
    url: str
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode(self.headers.get_content_charset("utf-8"), "replace")


class _Provider(Site):
    def __init__(self):
        super().__init__()
        self.cost, self.delay, self.billed = 1, 0, 0
        self.calls, self._queued, self._lock = [], [], threading.Lock()
        self[self.path] = self._called

    def __exit__(self, *error):
        self.close()

    def use(self, monkeypatch):
        monkeypatch.setenv(f"THRESHER_{self.name.upper()}_KEY", self.key or "")
        monkeypatch.setenv(f"THRESHER_{self.name.upper()}_URL", self.url)
        return self

    def queue(self, *replies):
        self._queued += replies

    @property
    def targets(self):
        return [call.get("url") for call in self.calls]

    def _called(self, request):
        call = self._parameters(request)
        with self._lock:
            self.calls.append(call)
            reply = self._refusal(request, call) or (self._queued and self._queued.pop(0))
        reply = reply(request) if callable(reply) else reply or self._scrape(request, call)
        self.closed.wait(self.delay)
        return reply

    def _bill(self, credits):
        with self._lock:
            self.billed += credits

    def _fetch(self, url, headers, method="GET", body=None):
        """None if there is no answer. Nothing but plain HTTP on loopback is ever asked."""
        for _ in range(10):
            parts = urlsplit(url)
            if parts.scheme != "http" or not re.fullmatch(r"127(\.\d+){3}", parts.hostname or ""):
                break
            connection = HTTPConnection(parts.netloc, timeout=30)
            try:
                target = parts._replace(scheme="", netloc="", fragment="").geturl()
                connection.request(method, target, body, {**headers, "Via": self.name})
                reply = connection.getresponse()
                page = Page(url, reply.status, reply.headers, reply.read())
            except OSError:
                break
            finally:
                connection.close()
            if page.status // 100 != 3 or "Location" not in page.headers:
                return page
            url = urljoin(url, page.headers["Location"])
            method, body = (method, body) if page.status > 303 else ("GET", None)
        return None


class Scrapfly(_Provider):
    name, path, key = "scrapfly", "/scrape", "scp-live-5f0c9e7a41d84b2e"
    large = 5_000_000  # the size past which a page becomes a clob or a blob
    _ONLY_RENDERED = ("wait_for_selector", "rendering_wait", "auto_scroll", "js", "js_scenario")

    def api_error(self, status, message="refused", **more):
        reason, error_id = HTTPStatus(status).phrase, str(uuid.uuid4())
        error = {"status": "error", "http_code": status, "reason": reason, "error_id": error_id}
        return as_json({**error, "message": message, **more}, status)

    def error(self, code, status=422, retryable=False, cost=0, message="failed", **result):
        """A scrape that failed, with a code such as ASP::SHIELD_PROTECTION_FAILED."""
        code = f"ERR::{code}"
        error = {"code": code, "http_code": status, "message": message, "retryable": retryable}
        reply = self.envelope({**result, "success": False, "error": error}, cost, status)
        reply.headers["X-Scrapfly-Reject-Code"] = code
        reply.headers["X-Scrapfly-Reject-Retryable"] = "yes" if retryable else "no"
        return reply

    def throttled(self, wait=None):
        reply = self.error("THROTTLE::MAX_REQUEST_RATE_EXCEEDED", 429, retryable=True)
        reply.headers |= {} if wait is None else {"Retry-After": wait}
        return reply

    def quota_spent(self):
        return self.error("SCRAPE::QUOTA_LIMIT_REACHED", 429)

    def envelope(self, result, cost=1, status=200):
        usual = {"success": True, "status": "DONE", "error": None, "format": "text", "content": ""}
        data = {"config": {}, "context": {"cost": {"total": cost}}, "result": usual | result}
        headers = {"X-Scrapfly-Api-Cost": cost, "X-Scrapfly-Remaining-Api-Credit": 1000}
        return as_json(data, status, headers)

    def _parameters(self, request):
        return dict(parse_qsl(urlsplit(request.path).query, keep_blank_values=True))

    def _refusal(self, request, call):
        if call.get("key") != self.key:
            return self.api_error(401, f"Invalid API key {call.get('key')}")
        needs_rendering = any(name in call for name in self._ONLY_RENDERED)
        if "url" not in call or (needs_rendering and call.get("render_js") != "true"):
            return self.api_error(400, "Invalid parameters", code="ERR::SCRAPE::CONFIG_ERROR")
        return None

    def _scrape(self, request, call):
        cost = self.cost
        if cost > int(call.get("cost_budget", cost)):
            return self.error("SCRAPE::COST_BUDGET_LIMIT")
        headers = {name[8:-1]: value for name, value in call.items() if name[:8] == "headers["}
        page = self._fetch(call["url"], headers, request.method, request.body or None)
        if page is None:
            return self.error("SCRAPE::OPERATION_TIMEOUT", 504, retryable=True)
        self._bill(cost)
        headers = {name.lower(): value for name, value in page.headers.items()}
        if cookies := page.headers.get_all("Set-Cookie"):
            headers["set-cookie"] = cookies
        result = {"status_code": page.status, "url": page.url, "response_headers": headers}
        result["format"], result["content"] = self._content(page)
        if page.status >= 400:
            return self.error("SCRAPE::BAD_UPSTREAM_RESPONSE", 200, cost=cost, **result)
        return self.envelope(result, cost)

    def _content(self, page):
        is_text = re.search("text|json|xml", page.headers.get_content_type())
        if len(page.body) <= self.large:
            return ("text", page.text) if is_text else ("binary", b64encode(page.body).decode())
        path, stored = f"/scrape/large_object/{uuid.uuid4()}", page.text if is_text else page.body
        self[path] = lambda request: (
            Reply(stored) if self._parameters(request).get("key") == self.key else 401
        )
        return "clob" if is_text else "blob", self.url + path


class Firecrawl(_Provider):
    """With `key = None` it is one that is self-hosted."""

    name, path, key = "firecrawl", "/v2/scrape", "fc-8d41b7c2e9a04f63"
    _KNOWN = (
        *("url", "formats", "maxAge", "storeInCache", "onlyMainContent", "parsers", "proxy"),
        *("skipTlsVerification", "timeout", "waitFor", "actions", "headers"),
    )

    def error(self, status, message="failed", headers=None, **more):
        return as_json({"success": False, "error": message, **more}, status, headers)

    def throttled(self, wait=None):
        return self.error(429, "Rate limit exceeded", wait and {"Retry-After": wait})

    def quota_spent(self):
        return self.error(402, "Insufficient credits to perform this request")

    def still_processing(self, wait=0):
        details = {"state": "processing_continues", "retryAfterSeconds": wait}
        return self.error(408, "Request timed out", code="SCRAPE_TIMEOUT", details=details)

    def page(self, html, **metadata):
        return as_json({"success": True, "data": {"rawHtml": html, "metadata": metadata}})

    def _parameters(self, request):
        return json.loads(request.body or "{}")

    def _refusal(self, request, call):
        if self.key and (given := request.headers["Authorization"]) != f"Bearer {self.key}":
            return self.error(401, f"Unauthorized: invalid token {given}")
        is_json = request.method == "POST" and request.headers["Content-Type"] == "application/json"
        timeout = call.get("timeout", 60_000)
        is_timely = isinstance(timeout, int) and 1000 <= timeout <= 300_000
        if not (is_json and is_timely and "url" in call and set(call) <= set(self._KNOWN)):
            return self.error(400, "Bad Request", code="BAD_REQUEST")
        return None

    def _scrape(self, request, call):
        if (page := self._fetch(call["url"], call.get("headers", {}))) is None:
            return self.error(500, "All scraping engines failed", code="SCRAPE_ALL_ENGINES_FAILED")
        self._bill(cost := 1 if call.get("proxy") == "basic" else self.cost)
        return self.page(
            page.text if "rawHtml" in call.get("formats", ()) else None,
            statusCode=page.status,
            url=page.url,
            sourceURL=call["url"],
            contentType=page.headers["Content-Type"],
            creditsUsed=cost,
            scrapeId=str(uuid.uuid4()),
        )
