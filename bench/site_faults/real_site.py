"""A real application, with faults put in by the proxy in front of it."""

import re
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import applications

from site_faults.subject import Place, Subject

from support.items import ITEMS, edited, item
from support.site import Reply

_NOT_SENT = {"if-none-match", "if-modified-since", "accept-encoding", "connection"}
_PASSED_ON = ("Content-Type", "Location", "Link", "X-WP-Total", "X-WP-TotalPages")
_AFTER_EVERY_ITEM = datetime(2025, 12, 1, 14, 7, tzinfo=UTC)


class Applications(ExitStack):
    """Starts an application when it is asked for, and stops the one before."""

    _name = None

    def get(self, name):
        if name != self._name:
            self.close()
            self._running, self._name = self.enter_context(applications.every()[name]()), name
        return self._running


def is_installed(name):
    return all(one.is_installed() for one in applications.every()[name].needs)


class RealSite(Subject):
    """One source of an application. Changes are made in the application's database."""

    rows = len(ITEMS)

    def __init__(self, real, running):
        """`real` is a `RealSource`, and `running` the `Applications`, which only `serve` needs."""
        super().__init__()
        self._real, self._running, self._app = real, running, None
        self.traits = {"paged", *real.traits.split(",")}
        self.page_size = real.page_size
        self.rows_at, self.next_at, self.main_at = real.rows_at, real.next_at, real.main_at
        self._last_id, self._moves, self._cursors = ITEMS[-1].id, 0, {}

    def __str__(self):
        return f"{self.rows} rows, {self.page_size} a page"

    @contextmanager
    def serve(self, folder):
        app = self._app = self._running.get(self._real.application)
        app.reset()
        self._listing = next(one.listing for one in app.sources if one.name == self._real.source)
        backoff = {"rate: unlimited": "rate: unlimited, backoff: 10ms"}
        self.source = app.source(self._real.source, self._real.edits | backoff)
        forward = app.proxy.pages["*"]
        with self.answering(app.proxy, lambda request: self.tampered(request) or forward(request)):
            yield

    def locate(self, request):
        if not re.search(self._listing, request.path):
            return None
        if found := re.search(r"\b(?:page[=/]|p=)(\d+)", request.path):
            return Place(0, int(found[1]))
        cursor = re.search(r'(?:gapcontinue=|pagefrom=|"after": ?")[^&"]+', _text(request))
        if not cursor:
            return Place(0, 1)
        # A cursor that is new comes from the page that was asked for last.
        last = max(self.asked, key=lambda place: self.asked[place].at)
        return self._cursors.setdefault(cursor[0], Place(0, last.number + 1))

    def fetch(self, request):
        left_out = _NOT_SENT | {"content-length"}
        headers = {
            name: one for name, one in request.headers.items() if name.lower() not in left_out
        }
        with closing(HTTPConnection("127.0.0.1", self._app.port, timeout=60)) as connection:
            connection.request(request.method, request.path, request.body or None, headers)
            reply = connection.getresponse()
            kept = {name: reply.headers[name] for name in _PASSED_ON if name in reply.headers}
            return Reply(reply.read().decode(), reply.status, kept)

    def fetch_with_ties(self, request):
        """WordPress's posts in order of `modified`, which most of them share with others."""
        order = "&orderby=modified"
        reply = self.fetch(replace(request, path=request.path + order))
        reply.headers = {name: value.replace(order, "") for name, value in reply.headers.items()}
        return reply

    def table(self):
        return self._app.table(self._real.source)

    def lists(self):
        """Before it is served, as when cases are planned, only the length is true."""
        return {0: list(self.table()) if self._app else [one.id for one in ITEMS]}

    def remove(self, *ids):
        for id in ids:
            self._app.remove(id)

    def reprice(self, *ids):
        self._app.save(*map(edited, ids))

    def add(self, count, beside):
        first, self._last_id = self._last_id + 1, self._last_id + count
        self._app.save(*map(item, range(first, self._last_id + 1)))

    def move_to_top(self, *ids):
        times = [_AFTER_EVERY_ITEM + timedelta(hours=self._moves + n) for n in range(len(ids))]
        self._moves += len(ids)
        self._app.save(*(replace(item(id), added=at) for id, at in zip(ids, times, strict=True)))

    def end_sessions(self):
        self._app.end_sessions()


def _text(request):
    return f"{request.path}&{request.body.decode()}"
