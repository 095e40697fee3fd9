"""Programs that the tests need. Run as a script, this installs those named, or else all."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

LOCAL = Path(__file__).resolve().parents[2] / ".servers"


def find(program):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    own = [LOCAL / program / folder for folder in ("bin", "usr/bin", "usr/sbin")]
    folders = [*own, os.environ["PATH"], "/usr/sbin", *debian]
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    return found and Path(found).resolve()


def need(program):
    """Without it a test is skipped by name, or fails under CI."""
    from support import services  # not at the top, as a script does not have it on its path

    services.require_mark(program)
    return find(program) or (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{program} is not installed"
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from support.installing import main

    main(sys.argv[1:])
