"""The stack's own commands, settings and health checks, with processes in place of containers."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from support import servers
from support.project import json_lines, wait_until


class Container:
    """Its addresses become free ports on loopback, and its volumes folders."""

    def __init__(self, stack, service, user=None):
        self._stack, self._service, self._user = stack, service, user
        self._ports = stack.ports | {"9464": str(servers.free_port())}
        self._mounts = {
            one["target"]: one["source"] if one["type"] == "bind" else stack.volume(one["source"])
            for one in service["volumes"]
        }
        settings = service["environment"]
        if "build" in service:
            settings = settings | stack.image_settings
        self.settings = {name: self.local(value) for name, value in settings.items()}
        self.log = tempfile.TemporaryFile("w+", dir=stack.folder)  # noqa: SIM115

    def local(self, text):
        text = re.sub(r"\b(postgres|minio):(?=\d)", "127.0.0.1:", text)
        text = text.replace("0.0.0.0", "127.0.0.1")
        text = re.sub(r"\b(5432|8000|9000|9464)\b", lambda port: self._ports[port[0]], text)
        return str(self._mounts.get(text, text))

    def _options(self):
        settings = self.settings | {"PATH": self._stack.path, "HOME": str(self._stack.folder)}
        folder = self._mounts.get("/sources", self._stack.folder)
        return {"env": settings, "cwd": folder, "user": self._user, "text": True}

    def run(self, *command, **options):
        command = map(self.local, command)
        return subprocess.run(command, capture_output=True, **self._options(), **options)

    def must(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *entrypoint, more=()):
        command = map(self.local, [*entrypoint, *self._service["command"], *more])
        self.process = subprocess.Popen(
            command, stdout=self.log, stderr=self.log, **self._options()
        )
        self._stack.callback(self.stop)
        return self

    def is_healthy(self):
        assert self.process.poll() is None, self.said()
        return self.run(*self._service["healthcheck"]["test"][1:]).returncode == 0

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def said(self):
        return os.pread(self.log.fileno(), 100_000, 0).decode()


class Stack(ExitStack):
    def __init__(self, dockerfile):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.ports = {port: str(servers.free_port()) for port in ("5432", "8000", "9000")}
        self.image_settings = dict(re.findall(r"(THRESHER_\w+)=(\S+)", dockerfile.read_text()))
        programs = (Path(sys.executable), servers.need("initdb"), servers.need("minio"))
        self.path = os.pathsep.join([*(str(one.parent) for one in programs), os.defpath])

    def volume(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def postgres(self, service):
        """As its image does: one user with that password, and a database of the same name."""
        user = "nobody" if os.geteuid() == 0 else None
        server, data = Container(self, service, user), "/var/lib/postgresql/data"
        name, secret = server.settings["POSTGRES_USER"], self.folder / "password"
        secret.write_text(server.settings["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(server.local(data), user)
        login = ["-U", name, "-A", "scram-sha-256", "--pwfile", str(secret)]
        server.must("initdb", "-D", data, "-E", "UTF8", "--no-locale", "--no-sync", *login)
        server.must("postgres", "--single", "-D", data, "postgres", input=f"CREATE DATABASE {name}")
        return server.start(more=["-D", data, "-h", "127.0.0.1", "-p", "5432", "-k", "", "-F"])


def answers(url):
    try:
        return urlopen(url, timeout=5).status == 200
    except OSError:
        return False


@pytest.mark.timeout(400)
def test_the_stack_collects_exports_and_backs_up(checkout, project, site):
    site.stock(3)
    shutil.move(project.source(site), checkout.deploy / "sources")
    services = checkout.services()
    with Stack(checkout.deploy / "Dockerfile") as stack:
        minio = Container(stack, services["minio"]).start("minio")
        postgres = stack.postgres(services["postgres"])
        wait_until(postgres.is_healthy)
        # What `mc ready` asks. That client comes only with the image.
        wait_until(lambda: answers(minio.local("http://minio:9000/minio/health/cluster")))
        Container(stack, services["migrate"]).must("thresher", *services["migrate"]["command"])
        names = ["scheduler", "console"] + ["worker"] * services["worker"]["deploy"]["replicas"]
        daemons = [Container(stack, services[name]).start("thresher") for name in names]
        for daemon in daemons:
            wait_until(daemon.is_healthy)

        cli = Container(stack, services["cli"])
        cli.must("thresher", "add", "shop.yaml")
        cli.must("thresher", "enqueue", "shop")
        wait_until(lambda: '"published":true' in cli.must("thresher", "runs", "shop", "--json"))
        rows = json_lines(cli.must("thresher", "export", "shop", "--format", "jsonl"))
        assert sorted(row["sku"] for row in rows) == ["S1", "S2", "S3"]
        assert list(stack.volume("minio").glob("thresher/1/*.warc"))
        key = {"Authorization": f"Bearer {cli.must('thresher', 'keys', 'create', 'ci').strip()}"}
        assert answers(Request(cli.local("http://127.0.0.1:8000/sources/shop"), headers=key))

        unit = (checkout.deploy / "systemd" / "thresher-backup.service").read_text()
        cli.must("thresher", *shlex.split(re.search(r"^ExecStart=.* cli (.*)", unit, re.M)[1]))
        assert list(stack.volume("backups").iterdir())

        assert [daemon.stop() for daemon in daemons[1:]] == [0, 0, 0]
        postgres.process.send_signal(signal.SIGQUIT)
        wait_until(lambda: not daemons[0].is_healthy())
        logs = "".join(daemon.said() for daemon in daemons)
        assert not any(text in logs for text in (*checkout.secrets.values(), "Traceback")), logs
