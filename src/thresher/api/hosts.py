"""Hosts that are blocked by hand or asked for a wait, and the health of proxies."""

from thresher.api import lookup
from thresher.api.lookup import Folder
from thresher.home import Home
from thresher.model import urls
from thresher.model.errors import UsageError
from thresher.model.jsontext import storable
from thresher.model.table import Row
from thresher.queries.hosts import list_stopped
from thresher.store.queue import blocklist
from thresher.store.queue.proxy_health import ProxyHealth, list_proxies


def block_host(host: str, *, reason: str = "", home: Folder = None) -> str:
    """Stop every source from asking a host or its subdomains. Return its name as stored."""
    name = _name(host)
    with Home.find(home).open() as database, database.write() as conn:
        blocklist.block(conn, name, storable(reason) or "blocked by hand")
    return name


def unblock_host(host: str, *, home: Folder = None) -> None:
    """Lift a host's block, and end any wait that it asked for."""
    name = _name(host)
    with Home.find(home).open() as database, database.write() as conn:
        if not blocklist.unblock(conn, name):
            raise UsageError(f"{name} is neither blocked nor waited for. See: thresher hosts")


def stopped_hosts(home: Folder = None) -> list[Row]:
    """List the hosts that are blocked, and then those that asked for a wait."""
    return lookup.query(home, list_stopped, [])


def proxy_health(home: Folder = None) -> list[ProxyHealth]:
    """List each source's proxies, with their health."""
    return lookup.query(home, list_proxies, [])


def _name(host: str) -> str:
    written = host.strip().removeprefix("*.")
    url = urls.absolute(written if "://" in written else f"http://{written}")
    if not url or not urls.is_web(url) or "*" in url:
        raise UsageError("give a host, such as shop.example or shop.example:8080.")
    name, _, port = urls.host_of(url).rpartition(":")
    return name if port in ("80", "443") else f"{name}:{port}"
