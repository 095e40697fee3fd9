"""lighttpd on loopback, serving a folder behind Digest authentication."""

import subprocess

from support import servers
from support.project import wait_until

SETTINGS = """
server.bind = "127.0.0.1"
server.port = {port}
server.document-root = "{folder}/site"
server.modules = ("mod_auth", "mod_authn_file", "mod_accesslog")
accesslog.filename = "{folder}/access.log"
accesslog.format = "%s %U %{{Authorization}}i"
mimetype.assign = ("" => "text/html")
auth.backend = "plain"
auth.backend.plain.userfile = "{folder}/users"
auth.require = ("/" => (
  "method" => "digest", "algorithm" => "{algorithm}", "realm" => "shop", "require" => "valid-user"
))
"""


class Lighttpd:
    def __init__(self, folder, pages, user_and_password, algorithm):
        program, port = servers.need("lighttpd"), servers.free_port()
        self.host, self._log = f"127.0.0.1:{port}", folder / "access.log"
        for path, text in pages.items():
            (file := folder / f"site{path}").parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        (folder / "users").write_text(f"{user_and_password}\n")
        settings = folder / "lighttpd.conf"
        settings.write_text(SETTINGS.format(port=port, folder=folder, algorithm=algorithm))
        modules = program.parents[1] / "lib/lighttpd"
        command = [program, "-D", "-f", settings, "-m", modules]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(lambda: self._process.poll() is not None or servers.answers(port))
        assert self._process.poll() is None, "lighttpd did not start"

    def stop(self):
        """Returns each request's status, path and Authorization header."""
        self._process.terminate()
        self._process.wait()
        return [line.split(" ", 2) for line in self._log.read_text().splitlines()]
