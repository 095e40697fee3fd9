"""A user's folder, with any database and bucket, which can be put back as it was."""

import os
import shutil

import psycopg

from thresher.home import Home

from support.faults.launcher import NO_FAULT
from support.project import wait_until


class Stage:
    def __init__(self, launcher, project, site, spare, postgres=None):
        self.project, self.site, self.root = project, site, project.folder.resolve()
        self._launcher, self._spare, self._postgres = launcher, spare, postgres
        self._name = os.environ.get("THRESHER_DATABASE_URL", "").rpartition("/")[2]
        self.bucket = Home.find().archive.bucket
        (self.root / "tmp").mkdir()

    def run(self, command, fault=NO_FAULT):
        outcome = self._launcher.run(self.root, command, fault)
        if self._postgres:  # it may yet be committing for a process that has died
            wait_until(lambda: not self._connections())
        return outcome

    def do(self, *command, code=0):
        outcome = self.run(command)
        assert outcome.code == code, outcome.said

    def sizes(self):
        paths = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.stat().st_size for path in paths}

    def save(self):
        shutil.copytree(self.root, self._spare / "root")
        if self._postgres:
            self._postgres.execute(f"CREATE DATABASE {self._name}_saved TEMPLATE {self._name}")
        self._objects = {}
        for number, entry in enumerate(self.bucket.entries() if self.bucket else ()):
            self._objects[entry.name] = self._spare / str(number)
            self.bucket.download(entry.name, self._objects[entry.name])

    def put_back(self):
        for path in self.root.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(self._spare / "root", self.root, dirs_exist_ok=True)
        self._reset_servers(f"{self._name}_saved", self._objects)

    def lose_everything(self):
        shutil.rmtree(self.project.home)
        self._reset_servers("template1", {})

    def close(self):
        if self._postgres:
            self._postgres.execute(f"DROP DATABASE IF EXISTS {self._name}_saved")

    def _reset_servers(self, template, objects):
        if self._postgres:
            self._postgres.execute(f"DROP DATABASE {self._name} WITH (FORCE)")
            self._postgres.execute(f"CREATE DATABASE {self._name} TEMPLATE {template}")
        if self.bucket:
            present = {entry.name for entry in self.bucket.entries()}
            for name in present - objects.keys():
                self.bucket.delete(name)
            for name in objects.keys() - present:
                self.bucket.upload(objects[name], name)

    def _connections(self):
        query = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND client_port IS NOT NULL"
        with psycopg.connect(f"{self._postgres.url}/postgres") as conn:
            return conn.execute(query, [self._name]).fetchall()
