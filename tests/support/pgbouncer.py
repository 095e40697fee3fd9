"""A throwaway PgBouncer on loopback, in front of one database."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from support import servers
from support.project import wait_until


class PgBouncer:
    def __init__(self, url, mode):
        program, behind, port = servers.need("pgbouncer"), urlsplit(url), servers.free_port()
        self._folder = tempfile.TemporaryDirectory(prefix="thresher-pgbouncer-")
        folder = Path(self._folder.name)
        settings = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        # In turn, so that a client seldom meets the session of its last transaction.
        settings |= {"pool_mode": mode, "auth_type": "any", "server_round_robin": 1}
        lines = [
            "[databases]",
            f"{behind.path[1:]} = host=127.0.0.1 port={behind.port} user={behind.username}",
            "[pgbouncer]",
            *(f"{name} = {value}" for name, value in settings.items()),
        ]
        (folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        self._log = folder / "log"
        with self._log.open("w") as log:
            # It changes user itself, as the program may be in a folder that only root can read.
            command = [program, *(["-u", user] if user else []), "pgbouncer.ini"]
            self._process = subprocess.Popen(command, cwd=folder, stderr=log)
        self.url = f"postgresql://{behind.username}@127.0.0.1:{port}{behind.path}"
        wait_until(lambda: self._process.poll() is not None or servers.answers(port))
        assert self._process.poll() is None, self.log

    @property
    def log(self):
        return self._log.read_text()

    def close(self):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()
