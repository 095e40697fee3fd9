import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import servers

ROOT = Path(__file__).parents[2]
SECRETS = {
    "POSTGRES_PASSWORD": "p@ss:/?#%41 $word",
    "MINIO_PASSWORD": "another/+ $one",
    "GRAFANA_PASSWORD": "a third one",
    "THRESHER_SECRET_KEY": "a passphrase that the whole fleet shares",
}


class Checkout:
    """A copy of the deployment's files, so that nobody's own .env is read."""

    secrets = SECRETS

    def __init__(self, folder):
        self.folder, self.program = folder, servers.need("docker-compose")
        own = shutil.ignore_patterns(".env", "sources.env")
        self.deploy = shutil.copytree(ROOT / "deploy", folder / "deploy", ignore=own)
        shutil.copy(ROOT / "Makefile", folder)

    def fill_in(self, **settings):
        given = "".join(f"{name}='{value}'\n" for name, value in settings.items())
        (self.deploy / ".env").write_text((self.deploy / ".env.example").read_text() + given)

    def run(self, *command, **options):
        bare = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        options |= {"cwd": self.folder, "env": bare, "capture_output": True, "text": True}
        return subprocess.run(command, **options)

    def config(self, *arguments):
        command = [self.program, "--file", "deploy/compose.yaml", "--profile", "*", "config"]
        return self.run(*command, *arguments)

    def services(self, **settings):
        self.fill_in(**SECRETS | settings)
        read = self.config("--format", "json")
        assert (read.returncode, read.stderr) == (0, "")
        return json.loads(read.stdout.replace("$$", "$"))["services"]


@pytest.fixture
def checkout(tmp_path, services):
    return Checkout(tmp_path / "checkout")
