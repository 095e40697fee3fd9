"""A made-up site on a loopback server, with the source that reads it."""

import hashlib
import json
import threading
from contextlib import closing, contextmanager
from urllib.parse import parse_qsl, urlsplit

from site_faults.subject import Subject

from support.site import Reply, Site


def query(request):
    return dict(parse_qsl(urlsplit(request.path).query))


def path(request):
    return urlsplit(request.path).path


class ServedSite(Subject):
    """A subclass has `spec()`, which gives its source, `locate(request)` and `fetch(request)`."""

    has_etags = False

    def __init__(self):
        super().__init__()
        self._lock = threading.Lock()

    @contextmanager
    def serve(self, folder):
        with closing(Site()) as server, self.answering(server, self._answer):
            server["/robots.txt"] = 404
            self.url = server.url
            self.source = folder / "shop.yaml"
            self.write_source()
            yield

    def write_source(self):
        fetch = {"fetch": {"rate": "unlimited", "backoff": "10ms"}}
        self.source.write_text(json.dumps(self.spec() | fetch, indent=1))

    def _answer(self, request):
        with self._lock:
            reply = self.tampered(request) or self.fetch(request)
        if not self.has_etags or reply.status != 200:
            return reply
        # The headers count, as a total or a link to the next page may be among them.
        etag = {"ETag": f'"{hashlib.sha256(repr(reply).encode()).hexdigest()[:16]}"'}
        if request.headers.get("If-None-Match") == etag["ETag"]:
            return Reply("", 304, etag)
        return Reply(reply.body, 200, reply.headers | etag)
