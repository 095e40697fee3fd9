"""Programs that the tests need. Run as a script, this installs them where it can."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

LOCAL = Path(__file__).resolve().parents[2] / ".servers"

# By program: its package in conda-forge, and in Debian.
PACKAGES = {
    "initdb": ("postgresql=17", "postgresql"),
    "minio": ("minio-server", None),
    "docker-compose": ("docker-compose", None),
    "promtool": (None, "prometheus"),
    "clickhouse-server": (None, "clickhouse-server"),
}
# Debian has these only beside a system service, so their packages are unpacked, not installed.
UNPACKED = ("promtool", "clickhouse-server")
# From PyPI, each in an environment of its own. With a newer authlib, this provider answers 500.
FROM_PYPI = {"oidc-provider-mock": ("oidc-provider-mock==0.3.4", "authlib==1.6.5")}


def find(program):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    own = [LOCAL / program / folder for folder in ("bin", "usr/bin", "usr/sbin")]
    folders = [*own, os.environ["PATH"], "/usr/sbin", *debian]
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    return found and Path(found).resolve()


def need(program):
    """Without it a test is skipped by name, or fails under CI."""
    return find(program) or (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{program} is not installed"
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def install(program):
    conda, debian = PACKAGES.get(program, (None, None))
    if program in FROM_PYPI and not (LOCAL / program / "bin" / program).exists():
        _run(sys.executable, "-m", "venv", LOCAL / program)
        pip, lock = LOCAL / program / "bin" / "pip", LOCAL.parent / "requirements.lock"
        _run(pip, "install", "--quiet", "--constraint", lock, *FROM_PYPI[program])
    if conda and shutil.which("micromamba") and not (LOCAL / program / "bin" / program).exists():
        _run("micromamba", "create", "-qy", "-p", LOCAL / program, "-c", "conda-forge", conda)
    if debian and not find(program) and shutil.which("apt-get") and os.geteuid() == 0:
        _run("apt-get", "update", "-qq")
        if program in UNPACKED:
            _unpack(debian, LOCAL / program)
        else:
            _run("apt-get", "install", "-qqy", "--no-install-recommends", debian)
    if not find(program):
        print(f"{program} is not installed, and cannot be from here. Its tests will not run.")


def _unpack(package, into):
    """Only what it depends on is installed."""
    with tempfile.TemporaryDirectory() as folder:
        _run("apt-get", "download", "-qq", package, cwd=folder)
        for file in Path(folder).glob("*.deb"):
            needs = subprocess.check_output(["dpkg-deb", "--field", file, "Depends"], text=True)
            _run("apt-get", "satisfy", "-qqy", "--no-install-recommends", needs.strip())
            into.mkdir(parents=True, exist_ok=True)
            _run("dpkg-deb", "--extract", file, into)


def _run(*command, cwd=None):
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(command, env=environment, cwd=cwd, check=False)


if __name__ == "__main__":
    for name in (*PACKAGES, *FROM_PYPI):
        install(name)
