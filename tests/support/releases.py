"""What each release left in `tests/compatibility/releases`: a program, and what that stored."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import psycopg

from support import servers
from support.forked import Forked

FOLDER = Path(__file__).parents[1] / "compatibility" / "releases"
# Stored URLs name their port. These lie below the range that the system hands out.
PORTS = {"embedded": 18431, "fleet": 18432}


def names():
    return sorted(folder.name for folder in FOLDER.iterdir())


def play(release, step, port, *, cold=False):
    """One step of its program, in the working folder, with today's thresher.

    With `cold`, it and each of its commands is a new interpreter, and not a fork.
    """
    command = [sys.executable, FOLDER / release / "program.py", step, str(port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    program = (subprocess.Popen if cold else Forked)(command, **pipes)
    out, err = program.communicate()
    assert program.returncode == 0, err
    return out


def pack(release, back_end, bucket):
    """The working folder, with a dump of PostgreSQL and the bucket's objects."""
    if bucket:
        dump = [servers.need("initdb").with_name("pg_dump"), "--inserts", "--no-owner"]
        sql = subprocess.check_output([*dump, os.environ["THRESHER_DATABASE_URL"]], text=True)
        # Without psql's own commands, and a setting that older servers lack.
        left_out = ("\\restrict", "\\unrestrict", "SET transaction_timeout")
        lines = [line for line in sql.splitlines(keepends=True) if not line.startswith(left_out)]
        Path("database.sql").write_text("".join(lines))
        for entry in bucket.entries():
            (path := Path("bucket", entry.name)).parent.mkdir(parents=True, exist_ok=True)
            bucket.download(entry.name, path)
    with tarfile.open(FOLDER / release / f"{back_end}.tar.xz", "w:xz") as tar:
        tar.add(".")


def unpack(release, back_end, bucket=None):
    """Returns what the release itself read from it."""
    with tarfile.open(FOLDER / release / f"{back_end}.tar.xz") as tar:
        tar.extractall(filter="data")
    if bucket:
        with psycopg.connect(os.environ["THRESHER_DATABASE_URL"]) as conn:
            conn.execute(Path("database.sql").read_text())
        for path in filter(Path.is_file, Path("bucket").rglob("*")):
            bucket.upload(path, path.relative_to("bucket").as_posix())
    return json.loads(Path("read.json").read_text())


def lost(stored, read, path="read"):
    """Where a reading differs from the stored one. It may have more keys."""
    if isinstance(stored, dict) and isinstance(read, dict):
        pairs = [(key, value, read.get(key, "is gone")) for key, value in stored.items()]
    elif isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        pairs = zip(range(len(stored)), stored, read, strict=True)
    else:
        return [] if stored == read else [f"{path}: {stored!r} became {read!r}"]
    return [fault for key, was, now in pairs for fault in lost(was, now, f"{path}.{key}")]
