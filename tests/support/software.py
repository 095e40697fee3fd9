"""Software from conda-forge, PyPI, npm and Debian, and how each kind is installed."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import chromium
from support.servers import LOCAL, find


class Unavailable(Exception):
    """Why something cannot be installed."""


class Software:
    """Packages in a folder of their own, `.servers/NAME`."""

    def __init__(self, name, *packages):
        self.name, self.packages, self.folder = name, packages, LOCAL / name
        # Written last, so that neither an interrupted install nor one of other versions counts.
        self._receipt = self.folder / "installed.txt"

    def is_installed(self):
        return self._receipt.exists() and self._receipt.read_text().split() == [*self.packages]

    def install(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        LOCAL.mkdir(exist_ok=True)
        try:
            self._fill_folder()
        except BaseException:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise
        self._receipt.write_text("\n".join(self.packages))


class Conda(Software):
    """Without micromamba, a program of this name on the PATH will do."""

    def is_installed(self):
        if self.folder.exists() or shutil.which("micromamba"):
            return super().is_installed()
        return bool(find(self.name))

    def _fill_folder(self):
        _run("micromamba", "create", "-qy", "-p", self.folder, "-c", "conda-forge", *self.packages)


class PyPI(Software):
    """What these packages depend on is taken at the project's locked versions."""

    def _fill_folder(self):
        venv.create(self.folder, symlinks=True)
        own = {package.partition("==")[0] for package in self.packages}
        locked = (LOCAL.parent / "requirements.lock").read_text().splitlines()
        pins = self.folder / "pins.txt"
        pins.write_text("\n".join(pin for pin in locked if pin.partition("==")[0] not in own))
        pip = [sys.executable, "-m", "pip", "--python", self.folder / "bin" / "python"]
        _run(*pip, "install", "--constraint", pins, *self.packages)


class Npm(Software):
    def _fill_folder(self):
        self.folder.mkdir()
        offline = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
        _run("npm", "install", "--prefix", self.folder, *offline, *self.packages)


class Unpacked(Software):
    """Debian packages that are only unpacked, since installing them would add a system service.

    `libraries` are the Debian packages that they cannot run without. Those are installed.
    """

    def __init__(self, name, *packages, libraries=()):
        super().__init__(name, *packages)
        self.libraries = libraries

    def is_installed(self):
        if self.folder.exists():
            return super().is_installed() and _are_on_the_system(self.libraries)
        return bool(find(self.name))

    def _fill_folder(self):
        with tempfile.TemporaryDirectory() as downloads:
            _run("apt-get", "download", *self.packages, cwd=downloads)
            for file in Path(downloads).glob("*.deb"):
                _run("dpkg-deb", "--extract", file, self.folder)


class Debian:
    """Packages that apt installs on the system. Elsewhere, a program of this name will do."""

    def __init__(self, name, *packages):
        self.name, self.packages = name, packages

    def is_installed(self):
        if shutil.which("dpkg-query"):
            return _are_on_the_system(self.packages)
        return bool(find(self.name))


class Program(Debian):
    """Any program of this name will do, wherever it is from."""

    def is_installed(self):
        return bool(find(self.name))


class Browser(Debian):
    """Any browser that thresher finds will do."""

    def is_installed(self):
        return chromium.is_installed()


CHROMIUM = Browser("chromium", "chromium", "chromium-sandbox", "fonts-liberation")


def install(wanted):
    """Installs what is missing, the registries in parallel. Returns the failures, by name."""
    missing = [program for program in wanted if not program.is_installed()]
    if missing:
        print(f"Installing {', '.join(one.name for one in missing)}", flush=True)

    def of(*kinds):
        return [program for program in missing if isinstance(program, kinds)]

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(_install_each, of(kind)) for kind in (Conda, PyPI, Npm)]
        jobs.append(pool.submit(_install_with_apt, of(Debian), of(Unpacked)))
    causes = {name: cause for job in jobs for name, cause in job.result().items()}
    return {
        program.name: causes.get(program.name, "")
        for program in missing
        if not program.is_installed()
    }


def _install_each(software):
    causes = {}
    for program in software:
        try:
            program.install()
        except Unavailable as error:
            causes[program.name] = str(error)
    return causes


def _install_with_apt(installed, unpacked):
    if not installed and not unpacked:
        return {}
    packages = [name for program in installed for name in program.packages]
    packages += [name for program in unpacked for name in program.libraries]
    try:
        if not shutil.which("apt-get") or os.geteuid() != 0:
            raise Unavailable("it needs apt-get, and root")
        _run("apt-get", "update")
        # A package that this release lacks would fail the transaction for all the others.
        known = {*packages} & {*_run("apt-cache", "pkgnames").split()}
        _run("apt-get", "install", "--yes", "--no-install-recommends", *sorted(known))
    except Unavailable as error:
        return {program.name: str(error) for program in (*installed, *unpacked)}
    lacking = f"apt has no {', '.join(sorted({*packages} - known))}"
    return {program.name: lacking for program in (*installed, *unpacked)} | _install_each(unpacked)


def _are_on_the_system(packages):
    if not packages:
        return True
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", *packages]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.returncode == 0 and set(answer.stdout.split()) == {"installed"}


def _run(*command, cwd=None):
    """Its output."""
    if not shutil.which(command[0]):
        raise Unavailable(f"it needs {command[0]}")
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, env=environment, cwd=cwd, text=True, check=False, **pipes)
    if done.returncode:
        raise Unavailable("\n  ".join([f"{command[0]} failed:", *done.stdout.splitlines()[-8:]]))
    return done.stdout
