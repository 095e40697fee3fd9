"""`thresher serve`: the web console and its API."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from thresher import api
from thresher.cli.options import flag, option
from thresher.cli.service import JsonLogs, prepare_periodic_tasks, service
from thresher.model.errors import SourceError, UsageError, command, import_extra

if TYPE_CHECKING:
    import socket

    from thresher.console.context import Served
    from thresher.console.security.policy import Policy

HOST, PORT = "127.0.0.1", 8000

Port = Annotated[
    int,
    typer.Option(min=0, max=65_535, metavar="P", help="The console's port. 0 takes any free one."),
]
Url = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="Where browsers find the console.")
]
_NEEDED = ("authlib", "fastapi", "jinja2", "python_multipart", "uvicorn")


def serve(
    port: Port = PORT,
    host: str = option("H", "The address to listen on.", default=HOST),
    url: Url = None,
    server_name: list[str] | None = option("NAME", "Another Host header to answer to."),
    allow_host: list[str] | None = option("HOST", "A private host that a saved URL may name."),
    open_metrics: bool = flag("--open-metrics", "Serve /metrics without a login."),
    with_scheduler: bool | None = flag(
        "--scheduler/--no-scheduler", "Do runs and upkeep too. Default: on SQLite.", default=None
    ),
    json_logs: JsonLogs = False,
) -> None:
    """Serve the web console and its API. On SQLite, also do runs and upkeep."""
    with suppress(KeyboardInterrupt), service("console", "off", json_logs):
        _check_allowed(allow_host or ())
        policy, listener = prepare(host, port, url, server_name or (), open_metrics)
        with listener:
            serve_forever(listener, policy, _print_first_link, allow_host or (), with_scheduler)


def _check_allowed(hosts: Sequence[str]) -> None:
    from thresher.runtime.saved_urls import source_for

    try:
        source_for("saved", hosts)
    except SourceError:
        raise UsageError(
            "--allow-host takes a host with no scheme or path, such as wiki.internal:8080."
        ) from None


def prepare(
    host: str,
    port: int,
    url: str | None = None,
    server_names: Sequence[str] = (),
    open_metrics: bool = False,
) -> tuple["Policy", "socket.socket"]:
    """Check the options and open the port, so that any refusal comes before anything is stored."""
    for module in _NEEDED:
        import_extra(module, "console", "The console")
    from thresher.console import server
    from thresher.console.security.policy import Policy

    own_name = [] if ":" in host else [host]
    listener = server.listen(host, port)
    return Policy.find(url, [*server_names, *own_name], open_metrics), listener


def serve_forever(
    listener: "socket.socket",
    policy: "Policy",
    on_ready: Callable[["Served", str], None],
    allowed_hosts: Sequence[str] = (),
    with_scheduler: bool | None = None,
) -> None:
    """Serve the console, and by default on SQLite run the scheduler too, until interrupted."""
    from thresher.console import service as console
    from thresher.home import Home

    home = Home.find()
    with home.open() as database:
        periodic = None
        if database.is_sqlite if with_scheduler is None else with_scheduler:
            prepare_periodic_tasks()
            periodic = api.periodic_tasks.all_periodic_tasks()
        served = console.create(home, database, allowed_hosts, periodic)
        with console.running(served, listener, policy) as url:
            on_ready(served, url)
            served.service.wait(threading.Event())


def _print_first_link(served: "Served", url: str) -> None:
    """Print a login link until an admin has logged in. A service's output is often shared."""
    from thresher.console.service import LOGGER

    if api.keys.has_had_an_admin(served.database):
        LOGGER.info("for a new login link: %s", command("keys", "link"))
    else:
        print_link(served, url)


def print_link(served: "Served", url: str) -> None:
    """Print a new link that logs the operator in."""
    link = api.keys.login_link(served.database, url)
    print(f"Log in with this link. It works once, within an hour:\n{link}")
    sys.stdout.flush()
