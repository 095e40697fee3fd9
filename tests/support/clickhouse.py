"""A throwaway ClickHouse on loopback."""

import base64
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from support import servers
from support.project import wait_until

CONFIG = """<yandex>
  <logger><level>error</level><log>{folder}/log</log></logger>
  <listen_host>127.0.0.1</listen_host><http_port>{port}</http_port>
  <path>{folder}/data/</path><tmp_path>{folder}/tmp/</tmp_path>
  <timezone>Asia/Tokyo</timezone><mark_cache_size>50000000</mark_cache_size>
  <profiles><default/><reading><readonly>1</readonly></reading></profiles>
  <quotas><default/></quotas>
  <users><default>{user}<profile>default</profile></default>
  <reader>{user}<profile>reading</profile></reader></users>
</yandex>"""
USER = "<password>{}</password><networks><ip>127.0.0.1</ip></networks><quota>default</quota>"


class ClickHouse:
    def __init__(self):
        self._program = servers.need("clickhouse-server")
        self._folder = tempfile.TemporaryDirectory(prefix="thresher-clickhouse-")
        self.port, self.password = servers.free_port(), secrets.token_hex(12)
        folder, user = self._folder.name, USER.format(self.password)
        Path(folder, "config.xml").write_text(
            CONFIG.format(folder=folder, port=self.port, user=user)
        )
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def url(self, database, user="default"):
        return f"http://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        command = [self._program, "--config-file=config.xml"]
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, cwd=self._folder.name, user=self._user, **quietly)
        wait_until(self._is_ready)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def execute(self, sql):
        login = base64.b64encode(f"default:{self.password}".encode()).decode()
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            path = "/?output_format_json_quote_64bit_integers=0"
            connection.request("POST", path, sql.encode(), {"Authorization": f"Basic {login}"})
            reply = connection.getresponse()
            said = reply.read().decode()
        assert reply.status == 200, said
        return said

    def rows(self, sql):
        lines = self.execute(f"{sql} FORMAT JSONEachRow").split("\n")
        return [json.loads(line) for line in lines if line]

    def _is_ready(self):
        assert self.process.poll() is None, "ClickHouse did not start"
        with suppress(OSError):
            return self.execute("SELECT 1")
        return False
