"""A throwaway PostgreSQL on loopback. Run as a script, this installs one where it can."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

LOCAL_COPY = Path(__file__).resolve().parents[2] / ".servers" / "postgresql"


def find_programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    candidates = [LOCAL_COPY / "bin" / "initdb", *on_path, *debian]
    return next((path.parent for path in candidates if path.with_name("postgres").exists()), None)


def install():
    ways = []
    if shutil.which("micromamba"):
        create = ["micromamba", "create", "-qy", "-p", LOCAL_COPY, "-c", "conda-forge"]
        ways.append([[*create, "postgresql=17"]])
    if shutil.which("apt-get") and os.geteuid() == 0:
        ways.append([["apt-get", "update", "-qq"], ["apt-get", "install", "-qqy", "postgresql"]])
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for commands in ways:
        for command in () if find_programs() else commands:
            subprocess.run(command, env=environment, check=False)
    if not find_programs():
        print("PostgreSQL is not installed, and cannot be from here. Its tests will not run.")


@contextmanager
def running(programs):
    """Yields its URL, without a database name."""
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="thresher-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        quietly = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        settings = ["-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([programs / "initdb", "-D", "data", *settings], check=True, **quietly)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [
            programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
        ]
        server = subprocess.Popen([*command, "-F"], stderr=subprocess.DEVNULL, **quietly)
        try:
            url = f"postgresql://postgres@127.0.0.1:{port}"
            _wait_for(url)
            yield url
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


def execute(url, sql):
    with psycopg.connect(f"{url}/postgres", autocommit=True) as conn:
        conn.execute(sql)


def _wait_for(url):
    for _ in range(300):
        try:
            return execute(url, "SELECT 1")
        except psycopg.OperationalError:
            time.sleep(0.1)
    raise RuntimeError("PostgreSQL did not start")


if __name__ == "__main__":
    install()
