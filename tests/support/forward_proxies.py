"""Tinyproxy and microsocks on loopback. Each reaches sites from an address of its own."""

import subprocess
from urllib.parse import quote

from support import servers
from support.project import wait_until

USER, PASSWORD = "ann", "pool-secret-7431"


class ForwardProxy:
    """`url` has the password and `name` does not. Sites see it come from `address`."""

    def __init__(self, scheme, number, folder):
        self.port, self.address = servers.free_port(), f"127.0.0.{10 + number}"
        self.name = f"{scheme}://127.0.0.1:{self.port}"
        self.url = self.with_password(PASSWORD)
        if scheme == "http":
            settings = folder / f"tinyproxy-{self.port}.conf"
            lines = [f"Port {self.port}", "Listen 127.0.0.1", f"Bind {self.address}"]
            settings.write_text("\n".join([*lines, f"BasicAuth {USER} {PASSWORD}", ""]))
            self._command = [servers.need("tinyproxy"), "-d", "-c", settings]
        else:
            self._command = [servers.need("microsocks"), "-i", "127.0.0.1", "-p", str(self.port)]
            self._command += ["-b", self.address, "-u", USER, "-P", PASSWORD]
        self.start()

    def with_password(self, password):
        return self.name.replace("://", f"://{USER}:{quote(password, safe='${}')}@")

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self._command, **quiet)
        wait_until(lambda: self.process.poll() is not None or servers.answers(self.port))
        assert self.process.poll() is None, f"{self._command[0]} did not start"

    def stop(self):
        self.process.kill()
        self.process.wait()


def through_the_pool(project, site, fetch=None, **keys):
    """A source that uses ${PROXIES}. It has no retry, so a failure that costs a page shows."""
    return project.source(
        site, fetch={"proxy": "${PROXIES}", "retries": 0, **(fetch or {})}, **keys
    )


def health(project):
    """What `thresher hosts` says of each proxy, by its name."""
    return {row["proxy"]: row for row in project.json("hosts") if "proxy" in row}


def states(project, pool):
    found = health(project)
    return [found[proxy.name]["state"] for proxy in pool]
