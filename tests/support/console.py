"""A real console on loopback, with no worker or scheduler, and its visitors."""

import re
from contextlib import ExitStack

import httpx

from thresher.api import keys
from thresher.console import service
from thresher.console.app import create_app
from thresher.console.server import listen, serving, url_of
from thresher.home import Home


class Console:
    """`admin` and `reader` send keys and `stranger` nothing. None follows redirects.

    The server is a thread of this process. Saved URLs may name 127.0.0.1.
    """

    def __init__(self, home=None, *, allowed_hosts=("127.0.0.1",), policy=None, with_library=False):
        self.home = home or Home.find()
        self._stack = ExitStack()
        self.database = self._stack.enter_context(self.home.open())
        self.served = service.create(self.home, self.database, allowed_hosts)
        if with_library:
            service.add_library(self.served)
        self._stack.enter_context(self.served.service.running())
        self.app = create_app(self.served, policy)
        listener = self._stack.enter_context(listen("127.0.0.1", 0))
        self.url = url_of(listener)
        self._stack.enter_context(serving(self.app, listener))
        self.admin = self.client(self.key("admin"))
        self.reader = self.client(self.key("reader", read_only=True))
        self.stranger = self.client()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def key(self, name, *, read_only=False):
        """Its owner is `key:NAME`."""
        return keys.create(self.database, name, read_only=read_only)[1]

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        options = {"timeout": 60, "trust_env": False, "verify": False}
        return self._stack.enter_context(
            httpx.Client(base_url=self.url, headers=headers, **options)
        )

    def link(self):
        """A new one-time link. Its owner is `operator`."""
        return keys.login_link(self.database, self.url)

    def browser(self, secret=None):
        """A client with a session's cookie, from a key or a new link, and no CSRF token."""
        client = self.client()
        assert client.post("/login", data={"secret": secret or self.link()}).status_code == 303
        return client

    def log_in(self, page):
        """Take a Playwright page through a login link to the overview."""
        page.goto(self.link())
        page.wait_for_url(f"{self.url}/")


def with_token(browser):
    """The client, now sending its session's CSRF token as the pages' script does."""
    page = browser.get("/a-page-with-the-frame").text
    browser.headers["X-CSRF-Token"] = re.search(r'name="csrf-token" content="(\w+)"', page)[1]
    return browser
