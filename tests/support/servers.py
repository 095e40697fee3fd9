"""Programs that the tests need. `installing` gets them."""

import os
import shutil
import socket
from pathlib import Path

from support import services

LOCAL = Path(__file__).resolve().parents[2] / ".servers"


def find(program):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    own = [LOCAL / program / folder for folder in ("bin", "usr/bin", "usr/sbin")]
    folders = [*own, os.environ["PATH"], "/usr/sbin", *debian]
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    return found and Path(found).resolve()


def need(program):
    services.require(program, found := find(program))
    return found


def free_port():
    """A port for a server to bind soon. Left in TIME_WAIT, it goes to nobody else for a minute."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
